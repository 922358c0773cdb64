"""How compiled flight code describes its structs, and the reader of that description.

The compiler works out each offset, so the description stays true when the C is edited by hand.
"""

import ctypes
import hashlib
import os
import random
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polhode.errors import suggestion
from polhode.jit.foreign import C_TYPES, WIDTHS

MOST_BYTES = 1 << 15  # Of a struct.
STRUCTS = ("state", "in", "out")  # In the order of the step's arguments.

_LARGEST_FILE, _MOST_FIELDS, _NAME_BYTES = 1 << 28, 4096, 80
_TRIED = 64  # Steps, in a search for memory outside the state.
_TAG = "polhode interface 1: name={name} real={real} axes={axes} period={period!r}"
_TAGS = re.compile(
    rb"polhode interface 1: name=(\w+) real=(float|double) axes=(enu|ned) period=([0-9.e+-]+)\0"
)
_DESCRIPTION = """\
/* By this a scenario flies the compiled library as its controller. Firmware does not need it.
 * If you add a field to the inputs, the outputs or the gains, add its line here.
 */
#if defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
typedef struct {{
    char name[{name_bytes}];
    uint32_t offset, bytes;
}} {name}_field;

#ifdef __cplusplus
extern "C" {{
#endif
extern const char {name}_interface[];
extern const {name}_field {name}_fields[];
#ifdef __cplusplus
}}
#endif

#define POLHODE_FIELD(part, member) \\
    {{#part "." #member, offsetof({name}_##part, member), sizeof((({name}_##part *)0)->member)}}

const char {name}_interface[] =
    "{tag}";
const {name}_field {name}_fields[] = {{
{rows}
    {{"", 0, 0}}
}};
#endif"""
_REBUILD = "Build it from the C that `polhode export` writes: cc -O2 -shared -fPIC NAME.c -lm."


def description(
    name: str, real: str, axes: str, period: float, members: Mapping[str, Iterable[str]]
) -> str:
    """In C. `members` has those of each of `STRUCTS` that a scenario may reach."""
    rows = [f'    {{"{part}", 0, sizeof({name}_{part})}},' for part in STRUCTS]
    rows += [f"    POLHODE_FIELD({part}, {x})," for part in STRUCTS for x in members[part]]
    tag = _TAG.format(name=name, real=real, axes=axes, period=period)
    return _DESCRIPTION.format(name=name, name_bytes=_NAME_BYTES, tag=tag, rows="\n".join(rows))


@dataclass(frozen=True)
class FlightLibrary:
    """One that is loaded into this process."""

    name: str
    digest: str  # Of its file.
    letter: str  # Of its numbers: "f" or "d".
    axes: str
    period: float
    sizes: tuple[int, int, int]  # Of `STRUCTS`, in bytes.
    fields: tuple[tuple[str, int, int], ...]  # Such as "in.gyro", its offset and its numbers.
    step: int  # That function's address.
    first_state: bytes  # After `init`.

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process, such as a cluster's worker, loads the same bytes for itself."""
        return _loaded, (_CONTENTS[self.digest], self.name)

    def members(self, prefix: str) -> dict[str, tuple[int, int]]:
        """The offset and the length of each field whose name starts so."""
        each = ((name, (offset, length)) for name, offset, length in self.fields)
        return {name.removeprefix(prefix): at for name, at in each if name.startswith(prefix)}


class _Field(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * _NAME_BYTES),
        ("offset", ctypes.c_uint32),
        ("bytes", ctypes.c_uint32),
    )


_LOADED: dict[tuple[str, str], FlightLibrary] = {}  # A library is never unloaded.
_CONTENTS: dict[str, bytes] = {}  # Of their files, by digest.


def read(path: Path, name: str | None = None) -> FlightLibrary:
    """`name` picks one of several exports in the file. It raises `ValueError`."""
    if not path.is_file():
        raise ValueError(f"there is no file {path}.\nPaths start from the scenario's folder.")
    if path.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"{path} is over {_LARGEST_FILE >> 20} MB, the limit.\n{_REBUILD}")
    if not (tags := _tags_in(content := path.read_bytes())):
        raise ValueError(f"{path} is no compiled library of an exported scenario.\n{_REBUILD}")
    if name not in tags and (name or len(tags) > 1):
        cause = f"has no export '{name}'" if name else "has several exports, and needs control.name"
        raise ValueError(f"{path} {cause}.\n{suggestion(name or '', tags)}")
    try:
        return _loaded(content, name or next(iter(tags)))
    except OSError as error:
        cause = str(error).rpartition(".dll: ")[2]
        remedy = "Link it with what defines that." if "undefined symbol" in cause else _REBUILD
        raise ValueError(f"{path} could not be loaded: {cause}.\n{remedy}") from None


def _tags_in(content: bytes) -> dict[str, list[str]]:
    return {found[0].decode(): [x.decode() for x in found[1:]] for found in _TAGS.findall(content)}


def _loaded(content: bytes, name: str) -> FlightLibrary:
    if (key := (digest := hashlib.sha256(content).hexdigest(), name)) not in _LOADED:
        _LOADED[key] = _described(_opened(content, digest), name, digest, *_tags_in(content)[name])
        _CONTENTS[digest] = content
    return _LOADED[key]


def _opened(content: bytes, digest: str) -> ctypes.CDLL:
    """As a copy, since the system would hand back an earlier build that had the same path."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (copy := Path(folder, f"{digest}.dll")).write_bytes(content)
        return ctypes.CDLL(os.fspath(copy))


def _described(
    library: ctypes.CDLL, name: str, digest: str, real: str, axes: str, period: str
) -> FlightLibrary:
    for symbol in (f"{name}_{each}" for each in ("fields", "init", "step")):
        if not hasattr(library, symbol):
            raise ValueError(f"it does not show {symbol}.\nBuild it with -fvisibility=default.")
    letter, table = real[0], ctypes.pointer(_Field.in_dll(library, f"{name}_fields"))
    width = WIDTHS[letter]
    rows: dict[str, tuple[int, int]] = {}
    while len(rows) < _MOST_FIELDS and (row := table[len(rows)]).name:
        if (field := row.name.decode("latin-1")) in rows:
            raise ValueError(f"{name}_fields lists {field} twice.\nKeep one.")
        rows[field] = row.offset, row.bytes
    sizes = {part: rows.pop(part, (0, 0))[1] for part in STRUCTS}
    for part in (part for part, size in sizes.items() if not 0 < size <= MOST_BYTES):
        raise ValueError(
            f"{name}_{part} has {sizes[part]:,} bytes.\nIt must have from 1 to {MOST_BYTES:,}."
        )
    for field, (offset, size) in rows.items():
        if offset % width or size % width or offset + size > sizes.get(field.split(".")[0], 0):
            raise ValueError(f"{field} of {name} is not made of {real}s.\nDeclare it as {real}.")
    init, step = library[f"{name}_init"], library[f"{name}_step"]
    init.restype = None
    fields = tuple((field, offset, size // width) for field, (offset, size) in rows.items())
    first = _first_state(init, step, [*sizes.values()], C_TYPES[letter])
    address = ctypes.cast(step, ctypes.c_void_p).value or 0
    shape = sizes["state"], sizes["in"], sizes["out"]
    return FlightLibrary(name, digest, letter, axes, float(period), shape, fields, address, first)


def _first_state(init: Any, step: Any, sizes: Sequence[int], number: Any) -> bytes:
    """Many runs share the library, so two that are stepped in turn must not notice each other."""
    runs = [[(number * (size // ctypes.sizeof(number) + 1))() for size in sizes] for _ in range(2)]
    for state, _, _ in runs:
        init(state)
    first, is_alike, chance = bytes(runs[0][0]), True, random.Random(0)
    for _ in range(_TRIED):
        is_alike &= [*map(bytes, runs[0])] == [*map(bytes, runs[1])]
        given = [chance.uniform(-1.0, 1.0) for _ in runs[0][1]]
        for state, inputs, outputs in runs:
            inputs[:] = given
            step(state, inputs, outputs)
    if not is_alike:
        raise ValueError(
            "two runs of it with the same inputs come out differently.\nKeep all that it remembers "
            "in its state struct: no static or global variable, and no pointer."
        )
    return first[: -(-sizes[0] // 4) * 4]
