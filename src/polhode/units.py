"""The parser of units: in numbers such as "10 deg/s", and in the headers of columns."""

import functools
import math
import re
import reprlib
from dataclasses import dataclass
from typing import Any

STANDARD_GRAVITY = 9.80665  # The unit g, in m/s².
USUAL_GRAVITY = 9.81  # Where neither the user nor the place gives another.
FOOT, KNOT = 0.3048, 1852 / 3600

_QUANTITY = re.compile(r"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?)\s*(.*)")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# Names with small whole or half powers and nothing else, so that Pint is never handed arithmetic.
_POWER = r"(?:\s*(?:\^|\*\*)\s*-?\d(?:\.5)?|⁻?[¹²³])"
_FACTOR = rf"[(\s]*[A-Za-z_°µμ]+{_POWER}?(?:\s*\){_POWER})?[)\s]*"
_ROOT = re.compile(r"(?:sqrt|√|\brt|\broot)[ -]?(?:\((\w+)\)|(\w+))")
_UNIT = re.compile(rf"(?:1?\s*/)?(?>{_FACTOR})(?:[*/·]?(?>{_FACTOR}))*")
_MAX_LENGTH = 100
_DEGREES_OF = re.compile(r"(?i)(?:deg(?:rees?)?|°)?[ _]?([CFK])(?:elsius|ahrenheit|elvin)?")
# Each scale's zero, in its own degrees above absolute zero, and the size of a degree.
THERMOMETERS = {"K": (0.0, 1.0), "C": (273.15, 1.0), "F": (459.67, 5.0 / 9.0)}
# The units of pressure that headers write, in lower case.
PASCALS = {"pa": 1.0, "hpa": 1e2, "kpa": 1e3, "mbar": 1e2, "millibar": 1e2, "millibars": 1e2}
PASCALS |= {"mb": 1e2, "bar": 1e5, "psi": 6894.757293168, "inhg": 3386.389, "mmhg": 133.322387}
_AMBIGUOUS = {"mils?": "mrad, deg or thou", "nm": "nmi or nanometer"}


@dataclass(frozen=True)
class Dimension:
    name: str
    unit: str  # Of a bare number.
    example: str


TIME = Dimension("a time", "s", "2 ms")
FREQUENCY = Dimension("a frequency", "Hz", "1 kHz")
MASS = Dimension("a mass", "kg", "27 g")
VOLUME = Dimension("a volume", "m^3", "2 l")
DENSITY = Dimension("a density", "kg/m^3", "1.8 g/cm^3")
PRESSURE = Dimension("a pressure", "Pa", "1013 hPa")
TEMPERATURE = Dimension("a temperature", "K", "15 degC")
WARMING = Dimension("a difference of temperature", "K", "5 K")
AREA = Dimension("an area", "m^2", "0.2 ft^2")
GRAVITATIONAL = Dimension("a gravitational parameter", "m^3/s^2", "398600 km^3/s^2")
DEGREES = Dimension("an angle", "deg", "45 deg")
LENGTH = Dimension("a length", "m", "30000 ft")
SPEED = Dimension("a speed", "m/s", "20 km/h")
ACCELERATION = Dimension("an acceleration", "m/s^2", "32.2 ft/s^2")
ANGLE = Dimension("an angle", "rad", "90 deg")
ANGULAR_RATE = Dimension("an angular rate", "rad/s", "10 deg/s")
ANGULAR_ACCELERATION = Dimension("an angular acceleration", "rad/s^2", "2 deg/s^2")
FORCE = Dimension("a force", "N", "3 lbf")
TORQUE = Dimension("a torque", "N m", "2 mN m")
INERTIA = Dimension("a moment of inertia", "kg m^2", "3.6 slug ft^2")
DRAG = Dimension("a drag constant", "kg/m", "0.01 N s^2/m^2")
THRUST_COEFFICIENT = Dimension("a thrust coefficient", "N/(rad/s)^2", "2.5e-10 N/rpm^2")
MOMENT_COEFFICIENT = Dimension("a moment coefficient", "N m/(rad/s)^2", "8e-12 N m/rpm^2")
DAMPING = Dimension("a damping constant", "N m/(rad/s)", "1e-7 N m/rpm")
ROTOR_DRAG = Dimension("a rotor drag coefficient", "kg/rad", "1e-6 kg/rad")
GYRO_NOISE = Dimension("a gyro's noise density", "rad/s/sqrt(Hz)", "0.005 deg/s/sqrt(Hz)")
GYRO_WALK = Dimension("a gyro's bias walk", "rad/s^2/sqrt(Hz)", "10 deg/h/sqrt(h)")
ACCEL_NOISE = Dimension("an accelerometer's noise density", "m/s^2/sqrt(Hz)", "100 ug/sqrt(Hz)")
ACCEL_WALK = Dimension("an accelerometer's bias walk", "m/s^3/sqrt(Hz)", "1 mg/sqrt(h)")
FLUX_DENSITY = Dimension("a magnetic field", "T", "50 uT")
CHARGE = Dimension("a charge", "C", "5000 mAh")
VOLTAGE = Dimension("a voltage", "V", "14.8 V")
RESISTANCE = Dimension("a resistance", "ohm", "20 mohm")
POWER = Dimension("a power", "W", "10 W")
RATIO = Dimension("a plain number", "m/m", "0.5")
ANY = Dimension("a number", "SI", "10 deg/s")  # Of any dimension.

_WITH_G = (ACCELERATION, ACCEL_NOISE, ACCEL_WALK)  # Where g is gravity, and not a gram.

_DEGREE = math.radians(1.0)

# The usual units, which spare us the import of Pint: the symbol, the size in SI, and what headers
# write for it, in lower case with no spaces, dots or carets.
USUAL = {
    TIME: {
        "s": (1.0, "s|secs?|seconds?"),
        "ms": (1e-3, "ms|msecs?|milliseconds?"),
        "us": (1e-6, "us|usecs?|microseconds?"),
        "ns": (1e-9, "ns|nsecs?|nanoseconds?"),
    },
    LENGTH: {
        "m": (1.0, "m|meters?|metres?|m[-/]?(a?msl|agl)"),
        "mm": (1e-3, "mm|millimet(er|re)s?"),
        "cm": (1e-2, "cm|centimet(er|re)s?"),
        "km": (1e3, "km"),
        "ft": (FOOT, "(ft|feet)[-/]?(a?msl|agl|baro|wgs)?"),
    },
    SPEED: {
        "m/s": (1.0, "m/s(ec)?|ms-1|mps"),
        "cm/s": (1e-2, "cm/s"),
        "mm/s": (1e-3, "mm/s"),
        "ft/s": (FOOT, "ft/s|fps"),
        "km/h": (1 / 3.6, "km/h|kph|kmh"),
        "mph": (0.44704, "mph"),
        "knot": (KNOT, "knots?|kts"),
    },
    ANGLE: {
        "rad": (1.0, "rad|radians?"),
        "deg": (_DEGREE, "(deg|degrees?|°)/?([ne]|north|east)?"),
    },
    ANGULAR_RATE: {
        "rad/s": (1.0, "rad|rad(ians?)?/s(ec|econd)?|rads-?1?|radps"),
        "deg/s": (_DEGREE, "(deg(rees?)?|°)/s(ec|econd)?|degs-1|dps|d/s"),
        "mdps": (1e-3 * _DEGREE, "mdps"),
    },
    ACCELERATION: {
        "m/s^2": (1.0, "m/s(ec)?/?[2s]|ms-?2|mps2|mss"),
        "g": (STANDARD_GRAVITY, "gs?"),
        "mg": (1e-3 * STANDARD_GRAVITY, "mg"),
        "ft/s^2": (FOOT, "ft/s2"),
    },
    FLUX_DENSITY: {
        "tesla": (1.0, "t|tesla"),
        "µT": (1e-6, "ut|microteslas?"),
        "nT": (1e-9, "nt"),
        "gauss": (1e-4, "g|ga|gauss"),
        "milligauss": (1e-7, "mg|mgauss|milligauss"),
    },
}
# Pint's sizes of these are a last digit away, and stored results of scenarios depend on them.
_LEFT_TO_PINT = ("ft", "ft/s", "ft/s^2", "nT")
_SIGNS = str.maketrans("µμ²¹⁻−º_", "uu21--°/", " .^*·()")


@functools.cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    for name, meaning in {"rev": "revolution", "dps": "degree / second", "lbm": "pound"}.items():
        registry.define(f"{name} = {meaning}")
    return registry


def read(given: Any, dimension: Dimension) -> float:
    """A bare number in SI, or a string with its unit. Raises `ValueError` with cause and remedy."""
    if isinstance(given, str):
        number = to_si(given, dimension)
    elif isinstance(given, int | float) and not isinstance(given, bool):
        number = float(str(given))  # By way of text, so that a huge integer becomes inf.
    else:
        cause = f"{reprlib.repr(given)} is not {dimension.name}."
        raise ValueError(f"{cause}\nGive one number in {dimension.unit}.")
    if not math.isfinite(number):
        raise ValueError(f"{number} is not a finite number.\nReplace the NaN or infinity.")
    return number


def to_si(text: str, dimension: Dimension) -> float:
    """The value of a number with a unit. Raises `ValueError` with the cause and the remedy."""
    advice = f'Write a bare number in {dimension.unit}, or a string such as "{dimension.example}".'
    match = _QUANTITY.fullmatch(text.strip().replace("−", "-")) if len(text) < _MAX_LENGTH else None
    if not match:
        raise ValueError(f"{reprlib.repr(text)} is not a number with a unit.\n{advice}")
    digits, unit = match.groups()
    if _THOUSANDS.fullmatch(digits):
        raise ValueError(
            f"the comma in '{text}' could mark decimals or thousands.\n"
            f"Write {digits.replace(',', '.')} or {digits.replace(',', '')}."
        )
    number = float(digits.replace(",", "."))
    if not unit:
        return number
    if dimension in (TEMPERATURE, WARMING) and (degrees := _DEGREES_OF.fullmatch(unit)):
        zero, size = THERMOMETERS[degrees[1].upper()]
        return (number + zero * (dimension is TEMPERATURE)) * size
    try:
        return number * scale(unit, dimension)
    except ValueError as error:
        raise ValueError(f"{error}\n{advice}") from None


def dimension_of(unit: str) -> Dimension:
    """That whose bare numbers are in this unit, or any at all if the unit is not known."""
    dimension = Dimension(f"a value in {unit}", unit, f"1 {unit}")
    return dimension if unit and _UNIT.fullmatch(unit) else ANY


def is_si(given: float | str, dimension: Dimension) -> bool:
    """Whether a valid quantity is written in the unit of a bare number."""
    match = _QUANTITY.search(given) if isinstance(given, str) else None
    return not match or not (unit := match[2].strip()) or to_si(f"1 {unit}", dimension) == 1.0


def _without_roots(unit: str) -> str:
    return _ROOT.sub(r"\1\2^0.5", unit)


@functools.lru_cache(maxsize=256)
def scale(unit: str, dimension: Dimension) -> float:
    """What takes a number in this unit to SI. Raises `ValueError` with the cause."""
    if unit in USUAL.get(dimension, ()) and unit not in _LEFT_TO_PINT:
        return USUAL[dimension][unit][0]
    for name, choices in _AMBIGUOUS.items():
        if found := re.search(rf"\b{name}\b", unit):
            raise ValueError(
                f"'{found[0]}' means different things to different people. Use {choices}."
            )
    spelled = re.sub(r"(?<=[A-Za-z])(-?\d)\b", r"^\1", unit)  # "kg m2", "m s-1"
    spelled = re.sub(r"\b(m?N|kg)m\b", r"\1 m", spelled)  # To Pint, "Nm" is a count of yarn.
    spelled = re.sub(r"(?<=[A-Za-z])[-.](?=[A-Za-z])", " ", spelled)  # "slug-ft^2", "N.m"
    spelled = re.sub(r"^\s*/", "1/", spelled)
    spelled = _without_roots(spelled)
    if dimension is ANY and re.fullmatch(r"g|deg_?[CF]|°[CF]|(?i:celsius|fahrenheit)", spelled):
        raise ValueError(f"'{unit}' could be read in two ways here. Use gram, g_n or K.")
    if dimension in _WITH_G:
        spelled = re.sub(r"\b([mµμu]?)g\b", r"\1g_n", spelled)
    if dimension is FLUX_DENSITY and re.fullmatch(r"m?(G|[Gg]auss)", spelled):  # Not SI to Pint.
        return 1e-7 if spelled[0] == "m" else 1e-4
    unknown = ValueError(f"'{unit}' is not a unit that is known here.")
    if len(spelled) > _MAX_LENGTH or not _UNIT.fullmatch(spelled):
        raise unknown
    try:
        factor, roots = _registry().get_root_units(_registry().parse_units(spelled))
    except Exception:  # Pint's parser lets errors of many unrelated types through.
        raise unknown from None
    if dimension is ANY:
        return float(_registry().Quantity(factor, roots).to_base_units().magnitude)
    # Root units keep the radian, which tells turns a second (Hz) from radians a second.
    try:
        wanted_scale, wanted_roots = _registry().get_root_units(_without_roots(dimension.unit))
    except Exception:  # That of a user's output may be any word.
        raise ValueError(f"'{unit}' cannot be converted to '{dimension.unit}'.") from None
    if roots != wanted_roots:
        raise ValueError(f"'{unit}' is the wrong unit for {dimension.name}.")
    return float(factor / wanted_scale)


def sizes(dimension: Dimension) -> dict[str, float]:
    """Of its usual units, by their symbols."""
    return {symbol: size for symbol, (size, _) in USUAL[dimension].items()}


def _as_in_headers(unit: str, dimension: Dimension) -> float | None:
    plain = re.sub(r"(?:(?<=deg)|(?<=°)|(?<=degrees)) ?S$", "south", unit).lower().translate(_SIGNS)
    if dimension is ANGLE and re.fullmatch("(deg|degrees|°)(w|south|/?west)", plain):
        return -_DEGREE
    usual = USUAL.get(dimension, {}).values()
    return next((size for size, spelt in usual if re.fullmatch(spelt, plain)), None)


@functools.lru_cache(maxsize=4096)
def dimensions_of(unit: str) -> tuple[Dimension, ...]:
    """Those of which a header's is a usual unit: g is of acceleration, and then of a field."""
    name = unit.rpartition(" × ")[2]
    return tuple(each for each in USUAL if _as_in_headers(name, each))


@functools.lru_cache(maxsize=256)
def header_scale(unit: str, dimension: Dimension) -> float:
    """As `scale`, but in any case, and perhaps with a factor: "1e-7 × deg" or "1/2048*g"."""
    factor, times, name = re.sub(
        r"^([-+./\deE]*\d) ?[*x ] ?(?=[^\W\d]|°)", r"\1 × ", unit
    ).rpartition(" × ")
    over, _, under = factor.partition("/")
    try:
        size = float(over) / float(under or 1) if times else 1.0
    except (ValueError, ZeroDivisionError):
        size = 0.0
    if not 0.0 < abs(size) < math.inf:
        raise ValueError(f"'{factor}' is no scale.")
    return size * (_as_in_headers(name, dimension) or scale(name, dimension))
