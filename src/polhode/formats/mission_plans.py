"""MAVLink missions: QGroundControl's .plan, and Mission Planner's .waypoints ("QGC WPL").

See mavlink.io/en/file_formats, and MAV_CMD in mavlink.io/en/messages/common.html.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from polhode.errors import InputError
from polhode.formats.stored import File
from polhode.formats.text import decode

MAX_BYTES, MAX_ITEMS = 32 << 20, 100_000

WAYPOINT, LOITER_TIME, RETURN, LAND, TAKEOFF, SPLINE, DELAY = 16, 19, 20, 21, 22, 82, 93
YAW, JUMP, SPEED = 115, 177, 178
_FLOWN = (WAYPOINT, LOITER_TIME, RETURN, LAND, TAKEOFF, SPLINE, DELAY, YAW, JUMP, SPEED)
# Those of cameras, gimbals, servos and relays, and those that only hold up such commands.
_PASSIVE = {
    *(112, 114, 181, 182, 183, 184, 187, 189, 196, 197, 200, 202, 203, 204, 205, 206, 211, 214),
    *(220, 530, 531, 532, 1000, 1001, 2000, 2001, 2003, 2500, 2501),
}
REGIONS_OF_INTEREST = (80, 195, 198, 201)
_NAMES = {
    17: "LOITER_UNLIM", 18: "LOITER_TURNS", 31: "LOITER_TO_ALT", 84: "VTOL_TAKEOFF",
    85: "VTOL_LAND", 92: "GUIDED_ENABLE", 94: "PAYLOAD_PLACE", 179: "DO_SET_HOME",
    208: "DO_PARACHUTE", 3000: "DO_VTOL_TRANSITION",
}  # fmt: skip
ABOVE_SEA, ABOVE_HOME, ABOVE_TERRAIN = (0, 5), (3, 6), (10, 11)
_PX4 = 12


class Item(NamedTuple):
    place: str  # In its file.
    number: int  # By which a jump names it.
    command: int
    frame: int
    parameters: tuple[float, ...]  # Four, then latitude, longitude and altitude. NaN is none.


class MissionPlan(NamedTuple):
    home: tuple[float, float, float] | None
    speed: float | None  # A multirotor's, unless a command changes it.
    has_yaws: bool  # PX4 flies a waypoint's yaw, and ArduPilot does not.
    items: tuple[Item, ...]  # As they are flown, with jumps followed and passive ones left out.


def read_plan(file: File) -> MissionPlan:
    if file.length > MAX_BYTES:
        raise file.refuse(f"it is over {MAX_BYTES >> 20} MB, the limit. Is it a mission?")
    text = decode(file.path.read_bytes())
    plan = _of_json(file, text) if text.lstrip().startswith("{") else _of_table(file, text)
    if plan.home and not (abs(plan.home[0]) <= 90.0 and abs(plan.home[1]) <= 360.0):
        raise file.refuse(f"its home, {plan.home}, is no place on the Earth. Set it again.")
    for item in plan.items:
        if item.command not in (*_FLOWN, *_PASSIVE, *REGIONS_OF_INTEREST):
            name = f" ({_NAMES[item.command]})" if item.command in _NAMES else ""
            raise InputError(
                f"{item.place}: command {item.command}{name} is not one that is flown.\nRemove it, "
                "or use takeoff, waypoint, timed loiter, delay, yaw, speed, jump, return or land."
            )
    flown = tuple(each for each in _followed(plan.items) if each.command not in _PASSIVE)
    return plan._replace(home=plan.home if plan.home and any(plan.home[:2]) else None, items=flown)


def _followed(items: tuple[Item, ...]) -> Iterator[Item]:
    numbers = {item.number: index for index, item in enumerate(items)}
    at, jumped = 0, [0] * len(items)
    for _ in range(MAX_ITEMS):
        if at == len(items):
            return
        if (item := items[at]).command != JUMP:
            yield item
            at += 1
            continue
        target, repeats = item.parameters[:2]
        if target not in numbers or not repeats >= 0.0:
            cause = "is to no item" if target not in numbers else "repeats for ever"
            raise InputError(f"{item.place}: the jump {cause}.\nGive an item and a count.")
        jumped[at] += 1
        at = numbers[int(target)] if jumped[at] <= repeats else at + 1
    raise InputError(f"{items[at - 1].place}: over {MAX_ITEMS:,} items would be flown, the limit.")


def _item(place: str, number: Any, command: Any, frame: Any, parameters: Any) -> Item:
    try:
        numbers = tuple(math.nan if each is None else float(each) for each in parameters)
        if len(numbers) != 7 or any(map(math.isinf, numbers)):
            raise ValueError(parameters)
        return Item(place, int(number), int(command), int(frame), numbers)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"{place}: it is not a frame, a command and seven numbers.\nSave the mission again."
        ) from None


def _of_json(file: File, text: str) -> MissionPlan:
    try:
        tree = json.loads(text)
    except RecursionError:
        raise file.refuse("it is nested far deeper than any plan. Check the file.") from None
    except json.JSONDecodeError as error:
        raise file.refuse(
            f"this is not valid JSON ({error.msg}). Correct it.", error.lineno
        ) from None
    with file.through_library("a QGroundControl plan", "Save it again."):
        mission = tree.get("mission", tree)
        home, speed = mission.get("plannedHomePosition"), mission.get("hoverSpeed")
        return MissionPlan(
            home and (float(home[0]), float(home[1]), float(home[2] or 0.0)),
            float(speed) if speed and speed > 0.0 else None,
            mission.get("firmwareType") == _PX4,
            tuple(_json_items(f"{file.name}, mission.items", mission["items"])),
        )


def _json_items(key: str, entries: Any) -> Iterator[Item]:
    for index, entry in enumerate(entries):
        place = f"{key}[{index}]"
        if entry.get("type", "SimpleItem") == "SimpleItem":
            numbers = [*entry.get("params", ()), *entry.get("coordinate", ())]
            number = entry.get("doJumpId", -1)
            yield _item(place, number, entry.get("command"), entry.get("frame"), numbers)
        elif lines := entry.get("TransectStyleComplexItem", {}).get("Items"):
            yield from _json_items(f"{place}.TransectStyleComplexItem.Items", lines)
        else:
            raise InputError(
                f"{place}: the file does not hold the waypoints of this "
                f"{str(entry.get('complexItemType'))[:40]}.\nReplace it by waypoints or a survey, "
                "or save it with a newer QGroundControl."
            )


def _of_table(file: File, text: str) -> MissionPlan:
    header = re.search(r"(?im)^\W*QGC\s+WPL\s+(\d+).*$", text)
    if header is None:
        raise file.refuse("it is no .plan, and has no line 'QGC WPL 110'. Give a mission.")
    items = []
    first = text.count("\n", 0, header.end()) + 1
    for number, line in enumerate(text[header.end() :].splitlines(), first):
        if not re.search(r"\d", line) or line.lstrip().startswith("#"):
            continue
        has_commas = not re.search(r"[\t;]|\d +-?\d", line)  # Between its numbers, not in them.
        words = re.split(
            r"[\s;,]+" if has_commas else r"[\s;]+", line.replace('"', "").strip("\t ;,")
        )
        words = [word.rstrip(",").replace(",", ".") for word in words]
        if len(words) != 12:
            raise file.refuse(
                f"it has {len(words)} numbers, and an item has 12. Correct it.", number
            )
        place = f"{file.name}, line {number}"
        items.append(_item(place, words[0], words[3], words[2], words[4:11]))
    if header[1] != "110" or not items or items[0].number != 0:
        return MissionPlan(None, None, False, tuple(items))
    latitude, longitude, altitude = items[0].parameters[4:]
    return MissionPlan((latitude, longitude, altitude), None, False, tuple(items[1:]))
