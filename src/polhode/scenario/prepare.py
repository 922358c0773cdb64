"""The kernel from a scenario's numbers to the values that the engine takes.

All that follows from those numbers is worked out here, in operations that can be traced: inverse
inertia, mixer, default gains. A term is left out only if its coefficient is a constant zero.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from polhode.algebra.interpolation import Polyline
from polhode.algebra.vector import ZERO, Vec3
from polhode.control.mission import ANYWHERE
from polhode.control.mixer import Actuation
from polhode.control.potential_field import NO_DETOUR
from polhode.engine import supply
from polhode.engine.balance import Balance
from polhode.engine.delay import Issued
from polhode.engine.estimator import Estimate
from polhode.engine.events import Event, Occurrence
from polhode.engine.linear import with_named_states
from polhode.engine.metrics import AtEvent, Metrics
from polhode.engine.model import Flight, Jolt, Model, Peaks, Score, Weighing
from polhode.engine.motion import Motion
from polhode.engine.pilot import Pilot
from polhode.engine.proximity import Proximity
from polhode.engine.sensors import OnboardImu
from polhode.engine.user import effector_offer
from polhode.integrators.system import Integrator, Problem
from polhode.physics.atmosphere import standard_atmosphere
from polhode.physics.effector import IDLE, Traits, obeyed
from polhode.physics.ground import FLYING, RESTING, Pad
from polhode.physics.obstacles import Nearness
from polhode.scenario.checks import Checks
from polhode.scenario.equipment import Equipment
from polhode.scenario.inputs import Inputs
from polhode.scenario.known import Known
from polhode.scenario.precision import tolerances
from polhode.scenario.rates import every
from polhode.scenario.schema import Scenario
from polhode.scenario.sensing import Sensing, Spreads, sensors_of
from polhode.scenario.steady import Steady
from polhode.scenario.tables.control import Seat
from polhode.scenario.tables.effector import Site
from polhode.scenario.user.binder import Binder


class Outline(NamedTuple):
    """What `prepare` must know of a mission, which it is not shown."""

    avoids: bool = False
    has_track: bool = False


class Occasion(NamedTuple):
    """What is settled about some runs before their numbers are looked at."""

    binder: Binder
    has_mission: bool
    pad: int | None  # Which event is an impact on the surface that the body starts on.
    keeps_peaks: bool
    holds_imu: bool  # Whether the IMU is read between its samples.
    spreads: Spreads = ()  # What an estimator is told of the sensors' distributions.
    outline: Outline = Outline()


def prepare(
    occasion: Occasion, scenario: Any, told: Known | None, steady: Steady
) -> tuple[Model, Flight, Known]:
    """The model, the start, and the vehicle as it is. `told` is what the controller knows of it.

    The model still lacks its mission, which NumPy plans, and its noise.
    """
    checks, step = occasion.binder.checks, scenario.step
    world = scenario.world.build(checks)
    actual = checks.recalled(Known.of, scenario.vehicle, world.gravity, step)
    state = scenario.vehicle.start(scenario.initial.build(world, checks), world)
    state = steady.start.state if steady.start else state
    status = scenario.ground.status(state, checks) if scenario.ground else None
    site = Site(
        actual,
        state,
        status == RESTING,
        scenario.initial,
        scenario.vehicle.is_driven,
        step,
        scenario.control.inputs,
    )
    equipment = Equipment(scenario, site, world, occasion.binder, steady.start)
    effectors, own, first_inputs, _ = zip(*equipment.fitted, strict=True)
    if steady.start:
        own = with_named_states(effectors, own, steady.start.states)
        first_inputs = (steady.start.inputs[: len(first_inputs[0])],)
    traits = [effector.traits() for effector in effectors]
    seat = _seat(occasion, scenario, told or actual, equipment, traits, steady)
    pilot, memory, delayed = _pilot(scenario, seat, checks)
    pilot.off_track_as = "cross_track_error" * occasion.outline.has_track
    observed = equipment.scope(effector_offer(equipment.now), {}) if scenario.functions else None
    events: tuple[Any, ...] = tuple(
        event.build(f"events[{index}]", world.elevation, occasion.binder, observed)
        for index, event in enumerate(scenario.events)
    )
    around = scenario.obstacles and scenario.obstacles.build(
        scenario.vehicle, state.position, scenario.ground, checks
    )
    built_in = [*scenario.vehicle.events(state, world.elevation)]
    built_in += [scenario.battery.event] if scenario.battery else []
    built_in += [scenario.obstacles.event(around)] if around else []
    events = _with_own(events, built_in)
    sensing = Sensing(scenario, occasion.spreads, seat, pilot.controller, world)
    weather, wind = scenario.weather, _wind(scenario, world, checks)
    message = "it has no effect on a vehicle with no drag. Set vehicle.drag or rotors.drag."
    checks.doubt("wind", bool(wind) and not any(each.feels_air for each in traits), message)
    is_thin = scenario.initial.orbit and not (weather and weather.density is not None)
    message = (
        "the standard atmosphere has next to no air at an orbit's height. Give weather.density."
    )
    checks.doubt(
        "initial.orbit", bool(is_thin and getattr(scenario.vehicle, "aerodynamics", None)), message
    )
    model = Model(
        integrator=_integrator(scenario, actual, world, wind, traits, checks),
        step=step,
        body=actual.body,
        effectors=effectors,
        world=world,
        atmosphere=weather.air(world.elevation, checks) if weather else standard_atmosphere(),
        wind=wind,
        ground=scenario.ground and scenario.ground.build(world.spin, scenario.vehicle.has_launcher),
        pad=None if occasion.pad is None else Pad(events[occasion.pad].altitude),
        events=events,
        flags=_flags(events, traits),
        gusts=scenario.wind
        and scenario.wind.build_gusts(
            wind,
            step,
            scenario.ground_altitude,
            scenario.vehicle.IS_AIRCRAFT,
            bool(scenario.initial.trim),
            checks,
        ),
        pilot=pilot,
        balance=Balance(None) if any(each.jumps for each in traits) else None,
        imu=sensing.imu,
        fixes=sensing.fixes,
        barometer=sensing.barometer,
        estimator=sensing.estimator,
        metrics=_metrics(occasion, scenario, observed, state.position),
        noise=None,
        supply=scenario.battery and supply.Supply(every("", None, step, checks, supply.RATE)),
        proximity=around and Proximity(None, around),
        camera=scenario.camera and scenario.camera.build(checks),
    )
    motion, imu, is_onboard = Motion(state, own), model.imu, isinstance(model.imu, OnboardImu)
    holds = is_onboard or (occasion.holds_imu and imu and imu.every.steps > 1)
    start = Flight(
        motion=motion,
        carried=model.integrator.carried(motion),
        status=FLYING if status is None and events else status,
        weighing=Weighing() if any(each.changes_mass for each in traits) else None,
        occurred=(Occurrence.never(),) * len(events),
        measures=tuple(math.nan if event.IS_GENERAL else None for event in events),
        actuation=pilot.controller and Actuation(IDLE, first_inputs[0], 0.0),
        memory=memory,
        pending=(Issued(IDLE, first_inputs[0] + pilot.inputs),) * delayed,
        score=Score(0, 0.0, 0.0) if occasion.has_mission else None,
        peaks=Peaks.at(world, state, state) if occasion.keeps_peaks else None,
        gusts=model.gusts and model.gusts.blank(),
        biases=sensing.biases,
        reading=(ZERO,) * len(sensing.biases) if holds else (),
        tallies=model.metrics.blank() if model.metrics else (),
        steps=0,
        jolt=Jolt(ZERO, ZERO) if is_onboard and (model.ground or model.pad) else None,
        fixes=sensing.fix_channel,
        barometer=model.barometer and model.barometer.blank(1),
        estimate=model.estimator and Estimate.blank(state, model.estimator.blank_memory),
        excesses=(0.0,) * len(model.ranges),
        battery=equipment.now.battery,
        nearness=around and Nearness(0.0, state.position, -math.inf, 0.0, -math.inf),
        least_clearance=around and math.inf,
        detour=NO_DETOUR if around and occasion.outline.avoids else None,
    )
    return model, start, actual


def _with_own(users: tuple[Event, ...], own: list[Event]) -> tuple[Any, ...]:
    """A user's event that the vehicle has too says only whether it stops the run."""
    left = {event.name: event for event in own}
    first = [replace(left.pop(e.name), stops=e.stops) if e.name in left else e for e in users]
    return *first, *left.values()


def _wind(scenario: Any, world: Any, checks: Checks) -> Any:
    weather = scenario.weather
    if scenario.wind:
        return scenario.wind.build(weather, world.elevation, checks)
    return weather.wind(world.elevation, ZERO, checks) if weather and weather.has_wind else None


def _seat(
    occasion: Occasion,
    scenario: Any,
    known: Known,
    equipment: Equipment,
    traits: list[Traits],
    steady: Steady,
) -> Seat:
    control, checks = scenario.control, occasion.binder.checks
    when = control.updates(scenario.step, checks)
    effectors = [each.effector for each in equipment.fitted]
    usual = Inputs.of(effectors, len(known.hover_speeds), steady.start and steady.start.inputs)
    speeds, inputs = control.held_inputs(usual, checks)
    return Seat(
        known,
        when,
        when.steps * scenario.step,
        obeyed(traits),
        any(each.is_uncertain for each in equipment.fitted),
        inputs,
        speeds,
        occasion.binder,
        equipment.now,
        equipment.scope,
        sensors_of(scenario),
        scenario.vehicle,
        scenario.initial,
        steady,
    )


def _pilot(scenario: Any, seat: Seat, checks: Checks) -> tuple[Pilot, Any, int]:
    """With the controller's memory at the start, and how many of its commands are on their way."""
    control, when = scenario.control, seat.every
    if not (seat.obeys or seat.inputs.others or control.is_idle):
        seat.require("thrust", checks)
    order, controller, memory = control.build(seat, checks)
    held = tuple(seat.inputs.others.values())
    message = "it has no effect, since the command never changes. Give [control] a type."
    checks.doubt("control.delay", bool(control.delay) and not controller, message)
    delay, delayed = control.delayed(when, scenario.step, checks) if controller else (None, 0)
    logged_as = "command_rotor" * control.log_commands
    pilot = Pilot(when, order, controller, seat.known.mixer, None, held, delay, logged_as)
    return pilot, memory, delayed


def _integrator(
    scenario: Scenario, vehicle: Known, world: Any, wind: Any, traits: list[Traits], checks: Checks
) -> Integrator:
    if scenario.method.STEPS_BACKWARDS:
        contact = "contact (ground)" * bool(scenario.ground)
        for what in filter(None, (*(each.irreversible for each in traits), contact)):
            cause = f'"{scenario.integrator}" takes steps backwards, which do not suit {what}.'
            checks.refuse("integrator", True, f'{cause}\nUse "rkmk4".')
    # A large model is that of a rocket, whose own dynamics keep a step within a layer of the wind.
    is_large = any(each.is_large for each in traits)
    has_layers = isinstance(wind, Polyline) and wind.has_corners and not is_large
    pulses = any(each.pulses for each in traits) or has_layers
    limits = *tolerances(scenario), scenario.max_step or math.inf
    problem = Problem(vehicle.body.inertia.tensor, world.spin, *limits, pulses, is_large)
    return scenario.method.of(problem)


def _flags(events: tuple[Event, ...], traits: list[Traits]) -> tuple[str, ...]:
    """The events that an effector or another event reads."""
    read = set[str]().union(*(each.reads for each in events), *(each.reads for each in traits))
    return tuple(event.name for event in events if {event.name, f"{event.name}_time"} & read)


def _metrics(occasion: Occasion, scenario: Scenario, scope: Any, start: Vec3) -> Metrics | None:
    if not (figures := scenario.figures_with(occasion.outline.has_track)) and not scenario.metrics:
        return None
    if scope and occasion.has_mission:
        scope = scope._replace(offered={"wanted": ANYWHERE, **scope.offered})
    built = (each.build(name, occasion.binder, scope) for name, each in scenario.metrics.items())
    tallied = (each for each in figures if not isinstance(each, AtEvent))
    at_events = (replace(each, start=start) for each in figures if isinstance(each, AtEvent))
    return Metrics(None, (*tallied, *built), tuple(at_events))
