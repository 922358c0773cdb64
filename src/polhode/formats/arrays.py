"""Named arrays in .npz, .npy, MATLAB and HDF5 files, read as the columns of a table."""

import math
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from polhode.formats.columns import named_table
from polhode.formats.log_file import MAX_COLUMNS, check_memory, check_size
from polhode.formats.stored import Candidate, File, Stored

MAX_DEPTH = 16

_WIDEST = 64  # An array with more columns is an image or a scan, and no quantity of ours.
_RATE = re.compile(r"(?:sampl(?:e|ing)_?)?(?:rate|freq|frequency)|fs", re.IGNORECASE)
_ORDER = re.compile(r"wxyz|xyzw", re.IGNORECASE)


class Entry(NamedTuple):
    shape: tuple[int, ...]
    read: Callable[[], Any]
    unit: str = ""


def npz_candidates(file: File) -> list[Candidate]:
    with file.through_library("a NumPy file"):
        if file.start.startswith(b"\x93NUMPY"):
            return _tables(file, "npz", _in_memory("", np.load(file.path, mmap_mode="r")))
        archive = file.resources.enter_context(zipfile.ZipFile(file.path))
        members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
        size = sum(each.file_size for each in members)
        check_size(file.name, size, file.path.stat().st_size)
        check_memory(file.name, size / 8)
        entries: dict[str, Entry] = {}
        for member in members:
            with archive.open(member) as stream:
                try:
                    array = np.lib.format.read_array(stream, allow_pickle=False)
                except ValueError as error:
                    if "allow_pickle" not in str(error):
                        raise
                    continue  # Unpickling could run code, and no quantity is an object.
            entries |= _in_memory(member.filename.removesuffix(".npy"), array)
        return _tables(file, "npz", entries)


def has_arrays(file: File) -> bool:
    """Whether it is NumPy's, and not some other zip archive."""
    if not file.start.startswith(b"PK\x03\x04"):
        return file.start.startswith(b"\x93NUMPY")
    with file.through_library("a zip archive"), zipfile.ZipFile(file.path) as archive:
        return any(name.endswith(".npy") for name in archive.namelist())


def mat_candidates(file: File) -> list[Candidate]:
    if file.start[512:516] == b"\x89HDF":  # Version 7.3.
        return hdf5_candidates(file)
    from scipy.io import loadmat, whosmat

    with file.through_library("a MATLAB file"):
        numbers = sum(math.prod(shape) for _, shape, _ in whosmat(file.path, appendmat=False))
        check_size(file.name, 8 * numbers, file.path.stat().st_size)
        check_memory(file.name, numbers)
        content = loadmat(file.path, appendmat=False, simplify_cells=True)
        return _tables(file, "mat", _in_memory("", content))


def hdf5_candidates(file: File) -> list[Candidate]:
    h5py = file.library("h5py", "logs")

    def visit(name: str, item: Any) -> None:  # It follows no link to another file.
        if not isinstance(item, h5py.Dataset) or not item.shape or item.external or item.is_virtual:
            return
        for part in item.dtype.names or ():
            shape = item.shape + item.dtype[part].shape
            entries[f"{name}/{part}"] = Entry(shape, partial(item.__getitem__, part))
        if item.dtype.kind in "iufb":
            unit = item.attrs.get("units", item.attrs.get("unit", ""))
            unit = unit.decode(errors="replace") if isinstance(unit, bytes) else str(unit)
            if file.start.startswith(b"MATLAB"):  # It stores the axes in the opposite order.
                entries[name] = Entry(item.shape[::-1], lambda: item[()].T)
            else:
                entries[name] = Entry(item.shape, lambda: item[()], unit)

    with file.through_library("HDF5"):
        root = file.resources.enter_context(h5py.File(file.path, "r"))
        entries = _in_memory("", dict(root.attrs))
        entries |= _in_memory("", {k: v[()] for k, v in _scalars(h5py, root)})
        root.visititems(visit)
        return _tables(file, "hdf5", entries)


def _scalars(h5py: Any, root: Any) -> Iterator[tuple[str, Any]]:
    for name in root:
        own = isinstance(root.get(name, getlink=True), h5py.HardLink)
        if own and isinstance(root[name], h5py.Dataset) and root[name].shape == ():
            yield name, root[name]


def _in_memory(name: str, item: Any, depth: int = 0) -> dict[str, Entry]:
    """The numeric arrays in a nest of dicts and records."""
    if names := getattr(getattr(item, "dtype", None), "names", None):
        item = {each: item[each] for each in names}
    if isinstance(item, Mapping) and depth < MAX_DEPTH:
        nested = (_in_memory(f"{name}/{k}".lstrip("/"), v, depth + 1) for k, v in item.items())
        return {key: entry for entries in nested for key, entry in entries.items()}
    if (
        isinstance(item, np.ndarray | np.number | int | float)
        and np.asarray(item).dtype.kind in "iufbM"
    ):
        return {name: Entry(np.shape(item), lambda: item)}
    return {}


def _length(shape: tuple[int, ...], of_vectors: Collection[int]) -> int:
    """Of the axis of time: the first, unless the array is plainly on its side, as MATLAB's are."""
    lone = shape[0] == 1 or (shape[0] not in of_vectors and shape[-1] in of_vectors)
    return shape[-1] if lone or shape[0] <= _WIDEST < shape[-1] else shape[0]


def _tables(file: File, format: str, entries: dict[str, Entry]) -> list[Candidate]:
    """One stream for each folder of arrays and each length that they have."""
    rates = [
        entry
        for name, entry in entries.items()
        if _RATE.fullmatch(name) and math.prod(entry.shape) == 1
    ]
    rate = float(np.ravel(rates[0].read())[0]) if rates else None
    streams: dict[tuple[str, int], dict[str, Entry]] = {}
    of_vectors = {
        max(e.shape) for e in entries.values() if e.shape and max(e.shape) == math.prod(e.shape)
    }
    for name, entry in entries.items():
        if 1 < math.prod(entry.shape) <= _WIDEST * _length(entry.shape or (1,), of_vectors):
            folder, _, leaf = name.rpartition("/")
            streams.setdefault((folder, _length(entry.shape, of_vectors)), {})[leaf] = entry
    if not streams:
        raise file.refuse("it holds no arrays of numbers. Save each quantity as an (n, k) array.")
    size = sum(math.prod(entry.shape) for each in streams.values() for entry in each.values())
    check_size(file.name, 8 * size, file.path.stat().st_size)
    check_memory(file.name, size)
    found, lengths = [], Counter(folder for folder, _ in streams)
    # What the user says of columns is meant for the stream that they chose, or else the longest.
    names = {key: (key[0] or "/") + f":{key[1]}" * (lengths[key[0]] > 1) for key in streams}
    meant = next((k for k in streams if names[k] == file.select), max(streams, key=lambda k: k[1]))
    for key, arrays in streams.items():
        if file.columns is None or key == meant:
            stored = _stream(file, format, arrays, key[1])
            stored.rate = rate if rate and 0.0 < rate < math.inf else None
            found.append(Candidate.of(stored, names[key] * (len(streams) > 1), ", ".join(arrays)))
    return found


def _stream(file: File, format: str, arrays: dict[str, Entry], length: int) -> Stored:
    columns: dict[str, Any] = {}
    for name, entry in arrays.items():
        array = np.asarray(entry.read())
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        table = (array if len(array) == length else np.moveaxis(array, -1, 0)).reshape(length, -1)
        order = _ORDER.search(name) if table.shape[1] == 4 else None
        for index, column in enumerate(table.T):
            if order and (part := f"q{order[0][index].lower()}") not in columns:
                columns[part] = column
            elif not name:
                columns[str(index + 1)] = column
            else:
                label = name if table.shape[1] == 1 else f"{name}[{index}]"
                columns[label + f" ({entry.unit})" * bool(entry.unit)] = column
    if len(columns) > MAX_COLUMNS:
        raise file.refuse(f"it has over {MAX_COLUMNS} columns, the limit. Save fewer arrays.")
    return named_table(file, format, pa.table(columns))
