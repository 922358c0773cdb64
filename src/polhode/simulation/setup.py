"""Draws a scenario's numbers for some runs, and builds the values that the kernels take.

Each number in those values is a float if all runs share it, or else an array with one for each.
"""

from typing import Any

import numpy as np

from polhode.algebra.noise import Noise
from polhode.algebra.vector import ZERO, Vec3, norm
from polhode.control.mission import Mission
from polhode.control.mixer import Actuation
from polhode.errors import warn
from polhode.integrators import INTEGRATORS
from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Stepper, columns
from polhode.physics.ground import RESTING
from polhode.physics.rotors import IDLE, Speeds
from polhode.physics.vehicles import Multirotor, Vehicle
from polhode.physics.wind import Lags
from polhode.simulation import feasibility, flight
from polhode.simulation.dispersion import key_of
from polhode.simulation.draws import Checks, Draws
from polhode.simulation.model import Flight, Model, Motion, Pilot, Score
from polhode.simulation.nominal import Nominal
from polhode.simulation.parts.control import Known, Seat
from polhode.simulation.parts.custom import flat
from polhode.simulation.parts.mission import planned
from polhode.simulation.parts.rotors import for_each_rotor
from polhode.simulation.quantities import is_zero, vec3
from polhode.simulation.rates import every

_LEAST_BYTES_A_RUN = 500


def bytes_a_run(nominal: Nominal, runs: int) -> int:
    """About the most that a run needs besides its recorded rows."""
    if runs < 10_000 or (nominal.mission is None and not nominal.scenario.vehicle.rotors):
        return _LEAST_BYTES_A_RUN
    few = Setup(nominal, 0, range(2), compiled=False)
    arrays = [np.asarray(getattr(leaf, "rows", leaf)) for leaf in leaves(few.model)]
    drawn = sum(each.nbytes // 2 for each in arrays if each.shape[:1] == (2,))
    return _LEAST_BYTES_A_RUN + 3 * drawn + 16 * len(leaves(few.start))


class Setup:
    """The model and the start of some runs, and in `drawn` their dispersed numbers by key."""

    @np.errstate(all="ignore")
    def __init__(self, nominal: Nominal, seed: int, runs: range, compiled: bool = True) -> None:
        self.nominal, self._compiled, self._too_coarse = nominal, compiled, False
        self._checks = checks = Checks(nominal.source.name, runs)
        draws = Draws(seed, checks)
        self._scenario = draws.of(nominal.source.scenario)
        scenario: Any = self._scenario  # Its absent tables are None, and so are their parts.
        self.drawn, step = draws.drawn, scenario.step

        vehicle, state = scenario.vehicle.build(step, checks), scenario.initial.build(checks)
        contact = scenario.ground and scenario.ground.contact(state, checks)
        actual = Known.of(vehicle, scenario.world.gravity, checks)
        if actual.mixer:
            feasibility.check_thrust(nominal.peak, nominal.known, actual, checks)
        speeds = self._rotor_speeds(actual, contact)
        own = scenario.model.state if scenario.model else {}
        pilot, memory = self._pilot(actual, own)
        imu, biases = (
            scenario.imu.build(scenario.magnetometer, step, checks) if scenario.imu else (None, ())
        )
        fixes = scenario.fixes and scenario.fixes.build(step, checks)
        gusts = scenario.wind and scenario.wind.build_gusts(step, checks)
        self.model = Model(
            INTEGRATORS[scenario.integrator],
            step,
            vehicle,
            scenario.model and scenario.model.build(vehicle.body, len(speeds), compiled, checks),
            pilot,
            scenario.world.build(),
            scenario.ground and scenario.ground.build(),
            self._wind(vehicle),
            gusts,
            imu,
            fixes,
            _noise(seed, runs) if gusts or imu or fixes else None,
        )
        lags = isinstance(vehicle, Multirotor) and vehicle.rotors.time_constant is not None
        self.start = Flight(
            Motion(state, speeds if lags else (), flat(own)),
            contact,
            pilot.controller and Actuation(IDLE, speeds, 0.0),
            memory,
            None if pilot.mission is None else Score(0.0, 0.0),
            gusts and Lags(ZERO, ZERO),
            biases,
            steps=0.0,
        )

    def _rotor_speeds(self, actual: Known, contact: Any) -> Speeds:
        key, given = "initial.rotor_speeds", self._scenario.initial.rotor_speeds
        if given is not None:
            return for_each_rotor(key, given, actual.rotor_count, self._checks)
        slowest = actual.mixer.rotors.slowest if actual.mixer else 0.0
        speeds: Any = [np.where(contact == RESTING, slowest, s)[()] for s in actual.hover_speeds()]
        return tuple(speeds)

    def _pilot(self, actual: Known, own: dict[str, Any]) -> tuple[Pilot, Any]:
        """With the controller's memory at the start."""
        control, step, checks = self._scenario.control, self._scenario.step, self._checks
        has_say = control.FOLLOWS_MISSION or actual.mixer
        known = self.nominal.known if has_say and not control.knows_draws else actual
        when = every("control.rate", control.rate, step, checks)
        order, controller, memory = control.build(
            Seat(known, when.steps * step, own, self._compiled), checks
        )
        return Pilot(when, order, controller, known.mixer, self._mission()), memory

    def _mission(self) -> Mission | None:
        """The nominal one, unless something in it is drawn."""
        knows = self._scenario.control.knows_draws
        keys = ("mission", "initial", "ground") if knows else ("mission",)
        if self.nominal.mission is None or not any(key.startswith(keys) for key in self.drawn):
            return self.nominal.mission
        start = self._scenario if knows else self.nominal.scenario
        return planned(self._scenario.mission, start.initial, start.ground, self._checks).finished()

    def _wind(self, vehicle: Vehicle) -> Vec3 | None:
        if (wind := self._scenario.wind) is None:
            return None
        drags = vehicle.body.drag, vehicle.rotors.drag if isinstance(vehicle, Multirotor) else None
        message = "it has no effect on a vehicle with no drag. Set vehicle.drag or rotors.drag."
        self._checks.doubt("wind", is_zero(drags) and not self._scenario.model, message)
        return vec3(wind.velocity)

    def begun(self) -> Array:
        """The `Flight` of each run as a row, with its first command and its first gust."""
        states = columns(self.start, bodies := len(self._checks.runs))
        if self.model.gusts or self.model.pilot.mission is not None:
            first = Stepper(
                flight.begin, self.model, self.start, bodies, states=states, compiled=self._compiled
            )
            first.advance(1, workers=1)
        return states

    def warn(self) -> None:
        for doubt in dict.fromkeys([*self._checks.doubts, *self.nominal.doubts]):
            warn(doubt)
        state = self.start.motion.state
        self.check_step("at the start", state.velocity, state.angular_velocity)

    def check_step(self, when: str, velocity: Vec3, rate: Vec3) -> None:
        """Warn, once, if a body changes too much in one step for the result to mean anything."""
        body, step = self.model.vehicle.body, self.model.step
        with np.errstate(all="ignore"):
            changes = {
                "the body turns {:.3g} rad a step": norm(rate) * step,
                "drag takes {:.3g} times the speed a step": (
                    0.0
                    if body.drag is None
                    else body.drag * body.inverse_mass * norm(velocity) * step
                ),
            }
        for what, change in changes.items():
            if not self._too_coarse and np.any(coarse := np.greater(change, 1.0)):
                self._too_coarse = True
                message = (
                    f"{when}{{run}}, {what}, too much for an accurate result. Shorten the step, or "
                    "check the units."
                )
                warn(self._checks.worded("step", coarse, message, change))


def _noise(seed: int, runs: range) -> Noise:
    key = key_of(seed, "noise")
    numbers: Any = np.arange(runs.start, runs.stop, dtype=np.float64)
    return Noise((float(key % 2**32), float((key >> 32) % 2**32)), numbers)
