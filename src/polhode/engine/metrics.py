"""The task that reduces a quantity over every step of a run."""

import math
from collections.abc import Callable, Iterable
from dataclasses import field, replace
from typing import NamedTuple

from polhode.algebra.elementary import greatest, least
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, norm
from polhode.control.mission import cross_track
from polhode.engine import dynamics, readout
from polhode.engine.model import Flight, Model, Task
from polhode.engine.user import UserFunction, observer_offer
from polhode.jit import branches, select, sqrt, value
from polhode.logs.legend import METRICS
from polhode.physics.effector import AIR_DATA, Numbers, Output


class Reduction(NamedTuple):
    start: float
    including: Callable[[float, float], float]  # From the tally and a sample.
    result: Callable[[float, float], float] = lambda tally, _: tally  # With the count of samples.


def _keeping_nan(choose: Callable[[float, float], float]) -> Callable[[float, float], float]:
    return lambda tally, x: select(x == x, choose(tally, x), x)


REDUCTIONS = {
    "min": Reduction(math.inf, _keeping_nan(least)),
    "max": Reduction(-math.inf, _keeping_nan(greatest)),
    "peak": Reduction(0.0, _keeping_nan(lambda tally, x: greatest(tally, abs(x)))),
    "mean": Reduction(0.0, lambda tally, x: tally + x, lambda tally, count: tally / count),
    "rms": Reduction(0.0, lambda tally, x: tally + x * x, lambda tally, count: sqrt(tally / count)),
    "last": Reduction(0.0, lambda _, x: x),
}


def measurable(model: Model, flight: Flight, extra_time: float) -> list[Output]:
    """What a metric can be of: the columns of a log, the air data, and a few more."""
    now = dynamics.present(model, flight, extra_time)
    state, q = now.state, now.state.attitude
    places = zip(("latitude_deg", "longitude_deg"), readout.geodetic(model, state), strict=False)
    others = {
        "t": (now.t, "s"),
        "p": (state.position, "m"),
        "v": (state.velocity, "m/s"),
        "qw": (q.w, ""),
        "q": (q.vector, ""),
        "w": (state.angular_velocity, "rad/s"),
        "speed": (norm(state.velocity), "m/s"),
        "tilt": (readout.tilt(state), "rad"),
        "mass": (now.body.mass, "kg"),
        **{name: (angle, "deg") for name, angle in places},
        **{name: (getattr(now, name), unit) for name, unit in AIR_DATA.items()},
    }
    if model.pilot.mission is not None:
        others["tracking_error"] = readout.tracking_error(model, flight, extra_time), "m"
        wanted = model.pilot.wanted(model, flight, extra_time)
        others["cross_track_error"] = cross_track(wanted, state.position), "m"
    found = [Output("", "", unit, k, x, "_" * (len(k) > 1)) for k, (x, unit) in others.items()]
    return found + [o for o in readout.outputs(model, flight, extra_time) if o.section != METRICS]


@value
class Metric:
    name: str
    reduction: str
    of: str | UserFunction  # A column, or a function.
    unit: str = ""
    until: str = ""  # An event, after which it is left as it is.


# What can be told from the state at an event, with the unit.
_OF_A_STATE: dict[str, tuple[str, Callable[[Model, State, Vec3], float]]] = {
    "speed": ("m/s", lambda _, state, start: norm(state.velocity)),
    "airspeed": ("m/s", lambda m, s, _: norm(s.velocity - dynamics.wind(m, None, s.position))),
    "descent_rate": ("m/s", lambda model, state, _: -model.world.climb(state)),
    "height": ("m", lambda m, state, _: m.world.altitude(state.position) - m.world.elevation),
    "distance": ("m", lambda _, state, start: norm(replace(state.position - start, z=0.0))),
}


@value
class AtEvent:
    """A figure that is NaN until its event occurs."""

    name: str
    event: str
    of: str
    start: Vec3 = field(default_factory=lambda: ZERO)  # Of the flight.

    def output(self, model: Model, flight: Flight) -> Output:
        unit, measure = _OF_A_STATE[self.of]
        past = flight.occurred[[event.name for event in model.events].index(self.event)]
        return Output(METRICS, self.name, unit, self.name, measure(model, past.state, self.start))


@value
class Metrics(Task):
    """Its state is the count of samples, and then a tally for each metric."""

    each: tuple[Metric, ...]
    at_events: tuple[AtEvent, ...] = ()

    def blank(self) -> Numbers:
        return (0.0, *(REDUCTIONS[metric.reduction].start for metric in self.each))

    def update(self, model: Model, flight: Flight) -> Flight:
        return self.tallied(model, flight, 0.0)

    def tallied(self, model: Model, flight: Flight, extra_time: float) -> Flight:
        for until in dict.fromkeys(metric.until for metric in self.each):
            flight = replace(flight, tallies=self._sampled(model, flight, extra_time, until))
        return replace(flight, tallies=(flight.tallies[0] + 1.0, *flight.tallies[1:]))

    @branches
    def _sampled(self, model: Model, flight: Flight, extra_time: float, until: str) -> Numbers:
        if (now := dynamics.present(model, flight, extra_time)).has_passed(until):
            return flight.tallies
        columns = {
            k: x for o in measurable(model, flight, extra_time) for k, x in o.columns.items()
        }
        offer = observer_offer(now)
        if model.pilot.mission is not None:
            offer["wanted"] = model.pilot.wanted(model, flight, extra_time)
        count, *tallies = flight.tallies
        for index, metric in enumerate(self.each):
            if metric.until == until:
                of = metric.of
                sample = columns[of] if isinstance(of, str) else of.number(offer)
                tallies[index] = REDUCTIONS[metric.reduction].including(tallies[index], sample)
        return count, *tallies

    def outputs(self, model: Model, flight: Flight, extra_time: float) -> Iterable[Output]:
        yield from (figure.output(model, flight) for figure in self.at_events)
        count, *tallies = flight.tallies
        for metric, tally in zip(self.each, tallies, strict=True):
            so_far = REDUCTIONS[metric.reduction].result(tally, greatest(count, 1.0))
            yield Output(METRICS, metric.name, metric.unit, metric.name, so_far)
