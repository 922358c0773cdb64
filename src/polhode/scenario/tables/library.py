"""[control] with a library: compiled flight code, as `polhode export` writes it."""

import struct
from typing import Annotated, Any

from polhode.engine import signals
from polhode.engine.library import Binding, LibraryController, LibraryMemory
from polhode.engine.rates import Every
from polhode.engine.sensors import READINGS
from polhode.errors import counted, suggestion
from polhode.formats import flight_library
from polhode.formats.flight_library import FlightLibrary
from polhode.formats.toml_tables import FOLDER, Reader, Refusal, default, within
from polhode.jit import leaves
from polhode.jit.foreign import WIDTHS, Routine, Span
from polhode.scenario.checks import Checks
from polhode.scenario.tables.control import Built, Control, Seat
from polhode.scenario.user import readers

_REPORTED = signals.ESTIMATE | signals.OF_A_FILTER


def _read(given: Any, name: Any) -> FlightLibrary:
    if not isinstance(given, str):
        raise Refusal('this must be the path of a file.\nWrite it as "build/libNAME.so".')
    return flight_library.read(FOLDER.get().use() / given, None if name is None else str(name))


class Library(Control):
    library: Annotated[Any, Reader(lambda given: given, "path")]
    """A shared library with the interface that `polhode export` writes. Its rate is its own."""
    name: Annotated[str | None, readers.WORD] = None
    """Which export, if the library has several."""
    gains: Annotated[Any, readers.PARAMETERS] = default({})
    """Gains in place of the library's own, by the names and in the axes of its header."""

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "library" not in given:
            return given
        library = within("library", _read, given["library"], given.get("name"))
        return {"rate": 1.0 / library.period, **given, "library": library}

    def updates(self, step: float, checks: Checks) -> Every:
        period, remedy = self.library.period, "Leave this out, or export it again at this rate."
        message = f"the library was exported for {1.0 / period:.6g} Hz"
        checks.refuse("control.rate", abs(self.rate * period - 1.0) > 1e-5, f"{message}.\n{remedy}")
        steps = max(1, round(period / step))
        message += f", whose period is no multiple of the step.\nGive step = {period / steps:.6g}."
        checks.refuse("step", abs(steps * step / period - 1.0) > 1e-9, message)
        return Every(steps)

    def build(self, seat: Seat, checks: Checks) -> Built:
        library: FlightLibrary = self.library
        inputs, outputs = library.members("in."), self._outputs(seat, checks)
        first, gains = library.members("state.first_estimate."), library.members("state.gains.")
        first = {name: first[name] for name in signals.FIRST_ESTIMATE if name in first}
        self._require(first, {k: x.like for k, x in signals.FIRST_ESTIMATE.items()}, checks)
        if fault := seat.unread(readings := tuple(name for name in inputs if name in READINGS)):
            checks.refuse("control.library", True, f"it {fault}")
        self._require(inputs, self._offered(seat), checks)
        listed = sum(length for _, length in inputs.values()) or 1
        message = (
            f"{library.name}_in has a field that {library.name}_fields lacks, which stays zero."
        )
        checks.doubt("control.library", listed * WIDTHS[library.letter] < library.sizes[1], message)
        numbers = tuple(x for name in self.gains for x in self._gain(name, gains, checks))

        def spans(which: int, places: Any) -> list[Span]:
            return [Span(which, offset, library.letter, length) for offset, length in places]

        words = [float(word) for (word,) in struct.iter_unpack("I", library.first_state)]
        state, chosen = Span(0, 0, "I", len(words)), (gains[name] for name in self.gains)
        given = state, *spans(0, [*chosen, *first.values()]), *spans(1, inputs.values())
        binding = Binding(
            Routine("control.library", library.sizes, given, (state, *spans(2, outputs.values()))),
            signals.AXES[library.axes],
            tuple(first),
            tuple(inputs),
            tuple((name, length) for name, (_, length) in outputs.items()),
        )
        held = seat.inputs.others
        reported = tuple(name for name in _REPORTED if name in outputs)
        address, blank = float(library.step), (signals.OUTPUTS[name].like for name in reported)
        controller = LibraryController(binding, address, numbers, (*held,), readings, reported)
        return Built(None, controller, LibraryMemory((*words,), (*held.values(),), (*blank,)))

    def _gain(self, name: str, gains: dict[str, tuple[int, int]], checks: Checks) -> list[Any]:
        """One number stands for all."""
        key, count = f"control.gains.{name}", gains.get(name, (0, 0))[1]
        checks.refuse(key, not count, f"the library has no such gain.\n{suggestion(name, gains)}")
        given = self.gains[name]
        numbers = leaves(given) if isinstance(given, tuple) else [given] * count
        message = (
            f"the library has {counted(count, 'number')} there.\nGive as many, or one for all."
        )
        checks.refuse(key, len(numbers) != count, message)
        return numbers

    def _offered(self, seat: Seat) -> dict[str, Any]:
        """An example of each input that the scenario can give."""
        scope, absent = seat.scope(seat.now.named(), {}), signals.OF_THE_VEHICLE
        usual = {name: each.like for name, each in signals.INPUTS.items() if name not in absent}
        return {**usual, **scope.on_request, **scope.offered}

    def _outputs(self, seat: Seat, checks: Checks) -> dict[str, tuple[int, int]]:
        """Those that command something, and any whole estimate."""
        likes = {name: signals.OUTPUTS[name].like for name in ("thrust", "torque", "saturated")}
        likes |= {"rotor_speeds": seat.known.hover_speeds} | dict.fromkeys(seat.inputs.others, 0.0)
        members = self.library.members("out.")
        found = {k: x for k, x in members.items() if k in likes}
        message = "it commands nothing.\nExport a scenario that has a controller."
        checks.refuse("control.library", not found, message)
        if members.keys() >= signals.ESTIMATE.keys():
            found |= {name: members[name] for name in _REPORTED if name in members}
        self._require(found, likes | {k: x.like for k, x in _REPORTED.items()}, checks)
        for name in members.keys() - likes.keys() - signals.OUTPUTS.keys():
            checks.doubt(
                "control.library", True, f"its output '{name}' is no input of the vehicle."
            )
        return found

    @staticmethod
    def _require(fields: dict[str, tuple[int, int]], likes: dict[str, Any], checks: Checks) -> None:
        for name, (_, length) in fields.items():
            remedy = "Fly the vehicle that it was exported for."
            message = f"it takes '{name}', which this scenario does not have.\n{remedy}"
            checks.refuse("control.library", name not in likes, message)
            count = len(leaves(likes[name]))
            message = f"its '{name}' has {counted(length, 'number')}, and the scenario's {count}."
            checks.refuse("control.library", length != count, f"{message}\n{remedy}")
