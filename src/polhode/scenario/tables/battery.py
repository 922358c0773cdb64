"""[battery]"""

import functools
import math
from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.algebra.elementary import greatest
from polhode.algebra.interpolation import Polyline
from polhode.engine.metrics import Metric
from polhode.engine.supply import RunsOut
from polhode.formats.toml_tables import Refusal, default
from polhode.formats.toml_values import flag, whole
from polhode.physics import battery
from polhode.physics.atmosphere import SEA_LEVEL_DENSITY
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import is_constant, number, one_or_each
from polhode.scenario.tables.effector import EffectorTable, Fitted, Site
from polhode.scenario.tables.lists import polyline

EMPTY = "battery_empty"
BATTERY_FIGURES = (
    Metric("charge_left", "last", "charge"),
    Metric("least_voltage", "min", "voltage"),
)

# About the volts of a lithium polymer cell at rest, against its charge.
_LIPO = {0.0: 3.3, 0.05: 3.6, 0.1: 3.69, 0.2: 3.73, 0.5: 3.84, 0.7: 3.95, 0.9: 4.11, 1.0: 4.2}
# In coulombs, which is 5.6 mAh. A whole number of mAh is a multiple of 3.6 of those.
_SMALLEST = 20.0


class Battery(EffectorTable):
    capacity: Annotated[Any, number(units.CHARGE, "positive")]
    """The charge that it holds when full. Write its unit, as in "5000 mAh"."""
    cells: Annotated[int | None, whole(1, 1000)] = None
    """The number of lithium polymer cells in series, each from 4.2 V when full to 3.3 V when
    empty."""
    voltage: Annotated[Any, one_or_each(units.VOLTAGE, "positive")] = None
    """In place of `cells`, the battery's open-circuit voltage: one number, or a list from empty to
    full."""
    charges: Annotated[Any, one_or_each(units.RATIO, "zero or positive")] = None
    """The state of charge, from 0 to 1, at each entry of `voltage`. By default they are evenly
    spaced."""
    resistance: Annotated[Any, number(units.RESISTANCE, "zero or positive")] = default(0)
    """The internal resistance of the whole battery."""
    charge: Annotated[Any, number(units.RATIO, "positive")] = default(1)
    """The state of charge at the start, from 0 to 1."""
    efficiency: Annotated[Any, number(units.RATIO, "positive")] = default(0.8)
    """The efficiency of the motors and their speed controllers."""
    other_power: Annotated[Any, number(units.POWER, "zero or positive")] = default(0)
    """The power that the avionics and the payload draw."""
    rotor_diameter: Annotated[Any, number(units.LENGTH, "positive")] = None
    """With it the rotors' power is by momentum theory. Otherwise it is their torque times speed."""
    figure_of_merit: Annotated[Any, number(units.RATIO, "positive")] = default(0.6)
    """For momentum theory: the ideal power of a hover divided by the actual power."""
    rated_voltage: Annotated[Any, number(units.VOLTAGE, "positive")] = None
    """The voltage at which the rotors reach their `max_speed`. By default that of the full
    battery."""
    stop: Annotated[bool, flag()] = False
    """Whether running out ends the run, as a crash. Otherwise the rotors stop."""

    @model_validator(mode="after")
    def _one_curve(self) -> Self:
        if (self.cells is None) == (self.voltage is None):
            raise Refusal("its voltage must be given in one way.\nGive cells or voltage.")
        if self.charges is not None and not isinstance(self.voltage, tuple):
            raise Refusal("it needs a voltage for each.\nMake voltage a list.", "charges")
        if "figure_of_merit" in self.model_fields_set and self.rotor_diameter is None:
            raise Refusal("it is for momentum theory.\nGive rotor_diameter.", "figure_of_merit")
        return self

    def _open_circuit(self, checks: Checks) -> tuple[Polyline[float], Any]:
        """With its voltage when full."""
        charges, volts = self.charges, self.voltage
        if self.cells:
            charges, volts = (*_LIPO,), tuple(self.cells * each for each in _LIPO.values())
        volts = volts if isinstance(volts, tuple) else (volts,)
        volts *= 2 if len(volts) == 1 else 1
        charges = charges or tuple(n / (len(volts) - 1) for n in range(len(volts)))
        message = "it falls as the charge rises{run}.\nList it from empty to full."
        checks.refuse("battery.voltage", volts[0] > volts[-1], message)
        curve = polyline("battery.charges", charges, volts, "voltages", checks)
        checks.refuse("battery.charges", charges[-1] > 1.0, "they pass 1.\nWrite 0.8 for 80%.")
        return curve, volts[-1]

    def fit(self, site: Site, checks: Checks) -> Fitted:
        assert site.vehicle.mixer is not None
        for key in ("charge", "efficiency", "figure_of_merit"):
            message = "it is over 1{run}.\nWrite 0.8 for 80%."
            checks.refuse(f"battery.{key}", getattr(self, key) > 1.0, message)
        message = 'it is taken as {:.4g} coulombs{run}. Write its unit, as in "5000 mAh".'
        is_bare = is_constant(self.capacity) and self.capacity % 50.0 == 0.0 < self.capacity % 9.0
        checks.doubt(
            "battery.capacity", (self.capacity < _SMALLEST) | is_bare, message, self.capacity
        )
        curve, full = self._open_circuit(checks)
        message = (
            "it is more than the battery can give through its resistance{run}.\nCheck the units: "
            'milliohms are written as "25 mohm".'
        )
        checks.refuse(
            "battery.other_power", 4.0 * self.resistance * self.other_power >= full * full, message
        )
        discs, diameter = None, self.rotor_diameter
        if diameter is not None:
            discs = battery.Discs(0.25 * math.pi * diameter * diameter, self.figure_of_merit)
        rated = full if self.rated_voltage is None else self.rated_voltage
        numbers = self.capacity, curve, self.resistance, self.efficiency, self.other_power, rated
        built = battery.Battery(site.vehicle.mixer.rotors, discs, *numbers)
        _doubt_lift(built, full, site.vehicle.hover_speeds, checks)
        return Fitted(built, (self.charge,))

    @property
    def event(self) -> RunsOut:
        return RunsOut(EMPTY, -1.0, float(self.stop))


def _doubt_lift(built: battery.Battery, full: Any, hover_speeds: Any, checks: Checks) -> None:
    loading = 0.0
    if built.discs:
        loading = built.discs.loading(1.0, SEA_LEVEL_DENSITY, 0.0, 0.0)
        hub = functools.reduce(greatest, (each.position.norm() for each in built.rotors.each))
        message = 'the rotors would reach past the middle{run}. Write its unit, as in "12 in".'
        checks.doubt(
            "battery.rotor_diameter", built.discs.area > 2.0 * math.pi * hub * hub, message
        )
    top, needed = built.top_speed(full, loading), functools.reduce(greatest, hover_speeds)
    message = (
        "even when full it turns the rotors at only {:.4g} rad/s{run}, and a hover takes {:.4g}. "
        "Check its resistance and its voltage."
    )
    checks.doubt("battery", (top < needed) & (needed < built.rotors.fastest), message, top, needed)
