"""A calibration in words, for the terminal and for pages alike."""

from typing import Any

import numpy as np

from polhode.formats.kalibr import DENSITIES
from polhode.frames.turn_names import degrees_of, turn_in_words
from polhode.inertial.calibration.finding import Determination

# Each number's label, the unit that it is shown in, and how many of those make its own.
_SHOWN = {
    "gyro_noise": ("noise density", "rad/s/√Hz", 1.0),
    "gyro_walk": ("random walk", "rad/s²/√Hz", 1.0),
    "accel_noise": ("noise density", "m/s²/√Hz", 1.0),
    "accel_walk": ("random walk", "m/s³/√Hz", 1.0),
    "gyro_bias": ("bias", "rad/s", 1.0),
    "accel_bias": ("bias", "m/s²", 1.0),
    "accel_matrix": ("matrix", "", 1.0),
    "hard_iron": ("hard iron", "µT", 1e6),
    "soft_iron": ("soft iron", "", 1.0),
    "time_offset": ("time offset", "ms, by which the poses are late", 1e3),
    "mounting": ("mounting", "deg, as a rotation vector", np.degrees(1.0)),
    "lever_arm": ("lever arm", "mm", 1e3),
}


def facts_of(finding: Determination) -> dict[str, str]:
    """By label: each number with its sigma, and then why the others are not determined."""
    facts = {}
    for name, (value, sigma) in finding.numbers.items():
        label, unit, factor = _SHOWN[name]
        if name == "mounting":
            is_turned = degrees_of(matrix := value.as_matrix()) > 1.0
            value, unit = value.log_map(), unit + f": {turn_in_words(matrix)}" * is_turned
        if name in DENSITIES:
            facts[label] = f"{value:.2e} {unit}, ± {sigma / value:.1%}"
        elif np.ndim(value) == 2:
            for axis, row, sigmas in zip("xyz", value, sigma, strict=True):
                facts[f"{label}, row {axis}"] = _with_sigma(row, sigmas)
        else:
            facts[label] = f"{_with_sigma(factor * value, factor * sigma)} {unit}"
    for reason in dict.fromkeys(finding.undetermined.values()):
        labels = (_SHOWN[name][0] for name, why in finding.undetermined.items() if why == reason)
        facts[", ".join(labels)] = f"Not determined. {reason}"
    return facts


def _with_sigma(value: Any, sigma: Any) -> str:
    """To two digits of the least sigma."""
    decimals = int(np.clip(1 - np.floor(np.log10(max(np.min(sigma), 1e-12))), 0, 9))

    def text(numbers: Any) -> str:
        if np.ndim(numbers):
            return f"[{', '.join(map(text, numbers))}]"
        return f"{numbers:z.{decimals}f}"

    return f"{text(value)} ± {text(sigma)}"
