"""Reads tables of text: ours, TUM, KITTI, EuRoC, and any other."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from polhode.formats import delimited, exporters, interleaving, members, sections
from polhode.formats.columns import NamedTable, named_table
from polhode.formats.dialect import SPACE
from polhode.formats.exporter import Exporter
from polhode.formats.layout import TableLayout, rate_in, units_in
from polhode.formats.numbers import floats
from polhode.formats.signs import Appearance
from polhode.formats.stored import Candidate, Column, File, Roles
from polhode.formats.text import decode
from polhode.frames.convention import FIRST_CAMERA, Convention

# Columns in order. EuRoC's ground truth may go on with velocity and biases.
TUM = ("t", "px", "py", "pz", "qx", "qy", "qz", "qw")
KITTI = ("r11", "r12", "r13", "px", "r21", "r22", "r23", "py", "r31", "r32", "r33", "pz")
EUROC = ("t", "px", "py", "pz", "qw", "qx", "qy", "qz", "vx", "vy", "vz")
EUROC_IMU = ("t", "gx", "gy", "gz", "ax", "ay", "az")

# KITTI's world is the camera's first pose, whose bearing and tilt the file does not give.
KITTI_FRAMES = Convention(world=FIRST_CAMERA, body="camera")
_KITTI_RATE = 10.0


def candidates(file: File) -> list[Candidate]:
    if not sections.has_sections(file):
        return _of_one_table(file)
    parts = dict(sections.sections(file))
    if len(parts) == 1:
        return _of_one_table(*parts.values())
    # A body that was solved for says more than the markers on it.
    bodies = parts.keys() & {"Objects", "Segments"}
    streams = {
        title: [
            replace(c, usual=c.usual and (title in bodies or not bodies))
            for c in _of_one_table(part)
        ]
        for title, part in parts.items()
        if title in ("Objects", "Segments", "Trajectories", "Devices")
    }
    return members.combined(streams)


def _of_one_table(file: File) -> list[Candidate]:
    parsed = delimited.parse(file)
    format = file.format if file.format in ("tum", "kitti", "euroc") else _recognised(file, parsed)
    found = _of_any_table(file, parsed) if format == "csv" else [_of_format(file, format, parsed)]
    faults, notes = parsed.faults, parsed.notes  # So that no candidate holds on to `parsed`.
    return [each.then(lambda s: replace(s, faults=faults, notes=notes + s.notes)) for each in found]


def _of_any_table(file: File, parsed: delimited.Parsed) -> list[Candidate]:
    dialect, table = parsed.dialect, parsed.table
    seen = Appearance.of(file.name, [*dialect.preamble, _metadata_beside(file, table)], table)
    layout = TableLayout(
        dialect.labels,
        units_in(seen.preamble),
        rate=rate_in(seen.preamble),
        spanned=dialect.spanned,
    )
    # A table that we wrote has a column t and no preamble, and may keep an exporter's in extras.
    if (dialect.preamble or "t" not in dialect.names) and (exporter := exporters.exporter_of(seen)):
        layout = exporter.layout(seen, layout)
        if found := _as_messages(file, exporter, table):
            return found
    whole = NamedTable(file, "csv", table, layout).candidates()
    return interleaving.parted(file, table, layout, whole)


def _as_messages(file: File, exporter: Exporter, table: pa.Table) -> list[Candidate]:
    """None if the user names the columns, or if they are not the exporter's after all."""
    try:
        found = exporter.messages(file, table) if exporter.messages and file.columns is None else []
    except ValueError:  # Its clock is at fault, and the general reader says how.
        return []
    has_log = any(each.kinds for each in found)
    return [each.then(partial(replace, exporter=exporter.name)) for each in found if has_log]


def _metadata_beside(file: File, table: pa.Table) -> str:
    """Sensor Logger's, which says what phone it ran on."""
    path = (file.folder or Path(file.name).parent) / "Metadata.csv"
    if (
        "seconds_elapsed" not in table.column_names
        or not os.access(path, os.R_OK)
        or not path.is_file()
    ):
        return ""
    with path.open("rb") as stream:
        return decode(stream.read(4096)).strip().replace('"', "")


def _of_format(file: File, format: str, parsed: delimited.Parsed) -> Candidate:
    stored = named_table(file, format, parsed.table, _by_position(file, format, parsed))
    if format == "kitti":
        stored.convention, stored.rate = KITTI_FRAMES, _KITTI_RATE
        stored.assumed = f"it has no times, so KITTI's {_KITTI_RATE:g} Hz is assumed"
    if format == "euroc" and "t" in stored.roles and not stored.roles["t"].unit:
        stored.roles["t"] = stored.roles["t"]._replace(unit="ns")
    if format == "tum" and "t" in stored.roles and abs(floats(parsed.table[0][:1])[0]) < 1e10:
        stored.roles["t"] = stored.roles["t"]._replace(unit=stored.roles["t"].unit or "s")
    return Candidate.of(stored)


def _recognised(file: File, parsed: delimited.Parsed) -> str:
    dialect = parsed.dialect
    names = [name.lower() for name in dialect.names]
    if file.format:
        return "csv"
    if any(name.startswith(("p_rs_r_x", "q_rs_w", "w_rs_s_x")) for name in names):
        return "euroc"
    if names == ["timestamp", "tx", "ty", "tz", *TUM[4:]]:
        return "tum"
    if dialect.has_header or dialect.delimiter not in (SPACE, "\t") or file.columns is not None:
        return "csv"
    # Those two formats have no header, so the numbers must look the part.
    unit_length = {len(TUM): ("tum", names[4:]), len(KITTI): ("kitti", names[:3])}
    if len(names) in unit_length:
        format, columns = unit_length[len(names)]
        first = parsed.table.slice(0, 200)
        lengths = np.hypot.reduce([floats(first[name]) for name in columns])
        if (np.abs(lengths - 1.0) < 0.01).any():
            return format
    return "csv"


def _by_position(file: File, format: str, parsed: delimited.Parsed) -> Roles | None:
    names = parsed.dialect.names
    width = len(names) - (not any(parsed.dialect.sample[-1]))
    if format == "euroc" and parsed.dialect.has_header and not file.format:
        return None
    layout: tuple[str, ...] = {"tum": TUM, "kitti": KITTI}.get(format) or {
        **dict.fromkeys(range(8, 11), EUROC[:8]),
        7: EUROC_IMU,
    }.get(width, EUROC)
    if width < len(layout) or (width > len(layout) and format != "euroc"):
        raise file.refuse(
            f"it has {width} columns, and the {format} format has {len(layout)}: "
            f"{' '.join(layout)}. Leave out --format, or name the columns with --columns."
        )
    return {role: Column(name) for role, name in zip(layout, names, strict=False)}
