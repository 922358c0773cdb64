"""The structs of a flight computer's code, its stages as functions, and `init` and `step`."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from polhode.errors import InputError
from polhode.export import identifiers
from polhode.export.body import literal
from polhode.export.c_files import CFiles, Field, accesses, field_of, indented
from polhode.export.computer import Subroutine
from polhode.export.firmware import PARTS, Firmware, Quantity
from polhode.export.identifiers import comment
from polhode.export.wording import Wording
from polhode.formats import flight_library

_PLACES = {part: "in->" if part == "inputs" else f"state->{part}." for part in PARTS}
_ALL_FINITE = """\
static int {name}_all_finite(const void *numbers, size_t bytes)
{{
    {real} zero = 0;
    for (size_t at = 0; at + sizeof zero <= bytes; at += sizeof zero) {{
        {real} number;
        memcpy(&number, (const char *)numbers + at, sizeof number);
        zero += number - number;
    }}
    return zero == 0;
}}"""


class Interface:
    """Making one writes it all into the source."""

    def __init__(self, firmware: Firmware, source: CFiles, axes: str) -> None:
        self._firmware, self._source, self._name = firmware, source, source.name
        self._wording = Wording(firmware.computer, axes)
        self._fields = {part: self._described(part, firmware.used[part]) for part in PARTS}
        self._outputs = self._described("outputs", firmware.outputs)
        every = (accesses(map(_bare, firmware.quantities[part]), _PLACES[part]) for part in PARTS)
        counts = (f"({source.real})state->{count}" for count in ("steps", "phase"))
        self._reads = [*(read for reads in every for read in reads), *counts, "mission"]
        self._declare()
        self._define_stages()
        self._define_init()
        self._define_step()
        members = {"in": self._fields["inputs"], "out": self._outputs}
        names = {part: [field.name for field in fields] for part, fields in members.items()}
        names["state"] = [f"{part}.{x.name}" for part in PARTS[:2] for x in self._fields[part]]
        period = firmware.computer.period
        source.define(flight_library.description(source.name, source.real, axes, period, names))

    def _described(self, part: str, quantities: Sequence[Quantity]) -> list[Field]:
        place = f"{self._source.place}: among the {part}"
        for name, count in collections.Counter(each.name for each in quantities).items():
            identifiers.checked(place, name)
            if count > 1:
                raise InputError(f"{place}, two would be called '{name}'.\nRename yours.")
        if part == "memory":
            return [*map(_bare, quantities)]
        words = self._wording.of_field
        return [_bare(x)._replace(about=words(part, x.name, x.signal)) for x in quantities]

    def _declare(self) -> None:
        source, name, upper = self._source, self._name, self._name.upper()
        period, has_first = self._firmware.computer.period, bool(self._fields["first_estimate"])
        source.about += [
            f"Call {name}_init once, and then {name}_step {1.0 / period:.6g} times a second. "
            "Time counts from the first step. Each input holds its latest value.",
            *self._wording.paragraphs(),
        ]
        source.declare(f"#define {upper}_PERIOD {literal(period, source.real)} /* s */")
        source.declare(
            *comment(
                f"What {name}_step returns. Unless it is {upper}_OK, the outputs are not set."
            ),
            "enum {",
            f"    {upper}_OK = 0,",
            f"    {upper}_INPUT_NOT_FINITE = 1, /* Or a gain. The state is as it was. */",
            f"    {upper}_OUTPUT_NOT_FINITE = 2 /* If that lasts, only {name}_init mends it. */",
            "};",
        )
        source.struct("in", self._fields["inputs"], "What the vehicle tells it.")
        source.struct("out", self._outputs, "What holds until the next step.")
        source.struct("gains", self._fields["gains"], "They may be changed between steps.")
        if has_first:
            about = (
                "The body's, at the first step. Set it before that, unless it is the scenario's."
            )
            source.struct("first_estimate", self._fields["first_estimate"], about)
        source.struct(
            "memory", self._fields["memory"], "The step's own. It is in east, north and up."
        )
        members = [f"{name}_gains gains;", *[f"{name}_first_estimate first_estimate;"] * has_first]
        members += ["uint64_t steps; /* taken so far */", "uint32_t phase; /* the step's own */"]
        members += [f"{name}_memory memory;"]
        source.declare("typedef struct {", *indented(members), f"}} {name}_state;")

    def _define_stages(self) -> None:
        source, name, firmware = self._source, self._name, self._firmware
        mission = firmware.computer.model.pilot.mission
        if mission and any(len(self._reads) - 1 in x.used for _, x, _ in firmware.stages):
            about = "A row for each piece: its start, whether it is landed, and its coefficients."
            last = f"enum {{ mission_last = {len(mission) - 1} }};"
            source.define(*comment(about), *source.table("mission", mission.rows[0]), last)
        for stage, program, changed in firmware.stages:
            targets = [self._reads[at] for at in changed]
            lines = source.statements(
                program, self._reads, targets, [f"{name.upper()}_PERIOD"], overwrite=True
            )
            arguments = [f"{name}_state *state", f"const {name}_in *in"]
            source.function(
                f"{name}_{stage.name}", arguments, lines, stage.about, program, "static void"
            )
        lines = source.statements(firmware.results, self._reads, accesses(self._outputs, "out->"))
        arguments = [f"const {name}_state *state", f"{name}_out *out"]
        source.function(
            f"{name}_outputs", arguments, lines, "From the memory.", firmware.results, "static void"
        )

    def _define_init(self) -> None:
        lines = ["memset(state, 0, sizeof *state);", *self._defaults()]
        about = "With the scenario's gains."
        self._source.function(f"{self._name}_init", [f"{self._name}_state *state"], lines, about)

    def _defaults(self) -> Iterator[str]:
        firmware, source = self._firmware, self._source
        for part in ("gains", "first_estimate", "memory"):
            numbers = firmware.numbers(part, (each.value for each in firmware.quantities[part]))
            targets = accesses(self._fields[part], _PLACES[part])
            for target, x in zip(
                targets, source.rounded(firmware.kept(part, numbers)), strict=True
            ):
                if part != "memory" or x or np.signbit(x):
                    yield f"{target} = {literal(x, source.real)};"

    def _define_step(self) -> None:
        source, name, upper = self._source, self._name, self._name.upper()
        cycle = self._firmware.computer.cycle
        source.define(_ALL_FINITE.format(name=name, real=source.real))
        checked = ["in, sizeof *in"] * bool(self._fields["inputs"])
        checked += [f"&state->{x}, sizeof state->{x}" for x in PARTS[:2] if self._fields[x]]
        lines = [f"{name}_out result;"]
        for each in checked:
            lines += _when(f"!{name}_all_finite({each})", f"return {upper}_INPUT_NOT_FINITE;")
        for stage, _, _ in self._firmware.stages:
            lines += _when(_due(stage), f"{name}_{stage.name}(state, in);")
        lines += [
            f"{name}_outputs(state, &result);",
            "state->steps += 1;",
            f"state->phase = state->phase < {2 * cycle - 1} ? state->phase + 1 : {cycle};",
            *_when(
                f"!{name}_all_finite(&result, sizeof result)", f"return {upper}_OUTPUT_NOT_FINITE;"
            ),
            "*out = result;",
            f"return {upper}_OK;",
        ]
        arguments = [f"{name}_state *state", f"const {name}_in *in", f"{name}_out *out"]
        about = f"All that is due. Operations, if that is all: {sum(source.operations.values()):,}."
        source.function(f"{name}_step", arguments, lines, about, returns="int")


def _bare(quantity: Quantity) -> Field:
    return field_of(quantity.name, quantity.value)._replace(about="")


def _due(stage: Subroutine) -> str:
    """`Subroutine.is_due`, in C."""
    if not stage.later:
        return "state->phase == 0"
    later = ["state->phase > 0"] * (not stage.at_first)
    return " && ".join(later + [f"state->phase % {stage.every} == 0"] * (stage.every > 1))


def _when(condition: str, statement: str) -> list[str]:
    return [f"if ({condition}) {{", f"    {statement}", "}"] if condition else [statement]
