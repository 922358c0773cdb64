"""An aircraft's loads, against the textbook's equations in its own axes."""

import numpy as np
import pytest
from aeroplanes import DENSITY, FLIP, GRAVITY, NED, flow_axes, linear, start, to_ned, uav
from scipy.interpolate import RegularGridInterpolator
from scipy.signal import welch
from support import ROTORS, columns

import polhode as ph

ANGLES, VELOCITY, RATES = (0.4, -0.2, 4.0), np.array([24.0, -3.0, 4.0]), np.array([0.5, -0.3, 0.2])
AREA, SPAN, CHORD, MASS = 0.6, 3.0, 0.2, 12.0
TENSOR = np.array([[0.9, 0, -0.15], [0, 1.2, 0], [-0.15, 0, 1.8]])
INPUTS = {"elevator": -0.1, "aileron": 0.05, "rudder": -0.07}
FORCES = (
    {"zero": 0.04, "alpha": 0.2, "elevator": 0.02},
    {"beta": -0.9, "r": 0.3, "rudder": 0.2},
    {"zero": 0.2, "alpha": 5.0, "q": 8.0, "alpha_dot": 30.0},
)
MOMENTS = {
    "rolling_moment": {"beta": -0.1, "p": -0.5, "r": 0.2, "aileron": 0.2},
    "pitching_moment": {"zero": 0.02, "alpha": -2.0, "q": -30.0, "alpha_dot": -9.0, "elevator": -1},
    "yawing_moment": {"beta": 0.07, "p": 0.06, "r": -0.1, "rudder": -0.07},
}


def airframe(aerodynamics=(), velocity=VELOCITY, inputs=None, **more):
    vehicle = {"type": "aircraft", "mass": MASS, "inertia": np.diag(TENSOR)}
    vehicle |= {"product_of_inertia": 0.15} | more
    vehicle["aerodynamics"] = {"area": AREA, "span": SPAN, "chord": CHORD, **dict(aerodynamics)}
    initial = start(ANGLES, velocity, RATES)
    return uav(vehicle=vehicle, initial=initial, control={"inputs": inputs} if inputs else {})


def loads(scenario, **orders):
    """The force besides the weight, and the moment, from Newton's and Euler's equations."""
    slope = ph.Simulation(scenario, compiled=False).derivative(**orders)
    force = MASS * to_ned(*ANGLES).T @ (NED @ slope[3:6] - [0, 0, GRAVITY])
    return force, TENSOR @ FLIP @ slope[10:] + np.cross(RATES, TENSOR @ RATES)


def scale(velocity=VELOCITY):
    return 0.5 * DENSITY * (velocity @ velocity) * AREA


@pytest.mark.parametrize(
    ("axes", "moment_axes"), [("stability", "body"), ("wind", "stability"), ("body", "wind")]
)
def test_derivatives_give_the_textbooks_loads(axes, moment_axes):
    names = ("force_x", "force_y", "force_z") if axes == "body" else ("drag", "side_force", "lift")
    point, centre = np.array([0.3, 0.02, -0.1]), np.array([0.25, 0.0, 0.05])
    given = dict(zip(names, FORCES, strict=True)) | MOMENTS
    given |= {"axes": axes, "moment_axes": moment_axes, "reference_point": point}
    force, moment = loads(airframe(given, inputs=INPUTS, center_of_mass=centre))

    # α̇ is taken from the acceleration that came out, so this checks that the two agree.
    (u, v, w), speed = VELOCITY, np.linalg.norm(VELOCITY)
    change = force / MASS + to_ned(*ANGLES).T @ [0, 0, GRAVITY] - np.cross(RATES, VELOCITY)
    rates = flow_axes(moment_axes, VELOCITY).T @ RATES * [SPAN, CHORD, SPAN] / (2 * speed)
    x = {"zero": 1, "alpha": np.arctan2(w, u), "beta": np.arcsin(v / speed), **INPUTS}
    x |= dict(zip("pqr", rates, strict=True))
    x["alpha_dot"] = (u * change[2] - w * change[0]) / (u * u + w * w) * CHORD / (2 * speed)
    signs = [1, 1, 1] if axes == "body" else [-1, 1, -1]
    expected = flow_axes(axes, VELOCITY) @ (np.array([linear(c, x) for c in FORCES]) * signs)
    about = np.array([linear(c, x) for c in MOMENTS.values()]) * [SPAN, CHORD, SPAN]
    about = flow_axes(moment_axes, VELOCITY) @ about + np.cross(point - centre, expected)
    np.testing.assert_allclose(force, scale() * expected, rtol=1e-12)
    np.testing.assert_allclose(moment, scale() * about, rtol=1e-11)


def test_a_whole_tensor_is_in_the_same_axes_as_its_product():
    given = airframe(MOMENTS, inputs=INPUTS)
    whole = given | {"vehicle": given["vehicle"] | {"inertia": TENSOR}}
    del whole["vehicle"]["product_of_inertia"]
    np.testing.assert_allclose(loads(whole)[1], loads(given)[1], rtol=1e-13)


def test_a_table_in_four_variables_is_scipys(rng):
    axes = {"mach": [0, 0.05, 0.3], "alpha": [-10, 0, 10, 20], "elevator": [-1, 0, 0.2]}
    axes["abs(beta)"] = [0, 0.5]
    values = rng.normal(size=(3, 4, 3, 2))
    table = {"over": [*axes], **axes, "units": {"alpha": "deg"}, "values": values, "scale": 2}
    given = airframe({"force_x": {"q*alpha^2": table}}, inputs={"elevator": -0.1})
    speed, alpha = np.linalg.norm(VELOCITY), np.arctan2(4, 24)
    mach = ph.Simulation(given, compiled=False).extras["mach"]
    place = [mach, np.degrees(alpha), -0.1, np.arcsin(3 / speed)]
    coefficient = 2 * RegularGridInterpolator(tuple(axes.values()), values)(place)[0]
    expected = scale() * coefficient * RATES[1] * CHORD / (2 * speed) * alpha**2
    assert loads(given)[0][0] == pytest.approx(expected, rel=1e-9)


WING = {"lift": {"zero": 0.2, "alpha": 5}, "drag": {"zero": 0.03, "lift^2": 0.05}}
STALLING = WING | {"pitching_moment": {"alpha": -1}, "stall": {"angle": 0.25}}


def at_an_angle(alpha, aerodynamics=STALLING):
    """C_D, C_L and C_m."""
    velocity = 20 * np.array([np.cos(alpha), 0, np.sin(alpha)])
    force, moment = loads(airframe(aerodynamics, velocity))
    drag, _, lift = -flow_axes("stability", velocity).T @ force
    return np.array([drag, lift, moment[1] / CHORD]) / scale(velocity)


def test_the_data_hold_up_to_the_stall_and_a_flat_plates_past_it():
    np.testing.assert_allclose(at_an_angle(0.249), [0.03 + 0.05 * 1.445**2, 1.445, -0.249], 1e-12)
    for alpha in (0.36, 1.0, -2.0, np.pi - 1e-9, 1e-9 - np.pi):
        sin, cos = np.sin(alpha), np.cos(alpha)
        expected = [0.03 + 1.2 * sin * sin, 1.2 * sin * cos, -sin]
        np.testing.assert_allclose(at_an_angle(alpha), expected, atol=1e-12)


@pytest.mark.parametrize("axes", ["stability", "wind"])
def test_a_stalled_airframes_loads_have_no_jump_in_air_from_the_side(axes):
    given = STALLING | MOMENTS | {"side_force": {"beta": -1}, "axes": axes, "moment_axes": axes}
    del given["pitching_moment"]
    ahead, behind = (loads(airframe(given, np.array([u, 15, 0]))) for u in (1e-6, -1e-6))
    np.testing.assert_allclose(ahead, behind, atol=1e-3)


def test_a_propeller_pulls_and_twists_by_its_coefficients():
    place, axis = np.array([0.5, -0.4, 0.1]), np.array([12, 0, -5]) / 13
    engine = {"diameter": 0.5, "max_speed": "6000 rpm", "position": place, "direction": 13 * axis}
    engine |= {"thrust_coefficient": [0.09, -0.06, -0.1], "spin": "cw"}
    engine["torque_coefficient"] = {"advance_ratio": [0, 1], "values": [0.006, 0.002]}
    force, moment = loads(airframe(inputs={"throttle": 0.9}, propulsion=engine))
    ratio, size = VELOCITY @ axis / (90 * 0.5), DENSITY * 90**2 * 0.5**4
    thrust = size * np.polyval([-0.1, -0.06, 0.09], ratio) * axis
    np.testing.assert_allclose(force, thrust, atol=1e-11)
    torque = size * 0.5 * (0.006 - 0.004 * ratio)
    np.testing.assert_allclose(moment, np.cross(place, thrust) - torque * axis, atol=1e-11)


def test_engines_have_their_own_throttles_and_a_table_is_at_full_throttle():
    table = {"altitude": [0, 1000], "values": [10, 8], "units": {"values": "lbf"}}
    left = {"throttle": "left", "thrust": {"zero": 30}, "position": [0, -1, 0]}
    given = airframe(inputs={"left": 1, "throttle": 0.5}, propulsion=[left, {"thrust": table}])
    force, moment = loads(given)
    np.testing.assert_allclose(force, [30 + 4.9 * 4.4482216152605, 0, 0], atol=1e-11)
    np.testing.assert_allclose(moment, [0, 0, 30], atol=1e-12)  # The nose goes to the right.


def test_rotors_and_a_wing_add_their_loads():
    places = np.array([[0.5, -0.4, -0.1], [0.5, 0.4, 0], [-0.5, 0.4, 0], [-0.5, -0.4, 0]])
    rotors = {k: x for k, x in ROTORS.items() if k not in ("layout", "arm")}
    rotors |= {"positions": places, "thrust_coefficient": 1e-4}
    given, speeds = airframe(WING, rotors=rotors), np.array([500.0, 400, 300, 200])
    both, wing = loads(given | {"control": {"rotor_speeds": speeds}}), loads(airframe(WING))
    thrusts = np.outer(1e-4 * speeds**2, [0, 0, -1])
    turning = np.cross(places, thrusts).sum(axis=0) - [0, 0, 2e-7 * speeds**2 @ [1, -1, 1, -1]]
    np.testing.assert_allclose(both[0], wing[0] + thrusts.sum(axis=0), atol=1e-11)
    np.testing.assert_allclose(both[1], wing[1] + turning, atol=1e-11)


def test_the_columns_are_as_a_pilot_has_them():
    given = airframe(WING)
    found = ph.Simulation(given, compiled=False).extras
    north, east, down = to_ned(*ANGLES) @ VELOCITY
    speed, level = np.linalg.norm(VELOCITY), np.hypot(north, east)
    expected = dict(zip(("roll", "pitch", "heading"), ANGLES, strict=True))
    expected |= dict(zip(("roll_rate", "pitch_rate", "yaw_rate"), RATES, strict=True))
    expected |= {"angle_of_attack": np.arctan2(4, 24), "sideslip": np.arcsin(-3 / speed)}
    expected |= {"airspeed": speed, "equivalent_airspeed": speed * np.sqrt(DENSITY / 1.225)}
    expected |= {"course": np.arctan2(east, north) % (2 * np.pi), "climb_rate": -down}
    expected |= {"ground_speed": level, "flight_path_angle": np.arctan2(-down, level)}
    expected |= {"load_factor": -loads(given)[0][2] / (MASS * GRAVITY)}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-12)
    assert found["mach"] == pytest.approx(speed / 339.91, rel=1e-4)  # At 100 m.


def test_a_start_can_be_given_as_a_pilot_would_even_far_over_the_earth():
    initial = dict(zip(("roll", "pitch", "heading"), ANGLES, strict=True))
    initial |= {"body_rates": RATES, "position": [4e5, -3e5, 0]}
    given = airframe() | {"initial": initial, "world": {"type": "wgs84", "latitude_deg": 50}}
    found = ph.Simulation(given, compiled=False).extras
    names = ("roll", "pitch", "heading", "roll_rate", "pitch_rate", "yaw_rate")
    assert [found[name] for name in names] == pytest.approx([*ANGLES, *RATES], rel=1e-12)


def test_a_surface_keeps_to_its_rate_its_lag_and_its_travel():
    surfaces = {"flaps": {"travel": [0, 0.5], "time_constant": 0.1, "max_rate": 2}}
    sim, seen = (
        ph.Simulation(airframe({"drag": {"flaps": 0.1}}, surfaces=surfaces), compiled=False),
        [],
    )
    for _ in range(4):
        sim.step(inputs={"flaps": 3.0}, steps=10)
        seen.append(sim.extras["flaps"])
    # It leaves the rate's limit 0.2 rad from the end of its travel, at 0.15 s.
    assert seen == pytest.approx([0.2, *(0.5 - 0.2 * np.exp([-0.5, -1.5, -2.5]))], rel=1e-5)


SHORT = {"force_z": {"alpha": [-0.1, 0.1], "values": [0.5, -0.5]}}


def test_a_table_holds_its_last_value_and_a_flight_past_it_is_reported_once():
    assert loads(airframe(SHORT))[0][2] == pytest.approx(-0.5 * scale(), rel=1e-12)
    given = airframe(SHORT) | {"duration": 0.05}
    said = r"vehicle.aerodynamics: the flight leaves its data in run 0: alpha reaches 9.462 deg, "
    with pytest.warns(ph.InputWarning, match=said + "past 5.73 deg.* 3 of 3 runs") as caught:
        ph.simulate(given, 3, compiled=False)
    assert len(caught) == 1
    sim = ph.Simulation(given, compiled=False)
    with pytest.warns(ph.InputWarning, match="leaves its data") as caught:
        [sim.step() for _ in range(3)]
    assert len(caught) == 1


def test_derivatives_with_no_stall_are_doubted_at_a_large_angle():
    given = airframe(WING, np.array([10.0, 0, 10])) | {"duration": 0.01}
    with pytest.warns(ph.InputWarning, match="alpha reaches 45 deg.* has no stall"):
        ph.simulate(given, compiled=False)


def gusts(height, speed, runs, duration, **given):
    """Along, across and up, for a body that goes north unchecked."""
    vehicle = airframe(mass=1e9)["vehicle"]
    initial = {"position": [0, 0, height], "velocity": [0, speed, 0]}
    flown = uav(vehicle=vehicle, initial=initial, wind={"gusts": given}, duration=duration)
    run = ph.simulate(flown | {"step": 0.02, "world": {"gravity": 0}}, runs)
    return columns(run, "wind_y", "wind_x", "wind_z")


@pytest.mark.parametrize(
    ("feet", "sigmas"),
    [
        (200, np.array([1 / 0.3416**0.4] * 2 + [1]) * 3 * 1852 / 3600),
        (1500, [(3 * 1852 / 3600 + 9.725 * 0.3048) / 2] * 3),
        (15_000, [8.0 * 0.3048] * 3),
    ],
)
def test_gusts_have_the_standards_intensity_at_the_aircrafts_height(feet, sigmas):
    drawn = gusts(0.3048 * feet, 30, 20_000, 0.04, severity="moderate")
    assert drawn.std(axis=0) == pytest.approx(np.tile(sigmas, (3, 1)), rel=0.02)


@pytest.mark.parametrize("speed", [20, 80])
def test_gusts_pass_at_the_aircrafts_own_airspeed(speed):
    drawn = gusts(20 * 0.3048, speed, 32, 200, severity="moderate").transpose(2, 0, 1)
    hertz, power = welch(drawn, fs=50, nperseg=2048, detrend=False)
    length = 0.3048 * np.array([20 / 0.19346**1.2] * 2 + [20])
    sigma = np.array([1.929, 1.929, 1]) * 3 * 1852 / 3600
    x = np.outer(length / speed, 2 * np.pi * hertz) ** 2
    shape = np.vstack([2 / (1 + x[0]), (1 + 3 * x[1:]) / (1 + x[1:]) ** 2])
    ratio = power.mean(axis=1) / (2 * (sigma**2 * length / speed)[:, None] * shape)
    for low, high in ((0.05, 0.4), (0.4, 2)):
        assert np.allclose(ratio[:, (low < hertz) & (hertz < high)].mean(axis=1), 1, atol=0.08)


def test_from_a_trim_the_gusts_grow_from_nothing():
    run = ph.simulate(uav(wind={"gusts": {"severity": "severe"}}, duration=0.5), 8)
    assert run.extras["airspeed"][:, 0] == pytest.approx(25, rel=1e-12)
    assert run.extras["wind_z"][:, -1].std() > 0.5


TABLE = {"alpha": [0, 0.1, 0.2], "values": [0, 1, 2]}


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"aerodynamics__lift": TABLE | {"values": [0, 1]}}, r"lift.values: it has 2 entries .* 3"),
        ({"aerodynamics__lift": TABLE | {"alpha": [0, 5, 10]}}, "lift.alpha: they pass a half"),
        ({"aerodynamics__lift": TABLE | {"alpha": [0, 0, 1]}}, "lift.alpha: the breakpoints do"),
        (
            {"aerodynamics__drag": {"gear": [0, 90], "values": [0, 1]}, "surfaces__gear": True},
            "drag.gear: they pass a half",
        ),
        ({"aerodynamics__lift": TABLE | {"mach": [0, 1]}}, r'over = \["alpha", "mach"\]'),
        ({"aerodynamics__lift": {"alpah": 5}}, "lift.alpah: there is no .*\nDid you mean 'alpha'"),
        ({"aerodynamics__lift": {"lift": 1}}, "lift.lift: there is no lift for it"),
        ({"aerodynamics__lift": {"alpha+1": 1}}, "no product"),
        ({"aerodynamics__lift": {"alpha_dot^2": 1}}, "linear in alpha_dot"),
        ({"aerodynamics__drag": {"load_factor": 1}}, "no variable 'load_factor'"),
        ({"aerodynamics__C_L_alpha": 5}, "c_l_alpha: unknown key.\nWrite it under lift"),
        ({"aerodynamics__force_x": 0.1}, "the forces are in body axes"),
        ({"aerodynamics__stall": {"angle": 15}}, "stall.angle: it is past a quarter turn"),
        ({"surfaces__elevator": {"travel": 25}}, "elevator.travel: it is past a half turn"),
        ({"surfaces__elevator": {"max_rate": 1}}, "needs a lag"),
        ({"surfaces__elevator": {"time_constant": 0.001}}, "under half the step"),
        ({"surfaces__mach": {}}, "'mach' already means something"),
        ({"mass": None}, "vehicle.mass: this is required"),
        ({"propulsion__thrust_coefficient": [1, 2, 3, 4]}, "over three terms"),
    ],
)
def test_bad_data_are_named(changes, said):
    with pytest.raises(ph.InputError, match=said):
        ph.simulate(uav(**{f"vehicle__{key}": x for key, x in changes.items()}))


def test_a_lift_slope_for_a_degree_is_doubted():
    with pytest.warns(ph.InputWarning, match="lift.alpha: 0.09 for a radian"):
        loads(airframe({"lift": {"alpha": 0.09}}))
    per_degree = {"lift": {"alpha": "0.1 /deg"}}
    assert at_an_angle(0.1, per_degree)[1] == pytest.approx(0.1 * np.degrees(0.1), rel=1e-12)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"surfaces__elevater": True}, "surfaces.elevater: no term of the data has it"),
        ({"propulsion__max_speed": 6400}, "max_speed: its tips would move at 1626 m/s"),
    ],
)
def test_likely_slips_are_doubted(changes, said):
    with pytest.warns(ph.InputWarning, match=said):
        ph.Simulation(uav(**{f"vehicle__{key}": x for key, x in changes.items()}), compiled=False)


def test_a_lift_rotors_arm_is_from_the_centre_of_mass_and_not_from_the_datum():
    """Only the first turns. Its thrust is upwards, and it spins clockwise seen from above."""
    places, centre = [[1, -1, 0], [1, 1, 0], [-1, 1, 0], [-1, -1, 0]], [0.2, 0.1, 0.05]
    rotors = {"thrust_coefficient": 1e-4, "moment_coefficient": 2e-6, "max_speed": 900}
    given = uav(
        vehicle__rotors=rotors | {"positions": places},
        vehicle__center_of_mass=centre,
        vehicle__inertia=[1, 1, 1],
        vehicle__product_of_inertia=None,
        vehicle__propulsion=None,
        initial={"position": [0, 0, 100]},
        control={"rotor_speeds": [500, 0, 0, 0]},
    )
    moment = np.cross(np.subtract(places[0], centre), [0, 0, -25.0]) - [0, 0, 0.5]
    found = ph.Simulation(given, compiled=False).derivative()[10:]
    assert FLIP @ found == pytest.approx(moment, rel=1e-12)
