"""A traced program in mpmath's arithmetic, with the true function in place of each primitive."""

import functools
import operator

import mpmath as mp
import numpy as np

from polhode.jit.primitives import PRIMITIVES, Composite

SMOOTH = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "multiply_add": lambda a, b, c: a * b + c,
    "divide": lambda a, b: a / b,
    "negate": lambda x: -x,
    "abs": lambda x: abs(x),
    "sqrt": lambda x: mp.sqrt(x),
    "copysign": lambda x, sign: abs(x) * mp.sign(sign),
    "sin": lambda x: mp.sin(x),
    "cos": lambda x: mp.cos(x),
    "atan2": lambda y, x: mp.atan2(y, x),
    "exp": lambda x: mp.exp(x),
    "expm1": lambda x: mp.expm1(x),
    "gamma_p3": lambda x: mp.gammainc(3, 0, x, regularized=True),
    "log": lambda x: mp.log(x),
    "log_of_normal": lambda x: mp.log(x),
    "norm": lambda x, y, z: mp.sqrt(x * x + y * y + z * z),
    "exact": lambda x: x,
    "rough": lambda x: x,
    "summed": lambda x: x,
    "varied": lambda x: x,
    "suited": lambda like, double, single: double,
}
POSITIVE = {"sqrt", "gamma_p3", "log", "log_of_normal"}
_COMPARISONS = {
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "not_equal": operator.ne,
}


def _primitive(name, kind, operands):
    if name in _COMPARISONS:
        return bool(_COMPARISONS[name](*operands))
    if name in SMOOTH and kind == "real":
        is_tame = name == "suited" or all(abs(x) < 1e6 for x in operands)
        if not is_tame or (name in POSITIVE and operands[0] <= 0):
            return mp.nan
        return mp.nan if name == "divide" and not operands[1] else SMOOTH[name](*operands)
    row = PRIMITIVES[name]
    plain = [
        np.uint64(x) if type(x) is int else x if type(x) is bool else float(x) for x in operands
    ]
    if isinstance(row, Composite) and name in ("to_word", "to_float"):
        found = operands[0]
    else:
        found = (row.meaning if isinstance(row, Composite) else row.numpy)(*plain)
    return {"boolean": bool, "word": int}.get(kind, lambda x: mp.mpf(float(x)))(found)


@np.errstate(all="ignore")
def evaluated(program, inputs):
    """A table is given as a list of rows. What is huge or undefined is NaN."""
    nodes = program.nodes

    @functools.cache
    def loops_of(index):
        """Those whose state a node depends on, so that it is worked out anew at each turn."""
        operation, operands, detail, _ = nodes[index]
        own = {detail[0]} if operation == "carried" else set().union(*map(loops_of, operands))
        return frozenset(own - {nodes[operands[1]].detail[0]} if operation == "loop" else own)

    def at(index, known):
        if index not in known:
            known[index] = worked_out(nodes[index], known)
        return known[index]

    def worked_out(node, known):
        operation, operands, detail, kind = node
        if operation == "input":
            return inputs[detail]
        if operation == "constant":
            return node.number if kind in ("boolean", "word") else mp.mpf(node.number)
        if operation == "constants":
            return [mp.mpf(x) for x in np.frombuffer(detail, "<f8").tolist()]
        if operation == "loop":
            size = len(operands) // 3
            carried, first, following = (operands[1 + n * size :][:size] for n in range(3))
            state, name = [at(x, known) for x in first], nodes[carried[0]].detail[0]
            outer = {k: x for k, x in known.items() if name not in loops_of(k)}
            while at(operands[0], inner := outer | dict(zip(carried, state, strict=True))):
                state = [at(x, inner) for x in following]
            return state
        if operation == "result" and (fork := nodes[operands[0]]).operation == "fork":
            skipped = 0 if at(fork.operands[0], known) else len(fork.operands) // 2
            return at(fork.operands[1 + skipped + detail], known)
        values = [at(x, known) for x in operands]
        if operation in ("result", "entry"):
            return values[0][detail]
        if operation == "gather":
            return values[0][int(min(values[1], detail)) if values[1] > 0 else 0]
        if operation == "row":
            return values[0][int(values[1]) if -1 < values[1] < len(values[0]) else -1]
        return values if operation == "array" else _primitive(operation, kind, values)

    known = {}
    return [mp.mpf(at(x, known)) for x in program.outputs]
