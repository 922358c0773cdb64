import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation
from support import GRAVITY, LOOP, MASS, ROTORS, columns, flight, same_bits, states, wanted

import polhode as ph

HOLD = [{"type": "hover", "position": [0, 0, 2], "duration": 1, "ramp": 0}]


@pytest.mark.parametrize("axis", [[1, 0, 0], [0, 1, 0], [0.6, -0.8, 0]])
@pytest.mark.parametrize("rotors", [None, ROTORS | {"time_constant": 0.02}])
def test_the_geometric_controller_recovers_from_upside_down(axis, rotors):
    attitude = {"xyzw": Rotation.from_rotvec(np.radians(178) * np.array(axis)).as_quat()}
    control = {"type": "geometric"}
    run = ph.simulate(
        flight(initial__attitude=attitude, control=control, vehicle__rotors=rotors, duration=15)
    )
    assert np.abs(run.position[-1] - [0, 0, 2]).max() < 1e-4
    assert np.abs(run.attitude[-1].log_map()).max() < 1e-4


def test_with_ideal_actuators_the_error_falls_with_the_control_period():
    """A command held for a period is late by half of one, so the error is of first order."""
    gains = {"position": {"kp": 9, "kd": 5}, "attitude": {"kp": 6, "kd": 1}}
    errors = []
    for rate in (100, 200, 1000, 4000):
        control = {"type": "geometric", "rate": rate} | gains
        mission = [LOOP | {"duration": 12, "yaw": 9, "ramp": 3}]
        run = ph.simulate(flight(control=control, mission=mission, duration=None, step=0.00025))
        errors.append(np.linalg.norm(run.position - wanted(run), axis=1).max())
    assert np.allclose(np.divide(errors[:-1], errors[1:]), [2, 5, 4], rtol=0.1)
    assert errors[2] < 1e-3
    yaw = run.attitude.as_euler("ZYX")[:, 0]
    assert np.abs(np.unwrap(yaw) - run.extras["wanted_yaw"]).max() < 1e-3


def test_the_figure_of_eight_is_fast_and_close_and_lands():
    run = ph.simulate("figure-eight")
    error = np.linalg.norm(run.position - wanted(run), axis=1)
    assert np.linalg.norm(run.velocity, axis=1).max() >= 2
    assert run.tracking_rmse == pytest.approx(np.sqrt(np.mean(error**2)), rel=0.01)
    assert run.tracking_rmse < 0.05
    assert (run.position[-1, 2], run.extras["thrust"][-1], run.crashed) == (0, 0, {})


def test_the_mission_flies_pengs_vehicle_and_gains(data):
    peng, run = yaml.safe_load((data / "peng/quad.yaml").read_text()), ph.simulate("mission")
    vehicle, control, pid = run.scenario["vehicle"], run.scenario["control"], peng["pid_controller"]
    assert vehicle["mass"] == peng["quadrotor"]["mass"]
    assert np.diag(vehicle["inertia"]).ravel().tolist() == peng["quadrotor"]["inertia_matrix"]
    for ours, theirs in (("position", "pos"), ("attitude", "att")):
        for key, gains in (
            pid[f"{theirs}_gains"] | {"max_integral": pid[f"{theirs}_max_int"]}
        ).items():
            assert np.all(np.equal(control[ours][key], gains))
    assert len({segment["type"] for segment in run.scenario["mission"]}) == 6
    assert (run.time[-1], run.crashed, run.tracking_rmse < 0.05) == (90, {}, True)


@pytest.mark.parametrize("kind", ["pid", "geometric"])
def test_new_vehicles_of_any_size_fly_untuned(kind, rng):
    for _ in range(12):
        mass, lag, lift = 10 ** rng.uniform(-2, 2), rng.uniform(0.005, 0.12), rng.uniform(1.5, 5)
        arm, count = 0.2 * mass ** (1 / 3), int(rng.choice([4, 6, 8]))
        k = lift * mass * GRAVITY / count / 1000**2
        rotors = {"arm": arm, "count": count, "thrust_coefficient": k, "max_speed": 1000}
        rotors |= {"moment_coefficient": 0.08 * arm * k, "time_constant": lag}
        inertia = mass * arm**2 * rng.uniform(0.1, 0.4) * np.array([1, 1.2, 2])
        vehicle = {"type": "quadrotor", "mass": mass, "inertia": inertia, "rotors": rotors}
        control = {"type": kind, "rate": int(rng.choice([50, 250, 1000]))}
        start = {"position": [5, -3, 1], "attitude": {"euler": [2, 0.5, -0.5], "sequence": "ZYX"}}
        mission = [HOLD[0] | {"yaw": 0}]
        run = ph.simulate(
            flight(vehicle=vehicle, control=control, mission=mission, initial=start, duration=40)
        )
        assert np.abs(states(run)[-1] - [0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0]).max() < 0.01, (
            vehicle
        )


def test_a_controller_knows_the_nominal_vehicle_unless_it_is_told():
    def sag(**control):
        run = ph.simulate(
            flight(vehicle__mass={"min": 1.1, "max": 1.5}, control=control, duration=15), 4
        )
        return 2 - run.position[:, -1, 2], run.parameters["vehicle.mass"]

    low, mass = sag(type="geometric", position={"kp": 10})
    assert np.allclose(low, (mass / MASS - 1) * GRAVITY / 10, atol=1e-6)
    assert np.abs(sag(type="geometric", knows_draws=True)[0]).max() < 1e-12
    assert np.abs(sag(type="pid")[0]).max() < 1e-6


def test_the_integral_does_not_wind_up_on_a_long_saturated_climb():
    """Left to grow, it would reach 100 m s, and overshoot by metres."""
    control = {"type": "pid", "position": {"max_integral": 1000}}
    far = {"initial__position": [0, 0, -20], "vehicle__rotors": ROTORS | {"max_speed": 620}}
    run = ph.simulate(flight(control=control, mission=HOLD, duration=25, **far))
    assert run.extras["saturated"].sum() > 30
    assert run.position[:, 2].max() - 2 < 0.3
    assert abs(run.position[-1, 2] - 2) < 1e-3


def test_a_command_is_held_between_updates():
    control = {"type": "pid", "rate": 50}
    run = ph.simulate(flight(control=control, initial__velocity=[0, 0, 0.1], sample_rate=None))
    assert np.flatnonzero(np.diff(run.extras["thrust"])).tolist() == list(range(19, 1000, 20))


@pytest.mark.filterwarnings("ignore:.*after rotor 1 fails")
def test_plain_python_one_run_and_lanes_give_the_same_bits():
    everything = flight(
        duration=0.0605,
        vehicle={
            "preset": "crazyflie2",
            "rotors": {"failure": {"rotor": 1, "time": {"min": 0, "max": 0.1}}},
        },
        control={"type": "pid", "rate": 250},
        mission=[LOOP | {"duration": 0.03, "ramp": 0}],
        initial={
            "position": [0, 0, {"min": 0, "max": 0.05}],
            "velocity": [0, 0, {"min": -4, "max": 0}],
        },
        ground=True,
        wind={"velocity": [3, 1, 0], "gusts": True},
        imu={"gyro_noise": 1e-3, "accel_walk": 1e-2, "rate": 500},
        magnetometer={"noise": 1e-7},
        fixes={"rate": 100, "noise": 1},
    )

    def numbers(run):
        return (
            states(run),
            columns(run, *run.extras),
            run.imu.accel,
            run.imu.magnetometer,
            run.fixes.position,
        )

    lanes, plain = ph.simulate(everything, 11, 3), ph.simulate(everything, 11, 3, compiled=False)
    assert 0 < len(lanes.crashed) < 11
    assert lanes.crashed == plain.crashed
    assert all(map(same_bits, numbers(lanes), numbers(plain)))
    many = ph.simulate(everything, 100, 3)  # These look their mission up in a table.
    assert all(map(same_bits, numbers(lanes.of_run(9)), numbers(many.of_run(9))))
    assert all(
        map(same_bits, numbers(lanes.of_run(0)), numbers(ph.simulate(everything, 1, 3).of_run(0)))
    )
