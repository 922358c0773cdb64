"""The table of formats."""

import pkgutil
import re
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

from polhode.errors import InputError, suggestion
from polhode.formats import (
    aem,
    aem_writer,
    arrays,
    colmap,
    crazyflie,
    dataflash,
    folders,
    g2o,
    gpx,
    nmea,
    parquet,
    ros,
    rtklib,
    stk,
    tables,
    tabular,
    tlog,
    ulog,
)
from polhode.formats.motors import Motors
from polhode.formats.stored import Candidate, File
from polhode.jit.threads import Progress

Test = Callable[[File], bool]


class Format(NamedTuple):
    candidates: Callable[[File], list[Candidate]]
    recognises: Test | None = None
    write: Callable[[Any, BinaryIO, Progress | None], None] | None = None
    suffix: str = ""  # That picks it for writing.
    motors: Callable[[File], Motors | None] | None = None


def _later(name: str) -> Callable[..., Any]:
    """A function whose module is slow to import."""
    return lambda *arguments: pkgutil.resolve_name(f"polhode.formats.{name}")(*arguments)


def _starts(*magic: bytes) -> Test:
    return lambda file: file.start.startswith(magic)


def _says(pattern: str) -> Test:
    return lambda file: bool(re.search(pattern, file.text, re.IGNORECASE))


def _unless_told(test: Test) -> Test:
    """Such a file is also a table, and is read as one if the user names its columns."""
    return lambda file: file.columns is None and test(file)


def _in_folder(file: File) -> list[Candidate]:
    folder = file if file.path.is_dir() else folders.unpacked(file)
    if (folder.path / "metadata.yaml").exists():
        return ros.candidates(folder)

    def read(member: File) -> list[Candidate]:
        if (format := format_of(member)) == "folder":
            raise member.refuse("it is an archive inside another. Unpack it.")
        return FORMATS[format].candidates(member)

    return folders.candidates(folder, read)


# Tables of text come last, and tell themselves apart by their columns.
FORMATS = {
    "parquet": Format(parquet.candidates, _starts(b"PAR1"), parquet.write, ".parquet"),
    "npz": Format(arrays.npz_candidates, arrays.has_arrays),
    "folder": Format(_in_folder, _starts(b"PK\x03\x04", b"PK\x05\x06")),
    "mat": Format(arrays.mat_candidates, _starts(b"MATLAB")),
    "hdf5": Format(arrays.hdf5_candidates, _starts(b"\x89HDF")),
    "ulog": Format(ulog.candidates, _starts(b"ULog\x01\x12\x35"), motors=ulog.motors_in),
    "dataflash": Format(
        dataflash.candidates,
        _starts(dataflash.MAGIC, b"FMT, 128", b"FMT,128"),
        motors=dataflash.motors_in,
    ),
    "rosbag": Format(ros.candidates, _starts(*ros.SUFFIXES), _later("ros_writer:write"), ".mcap"),
    "crazyflie": Format(crazyflie.candidates, _starts(*crazyflie.MAGIC)),
    "tlog": Format(tlog.candidates, tlog.recognises),
    "colmap": Format(colmap.candidates, _unless_told(colmap.recognises)),
    "gpx": Format(gpx.candidates, _says(r"(?s)\A\s*<.*?(?<=[<:])gpx\b")),
    "fers": Format(
        _later("fers.motion:candidates"),
        _says(r"(?s)\A\s*(<.*?)?<simulation\b"),
        _later("fers.writer:write"),
        ".fersxml",
    ),
    "aem": Format(
        aem.candidates, _says(r"(?s)\A\s*(CCSDS_AEM_VERS|<.*?\baem\b)"), aem_writer.write, ".aem"
    ),
    "stk": Format(stk.candidates, _says(r"\A\s*stk\.v\.")),
    "rtklib": Format(rtklib.candidates, _unless_told(_says(rtklib.HEADER))),
    "g2o": Format(g2o.candidates, _unless_told(_says(g2o.START))),
    "nmea": Format(nmea.candidates, _unless_told(nmea.recognises)),
    "csv": Format(tables.candidates, write=tabular.write_csv, suffix=".csv"),
    "tum": Format(tables.candidates, write=tabular.write_tum, suffix=".tum"),
    "kitti": Format(tables.candidates, write=tabular.write_kitti, suffix=".kitti"),
    "euroc": Format(tables.candidates, write=tabular.write_euroc),
}
_ALIASES = {"table": "csv", "px4": "ulog", "ardupilot": "dataflash", "ccsds": "aem", "h5": "hdf5"}
_ALIASES |= dict.fromkeys(("ros", "bag", "mcap"), "rosbag") | {"zip": "folder", "pos": "rtklib"}
_ALIASES |= {"fersxml": "fers"}


def format_named(name: Any) -> str:
    key = str(name).strip().lower().lstrip(".")
    if (key := _ALIASES.get(key, key)) not in FORMATS:
        raise InputError(f"There is no format '{key}'. {suggestion(key, FORMATS)}")
    return key


def format_of(file: File) -> str:
    """By the content, whatever the name."""
    if file.path.is_dir():
        return "folder"
    for name, format in FORMATS.items():
        if format.recognises and format.recognises(file):
            return name
    text = file.text[:4096]
    if len(re.findall(r"[\0-\x08\ufffd]", text)) > len(text) / 50:
        raise file.refuse(
            f"it is not text, nor one of the formats {', '.join(FORMATS)}. Export it as CSV."
        )
    return "csv"
