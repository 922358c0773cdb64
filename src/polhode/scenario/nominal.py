"""The scenario with every distribution at its middle, which is what a controller knows."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from polhode.control.mission import Mission
from polhode.physics.ground import Pad, is_still
from polhode.scenario import feasibility
from polhode.scenario.by_run import by_run
from polhode.scenario.checks import Checks
from polhode.scenario.dispersion import MAX_SOBOL
from polhode.scenario.draws import Draws
from polhode.scenario.known import Known
from polhode.scenario.schema import Scenario
from polhode.scenario.source import ScenarioSource
from polhode.scenario.tables.events import Impact
from polhode.scenario.tables.mission import planned

_PLANNED = 1 << 14  # Runs at a time.


class Nominal:
    """Making one checks the mission, before anything is drawn."""

    def __init__(self, source: ScenarioSource) -> None:
        self.source = source
        middles = Draws(None, self._checks())
        self.scenario = scenario = middles.of(source.scenario)
        self.varies = bool(middles.keys or source.sweeps)  # From run to run.
        self.sobol_keys = sorted(middles.keys) if scenario.sampling == "sobol" else []
        message = f"it takes at most {MAX_SOBOL:,} dispersed numbers.\nRemove it."
        self._checks().refuse("sampling", len(self.sobol_keys) > MAX_SOBOL, message)
        self.mission: Mission | None = None
        self.duration, self.doubts = scenario.duration, list[str]()
        self.peak = feasibility.Peak("vehicle", 0.0, 0.0)
        # Whether the duration is only a bound, since the runs end by themselves.
        self.is_open_ended = self.duration is None and bool(scenario.vehicle.landing)
        if self.is_open_ended:
            swept = self.of_runs(range(source.runs(None) or 1))
            self.duration = swept.vehicle.longest_flight(swept.initial, self._gravity())
        if not scenario.mission and not scenario.control.FOLLOWS_MISSION:
            return
        gravity = self._gravity() if scenario.mission else 0.0
        tables = scenario.mission, scenario.initial, scenario.ground
        around = source.scenario.obstacles and (
            source.scenario.obstacles,
            scenario.obstacles.radius_of(scenario.vehicle),
        )
        checks = self._checks()
        self.mission, peak, end = checks.recalled(_mission, *tables, gravity, around)
        self.doubts, self.peak = checks.doubts, peak or self.peak
        self.duration = self.duration or end
        moves = any(key.startswith(("mission", "initial.position")) for key in source.sweeps)
        if moves and scenario.mission and scenario.duration is None:
            self.duration = self._longest_mission()

    def of_runs(self, runs: range) -> Scenario:
        """The same, but that each of these runs has its own value of what is swept."""
        if not self.source.sweeps:
            return self.scenario
        return Draws(None, Checks(self.source.name, runs), swept=True).of(self.source.scenario)

    def known_in(self, runs: range) -> Known:
        if not self.source.sweeps:
            return self.known
        return _known(self.of_runs(runs), Checks(self.source.name, runs))

    @np.errstate(all="ignore")
    def _longest_mission(self) -> float:
        runs, longest = range(self.source.runs(None)), 0.0
        for some in (runs[first : first + _PLANNED] for first in runs[::_PLANNED]):
            each, checks = self.of_runs(some), Checks(self.source.name, some)
            route = planned(each.mission, each.initial, each.ground, checks)
            longest = max(longest, route.time.max())
        return float(f"{longest:.12g}")

    def _checks(self) -> Checks:
        """Most of its doubts are let go, since the runs' own numbers raise the same."""
        return Checks(self.source.name, range(1))

    def _gravity(self) -> float:
        return float(self.scenario.world.build(self._checks()).gravity)

    @cached_property
    def pad(self) -> int | None:
        """Which event is an impact on the surface that the body starts at rest on, if any is.

        In a sweep, one run that does so is enough.
        """
        impacts = [i for i, event in enumerate(self.scenario.events) if isinstance(event, Impact)]
        if not impacts or (any(self.scenario.initial.velocity) and not self.source.sweeps):
            return None
        checks = Checks(self.source.name, range(self.source.runs(None) or 1))

        def standing(world: Any, initial: Any, ground: Any, events: Any) -> tuple[Any, ...]:
            start = initial.build(world := world.build(checks), checks)
            rests = is_still(start) & (ground.height != start.position.z if ground else True)
            pads = (Pad(world.elevation + events[index].height) for index in impacts)
            return tuple(rests & pad.is_under(world, start) for pad in pads)

        each = self.of_runs(checks.runs)
        flags = by_run(standing, checks, each.world, each.initial, each.ground, each.events)
        return next((index for index, on in zip(impacts, flags, strict=True) if np.any(on)), None)

    @cached_property
    def known(self) -> Known:
        return _known(self.scenario, self._checks())


@np.errstate(all="ignore")
def _mission(
    segments: Any, initial: Any, ground: Any, gravity: float, around: Any, checks: Checks
) -> tuple[Mission, feasibility.Peak | None, float | None]:
    """With its greatest thrust and its duration, if it has segments.

    `around` is any obstacles as they are written, and the vehicle's radius.
    """
    route = planned(segments, initial, ground, checks)
    if around and segments:
        around[0].check_route(route, around[1], bool(ground), checks)
    peak = feasibility.check_route(route, gravity, checks) if segments else None
    end = float(f"{route.time[0, 0]:.12g}") if segments else None
    return route.finished(), peak, end


def known_of(checks: Checks, vehicle: Any, world: Any, step: float) -> Known:
    return checks.recalled(Known.of, vehicle, world.build(checks).gravity, step)


def _known(scenario: Scenario, checks: Checks) -> Known:
    known = partial(known_of, checks)
    return by_run(known, checks, scenario.vehicle, scenario.world, scenario.step, name=Known)
