"""What follows from a scenario's numbers is a program, and agrees with LAPACK and SciPy."""

import numpy as np
import pytest
from scipy.special import gammainc
from stored_flights import FLIGHTS
from support import EPS, ROTORS, flight, same_bits

import polhode as ph
from polhode.algebra.matrix import Mat3
from polhode.algebra.symmetric import principal_axes, right_inverse
from polhode.algebra.vector import Vec3
from polhode.jit import leaves
from polhode.jit.program import Program
from polhode.jit.stepping import first_body
from polhode.jit.tangents import tangents
from polhode.physics.wind import Gusts
from polhode.scenario.by_run import _opener
from polhode.scenario.checks import Checks
from polhode.scenario.draws import Draws
from polhode.scenario.nominal import Nominal
from polhode.scenario.prepare import Occasion, prepare
from polhode.scenario.source import load
from polhode.scenario.steady import Steady
from polhode.scenario.user.binder import Binder
from polhode.simulation.setup import Setup


def tensors():
    chance = np.random.default_rng(0)
    for moments in ([1, 2, 3], [1, 1, 2], [5, 5, 5], [1e-6, 1, 1], [1, 1 + 1e-9, 1 + 2e-9]):
        for scale in (1e-100, 1, 1e100):
            axes = np.linalg.qr(chance.normal(size=(3, 3)))[0]
            tensor = axes @ np.diag(moments) @ axes.T * scale
            yield (tensor + tensor.T) / 2


def test_principal_axes_and_inverses_agree_with_lapack():
    for tensor in tensors():
        moments, axes = principal_axes(Mat3.of(tensor.tolist()))
        moments, axes, size = np.array([*moments]), np.array(axes.rows), np.abs(tensor).max()
        assert np.allclose(moments, np.linalg.eigvalsh(tensor), 0, 32 * EPS * size)
        assert np.allclose(axes.T @ np.diag(moments) @ axes, tensor, 0, 32 * EPS * size)
        inverse = np.array(Mat3.of(tensor.tolist()).inverse().rows)
        assert np.allclose(inverse @ tensor, np.eye(3), 0, 8 * EPS * np.linalg.cond(tensor))


def test_a_right_inverse_is_the_pseudo_inverse():
    rows = np.random.default_rng(1).normal(size=(4, 7))
    assert np.allclose(right_inverse(rows.tolist()), np.linalg.pinv(rows), 0, 64 * EPS)


@pytest.mark.parametrize("h", [1e-9, 1e-3, 0.3, 0.999, 1.001, 7.0, 1e6])
def test_a_periods_gust_noise_has_the_covariance_of_the_incomplete_gamma_function(h):
    drive = Gusts.of(Vec3(1, 1, 1), (1, 0), Vec3(h, h, h)).drive
    first, cross, second = (each.entries.x for each in drive)
    found = first**2, 2 * first * cross, 2 * (cross**2 + second**2)
    assert np.allclose(found, gammainc([1, 2, 3], 2 * h), 1e-14, 0)


def prepared(key, middle, pick):
    """A program from one number of a scenario to some of those that the engine takes."""
    scenario = flight(vehicle__rotors=ROTORS, control={"type": "pid", "rate": 50})
    source, checks = load(scenario, {key: np.array([middle])}), Checks("scenario", range(1))
    drawn = Draws(0, checks).of(source.scenario)
    occasion = Occasion(Binder({}, True, checks), False, None, False, False)

    opened = _opener(drawn, arrays := {})

    def kernel(numbers):
        return pick(prepare(occasion, opened(dict.fromkeys(arrays, numbers[0])), None, Steady())[0])

    return Program.of(kernel, 1)


@pytest.mark.parametrize(
    ("key", "middle", "pick"),
    [
        ("vehicle.inertia[1][1]", 0.05, lambda model: model.body.inertia.inverse),
        ("vehicle.rotors.arm", 0.2, lambda model: model.pilot.mixer.shares),
        ("vehicle.rotors.max_speed", 900.0, lambda model: model.pilot.controller.attitude.kp),
        ("vehicle.drag", 0.0, lambda model: model.effectors[-1]),
    ],
)
def test_a_derivative_reaches_the_inverse_inertia_the_mixer_the_gains_and_a_zero(key, middle, pick):
    program = prepared(key, middle, pick)
    slope = Program.of(
        lambda x: tuple(0.0 if t is None else t for t in tangents(program, x, [1.0])), 1
    )
    above, below = (np.array(program.as_python()(middle + h)) for h in (1e-6, -1e-6))
    found = np.array(leaves(slope.as_python()(middle)))
    assert np.abs(found).max() > 0
    assert np.allclose(found, (above - below) / 2e-6, 0, 1e-6 * np.abs(found).max())


def numbers_in(tree, key=""):
    if isinstance(tree, dict) and not tree.keys() & {"mean", "min"}:
        for name, each in tree.items():
            yield from numbers_in(each, f"{key}.{name}".lstrip("."))
    elif isinstance(tree, list):
        for index, each in enumerate(tree):
            yield from numbers_in(each, f"{key}[{index}]")
    elif type(tree) in (int, float):
        yield key, float(tree)


def _rich():
    def curve(t, xs, gain):
        return {"force_body": [0, 0, ph.math.interp(t, xs, [0, 1, 2]) * gain[0][1]]}

    usual = FLIGHTS["everything"]
    rotors = usual["vehicle"]["rotors"] | {"thrust_coefficient": 1e-5, "count": 6, "min_speed": 9}
    rotors["failure"] = {"rotor": 1, "time": 5}
    air = usual["vehicle"]["aerodynamics"] | {"mach": [0, 1, 2], "drag_coefficient": [1, 2, 1]}
    wheels = {"axes": [[1, 0, 1]], "inertia": 1e-5, "max_torque": 1, "max_speed": 9, "friction": 1}
    vehicle = usual["vehicle"] | {
        "mass": 1,
        "rotors": rotors,
        "aerodynamics": air,
        "wheels": wheels,
    }
    wind = {"altitudes": [0, 9], "velocities": [[1, 2, 3], [4, 5, 6]], "gusts": {"altitude": 30}}
    model = {"function": curve, "parameters": {"xs": [0, 1, 2], "gain": [[1, 2], [3, 4]]}}
    return usual | {
        "vehicle": vehicle,
        "world": {
            "type": "wgs84",
            "latitude_deg": 30,
            "altitude": 9,
            "j2": 1e-3,
            "radius": 6e6,
        },
        "wind": wind,
        "ground": {"height": 0.1, "crash_tilt": 1, "crash_speed": 3},
        "model": model | {"inputs": {"valve": [1, 2]}},
        "control": {"type": "pid", "max_correction": 5, "inputs": {"valve": 1.5}},
        "initial": {"position": [1, 2, 3], "attitude": {"euler": [1, 0, 0], "sequence": "ZYX"}},
        "imu": {
            "mounting": {"xyzw": [0, 0.6, 0, 0.8]},
            "lever_arm": [1, 2, 3],
            "gyro_range": 9,
        },
    }


@pytest.mark.filterwarnings("ignore::polhode.InputWarning")
@pytest.mark.parametrize(
    "scenario", [_rich(), flight(integrator="splitting")], ids=["all", "tensor"]
)
def test_each_number_can_differ_between_runs_and_gives_what_it_does_alone(scenario):
    def first_run(overrides, runs):
        setup = Setup(Nominal(load(scenario, overrides)), 0, range(runs))
        numbers = leaves(first_body((setup.model, setup.start)))
        return np.hstack([np.ravel(getattr(each, "rows", each)) for each in numbers])

    alone, swept = first_run(None, 1), 0
    for key, number in numbers_in(scenario):
        is_shared = key.endswith(("rate", "count", ".rotor")) or key in ("duration", "step")
        if number and not is_shared:  # A zero that varies brings its term back.
            swept += 1
            assert same_bits(first_run({key: np.array([[number], [number * 1.01]])}, 2), alone), key
    assert swept > 10
