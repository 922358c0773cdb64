"""Parquet: ours, which says what it holds in its metadata, and anyone else's."""

import json
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from polhode.formats.aid_columns import aid_labels
from polhode.formats.columns import NamedTable, named_table
from polhode.formats.layout import TableLayout
from polhode.formats.log_file import MAX_COLUMNS, check_memory, check_size
from polhode.formats.stored import Candidate, Column, File, Stored
from polhode.formats.tabular import batches
from polhode.frames.convention import Convention
from polhode.jit.threads import Progress
from polhode.logs.legend import Legend
from polhode.logs.log import FORMAT_VERSION, Log

CONVENTION_KEY = b"polhode_convention"  # Of a table that was converted to another one.
ORIGIN_KEY = b"polhode_origin"  # Of such a table.


def candidates(file: File) -> list[Candidate]:
    from pyarrow import parquet

    with file.through_library("Parquet"), parquet.ParquetFile(file.path) as opened:
        sizes = opened.metadata
        unpacked = sum(sizes.row_group(i).total_byte_size for i in range(sizes.num_row_groups))
        numbers = sizes.num_rows * sizes.num_columns
        check_size(file.name, max(unpacked, 8 * numbers))
        check_memory(file.name, numbers)
        if sizes.num_columns > MAX_COLUMNS:
            raise file.refuse(f"it has over {MAX_COLUMNS} columns, the limit.")
        table = opened.read()
        metadata = table.schema.metadata or {}
        about = json.loads(metadata.get(b"polhode", "null"))
        if about and file.columns is None and set(about["units"]) <= set(table.column_names):
            stored = _ours(file, table, about)
        else:
            if CONVENTION_KEY not in metadata:
                return NamedTable(file, "parquet", table.flatten(), TableLayout()).candidates()
            stored = named_table(file, "parquet", table.flatten())
        if CONVENTION_KEY in metadata:
            stored.convention = Convention(**json.loads(metadata[CONVENTION_KEY]))
        origin = json.loads(metadata.get(ORIGIN_KEY, "null")) or stored.about.get("origin")
        stored.origin = origin and np.array(origin, float)
    return [Candidate.of(stored)]


def _ours(file: File, table: pa.Table, about: dict[str, Any]) -> Stored:
    if about["format_version"] > FORMAT_VERSION:
        raise file.refuse(
            f"it has format version {about['format_version']}, and this polhode reads up to "
            f"{FORMAT_VERSION}. Upgrade polhode."
        )
    roles = {name.removesuffix("_deg"): Column(name, unit) for name, unit in about["units"].items()}
    others = {"run": Column("run"), "t": Column("t_ns", "ns")}
    roles |= {role: column for role, column in others.items() if column.name in table.column_names}
    stored = Stored(
        "parquet", table, roles, Convention(**about["convention"]), extras=None, about=about
    )
    stored.aid_labels = aid_labels({name: name for name in table.column_names})
    try:
        if (legend := about.pop("legend", None)) is not None:
            about["legend"] = Legend.restored(legend)
    except ValueError as error:
        stored.notes.append(f"the legend of its columns is damaged ({error}), and is left out")
    return stored


def write(log: Log, file: BinaryIO, progress: Progress | None) -> None:
    from pyarrow import parquet

    def with_stamps(table: pa.Table, rows: Any) -> pa.Table:
        return table if stamps is None else table.append_column("t_ns", [stamps[rows]])

    stamps = None if log._stamps is None else log.stamps_ns
    tables = (with_stamps(*batch) for batch in batches(log, progress))
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema, use_dictionary=["run"]) as out:
        out.write_table(first)
        for table in tables:
            out.write_table(table.cast(first.schema))


def write_table(table: pa.Table, file: BinaryIO, metadata: dict[Any, Any]) -> None:
    from pyarrow import parquet

    parquet.write_table(table.replace_schema_metadata(metadata), file)
