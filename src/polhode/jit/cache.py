"""Keeps machine code on disk, under a hash of everything that it was made from.

The hash covers the traced program itself, not the files that it came from, so no edit anywhere
can leave an entry stale. The cache only saves time: every failure here means compiling again.
"""

import contextlib
import functools
import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import ParamSpec, TypeVar

import platformdirs

P = ParamSpec("P")
T = TypeVar("T")

_DIGEST_BYTES = hashlib.sha256().digest_size
_LONG = 250_000  # Characters of a recipe. Compiling takes about a second for each million.

_waiting: ContextVar[list[str] | None] = ContextVar("waiting", default=None)


def folder() -> Path:
    return Path(os.environ.get("POLHODE_CACHE") or platformdirs.user_cache_dir("polhode"))


def announcing(function: Callable[P, T]) -> Callable[P, T]:
    """In each call of the function, the first long compilation is announced before it starts.

    The notice is logged, so it goes to standard error unless logging is set up otherwise.
    """

    @functools.wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        token = _waiting.set([function.__name__])
        try:
            return function(*arguments, **options)
        finally:
            _waiting.reset(token)

    return call


def cached(recipe: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returned for this recipe before, in any process, or else what it returns now."""
    key = hashlib.sha256(recipe.encode()).hexdigest()
    path = folder() / f"{key}.code"

    def seal(code: bytes) -> bytes:
        return hashlib.sha256(key.encode() + code).digest()

    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        if entry[:_DIGEST_BYTES] == seal(code := entry[_DIGEST_BYTES:]):
            return code
    if len(recipe) > _LONG and (waiting := _waiting.get()):
        logging.getLogger("polhode").warning(
            "%s is compiling its filter for this processor, which can take up to a minute. "
            "The code is kept in %s for later calls.",
            waiting.pop(),
            path.parent,
        )
    code = make()
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            draft.write_bytes(seal(code) + code)
            draft.replace(path)
    return code
