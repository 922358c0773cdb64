"""Names the columns of a run's log, before it is flown."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from polhode.algebra.vector import ZERO
from polhode.engine import metrics, readout
from polhode.engine.metrics import Metrics
from polhode.engine.model import Flight, Model
from polhode.errors import InputError, suggestion
from polhode.formats.toml import key_of
from polhode.formats.toml_tables import Refusal
from polhode.jit import leaves
from polhode.jit.operations import run_lenient
from polhode.logs.legend import EVENTS, METRICS, MISSION, FreeBody, Signal
from polhode.logs.trajectory import Trajectory
from polhode.physics.effector import Effector, Output
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import stacked
from polhode.scenario.source import ScenarioSource

T = TypeVar("T")

_TAKEN = {"t", "t_ns", "run", *(c for q in Trajectory._QUANTITIES.values() for c in q.columns)}


def has_none(model: Model) -> bool:
    """Knowing that spares a plain scenario a fifth of its setting up."""
    is_silent = all(type(each).outputs is Effector.outputs for each in model.effectors)
    return is_silent and len(model.tasks) == 1 and not (model.pilot.mission or model.events)


def leniently(kernel: Callable[..., T], *arguments: Any) -> T:
    """As plain Python, for the names in its result."""
    try:
        return kernel(*arguments)
    except (ZeroDivisionError, OverflowError):
        return run_lenient(kernel, *arguments)


def names(outputs: Iterable[Output]) -> list[str]:
    return [name for output in outputs for name in output.columns]


def checked(model: Model, start: Flight, checks: Checks) -> list[Output]:
    found, taken = leniently(readout.outputs, model, start, 0.0), set(_TAKEN)
    for output in found:
        for name in output.columns:
            key = {METRICS: "metrics", EVENTS: "events"}.get(output.section, "model")
            checks.refuse(key, name in taken, f"two columns would be called '{name}'.\nRename one.")
            taken.add(name)
    return found


def checked_metrics(model: Model, start: Flight, checks: Checks) -> Metrics:
    """With the units of the columns that they are of."""
    assert model.metrics is not None
    found = leniently(metrics.measurable, model, start, 0.0)
    units, each = {name: o.unit for o in found for name in o.columns}, list[Any]()
    spellings = {name.lower(): name for name in units} | {name: name for name in units}
    for metric in model.metrics.each:
        if isinstance(of := metric.of, str):
            if not (column := spellings.get(of) or spellings.get(of.lower(), "")):
                message = f"there is no column '{of[:80]}'.\n{suggestion(of[:80], units)}"
                checks.refuse(f"metrics.{metric.name}.{metric.reduction}", True, message)
            metric = replace(metric, of=column, unit=units[column])
        each.append(metric)
    return replace(model.metrics, each=tuple(each))


def bounds_of(
    source: ScenarioSource, model: Model, found: Iterable[Output]
) -> dict[str, tuple[float, float]]:
    """The least and the greatest of each column that `[limits]` names."""
    if not (limits := source.scenario.limits):
        return {}
    if model.pilot.mission is None:
        limits.require_no_tracking(source.name)
    try:
        bounds: dict[str, tuple[float, float]] = limits.bounds({o.name: o.unit for o in found})
    except Refusal as error:
        raise InputError(source.about(key_of(("limits", *error.below)), str(error))) from None
    return bounds


def free_body_of(body: Any, world: Any) -> FreeBody:
    tensor = stacked(leaves(body.inertia.tensor.full()))
    return FreeBody(tensor.reshape(*tensor.shape[:-1], 3, 3), stacked(world.spin or ZERO))


def signals(outputs: Iterable[Output], tracks: bool) -> tuple[Signal, ...]:
    return tuple(
        Signal(o.section, o.title, o.unit, (*o.columns,), tuple(k or o.name for k in o.labelled))
        for o in outputs
        if o.section != EVENTS and (tracks or o.section != MISSION)
    )
