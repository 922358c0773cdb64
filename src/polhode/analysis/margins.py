"""How far a closed loop is from instability, at each of its inputs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.analysis.closed_loop import WITHOUT_ESTIMATOR, ClosedLoop, require_controller
from polhode.analysis.crossings import Crossings, is_stable
from polhode.analysis.linear_model import state_space
from polhode.analysis.operating_point import STRAIGHT, at_a_trim, plant_for, trim_of_start
from polhode.analysis.trim import Trim
from polhode.errors import InputError, suggestion, warn
from polhode.groups.arrays import as_floats
from polhode.jit.elementwise import Array
from polhode.result import Result
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike
from polhode.simulation.options import whole_number
from polhode.simulation.trimming.plant import Plant

KINDS = ("gain_db", "phase_deg", "delay", "disc")


SHOWN = {  # Each kind's name, scale and unit.
    "gain_db": ("gain", 1.0, " dB"),
    "phase_deg": ("phase", 1.0, "°"),
    "delay": ("delay", 1e3, " ms"),
    "disc": ("disc", 1.0, ""),
}


@dataclass(frozen=True, eq=False)
class Margin:
    """Of the loop broken at one input, with all others closed. With `runs`, each is an array.

    A margin that nothing limits is infinite, and its crossover is NaN.

    Attributes:
        gain_db: The least change of gain that makes it unstable. Below zero that is a reduction.
        phase_deg: The least change of phase that does.
        delay: The least delay that does, in seconds on top of `control.delay`.
        disc: The balanced disc margin α. Any gain and phase together within the disc from
            (2 − α) / (2 + α) to its inverse leave it stable.
        gain_range_db: The reduction and the increase that it is stable between.
        gain_crossover: In rad/s, where the phase margin is.
        phase_crossover: In rad/s, where the gain margin is.
    """

    gain_db: Any
    phase_deg: Any
    delay: Any
    disc: Any
    gain_range_db: Array
    gain_crossover: Any
    phase_crossover: Any
    _loop: ClosedLoop = field(repr=False)
    _input: int = field(repr=False)

    def _run(self, run: int) -> int:
        return whole_number("run", run, 0, self._loop.runs - 1)

    def response(self, frequencies: ArrayLike, run: int = 0) -> Any:
        """The loop gain L at these frequencies in rad/s, for negative feedback."""
        rates = as_floats(frequencies, "frequencies").astype(float)
        runs = np.full(rates.size, self._run(run))
        t = self._loop.responses(runs, rates.ravel())[:, self._input].reshape(rates.shape)
        return -t / (1.0 + t)

    def to_control(self, run: int = 0) -> Any:
        """L as a discrete `StateSpace` of python-control. It needs `polhode[control]`."""
        a, b, c = self._loop.state_space(self._run(run), self._input)
        return state_space(a - b @ c, b, -c, 0.0, self._loop.period)


class Margins(Result, Mapping[str, Margin]):
    """A `Margin` by the name of each input that the controller moves.

    Attributes:
        stable: Whether the closed loop is, or with `runs` whether each is.
        poles: Its eigenvalues from one update to the next, in the z plane and the largest first.
        sample_time: The time between updates. A pole z is ln(z) / `sample_time` in continuous time.
        runs: How many, or None for the nominal vehicle.
    """

    def __init__(self, plant: Plant, loop: ClosedLoop) -> None:
        figures = Crossings(loop).figures(KINDS)
        self.stable, self.poles = plant.shaped(is_stable(loop)), plant.shaped(loop.poles)
        self.sample_time, self.runs = loop.period, plant.options.runs
        self._each = {
            name: Margin(
                **{k: plant.shaped(x[:, at]) for k, x in figures.items()}, _loop=loop, _input=at
            )
            for at, name in enumerate(loop.inputs)
        }

    def __getitem__(self, name: str) -> Margin:
        if name not in self._each:
            raise KeyError(f"The loop has no input {name!r}. {suggestion(str(name), self._each)}")
        return self._each[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._each)

    def __len__(self) -> int:
        return len(self._each)

    def _headline(self) -> str:
        unstable = np.size(self.stable) - np.count_nonzero(self.stable)
        if self.runs:
            return f"the least of {self.runs:,} runs, of which {unstable:,} are unstable"
        return "the closed loop is " + ("unstable" if unstable else "stable")

    def _facts(self) -> dict[str, str]:
        def in_words(margin: Margin) -> str:
            said = (
                f"{name} {scale * least(getattr(margin, kind)):.3g}{unit}"
                for kind, (name, scale, unit) in SHOWN.items()
            )
            return ", ".join(said).replace("inf", "∞")

        return {name: in_words(each) for name, each in self.items()}

    def __str__(self) -> str:
        return repr(self)

    def __repr__(self) -> str:
        title = f"Least of {self.runs:,} runs" if self.runs else "Input"
        width = max(map(len, (title, *self)))
        lines = [f"{title:<{width}}  gain (dB)  phase (deg)  delay (ms)   disc"]
        for name, each in self.items():
            gain, phase, delay, disc = (least(getattr(each, kind)) for kind in KINDS)
            lines.append(
                f"{name:<{width}}{gain:>11.1f}{phase:>13.1f}{1e3 * delay:>12.1f}{disc:>7.2f}"
            )
        unstable = np.size(self.stable) - np.count_nonzero(self.stable)
        where = f" in {unstable:,} of them" if self.runs else ""
        return "\n".join(lines + [f"The closed loop is unstable{where}."] * bool(unstable))


def least(margins: Any) -> float:
    """The nearest to zero."""
    return float(np.ravel(margins)[np.argmin(np.abs(margins))])


def margins(
    scenario: ScenarioLike,
    at: Trim | None = None,
    *,
    runs: int | None = None,
    seed: int | None = None,
    overrides: Overrides | None = None,
) -> Margins:
    """The gain, phase, delay and disc margins of the scenario's controller, built in or your own.

    The loop has the controller's rate, delay and own states, as `simulate` flies it. It is
    broken at the thrust and each torque, at each rotor, and at any other input. The controller
    sees the true state: any `[estimator]` is left out, with a warning.

    Args:
        scenario: As for `simulate`, and so are `seed` and `overrides`.
        at: The straight flight that the controller is asked for, from `trim`. By default it is at
            the start's position and velocity.
        runs: Gives the margins of each of so many dispersed runs. By default the nominal vehicle's,
            unless `at` is a trim of runs, which brings those and their seed.

    >>> found = ph.margins("mission")
    >>> found.stable, round(found["thrust"].phase_deg)
    (True, 75)
    """
    if not isinstance(at, Trim | None):
        raise InputError("at: margins are of steady flight, so give a result of ph.trim, or None.")
    require_controller(plant := plant_for(at, scenario, runs, seed, overrides, True))
    point = at or trim_of_start(plant)
    if np.any(np.abs(point.turn_rate) > STRAIGHT):
        message = (
            "in a turn the loop changes with time, so it has no margins.\n"
            "Trim with no turn_rate, heading_rate or bank."
        )
        raise InputError(plant.checks.worded("at" if at else "initial.trim", True, message))
    loop = ClosedLoop(plant, at_a_trim(plant, point))
    if plant.lacks_estimator:
        warn(plant.checks.worded("estimator", True, WITHOUT_ESTIMATOR))
    if (is_unstable := ~is_stable(loop)).any():
        message = (
            "the closed loop is unstable{run}, so its gain and phase margins do not measure "
            "robustness. Change the gains or control.delay, or use ph.tune."
        )
        warn(plant.checks.worded("control", plant.options.shaped(is_unstable), message))
    found, model = Margins(plant, loop), plant.model
    fastest = np.nanmax([0.0, *(np.max(each.gain_crossover) for each in found.values())])
    if model.integrator.ORDER < 2 and not model.integrator.ADAPTIVE and fastest * model.step > 0.05:
        message = (
            "margins are those of the vehicle itself, and a flight by this method at this step has "
            'others. Use "rk4", or shorten the step.'
        )
        warn(plant.checks.worded("integrator", True, message))
    return found
