"""A scenario's estimator, mission, controller and allocation as C, with `init` and `step`."""

import collections
import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from polhode.engine import signals
from polhode.engine.library import LibraryController
from polhode.engine.model import Model
from polhode.errors import InputError, choice, warn
from polhode.export import identifiers
from polhode.export.computer import Computer
from polhode.export.folder import Destination, Exported
from polhode.export.interface import Interface
from polhode.export.onboard import Onboard
from polhode.export.recording import Recording
from polhode.export.selftest import SelfTest
from polhode.export.source import Source, labelled
from polhode.jit import leaves
from polhode.physics.effector import AIR_DATA
from polhode.scenario.nominal import Nominal
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike, ScenarioSource, load
from polhode.scenario.user.tracer import traced
from polhode.simulation.setup import Setup

MOST_CYCLE = 1_000_000  # Steps. A float counts twice as many with ease.

_SHARE, _FLOOR = 0.01, 1e-3  # Of an output's size, and in its unit: a difference to warn of.
_COUNTS = ("saturated", "readings_rejected")


@dataclass(frozen=True)
class ExportedScenario(Exported):
    name: str
    rate: float  # Of the calls to `step`, in Hz.
    recorded: int  # Calls, in the self-test.
    differences: dict[str, float]  # The greatest there of each output from the simulation's.


def export_scenario(
    scenario: ScenarioLike,
    folder: Any,
    name: str | None = None,
    precision: str = "float",
    axes: str = "enu",
    mission: bool = True,
    overrides: Overrides | None = None,
) -> ExportedScenario:
    """Distributions are at their middles, as a controller knows them."""
    given = load(scenario, overrides)
    file, changes = Path(given.name), [f"{k} = {x!s:.200}" for k, x in given.overrides.items()]
    origin = f"the scenario {file.name}" + f", with {', '.join(changes)}" * bool(changes)
    source = Source(given.name, _name_for(file) if name is None else name, precision, origin)
    destination, axes = Destination(folder, source), choice("axes", axes, signals.AXES)
    setup = _nominal(given)
    computer = Computer(_with_labels(setup.model), setup.start, mission)
    if computer.cycle > MOST_CYCLE:
        message = "it and the estimator's rate hardly ever meet.\nMake one a multiple of the other."
        raise InputError(given.about("control.rate", message))
    _require_distinct_names(given, computer)
    onboard = Onboard(computer, computer.memory_of(setup.start), source, signals.AXES[axes])
    Interface(onboard, source, axes)
    recording = Recording(setup, computer)
    if not recording.stretches:
        raise InputError(f"{given.name}: the flight diverges at once.\nSimulate it, and mend that.")
    test = SelfTest(source)
    differences = _replayed(onboard, recording, source, test)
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
    taken = computer.own_inputs.keys() - {"rotor_speeds", *AIR_DATA}
    for name in sorted(
        taken & signals.INPUTS.keys()
        | signals.OUTPUTS.keys() & {*getattr(controller, "input_names", ())}
    ):
        message = f"'{name}' has a meaning of its own in flight code.\nRename it."
        raise InputError(given.about("model", message))


def _replayed(
    onboard: Onboard, recording: Recording, source: Source, test: SelfTest
) -> dict[str, float]:
    """Put the recording into a self-test, with what the C must give. Say how near that is."""
    step, quantities, rows = onboard.stepper(), onboard.quantities, collections.defaultdict(list)
    first = recording.first_estimate
    estimate = [getattr(first, x.name) if first else x.value for x in quantities["first_estimate"]]
    estimate = onboard.numbers("first_estimate", estimate)
    fixed = onboard.numbers("gains", (x.value for x in quantities["gains"])) + estimate
    for stretch in recording.stretches:
        memory = leaves(stretch.memory)
        rows["memory"].append(onboard.kept("memory", memory))
        for steps, call in enumerate(stretch.calls, stretch.steps):
            inputs = onboard.numbers("inputs", call.inputs.values())
            numbers = source.rounded(fixed + inputs + memory).tolist()
            rows["out"].append(step(numbers, steps))
            rows["in"].append(onboard.kept("inputs", inputs))
            rows["flown"].append(leaves(onboard.outside(call.memory)))
            memory = numbers[len(fixed) + len(inputs) :]
    rows["first_estimate"] = [onboard.kept("first_estimate", estimate)]
    _checks(onboard, recording, source, test, rows)
    return _differences(onboard, source, np.array(rows["out"]), np.array(rows["flown"]))


def _checks(
    onboard: Onboard, recording: Recording, source: Source, test: SelfTest, rows: Any
) -> None:
    name, stretches = source.name, recording.stretches
    inputs, outputs, memory = (test.table(key, rows[key]) for key in ("in", "out", "memory"))
    test.check(f"static {name}_state state;", "int call = 0;", f"{name}_init(&state);")
    if onboard.used["first_estimate"]:
        table = test.table("first_estimate", rows["first_estimate"])
        test.check(f"memcpy(&state.first_estimate, {table}[0], sizeof state.first_estimate);")
    ends = np.cumsum([len(each.calls) for each in stretches]).tolist()
    phases = [onboard.computer.phase(each.steps) for each in stretches]
    test.check(
        "/* Stretches of the flight. Each but the first starts from the memory that was flown. */",
        *(
            f"static const {kind} {key}[] = {{{', '.join(map(str, numbers))}}};"
            for kind, key, numbers in (
                ("int", "ends", ends),
                ("uint32_t", "steps", [each.steps for each in stretches]),
                ("uint32_t", "phases", phases),
            )
        ),
        f"for (int stretch = 0; stretch < {len(stretches)}; ++stretch) {{",
        "    if (stretch > 0) {",
        "        state.steps = steps[stretch];",
        "        state.phase = phases[stretch];",
        f"        memcpy(&state.memory, {memory}[stretch], sizeof state.memory);",
        "    }",
        "    for (; call < ends[stretch]; ++call) {",
        f"        {name}_in in;",
        f"        {name}_out out;",
        f"        memcpy(&in, {inputs}[call], sizeof in);",
        "        memset(&out, 0, sizeof out);",
        f"        count += {name}_step(&state, &in, &out) != {name.upper()}_OK;",
        f"        {test.compared(f'{name}_step', 'out', outputs)}",
        "    }",
        "}",
    )


@np.errstate(all="ignore")
def _differences(onboard: Onboard, source: Source, found: Any, flown: Any) -> dict[str, float]:
    differences, start = {}, 0
    for name, signal, like in onboard.outputs:
        own = slice(start, start := start + len(leaves(like)))
        differences[name] = worst = float(np.abs(found[:, own] - flown[:, own]).max())
        if not worst <= _SHARE * np.abs(flown[:, own]).max() + _FLOOR and name not in _COUNTS:
            warn(
                f"{source.place}: in {source.real}, {name} is up to {worst:.3g} {signal.unit} from "
                "the simulation's. Fly the library in the loop to see if that matters, or export "
                'with the precision "double".'
            )
    return differences
