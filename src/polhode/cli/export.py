"""polhode export"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from polhode.cli.options import Settings
from polhode.cli.settings import overrides_of
from polhode.cli.terminal import Json, print_json
from polhode.errors import InputError


def export(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write the files.")
    ],
    scenario: Annotated[
        str | None,
        typer.Argument(metavar="[SCENARIO]", help="A TOML file, or the name of an example."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Of the files, and the start of each name in them.")
    ] = None,
    precision: Annotated[str, typer.Option(help="float or double.")] = "float",
    ned: Annotated[
        bool,
        typer.Option("--ned", help="North-east-down and forward-right-down, as PX4 and ArduPilot."),
    ] = False,
    no_mission: Annotated[
        bool, typer.Option("--no-mission", help="Take the set-point as an input instead.")
    ] = False,
    groups: Annotated[
        bool, typer.Option("--groups", help="In place of a scenario: SO2, SO3, SE2, SE3 and SE23.")
    ] = False,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Write a scenario's controller, mission and estimator as C for a flight computer."""
    if groups and (scenario or ned or no_mission or settings):
        raise InputError("--groups takes no scenario, --ned, --no-mission or --set. Leave one out.")
    if groups:
        from polhode.export.groups import export_groups

        found = asdict(export_groups(output, "lie" if name is None else name, precision=precision))
    elif scenario is None:
        raise InputError("There is nothing to export. Name a scenario, or give --groups.")
    else:
        from polhode.export.scenario import export_scenario

        how: dict[str, Any] = {"axes": "ned" if ned else "enu", "mission": not no_mission}
        how |= {"precision": precision, "overrides": overrides_of(settings or ())}
        found = asdict(export_scenario(scenario, output, name, **how))
    found["files"] = [*map(str, found["files"])]
    if json:
        print_json(found)
        return
    print(f"Wrote {', '.join(found['files'])}.")
    total = sum(found["operations"].values())
    if groups:
        print(f"It has {len(found['operations'])} functions, with {total:,} operations in all.")
        return
    print(f"Call {found['name']}_step at {found['rate']:.6g} Hz. It has {total:,} operations.")
    recorded, differences = f"Over {found['recorded']:,} recorded steps", found["differences"]
    if not any(differences.values()):
        print(f"{recorded}, its outputs are the simulation's to the last bit.")
        return
    print(f"{recorded}, its outputs differ from the simulation's by at most, in SI units:")
    width = max(map(len, differences))
    print("\n".join(f"  {key:{width}}  {each:.2g}" for key, each in differences.items()))
