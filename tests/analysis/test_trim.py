import numpy as np
import pytest
from support import GRAVITY, MASS, ROTORS, flight, states

import polhode as ph

LAGGING = ROTORS | {"time_constant": 0.03, "drag": 2e-5, "axial_drag": 1e-5}
WEIGHT = MASS * GRAVITY


def flown_from(tree, point, steps):
    sim = ph.Simulation(tree, overrides={"initial": point.initial})
    sim.step(steps=steps, inputs=point.inputs)
    return sim


def test_a_hover_shares_the_weight_among_the_rotors():
    point = ph.trim(flight(vehicle__rotors=LAGGING | {"count": 6}))
    speed = np.sqrt(WEIGHT / 6 / 1e-5)
    assert [*point.inputs] == [f"rotor_{n}" for n in range(1, 7)]
    assert [*point.inputs.values(), *point.effector_states.values()] == pytest.approx([speed] * 12)
    assert point.command == pytest.approx([WEIGHT, 0, 0, 0], abs=1e-12)
    assert point.residual < 1e-12


def test_the_tilt_in_wind_balances_the_drag():
    point = ph.trim(flight(vehicle__drag=0.05, wind={"velocity": [-3, 0, 0]}), velocity=[5, 0, 0])
    drag = 0.05 * 8**2
    assert point.outputs["pitch"] == pytest.approx(np.arctan2(drag, WEIGHT), rel=1e-13)
    assert point.inputs["thrust"] == pytest.approx(np.hypot(drag, WEIGHT), rel=1e-13)


def test_a_turn_in_wind_is_a_circle_that_drifts_with_the_air():
    wind, velocity, rate = np.array([2, -1, 0]), np.array([6, 1, 0.5]), 0.8
    tree = flight(vehicle__rotors=LAGGING, vehicle__drag=0.02, wind={"velocity": wind})
    sim = flown_from(tree, ph.trim(tree, velocity, rate), 1000)
    turned = ph.SO3.exp_map([0, 0, rate]).rotate(velocity - wind)
    assert sim.velocity == pytest.approx(wind + turned, abs=1e-9)


def test_flight_over_a_round_earth_keeps_its_altitude():
    world = {"type": "wgs84", "latitude_deg": 50, "altitude": 1000}
    tree = flight(world=world, step=0.01, duration=5)
    point = ph.trim(tree, [200, 0, 0])
    control = {"thrust": point.inputs["thrust"], "torque": point.command[1:]}
    run = ph.simulate(tree, overrides={"initial": point.initial, "control": control})
    assert np.ptp(run.geodetic[:, 2]) < 1e-4  # A straight line would rise by 78 mm.


def wing(
    air_velocity_body, angle_of_attack, dynamic_pressure, state, throttle, elevator, flap, fuel
):
    lift = dynamic_pressure * 0.3 * (0.2 + 5 * angle_of_attack)
    drag = dynamic_pressure * 0.3 * (0.03 + angle_of_attack**2)
    sin, cos = ph.math.sin(angle_of_attack), ph.math.cos(angle_of_attack)
    nose_up = dynamic_pressure * 0.05 * (0.02 - 0.8 * angle_of_attack + flap)
    return {
        "force_body": ph.Vec3(
            8 * throttle**2 - drag * cos + lift * sin, 0, lift * cos + drag * sin
        ),
        "torque_body": ph.Vec3(0, -nose_up, 0) - state.angular_velocity * 0.1,
        "flap_rate": ph.math.clip((elevator - flap) / 0.02, -1, 1),
        "fuel_rate": -0.001 * throttle,
    }


def aeroplane():
    inputs = {"throttle": [0, 1], "elevator": [-0.3, 0.3]}
    model = {"function": wing, "inputs": inputs, "state": {"flap": 0.25, "fuel": 0.1}}
    return flight(vehicle__type="rigid_body", model=model)


def test_an_aeroplane_of_the_users_trims_with_its_servo_settled_and_its_fuel_held():
    point = ph.trim(aeroplane(), [15, 0, 0])
    alpha, pressure = point.outputs["angle_of_attack"], point.outputs["dynamic_pressure"]
    thrust = 8 * point.inputs["throttle"] ** 2
    assert thrust * np.cos(alpha) == pytest.approx(pressure * 0.3 * (0.03 + alpha**2))
    assert pressure * 0.3 * (0.2 + 5 * alpha) + thrust * np.sin(alpha) == pytest.approx(WEIGHT)
    assert point.inputs["elevator"] == pytest.approx(0.8 * alpha - 0.02)
    assert point.effector_states == pytest.approx(
        {"model_flap": 0.8 * alpha - 0.02, "model_fuel": 0.1}
    )


def test_what_is_held_and_free_can_be_chosen():
    glide = ph.trim(
        aeroplane(), [15, 0, 0], hold={"throttle": 0, "airspeed": 14}, free=["vx", "vz"]
    )
    (east, _, up), alpha = glide.state.velocity, glide.outputs["angle_of_attack"]
    assert np.hypot(east, up) == pytest.approx(14)
    assert -up / east == pytest.approx((0.03 + alpha**2) / (0.2 + 5 * alpha))


def test_five_rotors_hover_once_the_sixth_has_failed():
    rotors = LAGGING | {"count": 6, "failure": {"rotor": 2, "time": 1}}
    point = ph.trim(flight(vehicle__rotors=rotors), time=2)
    speeds = np.array([*point.effector_states.values()])
    assert speeds[1] == pytest.approx(0, abs=1e-9)
    assert 1e-5 * speeds @ speeds == pytest.approx(WEIGHT)


def test_each_dispersed_run_has_its_own_trim():
    tree = flight(vehicle__mass={"min": 1, "max": 2})
    masses = ph.simulate(tree, 7, seed=3).parameters["vehicle.mass"]
    assert ph.trim(tree, runs=7, seed=3).inputs["thrust"] == pytest.approx(masses * GRAVITY)
    assert ph.trim(tree).inputs["thrust"] == pytest.approx(1.5 * GRAVITY)


def test_a_hover_stays_where_it_is_put():
    tree = flight(vehicle__rotors=LAGGING, wind={"velocity": [4, 2, 0]})
    point = ph.trim(tree)
    assert states(flown_from(tree, point, 500)) == pytest.approx(
        states(flown_from(tree, point, 0)), abs=1e-11
    )


@pytest.mark.parametrize(
    ("changes", "asked", "said"),
    [
        (
            {"vehicle__rotors": ROTORS, "vehicle__mass": 4},
            {},
            r"-1\.71 m/s² of acceleration along z \(up\) is left, with rotor_1, .* limit, 900",
        ),
        ({"vehicle__type": "rigid_body"}, {}, r"-9\.81 m/s² .*\nIt has no inputs"),
        ({}, {"hold": {"pitch": 0.2}}, r"along x \(east\).*\nHold less"),
        ({}, {"hold": {"pich": 0}}, "Did you mean 'pitch'"),
        ({}, {"hold": {"yaw": 0}, "free": ["yaw"]}, "both held and free"),
        ({"vehicle__rotors": ROTORS}, {"hold": {"rotor_1": 950}}, "outside its limits"),
        ({}, {"velocity": [1, 2]}, "Give 3 numbers"),
        ({}, {"turn_rate": np.nan}, "not finite"),
    ],
)
def test_a_trim_that_fails_says_why(changes, asked, said):
    with pytest.raises(ph.InputError, match=said):
        ph.trim(flight(**changes), **asked)


def test_a_free_velocity_is_found_from_rest():
    falling = ph.trim(flight(vehicle__type="rigid_body", vehicle__drag=0.04), free=["vz"])
    assert falling.state.velocity.z == pytest.approx(-np.sqrt(WEIGHT / 0.04))
    backwards = ph.trim(flight(vehicle__drag=0.04), hold={"pitch": -0.1}, free=["vx"])
    assert backwards.state.velocity.x == pytest.approx(-np.sqrt(WEIGHT * np.tan(0.1) / 0.04))
    assert ph.trim(flight(), hold={"airspeed": 5}, free=["vx"]).state.velocity.x == pytest.approx(5)
