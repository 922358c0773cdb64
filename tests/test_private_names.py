"""Another library's private names may go in any release of it, so the source uses none."""

import ast
import re
from pathlib import Path

import polhode

PACKAGE = Path(polhode.__file__).parent
DOCUMENTED = {"_getframe", "_replace", "_asdict", "_fields", "_make"}  # Of sys, and named tuples.


def test_every_private_attribute_that_is_read_is_defined_here():
    read, defined = set(), set()
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute):
                (defined if isinstance(node.ctx, ast.Store) else read).add(node.attr)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                defined.add(node.id)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                defined.add(node.name)
    assert {name for name in read - defined if re.match("_[^_]", name)} <= DOCUMENTED


def test_the_pages_scripts_use_no_private_property():
    for path in (*PACKAGE.rglob("*.js"), *PACKAGE.rglob("*.html")):
        assert re.findall(r"\._\w+", path.read_text(encoding="utf-8")) == [], path.name
