"""polhode tune"""

from pathlib import Path
from typing import Annotated

import typer

from polhode.cli.options import Bounds, MoreKeys, Revised, Scenario, Seed, Settings, Vary
from polhode.cli.settings import keys_of, overrides_of
from polhode.cli.terminal import FAILED, Json, print_json, progress_bar


def tune(
    scenario: Scenario,
    vary: Vary,
    more: MoreKeys = None,
    output: Revised = None,
    minimize: Annotated[
        str, typer.Option(metavar="COLUMN", help="A column of a study, or one of [metrics].")
    ] = "tracking_rmse",
    margin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND=LEAST", help="Keep gain_db, phase_deg, delay or disc, as in phase_deg=40."
        ),
    ] = None,
    bounds: Bounds = None,
    runs: Annotated[int, typer.Option(help="Tune on this many, and judge on as many more.")] = 64,
    seed: Seed = 0,
    workers: Annotated[int | None, typer.Option(help="Threads.  [default: all cores]")] = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Tune numbers such as gains for the least of a metric over dispersed runs, within [limits].

    The exit status is 1 if a limit or a margin cannot be met.
    """
    from polhode.analysis import tune
    from polhode.result import aligned
    from polhode.scenario.revision import check_destination

    if output:
        check_destination(output)
    with progress_bar("Tuning") as progress:
        found = tune.tune(
            scenario,
            keys_of(vary, more),
            minimize,
            runs,
            seed,
            bounds=overrides_of(bounds or (), "--bounds"),
            margins=overrides_of(margin or (), "--margin"),
            overrides=overrides_of(settings or ()),
            workers=workers,
            progress=progress,
        )
    if output:
        found.write(output)
    if json:
        said = {key: each for key, each in vars(found).items() if not key.startswith("_")}
        print_json(
            {"scenario": scenario, "minimize": minimize, **said, "output": output and str(output)}
        )
    else:
        print(aligned(found._numbers()))
        print(
            f"On {found.runs:,} runs that it was not tuned on:"
            if found.runs > 1
            else "Nothing in it is random. In its one run:"
        )
        print(aligned(found._figures()))
        if output:
            print(f"Wrote {Path(output)}")
    if found.unmet:
        raise typer.Exit(FAILED)
