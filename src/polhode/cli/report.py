"""polhode report"""

from pathlib import Path
from typing import Annotated

import typer

from polhode.cli.logs import describe, kinds_wanted, summary
from polhode.cli.options import Columns, From, Kind, Rate, Select, TimesFile
from polhode.cli.terminal import Json, check_page, print_json, require_distinct
from polhode.errors import InputError, warn


def report(
    source: Annotated[
        Path, typer.Argument(metavar="LOG", help="A log in any format, or a study's folder.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The page to write.  [default: LOG's name, .html]"),
    ] = None,
    format: Annotated[str | None, typer.Option(help="The format of LOG.")] = None,
    given: From = None,
    kind: Kind = None,
    select: Select = None,
    columns: Columns = None,
    rate: Rate = None,
    times: TimesFile = None,
    json: Json = False,
) -> None:
    """Draw a log on a page, with its gaps and clipping marked."""
    from polhode.formats.reader import reading
    from polhode.report.logs import log_page

    output = output or Path(Path(source.name.removesuffix(".gz")).stem + ".html")
    require_distinct(source, output)
    check_page(output)
    if (source / "_study.json").is_file():
        from polhode.cli.study import present
        from polhode.studies.result import read_study

        study = read_study(source)
        present(study._folder.about.get("name", source.name), study, output, None, json)
        return
    logs, refusals = [], []
    with reading(
        source,
        format=format,
        select=select,
        columns=columns,
        rate=rate,
        times=times,
        convention=given,
    ) as reader:
        for each in kinds_wanted(reader, kind):
            try:
                logs.append(reader.read(each))
            except InputError as error:
                refusals.append(error)
    if not logs:
        raise refusals[0]
    for refusal in refusals:
        warn(f"The page leaves out a part of {refusal}")
    log_page(source.name, *logs).write(output)
    if json:
        print_json({"logs": list(map(summary, logs)), "output": str(output)})
    else:
        print(*map(describe, logs), f"Wrote {output}", sep="\n")
