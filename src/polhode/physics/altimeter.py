"""The altitude at which the standard atmosphere has a given pressure."""

import numpy as np

from polhode.jit.elementwise import Array
from polhode.physics.atmosphere import _GAS_CONSTANT, _RADIUS, standard_atmosphere
from polhode.units import STANDARD_GRAVITY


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
