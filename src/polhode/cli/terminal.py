"""What all commands share: results on standard output, and all else on standard error."""

import json
import math
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from polhode.errors import InputError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_QUIET_SECONDS = 0.3


def _stop(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    raise typer.Exit(status)


@contextmanager
def reporting() -> Iterator[None]:
    """Turn warnings and expected failures into plain messages and exit statuses."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)
        try:
            yield
        except InputError as error:
            _stop(BAD_INPUT, str(error))
        except BrokenPipeError:
            raise  # The reader has gone, as `head` does. Typer ends quietly.
        except OSError as error:
            _stop(FAILED, f"{error.filename or 'polhode'}: {error.strerror or error}.")
        except MemoryError:
            _stop(FAILED, "Memory ran out. Close other programs, or ask for less.")
        except KeyboardInterrupt:
            _stop(INTERRUPTED, "Stopped.")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """A function of the fraction done that shows a bar on a terminal once the work proves long."""
    began = time.monotonic()
    shown: list[tuple[Any, Any]] = []

    def update(fraction: float) -> None:
        if not shown and time.monotonic() - began > _QUIET_SECONDS and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            shown.append((bar, bar.add_task(label, total=1.0)))
        for bar, task in shown:
            bar.update(task, completed=fraction)

    with ExitStack() as stack:
        yield update


def print_json(result: Mapping[str, Any]) -> None:
    """Print strict JSON, which has null where a number is not finite."""

    def strict(item: Any) -> Any:
        item = item.tolist() if hasattr(item, "tolist") else item
        if isinstance(item, Mapping):
            return {key: strict(entry) for key, entry in item.items()}
        if isinstance(item, list | tuple):
            return [strict(entry) for entry in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    print(json.dumps(strict(result), indent=2))


def check_page(path: Path) -> None:
    from polhode.report.pages import check_destination

    check_destination(path)


def require_distinct(*paths: str | Path | None) -> None:
    """Refuse to write one of a command's files over another."""
    seen = set()
    for path in filter(None, paths):
        if (real := os.path.realpath(path)) in seen:
            raise InputError(f"{path} is named twice, and would be overwritten. Change one name.")
        seen.add(real)
