"""The rocket of a `rocket.json`, in RocketPy."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rocketpy

_NOSES = {"von_karman": "vonkarman", "tangent_ogive": "tangent"}


def _moments(part: dict[str, float]) -> tuple[float, ...]:
    return part["inertia_transverse"], part["inertia_transverse"], part["inertia_axial"]


def _motor(folder: Path, motor: dict[str, Any]) -> Any:
    grains, dry, nozzle = motor["grains"], motor["dry"], motor["nozzle"]
    return rocketpy.SolidMotor(
        thrust_source=str(folder / motor["thrust"]),
        burn_time=motor["burn_time"],
        dry_mass=dry["mass"],
        dry_inertia=_moments(dry),
        center_of_dry_mass_position=dry["centre_of_mass"],
        nozzle_radius=nozzle["exit_radius"],
        throat_radius=nozzle["throat_radius"],
        nozzle_position=nozzle["position"],
        grain_number=grains["count"],
        grain_density=grains["density"],
        grain_outer_radius=grains["outer_radius"],
        grain_initial_inner_radius=grains["inner_radius"],
        grain_initial_height=grains["height"],
        grain_separation=grains["gap"],
        grains_center_of_mass_position=grains["centre_of_mass"],
    )


def _rocket(folder: Path, given: dict[str, Any]) -> Any:
    airframe, nose, buttons = given["airframe"], given["nose"], given["rail_buttons"]
    rocket = rocketpy.Rocket(
        given["radius"],
        airframe["mass"],
        _moments(airframe),
        *(str(folder / given["drag"][power]) for power in ("power_off", "power_on")),
        airframe["centre_of_mass"],
    )
    rocket.add_motor(_motor(folder, given["motor"]), 0.0)
    rocket.set_rail_buttons(buttons["upper"], buttons["lower"], buttons["angle_deg"])
    rocket.add_nose(nose["length"], _NOSES[nose["shape"]], nose["position"])
    for fins in given["fins"]:
        sizes = (fins[key] for key in ("count", "root_chord", "tip_chord", "span", "position"))
        rocket.add_trapezoidal_fins(*sizes, fins["cant_deg"], fins["sweep_length"])
    for tail in given["tails"]:
        rocket.add_tail(tail["front_radius"], tail["rear_radius"], tail["length"], tail["position"])
    for each in given["parachutes"]:
        rocket.add_parachute(**each)
    return rocket


def flier(folder: Path, wind_east: float) -> Callable[..., Any]:
    """What flies it, given any arguments of `Flight`. Building the rocket is not part of that."""
    given = json.loads((folder / "rocket.json").read_text())
    site, rail = given["site"], given["rail"]
    air = rocketpy.Environment(
        latitude=site["latitude"], longitude=site["longitude"], elevation=site["elevation"]
    )
    air.set_atmospheric_model("custom_atmosphere", wind_u=wind_east, wind_v=0.0)
    launch = (
        _rocket(folder, given),
        air,
        rail["length"],
        rail["inclination_deg"],
        rail["heading_deg"],
    )
    return lambda **settings: rocketpy.Flight(*launch, **settings)
