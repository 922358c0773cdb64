"""Sounding rockets: agreement with RocketPy's flights and with measured ones, and speed."""

import json
import math
from pathlib import Path
from typing import Any

from polhode.physics.world import WGS84, Earth


def scenario(folder: str | Path, wind_east: float = 0.0) -> dict[str, Any]:
    """The rocket of a folder's `rocket.json`, in a steady wind that blows towards the east."""
    folder = Path(folder).absolute()
    given = json.loads((folder / "rocket.json").read_text(encoding="utf-8-sig"))
    airframe, nose, rail = given["airframe"], given["nose"], given["rail"]
    buttons = given.get("rail_buttons")
    tails = sorted(given.get("tails") or [], key=lambda tail: -tail["position"])
    # Its positions count from the nozzle's exit, which a boat-tail may reach past.
    aft = min([0.0, *(tail["position"] - tail["length"] for tail in tails)])

    def curve(drag: Any) -> Any:
        return str(folder / drag) if isinstance(drag, str) else drag

    vehicle = {
        "type": "rocket",
        "measured_from": "tail",
        "length": nose["position"] - aft,
        "diameter": 2.0 * given["radius"],
        "mass": airframe["mass"],
        "center_of_mass": airframe["centre_of_mass"] - aft,
        "inertia": _moments(airframe),
        "nose": {"shape": nose["shape"], "length": nose["length"]},
        "fins": [_fins(each, aft) for each in given["fins"]],
        "transitions": [
            {
                "position": tail["position"] - aft,
                "length": tail["length"],
                "front_diameter": 2.0 * tail["front_radius"],
                "rear_diameter": 2.0 * tail["rear_radius"],
            }
            for tail in tails
        ],
        "motors": [_motor(folder, given["motor"], aft)],
        "drag": {power: curve(given["drag"][power]) for power in ("power_off", "power_on")},
        "rail": {
            "length": rail["length"] - aft * bool(buttons),
            "inclination": math.radians(rail["inclination_deg"]),
            "heading": math.radians(rail["heading_deg"]),
        },
        "parachutes": [_parachute(each) for each in given.get("parachutes") or []],
    }
    if buttons:
        vehicle["rail_buttons"] = [buttons["upper"] - aft, buttons["lower"] - aft]
    return {
        "vehicle": vehicle,
        "world": _world(given["site"]),
        "wind": {"velocity": [wind_east, 0.0, 0.0]},
    }


def _moments(part: dict[str, float]) -> list[float]:
    return [part["inertia_transverse"], part["inertia_transverse"], part["inertia_axial"]]


def _fins(fins: dict[str, Any], aft: float) -> dict[str, Any]:
    return {
        key: fins[key] for key in ("count", "root_chord", "tip_chord", "span", "sweep_length")
    } | {
        "position": fins["position"] - aft,
        "cant": math.radians(fins["cant_deg"]),
        "body_diameter": 2.0 * fins["body_radius"],
        "lift_slope": fins["section_lift_slope"],
    }


def _motor(folder: Path, motor: dict[str, Any], aft: float) -> dict[str, Any]:
    dry, grains = motor["dry"], motor["grains"]
    return {
        "thrust": str(folder / motor["thrust"]),
        "burn_time": motor["burn_time"],
        "nozzle_position": motor["nozzle"]["position"] - aft,
        "exit_diameter": 2.0 * motor["nozzle"]["exit_radius"],
        "dry_mass": dry["mass"],
        "dry_center_of_mass": dry["centre_of_mass"] - aft,
        "dry_inertia": _moments(dry),
        "propellant_center_of_mass": grains["centre_of_mass"] - aft,
        "grains": {
            "count": grains["count"],
            "density": grains["density"],
            "diameter": 2.0 * grains["outer_radius"],
            "bore": 2.0 * grains["inner_radius"],
            "length": grains["height"],
            "gap": grains["gap"],
        },
    }


def _parachute(parachute: dict[str, Any]) -> dict[str, Any]:
    found = {key: parachute[key] for key in ("name", "cd_s", "lag")}
    found["may_fail"] = False  # So that a run of a study is one flight, as in RocketPy.
    found["air_volume"] = 2.0 / 3.0 * math.pi * parachute["radius"] ** 2 * parachute["height"]
    return found if parachute["trigger"] == "apogee" else found | {"height": parachute["trigger"]}


def _world(site: dict[str, Any]) -> dict[str, Any]:
    """The turning Earth, with its mass scaled to any gravity that the site states."""
    place = site["latitude"], site["longitude"], site["elevation"]
    world = {
        "type": "wgs84",
        **dict(zip(("latitude_deg", "longitude_deg", "altitude"), place, strict=True)),
    }
    if site["gravity"] is not None:
        world["gm"] = WGS84[0] * site["gravity"] / Earth.at_site(*place).gravity
    return world
