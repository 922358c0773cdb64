import casadi as ca
import casadi_quadrotor as peer
import numpy as np
import pytest
from scipy import io, signal
from support import GRAVITY, MASS, ROTORS, TENSOR, flight, scenario

import polhode as ph

PLACED = {
    "positions": [[0.2, 0.1, 0.02], [0.15, -0.2, 0], [-0.2, -0.1, 0.01], [-0.1, 0.2, -0.02]],
    **{key: ROTORS[key] for key in ("thrust_coefficient", "moment_coefficient", "max_speed")},
    **{"time_constant": 0.03, "drag": 2e-5, "axial_drag": 1e-5},
}
SPEEDS = [520.0, 600.0, 560.0, 490.0]
MOMENTS = [0.02, 0.025, 0.04]


def close(ours, theirs):
    theirs = np.array(theirs)
    return np.abs(ours - theirs).max() < 1e-11 * np.abs(theirs).max()


def test_a_hover_has_the_closed_form():
    model = ph.linearize(flight(vehicle__drag=0.3))
    a, b = np.zeros((12, 12)), np.zeros((12, 4))
    a[:3, 3:6] = a[6:9, 9:] = np.eye(3)
    a[3, 7], a[4, 6], b[5, 0], b[9:, 1:] = GRAVITY, -GRAVITY, 1 / MASS, np.linalg.inv(TENSOR)
    assert " ".join(model.states) == "px py pz vx vy vz rx ry rz wx wy wz"
    assert (pytest.approx(a, abs=1e-14), pytest.approx(b, rel=1e-14)) == (model.A, model.B)
    assert (np.eye(12) == model.C).all()
    assert not model.D.any()


def test_jacobians_at_any_state_are_casadis():
    tree = scenario(vehicle__rotors=PLACED, wind={"velocity": [1, 2, 0]})
    state, names = ph.Simulation(tree).state, [f"rotor_{n}" for n in (1, 2, 3, 4)]
    model = ph.linearize(tree, state, inputs=dict(zip(names, SPEEDS, strict=True)))
    x, u = ca.SX.sym("x", 17), ca.SX.sym("u", 4)
    rate = peer.derivative(x, u, tree["vehicle"], (1, 2, 0))
    basis = peer.tangent_basis(x)
    a, b = map(
        np.array,
        ca.Function("f", [x, u], [ca.jtimes(rate, x, basis), ca.jacobian(rate, u)])(
            [*state, *SPEEDS], SPEEDS
        ),
    )
    turning = np.hstack([np.zeros((3, 6)), -np.cross(np.eye(3), state[10:]), np.eye(3, 7)])
    assert close(model.A, np.vstack([a[:6], turning, a[10:]]))
    assert close(model.B, np.delete(b, 6, axis=0))


@pytest.mark.parametrize(("runs", "steps"), [(130, 1), (None, 1), (3, 7)])
def test_a_steps_jacobians_are_casadis(runs, steps):
    tree, command = scenario(step=0.01), [15.0, 0.01, -0.02, 0.005]
    sim = ph.Simulation(tree, runs)
    sim.step(command, 5)
    before, ours = sim.state, sim.step_jacobian(command, steps)
    after = x = ca.SX.sym("x", 13)
    u = ca.SX.sym("u", 4)
    for _ in range(steps):
        after = peer.rk4(after, u, tree["vehicle"], 0.01)
    theirs = ca.Function("f", [x, u], peer.local_step_jacobians(x, u, after))
    assert all(map(close, ours, theirs(np.atleast_2d(before)[0], command)))
    assert (sim.state == before).all()


def test_a_step_through_the_mixer_or_by_name_has_the_slopes_of_differences():
    def fan(power):
        return {"force_body": ph.Vec3(power**2, 0, 0)}

    tree = scenario(vehicle__rotors=PLACED, model={"function": fan, "inputs": {"power": [0, 2]}})

    def after(numbers):
        (sim := ph.Simulation(tree)).step(numbers[:4], 20, inputs={"power": numbers[4]})
        return np.r_[
            sim.state[3:6], sim.state[10:], [sim.extras[f"rotor_{n}"] for n in (1, 2, 3, 4)]
        ]

    u = np.array([13, 0.01, 0.02, 0.003, 1.0])
    _, b = ph.Simulation(tree).step_jacobian(u[:4], 20, inputs={"power": 1.0})
    wanted = np.array([after(u + d) - after(u - d) for d in 1e-6 * np.eye(5)]).T / 2e-6
    assert b[np.r_[3:6, 9:16]] == pytest.approx(wanted, rel=1e-6, abs=1e-6)
    named = ph.Simulation(tree).step_jacobian(steps=20, inputs={"power": 1.0, "thrust": 13.0})
    assert named[1].shape == (16, 2)


def test_step_jacobian_is_not_of_a_controller():
    with pytest.raises(ph.InputError, match="Give commands"):
        ph.Simulation("mission").step_jacobian()


def test_commands_reach_rotors_through_the_mixer_and_any_column_is_an_output():
    tree = flight(vehicle__rotors=ROTORS, initial__velocity=[3, 0, 0])
    model = ph.linearize(
        tree, inputs=["thrust", "torque_z"], outputs=["vz", "pitch", "airspeed", "rotor_1"]
    )
    assert model.B[5, 0] == pytest.approx(1 / MASS)
    assert model.B[9:, 1] == pytest.approx(np.linalg.inv(TENSOR)[2])
    assert model.C[:3] == pytest.approx(np.eye(12)[[5, 7, 3]], abs=1e-14)
    assert model.D[3, 0] == pytest.approx(np.sqrt(MASS * GRAVITY / 4e-5) / (2 * MASS * GRAVITY))


def test_a_sampled_model_is_scipys():
    tree = flight(vehicle__rotors=PLACED)
    model, sampled = ph.linearize(tree), ph.linearize(tree, sample_time=0.02)
    wanted = signal.cont2discrete((model.A, model.B, model.C, model.D), 0.02)
    assert close(sampled.A, wanted[0])
    assert close(sampled.B, wanted[1])
    assert (sampled.to_scipy().dt, sampled.to_control().dt, model.to_control().dt) == (
        0.02,
        0.02,
        0,
    )
    assert model.to_control().state_labels[-1] == "rotor_speed_4"


def test_modes_have_the_closed_form_and_integrators_stay_at_the_origin():
    def spring(state):
        return {
            "force_world": ph.Vec3(
                0, 0, -9 * MASS * (state.position.z - 2) - 1.2 * MASS * state.velocity.z
            )
        }

    rotors = ROTORS | {"time_constant": 0.05}
    modes = ph.linearize(flight(vehicle__rotors=rotors, model={"function": spring})).modes()
    assert [mode.frequency for mode in modes[:10]] == [0] * 10
    assert (modes[10].frequency, modes[10].damping) == pytest.approx((3, 0.2))
    assert set(modes[10].states) == {"pz", "vz"}
    assert [(m.time_constant, m.states) for m in modes[11:]] == [
        (pytest.approx(0.05), (f"rotor_speed_{n}",)) for n in (1, 2, 3, 4)
    ]


def test_a_spin_about_the_middle_axis_is_unstable_at_eulers_rate():
    body = {"type": "rigid_body", "mass": 1, "inertia": MOMENTS}
    tree = flight(vehicle=body, world={"gravity": 0}, initial__angular_velocity=[0, 3, 0])
    worst = max(
        ph.linearize(tree, ph.Simulation(tree).state).modes(), key=lambda m: m.eigenvalue.real
    )
    assert worst.eigenvalue == pytest.approx(3 * np.sqrt(0.005 * 0.015 / (0.02 * 0.04)))
    assert set(worst.states) == {"wx", "wz"}


def test_the_modes_of_a_turn_are_those_of_a_whole_lap():
    tree = flight(vehicle__drag=0.1, step=np.pi / 1000)
    point = ph.trim(tree, [4, 0, 0], 2.0)
    lap, _ = ph.Simulation(tree, overrides={"initial": point.initial}).step_jacobian(
        point.command, 1000
    )
    modes = [
        m.eigenvalue for m in ph.linearize(tree, point).modes() if {*m.states} & {"vx", "vy", "vz"}
    ]
    decays = np.log(np.abs(np.linalg.eigvals(lap[3:6, 3:6]))) / np.pi
    assert np.unique(np.real(modes).round(7)) == pytest.approx(np.unique(decays.round(7)))


def test_each_run_has_its_own_model_and_files_keep_them(tmp_path):
    tree = flight(vehicle__mass={"min": 1, "max": 2})
    model = ph.linearize(tree, ph.trim(tree, runs=5, seed=2))
    assert model.B[:, 5, 0] == pytest.approx(1 / ph.simulate(tree, 5, 2).parameters["vehicle.mass"])
    model.save(tmp_path / "m.npz")
    model.save(tmp_path / "m.mat")
    with np.load(tmp_path / "m.npz") as saved:
        assert (saved["B"][3] == model[3].B).all()
        assert tuple(saved["inputs"]) == model.inputs
    saved = io.loadmat(tmp_path / "m.mat", squeeze_me=True)
    assert (saved["B"][..., 3] == model[3].B).all()
    assert tuple(saved["states"]) == model.states
    with pytest.raises(ph.InputError, match=r"model\[0\]"):
        model.to_control()


def test_a_start_that_is_not_trimmed_is_said_to_be():
    with pytest.warns(ph.InputWarning, match="the start is not trimmed: it turns at 3.74 rad/s"):
        ph.linearize(scenario())
    model = ph.linearize(scenario(), ph.Simulation(scenario()).state)
    with pytest.warns(ph.InputWarning, match="the point is not trimmed"):
        model.modes()
    with pytest.raises(ph.InputError, match="not trimmed, and cannot be"):
        ph.linearize(flight(vehicle__type="rigid_body"))
    with pytest.raises(ph.InputError, match="other inputs or states"):
        ph.linearize(flight(vehicle__rotors=ROTORS), ph.trim(flight()))


def test_a_trim_is_not_taken_for_that_of_other_runs_or_another_vehicle():
    tree = flight(vehicle__mass={"min": 1, "max": 2})
    point = ph.trim(tree, runs=4, seed=3)
    assert ph.linearize(tree, point, runs=4).A[:, 3, 7] == pytest.approx(GRAVITY)
    with pytest.raises(ph.InputError, match="4 runs with the seed 3"):
        ph.linearize(tree, point, seed=9)
    with pytest.warns(ph.InputWarning, match="not steady in this scenario"):
        ph.linearize(tree, ph.trim(tree, overrides={"vehicle.mass": 2}))
