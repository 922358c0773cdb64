"""Puts a recorded flight into a self-test, and holds the exported programs against that flight."""

import collections
from typing import Any

import numpy as np

from polhode.errors import warn
from polhode.export.c_files import CFiles
from polhode.export.firmware import Firmware
from polhode.export.recording import Recording
from polhode.export.selftest import SelfTest
from polhode.jit import leaves

_SHARE, _FLOOR = 0.01, 1e-3  # Of an output's size, and in its unit: a difference to warn of.
_COUNTS = ("saturated", "readings_rejected")


def replayed(
    firmware: Firmware, recording: Recording, source: CFiles, test: SelfTest
) -> dict[str, float]:
    """The greatest difference of each output from the simulation's."""
    step, quantities, rows = firmware.stepper(), firmware.quantities, collections.defaultdict(list)
    first = recording.first_estimate
    estimate = [getattr(first, x.name) if first else x.value for x in quantities["first_estimate"]]
    estimate = firmware.numbers("first_estimate", estimate)
    fixed = firmware.numbers("gains", (x.value for x in quantities["gains"])) + estimate
    for stretch in recording.stretches:
        memory = leaves(stretch.memory)
        rows["memory"].append(firmware.kept("memory", memory))
        for steps, call in enumerate(stretch.calls, stretch.steps):
            inputs = firmware.numbers("inputs", call.inputs.values())
            numbers = source.rounded(fixed + inputs + memory).tolist()
            rows["out"].append(step(numbers, steps))
            rows["in"].append(firmware.kept("inputs", inputs))
            rows["flown"].append(leaves(firmware.outside(call.memory)))
            memory = numbers[len(fixed) + len(inputs) :]
    rows["first_estimate"] = [firmware.kept("first_estimate", estimate)]
    _checks(firmware, recording, source, test, rows)
    return _differences(firmware, source, np.array(rows["out"]), np.array(rows["flown"]))


def _checks(
    firmware: Firmware, recording: Recording, source: CFiles, test: SelfTest, rows: Any
) -> None:
    name, stretches = source.name, recording.stretches
    inputs, outputs, memory = (test.table(key, rows[key]) for key in ("in", "out", "memory"))
    test.check(f"static {name}_state state;", "int call = 0;", f"{name}_init(&state);")
    if firmware.used["first_estimate"]:
        table = test.table("first_estimate", rows["first_estimate"])
        test.check(f"memcpy(&state.first_estimate, {table}[0], sizeof state.first_estimate);")
    ends = np.cumsum([len(each.calls) for each in stretches]).tolist()
    phases = [firmware.computer.phase(each.steps) for each in stretches]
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
def _differences(firmware: Firmware, source: CFiles, found: Any, flown: Any) -> dict[str, float]:
    differences, start = {}, 0
    for name, signal, like in firmware.outputs:
        own = slice(start, start := start + len(leaves(like)))
        if name in _COUNTS:  # Rounding may tip one over.
            continue
        differences[name] = worst = float(np.abs(found[:, own] - flown[:, own]).max())
        if not worst <= _SHARE * np.abs(flown[:, own]).max() + _FLOOR:
            warn(
                f"{source.place}: in {source.real}, {name} is up to {worst:.3g} {signal.unit} from "
                "the simulation's. Fly the library in the loop to see if that matters, or export "
                'with the precision "double".'
            )
    return differences
