"""COLMAP's images.txt and images.bin (doc/format.rst). Each pose takes the world to the camera."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from polhode.formats.delimited import lines_of
from polhode.formats.stored import (
    CUT_OFF,
    GROUPS,
    TRAJECTORY,
    Candidate,
    Column,
    File,
    Stored,
    cut_off_at,
)
from polhode.frames.convention import Convention
from polhode.groups.so3 import SO3
from polhode.logs.trajectory import UNIT_LENGTH

MAX_LINE = 64 << 20  # An image's line of points.

# A reconstruction has no up, no north and no scale of its own.
_FRAMES = Convention(direction="world_to_body", world="COLMAP", body="camera")
_IMAGE = r"(?im)\A\s*\d+(?: [-+.\de]+){7} \d+ \S.*\.(?:jpe?g|png|tiff?|bmp|p[gp]m)\s*$"
_RECORD, _COUNT, _POINT_SIZE = struct.Struct("<I7dI"), struct.Struct("<Q"), 24

Image = tuple[str, int, tuple[float, ...]]  # Its name, its id, and its w, x, y, z and translation.


def _is_binary(file: File) -> bool:
    return PurePath(file.name).name.lower().removesuffix(".gz") == "images.bin"


def recognises(file: File) -> bool:
    return (
        _is_binary(file)
        or "# Image list with two lines" in file.text[:200]
        or bool(re.match(_IMAGE, file.text))
    )


def _from_text(file: File, notes: list[str]) -> Iterator[Image]:
    suffix = ""
    for number, line in lines_of(file, MAX_LINE):
        words = line.strip().split(None, 9)
        if not words or words[0].startswith("#"):
            continue
        # Points come in threes, and are all numbers.
        rest = words[-1][:99]
        is_image = len(words) == 10 and (" " not in rest or re.search(r"[^-+.\de\s]", rest))
        try:
            if is_image:
                # A name that was cut would put its image elsewhere in the order.
                if not (line.endswith("\n") or words[9].endswith(suffix)):
                    raise ValueError(line)
                suffix = PurePath(words[9]).suffix
                yield words[9], int(words[0]), tuple(map(float, words[1:8]))
            elif len(words) < 10 and len(words) % 3:
                raise ValueError(line)
        except ValueError:
            if line.endswith("\n"):
                wanted = "IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME"
                raise file.refuse(
                    f"an image of COLMAP's is {wanted}. Mend the line.", number
                ) from None
            notes.append(cut_off_at(f"line {number}"))


def _from_binary(file: File, notes: list[str]) -> Iterator[Image]:
    with file.mapped() as data:
        try:
            place = _COUNT.size
            for _ in range(_COUNT.unpack_from(data)[0]):
                number, *pose, _ = _RECORD.unpack_from(data, place)
                place += _RECORD.size
                if (end := data.find(b"\0", place, place + 4096)) < 0:
                    raise struct.error
                yield data[place:end].decode(errors="replace"), number, tuple(pose)
                place = end + 1 + _COUNT.size + _POINT_SIZE * _COUNT.unpack_from(data, end + 1)[0]
        except (struct.error, OverflowError):
            notes.append(f"{CUT_OFF} or damaged")


def candidates(file: File) -> list[Candidate]:
    notes: list[str] = []
    images = list(
        (_from_binary if _is_binary(file) or b"\0" in file.start[:8] else _from_text)(file, notes)
    )
    if not images:
        raise file.refuse("it has no registered images. Give the images.txt of a reconstruction.")
    stated = re.search(r"# Number of images: (\d{1,12})", file.text[:1000])
    if stated and int(stated[1]) != len(images):
        notes.append(
            f"it has {len(images):,} of the {int(stated[1]):,} images that its header counts"
        )
    cameras: dict[str, list[Image]] = defaultdict(list)  # A rig has a folder for each.
    for image in images:
        cameras[image[0].rpartition("/")[0]].append(image)
    return [
        Candidate(
            (folder or ".") * (len(cameras) > 1),
            (TRAJECTORY,),
            partial(_stored, own, notes),
            f"{len(own):,} images",
        )
        for folder, own in cameras.items()
    ]


def _in_order(image: Image) -> list[tuple[int, str]]:
    """By name, with the numbers in it by their size. The ids are in no order."""
    return [
        (len(part.lstrip("0")) * part.isdigit(), part.lstrip("0"))
        for part in re.split(r"(\d+)", image[0])
    ]


def _stored(images: list[Image], notes: list[str]) -> Stored:
    names, numbers, poses = zip(*sorted(images, key=_in_order), strict=True)
    wxyz, translation = np.split(np.array(poses), [4], axis=1)
    with np.errstate(all="ignore"):
        usable = np.abs(np.linalg.norm(wxyz, axis=1, keepdims=True) - 1.0) < UNIT_LENGTH
    usable &= (np.abs(translation) < 1e100).all(axis=1, keepdims=True)
    to_world = SO3.from_wxyz(np.where(usable, wxyz, 0.5)).inverse()
    centres = np.where(usable, -to_world.rotate(np.where(usable, translation, 0.0)), np.nan)
    roles = (*GROUPS["wxyz"], *GROUPS["position"])
    columns = dict(zip(roles, np.c_[wxyz, centres].T, strict=True))
    table = pa.table(columns | {"image": names, "image_id": np.array(numbers, float)})
    stored = Stored(
        "colmap",
        table,
        {role: Column(role) for role in roles},
        _FRAMES,
        extras=["image", "image_id"],
        notes=[*notes],
    )
    stems = [PurePath(name).stem for name in names]
    if all(re.fullmatch(r"1\d{9}(?:\.\d{1,9}|\d{3}|\d{6}|\d{9})", stem) for stem in stems):
        digits = (stem.replace(".", "").ljust(19, "0") for stem in stems)  # Named for their stamps.
        stored.columns = table.append_column("t", [np.array(list(map(int, digits)), np.int64)])
        stored.roles["t"] = Column("t", "ns")
    else:
        stored.rate = 1.0
        stored.assumed = "it has no times, so COLMAP's images are a second apart, by their names"
    return stored
