"""The U.S. Standard Atmosphere, 1976 (NASA-TM-X-74335), from −5 to 86 km, and measured air.

Below that range the air stays as it is at −5 km. Above it the temperature stays as it is at 86 km,
so the density goes on falling with a scale height of 5.5 km.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from polhode.algebra.elementary import greatest
from polhode.algebra.exponential import exp, log, twice_atanh_ratio
from polhode.algebra.interpolation import Member
from polhode.jit import Table, leaves, sqrt, value
from polhode.jit.elementwise import Array
from polhode.units import STANDARD_GRAVITY

SEA_LEVEL_DENSITY = 1.225
_GAS_CONSTANT = 8.31432 / 28.9644e-3  # Of air, with the standard's own values.
_HEAT_RATIO, _RADIUS, _LOWEST = 1.4, 6356766.0, -5000.0

# The geopotential height at which each layer starts, and its gradient in K/m.
_GRADIENTS = {
    0.0: -0.0065, 11e3: 0.0, 20e3: 0.001, 32e3: 0.0028, 47e3: 0.0, 51e3: -0.0028, 71e3: -0.002,
    84852.0: 0.0,
}  # fmt: skip


@value
class Air:
    density: float
    speed_of_sound: float

    @property
    def temperature(self) -> float:
        return self.speed_of_sound * self.speed_of_sound * (1.0 / (_HEAT_RATIO * _GAS_CONSTANT))

    @property
    def viscosity(self) -> float:
        """By Sutherland's law."""
        return 1.458e-6 * self.temperature * sqrt(self.temperature) / (self.temperature + 110.4)


@value
class Layer:
    base: float
    temperature: float
    pressure: float
    gradient: float

    fall = -STANDARD_GRAVITY / _GAS_CONSTANT

    def at(self, height: float) -> tuple[float, float]:
        """T, and p = p₀ exp(−g₀/R ∫ dh/T). That integral is log(T/T₀) / gradient, also at zero."""
        rise = height - self.base
        temperature = self.temperature + self.gradient * rise
        per_sum = 1.0 / (temperature + self.temperature)
        integral = rise * per_sum * twice_atanh_ratio(self.gradient * rise * per_sum)
        return temperature, self.pressure * exp(self.fall * integral)


@value
class MeasuredLayer(Layer):
    fall: float = Layer.fall  # In the place of −g₀/R, so that it meets the next level's pressure.


@value
class Weather:
    """The air of one day."""

    layers: Table[Layer] | Member[MeasuredLayer]
    standard: Table[Layer]
    ground: float  # Its height.
    warmth: float  # A factor on the temperatures. The column stretches by it, and stays in balance.
    pressure_factor: float
    density: float | None = None  # At every height, in place of the air's own.

    def at(self, height: float) -> tuple[float, float]:
        height = self.ground + (height - self.ground) / self.warmth
        temperature, pressure = self.layers.find(height).at(height)
        return temperature * self.warmth, pressure * self.pressure_factor


Atmosphere = Table[Layer] | Weather


@functools.cache
def standard_atmosphere() -> Table[Layer]:
    layers = [Layer(0.0, 288.15, 101325.0, 0.0)]
    for base, gradient in _GRADIENTS.items():
        layers.append(Layer(base, *layers[-1].at(base), gradient))
    return Table(layers[0], np.array([leaves(layer) for layer in layers[1:]]))


def geopotential_height(altitude: Any) -> Any:
    return _RADIUS * altitude / (_RADIUS + altitude)


def geometric_altitude(height: Any) -> Any:
    return _RADIUS * height / (_RADIUS - height)


def _standard(height: float) -> tuple[float, float]:
    return standard_atmosphere().find(height).at(height)


def measured_layers(
    altitudes: Sequence[float], temperatures: Sequence[float], pressures: Sequence[float]
) -> list[MeasuredLayer]:
    """Through rising levels, with NaN for what was not measured.

    Past the ends the temperature has the standard's gradients. Air whose pressure is not given is
    in hydrostatic balance, and if none is given the lowest level's is the standard's.
    """
    given = geopotential_height(np.array(altitudes))
    beyond = [_LOWEST, *_GRADIENTS]
    heights = np.union1d(given, [h for h in beyond if not given[0] - 1.0 < h < given[-1] + 1.0])
    usual = np.array([_standard(height) for height in heights.tolist()])

    def through(at: Any, values: Any, otherwise: Array) -> Array:
        known = ~np.isnan(values)
        return np.interp(heights, at[known], values[known]) if known.any() else otherwise

    kelvins = through(given, np.array(temperatures), usual[:, 0])
    if not np.isnan(temperatures).all():
        ends = given[~np.isnan(temperatures)][[0, -1]]
        nearest = np.clip(heights, *ends)
        kelvins += usual[:, 0] - np.array([_standard(height)[0] for height in nearest.tolist()])
    rises, ratios = np.diff(heights), np.diff(kelvins) / kelvins[:-1]
    with np.errstate(invalid="ignore"):
        integrals = rises / kelvins[:-1] * np.where(ratios == 0.0, 1.0, np.log1p(ratios) / ratios)
    balanced = np.append(0.0, np.cumsum(Layer.fall * integrals))
    lowest = np.interp(given[0], heights, np.log(usual[:, 1]) - balanced)
    excess = np.log(pressures) - np.interp(given, heights, balanced)
    logs = balanced + through(given, excess, lowest)
    gradients, falls = np.diff(kelvins) / rises, np.diff(logs) / integrals
    columns = (
        heights,
        kelvins,
        np.exp(logs),
        np.append(gradients, 0.0),
        np.append(falls, Layer.fall),
    )
    return [MeasuredLayer(*row) for row in np.stack(columns, axis=1).tolist()]


def air_at(atmosphere: Atmosphere, altitude: float) -> Air:
    height = geopotential_height(greatest(altitude, _LOWEST))
    layer = atmosphere if isinstance(atmosphere, Weather) else atmosphere.find(height)
    temperature, pressure = layer.at(height)
    density = pressure / (_GAS_CONSTANT * temperature)
    if isinstance(atmosphere, Weather) and atmosphere.density is not None:
        density = atmosphere.density
    return Air(density, sqrt(_HEAT_RATIO * _GAS_CONSTANT * temperature))


def indicated_altitude(atmosphere: Atmosphere, altitude: float) -> float:
    """What a barometer shows: the altitude at which the standard has the pressure that is here."""
    if not isinstance(atmosphere, Weather):
        return altitude
    height = geopotential_height(greatest(altitude, _LOWEST))
    pressure = atmosphere.at(height)[1]
    for _ in range(3):  # Newton's method.
        temperature, usual = atmosphere.standard.find(height).at(height)
        height += log(pressure / usual) * temperature * (1.0 / Layer.fall)
    found: float = geometric_altitude(height)
    return found


@np.errstate(all="ignore")
def pressure_altitude(pressure: Array) -> Array:
    """In metres, from pascals. NaN for a pressure that is not positive.

    `Layer.at` gives the integral I = ∫ dh/T, so the rise is T₀ (exp(gradient I) − 1) / gradient.
    """
    layers = standard_atmosphere().rows[0]
    within = np.searchsorted(-layers[1:, 2], -pressure)
    base, temperature, at_base, gradient = np.moveaxis(layers[within], -1, 0)
    integral = np.log(at_base / pressure) * (_GAS_CONSTANT / STANDARD_GRAVITY)
    per_kelvin = np.where(gradient == 0.0, integral, np.expm1(gradient * integral) / gradient)
    height = base + temperature * per_kelvin
    return np.where(pressure > 0.0, geometric_altitude(height), np.nan)
