"""One test for each statement in docs/conventions.md."""

import re
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from support import scenario

import polhode as ph

HALF = np.sqrt(0.5)
YAW_90 = {"wxyz": [HALF, 0, 0, HALF]}


def test_each_statement_names_its_test():
    page = (Path(__file__).parents[1] / "docs" / "conventions.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\|.*\|$", page.split("\n## ")[0], re.MULTILINE)[2:]
    named = {"test_" + row.split("|")[-2].strip(" `") for row in rows}
    tests = {name for name in globals() if name.startswith("test_")}
    assert named == tests - {"test_each_statement_names_its_test"}


def test_hamilton():
    assert (2 * ph.attitude.quaternion_derivative([0, 1, 0, 0], [0, 1, 0])).tolist() == [0, 0, 0, 1]


def test_scalar_first():
    assert ph.SO3.exp_map([0, 0, 0]).as_wxyz().tolist() == [1, 0, 0, 0]
    assert ph.SO3.from_xyzw([0, 0, 0, 2]).as_wxyz().tolist() == [1, 0, 0, 0]


def test_sign_kept():
    assert ph.SO3.from_wxyz([-1, 0, 0, 0]).as_wxyz()[0] == -1
    wxyz = ph.simulate("tumbling-brick").attitude.as_wxyz()
    assert wxyz[:, 0].min() < 0
    assert np.abs(np.diff(wxyz, axis=0)).max() < 0.1


def test_body_to_world():
    assert np.allclose(ph.SO3.from_wxyz(YAW_90["wxyz"]).rotate([1, 0, 0]), [0, 1, 0])


def test_world_up():
    assert ph.Simulation(scenario(initial=None)).derivative([0] * 4)[3:6].tolist() == [0, 0, -9.81]


def test_body_axes():
    sim = ph.Simulation(scenario(initial=None, vehicle__inertia=[1, 1, 1]))
    sim.step([13, 0, 1, 0], steps=100)  # A torque about "left" dips the nose and moves it forward.
    assert sim.attitude.rotate([1, 0, 0])[2] < 0 < sim.velocity[0]


def test_velocity_in_world():
    sim = ph.Simulation(scenario(initial={"attitude": YAW_90, "velocity": [1, 0, 0]}))
    assert sim.derivative()[:3].tolist() == [1, 0, 0]


def test_rate_in_body():
    start = {"attitude": YAW_90, "angular_velocity": [1, 0, 0]}
    run = ph.simulate(scenario(initial=start, control=None, vehicle__inertia=[2, 3, 4]))
    assert np.allclose(run.attitude.rotate([1, 0, 0]), [0, 1, 0])  # It rolls about its nose.


def test_inertia_tensor():
    tensor, torque = np.array([[2, -0.5, 0], [-0.5, 2, 0], [0, 0, 3]]), [1, 0, 0]
    sim = ph.Simulation(scenario(initial=None, vehicle__inertia=tensor))
    assert np.allclose(tensor @ sim.derivative([0, *torque])[10:], torque)


def test_euler_sequences():
    for sequence in ("ZYX", "zyx"):
        theirs = Rotation.from_euler(sequence, [0.1, 0.2, 0.3]).as_matrix()
        assert np.allclose(ph.SO3.from_euler(sequence, [0.1, 0.2, 0.3]).as_matrix(), theirs)


def test_right_perturbation():
    facing_north = ph.SE3(rotation=ph.SO3.from_wxyz(YAW_90["wxyz"]))
    assert np.allclose(facing_north.plus([1, 0, 0, 0, 0, 0]).translation, [0, 1, 0])


def test_tangent_order():
    assert ph.SE2(translation=[1, 2]).log_map().tolist() == [1, 2, 0]
    assert ph.SE3(translation=[1, 2, 3]).log_map().tolist() == [1, 2, 3, 0, 0, 0]
    extended = ph.SE23(position=[1, 2, 3], velocity=[4, 5, 6])
    assert extended.log_map().tolist() == [1, 2, 3, 4, 5, 6, 0, 0, 0]
    assert ph.Sim3(translation=[1, 2, 3]).log_map().tolist() == [1, 2, 3, 0, 0, 0, 0]
    assert ph.Sim3(scale=np.e).log_map().tolist() == [0, 0, 0, 0, 0, 0, 1]


def test_si_units():
    bare = {"position": [0.3048, 0, 0], "angular_velocity": [np.pi, 0, 0]}
    spelled = {"position": ["1 ft", 0, 0], "angular_velocity": ["180 deg/s", 0, 0]}
    assert np.allclose(*(ph.Simulation(scenario(initial=each)).state for each in (bare, spelled)))


def test_specific_force(tmp_path):
    (tmp_path / "level.csv").write_text("t,ax,ay,az\n0,0,0,-9.81\n")  # As an autopilot logs it.
    level = ph.read_imu(tmp_path / "level.csv", convention=ph.conventions.Convention(body="FRD"))
    assert level.accel.tolist() == [[0, 0, 9.81]]


def test_time():
    log = ph.ImuLog(time=[1e-9], epoch_ns=17 * 10**17, gyro=[[0, 0, 0]])
    assert (log.time.dtype, log.stamps_ns.tolist()) == (np.float64, [17 * 10**17 + 1])


def test_precision(rng):
    vectors = rng.normal(size=(50, 3)).astype(np.float32)
    narrow, wide = (ph.SO3.exp_map(each).as_matrix() for each in (vectors, vectors.astype(float)))
    assert (narrow.dtype, wide.dtype) == (np.float32, np.float64)
    assert np.array_equal(narrow, wide.astype(np.float32))
