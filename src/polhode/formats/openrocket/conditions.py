"""A design's simulations, and the rail, site and weather of one."""

import math
from typing import Any

from polhode.errors import InputError
from polhode.formats.openrocket.document import Element


def chosen(root: Element, which: int | str | None) -> tuple[Element | None, str]:
    """A simulation by its number from 1 or its name, or else the first, and its configuration."""
    every = [each for some in root.all("simulations") for each in some.all("simulation")]
    if which is not None:
        wanted = str(which).strip().lower()
        named = [each for n, each in enumerate(every, 1) if wanted in (str(n), each.name.lower())]
        if not named:
            names = ", ".join(f"{n} '{each.name}'" for n, each in enumerate(every[:50], 1))
            remedy = f"Choose from: {names}." if names else "It has none, so leave that out."
            raise InputError(f"{root.file}: there is no simulation '{wanted[:60]}'. {remedy}")
        every = named
    if (
        every
        and (conditions := every[0].find("conditions"))
        and (given := conditions.find("configid"))
    ):
        return every[0], given.text
    configurations = root.all("rocket")[0].all("motorconfiguration")
    usual = [each for each in configurations if each.attributes.get("default") == "true"]
    return next(iter(every), None), next(
        (e.attributes.get("configid", "") for e in usual or configurations), ""
    )


def _blowing(speed: float, source: float) -> list[float]:
    return [-speed * math.sin(source), -speed * math.cos(source), 0.0]


def _wind(conditions: Element, altitude: float) -> tuple[dict[str, Any], float]:
    """Without its turbulence. With the direction that it comes from at the ground."""
    layered = [
        each for each in conditions.all("wind") if each.attributes.get("model") == "multilevel"
    ]
    if conditions.word("windmodeltype") != "multilevel" or not (
        layered and layered[0].all("windlevel")
    ):
        source = conditions.signed("winddirection", 0.5 * math.pi)
        return {"velocity": _blowing(conditions.signed("windaverage"), source)}, source
    levels = sorted(
        [each.parsed(each.attributes.get(key, "")) for key in ("altitude", "speed", "direction")]
        for each in layered[0].all("windlevel")
    )
    base = altitude * (layered[0].attributes.get("altituderef") == "agl")
    winds = [_blowing(speed, source) for _, speed, source in levels]
    profile = {"altitudes": [base + height for height, *_ in levels], "velocities": winds}
    return profile if len(levels) > 1 else {"velocity": winds[0]}, levels[0][2]


def launch(simulation: Element | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The table of the rail, and those of the surroundings."""
    if not (conditions := simulation and simulation.find("conditions")):
        return {"length": 1.0}, {}
    altitude = conditions.signed("launchaltitude")
    place = {f"{key}_deg": conditions.signed(f"launch{key}") for key in ("latitude", "longitude")}
    wind, source = _wind(conditions, altitude)
    found = {"world": {"type": "wgs84", **place, "altitude": altitude}, "wind": wind}
    if (air := conditions.find("atmosphere")) and air.find("basetemperature"):
        found["weather"] = {key: air.number(f"base{key}") for key in ("temperature", "pressure")}
    heading = math.radians(conditions.signed("launchroddirection"))
    rail = {
        "length": conditions.number("launchrodlength", 1.0),
        "inclination": math.radians(90.0 - conditions.signed("launchrodangle")),
        "heading": source if conditions.word("launchintowind") == "true" else heading,
    }
    return rail, found
