"""A state-space model with names."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from polhode.analysis.modes import modes_of
from polhode.analysis.wording import modes_in_words
from polhode.errors import InputError, counted, listed, warn
from polhode.extras import optional_library
from polhode.formats.atomic import check_writable, replacing
from polhode.jit.elementwise import Array
from polhode.result import Result

_BY_RUN = ("A", "B", "C", "D", "rates", "_turning")


@dataclass(frozen=True, repr=False, eq=False)
class LinearModel(Result):
    """δẋ = A δx + B δu and δy = C δx + D δu, or with a sample time δx⁺ = A δx + B δu.

    With `runs`, each matrix has a leading axis of runs, and `model[run]` is one run's model.

    Attributes:
        states: `px py pz vx vy vz` in world axes, `rx ry rz`, `wx wy wz` in body axes, and then the
            effectors'. r is the attitude error on the right: R = R₀ Exp(r).
        inputs: The names of the columns of B and D.
        outputs: The names of the rows of C and D.
        sample_time: In seconds, or None for continuous time.
        rates: Of the states at the point itself. At a trim only the path moves.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    sample_time: float | None
    rates: Array
    _turning: Array  # A in continuous time, and in world axes that turn with the flight.
    _doubt: str = field(default="")
    _turning_states: tuple[str, ...] = ()  # An aircraft's are those of flight mechanics.

    @property
    def runs(self) -> int | None:
        return len(self.A) if self.A.ndim > 2 else None

    def __getitem__(self, run: int) -> "LinearModel":
        if self.runs is None:
            raise TypeError("This model has no axis of runs.")
        return replace(self, **{name: getattr(self, name)[run] for name in _BY_RUN})

    def modes(self) -> list[Any]:
        """From the slowest, each with `frequency`, `damping`, `eigenvalue` and leading `states`.

        They are those of continuous time. In a turn they are taken in axes that turn with it, in
        which the model stays the same. With `runs`, there is a list for each.

        An aircraft's have their `name`, such as "phugoid", and their states are `airspeed`,
        `angle_of_attack` and the like.
        """
        if self._doubt:
            warn(self._doubt)
        states = self._turning_states or self.states
        if self.runs is None:
            return modes_of(self._turning, states)
        return [modes_of(each, states) for each in self._turning]

    def _matrices(self, method: str) -> tuple[Array, ...]:
        if self.runs is not None:
            raise InputError(f"{method} takes one run's model. Write model[0].{method}().")
        return self.A, self.B, self.C, self.D

    def to_control(self) -> Any:
        """A `StateSpace` of python-control, with the names. It needs `polhode[control]`."""
        names = {key: list(getattr(self, key)) for key in ("states", "inputs", "outputs")}
        return state_space(*self._matrices("to_control"), self.sample_time or 0, **names)

    def to_scipy(self) -> Any:
        """A `scipy.signal.StateSpace`."""
        from scipy.signal import StateSpace

        sampled = {"dt": self.sample_time} if self.sample_time else {}
        return StateSpace(*self._matrices("to_scipy"), **sampled)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the matrices, the names and `sample_time`, 0 if none, to `.npz` or `.mat`.

        In a `.mat` file the runs are the last axis, as MATLAB's `ss` takes them.
        """
        check_destination(path := Path(path))
        matrices = {name: getattr(self, name) for name in "ABCD"}
        names: dict[str, Any] = {
            key: np.array(getattr(self, key), str) for key in ("states", "inputs", "outputs")
        }
        others: dict[str, Any] = {"sample_time": self.sample_time or 0.0}
        with replacing(path) as file:
            if path.suffix.lower() == ".npz":
                np.savez(file, **matrices, **names, **others)
                return
            from scipy.io import savemat

            others |= {k: np.moveaxis(x, 0, -1) if self.runs else x for k, x in matrices.items()}
            savemat(file, others | {key: each.astype(object) for key, each in names.items()})

    def _headline(self) -> str:
        sizes = [counted(len(getattr(self, f"{k}s")), k) for k in ("state", "input", "output")]
        sizes += [f"sampled every {self.sample_time:g} s"] if self.sample_time else []
        sizes += [counted(self.runs, "run")] if self.runs else []
        return ", ".join(sizes)

    def _facts(self) -> dict[str, str]:
        facts = {key: listed(getattr(self, key), 30) for key in ("states", "inputs", "outputs")}
        return facts | ({} if self.runs else modes_in_words(self.modes()))


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".npz", ".mat"):
        raise InputError(f"{path}: a linear model is written as .npz or .mat. End its name in one.")
    check_writable(path)


def state_space(*arguments: Any, **names: Any) -> Any:
    return optional_library("control", "to_control", "control").ss(*arguments, **names)


def held_for(a: Array, b: Array, time: float) -> tuple[Array, Array]:
    """Φ and Γ of inputs that are held (Van Loan, IEEE Trans. Automatic Control 23, 1978)."""
    from scipy.linalg import expm

    count = a.shape[-1]
    whole = np.zeros((len(a), *[count + b.shape[-1]] * 2))
    whole[:, :count] = np.concatenate([a, b], axis=-1) * time
    found = expm(whole)[:, :count]
    return found[..., :count], found[..., count:]
