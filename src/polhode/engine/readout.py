"""The kernels that give a run's rows."""

from dataclasses import replace
from typing import Any

from polhode.algebra.state import State
from polhode.algebra.vector import Vec3
from polhode.control.mission import Wanted, wanted_at
from polhode.engine import dynamics
from polhode.engine.events import Occurrence
from polhode.engine.flight import moved
from polhode.engine.model import Flight, Model, Score
from polhode.engine.user import UserController
from polhode.jit import branches, sqrt
from polhode.jit.stepping import first_body
from polhode.physics.vehicles import Multirotor
from polhode.physics.world import Earth

Row = tuple[State, tuple[float, ...], tuple[float, ...]]


def _axes(name: str, vector: Vec3) -> dict[str, float]:
    return {name + axis: entry for axis, entry in zip("xyz", vector, strict=True)}


def _flattened(named: dict[str, Any]) -> dict[str, float]:
    columns: dict[str, float] = {}
    for name, each in named.items():
        if isinstance(each, tuple):
            columns |= {f"{name}_{number}": entry for number, entry in enumerate(each, 1)}
        else:
            columns |= _axes(f"{name}_", each) if isinstance(each, Vec3) else {name: each}
    return columns


def wanted_now(model: Model, flight: Flight, extra_time: float) -> Wanted:
    assert model.pilot.mission is not None
    return wanted_at(model.pilot.mission, flight.steps * model.step + extra_time)


def extras(model: Model, flight: Flight, extra_time: float) -> dict[str, float]:
    """The columns besides the state, by name."""
    pilot, columns = model.pilot, dict[str, float]()
    held, actuation = dynamics.inputs(model, flight), dynamics.actuation(model, flight)
    if pilot.mission is not None:
        wanted = wanted_now(model, flight, extra_time)
        columns |= _axes("wanted_p", wanted.position) | {"wanted_yaw": wanted.yaw}
        columns["tracking_rmse"] = sqrt(flight.score.squared_error / flight.score.updates)
    if pilot.controller or pilot.mixer:
        columns |= {"thrust": held.command.thrust} | _axes("torque_", held.command.torque)
    if isinstance(model.vehicle, Multirotor):
        columns |= _flattened({"rotor": dynamics.rotor_speeds(held, flight.motion)})
        columns["saturated"] = actuation.saturated
    if model.gusts:
        columns |= _axes("wind_", dynamics.wind(model, held, flight.motion.state.position))
    columns |= {
        f"{e.name}_time": past.time for e, past in zip(model.events, flight.occurred, strict=True)
    }
    return columns | own_states(model, flight)


def own_states(model: Model, flight: Flight) -> dict[str, float]:
    """Of the user's model and controller, by the names of their columns."""
    named, controller = dict[str, Any](), model.pilot.controller
    if model.forces:
        named |= {f"model_{k}": v for k, v in model.forces.state_names(flight.motion.own).items()}
    if isinstance(controller, UserController):
        named |= {f"control_{k}": v for k, v in controller.state_names(flight.memory).items()}
    return _flattened(named)


def extra_names(model: Model, flight: Flight) -> list[str]:
    pilot = model.pilot
    if pilot.mission is None and not (pilot.mixer or model.gusts or model.forces or model.events):
        return []  # Which spares a plain scenario a fifth of its setting up.
    model, flight = first_body((model, replace(flight, carried=None)))
    return list(extras(model, replace(flight, score=flight.score and Score(1.0, 0.0, 0.0)), 0.0))


def row(model: Model, flight: Flight, extra_time: float) -> Row:
    """The state, any latitude, longitude and altitude, and the extras. For a row on a step."""
    state, world = flight.motion.state, model.world
    geodetic = world.geodetic(state.position) if isinstance(world, Earth) else ()
    return state, geodetic, tuple(extras(model, flight, extra_time).values())


@branches
def later(model: Model, flight: Flight, extra_time: float) -> tuple[Flight, float]:
    if extra_time > 0.0 and not flight.has_ended:
        return moved(model, replace(flight, monitor=None), extra_time), extra_time
    return replace(flight, monitor=None), 0.0


def row_between(model: Model, flight: Flight, extra_time: float) -> Row:
    """A part of a step later. The run itself goes on from where it was."""
    return row(model, *later(model, flight, extra_time))


def finish(model: Model, flight: Flight, extra_time: float) -> tuple[float, tuple[Occurrence, ...]]:
    """The status and the events, after a last step that is only a part of one."""
    last = later(model, flight, extra_time)[0]
    return last.status, last.occurred


def wanted(model: Model, flight: Flight, _: float) -> tuple[Vec3, Vec3, Vec3, float]:
    now = wanted_now(model, flight, 0.0)
    return now.position, now.velocity, now.acceleration, now.yaw
