"""polhode linearize"""

from pathlib import Path
from typing import Annotated, Any

import typer

from polhode.cli.options import Report, Scenario, Seed, Settings, TurnRate, Velocity
from polhode.cli.settings import overrides_of
from polhode.cli.terminal import FAILED, Json, check_page, print_json, require_distinct
from polhode.cli.trim import trimmed
from polhode.errors import warn


def linearize(
    scenario: Scenario,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the model as .npz or .mat.")
    ] = None,
    report: Report = None,
    velocity: Velocity = None,
    turn_rate: TurnRate = None,
    sample_time: Annotated[float | None, typer.Option(help="Make the model discrete.")] = None,
    runs: Annotated[int | None, typer.Option(help="Also take so many dispersed runs.")] = None,
    seed: Seed = 0,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Give the linear model at a trim with its modes, and the margins of any controller.

    With no --velocity or --turn-rate, the trim is at the start's velocity. The exit status is 1 if
    the closed loop is unstable in any run.
    """
    import numpy as np

    from polhode.analysis import linear_model, linearize, margins
    from polhode.analysis.gains import gains
    from polhode.analysis.operating_point import STRAIGHT, plant_for, trim_of_start
    from polhode.analysis.wording import modes_in_words, numbers
    from polhode.result import aligned
    from polhode.scenario.source import load
    from polhode.scenario.tables.control import Geometric

    require_distinct(scenario, output, report)
    if output:
        linear_model.check_destination(output)
    if report:
        check_page(report)
    source: Any = load(scenario, overrides_of(settings or ()))
    control, models, loops, points = source.scenario.control, [], [], []
    for count in (None, runs) if runs is not None else (None,):
        if velocity is None and turn_rate is None:
            point = trim_of_start(plant_for(None, source, count, seed, None))
        else:
            point = trimmed(source, velocity, turn_rate, runs=count, seed=seed)
        is_closed = control.FOLLOWS_MISSION and np.all(np.abs(point.turn_rate) <= STRAIGHT)
        points.append(point)
        models.append(linearize.linearize(source, point, sample_time=sample_time))
        loops.append(margins.margins(source, point) if is_closed else None)
    if control.FOLLOWS_MISSION and not is_closed:
        warn("in a turn the loop changes with time, so there are no margins.")
    flown = gains(source) if isinstance(control, Geometric) or control.IS_AUTOPILOT else {}
    model, at = models[0], points[0]._summary()
    if output:
        models[-1].save(output)
    if report:
        from polhode.report.linear import linear_page

        pairs: Any = ((each[0], each[1] if runs else None) for each in (models, loops))
        linear_page(Path(scenario).name, next(pairs), next(pairs), points[0]._facts(), flown).write(
            report
        )
    if json:
        names = {
            key: getattr(model, key)
            for key in ("states", "inputs", "outputs", *"ABCD", "sample_time")
        }
        files = {"output": output and str(output), "report": report and str(report)}
        loop = {"margins": _margins(loops[0]), "stable": loops[0] and loops[0].stable}
        spread = {"runs": runs, "margins_of_runs": _margins(loops[-1])} if runs else {}
        said = {"scenario": scenario, "trim": at, **names, "modes": [*map(_mode, model.modes())]}
        print_json({**said, **loop, **spread, "gains": flown, **files})
    else:
        print(f"Trim\n{aligned(points[0]._facts())}")
        print(f"\nModes of the vehicle\n{aligned(modes_in_words(model.modes()))}")
        if flown:
            print(f"\nGains\n{aligned({key: numbers(each) for key, each in flown.items()})}")
        for each in filter(None, loops):
            print(f"\n{each!r}")
        for path in filter(None, (output, report)):
            print(f"Wrote {path}")
    if not all(np.all(each.stable) for each in filter(None, loops)):
        raise typer.Exit(FAILED)


def _mode(mode: Any) -> dict[str, Any]:
    found = {key: getattr(mode, key) for key in ("frequency", "damping", "states", "name")}
    return found | {"eigenvalue": [mode.eigenvalue.real, mode.eigenvalue.imag]}


def _margins(found: Any) -> Any:
    return found and {
        name: {key: x for key, x in vars(each).items() if not key.startswith("_")}
        for name, each in found.items()
    }
