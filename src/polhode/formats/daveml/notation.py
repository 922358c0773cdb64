"""Units as S-119 writes them: "ft_s" is ft/s, "slugft2" is slug ft², and "_rad" is 1/rad."""

import re

from polhode import units

_PLAIN = ("", "nd", "frac", "fracmac", "none", "unitless", "dimensionless", "1", "-")
_WHOLE = {
    "pct": "percent", "%": "percent", "fps": "ft/s", "rps": "rad/s", "dps": "deg/s",
    "mph": "mile/hour", "kph": "km/hour", "deg_k": "K", "deg_r": "degR", "deg_f": None,
}  # fmt: skip
# With the spellings of files that are older than the standard. NASA's F-16 has "nim" for "nmi".
_SYMBOLS = {
    "ft": "ft feet foot f", "inch": "inch in", "m": "m", "km": "km", "cm": "cm", "mm": "mm",
    "nmi": "nmi nim", "mile": "smi", "knot": "knots knot kts kt kn",
    "s": "sec s", "minute": "min", "hour": "hr h", "Hz": "hz",
    "deg": "deg d", "rad": "rad r", "rev": "rev", "rpm": "rpm",
    "kg": "kg", "slug": "slug sl", "lbm": "lbm", "lbf": "lbf lbs lb", "N": "n", "kN": "kn",
    "Pa": "pa", "kPa": "kpa", "psi": "psi", "(lbf/ft^2)": "psf", "g_n": "g",
    "K": "dgk degk k", "degR": "dgr degr",
    "J": "j", "W": "w", "kW": "kw", "hp": "hp", "V": "v", "A": "a",
}  # fmt: skip
_MEANINGS = {word: symbol for symbol, words in reversed(_SYMBOLS.items()) for word in words.split()}
_WORD = "|".join(sorted(_MEANINGS, key=len, reverse=True))
_FACTOR = re.compile(rf"({_WORD})\^?(-?\d)?[ *.·-]?", re.IGNORECASE)
# A product is one of the first and one of the second. Any other would let many a word pass for one.
_LOADS, _EXTENTS = {"kg", "slug", "lbm", "lbf", "N", "kN"}, {"ft", "inch", "m", "cm", "mm", "s"}


def _factors(text: str) -> list[str] | None:
    found = list(_FACTOR.finditer(text))
    symbols = ["kN" if each[1] == "kN" else _MEANINGS[each[1].lower()] for each in found]
    is_product = len(found) == 2 and all(kind.intersection(symbols) for kind in (_LOADS, _EXTENTS))
    if "".join(each[0] for each in found) != text or (found[1:] and not is_product):
        return None
    if text in ("nm", "NM", "ns"):  # Or a nautical mile, or a nanosecond.
        return None
    return [x + f"^{each[2]}" * bool(each[2]) for x, each in zip(symbols, found, strict=True)]


def spelled(unit: str, is_mass: bool = False) -> str | None:
    """As `units.py` reads it, or None if it is unknown. A bare "lb" is a force or a mass."""
    if (word := (unit := unit.strip()).lower()) in _PLAIN:
        return units.RATIO.unit
    if word in _WHOLE:
        return _WHOLE[word]
    unit = re.sub(r"(?i)lbs?(?![fms])|lbs?(?=ft)", "lbm", unit) if is_mass else unit
    above, *below = map(_factors, re.split("[_/]", unit[:40].removeprefix("1")))
    if above is None or not all(below) or not (above or below):
        return None
    return (" ".join(above) or "1") + "".join(f"/{x}" for each in below for x in each or ())
