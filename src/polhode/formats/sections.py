"""Vicon's exports of several tables in one file, each under a title and its rate."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from polhode.formats.delimited import lines_of
from polhode.formats.log_file import MAX_COLUMNS, opened
from polhode.formats.stored import File

_TITLE = re.compile(
    r'"?(Objects|Segments|Trajectories|Devices|Joints|Model Outputs|Events)"?[\s,;]*', re.IGNORECASE
)


def has_sections(file: File) -> bool:
    is_vicons = re.search(r'(?im)^"?Frame"?[,;\t]"?Sub Frame', file.text)
    return bool(is_vicons and _TITLE.fullmatch(file.text.lstrip().partition("\n")[0]))


def sections(file: File) -> Iterator[tuple[str, File]]:
    """Each as a file of its own. A frame in which nothing was seen is short, and is filled out."""
    folder = Path(file.resources.enter_context(tempfile.TemporaryDirectory()))
    paths: dict[str, Path] = {}
    with ExitStack() as writing:
        out, delimiter, width = None, ",", 0
        for number, line in lines_of(file):
            if (title := _TITLE.fullmatch(line)) and title[1].title() not in paths:
                paths[title[1].title()], width = folder / str(number), 0
                out = writing.enter_context((folder / str(number)).open("w", encoding="utf-8"))
                out.write("\n" * (number - 1) * (len(paths) == 1))
            elif header := re.match(r'(?i)"?Frame"?([,;\t])', line):
                delimiter = header[1]
                width = min(line.rstrip().rstrip(delimiter).count(delimiter), MAX_COLUMNS)
            elif line[:1].isdigit() and line.endswith("\n"):
                line = line[:-1] + delimiter * (width - line.count(delimiter)) + "\n"
            if out:
                out.write(line)
    said = {"columns": file.columns, "flag_prefix": file.flag_prefix}
    for section, path in paths.items():
        name = file.name + f", {section}" * (len(paths) > 1)
        alone = len(paths) == 1 or (file.select or "").partition(":")[0].lower() == section.lower()
        yield section, file.resources.enter_context(opened(path, name, is_member=not alone, **said))
