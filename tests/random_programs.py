"""Random kernels, made of all that can be traced."""

import math
import operator
import random
from dataclasses import replace

import numpy as np

from polhode import jit
from polhode.algebra import elementary, exponential
from polhode.algebra.vector import Vec3, norm
from polhode.jit import Lookup, Table, branches, rarely, repeat, select, value
from polhode.jit.tracing import Symbol
from polhode.jit.words import to_word

AWKWARD = [0.0, -0.0, 1.0, -1e-17, 2.5, -3.0, 5e-324, 1e200, math.inf, -math.inf, math.nan]
LOW = 2**32 - 1


@value
class Given:
    gains: tuple[float, ...]
    every: int
    shared: Table | None
    own: Table | None


@value
class Registers:
    """Each statement writes one of them. In a scan's state, `flags` are real and `words` small."""

    reals: tuple[float, ...]
    counts: tuple[int, ...]
    flags: tuple[bool, ...]
    words: tuple[int, ...]


def divide(a, b):
    if isinstance(a, Symbol) or isinstance(b, Symbol):
        return a / b
    with np.errstate(all="ignore"):
        return float(np.float64(a) / b)


def not_nan(x):
    """For where the sign or the integer that a NaN gives depends on the processor."""
    return select(x == x, x, 1.0)


def low(word):
    return to_word(word) & LOW


# The letters say what an operation takes: real, count, flag, word, the given, or a constant.
REALS = [
    *(("rr", each) for each in [operator.add, operator.sub, operator.mul, divide] * 2),
    *(("rk", each) for each in (operator.add, operator.mul, divide, elementary.atan2)),
    *(("r", each) for each in (operator.neg, abs, jit.sqrt, elementary.floor)),
    *(("r", each) for each in (exponential.exp, exponential.expm1, exponential.log)),
    ("r", lambda x: operator.sub(*elementary.sin_cos(x))),
    ("r", elementary.nearest_integer),
    ("rr", lambda a, b: jit.exact(a) * jit.suited(b, 0.75, 0.5) - jit.summed(jit.rough(b))),
    ("r", exponential.gamma_p3),
    ("c", lambda count: exponential.log_of_normal(abs(count) + 0.5)),
    ("rr", elementary.atan2),
    ("rr", branches(lambda a, b: min(a, max(b, 0.5)))),
    ("rr", lambda a, b: jit.copysign(a, not_nan(b))),
    ("rrk", lambda *entries: norm(Vec3(*entries))),
    ("frk", select),
    ("frc", lambda flag, x, count: 1.0 * select(flag, x, count)),
    ("rf", operator.mul),
    ("cc", lambda a, b: -a * b / 4),
    ("cr", operator.sub),
    ("w", lambda word: low(word) * 2.0**-30),
    ("gr", lambda given, x: given.gains[0] * given.gains[1] - x),
    ("r", lambda x: Lookup([0.5, *AWKWARD])[x]),
    ("gc", lambda given, at: Lookup([2.0, *given.gains, jit.sqrt(given.gains[0]), 7])[at]),
    ("rrr", lambda a, b, at: Lookup([a, -0.0, a * b])[at]),
]
TABLES = [
    ("gr", lambda given, at: given.shared[not_nan(at)][1]),
    ("gc", lambda given, at: given.own[at][1]),
    ("gr", lambda given, key: given.own.find(key)[1]),
]
COUNTS = [
    ("cc", lambda a, b: (a + b) % 1009 - 3),
    ("cc", lambda a, b: a * b % -13 + 9),
    ("cc", lambda a, b: (7 - a) // (abs(b) + 1)),
    ("cg", lambda a, given: a // given.every - a % given.every),
    ("cf", operator.add),
    ("fc", lambda flag, count: select(flag, 2, 0) - count),
    ("r", lambda x: jit.to_integer(select(abs(x) < 1e3, x, -0.0))),
    ("w", lambda word: low(word) % 11 - 2),
]
FLAGS = [
    *((kinds, each) for kinds in ("rr", "rk", "cc", "cr") for each in (operator.lt, operator.ge)),
    *((kinds, each) for kinds in ("rr", "cc") for each in (operator.eq, operator.ne)),
    *(("ff", each) for each in (operator.and_, operator.or_, branches(lambda a, b: a and not b))),
    ("cg", lambda count, given: count % given.every == 0),
    ("w", lambda word: low(word) > 2**31),
]
WORDS = [
    ("w", lambda word: low(word) * 0xD2511F53),
    ("ww", lambda a, b: (to_word(a) >> 29) ^ b),
    ("wc", lambda word, count: (low(word) << 7) + abs(count)),
    ("fw", lambda flag, word: select(flag, to_word(word), to_word(2**63 + 5))),
]


def _assignment(chance, tables):
    field = chance.choice(["reals"] * 4 + ["counts", "flags", "words"])
    choices = {"reals": REALS + TABLES * 2 * tables, "counts": COUNTS, "flags": FLAGS}
    kinds, operation = chance.choice(choices.get(field, WORDS))
    target, constant = chance.randrange(12), chance.choice([*AWKWARD, *[0.75, -1.5] * 9])
    sources = [(kind, chance.randrange(12)) for kind in kinds]

    def run(given, now):
        pools = {"r": now.reals, "c": now.counts, "f": now.flags, "w": now.words}
        pools |= {"g": [given], "k": [constant]}
        old = list(getattr(now, field))
        old[target % len(old)] = operation(*(pools[k][at % len(pools[k])] for k, at in sources))
        return replace(now, **{field: tuple(old)})

    return run


def _fork(chance, yes, no):
    at, mark = chance.randrange(3), chance.choice([rarely, lambda flag: flag])
    return branches(lambda given, now: (yes if mark(now.flags[at]) else no)(given, now))


def _loop(chance, body):
    at = chance.randrange(3)

    def run(given, now):
        most = now.counts[at] % 4
        return repeat(
            lambda each: (each[0] < most) & (each[1].flags[at] | (each[0] < 2)),
            lambda each: (each[0] + 1, body(given, each[1])),
            (0, now),
        )[1]

    return run


def _block(chance, depth, loops, tables):
    def inner():
        return _block(chance, depth - 1, loops, tables)

    statements = [_assignment(chance, tables) for _ in range(chance.randrange(1, 4 + 3 * depth))]
    for _ in range(chance.randint(depth > 1, 2) if depth else 0):
        is_loop = loops and chance.random() < 0.5
        nested = _loop(chance, inner()) if is_loop else _fork(chance, inner(), inner())
        statements.insert(chance.randrange(len(statements) + 1), nested)

    def run(given, now):
        for statement in statements:
            now = statement(given, now)
        return now

    return run


def random_step(seed, loops=True, tables=True):
    block = _block(random.Random(seed), 3, loops, tables)

    def step(given, state, number):
        flags, words = (x > number for x in state.flags), map(to_word, state.words)
        new = block(given, replace(state, flags=tuple(flags), words=tuple(words)))
        return replace(new, flags=tuple(3.0 * x for x in new.flags), words=(*map(low, new.words),))

    return step


def random_start(seed, bodies, tables=True):
    """The parameters and the state. One real number in six is awkward."""
    rng = np.random.default_rng(seed)

    def reals(*shape):
        usual = 2.0 * rng.normal(size=(*shape, bodies))
        return np.where(rng.random(usual.shape) < 1 / 6, rng.choice(AWKWARD, usual.shape), usual)

    def whole(count, *limits):
        return tuple(rng.integers(*limits, (count, bodies)) * 1.0)

    both = Table.of((0.0, reals())), Table.of((np.arange(5.0), reals(5).T))
    every = rng.choice([1.0, 2.0, 3.0, -5.0], bodies)
    given = Given((reals(), 0.3), every, *(both if tables else (None, None)))
    flags = tuple(reals(3))
    return given, Registers(tuple(reals(6)), whole(3, -4, 9), flags, whole(2, 0, 2**32))
