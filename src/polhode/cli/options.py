"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Select = Annotated[
    str | None, typer.Option(help="Which topic, segment or stream, where there are several.")
]
Columns = Annotated[
    str | None,
    typer.Option(
        help="What the columns are: all in order (t,px,py,pz,qx,qy,qz,qw) or some by name "
        '("wxyz=q0,q1,q2,q3,t[ms]=stamp").'
    ),
]
Rate = Annotated[float | None, typer.Option(help="Rows a second, for a file with no times.")]
TimesFile = Annotated[Path | None, typer.Option(help="A file with a time for each row.")]
From = Annotated[
    str | None,
    typer.Option("--from", metavar="CONVENTION", help="The log's convention, such as px4."),
]
Kind = Annotated[
    str | None, typer.Option(help="trajectory or imu, for a file that holds both.", metavar="KIND")
]

Scenario = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A TOML file, or the name of an example.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in vehicle.mass=1.4kg."),
]
Seed = Annotated[int, typer.Option(help="The seed of dispersion and noise.")]
Report = Annotated[Path | None, typer.Option(help="Write an HTML page of plots.")]
Velocity = Annotated[str | None, typer.Option(metavar="E,N,U", help="Over the ground, in m/s.")]
TurnRate = Annotated[
    str | None, typer.Option(metavar="R", help="Anticlockwise from above, in rad/s or as 10deg/s.")
]
Vary = Annotated[
    list[str], typer.Option(metavar="KEY...", help="The keys of the numbers to change.")
]
MoreKeys = Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)]  # After the first.
Bounds = Annotated[
    list[str] | None, typer.Option(metavar="KEY=[LEAST,GREATEST]", help="Bound one, in SI units.")
]
Revised = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", help="Write the scenario with the new numbers and its comments."
    ),
]
