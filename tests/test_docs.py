"""Runs the examples in the README and docs, each page from top to bottom in an empty folder.

A block that starts with a file's name is saved under it. A `sh` block has its `polhode`, `cc`,
`cmake` and `ctest` commands run. A `python` block is run, and a `pycon` block is also checked
against the output that it shows.
"""

import doctest
import os
import re
import shlex
from pathlib import Path

import c_code
import pytest
from support import cli

from tools.keys import FILES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"(?:^|bin/)((?:polhode|cc|cmake|ctest) .*)", re.MULTILINE)


@pytest.mark.filterwarnings("ignore::polhode.InputWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert os.path.exists(page.parent / link)
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "toml" or re.match(r"# \w+\.py\n|/\* \w+\.c ", block):
            Path(block.split()[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, {}, page.name, None, 0)
            test.globs = names
            runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
            assert runner.run(test, clear_globs=False).failed == 0
        elif language == "sh":
            for line in COMMAND.findall(block):
                program, *arguments = shlex.split(line, comments=True)
                if program == "polhode":
                    done = cli(*arguments)
                    assert done.exit_code == 0, done.stderr
                else:
                    c_code.run(program, *arguments)


def test_the_derived_files_are_current():
    for path, text in FILES.items():
        assert path.read_text(encoding="utf-8") == text(), "Run: python -m tools"
