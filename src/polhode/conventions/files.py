"""Writes a file again in another convention."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import pyarrow as pa

from polhode.conventions.columns import converted_table, in_frames_of
from polhode.errors import warn
from polhode.formats import delimited, parquet, tables, tabular
from polhode.formats.columns import named_table
from polhode.formats.reader import LogReader
from polhode.formats.stored import ATTITUDES, Stored
from polhode.formats.writers import output, writer_for
from polhode.frames.convention import HOUSE, Convention


def rewrite(reader: LogReader, kind: str, target: Convention, path: Path, format: str) -> int:
    """Returns the number of rows. A table going to CSV or Parquet keeps its rows and columns."""
    if format not in ("csv", "parquet"):
        log = reader.read(kind)
        writer_for(path, format)(in_frames_of(log, target), None)
        return len(log)
    file, (_, stored) = reader.file, reader.stored(kind)
    if stored.unordered:
        reader.read(kind)  # It says how to state the order.
    text, header, origin = stored.columns, True, stored.origin
    if (as_table := _as_table(reader, kind, stored)) is None or (stored.about and format == "csv"):
        log = reader.read(kind)
        origin = getattr(log, "origin", None)
        if format == "csv":
            tabular.warn_of_origin(log)
        extras = {key: each for key, each in log.extras.items() if key not in stored.also_extras}
        text = pa.concat_tables(tabular.timed(replace(log, extras=extras), None))
        stored = named_table(replace(file, columns=None), "csv", text)
    elif (stored := as_table).format in ("csv", "tum", "kitti", "euroc"):
        text = stored.columns
        header = stored.has_header or stored.format == "tum"
        text = _as_typed(reader, stored) if format == "csv" else text
        if stored.exporter and reader.options.get("convention") is not None:
            warn(f"{path} keeps the names that {stored.exporter} gives, so read it with --from.")
    if stored.about:  # Its units stay in its metadata, and out of its columns' names.
        stored = replace(stored, roles={r: c._replace(unit="") for r, c in stored.roles.items()})
    table = converted_table(file, stored, target, text)
    if stored.format == "tum" and not stored.has_header:
        table = table.rename_columns(["t", "px", "py", "pz", *(f"q{p}" for p in target.order)])
    with output(path) as out:
        if format == "csv":
            tabular.write_table(table, out, header)
        else:
            about = {parquet.CONVENTION_KEY: json.dumps(asdict(target))}
            about |= {} if origin is None else {parquet.ORIGIN_KEY: json.dumps(origin.tolist())}
            parquet.write_table(
                table, out, {**(text.schema.metadata or {}), **about} if stored.about else about
            )
    return len(table)


def _as_table(reader: LogReader, kind: str, stored: Stored) -> Stored | None:
    """The file as one table that can keep its layout, or None if that would not mean the same."""
    file = reader.file
    is_archive = file.start.startswith(b"PK\x03\x04") and stored.format != "npz"
    if file.path.is_dir() or is_archive or stored.companions or stored.spanned:
        return None
    if stored.exporter:
        # Its names would go on implying its old axes and units, unless the user overrules those.
        is_ros = stored.extras is not None and replace(stored.convention, order="wxyz") == HOUSE
        if stored.format != "csv" or not (is_ros or reader.options.get("convention") is not None):
            return None
        if stored.extras is not None:  # An export of messages is also a table like any other.
            plain = replace(file, columns={})
            return LogReader(plain, tables.candidates(plain), reader.options).stored(kind)[1]
    is_odd = "rotation_vector" in stored.groups or bool(stored.frames.keys() & set(ATTITUDES))
    return None if is_odd or stored.extras is not None else stored


def _as_typed(reader: LogReader, stored: Stored) -> pa.Table:
    """Each entry as its text, unless that has decimal commas, which our CSV does not."""
    parsed = delimited.parse(reader.file, as_text=True)
    alike = parsed.dialect.decimal != "," and len(parsed.table) == len(stored.columns)
    return parsed.table if alike else stored.columns
