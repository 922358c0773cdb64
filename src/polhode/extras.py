"""Imports a library that polhode does not install by default."""

import importlib
from typing import Any

from polhode.errors import InputError


def optional_library(module: str, job: str, extra: str | None = None) -> Any:
    """`extra` names the one of polhode's that has it, if any has."""
    try:
        return importlib.import_module(module)
    except ImportError:
        name = module.partition(".")[0]
        remedy = (
            f"is in the extra '{extra}'.\nIn polhode's folder, run: pip install \".[{extra}]\"\n"
            f"If you installed from a wheel or a URL, name polhode[{extra}] there."
            if extra
            else f"is not installed.\nRun: pip install {name}"
        )
        raise InputError(f"{job} needs {name}, which {remedy}") from None
