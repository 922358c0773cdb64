"""The table of commands."""

import gc
import signal
from typing import Annotated

import typer

import polhode
from polhode.cli.calibrate import calibrate
from polhode.cli.compare import compare
from polhode.cli.convert import convert
from polhode.cli.detect import detect
from polhode.cli.example import example
from polhode.cli.export import export
from polhode.cli.fit import fit
from polhode.cli.linearize import linearize
from polhode.cli.navigate import navigate
from polhode.cli.point import point
from polhode.cli.report import report
from polhode.cli.simulate import simulate
from polhode.cli.terminal import reporting
from polhode.cli.trim import trim
from polhode.cli.tune import tune

COMMANDS = (
    *(simulate, example, trim, linearize, tune, fit, export),
    *(convert, report, detect, calibrate, navigate, compare, point),
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command()(reporting()(command))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"polhode {polhode.__version__}")
        raise typer.Exit


@app.callback()
def _polhode(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Rigid-body motion. To start: polhode simulate figure-eight --report flight.html

    Exit status: 0 done, 1 the run failed, 2 bad input.
    """


def main() -> None:
    # Being told to stop unwinds as Ctrl-C does, which removes any half-written file.
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has SIGHUP ignored.
            signal.signal(number, signal.default_int_handler)
    gc.set_threshold(250_000)  # Imports and traces make many objects, and little garbage.
    try:
        app(prog_name="polhode")
    finally:
        gc.freeze()  # Or Python searches them all for garbage as it exits, in a tenth of a second.
