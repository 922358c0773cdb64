import json
import math

import numpy as np
import pytest
from darts import CG, DIAMETER, FINS, MASS, MOTOR, TIGHT, VACUUM, briefly, dart, launched
from scipy.integrate import quad, solve_ivp
from scipy.linalg import expm
from scipy.optimize import brentq
from support import same_bits, states

import polhode as ph
from benchmarks import rockets
from polhode.physics.rocket.motor import Gyration
from polhode.physics.rocket.shapes import NoseCone, Planform

AREA, DENSITY = math.pi * DIAMETER**2 / 4, 1.225
WEIGHTLESS = {"world": {"gravity": 0}}


def coasting(velocity, rate=(0, 0, 0)):
    start = {"position": [0, 0, 1], "velocity": list(velocity), "angular_velocity": list(rate)}
    return WEIGHTLESS | {"initial": start}


@pytest.mark.parametrize(
    ("changes", "count", "impulse"),
    [
        ({}, 1, 2000),
        ({"impulse_factor": 1.1, "burn_time_factor": 0.7}, 1, 2200),
        ({"count": 3, "cluster_radius": 0.03}, 3, 2000),
        ({"thrust": [[0.1, 900], [0.5, 1500], [2, 300]], "burn_time": 1.25}, 1, 1425),
        ({"ignition_delay": 0.75}, 1, 2000),
    ],
)
def test_a_burn_in_vacuum_follows_the_rocket_equation(changes, count, impulse):
    run = briefly(dart(VACUUM | TIGHT, motors=MOTOR | changes), 3.0)
    full, empty = MASS + 1.5 * count, MASS + 0.5 * count
    assert run.velocity[-1] == pytest.approx([0, 0, impulse * math.log(full / empty)], rel=1e-9)
    assert run.extras["mass"][[0, -1]] == pytest.approx([full, empty], rel=1e-14)


def test_two_stages_add_their_rocket_equations():
    booster = {"mass": 2, "center_of_mass": 2.3, "length": 0.6, "separation_delay": 0.5}
    booster |= {"motors": MOTOR | {"count": 2}, "fins": FINS | {"position": 2.4, "span": 0.2}}
    scenario = dart(VACUUM | TIGHT, motors=MOTOR | {"ignition_delay": 1.25}, booster=booster)
    run = briefly(scenario, 7.0)
    gained = 2000 * (math.log(11.5 / 9.5) + math.log(6.5 / 5.5))
    assert run.velocity[-1, 2] == pytest.approx(gained, rel=1e-9)
    names = "booster_burnout", "separation", "motor_ignition", "burnout"
    assert [run.events[name].time for name in names] == pytest.approx([2, 2.5, 3.75, 5.75])


def test_a_motor_that_does_not_light_keeps_its_propellant():
    run = briefly(dart(VACUUM | TIGHT, motors=[MOTOR, MOTOR | {"impulse_factor": 0}]), 3.0)
    assert run.velocity[-1, 2] == pytest.approx(2000 * math.log(8 / 7), rel=1e-9)


def test_sensitivities_see_the_jumps_and_corners_of_thrust():
    """After a burn from t₀ for 2k seconds, z = k z₁ + Δv (t − t₀ − 2k). Both ends are on a step."""
    points = [[0, 600], [0.13, 1400], [1.5, 1000], [2, 300]]
    motor = MOTOR | {"thrust": points, "ignition_delay": 0.3, "burn_time_factor": 1.0}
    scenario = dart(VACUUM | TIGHT | {"duration": 3.0}, motors=motor)
    keys = [f"vehicle.motors.{key}" for key in ("ignition_delay", "burn_time_factor")]

    def change(t, y):
        thrust = np.interp(t, *np.transpose(points))
        return y[1], thrust / y[2], -thrust / 2099

    covered, gained, _ = solve_ivp(change, (0, 2), [0, 0, 6.5], rtol=1e-11, atol=1e-11).y[:, -1]
    slopes = ph.sensitivity(scenario, "pz", keys)["pz"]
    assert [slopes[key] for key in keys] == pytest.approx([-gained, covered - 2 * gained], rel=1e-6)


def test_the_jet_carries_angular_momentum_away():
    """d(Iω)/dt = −ṁ k² ω, with k the exit's radius of gyration about the centre of mass."""
    motor = MOTOR | {"diameter": 0.08, "exit_diameter": 0.06, "dry_mass": 0}

    def moments(t):
        left = 1 - t / 2
        centre = 0.8 * left / (MASS + left)
        own = left * (0.04**2 / 4 + 0.4**2 / 12)
        across = 1.5 + MASS * centre**2 + left * (0.8 - centre) ** 2 + own
        return (across, (1 - centre) ** 2 + 0.03**2 / 4), (0.01 + left * 0.04**2 / 2, 0.03**2 / 2)

    for which, axis in enumerate((0, 2)):
        run = briefly(
            dart(
                VACUUM
                | TIGHT
                | {
                    "initial": {
                        "position": [0, 0, 1],
                        "angular_velocity": (0.3 * np.eye(3)[axis]).tolist(),
                    }
                },
                motors=motor,
            ),
            2.0,
        )
        lost = quad(lambda t, i=which: 0.5 * moments(t)[i][1] / moments(t)[i][0], 0, 2)[0]
        wanted = 0.3 * moments(0)[which][0] / moments(2)[which][0] * math.exp(-lost)
        assert run.angular_velocity[-1, axis] == pytest.approx(wanted, rel=1e-8)


@pytest.mark.parametrize(
    ("changes", "torque"),
    [
        ({"misalignment": [0.01, 0]}, [0, -1000 * math.sin(0.01), 0]),
        ({"misalignment": [0, 0.01]}, [1000 * math.sin(0.01), 0, 0]),
        ({"offset": [0.02, 0]}, [0, -20, 0]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*exhaust speed")
def test_thrust_off_the_axis_turns_the_rocket(changes, torque):
    weightless = MOTOR | {"propellant_mass": 1e-9, "dry_mass": 0} | changes
    run = briefly(dart(VACUUM | TIGHT, motors=weightless), 0.01)
    assert run.angular_velocity[-1] == pytest.approx(np.multiply(torque, 0.01 / 1.5), abs=1e-9)


def test_the_pitch_oscillation_follows_its_linear_model():
    """A cone has a slope of 2 at two thirds of its length. The fins' is Barrowman's."""
    speed, aspect = 50.0, 2 * 0.1**2 / 0.02
    beta = math.sqrt(1 - (speed / 340.294) ** 2)
    one = 2 * math.pi * 0.1**2 / AREA / (1 + math.sqrt(1 + (beta * aspect / 2) ** 2))
    slopes, arms = np.array([2, 2 * one * (1 + 0.05 / 0.15)]), CG - np.array([0.2, 1.85])
    c0, c1, c2 = (0.5 * DENSITY * speed * AREA * slopes @ arms**n for n in range(3))
    system = np.array([[-c0 / MASS, -speed - c1 / MASS], [-c1 / 1.5, -c2 / 1.5]])  # Of u and q.

    level = coasting([speed, 0, 0], [0, 1e-3, 0])
    level["initial"]["attitude"] = {"euler": [0, math.pi / 2, 0], "sequence": "XYZ"}
    run = briefly(dart(level | TIGHT, drag={"power_off": 0}), 1.5)
    wanted = [(expm(system * t) @ [0, 1e-3])[1] for t in run.time]
    assert min(wanted) < -2e-4  # It does swing.
    assert run.angular_velocity[:, 1] == pytest.approx(wanted, abs=1e-6)
    assert run.extras["static_margin"][0] == pytest.approx(-c1 / c0 / DIAMETER, rel=1e-6)


@pytest.mark.parametrize("steered", [False, True])
def test_fins_roll_the_rocket_until_they_meet_the_air_edge_on(steered):
    fins = FINS | {"tip_chord": 0.08} | ({"max_deflection": 0.01} if steered else {"cant": 0.01})
    control = {"control": {"inputs": {"roll_fins": 0.5}}} if steered else {}
    run = briefly(dart(coasting([0, 0, 100]) | control, fins=fins, drag={"power_off": 0}), 3.0)
    first, second = (
        quad(lambda y, n=n: (0.2 - 1.2 * (y - 0.05)) * y**n, 0.05, 0.15)[0] for n in (1, 2)
    )
    assert run.angular_velocity[-1, 2] == pytest.approx(0.01 * 100 * first / second, rel=1e-4)


def test_the_air_takes_energy_at_any_angle_of_attack_and_turns_the_nose_into_it():
    angles = np.radians(np.arange(5, 180, 10))
    forces = []
    for angle in angles:
        velocity = 30 * np.array([math.sin(angle), 0, math.cos(angle)])
        run = briefly(dart(coasting(velocity)), 1e-4)
        forces.append(MASS * (run.velocity[-1] - velocity) / 1e-4)
        assert forces[-1] @ velocity < 0
        assert run.angular_velocity[-1, 1] > 0
        assert run.extras["angle_of_attack"][0] == pytest.approx(angle)
    side_on = 0.5 * DENSITY * 30**2 * 1.2 * (0.185 + 0.04)
    assert -forces[8][0] == pytest.approx(side_on * math.sin(angles[8]) ** 2, rel=0.01)
    assert np.abs(np.diff(forces, axis=0)).max() < 0.3 * side_on


@pytest.mark.parametrize("keys", [{"rail_buttons": [1.9, 1.2]}, {}])
def test_the_rail_holds_the_rocket_until_its_foremost_button_leaves(keys):
    wind = {"wind": {"velocity": [8, 0, 0]}}
    rail = {"length": 4, "inclination": "70 deg", "heading": "120 deg"}
    motor = MOTOR | {"thrust": [[0, 0], [0.2, 1000], [2.1, 1000]]}
    run = briefly(
        launched(wind | TIGHT, motors=motor, rail=rail, drag={"power_off": 0}, **keys), 0.5
    )
    up, across = math.sin(math.radians(70)), math.cos(math.radians(70))

    def along(t):
        impulse = 2500 * t * t if t < 0.2 else 1000 * t - 100
        return min(5000 * t, 1000) / (6.5 - impulse / 2000) - 9.81 * up

    def leaves(t, y):
        return y[0] - (3.2 if keys else 4)

    span = brentq(along, 0, 0.2), 0.5
    found = solve_ivp(
        lambda t, y: [y[1], along(t)], span, [0, 0], events=leaves, rtol=1e-12, atol=1e-12
    )
    direction = np.array([across * math.sqrt(0.75), -0.5 * across, up])
    exit = run.events["rail_exit"]
    assert exit.time == pytest.approx(found.t_events[0][0], rel=1e-7)
    assert exit.velocity == pytest.approx(found.y_events[0][0, 1] * direction, rel=1e-7)
    assert np.abs(exit.angular_velocity).max() < 1e-12 < np.abs(run.angular_velocity[-1]).max()


def test_parachutes_open_after_their_lags_and_bring_the_rocket_down_with_the_wind():
    run = ph.simulate(launched({"wind": {"velocity": [3, 0, 0]}}))
    events, figures = run.events, run.metrics
    assert events["drogue"].time - events["apogee"].time == pytest.approx(1.0)
    assert events["main_trigger"].position[2] == pytest.approx(200)
    assert events["main"].time - events["main_trigger"].time == pytest.approx(0.5)
    rate = math.sqrt(2 * 5.5 * 9.81 / (DENSITY * 3.0))
    assert run.velocity[-1] == pytest.approx([3, 0, -rate], abs=2e-3)
    assert figures["descent_rate"] == pytest.approx(rate, rel=1e-3)
    assert figures["landing_speed"] == pytest.approx(math.hypot(3, rate), rel=1e-3)
    assert figures["main_opening_speed"] == pytest.approx(rate * math.sqrt(15), rel=0.02)
    assert figures["drift"] == pytest.approx(np.hypot(*run.position[-1, :2]))
    assert figures["apogee_height"] == pytest.approx(run.position[:, 2].max(), abs=0.02)
    assert figures["max_mach"] == pytest.approx(
        np.linalg.norm(run.velocity, axis=1).max() / 339, rel=0.005
    )
    assert (run.time[-1], run.position[-1, 2]) == pytest.approx(
        (events["landing"].time, 0), abs=1e-6
    )


def test_a_parachute_whose_height_is_never_reached_fires_at_the_apogee():
    changes = {"vehicle.parachutes[1].height": 1e4, "vehicle.parachutes[1].lag": 0}
    events = ph.simulate(launched({"wind": {"velocity": [3, 0, 0]}}), overrides=changes).events
    assert events["main"].time == pytest.approx(events["apogee"].time, abs=1e-9)


def test_events_do_not_depend_on_the_step_and_runs_not_on_their_lanes():
    scenario = launched({"wind": {"velocity": [3, 0, 0]}})
    fine, coarse = (ph.simulate(scenario | {"step": step}) for step in (0.01, 0.5))
    for name, event in fine.events.items():
        assert coarse.events[name].position == pytest.approx(event.position, abs=1e-3)
    runs = ph.simulate(scenario, overrides={"vehicle.mass": [4.0, MASS, 6.0], "step": 0.5})
    assert same_bits(states(runs)[1, -1], states(coarse)[-1])
    assert runs.time[-1] == runs.events["landing"].time.max()
    plain = ph.simulate(scenario | {"step": 0.5}, compiled=False)
    assert same_bits(states(plain), states(coarse))


@pytest.mark.parametrize(
    ("shape", "parameter", "share"),
    [("conical", 1, 2 / 3), ("von_karman", 0, 1 / 2), ("elliptical", 0, 1 / 3),
     ("power", 0.5, 1 / 2), ("parabolic", 1, 7 / 15), ("ogive", 1, 0.466), ("ogive", 1e-3, 2 / 3),
     ("haack", 1 / 3, 7 / 16)],
)  # fmt: skip
def test_noses_have_their_published_centres_of_pressure(shape, parameter, share):
    assert NoseCone(shape, parameter, 1.0, 0.02).center_of_pressure == pytest.approx(
        share, abs=1e-3
    )


@pytest.mark.parametrize(
    ("planform", "chord", "edge"),
    [
        (Planform.trapezoidal(3, 1, 2, 2.5), lambda y: 3 - y, lambda y: 1.25 * y),
        (
            Planform.elliptical(3, 2),
            lambda y: 1.5 * (4 - y * y) ** 0.5,
            lambda y: 1.5 - 0.75 * (4 - y * y) ** 0.5,
        ),
    ],
)
def test_a_planform_has_the_integrals_of_its_chord(planform, chord, edge):
    weights = (lambda y: 1, lambda y: y, lambda y: y * y, chord, lambda y: edge(y) + chord(y) / 4)
    area, *moments = (quad(lambda y, w=w: chord(y) * w(y), 0, 2)[0] for w in weights)
    assert planform[1:6] == pytest.approx([area, *moments[:2], *np.divide(moments[2:], area)])


@pytest.mark.parametrize("burnt", [0.0, 0.003, 0.008, 0.014])
def test_grains_have_the_inertia_of_what_is_left_of_them(burnt):
    """Between three exact points it is a parabola."""
    bore, length = 0.015 + burnt, 0.12 - 2 * burnt
    left = (0.033**2 - bore**2) * length / ((0.033**2 - 0.015**2) * 0.12)
    across = (0.033**2 + bore**2) / 4 + length**2 / 12 + np.var(0.125 * np.arange(3))
    found = Gyration.of_grains(3, 0.033, 0.015, 0.12, 0.005).at(left)
    assert (found.x, found.z) == pytest.approx((across, (0.033**2 + bore**2) / 2), rel=5e-3)


@pytest.mark.filterwarnings("ignore:.*K828FJ")
@pytest.mark.parametrize("name", rockets.ROCKETS)
def test_real_rockets_fly_as_in_rocketpy_and_as_they_flew(data, name):
    folder = data / "rockets" / name
    for wind in (0.0, 5.0):
        errors = rockets.against_reference(folder, wind)
        assert max(abs(errors.pop("Apogee")), errors.pop("Its place")) < 0.005
        assert max(map(abs, errors.values())) < 0.01
    run = ph.simulate(rockets.scenario(folder, 0.0))
    burnt_out = json.loads((folder / "reference.json").read_text())["vehicle"]["burnout"]
    assert run.extras["mass"][-1] == pytest.approx(burnt_out["mass"], rel=1e-5)
    assert run.extras["cg_position"][-1] == pytest.approx(burnt_out["centre_of_mass"], rel=1e-3)
    if name in rockets.MEASURED:
        assert run.metrics["apogee_height"] == pytest.approx(rockets.MEASURED[name], rel=0.02)
