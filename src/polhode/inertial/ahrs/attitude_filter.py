"""The public filter, which takes one sample at a time."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polhode import memory
from polhode.errors import InputError, warn
from polhode.estimation.attitude import stream
from polhode.estimation.attitude.clock import LONGEST_STEP
from polhode.estimation.attitude.model import Sensing
from polhode.estimation.attitude.tuning import TUNING
from polhode.estimation.undersampling import LEAST_ANGLE
from polhode.groups.arrays import as_floats, at, first_index
from polhode.groups.so3 import SO3
from polhode.inertial.ahrs.samples import too_long
from polhode.inertial.readings import FASTEST, HARDEST, checked_steps, warn_of_unit
from polhode.jit import builtin, leaves
from polhode.jit.builtin import DECLINED, Argument
from polhode.jit.elementwise import Array
from polhode.jit.in_place import InPlace, Stage
from polhode.jit.values import layout, span

_START = stream.initial(TUNING)
_FIRST_ROW, _AT = np.array([leaves(_START)]), layout(_START)
_SAMPLE, _DISTURBED = span(_AT.sample), span(_AT.filter.knot.disturbed)
_WXYZ, _BIAS = span(_AT.estimate.attitude), span(_AT.estimate.gyro_bias)
_SIGMA, _TROUBLES = span(_AT.estimate.sigma), span((_AT.block.blind, _AT.block.missed))
_LEVEL = _AT.filter.level

_PLACE = "AttitudeFilter.update"
_FLOAT64 = np.dtype(np.float64)
_LEVELLED = 1.5  # s after which the mean force shows the accelerometer's unit.

_TOO_MANY = "Give a row for each vehicle. For a whole log, call estimate_attitude."
_LONG_STEP = "a long step{} was bridged.\nSee `sigma` for what that has cost."
_SLOW_GYRO = (
    "the gyro{} is too slow for the motion, which changes too much between samples, so the "
    "sigmas were widened.\nRead it faster."
)

# In the order of a `StreamInput`.
_INERTIAL = (
    Argument(None, (0.0, math.inf)),
    Argument(3, (-FASTEST, FASTEST)),
    Argument(3, (-HARDEST, HARDEST)),
)
_FIELD = Argument(3, None, optional=True)
_NO_FIELD = Argument(3, (0.0, 0.0), optional=True)  # A first magnetometer needs other code.
_NAMES = [f"{_PLACE}: {name}" for name in ("dt", "gyro", "accel", "magnetometer")]


@cache
def _stages(sensing: Sensing) -> tuple[Stage, Stage]:
    after_block = partial(stream.after_block, TUNING, sensing)
    return Stage(stream.after_sample), Stage(after_block, _AT.clock.ends_block)


class AttitudeFilter:
    """Attitude and gyro bias from inertial sensors, one sample at a time.

    It takes the steps of `estimate_attitude(causal=True)`, and gives the same numbers unless that
    warns of the magnetometer. It serves one vehicle, or as many as its first sample has rows. Its
    memory does not grow, and it can be copied and pickled.

    >>> from polhode.inertial import AttitudeFilter
    >>> ahrs = AttitudeFilter()
    >>> for _ in range(500):
    ...     ahrs.update(0.01, [0, 0, 0.02], [0, 0, 9.8], [20, 0, -40])
    >>> ahrs.attitude.rotate([1, 0, 0]).round(2) + 0
    array([0., 1., 0.])
    >>> ahrs.gyro_bias.round(3) + 0
    array([0.  , 0.  , 0.02])
    """

    def __init__(self) -> None:
        self._warned: set[str] = set()
        self._hold(InPlace(_FIRST_ROW), None)

    def update(
        self,
        dt: ArrayLike,
        gyro: ArrayLike,
        accel: ArrayLike,
        magnetometer: ArrayLike | None = None,
    ) -> None:
        """Take a sample that comes `dt` seconds after the last. Give the usual step first.

        `gyro` is in rad/s and `accel` is specific force in m/s², which points up at rest. Both are
        taken as means over the step. `magnetometer` is in any unit, and is None or NaN where there
        is no reading. Each is (3,), or (n, 3) for a batch, whose `dt` may be (n,).

        A sample that cannot be used raises `InputError` and leaves the filter as it was. A long
        step is bridged, with a warning.
        """
        if not (outcome := self._step(dt, gyro, accel, magnetometer)):
            return  # As most samples do, since they end no block.
        if outcome == DECLINED:
            outcome = self._convert_and_step(dt, gyro, accel, magnetometer)
        if outcome:
            self._review()

    @property
    def attitude(self) -> SO3:
        """From the body to east, north and up. North is magnetic, or else the first heading's."""
        return SO3._of(self._read(_WXYZ) if self._shape else self._wxyz.copy(), _FLOAT64)

    @property
    def gyro_bias(self) -> NDArray[np.float64]:
        """(3,) or (n, 3) in rad/s and body axes, to be subtracted from the gyro."""
        return self._read(_BIAS)

    @property
    def sigma(self) -> NDArray[np.float64]:
        """(3,) or (n, 3) standard deviations of the attitude in radians, about east, north and up.

        With no magnetometer, the last is of the yaw since the start.
        """
        return self._read(_SIGMA)

    @property
    def disturbed(self) -> Any:
        """A bool, or (n,) of them: whether the magnetometer is not believed as it reads."""
        flags = self._read(_DISTURBED)[..., 0] > 0.0
        return flags if self._shape else bool(flags)

    def __repr__(self) -> str:
        count = int(self._first[_AT.clock.samples])
        vehicles = f" of {self._shape[0]:,} vehicles" if self._shape else ""
        return f"<AttitudeFilter{vehicles} after {count:,} samples>"

    def __getstate__(self) -> dict[str, Any]:
        return {"rows": self._states[:], "shape": self._shape, "warned": set(self._warned)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["rows"].shape[1] != _FIRST_ROW.shape[1]:
            raise InputError(
                "AttitudeFilter: it was pickled by a version whose filter has other states.\n"
                "Load it with that version, or start a new one."
            )
        self._warned = state["warned"]
        self._hold(InPlace(state["rows"]), state["shape"])

    def _hold(self, states: InPlace, shape: tuple[int, ...] | None) -> None:
        """`shape` is the batch's, and None before the first sample."""
        self._states, self._shape, self._first = states, shape, states.table[0, :, 0]
        self._wxyz, self._troubles = self._first[_WXYZ], states.table[:, _TROUBLES]
        self._sensing: Sensing | None = None  # That it is compiled for.
        self._step: Callable[..., int] = builtin.decline

    def _read(self, columns: slice) -> Array:
        return self._states[columns] if self._shape else self._first[columns].copy()

    def _convert_and_step(self, *given: Any) -> int:
        """For lists and float32, a second try is several times as quick as all the checks."""
        if self._step is not builtin.decline:
            outcome = self._step(*map(_as_float64, given, _NAMES))
            if outcome != DECLINED:
                return outcome
        return self._check_and_step(*given)

    def _check_and_step(self, dt: Any, gyro: Any, accel: Any, magnetometer: Any) -> bool:
        rate = as_floats(gyro, f"{_PLACE}: gyro", (3,))
        shape = rate.shape[:-1] if self._shape is None else self._shape
        if len(shape) > 1 or 0 in shape:
            raise InputError(
                f"{_PLACE}: gyro has the shape {rate.shape}. Give (3,) for one vehicle, or (n, 3) "
                "with a row for each. For a whole log, call estimate_attitude."
            )
        rate = _measured("gyro", rate, shape, FASTEST, "rad/s")
        force = _measured("accel", accel, shape, HARDEST, "m/s²")
        field = 0.0 if magnetometer is None else _rows("magnetometer", magnetometer, shape)
        steps = _steps(dt, shape)
        if self._shape is None and steps.min() > LONGEST_STEP:
            raise too_long(_PLACE, steps.min())
        if self._sensing is None or (self._sensing == "inertial" and magnetometer is not None):
            self._compile(shape, magnetometer is not None)
        samples = np.empty((self._states.bodies, _SAMPLE.stop))
        samples[:, 0], samples[:, 1:4], samples[:, 4:7] = steps, rate, force
        samples[:, 7:10], samples[:, 10] = field, magnetometer is not None
        self._states[_SAMPLE] = samples
        self._states.step()
        return bool(np.count_nonzero(self._states.table[:, _AT.clock.ends_block]))

    def _compile(self, shape: tuple[int, ...], has_magnetometer: bool) -> None:
        states = self._states
        if self._shape is None and shape:
            memory.require(
                shape[0] * _FIRST_ROW.nbytes, f"{_PLACE}: {shape[0]:,} vehicles", _TOO_MANY
            )
            states = InPlace(np.broadcast_to(_FIRST_ROW, (*shape, _FIRST_ROW.size)))
        is_magnetic = has_magnetometer or self._first[_AT.seeks_north] > 0.0
        sensing: Sensing = "magnetic" if is_magnetic else "inertial"
        states.compile(_START, *_stages(sensing))
        self._hold(states, shape)
        self._sensing = sensing
        if not shape:
            arguments = (*_INERTIAL, _FIELD if is_magnetic else _NO_FIELD)
            self._step = builtin.stepping(states, arguments, _AT.clock.ends_block)

    def _review(self) -> None:
        """After a block."""
        if "unit" not in self._warned and self._first[_LEVEL.age] > _LEVELLED:
            self._warned.add("unit")
            ages, forces = self._states[span(_LEVEL.age)], self._states[span(_LEVEL.force)]
            warn_of_unit(_PLACE, forces / np.maximum(ages, _LEVELLED))
        if np.count_nonzero(self._troubles):
            blind, missed = self._read(_TROUBLES).T
            self._warn_once(_LONG_STEP, blind > 0.0)
            self._warn_once(_SLOW_GYRO, missed > (2.0 * LEAST_ANGLE) ** 2)

    def _warn_once(self, words: str, flags: Any) -> None:
        if words not in self._warned and flags.any():
            self._warned.add(words)
            warn(f"{_PLACE}: {words.format(at(first_index(flags)))}")


def _as_float64(given: Any, name: str) -> Any:
    if given is None or type(given) is float:
        return given
    return as_floats(given, name).astype(np.float64, copy=False)[()]


def _rows(name: str, given: ArrayLike, shape: tuple[int, ...]) -> Array:
    rows = as_floats(given, f"{_PLACE}: {name}", (3,))
    if rows.shape[:-1] != shape:
        vehicles = f"{shape[0]:,} vehicles" if shape else "one vehicle"
        raise InputError(
            f"{_PLACE}: {name} has the shape {rows.shape}, and the filter has {vehicles}. "
            f"Give one sample, with the shape {(*shape, 3)}."
        )
    return rows


def _measured(name: str, given: ArrayLike, shape: tuple[int, ...], most: float, unit: str) -> Array:
    rows = _rows(name, given, shape)
    if np.count_nonzero(within := np.abs(rows) < most) < rows.size:
        index = first_index(np.asarray(~within.all(axis=-1)))
        cause = (
            f"which no sensor measures. Give it in {unit}."
            if np.isfinite(rows[index]).all()
            else "which is not finite. Leave the sample out, and add its step to the next dt."
        )
        raise InputError(f"{_PLACE}: {name}{at(index)} is {rows[index].tolist()}, {cause}")
    return rows


def _steps(dt: ArrayLike, shape: tuple[int, ...]) -> Array:
    if (steps := checked_steps(_PLACE, dt)).shape not in ((), shape):
        each = f", or one for each vehicle with the shape {shape}" if shape else ""
        raise InputError(f"{_PLACE}: dt has the shape {steps.shape}. Give one step{each}.")
    return steps
