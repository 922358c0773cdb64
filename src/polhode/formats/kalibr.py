"""An IMU's calibration in Kalibr's YAML, or in the `sensor.yaml` of EuRoC, which is alike.

Kalibr's own keys are the four densities and the rate. It passes over the others. Their names avoid
the `time_offset` and `T_i_b` of its results, which relate an IMU to a camera's clock and axes.
"""

import difflib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polhode import units
from polhode.errors import InputError, warn
from polhode.formats.atomic import check_writable, replacing
from polhode.formats.text import decode
from polhode.formats.yaml_nodes import composed

PathLike = str | os.PathLike[str]

MAX_BYTES = 1 << 18
_MAX_DEPTH = 16
_MOST_IRON = 0.05  # In tesla, which is beyond the range of any compass.
_SCALES = (0.2, 5.0)  # Of a sensor, along any direction.
_ORTHONORMAL = 2e-3  # Allows three decimals.
_SIGMA, _SIGMA_STYLE = re.compile(r", sigma (\d+\.\d+(?:e-\d+)?)$"), ".2g"  # In a comment.


class Entry(NamedTuple):
    key: str  # In the file.
    dimension: units.Dimension
    shape: tuple[int, ...] = ()
    meaning: str = ""


ENTRIES = {
    "gyro_noise": Entry("gyroscope_noise_density", units.GYRO_NOISE),
    "gyro_walk": Entry("gyroscope_random_walk", units.GYRO_WALK),
    "accel_noise": Entry("accelerometer_noise_density", units.ACCEL_NOISE),
    "accel_walk": Entry("accelerometer_random_walk", units.ACCEL_WALK),
    "rate": Entry("update_rate", units.FREQUENCY),
    "gyro_bias": Entry("gyroscope_bias", units.ANGULAR_RATE, (3,)),
    "accel_bias": Entry("accelerometer_bias", units.ACCELERATION, (3,)),
    "accel_matrix": Entry(
        "accelerometer_matrix", units.RATIO, (3, 3), "reading = matrix @ true + bias"
    ),
    "hard_iron": Entry("magnetometer_hard_iron", units.FLUX_DENSITY, (3,)),
    "soft_iron": Entry(
        "magnetometer_soft_iron", units.RATIO, (3, 3), "reading = soft_iron @ true + hard_iron"
    ),
    "mounting": Entry(
        "mocap_mounting", units.RATIO, (3, 3), "from the IMU's axes to the tracked body's"
    ),
    "lever_arm": Entry("mocap_lever_arm", units.LENGTH, (3,), "m, the IMU's place in that body"),
    "time_offset": Entry("mocap_time_offset", units.TIME, (), "s by which the poses are late"),
}
DENSITIES = ("gyro_noise", "gyro_walk", "accel_noise", "accel_walk")
_NAMES = {entry.key: name for name, entry in ENTRIES.items()} | {"rate_hz": "rate"}

_NEW_FILE = """\
# An IMU's calibration, in SI units. Sigmas are one standard deviation.
rostopic: {topic}
"""


def read(path: PathLike) -> dict[str, float]:
    """`gyro_noise`, `gyro_walk`, `accel_noise` and `accel_walk` in SI, and any `rate`."""
    found = _values(path, _table(path, _text(path)))
    if missing := [ENTRIES[name].key for name in DENSITIES if name not in found]:
        raise InputError(
            f"{path} has no {', '.join(missing)}.\nGive Kalibr's imu.yaml, whole. For a part of a "
            "calibration, use --calibration or Calibration.read."
        )
    return {name: found[name] for name in (*DENSITIES, "rate") if name in found}


def read_calibration(path: PathLike) -> dict[str, Any]:
    """Whichever of `ENTRIES` the file has, in SI, as floats and nested lists."""
    table = _table(path, _text(path))
    if not (found := _values(path, table)):
        raise InputError(
            f"{path} has no key of a calibration, such as gyroscope_noise_density.\n"
            "Give Kalibr's imu.yaml, or what polhode calibrate wrote."
        )
    for key, _ in table.value:
        if _name(key) is None and (near := difflib.get_close_matches(_key(key), _NAMES, 1, 0.9)):
            warn(f"{path}: {_key(key)} is unknown, and is ignored. Did you mean {near[0]}?")
    return found


def checked(name: str, given: Any) -> Any:
    """One of `ENTRIES` in SI. Raises `ValueError` with the cause and the remedy."""
    entry = ENTRIES[name]
    found = _numbers(given, entry, entry.shape)
    if name in (*DENSITIES, "rate") and found < 0.0:
        raise ValueError("it is negative.\nGive zero or more.")
    if name == "hard_iron" and np.abs(found).max() > _MOST_IRON:
        raise ValueError('it is too large to be in tesla.\nGive each unit, as in "12 uT".')
    if entry.shape == (3, 3):
        scales, mirrors = np.linalg.svd(found, compute_uv=False), np.linalg.slogdet(found)[0] < 0.0
        if name == "mounting" and (mirrors or np.abs(scales - 1.0).max() > _ORTHONORMAL):
            raise ValueError(
                "it is not a rotation.\nGive its three rows, to three decimals or more."
            )
        if not _SCALES[0] < scales[-1] <= scales[0] < _SCALES[1]:
            raise ValueError(
                f"it scales by {scales[-1]:.3g} to {scales[0]:.3g}.\n"
                "Give the matrix from the true value to the reading in SI, which is near identity."
            )
    return found


def _numbers(given: Any, entry: Entry, shape: tuple[int, ...]) -> Any:
    if not shape:
        return units.read(given, entry.dimension)
    if not isinstance(given, list | tuple) or len(given) != shape[0]:
        form = "[x, y, z]" if len(entry.shape) == 1 else "[[1, 0, 0], [0, 1, 0], [0, 0, 1]]"
        count = "three" + " rows of three" * (len(entry.shape) - 1)
        raise ValueError(f"it is not {count} numbers.\nWrite {form}, with decimal points.")
    return [_numbers(each, entry, shape[1:]) for each in given]


def check_updatable(path: PathLike) -> None:
    """Refuse a destination that `update` would, before time is spent on what would go there."""
    check_writable(Path(path))
    _updated(path, _start(path, ""), {"rate": 1.0}, {})


def update(
    path: PathLike, values: Mapping[str, Any], sigmas: Mapping[str, Any], topic: str = ""
) -> tuple[str, ...]:
    """Put some of `ENTRIES` into a file, which keeps its other keys and its comments.

    A short rest in a later log must not undo a long one. So a density with a smaller sigma stays
    too, and the names of those are returned.
    """
    text = _start(path, topic)
    kept = tuple(
        name
        for key, node in _table(path, text).value
        if (name := _name(key)) in DENSITIES
        and name in sigmas
        and (sigma := _SIGMA.search(text, node.end_mark.index, _line_end(text, node)))
        and float(sigma[1]) < float(format(sigmas[name], _SIGMA_STYLE))
    )
    new = {name: value for name, value in values.items() if name not in kept}
    if kept and not new.keys() & DENSITIES:
        new.pop("rate", None)  # It is that of the densities' log.
    text = _updated(path, text, new, sigmas)
    with replacing(Path(path)) as file:
        file.write(text.encode())
    return kept


def _start(path: PathLike, topic: str) -> str:
    """The text that is to be added to."""
    if Path(path).suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: a calibration is a YAML file. End its name in .yaml.")
    text = _text(path).rstrip() + "\n" if os.path.isfile(path) else ""
    if not text.strip():
        text = _NEW_FILE.format(topic=topic if re.fullmatch(r"(/\w+)+", topic) else "/imu0")
    if (table := _table(path, text)) is None or table.flow_style:
        raise InputError(
            f"{path} is not a line of key: value for each key, so nothing can be added to it.\n"
            "Choose another name."
        )
    return text


def _updated(
    path: PathLike, text: str, values: Mapping[str, Any], sigmas: Mapping[str, Any]
) -> str:
    table = _table(path, text)
    indent = " " * table.value[0][0].start_mark.column
    end = _line_end(text, table)
    present = [(_name(key), key, node) for key, node in table.value]
    added = [name for name in values if name not in {each[0] for each in present}]
    lines = (_line(ENTRIES[name].key, name, values[name], sigmas, indent) for name in added)
    text = text[:end] + "".join(f"\n{indent}{line}" for line in lines) + text[end:]
    for name, key, node in reversed(present):
        if name in values:
            line = _line(key.value, name, values[name], sigmas, indent)
            text = text[: key.start_mark.index] + line + text[_line_end(text, node) :]
    _values(path, _table(path, text))  # What cannot be read is not written.
    return text


def _line_end(text: str, node: Any) -> int:
    """A block's own end mark lies after the comments that follow it."""
    while node.id != "scalar" and not node.flow_style:
        node = node.value[-1][1] if node.id == "mapping" else node.value[-1]
    return text.index("\n", node.end_mark.index - 1)


def _line(key: str, name: str, value: Any, sigmas: Mapping[str, Any], indent: str) -> str:
    entry = ENTRIES[name]
    # The offset between a date and a time since boot has many digits.
    text = _flow(value, ".9f" if name == "time_offset" else ".7g")
    remark = entry.meaning or entry.dimension.unit
    if name in sigmas:
        sigma = sigmas[name] if np.ndim(sigmas[name]) < 2 else np.max(sigmas[name])
        remark += f", sigma {_flow(sigma, _SIGMA_STYLE)}" + " rad" * (name == "mounting")
    return f"{key}: {text}  # {remark}".replace("], [", f"],\n{indent}{' ' * len(key)}   [")


def _flow(numbers: Any, style: str) -> str:
    """YAML 1.1, which Kalibr reads, takes 1e-05 for text."""
    if np.ndim(numbers):
        return f"[{', '.join(_flow(each, style) for each in numbers)}]"
    return re.sub(r"^(-?\d)e", r"\1.0e", repr(float(format(numbers, style)) + 0.0))


def _key(node: Any) -> str:
    return str(node.value).strip().lower() if node.id == "scalar" else ""


def _name(node: Any) -> str | None:
    return _NAMES.get(_key(node))


def _plain(node: Any, depth: int = 2) -> Any:
    if node.id == "sequence" and depth:
        return [_plain(each, depth - 1) for each in node.value[:4]]
    return node.value if node.id == "scalar" else [] if node.id == "sequence" else {}


def _values(path: PathLike, table: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, node in table.value if table else ():
        try:
            if name := _name(key):
                value = checked(name, _plain(node))
                if found.setdefault(name, value) != value:
                    raise ValueError("an earlier line gives it another value.\nKeep one.")
        except ValueError as error:
            raise InputError(f"{path}, {_key(key)}: {error}") from None
    return found


def _table(path: PathLike, text: str) -> Any:
    """The node with the IMU's keys: the top one, or one below it. None if there are no keys."""
    top = _parse(path, text)
    if top is None or top.id != "mapping":
        return None
    tables = {"": top} | {_key(key): node for key, node in top.value if node.id == "mapping"}
    imus = [
        name
        for name, table in tables.items()
        if {_name(key) for key, _ in table.value} - {None, "rate"}
    ]
    if len(imus) > 1:
        raise InputError(f"{path} describes {len(imus)} IMUs: {', '.join(imus)}.\nKeep one.")
    return tables[imus[0]] if imus else top


def _text(path: PathLike) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read ({cause}).\nGive Kalibr's YAML file.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 10} kB, the limit.\nIs it Kalibr's file?")
    # Tabs are not YAML.
    return re.sub(r"\r\n?", "\n", decode(data)).replace("\t", "  ").replace("\xa0", " ")


def _parse(path: PathLike, text: str) -> Any:
    """Its nodes, which know their places in the text."""
    text = re.sub(r"(?m)^%(?=YAML)", "#", text)  # OpenCV's first line is no YAML.
    remedy = "Write key: value, and start a title or a comment with #."
    return composed(path, text, "BaseLoader", _MAX_DEPTH, remedy)
