"""Reads an IMU's noise from Kalibr's YAML, or from the `sensor.yaml` of EuRoC, which is alike."""

import os
import re
from typing import Any

from polhode import units
from polhode.errors import InputError
from polhode.formats.text import decode

MAX_BYTES = 1 << 18
_MAX_DEPTH = 16

_NOISE = {
    "gyroscope_noise_density": ("gyro_noise", units.GYRO_NOISE),
    "gyroscope_random_walk": ("gyro_walk", units.GYRO_WALK),
    "accelerometer_noise_density": ("accel_noise", units.ACCEL_NOISE),
    "accelerometer_random_walk": ("accel_walk", units.ACCEL_WALK),
}
_RATE = dict.fromkeys(("update_rate", "rate_hz"), ("rate", units.FREQUENCY))


def read(path: str | os.PathLike[str]) -> dict[str, float]:
    """`gyro_noise`, `gyro_walk`, `accel_noise` and `accel_walk` in SI, and any `rate`."""
    top = _parse(path)
    tables = {"": top} | top if isinstance(top, dict) else {}
    tables = {
        name: {key.strip().lower(): entry for key, entry in table.items()}
        for name, table in tables.items()
        if isinstance(table, dict)
    }
    imus = [name for name, table in tables.items() if table.keys() & _NOISE.keys()]
    if len(imus) > 1:
        raise InputError(f"{path} describes {len(imus)} IMUs: {', '.join(imus)}.\nKeep one.")
    table, found = tables[imus[0]] if imus else {}, dict[str, float]()
    if missing := [key for key in _NOISE if key not in table]:
        raise InputError(f"{path} has no {', '.join(missing)}.\nGive Kalibr's imu.yaml, whole.")
    for key, (name, dimension) in (_NOISE | _RATE).items():
        try:
            if key in table and (found.setdefault(name, units.read(table[key], dimension))) < 0.0:
                raise ValueError("it is negative.\nGive zero or more.")
        except ValueError as error:
            raise InputError(f"{path}, {key}: {error}") from None
    return found


def _parse(path: str | os.PathLike[str]) -> Any:
    import yaml

    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read ({cause}).\nGive Kalibr's YAML file.") from None
    # OpenCV's first line and tabs are not YAML.
    text = re.sub(r"(?m)^%YAML.*", "", decode(data)).replace("\t", "  ").replace("\xa0", " ")
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 10} kB, the limit.\nIs it Kalibr's file?")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise InputError(f"{path} is nested over {_MAX_DEPTH} deep, the limit.")
        return yaml.load(text, yaml.BaseLoader)  # It makes only text, lists and dicts.
    except yaml.YAMLError as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: this is not valid YAML "
            f"({getattr(error, 'problem', 'it is not text')}).\n"
            "Write key: value, and start a title or a comment with #."
        ) from None
