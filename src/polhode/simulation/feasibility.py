"""Names, before the run, what a vehicle cannot do."""

from typing import Any, NamedTuple

import numpy as np

from polhode.control.planning import Route
from polhode.simulation.draws import Checks
from polhode.simulation.parts.control import Known

_BELOW_GROUND = 0.01  # In metres.
_FASTEST_YAW = 10.0  # In rad/s.


class Peak(NamedTuple):
    """The greatest that some quantity gets in a mission."""

    key: str  # Of its segment.
    time: float
    size: float


def check_route(route: Route, gravity: float, checks: Checks) -> Peak:
    """Of the nominal mission. It gives the most thrust for each kg that is needed beyond g."""
    ends = np.ravel(route.ends)
    time, position, push, yaw_rate = map(
        np.concatenate, zip(*(leg.samples() for leg in route.legs), strict=True)
    )
    push = push + np.array([0.0, 0.0, gravity])

    def peak_of(sizes: Any) -> Peak:
        at = int(np.argmax(sizes))
        return Peak(f"mission[{ends[:-1].searchsorted(time[at])}]", time[at], sizes[at])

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
        idling = rotors.lift((rotors.slowest,) * nominal.rotor_count).thrust
        message = "it cannot come down: it has at least {:.4g} N, and weighs {:.4g} N.\nLower this."
        checks.refuse("vehicle.rotors.min_speed", idling >= weight, message, idling, weight)
    for known in (nominal, actual):
        for key, beyond_g, message, remedy in (
            ("vehicle", 0.0, lifting, "Lower the mass, or raise rotors.max_speed."),
            (peak.key, peak.size, following, "Give it more time, or make it smaller."),
        ):
            needed, most = known.body.mass * (known.gravity + beyond_g), known.most_thrust()
            if np.ndim(short := needed >= most) and short.any():
                count = f" That holds for {short.sum():,} of the {short.size:,} runs."
                checks.doubt(key, short, message + count, needed, most)
                return
            checks.refuse(key, short, f"{message}\n{remedy}", needed, most)
