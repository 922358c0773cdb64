"""Writes logs: picks the format, and leaves a whole file or none."""

import gzip
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from polhode.errors import InputError
from polhode.formats import parquet, tabular
from polhode.formats.atomic import check_writable, replacing
from polhode.formats.registry import FORMATS, format_named
from polhode.jit.threads import Progress
from polhode.logs.log import Log

WRITABLE = [name for name, format in FORMATS.items() if format.write]
OWN_FRAMES = ("rosbag", "fers")  # No tables, and with no choice of convention.


def format_by_suffix(path: Path) -> str | None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return next((name for name in WRITABLE if suffix and FORMATS[name].suffix == suffix), None)


def format_for(path: Path, format: str | None) -> str:
    """Check a destination, and name the format that is to go there."""
    check_writable(path)
    name = format_by_suffix(path) if format is None else format_named(format)
    if name is None or name not in WRITABLE:
        problem = f"{name} cannot be written" if name else "the name does not say the format"
        raise InputError(
            f"{path}: {problem}. End it in .csv, .parquet, .tum, .kitti, .aem, .mcap or "
            f".fersxml, or give a --format of {', '.join(WRITABLE)}."
        )
    if name == "rosbag" and path.suffix.lower() in (".bag", ".db3"):
        raise InputError(f"{path}: a bag is written only as MCAP. End its name in .mcap.")
    return name


@contextmanager
def output(path: Path) -> Iterator[Any]:
    with replacing(path) as file:
        packed = path.suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else nullcontext(file) as out:
            yield out


def writer_for(path: Path, format: str | None = None) -> Callable[[Log, Progress | None], None]:
    """Check a destination now, and return what writes there later."""
    write_format: Any = FORMATS[format_for(path, format)].write

    def write_there(log: Log, progress: Progress | None) -> None:
        with output(path) as out:
            write_format(log, out, progress)

    return write_there


def table_writer_for(path: Path) -> Callable[[Mapping[str, Any]], None]:
    """The same for plain columns, which only CSV and Parquet can hold."""
    check_writable(path)
    if (format := format_by_suffix(path)) not in ("csv", "parquet"):
        raise InputError(f"{path}: the name does not say the format. End it in .csv or .parquet.")

    def write_there(columns: Mapping[str, Any]) -> None:
        with output(path) as out:
            if format == "csv":
                tabular.write_table(pa.table(columns), out, header=True)
            else:
                parquet.write_table(pa.table(columns), out, {})

    return write_there


def images_writer_for(path: Path) -> Callable[[Any, Progress | None], None]:
    """The same for a run's depth images."""
    check_writable(path)
    if path.suffix.lower() != ".npz":
        raise InputError(f"{path}: depth images are written for NumPy. End its name in .npz.")

    def write_there(images: Any, _: Progress | None) -> None:
        with output(path) as out:
            np.savez_compressed(out, time=images.time, intrinsics=images.intrinsics, depth=images)

    return write_there


def write(log: Log, path: str | os.PathLike[str], *, format: str | None = None) -> None:
    """Write a trajectory or an IMU log, whole or not at all.

    `format` is "csv", "parquet", "tum", "kitti", "euroc", "aem", "mcap" or "fers". By default the
    ending of `path` decides, and a further ".gz" compresses. What a format has no place for is
    named in a warning.
    """
    if not isinstance(log, Log) or not isinstance(path, str | os.PathLike):
        raise InputError("write takes a Trajectory or an ImuLog, and then a path.")
    writer_for(Path(path), format)(log, None)
