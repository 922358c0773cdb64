"""Solves the equations of steady flight, for the vehicle alone or under its controller."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from polhode.algebra.vector import ZERO, Vec3
from polhode.control.mission import ANYWHERE, Wanted
from polhode.engine import steady
from polhode.engine.steady import MOTION, Condition
from polhode.groups.so3 import SO3
from polhode.jit import rebuild
from polhode.jit.elementwise import Array
from polhode.jit.loops import by_column
from polhode.simulation.trimming.newton import Unknowns, least_squares
from polhode.simulation.trimming.plant import Plant, Point

TOLERANCE = 1e-7  # In m/s² and rad/s².
_SETTLES = 0.1  # The least rate of decay, in 1/s, of a state that trim waits for.
_WEIGHT = 100.0  # Of other equations against an acceleration, so that it is those that are left.
_BEARINGS = ("heading", "course")
_ACCELERATIONS = (
    *(
        f"{{:.4g}} m/s² of acceleration along {axis}"
        for axis in ("x (east)", "y (north)", "z (up)")
    ),
    *(f"{{:.4g}} rad/s² of angular acceleration about body {axis}" for axis in "xyz"),
)


def blocks(links: Any) -> list[Any]:
    """The sets of states that all reach one another. Their eigenvalues are together the whole's."""
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(links, connection="strong") if len(links) else (0, ())
    return [np.flatnonzero(labels == label) for label in range(count)]


class Described(NamedTuple):
    point: Point
    acceleration: Array  # Of the steady flight itself.
    outputs: dict[str, Array]
    excesses: Array  # Past each of the effectors' ranges.


class Equilibrium:
    """`numbers` has a row for each run, with the flight condition by `names` and then any memory.

    It is solved for those that are free, with some outputs at their `targets`. If it is
    `longitudinal`, the side force and the rolling and yawing moments are left as they come.
    """

    def __init__(
        self,
        plant: Plant,
        start: Point,
        targets: Mapping[str, Array] = {},
        longitudinal: bool = False,
    ) -> None:
        self.plant, self._targets = plant, dict(targets)
        self._plane = "symmetry" * longitudinal
        self.names = (*MOTION, *plant.states[12:], *plant.inputs)
        angles = SO3.from_wxyz(start.state[:, 6:10]).as_euler("ZYX")
        parts = start.state[:, :6], angles, np.zeros((plant.bodies, 1)), start.states, start.inputs
        self.numbers = np.hstack(parts)
        self.wanted: Wanted | None = None
        self._own = slice(len(MOTION), len(MOTION) + start.states.shape[1])
        self._inputs = slice(self._own.stop, len(self.names))
        self._rates = slice(6, 6 + start.states.shape[1])

    def __getitem__(self, name: str) -> Array:
        return self.numbers[:, self.names.index(name)]

    def condition(self, numbers: Array) -> Condition:
        spans = self._own, self._inputs, slice(len(self.names), None)
        like = Condition(ZERO, ZERO, ZERO, 0.0, *(tuple(numbers[0, span]) for span in spans))
        return rebuild(like, numbers.T)

    def _evaluate(self, numbers: Array) -> tuple[Array, Array]:
        count, aims = numbers.shape[1], self.plant.table(tuple(self._targets.values()))
        rows = self._rates.stop + aims.shape[1] + (count - self._own.stop if self.wanted else 0)
        more = self.condition(numbers), tuple(self._targets), self.wanted, self._plane
        arguments = self.plant.model, self.plant.start, *more
        left, slopes = by_column(steady.unsteadiness, arguments, len(numbers), rows, count)
        left[:, self._rates.stop :][:, : aims.shape[1]] -= aims
        for row in (at for at, x in enumerate(self._targets, self._rates.stop) if x in _BEARINGS):
            left[:, row] -= math.tau * np.round(left[:, row] / math.tau)
        return left, slopes

    def settling(self) -> list[str]:
        """The effectors' states that come to rest by themselves, as a rotor's speed does.

        Others, such as a mass of fuel, are taken as they are.
        """
        for at in range(self._own.start, self._own.stop):
            self._past_rate_limit(at)
        slopes = self._evaluate(self.numbers)[1][:, self._rates, self._own]
        if not np.isfinite(slopes).all():
            return []
        settles = np.zeros(slopes.shape[1], bool)
        for block in blocks(slopes.any(axis=0)):
            poles = np.linalg.eigvals(slopes[:, block][..., block])
            settles[block] = (poles.real.max(axis=1) < -_SETTLES).any()
        return [name for name, each in zip(self.names[self._own], settles, strict=True) if each]

    def _past_rate_limit(self, at: int) -> None:
        """A state that moves at its greatest rate has no slope to follow, so it is bisected for."""
        row, trial = self._rates.start + at - self._own.start, self.numbers.copy()
        rates, slopes = self._evaluate(trial)

        def rate(there: Array) -> Array:
            trial[:, at] = there
            return self._evaluate(trial)[0][:, row]

        if not (is_limited := (slopes[:, row, at] == 0.0) & (rates[:, row] != 0.0)).any():
            return
        reach = 1e3 * (np.abs(trial[:, at]) + np.abs(rates[:, row]))
        low, high = trial[:, at] - reach, trial[:, at] + reach
        is_limited &= (rate(low) > 0.0) & (rate(high) < 0.0)
        for _ in range(50 * is_limited.any()):
            is_below = rate(middle := 0.5 * (low + high)) > 0.0
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        self.numbers[is_limited, at] = low[is_limited]

    def close_loop(self) -> list[int]:
        """Ask the controller for this flight. It gives the places that its commands depend on."""
        position, velocity = (Vec3(*self.numbers[:, at : at + 3].T.copy()) for at in (0, 3))
        yaw: Any = self["yaw"].copy()
        self.wanted = replace(
            ANYWHERE,
            position=position,
            velocity=velocity,
            yaw=yaw,
            heading=(np.sin(yaw), np.cos(yaw)),
            landed_for=-1.0,
        )
        self.numbers = np.hstack([self.numbers, self.plant.table(self.plant.start.memory)])
        links: Any = self._evaluate(self.numbers)[1][:, self._rates.stop :].any(axis=0)
        count = len(self.plant.inputs)
        is_read = links[:count].any(axis=0)
        for _ in range(len(links) - count):
            is_read |= links[count:][is_read[len(self.names) :]].any(axis=0)
        return np.flatnonzero(is_read).tolist()

    def solve(self, free: Collection[int], *, states_only: bool = False) -> Array:
        """For the numbers at these places. It gives what is left of each equation, as weighted."""
        low, high = np.full_like(self.numbers, -np.inf), np.full_like(self.numbers, np.inf)
        low[:, self._inputs], high[:, self._inputs] = self.plant.limits
        is_free = np.isin(np.arange(low.shape[1]), list(free))
        scale = np.where(np.isfinite(high - low), high - low, np.maximum(np.abs(self.numbers), 1.0))
        scale[:, :6], scale[:, 6:9] = 10.0, 1.0
        scale *= is_free
        norms = np.linalg.norm(self._evaluate(self.numbers)[1] * scale[:, None], axis=2)
        weights = _WEIGHT / np.where(norms > 0.0, norms, _WEIGHT)
        weights[:, :6] = not states_only
        weights[:, self._rates] *= is_free[self._own]
        weights[:, self._rates.stop :] *= not states_only
        if self.wanted:
            weights[:, self._rates.stop :] *= is_free[self._inputs.start :]

        def weighted(numbers: Array) -> tuple[Array, Array]:
            left, slopes = self._evaluate(numbers)
            return np.where(weights, left * weights, 0.0), slopes * weights[..., None]

        stride = 0.5 * (high - low)
        stride[:, 6:9] = 0.5  # Radians.
        self.numbers = least_squares(weighted, self.numbers, Unknowns(scale, stride, low, high))
        return weighted(self.numbers)[0]

    def accelerations(self) -> Array:
        """Those that are left: in world axes, and then about the body's."""
        return self._evaluate(self.numbers)[0][:, :6]

    def fault(
        self, weighted: Array, free: Collection[int], among: Any = True
    ) -> tuple[Any, str, bool]:
        """The runs that are not steady, what is left in the first, and whether a limit is met."""
        is_unsteady = among & ~(np.abs(weighted).max(axis=1) < TOLERANCE)
        if not is_unsteady.any():
            return is_unsteady, "", False
        run, (low, high) = is_unsteady.argmax(), self.plant.limits
        left, sizes = self._evaluate(self.numbers)[0][run], np.abs(weighted[run])
        if not np.isfinite(sizes).all():
            return is_unsteady, "a force or a torque is not finite there", False
        names = [*_ACCELERATIONS, *(f"a rate of {{:.4g}} in {k}" for k in self.names[self._own])]
        names += [f"an error of {{:.4g}} in {name}" for name in self._targets]
        names += ["a change of {:.4g} in the controller"] * (len(left) - len(names))
        worst = [at for at in np.argsort(-sizes)[:3] if sizes[at] >= 0.1 * sizes.max()]
        said = " and ".join(names[at].format(left[at]) for at in worst) + (
            " are left" if worst[1:] else " is left"
        )
        places = np.arange(self._inputs.start, self._inputs.stop)
        met = []
        for end, limits in (("lower", low[run]), ("upper", high[run])):
            is_met = np.isin(places, list(free)) & np.isclose(
                self.numbers[run, places], limits, 1e-9, 1e-12
            )
            for limit in np.unique(limits[is_met]):
                own = np.array(self.plant.inputs)[is_met & (limits == limit)]
                met.append(f"{', '.join(own)} at the {end} limit, {limit:.6g}")
        return is_unsteady, said + f", with {' and '.join(met)}" * bool(met), bool(met)

    def described(self) -> "Described":
        plant = self.plant
        ends = np.cumsum([13, 3, len(plant.inputs), len(plant.outputs), len(plant.model.ranges)])
        found = plant.mapped(
            steady.described, ends[-1], replace(self.condition(self.numbers), memory=())
        )
        state, acceleration, inputs, outputs, excesses = np.split(found, ends[:-1], axis=1)
        point = Point(state, self.numbers[:, self._own].copy(), inputs)
        return Described(
            point, acceleration, dict(zip(plant.outputs, outputs.T, strict=True)), excesses
        )

    @property
    def memory(self) -> Array:
        return self.numbers[:, len(self.names) :]
