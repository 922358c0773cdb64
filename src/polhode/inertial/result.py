"""What `navigate` gives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from polhode.algebra.covariance import unpacked
from polhode.inertial.noise import ImuNoise
from polhode.inertial.verdict import Innovations, Outage
from polhode.jit.elementwise import Array
from polhode.logs.imu import ImuLog
from polhode.logs.trajectory import Trajectory
from polhode.result import Result


def columns(stems: Iterable[str], values: Iterable[Any], rows: Any) -> dict[str, Array]:
    """Three columns for each stem, at some rows."""
    names = (stem + axis for stem in stems for axis in "xyz")
    return {name: column[rows] for name, column in zip(names, values, strict=True)}


@dataclass(frozen=True)
class AidUse:
    """How the readings of one aid fared.

    Attributes:
        used: How many passed the gate and were applied.
        refused: How many were beyond the gate.
        mean_nis: The used ones' mean normalised innovation squared, for each axis. It should be
            near one, and is more if the aid's sigma is too small.
    """

    used: int
    refused: int
    mean_nis: float
    _history: Any = field(default=None, repr=False, compare=False)  # Time, NIS and refusal of each.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Navigation(Result):
    """An estimate, and how far to trust it.

    Attributes:
        trajectory: Of the IMU, at its times. Its `extras` have x, y and z of `sigma_p`, `sigma_v`
            and `sigma_r`, along and about east, north and up, and of `gyro_bias_`, `accel_bias_`,
            `sigma_gyro_bias_` and `sigma_accel_bias_` in the IMU's axes.
        heading_found: Whether the motion, a magnetometer or attitudes revealed the heading.
        innovations: Of the position fixes, if there are any.
        noise: What was assumed of the IMU, given or fitted.
        fix_sigma: The same of a typical fix, east, north and up.
        attitude_sigma: The same of their attitudes in radians, or None if none were used.
        fix_delay: The seconds by which their stamps were taken to be late.
        outages: One for each span of `drop_fixes`.
        jumps: The times at which it reset to fixes that it had been refusing, as after a crash.
            `fit` is an average that does not show them.
        keyframes: The times at which `covariance` is known.
        aids: An `AidUse` for each aid that was used, by its name.
        scale_errors: (2, 3, 3) if `noise` had sigmas for them: for the gyro and the accelerometer,
            the matrix S by which a reading r is S r too large.
        notes: What was wrong with the logs, and what was done about that.
    """

    trajectory: Trajectory
    heading_found: bool
    innovations: Innovations | Any = None
    noise: ImuNoise | Any = None
    fix_sigma: Array | Any = None
    attitude_sigma: float | None = None
    fix_delay: float = 0.0
    outages: tuple[Outage, ...] = ()
    jumps: tuple[float, ...] = ()
    keyframes: Array | Any = field(default=None, repr=False)
    aids: Mapping[str, AidUse] = field(default_factory=dict)
    scale_errors: Array | Any = field(default=None, repr=False)
    notes: tuple[str, ...] = ()
    _covariances: Array | Any = field(default=None, repr=False)
    _causal: bool = False
    _imu: ImuLog | None = None  # What it was made from, for its page.
    _fixes: Trajectory | None = None

    def _headline(self) -> str:
        return f"{self.trajectory._headline()}, fit {self.fit}"

    def _facts(self) -> dict[str, str]:
        from polhode.inertial.verdict_text import facts_of

        return facts_of(self) | {f"Note {n}": note for n, note in enumerate(self.notes, 1)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"aids": {}} | state)  # The first release's pickles have none.

    @property
    def fit(self) -> str:
        """Whether the innovations fit the covariance.

        It is "consistent", "optimistic" if the sigmas are too small, "cautious" if they are too
        large, or "unknown" without enough fixes.
        """
        return "unknown" if self.innovations is None else str(self.innovations.fit)

    @property
    def covariance(self) -> Array | Any:
        """(keyframes, 15, 15): the `SE23` error on the right, gyro bias and accelerometer bias."""
        return None if self._covariances is None else unpacked(self._covariances[:, :120])
