"""What may be a name in C and C++, and users' text made fit for a comment."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable

from polhode.errors import InputError

LONGEST = 63  # So many characters of a name are sure to count.

_KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
constinit continue decltype default delete do double dynamic_cast else enum explicit export extern
false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr
operator or or_eq private protected public register reinterpret_cast requires restrict return short
signed sizeof static static_assert static_cast struct switch template this thread_local throw true
try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t
xor xor_eq while
"""
# Of the compilers and the standard headers. They would replace any name.
_MACROS = re.compile(
    r"(M|FP|FLT|L?DBL|MATH|SEEK|SIZE|U?INT\w*|PTRDIFF|WCHAR|WINT)_[A-Z0-9_]+[fl]?|HUGE(_VAL.?)?"
    r"|NAN|INFINITY|MAXFLOAT|NULL|EOF|BUFSIZ|errno|std(in|out|err)|math_errhandling|signgam"
    r"|POLHODE_.*|linux|unix|i386|u?int\w*_t|size_t|_[A-Z_].*|.*__.*"
)
_MATHS = """
acos acosh asin asinh atan atan2 atanh cabs carg cbrt ceil conj copysign cos cosh drem erf erfc exp
exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb isinf isnan j0 j1
jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter
nexttoward pow pow10 remainder remquo rint round scalb scalbln scalbn significand sin sincos sinh
sqrt tan tanh tgamma trunc y0 y1 yn
"""
# The standard library's other functions and headers that a user might well think of.
_LIBRARY = """
abort abs assert bcmp bcopy bzero calloc canonicalize clock complex ctype div exit fadd fdiv
features fenv ffs fmul fpclassify free fsub getc gets index inttypes isfinite isnormal labs limits
locale main malloc math memchr memcmp memcpy memmove memset offsetof perror printf putc puts qsort
rand random realloc remove rename rewind rindex scanf select setjmp signal signbit std stdarg
stdbool stddef stdint stdio stdlib strcat strcmp strcpy string strings strlen system time
"""
KEYWORDS = frozenset(_KEYWORDS.split())
_TAKEN = frozenset(_LIBRARY.split()).union(
    x + end for x in _MATHS.split() for end in ("", "f", "l")
)
# Its families of functions for text, files, characters and complex numbers.
_FAMILIES = re.compile(
    r"v?(f|s|sn|d|as)?(print|scan)f|f(open|reopen|close|read|write|flush|seek|tell|eof|error|ileno)"
    r"|f?(get|put)(c|s|w|char|pos|line)|p(open|close)|tmp(file|nam)|setv?buf|ungetc|clearerr"
    r"|(isw?|tow?)(alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit)"
    r"|st[rp](n?(cat|cmp|cpy|dup|len|casecmp)|r?chr|c?spn|str|tok|sep|pbrk|coll|xfrm|error|ftime)"
    r"|c(a?(cos|sin|tan)h?|exp|log|log10|pow|sqrt|imag|real|proj)[fl]?|(ll|imax)abs|alloca|fork"
)
_SPELLED = str.maketrans({"²": "^2", "³": "^3", "√": "sqrt ", "−": "-", "×": "x", "\\": "/"})


def fault(name: object, is_global: bool = False) -> str | None:
    """Why it cannot name a field, or if it `is_global` a function and its files."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        return "is not a C identifier, which has only A to Z, a to z, _ and after the first 0 to 9"
    if name in KEYWORDS:
        return "is a keyword of C or C++"
    if _MACROS.fullmatch(name) or (
        is_global and (name in _TAKEN or _FAMILIES.fullmatch(name) or "_" in (name[0], name[-1]))
    ):
        return "is kept for C's compilers and standard library"
    return f"has over {LONGEST} characters, the limit" if len(name) > LONGEST else None


def checked(place: str, name: object, is_global: bool = False) -> str:
    if why := fault(name, is_global):
        raise InputError(f"{place}: {name!r:.80} {why}.\nChoose another name.")
    return str(name)


def made_of(text: str, otherwise: str) -> str:
    """An identifier that recalls some text."""
    return "_".join(re.findall("[A-Za-z0-9]+", _in_ascii(text)))[: LONGEST - 8] or otherwise


def _in_ascii(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text.translate(_SPELLED))
    return re.sub(r"[^ -~]", "?", " ".join(re.sub(r"[\u0300-\u036f]", "", plain).split()))


def commented(text: str) -> str:
    """On one line in ASCII, with nothing that opens or ends a comment, or is a trigraph."""
    return re.sub(
        r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", _in_ascii(text).replace("\\", "/")
    )


def comment(*paragraphs: str) -> list[str]:
    """Each paragraph starts a line, and one that is empty leaves a line blank."""
    lines = [line for x in paragraphs for line in textwrap.wrap(commented(x), 93) or [""]]
    if len(lines) == 1:
        return [f"/* {lines[0]} */"]
    return [f"/* {lines[0]}", *(f" * {line}".rstrip() for line in lines[1:]), " */"]


class Variables:
    """Gives out the names of one function's variables, each once."""

    def __init__(self, in_use: Iterable[str]) -> None:
        self._counts = dict.fromkeys(in_use, 1)

    def new(self, wish: str) -> str:
        stem = made_of(wish, "v").rstrip("_")
        if fault(stem) or stem in _TAKEN or re.fullmatch(r".*_next|constants\d+", stem):
            stem = f"{stem}_" if fault(f"{stem}_") is None else f"v_{stem.lower()}"
        name = stem
        while name in self._counts:
            self._counts[stem] += 1
            name = f"{stem.rstrip('_')}_{self._counts[stem]}"
        self._counts[name] = 1
        return name
