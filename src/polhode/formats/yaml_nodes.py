"""YAML as nodes, which know their places in the text."""

from typing import Any

from polhode.errors import InputError


def composed(name: object, text: str, loader: str, deepest: int, remedy: str) -> Any:
    """None for an empty text. `loader` names one of PyYAML's, and `remedy` is for bad syntax."""
    import yaml

    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > deepest:
                raise InputError(f"{name}: it is nested over {deepest} deep, the limit.")
        return yaml.compose(text, getattr(yaml, loader))
    except yaml.YAMLError as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        raise InputError(
            f"{name}{f', line {mark.line + 1}' if mark else ''}: this is not valid YAML "
            f"({getattr(error, 'problem', 'it is not text')}).\n{remedy}"
        ) from None
