"""Judges whether a fixed step was short enough, from what `monitor.py` gathered in flight.

A mode y' = λy is multiplied by the method's R(z) at each step where it should be by exp z, with
z = hλ (Hairer and Wanner, "Solving ordinary differential equations II", section IV.2).
"""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from polhode.algebra.state import State
from polhode.algebra.vector import dot, norm
from polhode.engine.model import Flight, Model
from polhode.engine.monitor import (
    BLOWN_UP,
    NEGLIGIBLE,
    UNRESOLVED,
    Channel,
    StepMonitor,
    Sums,
)
from polhode.integrators.system import Integrator
from polhode.jit.elementwise import Array
from polhode.physics.world import Earth

_DRIFT = 0.02  # Of an oscillation's amplitude or a free body's energy, over the whole run.
_ORBIT_DRIFT = 1e-3  # Of its radius.
_ATTITUDE_ERROR = 0.1  # In rad.
_EXPLAINED = 0.5  # The share of b that a fit must explain to be believed.
_NAMES = ("velocity", "angular velocity", "model's state")


class Finding(NamedTuple):
    """The runs that have a fault, and its wording with the numbers that go into it."""

    flags: Any
    message: str
    numbers: tuple[Any, ...]
    diverged: Any = False


def any_of(findings: Iterable[Finding]) -> Any:
    return functools.reduce(np.logical_or, (each.flags for each in findings), np.False_)


@np.errstate(all="ignore")
def at_a_state(model: Model, state: State, when: str) -> list[Finding]:
    """Those in which the body changes too much in one step for the result to mean anything."""
    step = model.step
    if not model.integrator.MONITOR_EVERY:
        return []
    changes = {"the body turns {:.3g} rad a step": norm(state.angular_velocity) * step}
    brakings = [x for e in model.effectors if (x := e.braking(model.body, state)) is not None]
    if brakings:
        changes["drag takes {:.3g} times the speed a step"] = sum(brakings) * step
    return [
        Finding(
            np.greater(change, 1.0),
            f"{when}{{run}}, {what}, too much for an accurate result",
            (change,),
        )
        for what, change in changes.items()
    ]


@np.errstate(all="ignore")
def _of_an_orbit(model: Model, start: Flight, last: Flight) -> list[Finding]:
    """Gravity is an oscillation at the mean motion √(GM / r³), though no fit of slopes shows it."""
    world, integrator = model.world, model.integrator
    if not isinstance(world, Earth) or integrator.SYMPLECTIC or not integrator.MONITOR_EVERY:
        return []
    first, final = (norm(world.site + each.motion.state.position) for each in (start, last))
    radius = np.fmin(first, final)
    turn = model.step * np.sqrt(world.gm / radius**3)
    change = np.abs(np.expm1(last.steps * _growth(integrator, 1j * turn)))
    message = (
        "a step is {:.2g} rad of an orbit{run}, and the integrator changes that orbit's size by "
        "{:.2g}% or more"
    )
    return [Finding(change > _ORBIT_DRIFT, message, (turn, 100.0 * change))]


@np.errstate(all="ignore")
def suspects(model: Model, monitor: StepMonitor, steps: Any) -> Any:
    """Flags that few runs get, and without which the monitor has found nothing.

    |R(z)| is within |z|ᵖ⁺¹ of |exp z|, and no mode of Euler's equation is faster than the turning.
    An oscillation that lasts has b ≈ −|z|² a.
    """
    slowest = (0.5 * _DRIFT / np.maximum(steps, 1.0)) ** (
        2.0 / (model.integrator.ORDER + 1)
    )  # |z|²
    turn = monitor.turning / monitor.looks * model.step**2  # Squared, too.
    flags, floors = turn > slowest, (np.fmax(0.25 * slowest, 2.0 * turn), *[0.25 * slowest] * 2)
    for channel, most, floor in zip(monitor.channels, UNRESOLVED, floors, strict=False):
        flags |= _is_unresolved(channel, most) | (-channel.sums.ba > floor * channel.sums.aa)
    return flags


def _is_unresolved(channel: Channel, most: float) -> Any:
    return channel.defect > np.maximum(most**2 * channel.size, NEGLIGIBLE**2)


def after(model: Model, start: Flight, last: Flight, steered: bool, when: str) -> list[Finding]:
    """All that is found of some runs. Each number of `last` is an array of them, or a scalar."""
    found = _in_flight(model, start, last, steered) + _of_an_orbit(model, start, last)
    return found + at_a_state(model, last.motion.state, when)


@np.errstate(all="ignore")
def _in_flight(model: Model, start: Flight, last: Flight, steered: bool) -> list[Finding]:
    """`steered` is whether commands answer the state.

    The fit does not see what commands that are held do to a mode. They outweigh a first-order
    method's slow drift, so there it is not judged.
    """
    if (monitor := last.monitor) is None or not suspects(model, monitor, last.steps).any():
        return []
    found = []
    turn = model.step * np.sqrt(monitor.turning / monitor.looks)  # In a step.
    for name, channel, most in zip(_NAMES, monitor.channels, UNRESOLVED, strict=False):
        share, unresolved = np.sqrt(channel.defect / channel.size), _is_unresolved(channel, most)
        message = f"the {name}{{run}} changes faster than a step can follow, and is uncertain by "
        found.append(Finding(unresolved, message + "{:.0%} in one step", (np.fmin(share, 1.0),)))
    sizes = zip(monitor.channels, model.channels(start.motion), strict=True)
    grown = [c.size > BLOWN_UP**2 * np.maximum(sum(x * x for x in y), 1.0) for c, y in sizes]
    if is_free_of_torque(model, steered):
        found.append(_energy(model, start.motion.state, last.motion.state, grown[1]))
    if not steered or model.integrator.ORDER > 1:
        found += _drifts(model, last, turn, grown)
    if not steered and model.integrator.ADDS_TO_QUATERNION:
        lag = np.angle(model.integrator.amplification(0.5j * turn)) - 0.5 * turn
        error = 2.0 * last.steps * np.abs(lag)
        message = (
            "the body{run} turns {:.3g} rad a step, which puts its attitude about {:.2g} rad off "
            'by the end. integrator = "rkmk4" follows a fast spin better'
        )
        found.append(
            Finding(error > _ATTITUDE_ERROR, message, (turn, error), (turn > 1.0) & grown[1])
        )
    return found


def is_free_of_torque(model: Model, steered: bool) -> bool:
    order: Any = model.pilot.order
    if model.ground or model.pad or any(each.twists for each in model.traits):
        return False
    obeys = any("torque" in each.obeys and not each.is_unchecked for each in model.traits)
    return not obeys or not (steered or any(map(np.any, order.torque)))


def _energy(model: Model, first: State, last: State, grown: Any) -> Finding:
    """Of rotation, which a body that is free of torque keeps."""
    inertia = model.body.inertia.tensor
    before, after = (dot(s.angular_velocity, inertia @ s.angular_velocity) for s in (first, last))
    ratio = after / before
    message = "the body{run} is free of torque, yet ends with {:.3g} times its energy of rotation"
    return Finding(np.abs(ratio - 1.0) > _DRIFT, message, (ratio,), grown)


def _drifts(model: Model, last: Flight, turn: Array, grown: list[Any]) -> Iterator[Finding]:
    integrator, steps = model.integrator, np.asarray(last.steps)
    is_users, controller = any(each.is_unchecked for each in model.traits), model.pilot.controller
    for name, channel, has_grown in zip(_NAMES, last.monitor.channels, grown, strict=False):
        sums = channel.sums
        # A symplectic method keeps a mode that trades velocity for pose. Euler's equation, with
        # no model of the user's, has no such mode.
        if integrator.SYMPLECTIC and (name == _NAMES[0] or is_users or integrator.ORDER > 1):
            continue
        z = np.where(sums.scale * model.step**2 > NEGLIGIBLE**2, _mode(sums), 0.0)
        if not z.any():
            continue
        gain = _amplitude(integrator, z, steps)
        if name == _NAMES[0]:  # A force that turns with the body looks like a mode, but is none.
            gain = np.where(np.abs(z) < 2.0 * turn, 1.0, gain)
        if controller and controller.damps_every_axis and name != _NAMES[2]:
            gain = np.fmax(gain, 1.0)  # No slow loss can then add up.
        drifts, cycle = np.abs(gain - 1.0) > _DRIFT, 2.0 * np.pi / z.imag  # In steps.
        message = (
            f"the {name}{{run}} oscillates with a period of {{:.3g}} s, and the integrator changes "
            "the amplitude by {:+.2g}% in each, which adds up"
        )
        change = 100.0 * np.expm1(_growth(integrator, z) * cycle)
        yield Finding(drifts, message, (cycle * model.step, change), (gain > BLOWN_UP) & has_grown)


def _mode(s: Sums) -> Any:
    """z, where the fit is good and gives an oscillation, and zero elsewhere."""
    determinant = s.aa * s.jj - s.aj * s.aj
    alpha = (s.ba * s.jj - s.bj * s.aj) / determinant
    beta = (s.bj * s.aa - s.ba * s.aj) / determinant
    squared = -(alpha + 0.25 * beta * beta)
    believed = (determinant > 1e-6 * s.aa * s.jj) & (alpha * s.ba + beta * s.bj > _EXPLAINED * s.bb)
    return np.where(believed & (squared > 0.0), 0.5 * beta + 1j * np.sqrt(np.abs(squared)), 0.0)


def _growth(integrator: Integrator, z: Any) -> Any:
    """The logarithm of what a step makes of a mode's amplitude, against what it should."""
    return np.log(np.abs(integrator.amplification(z))) - z.real


def _amplitude(integrator: Integrator, z: Any, steps: Array) -> Any:
    """Against the true one, over the run or until the mode has died away."""
    growth = _growth(integrator, z)
    decay = -(z.real + np.maximum(growth, 0.0))
    return np.exp(growth * np.minimum(steps, np.where(decay > 0.0, 1.0 / decay, np.inf)))
