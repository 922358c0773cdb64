"""A table that names a DAVE-ML file, and how its variables meet the simulation's."""

import functools
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.engine.daveml import Feed, Result, Wired
from polhode.errors import InputError, suggestion
from polhode.formats.daveml.document import Document, Variable, read_document
from polhode.formats.daveml.model import checked
from polhode.formats.toml_tables import Reader, Refusal, TomlTable, default, within
from polhode.physics.aircraft.instruments import UNITS
from polhode.scenario.checks import Checks
from polhode.scenario.data_files import from_file
from polhode.scenario.quantities import number
from polhode.scenario.user.readers import MAX_NUMBERS

MAX_STEPS = 64
# The names that S-119 gives to an aircraft's inputs, and to what the simulation can tell a model.
CONTROLS = {
    "elevatorDeflection": "elevator",
    "aileronDeflection": "aileron",
    "rudderDeflection": "rudder",
    "powerLeverAngle": "throttle",
}
_STANDARD = CONTROLS | {
    "trueAirspeed": "airspeed",
    "equivalentAirspeed": "equivalent_airspeed",
    "mach": "mach",
    "machNumber": "mach",
    "dynamicPressure": "dynamic_pressure",
    "airDensity": "density",
    "angleOfAttack": "angle_of_attack",
    "angleOfSideslip": "sideslip",
    "altitudeMsl": "altitude",
    "geLatitude": "latitude_deg",
    "geLongitude": "longitude_deg",
    "eulerAngle_Roll": "roll",
    "eulerAngle_Pitch": "pitch",
    "eulerAngle_Yaw": "heading",
    **{f"bodyAngularRate_{x}": f"{x.lower()}_rate" for x in ("Roll", "Pitch", "Yaw")},
    **{f"{x}BodyRate": f"{x}_rate" for x in ("roll", "pitch", "yaw")},
}
_SIGNALS = {name.lower(): signal for name, signal in _STANDARD.items()}
_UNITS = UNITS | {"elevator": "rad", "aileron": "rad", "rudder": "rad", "throttle": ""}
_ALSO_CALLED = {
    "referencearea": "referencewingarea",
    "lateralreferencelength": "referencewingspan",
    "longitudinalreferencelength": "referencewingchord",
    **{f"bodythrustforce_{x}": f"thrustbodyforce_{x}" for x in "xyz"},
    **{f"bodythrustmoment_{x}": f"thrustbodymoment_{x}" for x in ("roll", "pitch", "yaw")},
}
_KEYS = ("signal", "scale", "value", "steps")


class _Unread(tuple[Any]):
    """A parameter that waits for its variable's unit."""


def _parameters(given: Any) -> dict[str, Any]:
    if not isinstance(given, dict) or len(given) > MAX_NUMBERS:
        raise Refusal(f"this must be a table of up to {MAX_NUMBERS}.\nWrite {{ apOn = 1 }}.")
    bare = number(units.RATIO).read
    for key in (key for key, each in given.items() if isinstance(each, list)):
        raise Refusal("a variable is one number.\nGive one.", key)
    return {k: within(k, bare, x) if type(x) is float else _Unread([x]) for k, x in given.items()}


def _steps(given: Any, read: Reader) -> tuple[Any, ...]:
    pairs: Any = given if isinstance(given, list) and len(given) <= MAX_STEPS else [None]
    if not all(isinstance(each, list) and len(each) == 2 for each in pairs):
        raise Refusal(f'it must list up to {MAX_STEPS} times and changes.\nWrite [[5, "100 ft"]].')
    time = number(units.TIME).read
    return tuple((within(i, time, t), within(i, read.read, x)) for i, (t, x) in enumerate(pairs))


def _parameter(given: Any, variable: Variable) -> Any:
    own = number(variable.dimension)
    if isinstance(given, str) and given.strip().isidentifier():
        given = {"signal": given}
    if not isinstance(given, dict) or given.keys().isdisjoint(_KEYS):
        return own.read(given)
    for key in given.keys() - set(_KEYS):
        raise Refusal(f"unknown key.\n{suggestion(key, _KEYS)}", key)
    if "scale" in given and "signal" not in given:
        raise Refusal("there is no signal to scale.\nAdd one.", "scale")
    readers: dict[str, Any] = {"signal": lambda name: str(name).strip()[:80], "value": own.read}
    readers |= {"scale": number(units.ANY).read, "steps": lambda x: _steps(x, own)}
    return {key: within(key, readers[key], each) for key, each in given.items()}


def _renames(given: Any) -> dict[str, str]:
    if not isinstance(given, dict) or not all(isinstance(each, str) for each in given.values()):
        raise Refusal('this must be a table of names.\nWrite { de = "elevator" }.')
    return {key: each.strip() for key, each in given.items()}


@functools.lru_cache(maxsize=16)
def _failure(document: Document) -> str:
    try:
        checked(document)
    except InputError as error:
        return str(error).replace("\n", " ")
    return ""


def _dimension(unit: str) -> units.Dimension:
    return units.dimension_of(unit) if unit else units.RATIO


class DaveFile(TomlTable):
    daveml: Annotated[Any, Reader(lambda given: from_file(given, read_document), "path")]
    """The DAVE-ML file. Its inputs and outputs are known by their standard names."""
    parameters: Annotated[Any, Reader(_parameters, "named numbers or signals")] = default({})
    """Its other inputs, or any constant: a number in the file's unit, or the name of a signal."""
    outputs: Annotated[Any, Reader(_renames, "named names")] = default({})
    """For each output that has no standard name, what it stands for."""

    @model_validator(mode="after")
    def _in_its_units(self) -> Self:
        read, taken = {}, set[str]()
        for word, each in self.parameters.items():
            variable = within("parameters", within, word, self.document.settable, word)
            if variable.id in taken:
                raise Refusal(
                    "it is given twice, by name and by ID.\nKeep one.", "parameters", word
                )
            taken.add(variable.id)
            if isinstance(each, _Unread):
                each = within("parameters", within, word, _parameter, each[0], variable)
            read[word] = each
        for word in self.outputs:
            within("outputs", within, word, self.document.find, word)
        return self.model_copy(update={"parameters": read})

    @property
    def document(self) -> Document:
        found: Document = self.daveml.content
        return found

    def standard_signal(self, variable: Variable) -> str | None:
        return _SIGNALS.get(variable.name.lower()) or _SIGNALS.get(variable.id.lower())

    def given(self) -> Iterator[tuple[Variable, Any]]:
        """Each variable that is fed, with its parameter or else its standard signal."""
        own = {self.document.settable(word).id: each for word, each in self.parameters.items()}
        for each in self.document.inputs:
            if signal := self.standard_signal(each):
                own.setdefault(each.id, {"signal": signal})
        return ((self.document.variables[key], own[key]) for key in sorted(own))

    def signals(self, key: str) -> dict[str, str]:
        """Those that it takes, each with the key to blame."""
        fed = ((x, each) for x, each in self.given() if isinstance(each, dict) and "signal" in each)
        return {each["signal"]: f"{key}.parameters.{x.name}" for x, each in fed}

    def _size(self, key: str, variable: Variable, unit: str | None, checks: Checks) -> float:
        try:
            return variable.size(units.ANY if unit is None else _dimension(unit))
        except ValueError:
            message = (
                f"'{variable.name}' is in {variable.unit or 'nd'} in {self.daveml.name}, and "
                f"stands for a value in {unit or 'nd'}.\nCorrect its units, or what it stands for."
            )
            raise InputError(checks.worded(key, True, message)) from None

    def _feed(self, key: str, variable: Variable, given: Any, checks: Checks) -> Feed:
        if not isinstance(given, dict):
            return Feed(variable.id, None, None, given)
        signal, gain = given.get("signal"), None
        if signal:
            unit = None if "scale" in given else _UNITS.get(signal.removeprefix("trim_"))
            gain = given.get("scale", 1.0) / self._size(key, variable, unit, checks)
        usual = None if signal else variable.initial
        return Feed(variable.id, signal, gain, given.get("value", usual), given.get("steps", ()))

    def _feeds(self, key: str, checks: Checks) -> tuple[Feed, ...]:
        feeds = tuple(self._feed(f"{key}.daveml", *each, checks) for each in self.given())
        unfed = [x for x in self.document.inputs if all(x.id != feed.variable for feed in feeds)]
        missing = ", ".join(x.name for x in unfed if x.initial is None)
        message = (
            f"nothing gives these inputs of {self.daveml.name} a value: {missing}.\n"
            'Give each a number here, or the name of a signal, such as "mach".'
        )
        checks.refuse(f"{key}.parameters", bool(missing), message)
        stuck = ", ".join(f"{x.name} = {x.initial:g}" for x in unfed)
        message = (
            f"these inputs of {self.daveml.name} keep their initial values: {stuck}. Give each a "
            "number here, or the name of a signal."
        )
        checks.doubt(f"{key}.parameters", bool(stuck), message)
        return feeds

    def roles(self, known: Mapping[str, str]) -> dict[Variable, str]:
        """Of its results, given the names that mean something, and what each stands for."""
        spellings, found = {name.lower(): role for name, role in known.items()}, {}
        for each in (*self.document.last, *self.document.outputs):
            for word in map(str.lower, (each.id, each.name)):
                if role := spellings.get(_ALSO_CALLED.get(word, word)):
                    found[each] = role
        renamed = {
            self.document.find(k): spellings.get(x.lower(), x) for k, x in self.outputs.items()
        }
        return {x: role for x, role in found.items() if role not in renamed.values()} | renamed

    def wired(
        self,
        key: str,
        roles: Mapping[str, str | None],
        checks: Checks,
        also: Mapping[str, str] = {},
    ) -> Wired:
        """`roles` has the unit of each thing that an output may stand for, `also` other names."""
        checks.doubt(f"{key}.daveml", bool(failure := _failure(self.document)), failure)
        known, taken = {role: role for role in roles} | dict(also), []
        fed = [variable for variable, _ in self.given()]
        for variable, role in self.roles(known).items():
            message = (
                f"there is no '{role[:80]}' for it to stand for.\n{suggestion(role[:80], roles)}"
            )
            checks.refuse(f"{key}.outputs.{variable.name}", role not in roles, message)
            # Zero is the same in any unit, and NASA's rocket has moments of zero newtons.
            is_zero = variable.initial == 0.0 and not (variable.is_computed or variable in fed)
            size = None if is_zero else self._size(f"{key}.daveml", variable, roles[role], checks)
            taken.append(Result(role, variable.id, size))
        message = (
            f"no output of {self.daveml.name} has a name that is known here: "
            f"{', '.join(each.name for each in self.document.outputs[:20])}.\n"
            f"Say what each stands for, of: {', '.join(roles)}."
        )
        checks.refuse(f"{key}.outputs", not taken, message)
        return Wired(key, self.document, self._feeds(key, checks), tuple(taken))

    def doubt_unused(self, key: str, file: Wired, checks: Checks) -> None:
        used = {each.variable for each in file.taken}
        unused = ", ".join([x.name for x in self.document.outputs if x.id not in used][:20])
        message = (
            f"these outputs of {self.daveml.name} are not used: {unused}. Say what they stand for."
        )
        checks.doubt(f"{key}.outputs", bool(unused) and not self.outputs, message)
