"""Sets up a scenario's own functions: each is traced once, and then tried on the runs' start."""

import hashlib
import json
import threading
from dataclasses import replace
from typing import Any

from polhode.jit.operations import run_plain
from polhode.jit.program import Program
from polhode.jit.stepping import first_body
from polhode.simulation import dynamics, flight
from polhode.simulation.model import Flight, Model, Pilot
from polhode.simulation.nominal import Nominal
from polhode.simulation.user.code import Traced, UserCode
from polhode.simulation.user.compiling import traced
from polhode.simulation.user.kernels import UserController, UserModel
from polhode.simulation.user.verifying import Witness

Programs = dict[tuple[str, int], Traced]

_CALLING = threading.RLock()  # Two threads that set up one function would see each other's calls.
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
    return {key: (each.program.stored(), each.key_sets) for key, each in programs.items()}


def restored(saved: Any) -> Programs:
    """A function whose program was stored in another form is left to be traced again."""
    items = saved.items() if isinstance(saved, dict) else ()
    found = ((key, Program.restored(program), key_sets) for key, (program, key_sets) in items)
    return {key: Traced(program, key_sets) for key, program, key_sets in found if program}


def digest(programs: Programs) -> str:
    computed = sorted((key, each.program.digest, each.key_sets) for key, each in programs.items())
    return hashlib.sha256(json.dumps(computed).encode()).hexdigest()
