"""The kernels that give a run's rows."""

from dataclasses import replace

from polhode.algebra.elementary import atan2
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, norm
from polhode.engine import dynamics
from polhode.engine.events import Occurrence
from polhode.engine.flight import moved
from polhode.engine.model import Flight, Model
from polhode.jit import branches, sqrt
from polhode.logs.legend import (
    COMMANDS,
    ESTIMATE,
    ESTIMATION_ERRORS,
    ESTIMATION_SCORES,
    EVENTS,
    METRICS,
    MISSION,
    ROTOR_COMMANDS,
    WIND,
)
from polhode.physics.effector import Numbers, Output
from polhode.physics.world import Earth

Row = tuple[State, Numbers, Numbers]

USUAL_SECTIONS = (MISSION, COMMANDS, WIND, EVENTS)
_RANKS = {section: rank - len(USUAL_SECTIONS) for rank, section in enumerate(USUAL_SECTIONS)}
_RANKS |= {ESTIMATE: 1, ESTIMATION_ERRORS: 2, ESTIMATION_SCORES: 3, METRICS: 4, ROTOR_COMMANDS: 5}


def outputs(model: Model, flight: Flight, extra_time: float) -> list[Output]:
    """All that a log has besides the state."""
    now = dynamics.present(model, flight, extra_time)
    found = [each for task in model.tasks for each in task.outputs(model, flight, extra_time)]
    found += [each for effector, own in now.parts for each in effector.outputs(now, own)]
    found += model.pilot.later_outputs(flight)
    found += [Output(EVENTS, name, "s", f"{name}_time", t) for name, t in now.event_times.items()]
    if flight.weighing or any(each.SHEDS_MASS for each in model.effectors):
        found.append(Output("Mass", "Mass", "kg", "mass", now.body.mass))
    if now.body.centre:
        found.append(Output("Mass", "Centre of mass", "m", "center_of_mass", now.body.centre))
    return sorted(found, key=lambda output: _RANKS.get(output.section, 0))


def extras(model: Model, flight: Flight, extra_time: float) -> Numbers:
    return tuple(x for each in outputs(model, flight, extra_time) for x in each.labelled.values())


def tilt(state: State) -> float:
    """Of body z from upright."""
    q = state.attitude
    return 2.0 * atan2(sqrt(q.x * q.x + q.y * q.y), sqrt(q.w * q.w + q.z * q.z))


def tracking_error(model: Model, flight: Flight, extra_time: float) -> float:
    wanted = model.pilot.wanted(model, flight, extra_time)
    return norm(wanted.position - flight.motion.state.position)


def geodetic(model: Model, state: State) -> Numbers:
    return model.world.geodetic(state.position) if isinstance(model.world, Earth) else ()


def row(model: Model, flight: Flight, extra_time: float) -> Row:
    """The state, any latitude, longitude and altitude, and the extras. For a row on a step."""
    state = flight.motion.state
    return state, geodetic(model, state), extras(model, flight, extra_time)


@branches
def later(model: Model, flight: Flight, extra_time: float) -> tuple[Flight, float]:
    flight = replace(flight, monitor=None)
    if not extra_time > 0.0 or flight.has_ended:
        return flight, 0.0
    flight = moved(model, flight, extra_time)
    return model.metrics.tallied(model, flight, extra_time) if model.metrics else flight, extra_time


def row_between(model: Model, flight: Flight, extra_time: float) -> Row:
    """A part of a step later. The run itself goes on from where it was."""
    return row(model, *later(model, flight, extra_time))


def finish(model: Model, flight: Flight, extra_time: float) -> tuple[float, tuple[Occurrence, ...]]:
    """The status and the events, after a last step that is only a part of one."""
    last = later(model, flight, extra_time)[0]
    return last.status, last.occurred


def wanted(model: Model, flight: Flight, _: float) -> tuple[Vec3, Vec3, Vec3, float]:
    now = model.pilot.wanted(model, flight, 0.0)
    return now.position, now.velocity, now.acceleration, now.yaw
