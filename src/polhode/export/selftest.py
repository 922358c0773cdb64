"""The program that replays recorded inputs through exported code, on the host or the target."""

from collections.abc import Sequence
from typing import Any

from polhode.export.c_files import CFiles, indented
from polhode.export.identifiers import comment

_ABOUT = (
    "It gives recorded inputs to {name}.c, and compares the outputs with recorded ones. They must "
    "be equal, since the code rounds alike on any IEEE processor.",
    "",
    "On a target, define POLHODE_NO_MAIN and call {name}_selftest(), which returns how many "
    "numbers differ. Define POLHODE_PRINT as a function like printf, if you have no printf. For "
    "code built with POLHODE_FUSE, define POLHODE_TOLERANCE as a share of an output's size.",
)
_TEXT = """\
{about}

#include "../{name}.h"

#include <math.h>
#include <string.h>
#ifndef POLHODE_PRINT
#include <stdio.h>
#define POLHODE_PRINT printf
#endif
#ifndef POLHODE_TOLERANCE
#define POLHODE_TOLERANCE 0
#endif

{tables}

static {real} selftest_size({real} x)
{{
    return x < 0 ? -x : x;
}}

/* Adds to a count of the numbers that differ, and names the first few. */
static void selftest_compare(int *count, const char *function, int call, const void *output,
    const {real} *recorded, size_t bytes)
{{
    const size_t length = bytes / sizeof *recorded;
    {real} allowed = 0;
    for (size_t at = 0; at < length; ++at) {{
        const {real} share = ({real})(POLHODE_TOLERANCE) * selftest_size(recorded[at]);
        allowed = share > allowed ? share : allowed;
    }}
    for (size_t at = 0; at < length; ++at) {{
        {real} found;
        memcpy(&found, (const char *)output + at * sizeof found, sizeof found);
        const int both_nan = found != found && recorded[at] != recorded[at];
        if (both_nan || found == recorded[at] || selftest_size(found - recorded[at]) <= allowed) {{
            continue;
        }}
        if (++*count <= 10) {{
            POLHODE_PRINT("%s, call %d: number %d differs\\n", function, call, (int)at);
        }}
    }}
}}

#ifdef __cplusplus
extern "C"
#endif
int {name}_selftest(void);

int {name}_selftest(void)
{{
    int count = 0;
{checks}
    POLHODE_PRINT("{name}: self-test %s\\n", count ? "FAILED" : "passed");
    return count;
}}

#ifndef POLHODE_NO_MAIN
int main(void)
{{
    return {name}_selftest() != 0;
}}
#endif
"""


class SelfTest:
    """Its checks add to the variable `count`."""

    def __init__(self, source: CFiles) -> None:
        self._source, self._tables, self._checks = source, list[str](), list[str]()

    def table(self, name: str, rows: Sequence[Any]) -> str:
        """Its name in C. Rows of no numbers get one, as their struct does."""
        name = f"{self._source.name}_recorded_{name}"
        self._tables.append("\n".join(self._source.table(name, [[*x] or [0.0] for x in rows])))
        return name

    def alias(self, function: str, arguments: Sequence[str]) -> str:
        """A name for a function that none of the test's variables can hide."""
        name = f"{function}_under_test"
        self._tables.append(f"static void (*const {name})({', '.join(arguments)}) = {function};")
        return name

    def check(self, *lines: str) -> None:
        self._checks += indented(lines)

    def each_call(self, calls: int, *lines: str) -> None:
        self.check(f"for (int call = 0; call < {calls}; ++call) {{", *indented(lines), "}")

    @staticmethod
    def compared(function: str, output: str, table: str) -> str:
        """The statement that compares a variable with the row `call`."""
        numbers = f"&{output}, {table}[call], sizeof {output}"
        return f'selftest_compare(&count, "{function}", call, {numbers});'

    def text(self) -> str:
        name = self._source.name
        return _TEXT.format(
            about="\n".join(comment(*(each.format(name=name) for each in _ABOUT))),
            name=name,
            real=self._source.real,
            tables="\n\n".join(self._tables),
            checks="\n".join(self._checks),
        )
