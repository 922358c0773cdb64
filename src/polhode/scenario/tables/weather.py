"""[weather]"""

import functools
import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.algebra.elementary import floor, least, sin_cos
from polhode.algebra.interpolation import Member, pieces_through
from polhode.algebra.vector import Vec3
from polhode.formats import soundings
from polhode.formats.soundings import MAX_PROFILES, Sounding
from polhode.formats.toml_tables import Reader, Refusal, TomlTable, default, within
from polhode.formats.toml_values import fixed, one_of
from polhode.physics import atmosphere, wind
from polhode.scenario import data_files
from polhode.scenario.checks import Checks
from polhode.scenario.data_files import Data
from polhode.scenario.dispersion import Uniform
from polhode.scenario.quantities import Number, is_constant, number

_FROM_THE_SITE = 500.0  # In metres. A profile that starts higher may be of another place.


def _soundings(given: Any) -> Data[list[Sounding]]:
    if not isinstance(given, list):
        return data_files.from_file(given, soundings.read_soundings)
    if not 0 < len(given) <= MAX_PROFILES:
        raise Refusal(f"the list has {len(given):,} files.\nGive from 1 to {MAX_PROFILES:,}.")
    each = [
        within(i, data_files.from_file, x, soundings.read_soundings) for i, x in enumerate(given)
    ]
    return Data([one for data in each for one in data.content], "".join(d.digest for d in each))


class Weather(TomlTable):
    sounding: Annotated[Any, Reader(_soundings, "path, or paths")] = None
    """A table against height, or a Wyoming sounding. Several profiles are an ensemble."""
    member: Annotated[Any, number(units.RATIO, "zero or positive")] = None
    """Which profile of an ensemble, counted from 0 and rounded down. By default each run draws
    one."""
    heights_above: Annotated[str | None, one_of("sea", "ground")] = None
    """What the sounding's heights are measured from. By default the sea, unless the file's header
    says AGL."""
    temperature: Annotated[float | None, fixed(units.TEMPERATURE)] = None
    """The temperature at the site, in place of a sounding. Above it, the lapse rates are the
    standard atmosphere's."""
    pressure: Annotated[float | None, fixed(units.PRESSURE)] = None
    """The pressure at the site, in place of a sounding: as measured there, and not reduced to sea
    level."""
    temperature_offset: Annotated[Any, number(units.WARMING)] = default(0)
    """Added to the temperature at the site. The air above warms in proportion, and expands."""
    pressure_factor: Annotated[Any, number(units.RATIO, "positive")] = default(1)
    """It multiplies the pressure at every height."""
    density: Annotated[Any, number(units.DENSITY, "zero or positive")] = None
    """A density for every height, as for a textbook's aircraft or the drag on an orbit."""
    wind_factor: Annotated[Any, number(units.RATIO)] = default(1)
    """It multiplies the sounding's wind. `wind.velocity` is then added."""
    wind_veer: Annotated[Any, number(units.ANGLE)] = default(0)
    """It turns the sounding's wind clockwise."""

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        for key in given.keys() & {"temperature", "pressure"} if "sounding" in given else ():
            raise Refusal("the sounding gives it.\nRemove one of them.", key)
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.temperature is not None and not 150.0 < self.temperature < 335.0:
            cause = f"no air is at {self.temperature:g} K."
            raise Refusal(f'{cause}\nWrite its unit, as in "15 degC".', "temperature")
        if self.pressure is not None and not 2e4 < self.pressure < 1.2e5:
            cause = f"no site is at {self.pressure:g} Pa."
            raise Refusal(f'{cause}\nWrite its unit, as in "1013 hPa".', "pressure")
        if self.heights_above and not self.sounding:
            raise Refusal("there is no sounding.\nAdd one, or remove this key.", "heights_above")
        winds = [each.has_wind for each in self.profiles]
        if any(winds) and not all(winds):
            cause = f"profile {winds.index(False)} has no wind, though others have."
            raise Refusal(f"{cause}\nRemove it.", "sounding")
        for key in () if any(winds) else self.model_fields_set & {"wind_factor", "wind_veer"}:
            raise Refusal("there is no sounding with wind.\nAdd one, or disperse [wind].", key)
        if self.member is None and len(winds) > 1:
            drawn = Number(Uniform(0.0, float(len(winds))), "zero or positive")
            return self.model_copy(update={"member": drawn})
        return self

    @property
    def profiles(self) -> list[Sounding]:
        return list(self.sounding.content) if self.sounding else []

    @property
    def has_wind(self) -> bool:
        return any(each.has_wind for each in self.profiles[:1])

    @property
    def _is_above_sea(self) -> bool:
        said = any(each.is_above_ground for each in self.profiles) or not self.sounding
        return (self.heights_above or ("ground" if said else "sea")) == "sea"

    def _base(self, site: Any, checks: Checks) -> float:
        """The altitude that the heights count from."""
        if self._is_above_sea:
            return 0.0
        message = "the weather is given from the ground up, so all runs must share it.\nGive one."
        checks.refuse("world.altitude", not is_constant(site), message)
        return float(site)

    def _doubt_start(self, site: Any, checks: Checks) -> None:
        lowest = max(each.heights[0] for each in self.profiles)
        message = (
            f"it starts at {lowest:.4g} m above the sea, and the site is at {{:.4g}} m. Check "
            "world.altitude."
        )
        checks.doubt("weather.sounding", lowest > site + _FROM_THE_SITE, message, site)
        message = (
            f"it starts at {lowest:.4g} m, and the site is {{:.4g}} m above the sea. If its "
            'heights are above the ground, add heights_above = "ground", and if not, "sea".'
        )
        is_low = self.heights_above is None and 0.0 <= lowest <= 10.0 and site > 200.0
        checks.doubt("weather.sounding", is_low, message, site)

    def _member(self, checks: Checks) -> Any:
        if self.member is None:
            return 0.0
        count = max(len(self.profiles), 1)
        message = f"{{:g}}{{run}} is past the last profile.\nGive from 0 to {count - 1}."
        checks.refuse("weather.member", self.member >= count, message, self.member)
        return least(floor(self.member), count - 1.0)

    def air(self, site: Any, checks: Checks) -> atmosphere.Weather:
        standard = atmosphere.standard_atmosphere()
        layers: Any = standard
        if self.sounding:
            if self._is_above_sea:
                self._doubt_start(site, checks)
            layers = _layers(self.sounding, self._base(site, checks)).numbered(self._member(checks))
        elif self.temperature or self.pressure:
            level = (
                [self._base(site, checks)],
                [self.temperature or math.nan],
                [self.pressure or math.nan],
            )
            layers = Member.first_of([atmosphere.measured_layers(*level)])
            usual = float(atmosphere.pressure_altitude(np.array(level[2]))[0])
            message = (
                f"it is usual at {usual:.0f} m, and the site is at {site:.0f} m. Give the pressure "
                "at the site, and not that reduced to sea level."
            )
            checks.doubt("weather.pressure", abs(usual - site) > _FROM_THE_SITE, message)
        message = "it takes the air to near absolute zero{run}.\nCheck its unit."
        checks.refuse("weather.temperature_offset", self.temperature_offset < -140.0, message)
        ground = atmosphere.geopotential_height(site)
        warmth = 1.0 + self.temperature_offset / layers.find(ground).at(ground)[0]
        return atmosphere.Weather(
            layers, standard, ground, warmth, self.pressure_factor, self.density
        )

    def wind(self, site: Any, added: Vec3, checks: Checks) -> wind.Profile:
        pieces = _winds(self.sounding, self._base(site, checks)).numbered(self._member(checks))
        sin, cos = sin_cos(self.wind_veer)
        return wind.Profile(pieces, (sin * self.wind_factor, cos * self.wind_factor), added)

    def doubt_reach(self, site: Any, reached: Any, checks: Checks) -> None:
        """Of flights that have `reached` these altitudes."""
        top = self._base(site, checks) + float(min(each.heights[-1] for each in self.profiles))
        message = (
            f"it ends at {top:.5g} m, and the flight reaches {{:.5g}} m{{run}}. Above its end the "
            "wind stays as it is there."
        )
        checks.doubt("weather.sounding", reached > top, message, reached)


@functools.lru_cache(maxsize=4)
def _layers(data: Data[list[Sounding]], base: float) -> Member[atmosphere.MeasuredLayer]:
    levels: Any = ((p.heights + base, p.temperatures, p.pressures) for p in data.content)
    return Member.first_of([atmosphere.measured_layers(*each) for each in levels])


@functools.lru_cache(maxsize=4)
def _winds(data: Data[list[Sounding]], base: float) -> Member[Any]:
    tables = []
    for each in data.content:
        levels = np.stack([each.heights + base, each.east, each.north], axis=1)
        known = levels[~np.isnan(levels).any(axis=1)].tolist()
        tables.append(
            pieces_through([z for z, *_ in known], [Vec3(e, n, 0.0) for _, e, n in known])
        )
    return Member.first_of(tables)
