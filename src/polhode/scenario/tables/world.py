"""[world]: one table a shape of the Earth."""

from typing import Annotated, Any, ClassVar

from polhode import units
from polhode.formats.toml_tables import TomlTable, default
from polhode.formats.toml_values import flag
from polhode.frames import geodesy
from polhode.physics import world
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import number


class World(TomlTable):
    altitude: Annotated[Any, number(units.LENGTH)] = default(0)
    """The altitude above sea level of the launch site, which is the origin."""

    def build(self, checks: Checks) -> world.World:
        raise NotImplementedError


class Flat(World):
    gravity: Annotated[Any, number(units.ACCELERATION, "zero or positive")] = default(9.81)
    """The acceleration of gravity, which acts downwards."""

    def build(self, checks: Checks) -> world.World:
        return world.FlatWorld(self.gravity, self.altitude)


class Wgs84(World):
    latitude_deg: Annotated[Any, number(units.DEGREES)] = default(0)
    """The geodetic latitude of the launch site."""
    longitude_deg: Annotated[Any, number(units.DEGREES)] = default(0)
    """The longitude of the launch site."""
    rotating: Annotated[bool, flag()] = True
    """Whether the Earth rotates, at 7.292115e-5 rad/s."""
    radius: Annotated[Any, number(units.LENGTH, "positive")] = default(geodesy.EQUATORIAL_RADIUS)
    """The Earth's radius at the equator."""
    gm: Annotated[Any, number(units.GRAVITATIONAL, "positive")] = default(world.WGS84[0])
    """The gravitational parameter."""
    j2: Annotated[Any, number(units.RATIO)] = default(world.WGS84[3])
    """The J2 coefficient of gravity, which is due to the Earth's oblateness."""

    FLATTENING: ClassVar[float] = geodesy.FLATTENING

    def build(self, checks: Checks) -> world.World:
        message = "{:g}{run} is past a pole.\nGive degrees from -90 to 90."
        checks.refuse(
            "world.latitude_deg", abs(self.latitude_deg) > 90.0, message, self.latitude_deg
        )
        message = "it is at or past the Earth's centre{run}.\nCheck the units."
        checks.refuse("world.altitude", self.altitude < -0.9 * self.radius, message)
        message = "it gives under a thousandth of the Earth's gravity. A bare number is in m³/s²."
        checks.doubt("world.gm", self.gm < 0.01 * self.radius**2, message)
        shape = self.gm, self.radius, self.FLATTENING, self.j2
        return world.Earth.at_site(
            self.latitude_deg, self.longitude_deg, self.altitude, shape, self.rotating
        )


class Round(Wgs84):
    radius: Annotated[Any, number(units.LENGTH, "positive")] = default(20902255.199 * 0.3048)
    """The Earth's radius. By default that of the sphere with the area of WGS-84."""
    j2: Annotated[Any, number(units.RATIO)] = default(0)
    """The J2 coefficient of gravity, which is due to the Earth's oblateness."""

    FLATTENING: ClassVar[float] = 0.0


WORLDS: dict[str, type[World]] = {"flat": Flat, "round": Round, "wgs84": Wgs84}
