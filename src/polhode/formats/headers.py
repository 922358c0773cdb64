"""Finds what one column is from its name and its unit."""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polhode import units
from polhode.formats.column_units import DIMENSIONS, is_usual
from polhode.formats.stored import GROUPS
from polhode.units import dimensions_of

# The names of a vector or a quaternion, in lower case with no separators, without the axis. The
# first are the usual ones, and the second those that also need the table around them to fit.
_STEMS = {
    "position": (
        "p|t|pos|position|trans|translation|prsr|xyz",
        "loc|location|displacement|coord(?:inate)?s?|baseline",
    ),
    "velocity": ("v|vel|velocity|vrsr", "speed|lin(?:ear)?vel(?:ocity)?"),
    "body_velocity": ("", "twistlinear"),
    "wxyz": (
        "q|quat|quaternion|ori|orient|orientation|att|attitude|qrs",
        "r|rot|rotation|quaternions",
    ),
    "euler": ("", "euler|(?:euler)?angles?"),
    "rotation_vector": ("", "rotvec|rotationvector"),
    "angular_velocity": (
        "w|omega|angvel|angularvelocity|angularrate|(?:body|rotation)?rate|wrss",
        "twistangular|angular(?:vel|speed)|angrate|rot(?:vel|rate)|rates",
    ),
    "gyro": ("g|gyro?|gyroscope", "gy"),
    "accel": ("a|acc(?:el)?|accelerometer|acceleration|specificforce|arss", "gf|gforce|accl"),
    "gravity": ("", "grav|gravity"),
    "magnetometer": ("m|mag|magnet|magnetometer|magneticfield", "magn|magnetic|magfield|compass"),
    "ecef": ("", "ecef"),
}
# What a usual name may have in front of its stem.
_USUAL_PREFIX = "imu|raw|sensor|body|opt|gt|ref|linear"
_WHOLE_NAMES = {
    "t": (
        "ts?|(?:date|elapsed|unix|utc)?times?|(?:time|header)?stamps?|date|epoch|utc|secs?",
        "(?:gps|i)?(?:tow|sow|(?:time|sec(?:ond)?s)ofweek)|gpst|gpssec(?:ond)?s?|clock|elapsed"
        "|secondselapsed|seconds?|millis|micros|[mu]s|(?:milli|micro)seconds",
    ),
    "run": ("run", ""),
    "nanoseconds": ("(?:header|time)?(?:stamp)?(?:nanosec|nsec)s?", ""),
    "week": ("", "(?:gps)?(?:week|wk|wn)(?:number|num|no)?"),
    **{part: ("", f"(?:utc|gps)?{part}s?") for part in ("year", "month", "day", "hour")},
    "minute": ("", "(?:utc|gps)?min(?:utes?)?"),
    "counter": ("", "(?:frame|sample|packet)(?:counter|count|number|no|index)?|counter"),
    "latitude": ("lat|latitude", ""),
    "longitude": ("lon|lng|long|longitude", ""),
    "altitude": ("alt|altitude|altitudemsl|height", "elevation|ele|[ah]?msl|hae|hell|hsl|depth|h"),
    "latitude_side": ("", "ns|nors|northsouth|lat(?:itude)?(?:dir|direction|hem|hemisphere|ref)"),
    "longitude_side": (
        "",
        "ew|eorw|eastwest|(?:long?|longitude)(?:dir|direction|hem|hemisphere|ref)",
    ),
    "fix": ("", "(?:gps|gnss)?fix(?:type|quality)?"),
    "eph": ("", "eph|h(?:or|oriz|orizontal)?acc(?:uracy)?|accuracy"),
    "epv": ("", "epv|v(?:er|ert|ertical)?acc(?:uracy)?"),
    **{
        role: (f"(?:euler|eulerangle)?{role}", letter)
        for role, letter in zip(GROUPS["euler"], ("phi|bank", "theta", "psi"), strict=True)
    },
    "heading": ("", "(?:compass|true)?(?:heading|hdg)|azimuth"),
    **{role: (role, f"(?:mat|matrix|dcm|rot){role[1:]}") for role in GROUPS["matrix"]},
}
# Too short or too common to be looked for inside a longer name.
_ONLY_ALONE = re.compile(
    r"ts?|secs?|seconds?|[mun]s|run|min|days?|years?|months?|hours?|ew|ele|counter|accuracy|sample"
    r"|frame|fix|depth|h|bank|azimuth"
)
_DIRECTIONS = {"east": "E", "north": "N", "up": "U", "down": "D"}
_AXIS = r"[wxyz]|[nedu]|(?:east|north|up|down)(?:ing|ward)?|vertical|roll|pitch|yaw|0?[0-4]"
_OF_UNIT = {
    units.LENGTH: "position",
    units.SPEED: "velocity",
    units.ANGULAR_RATE: "gyro",
    units.ACCELERATION: "accel",
    units.FLUX_DENSITY: "magnetometer",
}
# The steps of a ROS message's path, which say nothing of whose quantity it is.
_STRUCTURE = {"pose", "twist", "transform", "header", "field", "vector", "point", "of", "launch"}

_BRACKETED = re.compile(r"(.*?)\s*[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]\s*")
_NO_UNIT = re.compile(r"(?i)\d+|[wxyz]|wgs.?84|hae|a?msl|agl|ellipsoid")  # Though in brackets.
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[°µμ]\w*")
_PREFIXED = re.compile(r"[munk][A-Z]")  # As uT and mG are, which look like two words.
_LONGEST_SPAN, _LAST_WORDS = 5, 12


def _alternatives(table: dict[str, tuple[str, str]], tiers: int = 2) -> str:
    spellings = {key: "|".join(filter(None, both[:tiers])) for key, both in table.items()}
    return "|".join(f"(?P<{key}>{pattern})" for key, pattern in spellings.items() if pattern)


_WHOLE, _STEM = re.compile(_alternatives(_WHOLE_NAMES)), re.compile(_alternatives(_STEMS))
_USUAL_STEM = f"(?:{_USUAL_PREFIX})?(?:{'|'.join(usual for usual, _ in _STEMS.values() if usual)})"
_USUAL = re.compile(
    f"{_alternatives(_WHOLE_NAMES, 1)}|{_USUAL_STEM}[wxyz0-4]|[wxyz](?:{_USUAL_STEM})?"
    f"|{'|'.join(_DIRECTIONS)}"
)


class Word(NamedTuple):
    text: str  # In lower case.
    start: int
    end: int


class Header(NamedTuple):
    text: str  # Without a unit in brackets.
    words: tuple[Word, ...]  # Without those of a unit.
    unit: str
    unit_words: tuple[Word, ...] = ()

    @staticmethod
    def of(text: str) -> "Header":
        text, unit = unicodedata.normalize("NFKC", text[-200:]).strip("#% \t\"'"), ""
        match = _BRACKETED.fullmatch(text)
        if match and not _NO_UNIT.fullmatch(match[2]):
            text, unit = match[1], re.sub(r"(?i)^(?:gps|utc|unix) ", "", match[2].strip(" \u200b"))
        words = tuple(Word(each[0].lower(), *each.span()) for each in _WORDS.finditer(text))
        for size, after in () if unit else ((s, a) for s in (3, 2, 1) for a in (1, 0)):
            if (start := len(words) - after - size) > 0:
                inside = words[start : start + size]
                spelled = "/".join(word.text for word in inside).replace("/2", "2")
                if size == 2 and _PREFIXED.fullmatch(text, inside[0].start, inside[1].end):
                    spelled = spelled.replace("/", "")
                if is_usual(spelled):
                    return Header(text, words[:start] + words[start + size :], spelled, inside)
        return Header(text, words, unit)

    @property
    def name(self) -> str:
        """In lower case, with no separators. Of a path like pose.position.x, the last two steps."""
        path = re.match(r".*\.(?=[^.]+\.[^.]+$)|field\.", self.text)
        return "".join(
            word.text for word in self.words if word.start >= (path.end() if path else 0)
        )

    def without(self, taken: Sequence[Word]) -> str:
        """What the name says besides these words, as it is written."""
        text = self.text
        for word in (*taken, *self.unit_words, *(w for w in self.words if w.text in _STRUCTURE)):
            text = text[: word.start] + "\0" * (word.end - word.start) + text[word.end :]
        first, *pieces = text.split("\0")
        pieces = [first.rstrip(" _./:-[]()"), *(piece.strip(" _./:-[]()") for piece in pieces)]
        return " ".join(filter(None, pieces)).lstrip("_")


class Meaning(NamedTuple):
    """`group` is one of `GROUPS`, a key of `_WHOLE_NAMES`, or "" for an axis of nothing known."""

    group: str
    part: str  # "w" to "z", "0" to "4", "E", "N", "U" or "D". Empty for a whole name.
    source: str  # The rest of the name, such as a topic: whose quantity it is.
    unit: str
    usual: bool


def words_in(text: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(text)]


def group_named(text: str) -> str | None:
    """The vector that a text is the name of, such as "Angular velocity"."""
    match = _STEM.fullmatch(joined := "".join(words_in(text)))
    return match.lastgroup if match and len(joined) > 2 else None


@functools.lru_cache(maxsize=16_384)
def meaning(label: str) -> Meaning | None:
    header = Header.of(label)
    name, unit, words = header.name, header.unit, header.words[-_LAST_WORDS:]
    usual = bool(_USUAL.fullmatch(name))
    is_timed = units.TIME in dimensions_of(unit)
    if name in ("p", "q", "r") and units.ANGULAR_RATE in dimensions_of(unit or "rad/s"):
        return Meaning("angular_velocity", "xyz"["pqr".index(name)], "", unit, False)
    if name == "depth":
        unit = f"-1 × {unit or 'm'}"
    if match := _WHOLE.fullmatch("".join(word.text for word in words)):
        if match.lastgroup == "t" and " " in unit and " × " not in unit:
            return None  # Words in brackets are a remark.
        return Meaning(
            str(match.lastgroup),
            "",
            "",
            unit or _implied(name),
            usual or (is_timed and "time" in name),
        )
    if "time" in name and is_timed:
        return Meaning("t", "", header.without([w for w in words if "time" in w.text]), unit, True)
    if found := max(_vectors(words), key=lambda each: each[0], default=None):
        (_, length, _), group, part, taken = found
        stem = "".join(word.text for word in taken)
        unit = unit or "g" * stem.startswith("gf")
        dimensions = dimensions_of(unit)
        if dimensions and DIMENSIONS.get(GROUPS[group][0]) not in dimensions:
            by_unit = _OF_UNIT.get(dimensions[0], "")
            if group == "wxyz" or (length == 1 and by_unit in ("gyro", "accel", "magnetometer")):
                return Meaning(by_unit, part, header.without(taken), unit, False)
        if not part.isdigit() or group == "wxyz" or length > 2:
            return Meaning(group, part, header.without(taken), unit, usual)
    for start, stop in _spans(len(words)):
        joined = "".join(word.text for word in words[start:stop])
        if (match := _WHOLE.fullmatch(joined)) and (usual or not _ONLY_ALONE.fullmatch(joined)):
            source = header.without(words[start:stop])
            return Meaning(str(match.lastgroup), "", source, unit or _implied(joined), usual)
    clock = Meaning("t", "", header.text, unit, False) if is_timed else None
    # X[s] is a plot's time axis, but the ms of imu_x_ms may be m/s.
    return clock if clock and not header.unit_words else _bare_axis(header, usual) or clock


def _implied(name: str) -> str:
    """The unit of a clock that is named for it."""
    spelled = {"millis": "ms", "micros": "us", "milliseconds": "ms", "microseconds": "us"}
    return spelled.get(name, name * (name in ("ms", "us")))


def _spans(count: int) -> Iterator[tuple[int, int]]:
    """The longer first, and then the later."""
    for size in range(min(count, _LONGEST_SPAN), 0, -1):
        yield from ((start, start + size) for start in range(count - size, -1, -1))


def _part(group: str, axis: str) -> str:
    """Empty if the group has no such axis."""
    if axis.isdigit():
        return axis[-1]
    if axis in ("roll", "pitch", "yaw"):
        turns = group in ("gyro", "angular_velocity")
        return "xyz"[GROUPS["euler"].index(axis)] * turns
    if axis in "wxyz":
        return axis * (axis != "w" or group == "wxyz")
    return ("U" if axis == "vertical" else axis[0].upper()) * (group in ("position", "velocity"))


@functools.lru_cache(maxsize=16_384)
def _splits(joined: str) -> tuple[tuple[str, str, str], ...]:
    """The ways to read a text as a stem and an axis, in either order: each with its group."""
    if joined == "pose":  # No position to the east.
        return ()
    halves = [(joined[:cut], joined[cut:]) for cut in range(1, len(joined))]
    ways = [*halves, *((b, a) for a, b in halves if not a.isdigit() and a not in "nedu")]
    matches = ((_STEM.fullmatch(stem), axis) for stem, axis in ways if re.fullmatch(_AXIS, axis))
    return tuple((str(match.lastgroup), match[0], axis) for match, axis in matches if match)


def _vectors(
    words: Sequence[Word],
) -> Iterator[tuple[tuple[bool, int, int], str, str, Sequence[Word]]]:
    """Each reading as a vector's component: its merit, group, part, and the words that say so."""
    axes = [word for word in words if re.fullmatch(_AXIS, word.text) and not word.text.isdigit()]
    for start, stop in _spans(len(words)):
        span = words[start:stop]
        joined = "".join(word.text for word in span)[:40]
        readings = [(*each, span) for each in _splits(joined)]
        if len(joined) > 2 and (match := _STEM.fullmatch(joined)):  # Its axis may stand apart.
            apart = (axis for axis in axes if axis not in span)
            readings += [(str(match.lastgroup), joined, a.text, (*span, a)) for a in apart]
        for group, stem, axis, taken in readings:
            if (part := _part(group, axis)) and not (stem == "t" and part in "ENUD"):
                last = max(word.end for word in taken)
                yield (not part.isdigit(), len(stem), last), group, part, taken


def _bare_axis(header: Header, usual: bool) -> Meaning | None:
    """An axis with no known stem. Its unit may say what it is of."""
    dimensions = dimensions_of(header.unit)
    if len(header.unit) == 1 and any(w.end <= header.words[-1].start for w in header.unit_words):
        dimensions = ()  # The g of imu_g_x may as well be a gyro.
    group = _OF_UNIT.get(dimensions[0], "") if dimensions else ""
    for word in reversed(header.words[-2:]):
        if len(word.text) == 2 and word.text[1] in "xyz" and word is header.words[-1]:  # As in Bx.
            word = Word(word.text[1], word.start + 1, word.end)
        if word.text in ("w", "x", "y", "z"):
            plain = usual and group in ("", "position")
            return Meaning(group, word.text, header.without([word]), header.unit, plain)
        named = len(word.text) > 1 or group in ("position", "velocity")
        if named and re.fullmatch(_AXIS, word.text) and _part("position", word.text).isalpha():
            group = group or "position"
            if group in ("position", "velocity"):
                part = _part(group, word.text)
                return Meaning(group, part, header.without([word]), header.unit, usual)
    return None


def usual_names(names: Sequence[str]) -> int:
    """How many of them are usual names of different things."""
    return len({each[:2] for each in map(meaning, names) if each and each.usual})
