"""Flights that start in trim, against the balance of forces and against the flight itself."""

import pickle
import tomllib

import numpy as np
import pytest
from aeroplanes import AERO, DENSITY, GRAVITY, MASS, uav
from scipy.optimize import fsolve
from support import ROTORS, columns, flight, same_bits, states

import polhode as ph
from polhode.examples import examples

DISPERSED = {"vehicle.mass": {"min": 9, "max": 13}, "initial.trim.airspeed": {"min": 21, "max": 29}}


def balanced(speed, climb=0.0, mass=MASS):
    """α, the elevator and the thrust, from the three longitudinal equations."""
    scale, path = 0.5 * DENSITY * speed**2 * AERO["area"], np.arcsin(climb / speed)

    def left(unknowns):
        alpha, elevator, thrust = unknowns
        lift = 0.23 + 5.61 * alpha + 0.13 * elevator
        drag = 0.043 + 0.0232 * lift**2 + 0.0135 * elevator
        return (
            scale * lift + thrust * np.sin(alpha) - mass * GRAVITY * np.cos(path),
            thrust * np.cos(alpha) - scale * drag - mass * GRAVITY * np.sin(path),
            0.0135 - 2.74 * alpha - 0.99 * elevator,
        )

    return fsolve(left, [0.0, 0.0, 10.0], xtol=1e-13)


def found(point):
    return [point.outputs[name] for name in ("angle_of_attack", "elevator", "engine_thrust")]


@pytest.mark.parametrize(("speed", "climb"), [(25, 0), (20, 3), (28, -1.5)])
def test_a_trim_balances_lift_drag_and_moment(speed, climb):
    asked = {"airspeed": speed, "climb_rate": climb, "heading": 2.0, "longitudinal": True}
    point = ph.trim(uav(initial__trim=asked))
    assert found(point) == pytest.approx(balanced(speed, climb), rel=1e-9)
    expected = [0, np.arcsin(climb / speed) + found(point)[0], 2.0]
    assert [point.outputs[k] for k in ("roll", "pitch", "heading")] == pytest.approx(expected)
    assert point.inputs["aileron"] == point.inputs["rudder"] == 0


def test_a_velocity_is_over_the_ground_and_the_nose_points_into_the_air():
    point = ph.trim(uav(wind={"velocity": [-7, 0, 0]}), velocity=[0, 24, 0])
    assert point.outputs["airspeed"] == pytest.approx(25, rel=1e-12)
    assert point.outputs["heading"] == pytest.approx(np.arctan2(7, 24), abs=1e-4)
    assert abs(point.outputs["sideslip"]) < 1e-12


def test_a_banked_start_flies_a_level_circle():
    run = ph.simulate(uav(initial__trim={"airspeed": 25, "bank": "40 deg"}))
    assert columns(run, "roll", "airspeed", "sideslip", "climb_rate") == pytest.approx(
        np.tile([np.radians(40), 25, 0, 0], (len(run.time), 1)), abs=1e-7
    )
    rate = np.diff(np.unwrap(run.extras["course"])) / 0.01
    assert rate == pytest.approx(GRAVITY * np.tan(np.radians(40)) / 25, rel=0.02)  # Side force.
    assert np.ptp(rate) < 1e-7
    turning = ph.trim(uav(initial__trim={"airspeed": 25, "heading_rate": rate[0]}))
    assert turning.outputs["roll"] == pytest.approx(np.radians(40), rel=1e-6)


def test_each_run_has_its_own_trim_whether_it_flies_alone_or_not():
    run = ph.simulate(uav(), 9, overrides=DISPERSED)
    assert np.abs(run.position[..., 2] - 100).max() < 1e-9
    drawn = zip(*(run.parameters[key] for key in DISPERSED), strict=True)
    expected = [balanced(speed, 0.0, mass)[0] for mass, speed in drawn]
    assert run.extras["angle_of_attack"][:, -1] == pytest.approx(expected, abs=1e-6)
    assert same_bits(states(ph.simulate(uav(), replay=7, overrides=DISPERSED)), states(run)[7])
    sim = ph.Simulation(uav(), 4, overrides=DISPERSED)
    sim.reset([2], redraw=True)
    sim = pickle.loads(pickle.dumps(sim))
    sim.step(steps=1000)
    assert same_bits(sim.state[2], states(run)[4, -1])


def test_a_slope_follows_the_trim():
    """The aircraft climbs steadily whatever it weighs, at the angle of attack that this takes."""
    given = uav(initial__trim={"airspeed": 25, "climb_rate": 1, "longitudinal": True}, duration=2)
    del given["vehicle"]["propulsion"]["torque_coefficient"]
    given["metrics"] = {"alpha": {"last": "angle_of_attack"}}
    slopes = ph.sensitivity(given, ["pz", "alpha"], ["vehicle.mass", "initial.trim.climb_rate"])
    assert slopes["pz"] == pytest.approx(
        {"vehicle.mass": 0, "initial.trim.climb_rate": 2}, abs=1e-7
    )
    west = {"initial.trim.heading": "270 deg"}  # Where the quaternion changes its sign.
    turned = ph.sensitivity(given, ["py", "pz"], ["initial.trim.heading"], overrides=west)
    across = [turned[name]["initial.trim.heading"] for name in ("py", "pz")]
    assert across == pytest.approx([2 * np.sqrt(25**2 - 1), 0], abs=1e-6)
    heavy, light = (balanced(25, 1, MASS + change)[0] for change in (1e-3, -1e-3))
    assert slopes["alpha"]["vehicle.mass"] == pytest.approx((heavy - light) / 2e-3, rel=1e-6)


def test_a_held_throttle_leaves_the_climb_to_be_found():
    point = ph.trim(uav(initial__trim={"airspeed": 22, "hold": {"throttle": 1}}))
    climb = point.outputs["climb_rate"]
    assert climb > 3
    assert found(point) == pytest.approx(
        balanced(22, climb), rel=1e-3
    )  # Less the propeller's torque.


def test_a_glider_sinks_by_its_ratio_of_drag_to_lift():
    point = ph.trim(uav(vehicle__propulsion=None))
    lift = 0.23 + 5.61 * point.outputs["angle_of_attack"] + 0.13 * point.inputs["elevator"]
    drag = 0.043 + 0.0232 * lift**2 + 0.0135 * point.inputs["elevator"]
    assert np.tan(point.outputs["flight_path_angle"]) == pytest.approx(-drag / lift, rel=1e-9)
    assert [point.outputs[k] for k in ("airspeed", "course")] == pytest.approx([25, 0], abs=1e-9)


def test_flaps_stay_where_they_are_set():
    given = uav(vehicle__aerodynamics__lift__flaps=1.0, vehicle__surfaces__flaps={"travel": [0, 1]})
    clean, landing = (ph.trim(given, overrides={"control.inputs.flaps": x}) for x in (0, 0.3))
    assert (clean.inputs["flaps"], landing.inputs["flaps"]) == (0, 0.3)
    lowered = clean.outputs["angle_of_attack"] - landing.outputs["angle_of_attack"]
    assert lowered == pytest.approx(0.3 / (5.61 - 0.13 * 2.74 / 0.99), rel=0.03)


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"airspeed": 12}, "At 12 m/s the wing would stall.* 15°"),
        ({"airspeed": 20, "bank": "70 deg"}, "would stall"),
        ({"airspeed": 40}, "throttle at the upper limit, 1.\nThe throttle does not allow it"),
        ({"airspeed": 25, "climb_rate": 15}, "throttle at the upper limit"),
        ({"airspeed": 25, "climb_rate": 30}, "climb_rate: it is more than the airspeed"),
        ({"airspeed": 25, "heading": 90}, "heading: it must be under 360°"),
        ({"airspeed": 25, "mach": 0.1}, "mach: airspeed is given too"),
        ({"heading": 1}, "heading: it needs a speed"),
        ({"airspeed": 25, "hold": {"throtle": 1}}, "trim.hold: there is no 'throtle'"),
    ],
)
def test_a_flight_that_cannot_be_trimmed_is_refused_with_its_cause(asked, said):
    with pytest.raises(ph.InputError, match=said):
        ph.simulate(uav(initial__trim=asked))


def test_runs_with_no_trim_are_counted_and_the_others_keep_theirs():
    speeds = {"initial.trim.airspeed": [25, 12, 26, 11, 27]}
    with pytest.warns(ph.InputWarning, match="in run 1.* stall.* out_of_trim"):
        run = ph.simulate(uav(), overrides=speeds)
    assert np.abs(run.position[::2, :, 2] - 100).max() < 1e-9
    assert run.extras["out_of_trim"][:, 0].tolist() == [0, 1, 0, 1, 0]


@pytest.mark.filterwarnings("ignore:.*out_of_trim")
def test_a_run_with_no_trim_starts_the_same_whatever_the_others_lack():
    speeds = {"initial.trim.airspeed": [12, 40, 25]}
    alone = ph.simulate(uav(), replay=1, overrides=speeds)
    assert same_bits(states(alone), states(ph.simulate(uav(), overrides=speeds))[1])


def test_each_run_is_trimmed_in_its_own_wind_profile():
    wind = {"altitudes": [0, 200], "velocities": [[0, 0, 0], [0, {"min": -9, "max": 9}, 0]]}
    sim = ph.Simulation(uav(wind=wind), 1, compiled=False)
    speeds = [sim.velocity[0, 1]]
    sim.reset(redraw=True)
    assert sim.extras["airspeed"] == pytest.approx([25], rel=1e-12)
    point = ph.trim(uav(wind=wind), runs=3)
    assert point.outputs["airspeed"] == pytest.approx([25] * 3, rel=1e-12)
    assert point.state.velocity.y[:2].tolist() == [*speeds, sim.velocity[0, 1]]


def test_tabulated_lift_stalls_at_its_first_peak():
    table = {
        "alpha": [-10, 12, 20, 45, 90],
        "values": [-0.7, 1.4, 0.9, 1.1, 0],
        "units": {"alpha": "deg"},
    }
    given = uav(vehicle__aerodynamics__lift=table, vehicle__aerodynamics__stall=None)
    with pytest.raises(ph.InputError, match=r"would stall.* 12°"):
        ph.trim(given, [0, 12, 0])
    with pytest.raises(ph.InputError, match="throttle at the upper limit"):
        ph.trim(given, [0, 22, 14])


def test_a_model_cannot_take_the_trim_that_it_helps_to_make():
    def push(trim_airspeed):
        return {"force_body": ph.Vec3(trim_airspeed, 0.0, 0.0)}

    with pytest.raises(ph.InputError, match="takes 'trim_airspeed'"):
        ph.trim(uav(model={"function": push}))


def test_a_quadplane_is_borne_by_its_rotors_only_if_its_wing_cannot():
    given = tomllib.loads(examples()["quadplane"])
    point = ph.trim(given, [[0, 0, 0], [10, 0, 0], [25, 0, 0]], runs=3)
    hover, between, cruise = sum(1.5e-4 * point.inputs[f"rotor_{n}"] ** 2 for n in (1, 2, 3, 4))
    assert (hover, cruise) == (pytest.approx(12.5 * GRAVITY, rel=1e-9), 0)
    wing = 0.5 * 1.225 * 10**2 * 0.55 * (0.23 + 0.13 * point.inputs["elevator"][1])
    assert between == pytest.approx(hover - wing, rel=1e-6)


def test_a_multirotor_starts_in_trim_too():
    given = flight(vehicle__rotors=ROTORS | {"time_constant": 0.05}, vehicle__drag=0.05)
    given["initial"] |= {"velocity": [8, 0, 0], "trim": True}
    run = ph.simulate(given)
    assert run.position[-1] == pytest.approx([8, 0, 2], abs=1e-9)
    assert run.attitude[-1].as_euler("ZYX")[1] == pytest.approx(np.arctan(0.05 * 64 / (1.3 * 9.81)))
