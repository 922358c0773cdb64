"""The numbers that sum up a run when it has ended, by the names of a study's columns."""

from collections.abc import Iterable

from polhode.algebra.elementary import atan2, clip, greatest
from polhode.algebra.vector import norm
from polhode.engine import dynamics, readout
from polhode.engine.model import Flight, Model
from polhode.jit import leaves, sqrt
from polhode.logs.legend import (
    AIR,
    AIRFLOW,
    AUTOPILOT,
    CONTROLS,
    ESTIMATE,
    ESTIMATION_SCORES,
    FLIGHT_PATH,
    METRICS,
    MOTORS,
    ROTOR_COMMANDS,
    STABILITY,
)
from polhode.physics.effector import Output
from polhode.physics.world import Earth

STATE = ("px", "py", "pz", "vx", "vy", "vz", "qw", "qx", "qy", "qz", "wx", "wy", "wz")
_OF_A_ROCKET = STABILITY, AIRFLOW, MOTORS
_OF_AN_AIRCRAFT = AIR, FLIGHT_PATH, CONTROLS, AUTOPILOT
GEODETIC = ("latitude_deg", "longitude_deg", "altitude")


def kept(found: Iterable[Output]) -> list[Output]:
    """The outputs whose last values are columns, with the metrics and scores first."""
    left_out = (*readout.USUAL_SECTIONS, ROTOR_COMMANDS, ESTIMATE, *_OF_A_ROCKET, *_OF_AN_AIRCRAFT)
    own = (each for each in found if each.section not in left_out)
    return sorted(own, key=lambda each: {METRICS: 0, ESTIMATION_SCORES: 1}.get(each.section, 2))


def extremes(model: Model, flight: Flight) -> dict[str, float]:
    """Of a flight that keeps its peaks. A last part of a step may have raised them."""
    peaks, score, state, world = flight.peaks, flight.score, flight.motion.state, model.world
    sin_squared, height = clip(peaks.tilt, 0.0, 1.0), greatest(peaks.height, state.position.z)
    tilt = 2.0 * atan2(sqrt(sin_squared), sqrt(1.0 - sin_squared))
    found = {
        "peak_tilt": greatest(tilt, readout.tilt(state)),
        "peak_speed": greatest(sqrt(peaks.speed), norm(state.velocity)),
        "peak_height": height,
    }
    if score:
        found["tracking_rmse"], found["peak_tracking_error"] = score.rms, sqrt(score.worst)
    if isinstance(world, Earth):
        return found | {"peak_altitude": greatest(peaks.altitude, world.altitude(state.position))}
    return found | {"peak_altitude": height + world.elevation}


def measures(model: Model, flight: Flight, extra_time: float) -> dict[str, float]:
    """The extremes, the metrics, and the last of the effectors' and the controller's outputs."""
    own = kept(readout.outputs(model, flight, extra_time))
    return extremes(model, flight) | {k: x for each in own for k, x in each.columns.items()}


def columns(model: Model, flight: Flight, extra_time: float) -> dict[str, float]:
    """All that are real numbers and are not drawn."""
    state = flight.motion.state
    found = {"t": dynamics.clock(model, flight, extra_time)}
    found |= zip(STATE, leaves(state), strict=True)
    found |= zip(GEODETIC, readout.geodetic(model, state), strict=False)
    for event, past in zip(model.events, flight.occurred, strict=True):
        names = (f"{event.name}_{key}" for key in ("time", *STATE[:6]))
        found |= zip(names, leaves(past), strict=False)
    return found | measures(model, flight, extra_time)
