"""polhode convert"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from polhode.cli.logs import describe, kinds_wanted, summary
from polhode.cli.options import Columns, From, Kind, Rate, Select, TimesFile
from polhode.cli.terminal import Json, print_json, progress_bar, require_distinct
from polhode.errors import InputError


def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A log in any format.")],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="The file to write.")],
    format: Annotated[
        str | None,
        typer.Option(
            help="The format of OUT: csv, parquet, tum, kitti, euroc, aem, mcap or fers. One that "
            "OUT cannot have is taken for that of IN."
        ),
    ] = None,
    input_format: Annotated[str | None, typer.Option(help="The format of IN.")] = None,
    given: From = None,
    wanted: Annotated[
        str | None,
        typer.Option("--to", metavar="CONVENTION", help="The convention of OUT.  [default: ours]"),
    ] = None,
    kind: Kind = None,
    select: Select = None,
    columns: Columns = None,
    rate: Rate = None,
    times: TimesFile = None,
    json: Json = False,
) -> None:
    """Rewrite a log in another format or convention."""
    from polhode.formats.reader import reading
    from polhode.formats.registry import format_named
    from polhode.formats.writers import (
        OWN_FRAMES,
        WRITABLE,
        format_by_suffix,
        format_for,
        writer_for,
    )
    from polhode.frames.presets import convention

    require_distinct(source, target, times)
    if format and not input_format:
        format = format_named(format)
        named = (None, format, *["csv"] * (format not in OWN_FRAMES))
        if format not in WRITABLE or format_by_suffix(target) not in named:
            format, input_format = None, format
    write = writer_for(target, format := format_for(target, format))
    other_convention = None if wanted is None else convention(wanted)
    if other_convention and format in OWN_FRAMES:
        raise InputError(f"{target}: that format has its own convention. Leave out --to.")
    with reading(
        source,
        format=input_format,
        select=select,
        columns=columns,
        rate=rate,
        times=times,
        convention=given,
    ) as reader:
        first, *others = kinds_wanted(reader, kind)
        if other_convention:
            from polhode.conventions.files import rewrite

            rows = rewrite(reader, first, other_convention, target, format)
            if fixed := {"tum": "xyzw", "aem": "xyzw", "euroc": "wxyz"}.get(format):
                other_convention = replace(other_convention, order=fixed)
            if json:
                print_json(
                    {"rows": rows, "convention": vars(other_convention), "output": str(target)}
                )
            else:
                print(f"Wrote {rows:,} rows to {target}: {other_convention}")
            return
        log = reader.read(first, last=True)
    with progress_bar("Writing") as progress:
        write(log, progress)
    for other in others:
        print(f"{source} also holds {other} data: add --kind {other} for that.", file=sys.stderr)
    if json:
        print_json({**summary(log), "output": str(target)})
    else:
        print(f"{describe(log)}\nWrote {target}")
