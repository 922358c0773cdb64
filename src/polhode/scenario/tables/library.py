"""[control] with a library: compiled flight code, as `polhode export` writes it."""

import struct
from typing import Annotated, Any

from polhode.engine import signals
from polhode.engine.library import Binding, LibraryController, LibraryMemory
from polhode.engine.sensors import READINGS
from polhode.errors import counted, suggestion
from polhode.formats import flight_library
from polhode.formats.flight_library import FlightLibrary
from polhode.formats.toml_tables import FOLDER, Reader, Refusal, default, within
from polhode.jit import leaves
from polhode.jit.foreign import Routine, Span
from polhode.scenario.checks import Checks
from polhode.scenario.tables.control import Built, Control, Seat
from polhode.scenario.user import readers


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
    """In place of the library's own, by the names and in the axes of its header."""

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "library" not in given:
            return given
        library = within("library", _read, given["library"], given.get("name"))
        return {"rate": 1.0 / library.period, **given, "library": library}

    def build(self, seat: Seat, checks: Checks) -> Built:
        library: FlightLibrary = self.library
        message = (
            f"the library was exported for {1.0 / library.period:.6g} Hz.\n"
            "Leave this out, or export it again at this rate."
        )
        checks.refuse("control.rate", abs(seat.period / library.period - 1.0) > 1e-9, message)
        inputs, outputs = library.members("in."), self._outputs(seat, checks)
        first, gains = library.members("state.first_estimate."), library.members("state.gains.")
        first = {name: first[name] for name in signals.FIRST_ESTIMATE if name in first}
        self._require(first, {k: x.like for k, x in signals.FIRST_ESTIMATE.items()}, checks)
        self._require(inputs, self._offered(seat, checks), checks)
        for name, given in self.gains.items():
            key, count = f"control.gains.{name}", gains.get(name, (0, 0))[1]
            checks.refuse(
                key, not count, f"the library has no such gain.\n{suggestion(name, gains)}"
            )
            message = f"the library has {counted(count, 'number')} there.\nGive as many."
            checks.refuse(key, len(leaves(given)) != count, message)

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
        held, readings = seat.inputs.others, tuple(name for name in inputs if name in READINGS)
        numbers = tuple(leaves(tuple(self.gains.values())))
        controller = LibraryController(binding, float(library.step), numbers, (*held,), readings)
        return Built(None, controller, LibraryMemory(tuple(words), tuple(held.values())))

    def _offered(self, seat: Seat, checks: Checks) -> dict[str, Any]:
        """An example of each input that the library has, and that the scenario can give."""
        names = self.library.members("in.")
        for name in (x for x in names if x in READINGS and READINGS[x][0] not in seat.sensors):
            needed = READINGS[name][0]
            remedy = f"Give {needed}" if "." in needed else f"Add [{needed}]"
            checks.refuse(
                "control.library", True, f"it takes '{name}', which no sensor reads.\n{remedy}."
            )
        scope = seat.scope(seat.now.named(), {})
        usual = {name: each.like for name, each in signals.INPUTS.items() if name != "rotor_speeds"}
        return {**usual, **scope.on_request, **scope.offered}

    def _outputs(self, seat: Seat, checks: Checks) -> dict[str, tuple[int, int]]:
        """Those that command something."""
        likes = {name: signals.OUTPUTS[name].like for name in ("thrust", "torque", "saturated")}
        likes |= {"rotor_speeds": seat.known.hover_speeds} | dict.fromkeys(seat.inputs.others, 0.0)
        found = {k: x for k, x in self.library.members("out.").items() if k in likes}
        message = "it commands nothing.\nExport a scenario that has a controller."
        checks.refuse("control.library", not found, message)
        self._require(found, likes, checks)
        for name in self.library.members("out.").keys() - likes.keys() - signals.OUTPUTS.keys():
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
