import numpy as np
import pytest
from aeroplanes import GRAVITY, uav
from support import columns, same_bits, states

import polhode as ph

CHANGE = {"time": 2, "altitude": 140, "airspeed": 21, "course": "250 deg"}
TWIN = {"left": -0.5, "right": 0.5}
HOLDING = {"type": "autopilot", "changes": CHANGE}


def ends(run):
    return np.c_[run.position[..., -1, 2], columns(run, "airspeed", "course")[..., -1, :]]


def test_it_reaches_its_set_points_in_wind_on_aircraft_that_it_does_not_know():
    given = uav(control=HOLDING, wind={"velocity": [6, -2, 0]}, duration=150, sample_rate=5)
    unknown = {"vehicle.mass": {"min": 9, "max": 13}}
    unknown["vehicle.aerodynamics.pitching_moment.elevator"] = {"min": -1.3, "max": -0.8}
    run = ph.simulate(given, 16, overrides=unknown)
    assert np.abs(ends(run) - [140, 21, np.radians(250)]).max() < 0.02
    assert np.abs(run.position[:, run.time < 2, 2] - 100).max() < 1e-3  # It starts with no jolt.
    assert np.abs(run.extras["roll"]).max() < np.radians(35)
    assert run.extras["airspeed"].min() > 19.5


def test_its_margins_are_ample_from_the_slowest_flight_to_the_fastest():
    speeds = {"initial.trim.airspeed": [18, 22, 26, 30]}
    found = ph.margins(uav(control={"type": "autopilot"}), overrides=speeds)
    assert found.stable.all()
    assert set(found) == {"elevator", "aileron", "rudder", "throttle"}
    assert all(
        np.abs(x.gain_db).min() > 6 and np.abs(x.phase_deg).min() > 40 for x in found.values()
    )


def test_its_margins_are_those_of_the_trim_whatever_it_is_asked_for():
    usual = ph.margins(uav(control={"type": "autopilot"}))
    far = {"type": "autopilot", "altitude": 400, "airspeed": 19, "course": 3.0}
    other = ph.margins(uav(control=far))
    assert [x.disc for x in other.values()] == pytest.approx([x.disc for x in usual.values()])


def test_a_start_in_a_turn_has_no_margins():
    turning = uav(control={"type": "autopilot"}, initial__trim__heading_rate=0.2)
    with pytest.raises(ph.InputError, match=r"initial\.trim: in a turn"):
        ph.margins(turning)


def test_with_no_trim_it_keeps_the_airspeed_that_it_starts_with():
    initial = {"position": [0, 0, 100], "velocity": [0, 15, 0], "heading": 0}
    given = uav(control={"type": "autopilot"}, initial=initial, wind={"velocity": [0, -10, 0]})
    assert ph.Simulation(given, compiled=False).extras["wanted_airspeed"] == pytest.approx(25)


def test_it_flies_elevons_with_no_rudder_and_no_natural_stability():
    changes = {
        "pitching_moment": {"alpha": 0.3, "q": -10, "left": -0.4, "right": -0.4},
        "rolling_moment": {"beta": -0.08, "p": -0.5, "r": 0.1, "left": 0.1, "right": -0.1},
        "yawing_moment": {"beta": 0.05, "r": -0.05},
        "lift": {"zero": 0.2, "alpha": 5},
        "drag": 0.04,
        "side_force": {"beta": -0.4},
    }
    given = uav(control=HOLDING, duration=150, vehicle__surfaces={"left": True, "right": True})
    given["vehicle"]["aerodynamics"] |= changes
    assert np.abs(ends(ph.simulate(given, 1)) - [140, 21, np.radians(250)]).max() < 0.02


def test_it_keeps_its_height_above_the_stall_whatever_speed_it_is_asked_for():
    asked = {"type": "autopilot", "changes": {"time": 2, "airspeed": 10, "course": "90 deg"}}
    with pytest.warns(ph.InputWarning, match="airspeed: 10 m/s is too near the stall"):
        run = ph.simulate(uav(control=asked, duration=100, vehicle__mass={"min": 9, "max": 14}), 8)
    assert np.abs(run.position[..., 2] - 100).max() < 6
    assert run.extras["angle_of_attack"].max() < np.radians(15)
    assert run.extras["airspeed"][:, -1].max() < 19


def test_it_does_not_dive_for_a_speed_that_the_throttle_cannot_give():
    run = ph.simulate(uav(control={"type": "autopilot", "airspeed": 60}, duration=100))
    assert run.extras["throttle"][-1] == pytest.approx(1)
    assert np.abs(run.position[:, 2] - 100).max() < 3


def test_a_great_change_of_altitude_is_begun_and_ended_gently():
    asked = {"type": "autopilot", "changes": {"time": 2, "altitude": 400}}
    run = ph.simulate(uav(control=asked, duration=150))
    assert np.abs(run.extras["load_factor"] - 1).max() < 0.6
    assert run.position[:, 2].max() == pytest.approx(400, abs=2)


def test_with_an_engine_out_it_flies_straight_with_no_sideslip():
    engines = [{"thrust": 40, "position": [0, y, 0], "throttle": x} for x, y in TWIN.items()]
    control = {"type": "autopilot", "inputs": {"left": 0}}
    run = ph.simulate(uav(vehicle__propulsion=engines, control=control, duration=150))
    assert not run.extras["left"].any()
    engines[0]["thrust"] = {"t": [0, 5, 6, 150], "values": [40, 40, 0, 0]}
    failed = ph.simulate(uav(vehicle__propulsion=engines, control__type="autopilot", duration=150))
    for each in (run, failed):
        assert np.abs(np.sin(columns(each, "sideslip", "course")[-1])).max() < 1e-4
        # The rudder that balances the live engine's moment has a side force, which the bank bears.
        side = each.extras["engine_2_thrust"][-1] * 0.5 / 2.8956 * 0.19 / 0.069
        assert each.extras["roll"][-1] == pytest.approx(side / (11 * GRAVITY), rel=0.15)


def test_it_says_when_it_has_lost_the_aircraft():
    given = uav(control={"type": "autopilot", "course": 1, "delay": 0.1}, duration=30)
    given["vehicle"]["aerodynamics"]["rolling_moment"]["aileron"] = {"min": -0.2, "max": 0.6}
    with pytest.warns(ph.InputWarning, match="control: the flight leaves the autopilot's envelope"):
        ph.simulate(given, 16)


def test_the_example_flies_its_circuit_in_order_and_stays_on_its_legs():
    run = ph.simulate("uav")
    ahead = run.extras["waypoint"]
    assert ahead[np.r_[True, np.diff(ahead) != 0]][:6].tolist() == [1, 2, 3, 4, 1, 2]
    east, north, up = run.position.T
    southward = (ahead == 3) & (north < 250) & (north > 0)
    assert np.abs(east[southward] - 600).max() < 8
    assert np.abs(up[southward] - 130).max() < 8
    # A turn that is tangent to both legs passes a square corner at (√2 − 1) of its radius.
    radius = 29**2 / (GRAVITY * np.tan(np.radians(35)))
    assert np.hypot(east - 600, north - 600).min() == pytest.approx(0.41 * radius, rel=0.4)


def test_its_gains_can_be_passed_back_and_changed():
    gains = ph.gains("uav")
    usual = states(ph.simulate("uav"))
    assert same_bits(states(ph.simulate("uav", overrides=gains)), usual)
    idle = dict.fromkeys(("control.gains.altitude", "control.gains.altitude_integral"), 0)
    climbs = uav(control=HOLDING, wind={"velocity": [6, -2, 0]}, duration=150, sample_rate=5)
    assert ends(ph.simulate(climbs, 16, overrides=idle))[:, 0].max() < 120


def test_the_quadplane_passes_to_its_wing_and_back_at_one_height():
    run = ph.simulate("quadplane")
    rotors = columns(run, "rotor_1", "rotor_2", "rotor_3", "rotor_4")
    cruising = (run.time > 50) & (run.time < 55)
    assert rotors[cruising].max() < 1
    assert run.extras["airspeed"][cruising] == pytest.approx(25, abs=0.2)
    assert np.abs(run.position[run.time > 15, 2] - 30).max() < 0.5
    assert np.abs(run.velocity[-1]).max() < 0.01
    assert 1.5e-4 * rotors[-1] @ rotors[-1] == pytest.approx(12.5 * GRAVITY, rel=1e-4)


def test_a_hovering_quadplane_stops_a_sideways_drift():
    run = ph.simulate("quadplane", overrides={"duration": 14, "initial.velocity": [0, 1, 0]})
    assert abs(run.velocity[-1, 1]) < 0.01


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"control__waypoints": [[0, 9, 9]], "control__course": 1}, "the waypoints give it"),
        ({"control__waypoints": [[0, 9, 9], [0, 9, 20]]}, r"waypoints\[1\]: it is at, above"),
        ({"control__inputs": {"throttle": 80}}, "throttle: 80 is outside its limits, 0 to 1"),
        ({"initial__heading": 1}, "initial.heading: an aircraft in trim points into the air"),
        ({"initial__pitch": 0.1}, "initial.pitch: initial.trim takes its place"),
        ({"vehicle__type": "aircarft"}, "vehicle.type: 'aircarft' is not known"),
        ({"control__repeat": True}, "no circuit"),
        ({"control__max_bank": 30}, "max_bank: it is over 74°"),
        ({"control__changes": [{"time": 5}, {"time": 2}]}, r"changes\[1\].time: it is before"),
        ({"control__design_airspeed": 8}, "design_airspeed: .* would stall"),
        ({"mission": [{"type": "hover", "duration": 1}]}, "Give control.waypoints"),
        ({"vehicle": {"preset": "crazyflie2"}}, "an autopilot flies an aircraft"),
        ({"control__type": "pid"}, 'takes no thrust or torque.\nSet control.type = "autopilot"'),
    ],
)
def test_what_it_cannot_fly_is_named(changes, said):
    with pytest.raises(ph.InputError, match=said):
        ph.simulate(uav(**{"control__type": "autopilot"} | changes))
