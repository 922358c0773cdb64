"""All that comes before a flight, which is kept for the next call with the same arguments."""

from typing import Any

import numpy as np

from polhode import memory
from polhode.engine import sensors, vision
from polhode.jit import leaves
from polhode.logs.imu import ImuLog
from polhode.logs.legend import Legend
from polhode.logs.trajectory import Trajectory
from polhode.physics.world import Earth
from polhode.recent import Recent
from polhode.scenario.nominal import Nominal
from polhode.scenario.quantities import stacked
from polhode.scenario.schedule import Schedule
from polhode.scenario.source import ScenarioSource
from polhode.scenario.user.fingerprint import fingerprint
from polhode.simulation import accuracy, outputs
from polhode.simulation.depth import DepthImages, scene_of
from polhode.simulation.recorder import STATE_WIDTHS, Recorder
from polhode.simulation.setup import Setup, bytes_a_run

_BYTES_A_ROW = 80  # For the schedule, which all runs share.
_MOST_KEPT = 1 << 20  # Bytes of arrays, in each.
_KEPT = Recent["Preparation"](8)


def prepared(source: ScenarioSource, seed: int, runs: range, compiled: bool) -> "Preparation":
    """One that is kept if there is any, and else a new one."""
    values = source.key if compiled and not source.traced else None
    functions = values and _functions(source)
    key = (values, functions, seed, runs) if functions else None
    if found := _KEPT.get(key):
        found.require_memory()
        return found
    new = Preparation(source, seed, runs, compiled)
    new.is_shared = key is not None and new.size <= _MOST_KEPT and functions == _functions(source)
    return _KEPT.put(key if new.is_shared else None, new)


def _functions(source: ScenarioSource) -> bytes | None:
    return fingerprint(functions) if (functions := source.scenario.functions) else b"none"


class Preparation:
    """Of some runs of a scenario. While it `is_shared`, no flight may change it or hand it out."""

    def __init__(self, source: ScenarioSource, seed: int, runs: range, compiled: bool) -> None:
        self._name, self._bodies, self.is_shared = source.name, len(runs), False
        nominal = Nominal(source)
        self.schedule = schedule = Schedule.of(source, nominal.duration)
        self._tables: list[tuple[int, tuple[int, ...]]] = [(schedule.rows, STATE_WIDTHS)]
        self.require_memory(bytes_a_run(nominal, len(runs), compiled))
        self._setup = setup = Setup(nominal, seed, runs, compiled)
        control = source.scenario.control
        is_unflown = bool(source.scenario.mission) and control.is_idle and control.rate is None
        message = 'nothing flies the mission. Add type = "geometric" or "pid".'
        setup.checks.doubt("control", is_unflown, message)

        model, self.extras = setup.model, outputs.names(setup.outputs)
        self.widths = (*STATE_WIDTHS, 3 * isinstance(model.world, Earth), len(self.extras))
        self.sensors: dict[Any, Any] = {}  # By their kind of log, the arguments of `samples`.
        if model.imu:
            widths = (3,) * len(setup.start.biases) + (1,) * bool(model.barometer)
            self.sensors[ImuLog] = sensors.imu_row, model.imu.every.steps, widths, 0
        if model.fixes:
            fixes, widths = model.fixes, (3,) * model.fixes.sensor.vectors
            self.sensors[Trajectory] = sensors.fix_row, fixes.every.steps, widths, fixes.delay
        if camera := source.scenario.camera:
            every = camera.updates(source.scenario.step, setup.checks).steps
            self.sensors[DepthImages] = vision.pose, every, (8,), 0
        counts = [(schedule.ticks(every), widths) for _, every, widths, _ in self.sensors.values()]
        self._tables = [(self._tables[0][0], self.widths), *counts]
        self.require_memory()
        self._recorder = Recorder(setup, schedule)
        self.origin, self.legend = _origin(setup), _legend(setup)

    def require_memory(self, besides: int = 0) -> None:
        """For the rows, and so many bytes a run."""
        bodies, rows = self._bodies, sum(count for count, _ in self._tables)
        numbers = sum(count * sum(widths) for count, widths in self._tables)
        memory.require(
            bodies * (8 * numbers + besides) + rows * _BYTES_A_ROW,
            f"{self._name}: {rows:,} rows for each of {bodies:,} runs",
            "Lower sample_rate (1 / duration keeps the start and the end) and the sensors' rates, "
            "or ask for fewer runs.",
        )

    def recorder(self) -> Recorder:
        """For one flight, which is the only one unless this is shared."""
        return self._recorder.again() if self.is_shared else self._recorder

    @property
    def size(self) -> int:
        """About the bytes in its arrays."""
        setup, recorder = self._setup, self._recorder
        if self._bodies == 1:  # Its numbers are no more than its key has.
            return 3 * recorder.time.nbytes
        numbers = (*leaves(recorder.model), *setup.drawn.values())
        arrays = [getattr(each, "rows", each) for each in numbers if type(each) is not float]
        starts = 2 * 8 * self._bodies * len(leaves(setup.start))
        return sum(np.asarray(each).nbytes for each in arrays) + starts + 3 * recorder.time.nbytes


def _legend(setup: Setup) -> Legend:
    model = setup.model
    is_free = accuracy.is_free_of_torque(model, model.pilot.controller is not None)
    return Legend(
        outputs.signals(setup.outputs, setup.tracks),
        tuple(event.name for event in model.events),
        setup.scenario.metric_names,
        rotors=setup.nominal.scenario.vehicle.rotor_positions,
        free_body=outputs.free_body_of(model.body, model.world) if is_free else None,
        is_multirotor=setup.scenario.vehicle.is_driven,
        scene=scene_of(model),
    )


def _origin(setup: Setup) -> tuple[float, ...] | None:
    """The launch site on a round Earth, if the runs share one."""
    if not isinstance(setup.model.world, Earth):
        return None
    world = setup.scenario.world
    sites = np.atleast_2d(stacked((world.latitude_deg, world.longitude_deg, world.altitude)))
    site = sites[0] - [0.0, 360.0 * round(sites[0, 1] / 360.0), 0.0]
    return tuple(site.tolist()) if len(sites) == 1 else None
