"""Reads what `polhode point` is to follow: from a FERS scenario, a small TOML file, or a log."""

import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from polhode.errors import InputError, choice
from polhode.formats.fers import motion, rotation, writer
from polhode.formats.fers.document import FersScenario
from polhode.formats.log_file import opened
from polhode.formats.platforms import Pointing, built, chosen
from polhode.formats.reader import read_trajectory
from polhode.formats.registry import format_of
from polhode.formats.stored import File
from polhode.logs.trajectory import Trajectory
from polhode.pointing import Tracking


class PointingOptions(NamedTuple):
    """What the user has said of the file. None is for what they have not."""

    platform: str | None
    target: str | None
    site: dict[str, Any]  # As `Tracking` takes it, or empty.
    duration: float | None
    short_way: bool
    angles: str | None  # What those of a FERS scenario are.
    reading: dict[str, Any]  # The options of `read_trajectory`.


def read_pointing(name: str, options: PointingOptions, resources: ExitStack) -> Pointing:
    """A FERS scenario stays open among the `resources`, to be written back."""
    angles = options.angles and choice("--fers-angles:", options.angles, rotation.ANGLES)
    file = resources.enter_context(opened(name)) if os.path.isfile(name) else None
    if options.site:
        return from_a_site(name, read_trajectory(name, **options.reading), options)
    if file and file.text.lstrip().startswith("<") and format_of(file) not in ("gpx", "aem"):
        return _of_fers(FersScenario(file), options._replace(angles=angles))
    if file and _is_a_log(file):
        raise InputError(
            f"{name} is a log, so it needs a place to look from. Give --site E,N,U or "
            "--site-geodetic LAT,LON,ALT."
        )
    for option, given in (("--fers-angles", angles), ("--target", options.target)):
        if given:
            raise InputError(f"{name} is no FERS scenario. Leave out {option}.")
    from polhode.formats import pointing_toml  # Only it needs pydantic.

    return pointing_toml.read(name, options.platform, options.short_way)


def _is_a_log(file: File) -> bool:
    is_table = re.search(r"(?i)\.(csv|tsv|tum|kitti)(\.gz)?$", file.name)
    return bool(is_table) or (not file.name.endswith(".toml") and format_of(file) != "csv")


def from_a_site(name: str, target: Trajectory, options: PointingOptions) -> Pointing:
    if target.runs is not None:
        raise InputError(f"{name} holds {target.runs} runs. Write one alone, with --replay.")
    kind = "linear" if target.velocity is None else "cubic"
    path = built(name, Tracking, target=target, interpolation=kind, **options.site)
    start, end = path._span
    stem = Path(name).stem
    return Pointing(options.platform or stem, path, start, end - start, target=stem)


def _of_fers(scenario: FersScenario, options: PointingOptions) -> Pointing:
    platforms, path = dict(scenario.platforms), None
    if options.target is not None:
        target = platforms.pop(chosen(scenario.file.name, platforms, options.target)[0])
        if not platforms or (options.platform or "").lower() == target.name.lower():
            raise scenario.file.refuse(f"'{target.name}' cannot look at itself. Name another.")
    platform = chosen(scenario.file.name, platforms, options.platform)[1]
    if options.target is None:
        path = rotation.read(scenario, platform, options.short_way, options.angles)
    duration = next((x for x in (options.duration, scenario.duration) if x and x > 0.0), 1.0)
    path = path or motion.tracking(scenario, platform, target, min(duration, 1e12))

    def back(file: Any, **motion: Any) -> None:
        if options.target is not None:  # Or its own angles were read, which has said this.
            rotation.doubt_age(scenario, options.angles)
        writer.write_back(file, scenario=scenario, platform=platform, kind=options.angles, **motion)

    return Pointing(platform.name, path, scenario.start, scenario.duration, write_back=back)
