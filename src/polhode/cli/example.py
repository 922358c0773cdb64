"""polhode example"""

from pathlib import Path
from typing import Annotated

import typer

from polhode.cli.terminal import Json, print_json
from polhode.errors import InputError, suggestion
from polhode.examples import COMMANDS, examples
from polhode.formats.atomic import replacing


def example(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Which example.")] = None,
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="FILE",
            help="In its place: Peng's .yaml, an .ork design, or a .plan or .waypoints mission.",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write it to this new file.")
    ] = None,
    json: Json = False,
) -> None:
    """List the bundled scenarios, or print one to edit, or another program's as TOML."""
    texts = {each: text for command in COMMANDS for each, text in examples(command).items()}
    if source is not None:
        from polhode.scenario.revision import imported

        if name is not None:
            raise InputError("Give an example's name or --from, not both.")
        folder = (output or Path("here")).absolute().parent
        _give(source, imported(source, folder), "simulate", output, json)
        return
    if name is None:
        if output:
            raise InputError(f"Name the example to write. {suggestion('', texts)}")
        _list({each: text.splitlines()[0].lstrip("# ") for each, text in texts.items()}, json)
        return
    if (text := texts.get(name.lower())) is None:
        raise InputError(f"There is no example '{name}'. {suggestion(name, texts)}")
    _give(name.lower(), text, _command(name.lower()), output, json)


def _give(name: str, text: str, command: str, output: Path | None, json: bool) -> None:
    if output:
        if output.exists():
            raise InputError(f"{output} exists, and may hold your edits. Choose a new name.")
        with replacing(output) as file:
            file.write(text.encode())
    if json:
        print_json({"name": name, "scenario": text, "output": output and str(output)})
    elif output:
        print(f"Wrote {output}. Run it with: polhode {command} {output}")
    else:
        print(text, end="")


def _command(name: str) -> str:
    return next(command for command in COMMANDS if name in examples(command))


def _list(descriptions: dict[str, str], json: bool) -> None:
    if json:
        print_json(
            {
                "examples": [
                    {"name": n, "command": _command(n), "description": d}
                    for n, d in descriptions.items()
                ]
            }
        )
        return
    for name, description in descriptions.items():
        print(f"{name:<{max(map(len, descriptions))}}  {_command(name):<8}  {description}")
    print("\nRun one with its command, or copy it with `polhode example NAME -o FILE`.")
