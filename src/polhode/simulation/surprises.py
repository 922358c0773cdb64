"""Doubts about runs that are computed rightly, but are unlikely to be the flight that was meant."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polhode.algebra.vector import norm
from polhode.control.mixer import Mixer
from polhode.engine.events import Crossing, Occurrence
from polhode.engine.model import Flight, Model
from polhode.physics.ground import CRASHED, ON_THE_PAD, RESTING, is_still
from polhode.physics.world import EARTH_RATE, Earth
from polhode.scenario.checks import Checks
from polhode.scenario.nominal import Nominal
from polhode.simulation.ranges import doubt_ranges

_OVERDRAWN = 0.05  # Of the most mass that was added. A last step may take a little too much.
_ASTRAY = 3.0  # In metres from the mission.


def before(model: Model, flight: Flight, checks: Checks) -> None:
    if model.ground is None and model.pad is None:
        return
    start, rests = flight.motion.state, flight.status == RESTING
    if model.pad:
        rests = is_still(start) & model.pad.is_under(model.world, start)
    message = (
        "the body starts at rest on the surface{run}, which stops its turning unless it lifts off "
        "at once. To keep the spin, start it with the speed that it leaves at."
    )
    turns = norm(start.angular_velocity) > 2.0 * EARTH_RATE
    checks.doubt("initial.angular_velocity", rests & turns, message)


@np.errstate(all="ignore")
def after(
    nominal: Nominal,
    model: Model,
    mixer: Mixer | None,
    start: Flight,
    last: Flight,
    occurred: Sequence[Occurrence],
    checks: Checks,
) -> None:
    first = start.motion.state
    is_sound = np.isfinite(last.motion.state.position.x)
    doubt_ranges(model.ranges, [np.where(is_sound, each, 0.0) for each in last.excesses], checks)
    for index, (event, past) in enumerate(zip(model.events, occurred, strict=True)):
        if not event.stops or event.IS_GENERAL:
            continue
        message = (
            f"'{event.name}' ends the run at t = {{:.3g}} s{{run}}, before it has moved.{{}} "
            "Start it clear of that altitude, or at rest on an impact's surface."
        )
        unmoved = norm(past.state.position - first.position) < 10.0 * ON_THE_PAD
        at_once = norm(past.state.velocity) * past.time < 50.0 * ON_THE_PAD
        count = int(np.count_nonzero(flags := unmoved & at_once))
        others = f" So it does in {count:,} of {len(checks.runs):,} runs." * (count > 1)
        checks.doubt(f"events[{index}]", flags, message, past.time, others)
        if model.ground and isinstance(model.world, Earth) and isinstance(event, Crossing):
            message = (
                f"the run meets [ground]{{run}} before '{event.name}'. That is the plane that is "
                "level at the site, and the Earth curves away below it. Remove [ground]."
            )
            missed = (last.status == CRASHED) & np.isnan(past.time) & (event.direction < 0.0)
            checks.doubt(f"events[{index}]", missed, message)
    if model.pad:
        message = (
            "the body starts at rest on this surface and never lifts off{run}. Start it higher, or "
            "check that its thrust is above its weight."
        )
        unmoved = norm(last.motion.state.position - first.position) == 0.0
        checks.doubt(f"events[{nominal.pad}]", unmoved & (last.status == RESTING), message)
    if weighing := last.weighing:
        message = (
            "added_mass falls from {:.3g} kg to {:.3g} kg{run}, so more is used up than there was. "
            "Stop the flow at zero, with an event on what is left."
        )
        most, least = weighing.most_added, weighing.least_added
        overdrawn = (most > 0.0) & (least < -_OVERDRAWN * most) & ~weighing.is_massless
        checks.doubt("model", overdrawn, message, most, least)
    if nominal.is_open_ended and nominal.duration:
        message = "the flight has not ended by {:g} s{run}, when the run stops. Give a longer one."
        is_cut = ~last.has_ended & (last.steps * model.step > nominal.duration - model.step)
        checks.doubt("duration", is_cut, message, nominal.duration)
    times = {event.name: past.time for event, past in zip(model.events, occurred, strict=True)}
    tallied = (each.name for each in (model.metrics.each if model.metrics else ()))
    tallies = dict(zip(tallied, last.tallies[1:], strict=True))
    nominal.scenario.vehicle.doubt_flights(times, tallies, checks)
    if (weather := nominal.scenario.weather) and weather.sounding:
        heights = [last.motion.state.position.z, *(past.state.position.z for past in occurred)]
        reached = np.fmax.reduce(heights) + model.world.elevation
        weather.doubt_reach(nominal.scenario.world.altitude, reached, checks)
    if mixer and model.pilot.controller:
        _doubt_failure(model, [*mixer.rotors.jump_times()], last, checks)


def _doubt_failure(model: Model, times: list[Any], last: Any, checks: Checks) -> None:
    key = "vehicle.rotors.failure"
    if not times or any(key in doubt for doubt in checks.doubts):
        return
    failed = np.any([time < last.steps * model.step for time in times], axis=0)
    furthest = np.sqrt(last.score.worst)
    message = (
        "a rotor fails, and the vehicle strays {:.3g} m from its mission{run}. To count that as a "
        "failure in a study, set limits.peak_tracking_error."
    )
    checks.doubt(key, failed & (furthest > _ASTRAY), message, furthest)
