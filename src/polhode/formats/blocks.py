"""Gathers a table's columns into blocks: the components of one quantity of one source."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from polhode.formats.column_units import scale
from polhode.formats.headers import Meaning, group_named, words_in
from polhode.formats.layout import TableLayout
from polhode.formats.numbers import floats, is_numeric
from polhode.formats.stored import ATTITUDES, GROUP_OF, GROUPS, SENSORS, Column, Roles
from polhode.frames.convention import HOUSE, NED_FRD, Convention
from polhode.logs.log import ELLIPSOID, SEA_LEVEL
from polhode.logs.plausibility import lacks_gravity

# With one of these words in its name, a column is about a quantity, and is not its measurement.
_ASIDE = re.compile(
    r"sigma|s(t?d|dev|tdev|tddev)|var(iance)?|cov(ariance)?|err(or)?|rms|acc(uracy)?|unc(ertainty)?"
    r"|bias|b[agw]|offset|drift|noise|scale|gain|delta|diff|dot|inc(rement)?|integ(ral)?|innov\w*"
    r"|resid\w*|cmd|command(ed)?|sp|setpoint|(ctrl)?target|des(ired)?|dem(and)?|goal|ref(erence)?"
    r"|pid|control(ler)?|rc|stick|wind|air|force|thrust|torque|moment|jerk|min|max|limit|home"
    r"|geoid(al)?|undulation|origin|valid|status|flag|reset|angular|pixel|px|waypoint|wp"
)
_WITHOUT_GRAVITY = {"free", "user", "lin", "dynamic", "net"}
_NOT_IN_BODY = {"world", "global", "earth", "nav", "inertial", "ned", "enu", "nwu", "w"}
_FRAMES = {
    "ned": NED_FRD,
    "frd": NED_FRD,
    "enu": HOUSE,
    "flu": HOUSE,
    "nwu": Convention(world="NWU"),
}
_SEA_LEVEL = re.compile(r"msl|sea|ortho", re.IGNORECASE)
_ELLIPSOID = re.compile(r"ellips|wgs|hae", re.IGNORECASE)
_ABOVE_SOMETHING_ELSE = re.compile(
    r"agl|ground|rel|take.?off|sonar|baro|pres|terrain", re.IGNORECASE
)
_NAMESAKES = {"height": "width", "h": "w", "elevation": "azimuth"}

Parts = dict[str, list[Column]]


@dataclass(eq=False)
class ColumnGroup:
    """`group` is "" for three axes of nothing known, whose roles are then "x", "y" and "z"."""

    group: str
    source: str
    usual: bool
    roles: Roles
    frames: Convention | None = None  # If its names say.
    unordered: Sequence[str] = ()
    rivals: dict[str, list[str]] = field(default_factory=dict)  # Several columns for one role.
    remark: str = ""  # What was assumed of it.
    doubt: str = ""  # Why it cannot be used.

    @property
    def names(self) -> list[str]:
        return [*self.unordered, *(column.name for column in self.roles.values())]

    @property
    def is_ours(self) -> bool:
        return (
            all(role == column.name for role, column in self.roles.items()) and not self.unordered
        )

    @property
    def is_whole(self) -> bool:
        """A position may lack its height."""
        flat = self.group in ("position", "geodetic")
        needed = GROUPS[self.group][: 2 if flat else None] if self.group else "xyz"
        return bool(self.unordered) or self.roles.keys() >= set(needed)


def is_aside(source: str) -> bool:
    """EuRoC's biases are b_w and b_a."""
    return source == "b" or any(map(_ASIDE.fullmatch, words_in(source)))


def height_datum(name: str) -> str:
    return ELLIPSOID if _ELLIPSOID.search(name) else SEA_LEVEL * bool(_SEA_LEVEL.search(name))


def blocks_in(
    table: pa.Table, meanings: Mapping[str, Meaning], layout: TableLayout
) -> list[ColumnGroup]:
    implied, meanings = layout.units, _without_namesakes(table, meanings)
    claims = _claims(meanings)
    blocks = [
        block
        for (source, group, usual), parts in claims.items()
        if (block := _block(group, source, usual, parts))
    ]
    _complete(blocks, meanings)
    blocks = [block for block in blocks if block.usual or (block.is_whole and not block.rivals)]
    for block in blocks:
        if not layout.spanned:
            _heed_source(block)
        for role, column in block.roles.items():
            unit = implied.get(role, implied.get(block.group, "") * (role != "altitude"))
            block.roles[role] = column._replace(unit=column.unit or unit)
    # A reference or a command is taken only under a usual name, and if there is nothing else.
    measured = {block for block in blocks if layout.spanned or not _is_of_another(block)}
    groups = {block.group for block in measured}
    blocks = [b for b in blocks if b in measured or (b.usual and b.group not in groups)]
    _tell_free_acceleration(table, blocks)
    return blocks


def _without_namesakes(table: pa.Table, meanings: Mapping[str, Meaning]) -> dict[str, Meaning]:
    """A height beside a width is a size, and an elevation beside an azimuth is an angle."""
    words = {word for name in table.column_names for word in words_in(name[-200:])}
    others = {word for word, sign in _NAMESAKES.items() if sign in words}
    if any(each.group == "latitude" for each in meanings.values()):
        others -= {"height", "h"}
    return {
        name: each
        for name, each in meanings.items()
        if each.group != "altitude" or not others & set(words_in(name))
    }


def _claims(meanings: Mapping[str, Meaning]) -> dict[tuple[str, str, bool], Parts]:
    """By source, group, and whether the names are usual."""
    claims: dict[tuple[str, str, bool], Parts] = defaultdict(lambda: defaultdict(list))
    for name, (group, part, source, unit, usual) in meanings.items():
        if group in GROUP_OF and group != "altitude":
            group, part = GROUP_OF[group], group
        if group in GROUPS or not group:
            claims[source, group, usual][part].append(Column(name, unit))
    moving = {s for (s, g, _), parts in claims.items() if g and g not in SENSORS and len(parts) > 2}
    for source, _, usual in [key for key in claims if not key[1]]:
        bare = claims[source, "", usual]
        is_placed = any(key[:2] == (source, "position") for key in claims)
        if "w" in bare and not any(key[:2] == (source, "wxyz") for key in claims):
            group = "wxyz" if len(bare) == 4 else "position" * usual
        else:
            group = "position" * (
                usual or ((source in moving or source.lower() in _FRAMES) and not is_placed)
            )
        for part in "wxyz"[group != "wxyz" :] if group else ():
            claims[source, group, usual][part][:0] = bare.pop(part, [])
    for source, group, _ in [key for key in claims if not key[2]]:
        plain = claims.get((source, group, True))
        if plain and not any(plain.get(part) for part in claims[source, group, False]):
            plain |= claims.pop((source, group, False))
    return {key: {p: c for p, c in parts.items() if c} for key, parts in claims.items()}


def _block(group: str, source: str, usual: bool, parts: Parts) -> ColumnGroup | None:
    numbered = [parts.pop(str(index)) for index in range(5) if str(index) in parts]
    frames = None
    if group == "wxyz":
        if "w" not in parts and len(numbered) == 4:
            return ColumnGroup(
                group, source, usual, {}, unordered=[each[0].name for each in numbered]
            )
        if "w" not in parts:  # Three are angles of some kind.
            group, usual = "", False
    elif len(numbered) == 3:  # The entries of an array, counted from 0 or from 1.
        for axis, columns in zip("xyz", numbered, strict=True):
            parts[axis] = parts.get(axis, []) + columns
    if parts.keys() >= {"E", "N"}:
        frames = NED_FRD if "D" in parts and "U" not in parts else HOUSE
    for letter, axis in zip("NED" if frames == NED_FRD else "ENU", "xyz", strict=True):
        if letter in parts and (frames or usual):
            parts[axis] = parts.get(axis, []) + parts.pop(letter)
    roles = dict(zip("wxyz"[group != "wxyz" :], GROUPS.get(group, "xyz"), strict=False))
    found = {
        roles.get(part, part): columns for part, columns in parts.items() if part not in "ENUD"
    }
    found.pop("w", None)
    # Our own name for a role settles any rivalry.
    found = {role: [c for c in found[role] if c.name == role] or found[role] for role in found}
    order = [*GROUPS.get(group, "xyz")]
    chosen = {role: found[role][0] for role in sorted(found, key=order.index)}
    if frames and any(column.name == role for role, column in chosen.items()):
        frames = None
    rivals = {role: [c.name for c in columns] for role, columns in found.items() if columns[1:]}
    return ColumnGroup(group, source, usual, chosen, frames, rivals=rivals) if chosen else None


def _complete(blocks: list[ColumnGroup], meanings: Mapping[str, Meaning]) -> None:
    """With a heading for a yaw, and an altitude for a height."""
    headings, altitudes = (_Spares(meanings, group) for group in ("heading", "altitude"))
    has_places = any(block.group == "geodetic" and block.is_whole for block in blocks)
    lent = False
    for block in blocks:
        if block.group == "euler" and block.roles.keys() == {"roll", "pitch"}:
            if len(own := headings.nearest(block.source)) == 1:
                block.roles["yaw"], block.frames = own[0], NED_FRD
            continue
        role = {"geodetic": "altitude", "position": "pz"}.get(block.group)
        is_level = role == "altitude" or block.frames == HOUSE or not has_places
        if not (role and role not in block.roles and block.is_whole and is_level):
            continue
        if best := altitudes.nearest(block.source):
            block.roles[role], lent = best[0], True
            is_usual = meanings[best[0].name].usual
            if role == "pz" or (not is_usual and _ABOVE_SOMETHING_ELSE.search(best[0].name)):
                block.remark = f"its height is {best[0].name}"
            elif best[1:] and is_usual:
                block.rivals[role] = [each.name for each in best]
    spare = [each for each in altitudes.nearest("") if meanings[each.name].usual]
    if spare and not (has_places or lent):
        blocks.append(ColumnGroup("geodetic", "", True, {"altitude": spare[0]}))


class _Spares:
    """The lone columns of one kind, for the blocks that lack one."""

    def __init__(self, meanings: Mapping[str, Meaning], group: str) -> None:
        merits = {}
        for name, each in meanings.items():
            if each.group == group and (each.usual or not is_aside(each.source)):
                absolute = not _ABOVE_SOMETHING_ELSE.search(name)
                is_named = bool(height_datum(name)) or "alt" in name.lower() or not each.source
                merit = name == group, each.usual, absolute, "alt" in name.lower(), is_named
                merits[Column(name, each.unit)] = merit
        own: dict[str, list[Column]] = defaultdict(list)
        for column in merits:
            for key in {"", source := meanings[column.name].source, source.partition(" ")[0]}:
                own[key].append(column)
        most = {key: max(map(merits.__getitem__, columns)) for key, columns in own.items()}
        self._best = {key: [c for c in own[key] if merits[c] == most[key]] for key in own}

    def nearest(self, source: str) -> list[Column]:
        """The best of that source's, or else of all."""
        return self._best.get(source) or self._best.get("", [])


def _regroup(block: ColumnGroup, group: str, said_by: set[str]) -> None:
    """`said_by` are the words of its source that tell the group, and so not whose it is."""
    old, new = (GROUPS.get(each, "xyz") for each in (block.group, group))
    block.roles = {new[list(old).index(role)]: column for role, column in block.roles.items()}
    block.group = group
    for word in said_by:
        block.source = re.sub(rf"(?i)[ _./]*(?<![a-z]){word}(?![a-z])", "", block.source).strip(
            " _"
        )


def _heed_source(block: ColumnGroup) -> None:
    """Words beside the stem may name its axes, or show that it is something else."""
    words, group = set(words_in(block.source)), block.group
    if group == "accel" and words & _WITHOUT_GRAVITY and not words & _NOT_IN_BODY:
        _regroup(block, "free_accel", _WITHOUT_GRAVITY)
    elif (
        group == "accel"
        and words & {"gravity", "gravitational"}
        and not words & {"with", "including"}
    ):
        _regroup(block, "gravity", {"gravity", "gravitational"})
    elif not block.usual:
        _heed_frame(block, words)


def _heed_frame(block: ColumnGroup, words: set[str]) -> None:
    group, named = block.group, next((_FRAMES[word] for word in _FRAMES if word in words), None)
    in_body, in_world = words & {"body", "b", "frd", "flu"}, words & _NOT_IN_BODY
    if words >= {"ib", "b"}:  # As in ω_ib_b, of the body against inertial space, in its own axes.
        in_world = set()
    if group in ATTITUDES:
        is_local = not words & {"ecef", "eci", "inv", "inverse", "optical"}
        if not is_local or re.search(r"(?i)(to|2).?b(ody)?(?![a-z])", block.source):
            block.doubt = "their name speaks of another frame or direction"
        block.frames = block.frames or named
    elif group in ("position", "velocity") and "ecef" in words:
        _regroup(block, "ecef" if group == "position" else "ecef_velocity", {"ecef"})
    elif group == "velocity" and in_body:
        _regroup(block, "body_velocity", in_body)
        block.frames = named
    elif group in ("position", "velocity"):
        block.frames = block.frames or named
        block.doubt = "their name speaks of another frame" * bool(words & {"eci", "frd", "flu"})
    elif group in ("angular_velocity", *SENSORS) and words & {"ecef", "eci"}:
        block.doubt = "their name speaks of another frame"
    elif group == "angular_velocity" and in_world - {"inertial"}:
        block.frames = replace(named or HOUSE, rate_axes="world")
    elif group in ("angular_velocity", *SENSORS):
        block.frames = named
        block.doubt = "they are not in body axes" * bool(in_world - {"inertial"})
        if group == "angular_velocity" and "roll" in block.names[0].lower() and not in_body:
            block.remark = f"{', '.join(block.names)} are taken as body rates, not Euler angles'"


def _is_of_another(block: ColumnGroup) -> bool:
    """Such as a car's accel_lat and accel_long, or the rate of a roll."""
    others = set(map(group_named, words_in(block.source))) - {None, "wxyz", "euler", "position"}
    source = re.sub("(?i)angular", "", block.source) if block.group == "gyro" else block.source
    return is_aside(source) or (block.group in ("geodetic", "euler") and bool(others))


def _tell_free_acceleration(table: pa.Table, blocks: list[ColumnGroup]) -> None:
    """ROS's "linear acceleration" has gravity in it and a phone's has not. The numbers decide."""
    readings = [block for block in blocks if block.group == "accel" and block.is_whole]

    def is_free(block: ColumnGroup) -> bool:
        try:
            factors = [scale(column.unit, "ax") for column in block.roles.values()]
        except ValueError:
            return False
        if not all(is_numeric(table[name]) for name in block.names):
            return False
        numbers = np.array([floats(table[name]) for name in block.names]).T * factors
        return lacks_gravity(numbers, in_si=bool(block.roles["ax"].unit))

    doubtful = [b for b in readings if readings[1:] or "linear" in words_in(b.source)]
    free = [block for block in doubtful if is_free(block)]
    for block in free:
        if len(free) < len(readings) or "linear" in words_in(block.source):
            _regroup(block, "free_accel", {"linear"})
