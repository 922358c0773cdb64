"""A design's motors: from their own files, or from the thrust that a simulation has stored."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from polhode.errors import InputError, warn
from polhode.formats.openrocket.document import Element
from polhode.formats.openrocket.layout import Part
from polhode.formats.openrocket.masses import cluster_of
from polhode.formats.thrust_curves import MotorData
from polhode.jit.elementwise import Array

_COLUMNS = ("time", "thrust(force)?", "(motor|propellant)mass")
GIVE_A_FILE = "Give its .eng or .rse file: --motor FILE, or design.motor in a scenario."


class Mount(NamedTuple):
    """With the motor that it holds in one configuration."""

    tube: Part
    motor: Element
    ignition: Element

    @property
    def designation(self) -> str:
        return given.text[:60] if (given := self.motor.find("designation")) else "motor"

    @property
    def ejection_delay(self) -> float | None:
        return None if self.motor.word("delay", "none") == "none" else self.motor.number("delay")

    def placing(self) -> dict[str, Any]:
        (count, ring), tube = cluster_of(self.tube), self.tube
        overhang = tube.element.all("motormount")[0].signed("overhang")
        cluster = {"count": count, "cluster_radius": ring} if count > 1 else {}
        return {"nozzle_position": tube.station + tube.length + overhang, **cluster}


def configured(element: Element, tag: str, configuration: str) -> Element | None:
    return next(
        (e for e in element.all(tag) if e.attributes.get("configid", "") == configuration), None
    )


def mounts_of(stage: Part, configuration: str) -> list[Mount]:
    found = []
    for part in stage.walk():
        for mount in part.element.all("motormount"):
            if motor := configured(mount, "motor", configuration):
                ignition = configured(mount, "ignitionconfiguration", configuration) or mount
                found.append(Mount(part, motor, ignition))
    return found


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def from_files(
    mount: Mount, files: Mapping[str, Sequence[MotorData]], is_alone: bool
) -> tuple[dict[str, Any], MotorData]:
    """A lone motor goes in a lone mount, whatever it is called."""
    every, wanted = (
        [(name, each) for name, motors in files.items() for each in motors],
        _plain(mount.designation),
    )
    fitting = [pair for pair in every if _plain(pair[1].name) == wanted]
    fitting = fitting or [
        (n, m)
        for n, m in every
        if m.name and (wanted in _plain(m.name) or _plain(m.name) in wanted)
    ]
    if len(fitting := every if is_alone and len(every) == 1 else fitting) != 1:
        names = ", ".join(each.name[:30] or name for name, each in (fitting or every)[:20])
        cause = f"the design's {mount.designation} is not exactly one of the motors given: {names}."
        raise InputError(f"{mount.motor.file}, line {mount.motor.line}: {cause} {GIVE_A_FILE}")
    name, data = fitting[0]
    keys: dict[str, Any] = {"thrust": name, "designation": data.name or None}
    if not data.length:
        keys |= {size: mount.motor.number(size) for size in ("length", "diameter")}
    return keys, data


class StoredBurns:
    """Those of a simulation's first branch, which follows the top stage."""

    def __init__(self, simulation: Element | None, mount: Mount) -> None:
        data = simulation and simulation.find("flightdata")
        branch = data and data.find("databranch")
        names = (
            [_plain(name) for name in branch.attributes.get("types", "").split(",")]
            if branch
            else []
        )
        places = [
            next((i for i, name in enumerate(names) if re.fullmatch(c, name)), -1) for c in _COLUMNS
        ]
        if not branch or min(places) < 0 or not branch.find("datapoint"):
            cause = f"it stores no thrust, in columns with English names, for {mount.designation}."
            raise InputError(f"{mount.motor.file}: {cause} {GIVE_A_FILE}")
        if simulation and simulation.attributes.get("status") == "outdated":
            cause = f"'{simulation.name}' is outdated, so its thrust may not be that of"
            warn(f"{branch.file}: {cause} the {mount.designation}. Run it again, or give --motor.")
        self._branch, self._names, self._places = branch, names, places

    def _rows(self, until: float) -> Array:
        rows = []
        for point in self._branch.all("datapoint"):
            if len(fields := point.text.split(",")) != len(self._names):
                raise point.refuse(f"has {len(fields)} numbers, for {len(self._names)} columns")
            rows.append([point.parsed(fields[at]) for at in self._places])
            if rows[-1][0] > until:
                break
        return np.array(rows)

    def _times(self, kind: str) -> list[float]:
        events = (each for each in self._branch.all("event") if each.attributes.get("type") == kind)
        return sorted({each.parsed(each.attributes.get("time", "")) for each in events})

    def motors(self, counts: Sequence[int]) -> list[dict[str, Any]]:
        """The keys of one motor of each burn, in their order. So many burn in each."""
        starts, ends = self._times("ignition"), self._times("burnout")
        if not len(starts) == len(ends) == len(counts) or np.any(np.less(starts[1:], ends[:-1])):
            cause = "the stored thrust cannot be shared out among the motors."
            raise InputError(
                f"{self._branch.file}, line {self._branch.line}: {cause} {GIVE_A_FILE}"
            )
        (time, thrust, mass), found, later = self._rows(ends[-1]).T, [], 0.0
        for start, end, count in reversed(list(zip(starts, ends, counts, strict=True))):
            burning = np.flatnonzero((time > start) & (time < end - 1e-9))
            if len(burning) < 2:
                raise self._branch.refuse(f"has no thrust from {start:g} to {end:g} s")
            points = np.stack([time[burning] - start, thrust[burning] / count], axis=1).tolist()
            full, empty = mass[burning[0]].item(), mass[burning[-1]].item()
            curve = [[0.0, 0.0], *points, [end - start, 0.0]]
            # Masses are stored to a gram, so a small motor's propellant may have vanished.
            propellant = max((full - empty) / count, 1e-4)
            found.append(
                {
                    "thrust": curve,
                    "propellant_mass": propellant,
                    "dry_mass": max(empty - later, 0.0) / count,
                }
            )
            later = full
        return found[::-1]


def after_burnout(event: str, burn: float, ejection: float | None) -> float:
    """When something is set off, counted from the burnout of the motor that does it."""
    if event in ("launch", "ignition"):
        return -burn
    if event == "burnout":
        return 0.0
    is_charge = event in ("", "automatic", "ejection", "ejectioncharge")
    return ejection if is_charge and ejection is not None else math.inf
