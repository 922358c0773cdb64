"""What float32 asks of a scenario."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from polhode.formats.toml import Path, key_of
from polhode.formats.toml_tables import TomlTable
from polhode.jit.precision import FLOAT32, FLOAT32_RANGE
from polhode.scenario.checks import Checks

_TIGHTEST = 1e-9  # Tolerance. Below it, the slopes' rounding would only shorten the steps.
_OR_DOUBLE = 'or use precision = "float64".'


def tolerances(scenario: Any) -> tuple[float, float]:
    """The `rtol` and `atol` that an adaptive integrator is given."""
    least = _TIGHTEST if scenario.precision == "float32" else 0.0
    return max(scenario.rtol, least), max(scenario.atol, least)


def require_float32(scenario: Any, compiled: bool, checks: Checks) -> None:
    """Of a scenario whose numbers are drawn."""
    message = f"plain Python has no float32.\nLeave out compiled=False, {_OR_DOUBLE}"
    checks.refuse("precision", not compiled, message)
    message = f"float32 cannot meet it, and takes {_TIGHTEST:g}. Loosen it, {_OR_DOUBLE}"
    tight = [key for key in ("rtol", "atol") if getattr(scenario, key) < _TIGHTEST]
    checks.doubt(" and ".join(tight), scenario.method.ADAPTIVE and bool(tight), message)
    message = (
        f"float32 cannot hold {{:.4g}}{{run}}, only zero and sizes from {FLOAT32_RANGE}.\n"
        f"Check the units, {_OR_DOUBLE}"
    )
    for path, numbers in _numbers(scenario, ()):
        if type(numbers) is not float or not (numbers == 0.0 or 1e-37 < abs(numbers) < 1e38):
            checks.refuse(key_of(path), FLOAT32.cannot_hold(numbers), message, numbers)


def _numbers(item: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(item, float | np.ndarray):
        yield path, item
    elif isinstance(item, tuple | dict | TomlTable):
        fields = vars(item) if isinstance(item, TomlTable) else item
        for key, each in fields.items() if isinstance(fields, dict) else enumerate(fields):
            yield from _numbers(each, (*path, key))
