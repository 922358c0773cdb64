import numpy as np
import pytest
from support import GRAVITY, LOOP, MASS, ROTORS, flight, scenario

import polhode as ph

LAGGING = ROTORS | {"time_constant": 0.03, "drag": 1e-5}
CIRCLE = {"type": "circle", "center": [0.7, 0.2, 2], "radius": 0.7, "period": 9, "duration": 1.2}
LEGS = {"type": "waypoints", "points": [[0.2, 0.1, 2], [0.3, 0.4, 2.2]], "duration": 2}


def closed(**changes):
    usual = {
        "step": 0.004,
        "vehicle__inertia": [0.02, 0.025, 0.04],
        "vehicle__rotors": LAGGING,
        "control": {"type": "pid", "position": {"kp": [4, 5, 6]}},
        "mission": [LOOP | {"duration": 3}],
        "wind": {"velocity": [2, 1, 0]},
        "metrics": {"effort": {"rms": "rotor_1"}},
    }
    return flight(**usual | changes)


def differences(tree, columns, values, runs=1, h=1e-6):
    """Central, or of second order and to one side where the number is zero."""

    def ends(key, value):
        table = ph.study(tree, runs, overrides={key: value})
        return np.stack([table[name] for name in columns])

    found = {}
    for key, x in values.items():
        d = h * (abs(x) or 1.0)
        weights = {-1: -0.5, 1: 0.5} if x else {0: -1.5, 1: 2.0, 2: -0.5}
        found[key] = sum(w * ends(key, x + n * d) for n, w in weights.items()) / d
    return found


def agree(tree, columns, values, runs=1, rel=2e-5):
    slopes = ph.sensitivity(tree, columns, list(values), runs)
    for key, wanted in differences(tree, columns, values, runs).items():
        ours = np.stack([slopes[name][key] for name in columns])
        noise = 1e-7 * np.abs(wanted).max()
        assert noise > 1e-13, key
        assert ours == pytest.approx(wanted, rel=rel, abs=noise + 2e-8 / (values[key] or 1)), key


def test_slopes_of_a_closed_loop_flight_are_those_of_differences():
    values = {
        "vehicle.mass": MASS,
        "vehicle.inertia[1]": 0.025,
        "vehicle.rotors.arm": 0.2,
        "vehicle.rotors.time_constant": 0.03,
        "control.position.kp[0]": 4,
        "vehicle.drag": 0,
        "wind.velocity[1]": 1,
        "mission[0].amplitude[0]": 1,
        "initial.position[2]": 2,
    }
    agree(closed(), ["px", "vz", "qx", "tracking_rmse", "peak_tilt", "effort"], values)


def test_a_mission_moves_with_its_numbers_and_with_the_start():
    tree = closed(mission=[CIRCLE, LEGS], duration=2.0)
    tree["initial"]["attitude"] = {"euler": [0.3, 0, 0], "sequence": "ZYX"}
    values = {"mission[0].center[1]": 0.2, "mission[0].period": 9, "mission[1].points[1][0]": 0.3}
    agree(tree, ["py", "qz"], values | {"mission[1].duration": 2, "initial.attitude.euler[0]": 0.3})


def test_the_parts_of_a_distribution_move_the_draws_and_what_the_controller_is_told():
    tree = closed(vehicle__mass={"mean": MASS, "std": 0.1}, vehicle__drag={"min": 0.1, "max": 0.3})
    values = {"vehicle.mass.mean": MASS, "vehicle.mass.std": 0.1, "vehicle.drag.max": 0.3}
    agree(tree, ["pz", "tracking_rmse"], values, runs=3)


def test_a_dispersed_key_is_each_runs_own_draw():
    tree = flight(vehicle__mass={"min": 1, "max": 2}, control={"thrust": 15})
    masses = ph.simulate(tree, 5).parameters["vehicle.mass"]
    slopes = ph.sensitivity(tree, "pz", "vehicle.mass", 5)
    assert slopes["pz"]["vehicle.mass"] == pytest.approx(-7.5 / masses**2, rel=1e-12)


def test_a_default_gain_has_slopes_and_a_list_gives_one_for_each_entry():
    tree, key = closed(), "control.attitude.kd"
    slopes = ph.sensitivity(tree, "tracking_rmse", [key])["tracking_rmse"][key]
    values = {f"{key}[{axis}]": x for axis, x in enumerate(ph.gains(tree)[key])}
    wanted = np.ravel([*differences(tree, ["tracking_rmse"], values).values()])
    assert slopes == pytest.approx(wanted, rel=1e-4, abs=1e-9)


def test_mirrored_products_of_inertia_move_together():
    slopes = ph.sensitivity(scenario(), "wx", ["vehicle.inertia", "vehicle.inertia[2][0]"])["wx"]
    wanted = differences(scenario(), ["wx"], {"vehicle.inertia[0][2]": -0.002}, h=1e-5)
    assert slopes["vehicle.inertia"][[0, 2], [2, 0]] == pytest.approx(wanted.popitem()[1].item())
    assert slopes["vehicle.inertia[2][0]"] == slopes["vehicle.inertia"][0, 2]


@pytest.mark.parametrize("integrator", ["rk4", "dopri5"])
def test_events_move_as_the_closed_form_of_a_throw_does(integrator):
    events = [{"type": "apogee"}, {"type": "impact"}]
    tree = flight(duration=5, step=0.01, initial__velocity=[3, 0, 10], events=events)
    columns, key = ["apogee_time", "apogee_pz", "impact_time", "px", "t"], "initial.velocity[2]"
    slopes = ph.sensitivity(tree, columns, key, overrides={"integrator": integrator})
    later = (1 + 10 / np.sqrt(100 + 4 * GRAVITY)) / GRAVITY
    wanted = [1 / GRAVITY, 10 / GRAVITY, later, 3 * later, later]
    assert [slopes[name][key] for name in columns] == pytest.approx(wanted, rel=1e-9)


def test_slopes_pass_through_a_users_model_and_the_event_that_switches_it():
    def chute(air_velocity, altitude, apogee, area, heights):
        thinning = ph.math.interp(altitude, heights, (1.0, 0.7, 0.2))
        return {"force_world": air_velocity * (-area * apogee * thinning)}

    tree = flight(duration=1.503, step=0.005, initial__velocity=[3, 0, 8])
    tree["events"] = [{"type": "apogee"}]
    tree["model"] = {"function": chute, "parameters": {"area": 2.0, "heights": [0, 3, 30]}}
    tree["wind"] = {"altitudes": [0, 100], "velocities": [[1, 0, 0], [9, 2, 0]]}
    values = {"initial.velocity[2]": 8, "model.parameters.area": 2, "wind.velocities[1][0]": 9}
    agree(tree, ["px", "vz"], values | {"model.parameters.heights[1]": 3, "wind.altitudes[1]": 100})


def test_still_air_has_a_slope_in_a_wind_that_the_scenario_leaves_out():
    tree = scenario()
    slope = ph.sensitivity(tree, "px", "wind.velocity[0]")["px"]["wind.velocity[0]"]
    assert slope == pytest.approx(
        differences(tree, ["px"], {"wind.velocity[0]": 0})["wind.velocity[0]"].item(), rel=1e-5
    )


@pytest.mark.parametrize(
    ("of", "to", "said"),
    [
        ("pz", "vehicle.mas", "vehicle.mas: unknown key.\nDid you mean 'vehicle.mass'"),
        ("pz", "vehicle.type", "not a number"),
        ("pz", "vehicle", "this is a table"),
        ("pz", "step", "all runs share"),
        ("pz", "ground.height", "the scenario has no ground"),
        ("pz", "initial.position[3]", "from 0 to 2"),
        ("pz", "vehicle.mass.std", "has no keys"),
        ("pz", "vehicle..mass", "this is no key"),
        ("pz", [], "list of keys"),
        ("pzz", "vehicle.mass", "no such column.\nDid you mean 'pz'"),
        ("failed", "vehicle.mass", "like a count"),
        ("high", "vehicle.mass", "like a count"),
        ("tracking_rmse", "vehicle.mass", "no mission"),
    ],
)
def test_what_has_no_slope_is_refused_with_its_cause(of, to, said):
    high = {"mean": lambda state: ph.math.where(state.position.z > 3, 1.0, 0.0)}
    with pytest.raises(ph.InputError, match=said):
        ph.sensitivity(scenario(metrics={"high": high}), of, to)


def test_a_key_that_only_switches_and_an_event_that_never_occurs_are_warned_of():
    rotors = ROTORS | {"failure": {"rotor": 1, "time": 0.9}}
    tree = flight(vehicle__rotors=rotors, control={"thrust": 15}, events=[{"type": "apogee"}])
    with pytest.warns(ph.InputWarning) as said:
        slopes = ph.sensitivity(tree, ["pz", "apogee_time"], "vehicle.rotors.failure.time")
    assert np.isnan(slopes["apogee_time"]["vehicle.rotors.failure.time"])
    text = " ".join(str(each.message) for each in said)
    assert "only through a switch" in text
    assert "an event does not occur" in text


def test_gusts_in_a_calm_keep_their_size_as_a_wind_rises_along_them():
    tree = scenario(wind={"velocity": [0, 0, 0], "gusts": {"intensity": 1, "speed": 3}})
    agree(tree, ["px", "py"], {"wind.velocity[0]": 0})


def test_splitting_has_no_slope_in_a_product_of_inertia_where_two_moments_are_equal():
    def spinning(middle):
        body = {"type": "rigid_body", "mass": 1, "inertia": np.diag([1, middle, 1.5]).tolist()}
        return flight(vehicle=body, integrator="splitting", initial__angular_velocity=[1, 0.5, 2])

    agree(spinning(1.2), ["wx"], {"vehicle.inertia[0][1]": 0, "vehicle.inertia[2][2]": 1.5})
    with pytest.raises(ph.InputError, match="two moments are equal"):
        ph.sensitivity(spinning(1), "wx", "vehicle.inertia")
