"""A battery with an internal resistance, and the power that rotors take from it."""

from collections.abc import Iterable, Mapping
from typing import Any

from polhode.algebra.blocks import total
from polhode.algebra.elementary import clip, greatest, least
from polhode.algebra.interpolation import Polyline
from polhode.jit import select, sqrt, value
from polhode.logs.legend import BATTERY
from polhode.physics.body import Load
from polhode.physics.effector import Command, Effector, Instant, Numbers, Output, Own, Traits
from polhode.physics.rotors import Rotors, Speeds

_NEWTON_STEPS = 8
_SLOW = 1e-6  # In m/s, beside which no induced velocity is zero.


def induced_velocity(hovering: float, edgewise: float, climb: float) -> float:
    """Glauert's v √(edgewise² + (climb + v)²) = hovering², by Newton's method.

    See Leishman, "Principles of helicopter aerodynamics", 2006, section 2.14. It starts from the
    lesser of the roots for level flight and for a climb, which are both above it.
    """
    squared, across = hovering * hovering, edgewise * edgewise
    level = squared * sqrt(2.0 / (across + sqrt(across * across + 4.0 * squared * squared)))
    v = least(level, 2.0 * squared / (climb + sqrt(climb * climb + 4.0 * squared)))
    for _ in range(3):
        flow = across + (climb + v) * (climb + v)
        v -= (v * flow - squared * sqrt(flow)) / (flow + v * (climb + v))
    return v


@value
class Discs:
    """Rotors as momentum theory has them."""

    area: float  # Of each.
    figure_of_merit: float

    def loading(self, thrust: float, density: float, edgewise: float, climb: float) -> float:
        """The power over T^(3/2) of each: induced, and a profile power that is as in a hover."""
        ideal = sqrt(0.5 / (density * self.area))
        hovering = ideal * sqrt(thrust) + _SLOW
        relief = induced_velocity(hovering, edgewise, climb) / hovering
        return ideal * (relief + 1.0 / self.figure_of_merit - 1.0)


@value
class Conditions:
    """What changes slowly and takes long to work out, and so is held for some steps."""

    top_speed: float  # Of the rotors.
    emf: float  # The voltage with no load.
    loading: float = 0.0  # As `Discs` gives it.
    climb: float = 0.0  # The airspeed along the rotors' axis. A descent gives no power back.


@value
class Battery(Effector):
    """Its state is its charge, from 1 down to 0."""

    rotors: Rotors
    discs: Discs | None
    capacity: float  # In coulombs.
    open_circuit: Polyline[float]  # The voltage against the charge.
    resistance: float
    efficiency: float  # Of the motors and their drives.
    other_power: float
    rated_voltage: float  # At which the rotors reach their greatest speed.

    def traits(self) -> Traits:
        return Traits(irreversible="a battery (battery)")

    def _rotor_power(self, speeds: Speeds, loading: float, climb: float) -> float:
        def shaft(effect: Command, speed: float) -> float:
            if self.discs is None:
                return abs(effect.torque.z) * (speed * speed * speed)
            return effect.thrust * (speed * speed) * (sqrt(effect.thrust) * speed * loading + climb)

        shafts = map(shaft, (each.effect for each in self.rotors.each), speeds)
        return total(shafts) * (1.0 / self.efficiency)

    def _drawn(self, now: Instant) -> tuple[float, float]:
        """The voltage and the current, from V I = P and V = E − R I. P is at most E² / 4R."""
        held, emf = now.battery, now.battery.emf
        power = self._rotor_power(now.signal("rotor_speeds"), held.loading, held.climb)
        power = least(power + self.other_power, emf * emf * (0.25 / (self.resistance + 1e-20)))
        volts = 0.5 * (emf + sqrt(greatest(emf * emf - 4.0 * self.resistance * power, 0.0)))
        return volts, power / volts

    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        return load, (self._drawn(now)[1] * (-1.0 / self.capacity),)

    @property
    def unloaded(self) -> Conditions:
        """Until a run has begun."""
        return Conditions(self.rotors.fastest, self.rated_voltage)

    def conditions(self, now: Instant) -> Conditions:
        emf = self.open_circuit.at(charge := now.signal("charge"))
        in_flight = in_still_air = climb = 0.0
        if self.discs:
            (forward, left, up), speeds = now.air_velocity_body, now.signal("rotor_speeds")
            thrust, climb = self.rotors.lift(speeds).thrust / len(speeds), greatest(up, 0.0)
            edgewise = sqrt(forward * forward + left * left)
            in_flight = self.discs.loading(thrust, now.density, edgewise, climb)
            in_still_air = self.discs.loading(1.0, now.density, 0.0, 0.0)
        top_speed = select(charge > 0.0, self.top_speed(emf, in_still_air), 0.0)
        return Conditions(top_speed, emf, in_flight, climb)

    def top_speed(self, emf: float, loading: float) -> float:
        """That which goes with the voltage that is left while all the rotors turn at it.

        With s its share of the greatest, and V = s V₀, that is V (E − V) = R (P s³ + P₀).
        If P₀ alone is too much, there is no root, and the rotors stop.
        """
        fastest, rated, resistance = self.rotors.fastest, self.rated_voltage, self.resistance
        sag = resistance * self._rotor_power((fastest,) * len(self.rotors.each), loading, 0.0)
        s, left = emf / rated, 0.0
        for _ in range(_NEWTON_STEPS):
            left = s * (rated * (emf - rated * s) - sag * s * s) - resistance * self.other_power
            s -= left / (rated * (emf - 2.0 * rated * s) - 3.0 * sag * s * s)
        return select(abs(left) < 0.01 * emf * emf, fastest * clip(s, 0.0, 1.0), 0.0)

    def named(self, now: Instant, own: Own) -> Mapping[str, Any]:
        return {"charge": own.states[0]}

    def outputs(self, now: Instant, own: Own) -> Iterable[Output]:
        volts, current = self._drawn(now)
        yield Output(BATTERY, "Charge", "", "charge", greatest(own.states[0], 0.0))
        yield Output(BATTERY, "Voltage", "V", "voltage", volts)
        yield Output(BATTERY, "Current", "A", "current", current)
        yield Output(BATTERY, "Power", "W", "power", volts * current)
