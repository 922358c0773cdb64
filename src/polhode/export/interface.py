"""The structs of a flight computer's code, its stages as functions, and `init` and `step`."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from polhode.engine import signals
from polhode.engine.signals import Signal
from polhode.errors import InputError
from polhode.export import identifiers
from polhode.export.body import literal
from polhode.export.computer import Stage
from polhode.export.identifiers import comment
from polhode.export.onboard import PARTS, Onboard, Quantity
from polhode.export.source import Field, Source, accesses, field_of, indented
from polhode.formats import flight_library

_PLACES = {part: "in->" if part == "inputs" else f"state->{part}." for part in PARTS}
# For each kind of axes: the world's, the body's, and how a yaw is counted.
_WORDS = {
    "enu": ("east, north, up", "forward, left, up", "anticlockwise", "east"),
    "ned": ("north, east, down", "forward, right, down", "clockwise", "north"),
}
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

    def __init__(self, onboard: Onboard, source: Source, axes: str) -> None:
        self._onboard, self._source, self._axes, self._name = onboard, source, axes, source.name
        self._fields = {part: self._described(part, onboard.used[part]) for part in PARTS}
        self._outputs = self._described("outputs", onboard.outputs)
        every = (accesses(map(_bare, onboard.quantities[part]), _PLACES[part]) for part in PARTS)
        counts = (f"({source.real})state->{count}" for count in ("steps", "phase"))
        self._reads = [*(read for reads in every for read in reads), *counts, "mission"]
        self._declare()
        self._define_stages()
        self._define_init()
        self._define_step()
        members = {"in": self._fields["inputs"], "out": self._outputs}
        names = {part: [field.name for field in fields] for part, fields in members.items()}
        names["state"] = [f"{part}.{x.name}" for part in PARTS[:2] for x in self._fields[part]]
        period = onboard.computer.period
        source.define(flight_library.description(source.name, source.real, axes, period, names))

    def _described(self, part: str, quantities: Sequence[Quantity]) -> list[Field]:
        place = f"{self._source.place}: among the {part}"
        for name, count in collections.Counter(each.name for each in quantities).items():
            identifiers.checked(place, name)
            if count > 1:
                raise InputError(f"{place}, two would be called '{name}'.\nRename yours.")
        if part == "memory":
            return [*map(_bare, quantities)]
        notes = self._onboard.computer.notes(part)
        return [
            _bare(x)._replace(about=self._in_words(x.signal, notes.get(x.name, "")))
            for x in quantities
        ]

    def _in_words(self, signal: Signal, note: str) -> str:
        world, body, sense, start = _WORDS[self._axes]
        axes = {
            signals.WORLD: world,
            signals.BODY: body,
            signals.SENSOR: f"the IMU's {body}",
            signals.PER_WORLD_AXIS: f"for {world}",
            signals.PER_BODY_AXIS: f"for {body}",
            signals.ATTITUDE: "unit quaternion w, x, y, z, from the body's axes to the world's",
            signals.YAW: f"{sense} from {start}",
            signals.YAW_RATE: f"{sense} from above",
        }
        return "; ".join(filter(None, (signal.unit, axes.get(signal.kind), signal.meaning, note)))

    def _declare(self) -> None:
        source, name, upper = self._source, self._name, self._name.upper()
        world, body, *_ = _WORDS[self._axes]
        period, has_first = self._onboard.computer.period, bool(self._fields["first_estimate"])
        source.about += [
            f"Call {name}_init once, and then {name}_step {1.0 / period:.6g} times a second. "
            "Time counts from the first step. Each input holds its latest value.",
            f"The world's axes are {world}, from the scenario's origin. The body's are {body}.",
            *self._onboard.computer.rotors_in_words(signals.AXES[self._axes]),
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
        source, name, onboard = self._source, self._name, self._onboard
        mission = onboard.computer.model.pilot.mission
        if mission and any(len(self._reads) - 1 in x.used for _, x, _ in onboard.stages):
            about = "A row for each piece: its start, whether it is landed, and its coefficients."
            last = f"enum {{ mission_last = {len(mission) - 1} }};"
            source.define(*comment(about), *source.table("mission", mission.rows[0]), last)
        for stage, program, changed in onboard.stages:
            targets = [self._reads[at] for at in changed]
            lines = source.statements(program, self._reads, targets, overwrite=True)
            arguments = [f"{name}_state *state", f"const {name}_in *in"]
            source.function(
                f"{name}_{stage.name}", arguments, lines, stage.about, program, "static void"
            )
        lines = source.statements(onboard.results, self._reads, accesses(self._outputs, "out->"))
        arguments = [f"const {name}_state *state", f"{name}_out *out"]
        source.function(
            f"{name}_outputs", arguments, lines, "From the memory.", onboard.results, "static void"
        )

    def _define_init(self) -> None:
        lines = ["memset(state, 0, sizeof *state);", *self._defaults()]
        about = "With the scenario's gains."
        self._source.function(f"{self._name}_init", [f"{self._name}_state *state"], lines, about)

    def _defaults(self) -> Iterator[str]:
        onboard, source = self._onboard, self._source
        for part in ("gains", "first_estimate", "memory"):
            numbers = onboard.numbers(part, (each.value for each in onboard.quantities[part]))
            targets = accesses(self._fields[part], _PLACES[part])
            for target, x in zip(targets, source.rounded(onboard.kept(part, numbers)), strict=True):
                if part != "memory" or x or np.signbit(x):
                    yield f"{target} = {literal(x, source.real)};"

    def _define_step(self) -> None:
        source, name, upper = self._source, self._name, self._name.upper()
        cycle = self._onboard.computer.cycle
        source.define(_ALL_FINITE.format(name=name, real=source.real))
        checked = ["in, sizeof *in"] * bool(self._fields["inputs"])
        checked += [f"&state->{x}, sizeof state->{x}" for x in PARTS[:2] if self._fields[x]]
        lines = [f"{name}_out result;"]
        for each in checked:
            lines += _when(f"!{name}_all_finite({each})", f"return {upper}_INPUT_NOT_FINITE;")
        for stage, _, _ in self._onboard.stages:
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


def _due(stage: Stage) -> str:
    """`Stage.is_due`, in C."""
    if not stage.later:
        return "state->phase == 0"
    later = ["state->phase > 0"] * (not stage.at_first)
    return " && ".join(later + [f"state->phase % {stage.every} == 0"] * (stage.every > 1))


def _when(condition: str, statement: str) -> list[str]:
    return [f"if ({condition}) {{", f"    {statement}", "}"] if condition else [statement]
