"""Draws a scenario's numbers for some runs, and has `prepare` make the values that kernels take.

Each number in those values is a float if all runs share it, or else an array with one for each.
"""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from polhode.algebra.noise import Noise
from polhode.control.mission import Mission
from polhode.engine import dynamics, flight
from polhode.engine.model import Flight, Model
from polhode.engine.monitor import StepMonitor
from polhode.engine.rates import Every
from polhode.errors import warn
from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.jit.operations import run_plain
from polhode.jit.stepping import Parameters, Recording, Scratch, Stepper, columns, first_body
from polhode.jit.values import Structure
from polhode.physics.effector import Output
from polhode.recent import Recent
from polhode.scenario import feasibility
from polhode.scenario.by_run import by_run
from polhode.scenario.checks import Checks
from polhode.scenario.dispersion import key_of
from polhode.scenario.draws import Draws
from polhode.scenario.known import Known
from polhode.scenario.nominal import Nominal
from polhode.scenario.precision import require_float32
from polhode.scenario.prepare import Occasion, Outline, prepare
from polhode.scenario.sensing import spreads_of
from polhode.scenario.steady import Steady
from polhode.scenario.tables.control import Geometric
from polhode.scenario.tables.mission import planned
from polhode.scenario.user.binder import Binder
from polhode.simulation import accuracy, outputs, surprises

if TYPE_CHECKING:
    from polhode.simulation.trimming.start import Trimmer

T = TypeVar("T")

_LEAST_BYTES_A_RUN = 500
_ADAPTIVE_WEIGHT = 16  # One step of the scenario may hide many of the integrator.
_OPEN_ENDED = 100.0  # Seconds, for a scenario with no duration.
_OUTPUTS = Recent[list[Output]](16)  # By the structure of the model and the start.


def bytes_a_run(nominal: Nominal, runs: int, compiled: bool = True) -> int:
    """About the most that a run needs besides its recorded rows."""
    if runs < 10_000:
        return _LEAST_BYTES_A_RUN
    few = Setup(nominal, 0, range(2), compiled)
    arrays = [np.asarray(getattr(leaf, "rows", leaf)) for leaf in leaves(few.model)]
    drawn = sum(each.nbytes // 2 for each in arrays if each.shape[:1] == (2,))
    return _LEAST_BYTES_A_RUN + 3 * drawn + 16 * len(leaves(few.start))


class Setup:
    """The model and the start of some runs, and in `drawn` their dispersed numbers by key.

    With no seed they are nominal. Those `stepped` from outside hold their IMU's last sample.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        nominal: Nominal,
        seed: int | None,
        runs: range,
        compiled: bool = True,
        *,
        peaks: bool = False,
        stepped: bool = False,
    ) -> None:
        self.nominal, self.compiled, self._step_doubted = nominal, compiled, False
        self.runs, self._said = runs, set[str]()
        self.checks = checks = Checks(nominal.source.name, runs)
        draws = Draws(seed, checks, nominal.sobol_keys)
        self.scenario = scenario = (
            draws.of(nominal.source.scenario) if nominal.varies else nominal.scenario
        )
        self.drawn = draws.drawn
        if scenario.precision == "float32":
            require_float32(scenario, compiled, checks)

        binder = Binder(nominal.source.traced, compiled, checks)
        mission = self._mission()
        spreads = spreads_of(nominal.source.scenario)
        outline = Outline(scenario.avoids, scenario.has_track)
        occasion = Occasion(
            binder, mission is not None, nominal.pad, peaks, stepped, spreads, outline
        )
        self.model, self.start, self.vehicle = self._prepared(occasion)
        self.model.pilot.mission = mission
        if nominal.source.substeps > 1:
            self.model.whole_step = Every(nominal.source.substeps)
        if scenario.imu or scenario.fixes or (scenario.wind and scenario.wind.gusts):
            self.model.noise = _noise(seed or 0, runs)

        self.coarse_start = self._foresee()
        if self.model.metrics:
            self.model.metrics = outputs.checked_metrics(*self._first, checks)
        binder.verify(
            lambda: run_plain(_first_calls, *self._first), nominal.duration or _OPEN_ENDED
        )

    def _foresee(self) -> Any:
        """Check what the flight has in store. It gives the runs whose step is too long already."""
        nominal, checks = self.nominal, self.checks
        if self.vehicle.mixer:
            known = nominal.known if self.drawn else self.vehicle
            feasibility.check_thrust(nominal.peak, known, self.vehicle, checks)
            if isinstance(self.scenario.control, Geometric):  # Either built-in controller.
                duration = nominal.duration or np.inf
                feasibility.check_failure(known, self.vehicle, duration, checks)
        surprises.before(self.model, self.start, checks)
        state = self.start.motion.state
        return self.judge(accuracy.at_a_state(self.model, state, "at the start"))

    def _prepared(self, occasion: Occasion) -> tuple[Model, Flight, Known]:
        scenario = self.scenario
        steady = self._trimmer().steady() if scenario.needs_trim else Steady()
        if not self.drawn:
            return prepare(occasion, scenario, None, steady)
        unplanned, kernel = (
            scenario.model_copy(update={"mission": ()}),
            functools.partial(prepare, occasion),
        )
        # A user's function is bound as `prepare` is traced, so that cannot then be passed over.
        name = None if scenario.functions else (prepare, *occasion[1:])
        return by_run(kernel, self.checks, unplanned, self._told, steady, name=name)

    def _trimmer(self) -> "Trimmer":
        from polhode.simulation.trimming.start import Trimmer

        trees = self.scenario, self.nominal.of_runs(self.runs)
        return Trimmer(*trees, self._told, self.nominal.source.traced, self.checks)

    @property
    def _told(self) -> Known | None:
        return self.nominal.known_in(self.runs) if self._is_told_nominal else None

    @property
    def _is_told_nominal(self) -> bool:
        control = self.scenario.control
        has_say = control.FOLLOWS_MISSION or self.scenario.vehicle.has_mixer
        return bool(self.drawn) and has_say and not control.knows_draws

    def again(self) -> Self:
        """For another flight of the same runs, with the doubts so far. It shares their numbers."""
        other = copy.copy(self)
        other.checks, other._said = Checks(self.checks.name, self.runs), set()
        other.checks.doubts += self.checks.doubts
        return other

    @property
    def _first(self) -> tuple[Model, Flight]:
        return first_body((self.model, replace(self.start, carried=None)))

    def look(self, kernel: Callable[..., T], *arguments: Any) -> T:
        """What a kernel of the model and the start gives in the first run, as plain Python."""
        return outputs.leniently(kernel, *self._first, *arguments)

    @functools.cached_property
    def outputs(self) -> list[Output]:
        """What the runs' logs have besides the state. The values mean nothing."""
        if outputs.has_none(self.model):
            return []
        if (found := _OUTPUTS.get(like := Structure((self.model, self.start)))) is None:
            found, _ = outputs.checked(*self._first, self.checks), like.example
            _OUTPUTS.put(like, found)
        return found

    @property
    def tracks(self) -> bool:
        """Whether the distance from the mission means anything. Its columns exist anyway."""
        controller = self.model.pilot.controller
        return bool(self.scenario.mission or (controller and controller.follows_mission))

    def monitored(self) -> Flight:
        """`start` with a monitor, if its integrator needs one."""
        if not self.model.integrator.MONITOR_EVERY:
            return self.start
        has_alarms = any(each.is_unchecked for each in self.model.traits)
        monitor = StepMonitor.blank(len(self.model.channels(self.start.motion)), has_alarms)
        return replace(self.start, monitor=monitor)

    def _mission(self) -> Mission | None:
        """The nominal one, unless something in it is drawn."""
        knows = self.scenario.control.knows_draws
        told = self.drawn if knows else self.nominal.source.sweeps
        varies = any(key.startswith("mission") for key in self.drawn)
        varies |= any(key.startswith(("initial", "ground")) for key in told)
        if self.nominal.mission is None or not varies:
            return self.nominal.mission
        start = self.scenario if knows else self.nominal.of_runs(self.runs)
        route = planned(self.scenario.mission, start.initial, start.ground, self.checks)
        if route.ends and self.scenario.duration is None:
            ends, nominal = route.time[:, 0], self.nominal.duration or 0.0
            message = (
                "it is not given, so the runs end with the nominal mission at {:.4g} s, but the "
                "mission lasts {:.4g} s{run}. Give a duration that covers them all."
            )
            self.checks.doubt("duration", ends > nominal * (1.0 + 1e-9), message, nominal, ends)
        return route.finished()

    def begun(self) -> Array:
        """The `Flight` of each run as a row, once each task has begun."""
        states = columns(self.start, bodies := len(self.runs))
        if flight.busy_tasks(self.model, self.start):
            how = {"states": states, **self.arithmetic}
            Stepper(flight.begin, self.model, self.start, bodies, **how).advance(1, workers=1)
        return states

    def stepper(
        self,
        model: Model | Parameters,
        states: Array,
        recordings: Sequence[Recording] = (),
        device: str = "cpu",
        like: Flight | Structure | None = None,
        scratch: Scratch | None = None,
    ) -> Stepper:
        """That flies `states` in place, under this model or one like it."""
        return Stepper(
            flight.step,
            model,
            like or self.start,
            len(states),
            states=states,
            recordings=recordings,
            device=device,
            weight=_ADAPTIVE_WEIGHT if self.model.integrator.ADAPTIVE else 1,
            scratch=scratch,
            **self.arithmetic,
        )

    @property
    def arithmetic(self) -> dict[str, Any]:
        """The arguments of a `Stepper` that say how it computes."""
        return {"compiled": self.compiled, "precision": self.scenario.precision}

    def doubts(self) -> list[str]:
        """Those that have not been asked for before."""
        found = dict.fromkeys([*self.checks.doubts, *self.nominal.doubts])
        new = [doubt for doubt in found if doubt not in self._said]
        self._said.update(new)
        return new

    def warn(self) -> None:
        for doubt in self.doubts():
            warn(doubt)

    def judge(self, findings: Sequence[accuracy.Finding]) -> Any:
        """Doubt the step, once, for the first fault that any run has. It gives their flags."""
        flagged = accuracy.any_of(findings)
        if not self._step_doubted and flagged.any():
            self._step_doubted, count = True, int(flagged.sum())
            flags, message, numbers, _ = next(each for each in findings if np.any(each.flags))
            count *= self.start.peaks is None  # A study counts over all its parts.
            others = f" The step is too long for {count:,} of {len(self.runs):,} runs." * (
                count > 1
            )
            remedy = " Shorten the step, or check the units."
            flags = flags if self.runs != range(1) else True  # A lone run needs no number.
            self.checks.doubt("step", flags, f"{message}.{others}{remedy}", *numbers)
        return flagged


class Unflown(Setup):
    """Of runs that are looked at, and need not be able to fly their scenario."""

    def _foresee(self) -> Any:
        return False

    def doubts(self) -> list[str]:
        return [doubt for doubt in super().doubts() if doubt not in self.nominal.doubts]


class Untrimmed(Unflown):
    """The vehicle alone, where a scenario's start or controller would need a trim."""

    def _mission(self) -> None:
        return None

    def _prepared(self, occasion: Occasion) -> tuple[Model, Flight, Known]:
        from polhode.simulation.trimming.start import vehicle_alone

        return vehicle_alone(self.scenario, occasion.binder, self._told)


def _noise(seed: int, runs: range) -> Noise:
    key = key_of(seed, "noise")
    numbers: Any = np.arange(runs.start, runs.stop, dtype=np.float64)
    return Noise((float(key % 2**32), float((key >> 32) % 2**32)), numbers)


def _first_calls(model: Model, start: Flight) -> Any:
    """Of each of the user's functions."""
    begun = flight.begin(model, start, 0.0)
    measures = [event.measure(dynamics.present(model, begun)) for event in model.events]
    return dynamics.slope(model, begun), tuple(measures)
