"""A scenario's estimator, mission, controller and allocation as C, with `init` and `step`."""

import copy
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from polhode.control.tracker import Tracker
from polhode.engine import signals
from polhode.engine.library import LibraryController
from polhode.engine.model import Model
from polhode.errors import InputError, choice
from polhode.export import identifiers
from polhode.export.c_files import CFiles, labelled
from polhode.export.computer import Computer
from polhode.export.firmware import Firmware
from polhode.export.folder import Destination, Exported
from polhode.export.interface import Interface
from polhode.export.recording import Recording
from polhode.export.replay import replayed
from polhode.export.selftest import SelfTest
from polhode.scenario.nominal import Nominal
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike, ScenarioSource, load
from polhode.scenario.user.tracer import traced
from polhode.simulation.setup import Setup

MOST_CYCLE = 1_000_000  # Steps. A float counts twice as many with ease.


@dataclass(frozen=True, repr=False)
class ExportedScenario(Exported):
    """What `export_scenario` wrote. It also has `files` and `operations`.

    Attributes:
        name: Of the files, and the start of each name in them.
        rate: Of the calls to `NAME_step`, in Hz.
        recorded: How many calls the self-test replays.
        differences: The greatest there of each output from the simulation's, in SI units.
    """

    name: str
    rate: float
    recorded: int
    differences: dict[str, float]

    def _facts(self) -> dict[str, str]:
        errors = {f"Greatest error of {key}": f"{x:.2g}" for key, x in self.differences.items()}
        return super()._facts() | {"Call": f"{self.name}_step at {self.rate:.6g} Hz"} | errors


def export_scenario(
    scenario: ScenarioLike,
    folder: str | os.PathLike[str],
    name: str | None = None,
    *,
    precision: str = "float",
    axes: str = "enu",
    mission: bool = True,
    overrides: Overrides | None = None,
) -> ExportedScenario:
    """Write a scenario's controller, mission and estimator as C99, as `polhode export` does.

    Dispersed parameters take their nominal values, since those are all that a controller knows.

    Args:
        scenario: As for `simulate`, and so is `overrides`.
        folder: Where the source, the header, a self-test and a CMake file go.
        name: Of the files, and the start of each name in them. By default the scenario's.
        precision: "float" or "double".
        axes: "enu", or "ned" for north-east-down and forward-right-down, as in PX4 and ArduPilot.
        mission: With False, the set-point is an input.
    """
    given = load(scenario, overrides)
    file, changes = Path(given.name), [f"{k} = {x!s:.200}" for k, x in given.overrides.items()]
    origin = f"the scenario {file.name}" + f", with {', '.join(changes)}" * bool(changes)
    source = CFiles(given.name, _name_for(file) if name is None else name, precision, origin)
    destination, axes = Destination(folder, source), choice("axes", axes, signals.AXES)
    setup = _nominal(given)
    if mission and setup.start.detour:
        message = "flight code knows of no obstacles to avoid.\nExport it with --no-mission."
        raise InputError(given.about("mission", message))
    computer = Computer(_with_labels(setup.model), setup.start, mission)
    if computer.cycle > MOST_CYCLE:
        message = "it and the estimator's rate hardly ever meet.\nMake one a multiple of the other."
        raise InputError(given.about("control.rate", message))
    _require_distinct_names(given, computer)
    firmware = Firmware(computer, computer.memory_of(setup.start), source, signals.AXES[axes])
    Interface(firmware, source, axes)
    recording = Recording(setup, computer)
    if not recording.stretches:
        raise InputError(f"{given.name}: the flight diverges at once.\nSimulate it, and mend that.")
    test = SelfTest(source)
    differences = replayed(firmware, recording, source, test)
    written = destination.write(test.text())
    calls = sum(len(stretch.calls) for stretch in recording.stretches)
    more = source.name, 1.0 / computer.period, calls, differences
    return ExportedScenario(written.files, written.operations, *more)


def _name_for(file: Path) -> str:
    name = identifiers.made_of(file.stem, "flight").rstrip("_").lower()
    return f"flight_{name}" if identifiers.fault(name, is_global=True) else name


def _nominal(given: ScenarioSource) -> Setup:
    for key in given.sweeps:
        raise InputError(given.about(key, "flight code is for one vehicle.\nGive one value."))
    setup = Setup(Nominal(load(given, precision="float64")), None, range(1))
    if isinstance(setup.model.pilot.controller, LibraryController):
        raise InputError(given.about("control.library", "it is C already.\nUse its source."))
    if not (setup.model.pilot.controller or setup.model.estimator):
        raise InputError(
            f"{given.name}: it has no controller and no estimator to export.\n"
            'Give [control] a function or type = "geometric" or "pid", or add [estimator].'
        )
    if isinstance(setup.model.pilot.controller, Tracker) and len(setup.vehicle.hover_speeds) > 4:
        message = (
            "it is not given, so the C cannot notice a rotor that fails, or fly on without it. To "
            "export that too, give it: failure = { rotor = 1, time = 5 }."
        )
        setup.checks.doubt("vehicle.rotors.failure", True, message)
    if given.scenario.battery:
        message = "the C takes the rotors' top speed as constant, and knows of no voltage sag."
        setup.checks.doubt("battery", True, message)
    setup.warn()
    return setup


def _with_labels(model: Model) -> Model:
    """Users' functions are traced once more, for the names of their variables."""

    def again(owner: Any) -> Any:
        if (function := getattr(owner, "function", None)) is None:
            return owner
        code = copy.copy(function.code)
        with labelled():
            code.traced = traced(code)
        return replace(owner, function=replace(function, code=code))

    pilot = replace(model.pilot, controller=again(model.pilot.controller))
    return replace(model, pilot=pilot, estimator=again(model.estimator))


def _require_distinct_names(given: ScenarioSource, computer: Computer) -> None:
    """A model's own name must not be one that the interface has a meaning for."""
    controller = computer.model.pilot.controller
    taken = computer.own_inputs.keys() - signals.OF_THE_VEHICLE.keys()
    for name in sorted(
        taken & signals.INPUTS.keys()
        | signals.OUTPUTS.keys() & {*getattr(controller, "input_names", ())}
    ):
        message = f"'{name}' has a meaning of its own in flight code.\nRename it."
        raise InputError(given.about("model", message))
