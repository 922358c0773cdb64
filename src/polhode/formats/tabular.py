"""Writes logs as tables of text: ours, TUM, KITTI and EuRoC."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from polhode.errors import InputError, warn
from polhode.formats.numbers import FORMULA
from polhode.formats.tables import EUROC, EUROC_IMU, KITTI_FRAMES, TUM
from polhode.jit.threads import Progress
from polhode.logs.common_frame import place_in_words
from polhode.logs.imu import ImuLog
from polhode.logs.log import Log
from polhode.logs.timing import Stamps
from polhode.logs.trajectory import Trajectory

_BATCH_ROWS = 1 << 16  # Ctrl-C waits for one batch.
_TEXT = (pa.string(), pa.large_string(), pa.binary())
_EUROC_NAMES = {"p": "p_RS_R_{} [m]", "q": "q_RS_{} []", "v": "v_RS_R_{} [m s^-1]"}
_EUROC_NAMES |= {"g": "w_RS_S_{} [rad s^-1]", "a": "a_RS_S_{} [m s^-2]"}


def batches(log: Log, progress: Progress | None) -> Iterator[tuple[pa.Table, NDArray[np.intp]]]:
    """The log's table in parts, each with the places of its rows in `log.time`."""
    total = math.prod(log._shape)
    for start in range(0, max(total, 1), _BATCH_ROWS):
        stop = min(start + _BATCH_ROWS, total)
        yield log._table(start, stop), np.arange(start, stop) % max(1, len(log))
        if progress:
            progress(stop / max(total, 1))


def _decimal_seconds(stamps: Stamps) -> pa.Array:
    words = pa.py_buffer(np.stack([stamps, stamps >> 63], axis=-1))
    return pa.Array.from_buffers(pa.decimal128(38, 9), len(stamps), [None, words])


def timed(log: Log, progress: Progress | None) -> Iterator[pa.Table]:
    """The batches, with `t` as the whole stamp in seconds."""
    stamps = log.stamps_ns if log.epoch_ns or log._stamps is not None else None
    for table, rows in batches(log, progress):
        where = table.column_names.index("t")
        yield (
            table
            if stamps is None
            else table.set_column(where, "t", _decimal_seconds(stamps[rows]))
        )


def _write(
    file: BinaryIO, header: str, tables: Iterable[pa.Table], delimiter: str, quoting: str = "needed"
) -> None:
    from pyarrow.csv import WriteOptions, write_csv

    file.write(header.encode(errors="replace"))
    for table in tables:
        write_csv(
            table,
            file,
            WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting),
        )


def _harmless(table: pa.Table) -> pa.Table:
    """Text that a spreadsheet would run gets a ' in front, which reading takes off again."""
    for index, column in enumerate(table.schema):
        if pa.types.is_nested(column.type):
            table = table.set_column(index, column.name, [list(map(str, table[index].to_pylist()))])
        elif column.type in _TEXT:
            from pyarrow import compute

            safe = compute.replace_substring_regex(table[index], FORMULA, r"'\1")
            is_number = compute.match_substring_regex(table[index], r"^[+-]?[\d.]+([eE][+-]?\d+)?$")
            table = table.set_column(index, column, compute.if_else(is_number, table[index], safe))
    return table


def _header(names: Sequence[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(re.sub(FORMULA, r"'\1", name) for name in names)
    return line.getvalue()


def warn_of_origin(log: Any) -> None:
    """A CSV has its origin only in latitudes and longitudes beside the positions."""
    if isinstance(log, Trajectory) and log.geodetic is None and log.origin is not None:
        warn(f"CSV cannot say that the origin is at {place_in_words(log.origin)}. Parquet can.")


def write_csv(log: Log, file: BinaryIO, progress: Progress | None) -> None:
    warn_of_origin(log)
    if log.world != "ENU":
        warn(f"CSV cannot say that the world frame is {log.world}. Parquet can.")
    if log.source and log.source.spans:
        warn("CSV cannot say where the segments end, and so where not to interpolate. Parquet can.")
    _write(file, _header(log._table(0, 0).column_names), map(_harmless, timed(log, progress)), ",")


def write_table(table: pa.Table, file: BinaryIO, header: bool) -> None:
    """Any table as CSV. Its text is quoted only if some of it must be."""
    from pyarrow import compute

    texts = (column for column in table.columns if column.type in _TEXT)
    awkward = any(compute.any(compute.match_substring_regex(t, r'[",\r\n]')).as_py() for t in texts)
    parts = (
        _harmless(table.slice(start, _BATCH_ROWS)) for start in range(0, len(table), _BATCH_ROWS)
    )
    _write(file, _header(table.column_names) * header, parts, ",", "needed" if awkward else "none")


def complete_rows(
    log: Log,
    format: str,
    needed: Sequence[str],
    also: Sequence[str] = (),
    keeps_origin: bool = False,
) -> Any:
    """Check that a log suits a format, warn of what is left out, and flag the whole rows."""
    present = dict(log._quantities())
    if lacking := [key for key in needed if key not in present]:
        raise InputError(
            f"The {format} format needs {' and '.join(lacking)}, and this log has "
            f"{', '.join(present)}. Write CSV or Parquet."
        )
    if len(log._shape) > 1:
        raise InputError(
            f"The {format} format holds one run, not an ensemble. Write CSV or Parquet."
        )
    whole = np.logical_and.reduce([~np.isnan(present[key]).any(axis=1) for key in needed])
    lost = [key for key in (*present, *log.extras) if key not in (*needed, *also)]
    lost = lost[:8] + [f"{len(lost) - 8} more"] * (len(lost) > 8)
    lost += ["the times"] * (format == "KITTI") + [f"{(~whole).sum():,} rows with NaN"] * (
        not whole.all()
    )
    if log.world not in ("ENU", KITTI_FRAMES.world * (format == "KITTI")) and format != "AEM":
        lost.append(f"the name of the world frame ({log.world})")
    if (
        "position" in needed
        and not ("geodetic" in present or keeps_origin)
        and getattr(log, "origin", None) is not None
    ):
        lost.append("the origin")
    if lost:
        warn(f"Left out, since the {format} format has no place for it: {', '.join(lost)}.")
    return whole


def _only(
    whole: NDArray[np.bool_], tables: Iterable[pa.Table], names: Sequence[str]
) -> Iterator[pa.Table]:
    for index, table in enumerate(tables):
        keep = whole[index * _BATCH_ROWS :][: len(table)]
        yield table.select(names) if keep.all() else table.select(names).filter(keep)


def write_tum(log: Log, file: BinaryIO, progress: Progress | None) -> None:
    whole = complete_rows(log, "TUM", ["position", "attitude"])
    _write(file, "# timestamp tx ty tz qx qy qz qw\n", _only(whole, timed(log, progress), TUM), " ")


def write_kitti(log: Any, file: BinaryIO, progress: Progress | None) -> None:
    whole = complete_rows(log, "KITTI", ["position", "attitude"])

    def poses(rows: NDArray[np.intp]) -> pa.Table:
        matrices = np.dstack([log.attitude[rows].as_matrix(), log.position[rows]])
        return pa.table(dict(zip("abcdefghijkl", matrices.reshape(-1, 12).T, strict=True)))

    _write(file, "", (poses(rows[whole[rows]]) for _, rows in batches(log, progress)), " ")


def write_euroc(log: Any, file: BinaryIO, progress: Progress | None) -> None:
    biases = [name for name in log.extras if re.fullmatch(r"b_[wa]_RS_S_[xyz] \[.*\]", name)]
    if isinstance(log, ImuLog):
        whole, names = complete_rows(log, "EuRoC", ["gyro", "accel"]), list(EUROC_IMU)
    else:
        names = list(EUROC[:8]) if log.velocity is None else [*EUROC, *biases]
        whole = complete_rows(log, "EuRoC", ["position", "attitude"], ["velocity", *names])
    titles = [
        name if name in biases else _EUROC_NAMES[name[0]].format(name[1]) for name in names[1:]
    ]
    stamps = log.stamps_ns
    tables = (table.set_column(0, "t", [stamps[rows]]) for table, rows in batches(log, progress))
    _write(file, ",".join(["#timestamp [ns]", *titles]) + "\n", _only(whole, tables, names), ",")
