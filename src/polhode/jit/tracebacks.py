"""Says where in a user's code something went wrong, and why."""

import linecache
import sysconfig
import traceback
from pathlib import Path

from polhode.jit.tracing import Untraceable

_LIBRARIES = (str(Path(__file__).parents[1]), "<frozen", sysconfig.get_path("stdlib"))


def is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES) or "-packages" in file


def at_line(file: str, line: int, function: str, message: str) -> str:
    """The line itself goes between the message's cause and its remedy."""
    cause, _, remedy = message.partition("\n")
    text = linecache.getline(file, line).strip()
    return f"{file}, line {line}, in {function}: {cause}\n" + f"    {text}\n" * bool(text) + remedy


def at_their_line(error: BaseException, file: str | None = None) -> str:
    """The innermost line in `file` or outside all libraries, and the cause."""
    if isinstance(error, SyntaxError):
        return (
            f"{error.filename}, line {error.lineno}: {error.msg}.\n    {(error.text or '').strip()}"
        )
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename == file or not is_library(frame.filename)
    ]
    if not frames:
        return _cause(error)
    where, cause = frames[-1], _cause(error)
    if (where.line or "").startswith(("raise ", "assert ")) and where.name != "<module>":
        cause = cause.partition("\n")[0] + (
            "\nEvery side of an `if` is compiled, and compiled code cannot raise. Return NaN "
            "there, which ends that run as diverged."
        )
    return at_line(where.filename, where.lineno or 0, where.name, cause)


def _cause(error: BaseException) -> str:
    text = str(error).replace("'Symbol'", "'float'")
    if isinstance(error, Untraceable):
        return text
    if isinstance(error.__cause__, Untraceable) or "ufunc" in text or "ndarray" in text:
        return (
            "NumPy cannot be compiled.\nUse ph.math, and the methods of Vec3 and Quat. Give a "
            "matrix as one of the function's parameters."
        )
    return f"{type(error).__name__}: {text}.\nCorrect that line."
