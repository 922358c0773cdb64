import functools

import numpy as np
import pytest
from lane_code import faults
from motions import tumble
from scipy.integrate import RK45
from scipy.spatial.transform import Rotation
from support import EPS, GRAVITY, LOOP, ROTORS, TENSOR, flight, same_bits, scenario, states

import polhode as ph
from polhode.integrators import INTEGRATORS, dopri5
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options

MOMENTS = (1, 2, 3)
SPINS = {"tumble": (1, 0.5, 0.7), "flip": (0.01, 2, 0.02)}
ORDERS = {"euler": 1, "semi_implicit_euler": 1, "rk4": 4, "rkmk4": 4, "dopri5": 5, "splitting": 4}


def free(rate, **keys):
    vehicle = {"type": "rigid_body", "mass": 1, "inertia": MOMENTS}
    return {
        "vehicle": vehicle,
        "initial": {"angular_velocity": rate},
        "world": {"gravity": 0},
    } | keys


@functools.cache
def truth(spin):
    return tumble(MOMENTS, SPINS[spin], range(9))


def errors(spin, **keys):
    run, (rates, attitudes) = (
        ph.simulate(free(SPINS[spin], duration=8, sample_rate=1, **keys)),
        truth(spin),
    )
    turn = attitudes.inv() * Rotation.from_quat(run.attitude.as_xyzw())
    return np.array([np.abs(run.angular_velocity - rates).max(), turn.magnitude().max()])


def test_the_flip_is_one():
    assert truth("flip")[0][:, 1].min() < -1.9


@pytest.mark.parametrize("spin", SPINS)
@pytest.mark.parametrize("method", INTEGRATORS)
def test_each_method_has_its_order_in_rate_and_in_attitude(method, spin):
    step, shorter = {1: (1e-4, 2), 4: (1 / 128, 2), 5: (1 / 8, 16)}[ORDERS[method]]
    # With a tolerance that nothing breaks, dopri5 takes its longest step.
    coarse, fine = (
        errors(spin, integrator=method, step=h, max_step=h, rtol=0.1, atol=1)
        for h in (step, step / shorter)
    )
    assert np.log(coarse / fine) / np.log(shorter) == pytest.approx([ORDERS[method]] * 2, abs=0.3)
    assert ORDERS[method] == INTEGRATORS[method].ORDER


@pytest.mark.parametrize("spin", SPINS)
@pytest.mark.parametrize("tolerance", [1e-6, 1e-9, 1e-12])
def test_dopri5s_error_follows_its_tolerance_between_its_steps_too(spin, tolerance):
    error = errors(spin, integrator="dopri5", rtol=tolerance, atol=tolerance).max()
    assert 0.01 * tolerance < error < 300 * tolerance


def test_dopri5s_tableau_is_scipys():
    for ours, theirs in zip(dopri5.STAGES, [*RK45.A[1:], RK45.B], strict=True):
        assert np.array_equal(ours, theirs[: len(ours)])
    assert np.array_equal(dopri5.ERROR, -RK45.E)
    assert np.array_equal(dopri5.DENSE, RK45.P[:, 3])


def test_splitting_keeps_the_momentum_and_the_energy_over_ten_million_steps():
    run = ph.simulate(
        free(SPINS["tumble"], integrator="splitting", step=0.01, duration=1e5, sample_rate=0.1)
    )
    momentum = run.attitude.rotate(run.angular_velocity * MOMENTS)
    assert np.abs(momentum - [1, 1, 2.1]).max() < 1e-11
    energy = (run.angular_velocity**2 @ MOMENTS) / 2.97 - 1
    first, last = energy[:1000], energy[-1000:]
    assert np.ptp(energy) < 1e-8
    assert abs(last.mean() - first.mean()) < 0.05 * np.ptp(first)


def test_rkmk4_follows_a_constant_rate_exactly_and_stays_on_the_group():
    sim = ph.Simulation(free([0, 0, 0.9], integrator="rkmk4", step=1))
    sim.step(steps=10_000)
    assert np.abs(sim.state[6:10] - [np.cos(4500), 0, 0, np.sin(4500)]).max() < 1e4 * EPS


def test_the_two_euler_methods_are_the_textbook_ones():
    def fall(method):
        return 2 - ph.simulate(flight(integrator=method, step=0.1, sample_rate=1)).position[-1, 2]

    assert fall("euler") == pytest.approx(GRAVITY * 0.45)
    assert fall("semi_implicit_euler") == pytest.approx(GRAVITY * 0.55)


def test_semi_implicit_euler_is_mujocos():
    mujoco = pytest.importorskip("mujoco")
    body = '<body><freejoint/><inertial pos="0 0 0" mass="1" diaginertia="1 2 3"/></body>'
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><option timestep=".01" gravity="0 0 0"/><worldbody>{body}</worldbody></mujoco>'
    )
    (data := mujoco.MjData(model)).qvel[3:] = SPINS["tumble"]
    mujoco.mj_step(model, data, 500)
    run = ph.simulate(
        free(SPINS["tumble"], integrator="semi_implicit_euler", step=0.01, duration=5)
    )
    assert np.allclose(states(run)[-1, 6:], np.r_[data.qpos[3:], data.qvel[3:]], 0, 1e-12)


@pytest.mark.parametrize("world", [{}, {"type": "wgs84", "latitude_deg": 50}])
def test_splitting_is_of_order_four_under_thrust_and_torque(world):
    def end(**keys):
        return states(
            ph.simulate(scenario(vehicle__drag=0, world=world, vehicle__inertia=TENSOR, **keys))
        )[-1]

    exact = end(step=1e-4)
    coarse, fine = (
        np.abs(end(integrator="splitting", step=h) - exact).max() for h in (0.01, 0.005)
    )
    assert np.log2(coarse / fine) == pytest.approx(4, abs=0.1)


EVERYTHING = flight(
    vehicle={"preset": "crazyflie2", "mass": {"min": 0.029, "max": 0.031}},
    vehicle__rotors={"failure": {"rotor": 1, "time": {"min": 1.9, "max": 2}}},
    control={"type": "geometric", "rate": 100},
    mission=[{"type": "line", "to": [0, 0, 0.3], "duration": 1}, LOOP | {"duration": 9}],
    initial={},
    ground=True,
    wind={"velocity": [1, 0, 0], "gusts": {"rate": 40}},
    events=[{"type": "altitude", "altitude": 0.1}],
    duration=2,
)


@pytest.mark.parametrize("method", sorted(INTEGRATORS.keys() - {"splitting", "rk4"}))
@pytest.mark.filterwarnings("ignore:.*after rotor 1 fails")
def test_every_method_flies_everything_in_lanes_and_to_the_bits_of_plain_python(method):
    flown = EVERYTHING | {"integrator": method}
    error = np.abs(ph.simulate(flown, 5).position - ph.simulate(EVERYTHING, 5).position).max()
    assert error < (1e-2 if ORDERS[method] == 1 else 1e-7)
    assert faults(Job(load(flown), Options.of(8, 0, 1)).stepper.text) == set()
    short = flown | {"duration": 0.03, "initial": {"position": [0, 0, 0.09], "velocity": [0, 0, 1]}}
    assert same_bits(
        states(ph.simulate(short, 5))[:2], states(ph.simulate(short, 2, compiled=False))
    )


@pytest.mark.parametrize("method", ["dopri5", "splitting"])
def test_what_a_method_carries_gives_way_to_commands_and_states_from_outside(method):
    sims = [ph.Simulation(scenario(vehicle__drag=0, integrator=name)) for name in (method, "rk4")]
    for sim in sims:
        sim.step(steps=103)
        sim.step([20, 0.1, 0, 0], steps=50)
        sim.step(steps=47)
        sim.state = sim.state * 0.5
        sim.step(steps=100)
    assert np.abs(sims[0].state - sims[1].state).max() < 1e-7


def spring(state):
    return {"force_world": -1.3 * state.position}


def test_splitting_takes_a_users_potential():
    run = ph.simulate(flight(integrator="splitting", model={"function": spring}, world__gravity=0))
    assert np.allclose(run.position[:, 2], 2 * np.cos(run.time), 0, 1e-12)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"vehicle__drag": 0.1}, "drag"),
        ({"vehicle__aerodynamics": {"area": 1}}, "drag"),
        ({"vehicle__rotors": ROTORS | {"time_constant": 0.1}}, "lag"),
        ({"ground": True}, "contact"),
        ({"model": {"function": lambda state: {"force_world": state.velocity}}}, "velocities"),
    ],
)
def test_splitting_refuses_what_cannot_run_backwards(changes, cause):
    with pytest.raises(ph.InputError, match=f"integrator: .*backwards.*{cause}"):
        ph.simulate(flight(integrator="splitting", **changes))


def test_a_tolerance_below_rounding_and_a_collapsing_step_are_named():
    with pytest.raises(ph.InputError, match="rtol: 1e-17 is below rounding"):
        ph.simulate(flight(integrator="dopri5", rtol=1e-17))

    def pole(t, at):
        return {"force_world": [1 / (at - t) ** 2, 0, 0]}

    def blowing_up(at):
        return flight(integrator="dopri5", model={"function": pole, "parameters": {"at": at}})

    with pytest.raises(ph.InputError, match=r"(?s)collapsed.*t = 0\.501 s.*loosen"):
        ph.simulate(blowing_up(0.5004))
    with pytest.warns(ph.DivergenceWarning, match="collapsed"):
        run = ph.simulate(blowing_up({"min": 0.5, "max": 1.5}), runs=9)
    assert list(run.diverged) == np.flatnonzero(run.parameters["model.parameters.at"] < 1).tolist()


@pytest.mark.parametrize("method", INTEGRATORS)
def test_a_span_of_a_millisecond_works(method):
    run = ph.simulate(free([0, 0, 1], integrator=method, step=0.01, duration=0.001))
    assert run.attitude[-1].log_map()[2] == pytest.approx(0.001, rel=1e-6)
