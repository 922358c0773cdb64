"""The scenario that flies an OpenRocket design as one of its simulations does."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from polhode.errors import InputError
from polhode.formats.openrocket import motors
from polhode.formats.openrocket.conditions import chosen, launch
from polhode.formats.openrocket.document import Element
from polhode.formats.openrocket.layout import BODIES, FINS, KNOWN, Part, fin_outline, stages_of
from polhode.formats.openrocket.masses import density_of, mass_of, planform_of, summed
from polhode.formats.openrocket.motors import Mount, configured, mounts_of
from polhode.formats.thrust_curves import MotorData
from polhode.physics.rocket.airframe import EFFECTIVE_FINS

Tree = dict[str, Any]

# The roughness of each finish, in µm.
_FINISHES = {
    "rough": 500, "roughunfinished": 250, "unfinished": 150, "normal": 60, "smooth": 20,
    "optimum": 5, "polished": 2, "finishpolished": 0.5, "mirror": 0,
}  # fmt: skip

_SHELTERED = 0.5  # About the share of the dynamic pressure that is left within a boundary layer.


class Design:
    """`left_out` says what of the design is not modelled."""

    def __init__(
        self, root: Element, which: int | str | None, files: Mapping[str, Sequence[MotorData]]
    ) -> None:
        self._rocket = rocket = root.all("rocket")[0]
        self._simulation, self._configuration = chosen(root, which)
        self._files, self.left_out = files, list[str]()
        flags = configured(rocket, "motorconfiguration", self._configuration)
        idle = {
            e.attributes.get("number")
            for e in (flags.all("stage") if flags else ())
            if e.attributes.get("active") == "false"
        }
        stages = [
            each
            for n, each in enumerate(rocket.parts)
            if each.tag == "stage" and str(n) not in idle
        ]
        self._stages = stages_of(rocket, stages)
        self._mounts = [self._lit(mounts_of(each, self._configuration)) for each in self._stages]
        for each in (part for stage in stages for part in stage.walk() if part is not stage):
            if each.tag not in KNOWN:
                self._leave_out(each, f"a <{each.tag[:40]}>, with its mass and all that it holds")
        for each in (part for stage in stages for part in stage.walk() if part.find("overridecd")):
            self._leave_out(each, "its overridden drag coefficient")

    def _leave_out(self, element: Element, what: str) -> None:
        self.left_out.append(f"'{element.name}' ({what})")

    def _lit(self, mounts: list[Mount]) -> list[Mount]:
        for mount in (each for each in mounts if each.ignition.word("ignitionevent") == "never"):
            self._leave_out(mount.tube.element, "the mass of a motor that is never lit")
        return [each for each in mounts if each.ignition.word("ignitionevent") != "never"]

    def scenario(self) -> Tree:
        if not any(self._mounts):
            raise self._rocket.refuse("has no motor in this configuration")
        if any(self._mounts[:-2]) and any(self._mounts[-2]) and any(self._mounts[-1]):
            raise InputError(
                f"{self._rocket.file}: it has more than two stages that burn, the limit."
            )
        is_staged = len(self._stages) > 1 and bool(self._mounts[-1])
        top = self._stages[:-1] if is_staged else self._stages
        groups = [self._mounts[-1]] * is_staged + [
            [m for each in self._mounts[: len(top)] for m in each]
        ]
        *boosters, own = self._motors(groups)
        vehicle = {"type": "rocket", **self._stage(top, []), **self._nose(), "motors": own}
        vehicle["diameter"] = 2.0 * max(
            max(p.front_radius, p.rear_radius) for s in self._stages for p in s.children
        )
        if is_staged:
            booster = self._stage(self._stages[-1:], top) | {"motors": boosters[0]}
            vehicle["booster"] = booster | self._staging(groups, boosters[0], own)
        vehicle["parachutes"] = self._parachutes(top, groups[-1])
        names = [self._rocket.name, *[self._simulation.name if self._simulation else ""]]
        names += [
            each.get("designation") or m.designation
            for each, m in zip(own, groups[-1], strict=True)
        ]
        vehicle["name"] = ", ".join(filter(None, names))[:200]
        rail, surroundings = launch(self._simulation)
        return surroundings | {"vehicle": vehicle | {"rail": rail}}

    def _motors(self, groups: list[list[Mount]]) -> list[list[Tree]]:
        """Of each stage, in the order in which they burn."""
        mounts = [mount for group in groups for mount in group]
        self._burns: dict[Part, float] = {}
        found: dict[Part, Tree] = {}
        if self._files:
            is_alone = len({each.designation for each in mounts}) == 1
            for mount in mounts:
                found[mount.tube], data = motors.from_files(mount, self._files, is_alone)
                self._burns[mount.tube] = data.points[-1][0]
        else:
            burning = [group for group in groups if group]
            if any(len({mount.designation for mount in group}) > 1 for group in burning):
                cause = "the stored thrust is that of several kinds of motor together."
                raise InputError(f"{self._rocket.file}: {cause} {motors.GIVE_A_FILE}")
            counts = [sum(mount.placing().get("count", 1) for mount in group) for group in burning]
            stored = motors.StoredBurns(self._simulation, mounts[0]).motors(counts)
            for group, keys in zip(burning, stored, strict=True):
                for mount in group:
                    found[mount.tube] = keys | {
                        size: mount.motor.number(size) for size in ("length", "diameter")
                    }
                    self._burns[mount.tube] = keys["thrust"][-1][0]
        for mount in mounts:
            delay = mount.ignition.number("ignitiondelay", 0.0)
            found[mount.tube] |= mount.placing() | ({"ignition_delay": delay} if delay else {})
        return [[found[mount.tube] for mount in group] for group in groups]

    def _staging(self, groups: list[list[Mount]], first: list[Tree], second: list[Tree]) -> Tree:
        """It counts the second stage's ignitions from the separation."""
        ends = [
            self._burns[m.tube] + k.get("ignition_delay", 0.0)
            for m, k in zip(groups[0], first, strict=True)
        ]
        burn, ejection = max(ends), groups[0][0].ejection_delay
        lit = [
            motors.after_burnout(mount.ignition.word("ignitionevent"), burn, ejection)
            + keys.get("ignition_delay", 0.0)
            for mount, keys in zip(groups[1], second, strict=True)
        ]
        stage = self._stages[-1].element
        if not all(0.0 <= each < math.inf for each in lit):
            cause = (
                f"the stage above '{stage.name}' must be lit after that has burnt out, the limit."
            )
            raise InputError(f"{stage.file}, line {stage.line}: {cause} Change its ignition.")
        rule = configured(stage, "separationconfiguration", self._configuration) or stage
        event = rule.word("separationevent", "upperignition")
        delay = (
            min(lit, default=0.0)
            if event == "upperignition"
            else motors.after_burnout(event, burn, ejection)
        )
        wanted = delay + rule.number("separationdelay", 0.0)
        if (delay := max(min([wanted, *lit]), 0.0)) == math.inf:
            raise stage.refuse("never separates")
        if delay != wanted:
            self._leave_out(
                stage, f"its time of separation, which is {delay:g} s after its burnout here"
            )
        for keys, time in zip(second, lit, strict=True):
            keys["ignition_delay"] = time - delay
        return {"separation_delay": delay}

    def _nose(self) -> Tree:
        first = next(part for stage in self._stages for part in stage.children)
        if first.front_radius or first.tag == "bodytube":
            raise first.element.refuse("is the first part, but does not come to a point")
        shape, parameter = first.shape
        sizes = {"length": first.length, "diameter": 2.0 * first.rear_radius}
        return {"nose": {"shape": shape, "parameter": parameter, **sizes}}

    def _stage(self, stages: list[Part], above: list[Part]) -> Tree:
        mass, centre, gyration = summed(map(mass_of, stages))
        parts = [part for stage in stages for part in stage.walk()]
        exposed = [part for stage in (*above, *stages) for part in stage.walk()]
        bodies = [part for part in exposed if part.tag in BODIES]
        return {
            "mass": mass,
            "center_of_mass": centre,
            "inertia": [mass * each for each in gyration.at(1.0)],
            "length": sum(stage.length for stage in stages),
            "fins": [fins for part in parts if part.tag in FINS and (fins := self._fins(part))],
            "transitions": [
                each
                for ahead, part in itertools.pairwise(bodies)
                if part in parts
                for each in self._transitions(ahead, part)
            ],
            "drag": {
                "roughness": _roughness(exposed),
                "protuberances": _SHELTERED * sum(map(_frontal_area, exposed)),
            },
        }

    def _transitions(self, ahead: Part, part: Part) -> Iterator[Tree]:
        if abs(ahead.rear_radius - part.front_radius) > 1e-5:
            yield {
                "position": part.station,
                "length": 0.0,
                "rear_diameter": 2.0 * part.front_radius,
            }
        if part.front_radius != part.rear_radius:
            if part.shape[0] != "conical":
                self._leave_out(part.element, "the curve of its outline: the air meets a cone")
            yield {
                "position": part.station,
                "length": part.length,
                "rear_diameter": 2.0 * part.rear_radius,
            }

    def _fins(self, part: Part) -> Tree | None:
        fins, outline = part.element, fin_outline(part.element)
        (area, aft, _), span = planform_of(fins), max(y for _, y in outline)
        if (count := fins.count("fincount", "instancecount")) not in EFFECTIVE_FINS or not area:
            self._leave_out(
                fins, "its lift and drag: a set must have from 3 to 8 fins with some area"
            )
            return None
        shape: Tree = {"shape": "elliptical", "root_chord": part.length}
        if fins.tag == "trapezoidfinset":
            shape = {
                "root_chord": part.length,
                "tip_chord": fins.number("tipchord"),
                "sweep_length": outline[1][0],
            }
        elif fins.tag == "freeformfinset":
            self._leave_out(
                fins, "its outline: the air meets a trapezoid of its span, area and centroid"
            )
            tip = max(2.0 * area / span - part.length, 0.0)
            root = 2.0 * area / span - tip
            sweep = (3.0 * (root + tip) * aft - root * root - root * tip - tip * tip) / (
                root + 2.0 * tip
            )
            shape = {"root_chord": root, "tip_chord": tip, "sweep_length": sweep}
        edges = {"thickness": part.thickness, "cross_section": fins.word("crosssection", "square")}
        cant = math.radians(fins.signed("cant"))
        return {
            "count": count,
            "position": part.station,
            "span": span,
            **shape,
            **edges,
            "cant": cant,
        }

    def _parachutes(self, stages: list[Part], mounts: list[Mount]) -> list[Tree]:
        found, delays = (
            list[Tree](),
            [each.ejection_delay for each in mounts if each.ejection_delay is not None],
        )
        for element in (part.element for stage in stages for part in stage.walk()):
            if element.tag not in ("parachute", "streamer"):
                continue
            rule = configured(element, "deploymentconfiguration", self._configuration) or element
            event, lag = rule.word("deployevent", "ejection"), rule.number("deploydelay", 0.0)
            triggers: dict[str, Tree] = {"apogee": {}, "launch": {"trigger": "launch"}}
            triggers["altitude"] = {"height": rule.number("deployaltitude", 200.0)}
            if delays:
                triggers["ejection"] = {"trigger": "burnout", "lag": min(delays) + lag}
            if event in triggers:
                # Those that open together pull together.
                keys, area = {"lag": lag} | triggers[event], _drag_area(element)
                if twin := next(
                    (each for each in found if each == keys | {"cd_s": each["cd_s"]}), None
                ):
                    twin["cd_s"] += area
                else:
                    found.append(keys | {"cd_s": area})
            else:
                self._leave_out(element, f"its opening, which is set to '{event[:30]}'")
        if len(found := sorted(found, key=lambda each: each["cd_s"])) == 2:
            found = [
                {"name": name} | each for name, each in zip(("drogue", "main"), found, strict=True)
            ]
        return found


def _drag_area(device: Element) -> float:
    given = device.unless_automatic("cd")
    if device.tag == "parachute":
        return (0.8 if given is None else given) * 0.25 * math.pi * device.number("diameter") ** 2
    # Niskanen, "OpenRocket technical documentation", appendix C.
    length = device.number("striplength", least=1e-3)
    usual = min(0.034 * (density_of(device) + 0.025) / 0.105 * (length + 1.0) / length, 0.4)
    return (usual if given is None else given) * length * device.number("stripwidth")


def _roughness(parts: list[Part]) -> float:
    """Friction grows as its fifth root."""
    outside = [
        (p.length, _FINISHES.get(p.element.word("finish"), 60))
        for p in parts
        if p.tag in (*BODIES, *FINS)
    ]
    mean = sum(length * size**0.2 for length, size in outside) / max(
        sum(length for length, _ in outside), 1e-9
    )
    return float(1e-6 * mean**5)


def _frontal_area(part: Part) -> float:
    """Air passes through a lug that is short."""
    element = part.element
    if part.tag == "railbutton":
        return (
            element.count("instancecount")
            * element.number("outerdiameter")
            * element.number("height")
        )
    if part.tag != "launchlug" or not (radius := element.number("radius")):
        return 0.0
    bore = max(radius - part.thickness, 0.0) ** 2 * max(1.0 - 0.5 * part.length / radius, 0.0)
    return element.count("instancecount") * math.pi * (radius * radius - bore)
