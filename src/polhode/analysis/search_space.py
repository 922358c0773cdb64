"""The numbers that tuning or fitting may change, in coordinates where each is of order one."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from polhode.analysis.gains import gains
from polhode.errors import InputError
from polhode.formats.toml import key_of
from polhode.groups.arrays import as_floats
from polhode.jit.elementwise import Array
from polhode.scenario.source import ScenarioSource, load
from polhode.scenario.variables import Variables, value_of

_FARTHEST = 1e3  # The factor by which a positive number may change, unless it has bounds.


class SearchSpace:
    """A positive number is taken by its logarithm. The start is at zero."""

    def __init__(self, source: ScenarioSource, vary: Any, bounds: Any = None) -> None:
        if not isinstance(bounds := {} if bounds is None else bounds, Mapping):
            raise InputError('bounds is a dict, such as {"control.position.kp": (1, 20)}.')
        if isinstance(vary, Mapping):
            vary, bounds = list(vary), {**vary, **bounds}
        for key in source.sweeps:
            raise InputError(
                source.about(key, "a sweep has no one answer.\nGive it a distribution.")
            )
        each = (found := Variables(source, vary, "vary")).each
        if defaults := {key_of(x.path[:3]) for x in each if x.number is None}:
            given = {key: numbers for key, numbers in gains(source).items() if key in defaults}
            found = Variables(load(found.source, given), found.given, "vary")
        self.variables, each = found, found.each
        self.start = np.array([value_of(x) for x in each], float)
        is_signed = np.array(
            [x.number.sign == "finite" and x.part != "std" for x in each if x.number]
        )
        self._low, self._high = np.where(is_signed, -np.inf, 0.0), np.full(len(each), np.inf)
        self._bound(bounds)
        self.start = self.start.clip(self._low, self._high)
        self.is_logarithmic = (self._low >= 0.0) & (self.start > 0.0)
        self._low = np.where(
            self.is_logarithmic & (self._low == 0), self.start / _FARTHEST, self._low
        )
        is_open = self.is_logarithmic & np.isinf(self._high)
        self._high = np.where(is_open, self.start * _FARTHEST, self._high)
        span = np.nan_to_num(0.25 * (self._high - self._low), posinf=1.0)
        self.scale = np.where(self.start == 0.0, span, np.abs(self.start))

    def _bound(self, bounds: Any) -> None:
        source, known = self.variables.source, [(x.path, x.part) for x in self.variables.each]
        for key, ends in ((key, ends) for key, ends in bounds.items() if ends is not None):
            own = [(x.path, x.part) for x in Variables(source, [key], "bounds").each]
            if not set(own) <= set(known):
                raise InputError(
                    source.about(key, "it has bounds, but is not varied.\nAdd it to vary.")
                )
            places = [*map(known.index, own)]
            try:
                low, high = (
                    np.broadcast_to(as_floats(usual if end is None else end, key), len(places))
                    for end, usual in zip(ends, (-math.inf, math.inf), strict=True)
                )
            except (TypeError, ValueError):
                low = high = np.zeros(1)
            if not (np.maximum(low, self._low[places]) < high).all():
                message = (
                    "its bounds must be (least, greatest), in SI units.\nWrite them so, as (1, 20)."
                )
                raise InputError(source.about(key, message))
            self._low[places], self._high[places] = np.maximum(low, self._low[places]), high

    @property
    def limits(self) -> tuple[Array, Array]:
        return self.coordinates(self._low), self.coordinates(self._high)

    @np.errstate(all="ignore")
    def coordinates(self, numbers: Array) -> Array:
        linear = (numbers - self.start) / self.scale
        return np.asarray(np.where(self.is_logarithmic, np.log(numbers / self.start), linear))

    @np.errstate(over="ignore", invalid="ignore")
    def numbers(self, x: Array) -> Array:
        found = np.where(self.is_logarithmic, self.start * np.exp(x), self.start + self.scale * x)
        return self._within(found)

    def slopes(self, x: Array) -> Array:
        """Of the numbers in the coordinates."""
        return np.where(self.is_logarithmic, self.numbers(x), self.scale)

    def rounded(self, x: Array, digits: int) -> Array:
        """The numbers as one would write them."""
        return self._within([float(f"{each:.{digits}g}") for each in self.numbers(x)])

    def _within(self, numbers: Any) -> Array:
        return np.asarray(np.clip(numbers, self._low, self._high))

    def starts(self) -> list[Array]:
        """The scenario's, and that with any gains at their defaults."""
        source, keys = self.variables.source, self.variables.keys
        if not (loops := {key_of(x.path[:2]) for x in self.variables.each if x.is_gain}):
            return [np.zeros(len(keys))]
        usual = gains(load(source, dict.fromkeys(loops)))
        numbers = self.start.copy()
        for at, each in enumerate(self.variables.each):
            if each.is_gain:
                numbers[at] = np.array(usual[key_of(each.path[:3])])[each.path[3:]].mean()  # type: ignore[index]
        return [np.zeros(len(keys)), self.coordinates(self._within(numbers))]

    def on_a_bound(self, x: Array) -> list[str]:
        is_on = np.any([np.abs(x - end) < 1e-12 for end in self.limits], axis=0)
        return [key for key, each in zip(self.variables.keys, is_on, strict=True) if each]

    def source(self, numbers: Array) -> ScenarioSource:
        changes = dict(zip(self.variables.keys, numbers.tolist(), strict=True))
        return load(self.variables.source, changes)

    def varied(self, x: Array) -> Variables:
        return Variables(
            load(self.source(self.numbers(x)), precision="float64"), self.variables.keys, "vary"
        )
