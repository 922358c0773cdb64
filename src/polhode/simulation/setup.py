"""Draws a scenario's numbers for some runs, and builds the values that the kernels take.

Each number in those values is a float if all runs share it, or else an array with one for each.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from polhode.algebra.noise import Noise
from polhode.algebra.vector import ZERO
from polhode.control.mission import Mission
from polhode.control.mixer import Actuation
from polhode.errors import warn
from polhode.integrators import Dopri5
from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Recording, Scratch, Stepper, columns
from polhode.physics.ground import FLYING, RESTING, Pad
from polhode.physics.rotors import IDLE, Speeds
from polhode.physics.vehicles import Multirotor, Vehicle
from polhode.physics.wind import Lags
from polhode.simulation import accuracy, feasibility, flight, own_functions, surprises
from polhode.simulation.dispersion import key_of
from polhode.simulation.draws import Checks, Draws
from polhode.simulation.events import Occurrence
from polhode.simulation.integration import integrator_for
from polhode.simulation.model import Flight, Model, Peaks, Pilot, Score
from polhode.simulation.monitor import StepMonitor
from polhode.simulation.motion import Motion
from polhode.simulation.nominal import Nominal
from polhode.simulation.parts.control import Geometric, Known, Seat
from polhode.simulation.parts.custom import flat
from polhode.simulation.parts.mission import planned
from polhode.simulation.parts.rotors import for_each_rotor
from polhode.simulation.quantities import is_zero
from polhode.simulation.rates import every

_LEAST_BYTES_A_RUN = 500
_ADAPTIVE_WEIGHT = 16  # One step of the scenario may hide many of the integrator.


def bytes_a_run(nominal: Nominal, runs: int) -> int:
    """About the most that a run needs besides its recorded rows."""
    if runs < 10_000:
        return _LEAST_BYTES_A_RUN
    few = Setup(nominal, 0, range(2), compiled=False)
    arrays = [np.asarray(getattr(leaf, "rows", leaf)) for leaf in leaves(few.model)]
    drawn = sum(each.nbytes // 2 for each in arrays if each.shape[:1] == (2,))
    return _LEAST_BYTES_A_RUN + 3 * drawn + 16 * len(leaves(few.start))


class Setup:
    """The model and the start of some runs, and in `drawn` their dispersed numbers by key.

    Runs that are `stepped` from outside hold their IMU's last sample.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        nominal: Nominal,
        seed: int,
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
        self.scenario = draws.of(nominal.source.scenario)
        scenario: Any = self.scenario  # Its absent tables are None, and so are their parts.
        self.drawn, step = draws.drawn, scenario.step

        world, vehicle = scenario.world.build(checks), scenario.vehicle.build(step, checks)
        state = scenario.initial.build(world, checks)
        status = scenario.ground.status(state, checks) if scenario.ground else None
        actual = Known.of(vehicle, world.gravity, checks)
        if actual.mixer:
            feasibility.check_thrust(nominal.peak, nominal.known, actual, checks)
            if isinstance(scenario.control, Geometric):  # Either built-in controller.
                feasibility.check_failure(nominal.known, actual, nominal.duration or np.inf, checks)
        speeds = self._rotor_speeds(actual, status)
        own = scenario.model.state if scenario.model else {}
        forces = scenario.model and scenario.model.build(
            vehicle.body, world.gravity, len(speeds), checks
        )
        pilot, memory = self._pilot(actual, own)
        untried = own_functions.trace(forces, pilot, nominal.source.traced) if compiled else {}
        imu, biases = (
            scenario.imu.build(scenario.magnetometer, step, checks) if scenario.imu else (None, ())
        )
        fixes = scenario.fixes and scenario.fixes.build(step, checks)
        gusts = scenario.wind and scenario.wind.build_gusts(step, scenario.ground_altitude, checks)
        events = tuple(event.build(world.elevation) for event in scenario.events)
        self.model = Model(
            integrator=integrator_for(scenario, vehicle, forces, world, checks),
            step=step,
            vehicle=vehicle,
            aerodynamics=scenario.vehicle.aerodynamics
            and scenario.vehicle.aerodynamics.build(checks),
            forces=forces,
            pilot=pilot,
            world=world,
            ground=scenario.ground
            and scenario.ground.build(world.spin, scenario.vehicle.type == "rigid_body"),
            pad=None if nominal.pad is None else Pad(events[nominal.pad].level),
            events=events,
            wind=self._wind(vehicle),
            gusts=gusts,
            imu=imu,
            fixes=fixes,
            noise=_noise(seed, runs) if gusts or imu or fixes else None,
        )
        lags = isinstance(vehicle, Multirotor) and vehicle.rotors.time_constant is not None
        motion = Motion(state, speeds if lags else (), flat(own))
        self.start = Flight(
            motion=motion,
            carried=self.model.integrator.carried(motion),
            status=FLYING if status is None and scenario.events else status,
            occurred=(Occurrence(np.nan, state * np.nan),) * len(scenario.events),
            actuation=pilot.controller and Actuation(IDLE, speeds, 0.0),
            memory=memory,
            score=None if pilot.mission is None else Score(0.0, 0.0, 0.0),
            peaks=Peaks.at(world, state, state) if peaks else None,
            gusts=gusts and Lags(ZERO, ZERO),
            biases=biases,
            reading=(ZERO,) * len(biases) if stepped and imu and imu[0].steps > 1.0 else (),
            steps=0.0,
        )
        surprises.before(self.model, state, status, checks)
        self.coarse_start = self.judge(accuracy.at_a_state(self.model, state, "at the start"))
        own_functions.verify(untried, self.model, self.start, nominal)

    def monitored(self) -> Flight:
        """`start` with a monitor, if its integrator needs one.

        A user's forces may be stiff for a step or two, so they are watched at every step.
        """
        if not self.model.integrator.MONITOR_EVERY:
            return self.start
        monitor = StepMonitor.blank(self.start.motion, self.model.forces is not None)
        return replace(self.start, monitor=monitor)

    def _rotor_speeds(self, actual: Known, status: Any) -> Speeds:
        key, given = "initial.rotor_speeds", self.scenario.initial.rotor_speeds
        if given is not None:
            return for_each_rotor(key, given, actual.rotor_count, self.checks)
        slowest = actual.mixer.rotors.slowest if actual.mixer else 0.0
        speeds: Any = [np.where(status == RESTING, slowest, s)[()] for s in actual.hover_speeds()]
        return tuple(speeds)

    def _pilot(self, actual: Known, own: dict[str, Any]) -> tuple[Pilot, Any]:
        """With the controller's memory at the start."""
        control, step, checks = self.scenario.control, self.scenario.step, self.checks
        has_say = control.FOLLOWS_MISSION or actual.mixer
        known = self.nominal.known if has_say and not control.knows_draws else actual
        when = every("control.rate", control.rate, step, checks)
        may_weaken = bool(self.scenario.model) or any("thrust_coeff" in key for key in self.drawn)
        order, controller, memory = control.build(
            Seat(known, when.steps * step, own, may_weaken), checks
        )
        return Pilot(
            when, controller and when, order, controller, known.mixer, self._mission()
        ), memory

    def _mission(self) -> Mission | None:
        """The nominal one, unless something in it is drawn."""
        knows = self.scenario.control.knows_draws
        keys = ("mission", "initial", "ground") if knows else ("mission",)
        if self.nominal.mission is None or not any(key.startswith(keys) for key in self.drawn):
            return self.nominal.mission
        start = self.scenario if knows else self.nominal.scenario
        route = planned(self.scenario.mission, start.initial, start.ground, self.checks)
        if route.ends and self.scenario.duration is None:
            ends, nominal = route.time[:, 0], self.nominal.duration or 0.0
            message = (
                "it is not given, so the runs end with the nominal mission at {:.4g} s, but the "
                "mission lasts {:.4g} s{run}. Give a duration that covers them all."
            )
            self.checks.doubt("duration", ends > nominal * (1.0 + 1e-9), message, nominal, ends)
        return route.finished()

    def _wind(self, vehicle: Vehicle) -> Any:
        if (wind := self.scenario.wind) is None:
            return None
        drags = vehicle.body.drag, vehicle.rotors.drag if isinstance(vehicle, Multirotor) else None
        others = self.scenario.model or self.scenario.vehicle.aerodynamics
        message = "it has no effect on a vehicle with no drag. Set vehicle.drag or rotors.drag."
        self.checks.doubt("wind", is_zero(drags) and not others, message)
        return wind.build(self.checks)

    def begun(self) -> Array:
        """The `Flight` of each run as a row, with its first command and its first gust."""
        states = columns(self.start, bodies := len(self.runs))
        if self.model.gusts or self.model.pilot.mission is not None or self.start.reading:
            first = Stepper(
                flight.begin, self.model, self.start, bodies, states=states, compiled=self.compiled
            )
            first.advance(1, workers=1)
        return states

    def stepper(
        self,
        model: Model,
        states: Array,
        recordings: Sequence[Recording] = (),
        device: str = "cpu",
        like: Flight | None = None,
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
            compiled=self.compiled,
            device=device,
            weight=_ADAPTIVE_WEIGHT if isinstance(model.integrator, Dopri5) else 1,
            scratch=scratch,
        )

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


def _noise(seed: int, runs: range) -> Noise:
    key = key_of(seed, "noise")
    numbers: Any = np.arange(runs.start, runs.stop, dtype=np.float64)
    return Noise((float(key % 2**32), float((key >> 32) % 2**32)), numbers)
