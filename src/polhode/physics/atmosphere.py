"""The U.S. Standard Atmosphere, 1976 (NASA-TM-X-74335), from −5 to 86 km.

Below that range the air stays as it is at −5 km. Above it the temperature stays as it is at 86 km,
so the density goes on falling with a scale height of 5.5 km.
"""

import functools

import numpy as np

from polhode.algebra.elementary import greatest
from polhode.algebra.exponential import exp, twice_atanh_ratio
from polhode.jit import Table, leaves, sqrt, value
from polhode.jit.elementwise import Array
from polhode.units import STANDARD_GRAVITY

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


@value
class Layer:
    base: float
    temperature: float
    pressure: float
    gradient: float

    def at(self, height: float) -> tuple[float, float]:
        """T, and p = p₀ exp(−g₀/R ∫ dh/T). That integral is log(T/T₀) / gradient, also at zero."""
        rise = height - self.base
        temperature = self.temperature + self.gradient * rise
        per_sum = 1.0 / (temperature + self.temperature)
        integral = rise * per_sum * twice_atanh_ratio(self.gradient * rise * per_sum)
        return temperature, self.pressure * exp(-STANDARD_GRAVITY / _GAS_CONSTANT * integral)


Atmosphere = Table[Layer]


@functools.cache
def standard_atmosphere() -> Atmosphere:
    layers = [Layer(0.0, 288.15, 101325.0, 0.0)]
    for base, gradient in _GRADIENTS.items():
        layers.append(Layer(base, *layers[-1].at(base), gradient))
    return Table(layers[0], np.array([leaves(layer) for layer in layers[1:]]))


def air_at(atmosphere: Atmosphere, altitude: float) -> Air:
    altitude = greatest(altitude, _LOWEST)
    height = _RADIUS * altitude / (_RADIUS + altitude)
    temperature, pressure = atmosphere.find(height).at(height)
    return Air(
        pressure / (_GAS_CONSTANT * temperature), sqrt(_HEAT_RATIO * _GAS_CONSTANT * temperature)
    )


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
    return np.where(pressure > 0.0, _RADIUS * height / (_RADIUS - height), np.nan)
