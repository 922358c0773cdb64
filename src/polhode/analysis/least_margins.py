"""The margins that tuning must keep, as constraints."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from polhode.analysis.closed_loop import ClosedLoop
from polhode.analysis.crossings import Crossings, is_stable
from polhode.analysis.margins import KINDS
from polhode.analysis.operating_point import at_a_trim
from polhode.analysis.trim import trim_of
from polhode.errors import InputError, choice
from polhode.jit.elementwise import Array
from polhode.simulation.trimming.plant import Plant
from polhode.simulation.trimming.request import Request

_AMPLE = 3.0  # Of what is asked for. A margin may be infinite.


def checked(given: Any) -> dict[str, float]:
    if not isinstance(given, Mapping):
        raise InputError('margins is a dict, such as {"phase_deg": 45, "gain_db": 6}.')
    for kind, least in given.items():
        if not (isinstance(least, Real) and 0.0 <= float(least) < math.inf):
            raise InputError(f"margins: {kind} must be a number from zero up, not {least!r:.40}.")
        if str(kind).lower() == "delay" and float(least) > 5.0:
            raise InputError(f"margins: a delay of {least:g} s is very long. Give 0.02 for 20 ms.")
    return {choice("The margin", kind, KINDS): float(least) for kind, least in given.items()}


def measured(plant: Plant, kinds: Mapping[str, float]) -> tuple[Array, tuple[str, ...]]:
    """(runs, kinds, inputs), with the inputs' names.

    An unstable run's are below zero by its rate of growth, which shows the way back.
    """
    at = trim_of(plant, Request(plant.at_the_start().state[:, 3:6]))
    loop = ClosedLoop(plant, at_a_trim(plant, at))
    figures = Crossings(loop).figures(kinds)
    growth = np.log(np.abs(loop.poles[:, :1, None])) / loop.period
    found = np.abs(np.stack([figures[kind] for kind in kinds], axis=1))
    unstable = -growth * np.array([*kinds.values()])[:, None]
    return np.where(is_stable(loop)[:, None, None], found, unstable), loop.inputs


def spare(found: Array, kinds: Mapping[str, float]) -> Array:
    """Of each margin, as a share of what is asked for: (runs, kinds × inputs)."""
    shares = found / np.array([*kinds.values()])[:, None]
    return np.asarray(shares.clip(max=_AMPLE).reshape(len(found), -1) - 1.0)
