"""Folders and zip archives: a phone's recording, a ULog's export, or one log among other files."""

import os
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from polhode.errors import InputError
from polhode.formats import delimited, members
from polhode.formats.log_file import check_size, opened
from polhode.formats.messages import exports, px4
from polhode.formats.stored import Candidate, File, NoRowsError

MAX_FILES = 512
MAX_DEPTH = 3
MAX_ENTRIES = 200_000  # Of any kind, such as a camera's images.

_LOGS = ".csv .tsv .txt .gcsv .parquet .nmea .gpx .pos .ulg .bin .tlog .bag .mcap .db3 .g2o .aem"
_NOT_LOGS = ("metadata", "annotation", "readme", "cameras", "points3d", "rigs", "frames")

Streams = Callable[[File], list[Candidate]]


def _may_be_log(path: PurePosixPath) -> bool:
    name = PurePosixPath(path.name.lower().removesuffix(".gz"))
    is_hidden = any(part.startswith((".", "__MACOSX")) for part in path.parts)
    is_near = len(path.parts) <= MAX_DEPTH + 1
    return is_near and not is_hidden and name.suffix in _LOGS.split() and name.stem not in _NOT_LOGS


def _check_count(file: File, count: int, most: int) -> None:
    if count > most:
        raise file.refuse(
            f"it has over {most:,} files, the limit. Give one log, or its own folder."
        )


def unpacked(file: File) -> File:
    """A zip archive as a folder, with only those of its files that could be logs."""
    folder = Path(file.resources.enter_context(tempfile.TemporaryDirectory()))
    with file.through_library("a zip archive"), zipfile.ZipFile(file.path) as archive:
        entries = [each for each in archive.infolist() if not each.is_dir()]
        _check_count(file, len(entries), MAX_ENTRIES)
        if "[Content_Types].xml" in archive.namelist() or "mimetype" in archive.namelist():
            raise file.refuse("it is a spreadsheet or a document. Save the sheet as CSV.")
        paths = {each: PurePosixPath(each.filename.replace("\\", "/")) for each in entries}
        wanted = [e for e, p in paths.items() if _may_be_log(p) or p.stem.lower() == "metadata"]
        _check_count(file, len(wanted), MAX_FILES)
        check_size(file.name, sum(each.file_size for each in wanted), file.path.stat().st_size)
        for each in wanted:
            each.filename = str(paths[each])
            archive.extract(each, folder)
    while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
        folder = inside[0]
    return replace(file, path=folder, start=b"")


def _logs_in(file: File) -> dict[str, Path]:
    """By their paths within it, less the endings that are not needed to tell them apart."""
    paths, seen = [], 0
    for parent, folders, names in os.walk(file.path):
        inside = PurePosixPath(Path(parent).relative_to(file.path).as_posix())
        folders[:] = [f for f in folders if len(inside.parts) < MAX_DEPTH and not f.startswith(".")]
        _check_count(file, seen := seen + len(names) + len(folders), MAX_ENTRIES)
        paths += [inside / name for name in names if _may_be_log(inside / name)]
        _check_count(file, len(paths), MAX_FILES)
    paths = sorted(path for path in paths if (file.path / path).is_file())
    stems = [str(path.parent / PurePosixPath(path.name.removesuffix(".gz")).stem) for path in paths]
    return {
        stem if stems.count(stem) == 1 else str(path): file.path / path
        for stem, path in zip(stems, paths, strict=True)
    }


def candidates(file: File, read: Streams) -> list[Candidate]:
    """`read` gives the streams of a file of any format."""
    logs = _logs_in(file)
    check_size(file.name, sum(path.stat().st_size for path in logs.values()))
    wanted = (file.select or "").partition(":")[0].lower()
    chosen = [name for name in logs if name.lower() == wanted]

    def member(name: str, is_alone: bool) -> File:
        path = logs[name]
        shown = f"{file.name.rstrip('/')}/{path.relative_to(file.path).as_posix()}"
        said: dict[str, Any] = {
            "columns": file.columns,
            "flag_prefix": file.flag_prefix,
            "folder": path.parent,
        }
        inner = file.select if len(logs) == 1 else (file.select or "").partition(":")[2] or None
        return file.resources.enter_context(
            opened(path, shown, is_member=not is_alone, select=inner, **said)
        )

    if len(logs) == 1 and not chosen:
        return read(member(next(iter(logs)), True))
    if (topics := exports.ulog2csv_topics(logs)) and not chosen:
        notes: list[str] = []

        def table_of(topic: str) -> pa.Table:
            parsed = delimited.parse(member(topics[topic], False))
            notes.extend(f"{topic}: {note}" for note in (*parsed.notes, *parsed.faults.values()))
            return parsed.table

        return px4.streams(topics, table_of, "csv", notes)
    parts, failures = {}, []
    for name in logs:
        try:
            parts[name] = read(member(name, name in chosen)) if logs[name].stat().st_size else []
        except InputError as error:
            if name in chosen:
                raise
            if not isinstance(error, NoRowsError):
                failures.append(f"a file is left out: {str(error).rstrip('.')}")
    if not (found := members.combined(parts, failures)):
        raise file.refuse(
            "no log was found in it. Give a log, or a folder or zip archive with a table for each "
            "sensor." + "".join(f"\n{each.partition(': ')[2]}." for each in failures[:3])
        )
    return found
