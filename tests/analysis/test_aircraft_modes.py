"""The UAV's modes, against the textbook's approximations and against its own doublets."""

import numpy as np
import pytest
from aeroplanes import AERO, DENSITY, GRAVITY, MASS, uav

import polhode as ph

SPEED, (IX, IY, IZ), IXZ = 25.0, (0.8244, 1.135, 1.759), 0.1204
FORCE, SPAN, CHORD = 0.5 * DENSITY * SPEED**2 * AERO["area"], AERO["span"], AERO["chord"]


def named(scenario):
    modes = [mode for mode in ph.linearize(scenario).modes() if mode.name]
    assert len({mode.name for mode in modes}) == len(modes) == 5
    return {mode.name: mode for mode in modes}


@pytest.fixture(scope="module")
def modes():
    return named(uav())


def test_the_longitudinal_modes_are_the_textbooks(modes):
    """Stevens, Lewis and Johnson, section 4.2. They leave out the coupling of the two."""
    pitching, rate = AERO["pitching_moment"], CHORD / (2 * SPEED)
    z_alpha, z_q = (FORCE / (MASS * SPEED) * x for x in (5.61 + 0.049, 7.95 * rate))
    m_alpha, m_q = (FORCE * CHORD / IY * x for x in (pitching["alpha"], pitching["q"] * rate))
    frequency = np.sqrt(-z_alpha * m_q - m_alpha * (1 - z_q))
    assert modes["short period"].frequency == pytest.approx(frequency, rel=0.01)
    assert modes["short period"].damping == pytest.approx((z_alpha - m_q) / 2 / frequency, rel=0.01)
    lanchester = np.sqrt(2) * GRAVITY / SPEED
    assert modes["phugoid"].frequency == pytest.approx(
        lanchester * np.sqrt(-m_alpha) / frequency, rel=0.02
    )


def test_the_lateral_modes_are_the_textbooks(modes):
    """The same, section 4.3. These approximations are known to be rough."""
    tensor, rate = np.array([[IX, -IXZ], [-IXZ, IZ]]), SPAN / (2 * SPEED)
    rows = [[AERO[f"{x}ing_moment"][k] for k in ("beta", "p", "r")] for x in ("roll", "yaw")]
    slopes = np.linalg.solve(tensor, FORCE * SPAN * np.multiply(rows, [1, rate, rate]))
    (l_beta, l_p, l_r), (n_beta, n_p, n_r) = slopes
    assert modes["roll"].eigenvalue.real == pytest.approx(l_p, rel=0.05)
    y_beta = FORCE * -0.98 / (MASS * SPEED)
    stiffness = n_beta + y_beta * n_r - l_beta * (n_p - GRAVITY / SPEED) / l_p
    assert modes["Dutch roll"].frequency == pytest.approx(np.sqrt(stiffness), rel=0.15)
    tilt = (MASS * GRAVITY / FORCE - 0.23) / 5.61  # Of these axes against the stability axes.
    turning = l_beta * (n_r - tilt * n_p) - n_beta * (l_r - tilt * l_p)
    spiral = GRAVITY / SPEED * turning / (l_p * stiffness)
    assert modes["spiral"].eigenvalue.real == pytest.approx(spiral, rel=0.05)


def ringing(signal, period, order):
    """The eigenvalues in a free response, by Prony's method on its differences."""
    rows = np.lib.stride_tricks.sliding_window_view(np.diff(signal), order + 1)
    weights = np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
    return np.log(np.roots([1, *-weights[::-1]]) + 0j) / period


@pytest.mark.parametrize(
    ("name", "surface", "seen", "half", "wait", "stride", "order"),
    [
        ("short period", "elevator", "pitch_rate", 15, 40, 5, 4),
        ("phugoid", "elevator", "airspeed", 300, 300, 50, 2),
        ("Dutch roll", "rudder", "sideslip", 30, 100, 10, 3),
    ],
)
def test_a_doublet_rings_at_its_mode(modes, name, surface, seen, half, wait, stride, order):
    given = uav(vehicle__propulsion__torque_coefficient=None)
    sim, signal = ph.Simulation(given), []
    trimmed = sim.extras[surface]
    for change, steps in ((1e-4, half), (-1e-4, half), (0, wait)):
        sim.step(inputs={surface: trimmed + change}, steps=steps)
    for _ in range(30):
        signal.append(sim.extras[seen])
        sim.step(steps=stride)
    expected = modes[name].eigenvalue
    assert np.abs(ringing(signal, 0.01 * stride, order) - expected).min() < 2e-3 * abs(expected)


def test_the_modes_are_the_same_on_any_heading_and_in_any_wind(modes):
    other = named(uav(initial__trim__heading=2.3, wind={"velocity": [5, -8, 0]}))
    for name, mode in modes.items():
        assert other[name].eigenvalue == pytest.approx(mode.eigenvalue, rel=1e-8)
        assert other[name].states == mode.states


def test_a_short_period_that_has_split_names_both_its_parts():
    given = uav(vehicle__aerodynamics__pitching_moment={"alpha": -0.2, "q": -150, "elevator": -1})
    both = [mode for mode in ph.linearize(given).modes() if mode.name == "short period"]
    assert [mode.eigenvalue.imag for mode in both] == [0, 0]


def test_a_heading_just_west_of_north_is_printed_as_small():
    """With no sideslip, a bank of φ turns the nose by φ α from the path."""
    point = ph.trim(uav())
    off = point.outputs["roll"] * point.outputs["angle_of_attack"]
    (line,) = (x for x in str(point).splitlines() if "heading" in x)
    assert float(line.split()[1]) == pytest.approx(off, rel=0.01)
    assert point.outputs["heading"] == pytest.approx(2 * np.pi + off)
