"""Writes an export into a folder, where it replaces only what it finds as polhode left it."""

import hashlib
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polhode.errors import InputError, counted, listed
from polhode.export.c_files import CFiles
from polhode.formats.atomic import replacing
from polhode.result import Result

_SEAL = "Written by polhode, which replaces this file only if it is unchanged:"
_LARGEST = 1 << 28  # Bytes. No file of ours is as large.

# It is the same for every export, so that several can share a folder.
_CMAKE = """\
# For each export NAME in this folder:
#   polhode_NAME           the static library, to link into firmware
#   polhode_NAME_module    libNAME.so, for a scenario's control.library
#   polhode_NAME_selftest  a program, or when cross-compiling a library with NAME_selftest()
cmake_minimum_required(VERSION 3.13)
project(polhode_export C)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
option(POLHODE_FUSE "Fuse products with sums: faster, but the last bits differ" OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS ON)
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    if(POLHODE_FUSE)
        add_compile_options(-ffp-contract=fast -DPOLHODE_FUSE -DPOLHODE_TOLERANCE=1e-3)
    else()
        add_compile_options(-ffp-contract=off)
    endif()
    add_compile_options(-fno-math-errno -ffunction-sections -fdata-sections)
    link_libraries(m)
endif()
enable_testing()

file(GLOB selftests CONFIGURE_DEPENDS test/*_selftest.c)
foreach(selftest IN LISTS selftests)
    get_filename_component(name "${selftest}" NAME)
    string(REGEX REPLACE "_selftest[.]c$" "" name "${name}")
    set(target polhode_${name})

    add_library(${target} STATIC ${name}.c)
    target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}")
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})

    if(CMAKE_CROSSCOMPILING)
        add_library(${target}_selftest STATIC "${selftest}")
        target_compile_definitions(${target}_selftest PRIVATE POLHODE_NO_MAIN)
    else()
        add_library(${target}_module MODULE ${name}.c)
        set_target_properties(${target}_module PROPERTIES OUTPUT_NAME ${name})
        add_executable(${target}_selftest "${selftest}")
        add_test(NAME ${name} COMMAND ${target}_selftest)
    endif()
    target_link_libraries(${target}_selftest ${target})
endforeach()
"""


@dataclass(frozen=True, repr=False)
class Exported(Result):
    """What `export_c` wrote.

    Attributes:
        files: The source, the header, the self-test and the CMake file.
        operations: By the name of each C function, its arithmetic and comparisons, on all sides
            of each `if`.
    """

    files: tuple[Path, ...]
    operations: dict[str, int]

    def _headline(self) -> str:
        total = counted(sum(self.operations.values()), "operation")
        return f"{counted(len(self.operations), 'function')} of {total}"

    def _facts(self) -> dict[str, str]:
        return {"Files": ", ".join(map(str, self.files)), "Functions": listed(self.operations, 12)}


class Destination:
    """Making one refuses a folder that cannot be written, before time is spent on the code."""

    def __init__(self, folder: Any, source: CFiles) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise InputError(f"{source.place}: the folder must be a path, not {folder!r:.40}.")
        names = f"{source.name}.c", f"{source.name}.h", f"test/{source.name}_selftest.c"
        self._source, self._paths = source, [Path(folder, x) for x in (*names, "CMakeLists.txt")]
        self._check()

    def _check(self) -> None:
        for above in self._paths[2].parents:
            if os.path.lexists(above) and not above.is_dir():
                raise InputError(f"{above} is a file, where a folder is needed.\nChoose another.")
        if faults := [f"{path} {why}." for path in self._paths if (why := _is_not_ours(path))]:
            remedy = "Nothing was written. Move what you want to keep, or choose another folder."
            raise InputError("\n".join([*faults, remedy]))

    def write(self, selftest: str) -> Exported:
        """No file takes its place until all are written."""
        texts = self._source.code(), self._source.header(), selftest, _CMAKE
        self._check()
        self._paths[2].parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            for path, text in zip(self._paths, texts, strict=True):
                file = stack.enter_context(replacing(path))
                file.write(_seal(path, content := text.encode("ascii")) + b"\n" + content)
                file.flush()
        return Exported(tuple(self._paths), dict(self._source.operations))


def _seal(path: Path, content: bytes) -> bytes:
    """A file's first line."""
    line = f"{_SEAL} {hashlib.sha256(content).hexdigest()[:16]}"
    return (f"# {line}" if path.suffix == ".txt" else f"/* {line} */").encode()


def _is_not_ours(path: Path) -> str | None:
    if not os.path.lexists(path):
        return None
    if path.is_file() and path.stat().st_size < _LARGEST:
        first, _, content = path.read_bytes().replace(b"\r\n", b"\n").partition(b"\n")
        if first == _seal(path, content):
            return None
        if _SEAL.encode() in first:
            return "has been edited since it was exported"
    return "was not written by polhode"
