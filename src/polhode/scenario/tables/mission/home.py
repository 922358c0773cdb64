"""Puts a mission that is in latitudes and longitudes into the world's axes."""

from collections.abc import Sequence
from typing import Any

from polhode.formats.toml_tables import within
from polhode.scenario.quantities import Number
from polhode.scenario.tables.mission.segment import Home, Segment
from polhode.scenario.tables.world import Wgs84, World


def _middle(number: Number) -> float:
    return number.given if isinstance(number.given, float) else number.given.middle


def on_the_map(
    mission: Sequence[Segment], world: World, is_given: bool, has_ground: bool
) -> dict[str, Any]:
    """The mission in metres, and the world. Empty if the mission is in metres already.

    What the world does not say of the launch site is the mission's home, or else its first place.
    A world of which nothing is said is WGS-84.
    """
    if (suggested := next(filter(None, (each.home for each in mission)), None)) is None:
        return {}
    world = world if is_given else Wgs84.model_validate({})
    keys = "latitude_deg", "longitude_deg", "altitude"
    given = {key: _middle(getattr(world, key)) for key in keys if key in world.model_fields_set}
    site = {"altitude": 0.0} | dict(zip(keys, suggested, strict=False)) | given
    filled = {
        key: Number(site[key], "finite") for key in vars(world).keys() & site.keys() - given.keys()
    }
    shape = (_middle(world.radius), world.FLATTENING) if isinstance(world, Wgs84) else None
    has_altitude = len(suggested) > 2 or "altitude" in given
    home = Home((site[keys[0]], site[keys[1]], site[keys[2]]), shape, has_altitude, has_ground)
    placed = (within("mission", within, index, x.placed, home) for index, x in enumerate(mission))
    return {"mission": tuple(placed), "world": world.model_copy(update=filled)}
