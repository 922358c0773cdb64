"""Names, before the run, what a vehicle cannot do."""

from typing import Any, NamedTuple

import numpy as np

from polhode.algebra.vector import ZERO, Vec3
from polhode.control.route import Route
from polhode.jit import leaves
from polhode.physics.rotors import Rotors
from polhode.scenario.checks import Checks
from polhode.scenario.known import Known

_BELOW_GROUND = 0.01  # In metres.
_FASTEST_YAW = 10.0  # In rad/s.
_SPARE_MOMENT = 0.02  # Of one rotor's greatest: what must be left over to steer with.
_SPARE_THRUST = 1.05  # Times the weight.
_FASTEST_SPIN, _MOST_SPIN_A_LAG = 25.0, 1.0  # In rad/s and rad: past either, tilt may be lost.


class Peak(NamedTuple):
    """The greatest that some quantity gets in a mission."""

    key: str  # Of its segment.
    time: float
    size: float


def check_route(route: Route, gravity: float, checks: Checks) -> Peak:
    """Of the nominal mission. It gives the most thrust for each kg that is needed beyond g."""
    time, position, push, yaw_rate = map(
        np.concatenate,
        zip(*(leg.samples() for leg in route.legs if leg.duration.any()), strict=True),
    )
    push = push + np.array([0.0, 0.0, gravity])

    def peak_of(sizes: Any) -> Peak:
        at = int(np.argmax(sizes))
        return Peak(route.key_at(time[at]), time[at], sizes[at])

    thrust, down = peak_of(np.linalg.norm(push, axis=1) - gravity), peak_of(-push[:, 2])
    checks.refuse(thrust.key, not np.isfinite(thrust.size), "it overflows.\nCheck the units.")
    checks.doubt(
        down.key,
        down.size > 0.0 and gravity > 0.0,
        f"at t = {down.time:.3g} s it drops faster than free fall, so the vehicle would have to "
        "turn over. Give it more time.",
    )
    key, when, turning = peak_of(np.abs(yaw_rate[:, 0]))
    message = (
        f'at t = {when:.3g} s it yaws at {turning:.3g} rad/s. Degrees are written as "90 deg".'
    )
    checks.doubt(key, turning > _FASTEST_YAW, message)
    if route.ground is not None:
        key, when, depth = peak_of(route.ground[0, 0] - position[:, 2])
        message = f"at t = {when:.3g} s its path is {depth:.2g} m below the ground. Raise it."
        checks.doubt(key, depth > _BELOW_GROUND, message)
    return thrust


def check_thrust(peak: Peak, nominal: Known, actual: Known, checks: Checks) -> None:
    """The nominal vehicle is refused. Runs that fall short are flown, since a study counts them."""
    lifting = (
        "the vehicle cannot lift itself{run}: it weighs {:.4g} N, and its rotors give {:.4g} N."
    )
    following = (
        f"at t = {peak.time:.3g} s it needs {{:.4g}} N of thrust{{run}}, and there is {{:.4g}} N."
    )
    if nominal.mixer and nominal.gravity > 0.0:
        rotors, weight = nominal.mixer.rotors, nominal.body.mass * nominal.gravity
        idling = rotors.lift((rotors.slowest,) * len(rotors.each)).thrust
        message = "it cannot come down: it has at least {:.4g} N, and weighs {:.4g} N.\nLower this."
        checks.refuse("vehicle.rotors.min_speed", idling >= weight, message, idling, weight)
    for known in (nominal, actual):
        for key, beyond_g, message, remedy in (
            ("vehicle", 0.0, lifting, "Lower the mass, or raise rotors.max_speed."),
            (peak.key, peak.size, following, "Give it more time, or make it smaller."),
        ):
            needed, most = known.body.mass * (known.gravity + beyond_g), known.most_thrust
            if np.ndim(short := np.greater_equal(needed, most)) and short.any():
                count = f" That holds for {short.sum():,} of the {short.size:,} runs."
                checks.doubt(key, short, message + count, needed, most)
                return
            checks.refuse(key, short, f"{message}\n{remedy}", needed, most)


def check_failure(nominal: Known, actual: Known, duration: float, checks: Checks) -> None:
    """Warns if a rotor fails within the flight, and the others cannot make up for it."""
    if not (nominal.mixer and actual.mixer and nominal.gravity > 0.0):
        return
    for index, rotor in enumerate(actual.mixer.rotors.each):
        if rotor.fails_at is None or not np.any(fails := rotor.fails_at < duration):
            continue
        key, rotors = "vehicle.rotors.failure", nominal.mixer.rotors
        after = f"after rotor {index + 1} fails at t = {{:.3g}} s{{run}}, "
        steered = _thrust_without(rotors, index) if len(rotors.each) > 4 else 0.0
        if not steered:
            message = (
                "the others cannot keep the vehicle upright without spinning it on purpose, which "
                '"pid" and "geometric" do not do. Expect it to tumble and fall. To survive that, '
                "it takes five rotors or more, with the others all round the centre of mass."
            )
            checks.doubt(key, fails, after + message, rotor.fails_at)
            return
        most = steered * actual.most_thrust / nominal.most_thrust
        weight = actual.body.mass * actual.gravity
        message = (
            "the others give {:.4g} N while they keep the vehicle upright, and it weighs {:.4g} N, "
            "so expect it to fall. Lower the mass, or raise rotors.max_speed."
        )
        lifts = most > _SPARE_THRUST * weight
        checks.doubt(
            key, fails & np.logical_not(lifts), after + message, rotor.fails_at, most, weight
        )
        spin = _spin_without(nominal, rotors, index, duration - rotor.fails_at)
        too_fast = (spin > _FASTEST_SPIN) | (spin * actual.mixer.rotors.lag > _MOST_SPIN_A_LAG)
        message = (
            "the others cannot balance their yaw moments, and the vehicle may come to spin too "
            "fast to be controlled. Lower rotors.min_speed, or change the spins or the layout."
        )
        checks.doubt(key, fails & lifts & too_fast, after + message, rotor.fails_at)


def _most(rotors: Rotors, failed: int, row: int, sign: float, held: Any) -> float | None:
    """The greatest sign × (thrust, roll, pitch, yaw)[row] of the others, or None if there is none.

    `held` gives the values of some other rows, as shares of the most that one rotor adds to each.
    """
    from scipy.optimize import linprog

    effects = np.array([leaves(rotor.effect) for rotor in rotors.each]).T * rotors.fastest**2
    scales = np.abs(effects).max(axis=1)
    others = np.delete(effects / scales[:, None], failed, axis=1)
    limits = (rotors.slowest / rotors.fastest) ** 2, 1.0
    best = linprog(-sign * others[row], None, None, others[[*held]], [*held.values()], limits)
    return -best.fun * scales[row] if best.success else None


def _thrust_without(rotors: Rotors, failed: int) -> float:
    """The most that leaves a moment to tilt with in every direction."""
    moments = _SPARE_MOMENT * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    return min(_most(rotors, failed, 0, 1.0, {1: x, 2: y}) or 0.0 for x, y in moments)


def _spin_without(known: Known, rotors: Rotors, failed: int, seconds: Any) -> Any:
    """In rad/s, after hovering for so long with the least yaw moment that can be had."""
    full = [rotor.effect * rotors.fastest**2 for rotor in rotors.each]
    lift = known.body.mass * known.gravity / max(each.thrust for each in full)
    held, about_z = {0: lift, 1: 0.0, 2: 0.0}, Vec3(0.0, 0.0, 1.0)
    moment = max(-(_most(rotors, failed, 3, sign, held) or 0.0) for sign in (1.0, -1.0))
    if moment < 1e-6 * max(abs(each.torque.z) for each in full):  # The solver's tolerance.
        return 0.0
    spin = moment * seconds / (known.body.inertia.tensor @ about_z).z
    if rotors.drag is None:
        return spin
    damping = rotors.resistance(known.hover_speeds, ZERO, about_z)[1].z
    return np.minimum(spin, np.divide(moment, damping))
