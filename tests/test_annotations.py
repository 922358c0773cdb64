"""From Python 3.14 an annotation is evaluated late, when its class's names hide the module's."""

import ast
from pathlib import Path

import polhode


def test_no_fields_annotation_uses_a_name_that_its_class_defines():
    hidden = []
    for path in Path(polhode.__file__).parent.rglob("*.py"):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        for body in (node.body for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
            fields = [each for each in body if isinstance(each, ast.AnnAssign)]
            own = {each.name for each in body if isinstance(each, ast.FunctionDef)}
            own |= {each.target.id for each in fields if each.value}
            for nodes in ([*ast.walk(each.annotation)] for each in fields):
                used = {each.id for each in nodes if isinstance(each, ast.Name)}
                used -= {each.arg for each in nodes if isinstance(each, ast.arg)}
                hidden += [f"{path.name}: {name}" for name in used & own]
    assert hidden == []
