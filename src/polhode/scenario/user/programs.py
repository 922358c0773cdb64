"""Sets up a scenario's own functions: each is traced once, and then tried on the runs' start."""

import threading
from dataclasses import replace
from typing import Any

from polhode.engine import dynamics, flight
from polhode.engine.model import Flight, Model, Pilot
from polhode.engine.user import UserController, UserModel
from polhode.jit.operations import run_plain
from polhode.jit.program import Program
from polhode.jit.stepping import first_body
from polhode.jit.tracing import Node
from polhode.scenario.nominal import Nominal
from polhode.scenario.user.code import Traced, UserCode
from polhode.scenario.user.tracer import traced
from polhode.scenario.user.witness import Witness

Programs = dict[tuple[str, int], Traced]

_CALLING = threading.RLock()  # Two threads that set up one function would see each other's calls.
_FORM = 1  # Of stored programs. A function whose program is in another is traced again.
_MOVING = ("state", "air_velocity", "command", "wanted", "rotor_speeds")
_OPEN_ENDED = 100.0  # Seconds, for a scenario with no duration.


def _parts(forces: UserModel | None, pilot: Pilot) -> dict[str, Any]:
    own = pilot.controller if isinstance(pilot.controller, UserController) else None
    return {table: part for table, part in (("model", forces), ("control", own)) if part}


def trace(forces: UserModel | None, pilot: Pilot, known: Programs) -> dict[str, UserCode]:
    """Give each function its program. Those that were not `known` are left to `verify`."""
    untried = {}
    for table, part in _parts(forces, pilot).items():
        part.code.traced = known.get((table, part.code.inputs))
        if part.code.traced is None:
            with _CALLING:
                part.code.traced, untried[table] = traced(part.code), part.code
    return untried


def verify(untried: dict[str, UserCode], model: Model, start: Flight, nominal: Nominal) -> None:
    """Refuse a function that differs from its program, and keep the others' for later runs."""
    if not untried:
        return
    parts = _parts(model.forces, model.pilot)
    states = [name for part in parts.values() for name, _ in part.state_names.lengths]
    witnesses = {table: Witness(part.code, (*_MOVING, *states)) for table, part in parts.items()}
    watched = {table: replace(part, code=witnesses[table]) for table, part in parts.items()}
    pilot = replace(model.pilot, controller=watched.get("control", model.pilot.controller))
    model = replace(model, forces=watched.get("model"), pilot=pilot)
    run_plain(_first_slope, *first_body((model, replace(start, carried=None))))
    for table, code in untried.items():
        with _CALLING:
            witnesses[table].verify(nominal.duration or _OPEN_ENDED)
        assert code.traced is not None
        nominal.source.traced[table, code.inputs] = code.traced


def _first_slope(model: Model, start: Flight) -> Any:
    return dynamics.slope(model, flight.begin(model, start, 0.0))


def stored(programs: Programs) -> Any:
    """In Python's own types."""
    return _FORM, {
        key: (each.program.inputs, [*map(tuple, each.program.nodes)], each.program.outputs, each[1])
        for key, each in programs.items()
    }


def restored(saved: Any) -> Programs:
    form, programs = saved or (None, {})
    return {
        key: Traced(Program(inputs, tuple(Node(*node) for node in nodes), outputs), key_sets)
        for key, (inputs, nodes, outputs, key_sets) in (programs if form == _FORM else {}).items()
    }
