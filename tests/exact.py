"""Lie groups in 60-digit arithmetic: the truth for accuracy.

Elements are matrices. The exponential and logarithm are the textbook's, which a test checks against
mpmath's matrix exponential. Every Jacobian is a difference quotient of those, so that none of the
closed forms under test appears here.
"""

import functools
from dataclasses import dataclass

import mpmath
import numpy as np

import polhode as ph
from polhode.algebra.stumpff import SERIES_LIMIT

mp = mpmath.mp.clone()
mp.dps = 60
STEP = mp.mpf(10) ** -28
EPS = np.finfo(float).eps

_BRANCHES = [np.sqrt(SERIES_LIMIT), *(np.pi / 8 * np.array([1, 2, 3, 4, 5, 6, 7]))]
ANGLES = [
    *(0.0, 1e-300, *np.logspace(-12, 0, 7), 0.0999, 0.1, 0.1001),
    *(angle * (1 + side * 4 * EPS) for angle in _BRANCHES for side in (-1, 1)),
    *(3.0, *(np.pi - np.logspace(-2, -12, 4))),
]
LOG_SCALES = [0.0, 1e-300, 1e-12, 1e-6, 1e-3, 0.1, 1.0, 1.5, 1.6, 2.0, 2.5, 2.6]


def exact(array):
    return np.vectorize(mp.mpf, otypes=[object])(np.asarray(array, float))


def eye(size):
    return np.where(np.eye(size, dtype=bool), mp.one, mp.zero)


def skew(v):
    if len(v) == 1:
        return np.array([[0, -v[0]], [v[0], 0]], object)
    return np.array([[0, -v[2], v[1]], [v[2], 0, -v[0]], [-v[1], v[0], 0]], object)


def series_of(phi, first):
    """Σ Ωⁿ / (n + first)!, summed with Ω³ = −θ² Ω."""
    return _series(tuple(phi), first).copy()


@functools.lru_cache(maxsize=4096)  # A step in a translation leaves the turn as it was.
def _series(turn, first):
    omega, x = skew(phi := np.array(turn, object)), phi @ phi
    terms = [
        mp.hyp1f2(1, (k + 1) / 2, (k + 2) / 2, -x / 4) / mp.fac(k) for k in (first + 1, first + 2)
    ]
    return eye(len(omega)) / mp.fac(first) + omega * terms[0] + (omega @ omega) * terms[1]


def solve(matrix, columns):
    return _inverse(tuple(map(tuple, matrix))) @ columns


@functools.lru_cache(maxsize=1024)
def _inverse(rows):
    return np.array(mp.inverse(mp.matrix([*map(list, rows)])).tolist(), object)


def quaternion_of(r):
    """With w ≥ 0, from the largest column of 4qqᵀ."""
    trace, twice_sin = (
        r.trace(),
        np.array([r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1]]),
    )
    k = np.block(
        [
            [np.array([[1 + trace]]), twice_sin[None]],
            [twice_sin[:, None], r + r.T + eye(3) * (1 - trace)],
        ]
    )
    q = k[max(range(4), key=lambda i: k[i, i])]
    return q / mp.sqrt(q @ q) * (-1 if q[0] < 0 else 1)


def matrix_of(wxyz):
    q = wxyz / mp.sqrt(wxyz @ wxyz)
    return eye(3) + skew(q[1:]) * (2 * q[0]) + skew(q[1:]) @ skew(q[1:]) * 2


@dataclass(frozen=True)
class Exact:
    """Rotations in `size` dimensions with `vectors` that move with them."""

    group: type
    size: int
    vectors: int

    def wedge(self, tangent):
        n, k = self.size, self.vectors
        matrix = eye(n + k) * 0
        matrix[:n, :n], matrix[:n, n:] = (
            skew(tangent[n * k :]),
            tangent[: n * k].reshape(k, n)[::-1].T,
        )
        return matrix

    def vee(self, matrix):
        n = self.size
        turn = [matrix[1, 0]] if n == 2 else [matrix[2, 1], matrix[0, 2], matrix[1, 0]]
        return np.array([*matrix[:n, n:].T[::-1].ravel(), *turn], object)

    def exp_map(self, tangent, coupling=None):
        n, phi = self.size, tangent[self.size * self.vectors :]
        matrix = eye(n + self.vectors)
        matrix[:n, :n] = series_of(phi, 0)
        if self.vectors:
            columns = self.wedge(tangent)[:n, n:]
            matrix[:n, n:] = series_of(phi, 1) @ columns
        if coupling is not None:
            matrix[:n, n:] += series_of(phi, 2) @ columns @ coupling
            matrix[n:, n:] += coupling
        return matrix

    def log_map(self, x):
        n = self.size
        if n == 2:
            phi = np.array([mp.atan2(x[1, 0], x[0, 0])])
        else:
            q = quaternion_of(x[:3, :3])
            sin = mp.sqrt(q[1:] @ q[1:])
            phi = q[1:] * (2 * mp.atan2(sin, q[0]) / sin if sin else 2)
        columns = solve(series_of(phi, 1), x[:n, n:]) if self.vectors else x[:n, n:]
        return np.array([*columns.T[::-1].ravel(), *phi], object)

    def inverse(self, x):
        n, inverse = self.size, x.copy()
        inverse[:n, :n] = x[:n, :n].T
        inverse[:n, n:] = -x[:n, :n].T @ x[:n, n:]
        return inverse

    def product(self, x, y):
        return x @ y

    def plus(self, x, tangent):
        return x @ self.exp_map(tangent)

    def minus(self, y, x):
        return self.log_map(self.inverse(x) @ y)

    def interpolate(self, x, y, fraction):
        return self.plus(x, self.minus(y, x) * fraction.item())

    def transform(self, x, point):
        n = self.size
        return x[:n, :n] @ point + (x[:n, -1] if self.vectors else 0)

    rotate = transform

    def exp_mixed(self, x, left, right, coupling):
        return self.exp_map(right, -coupling) @ x @ self.exp_map(left, coupling)

    def as_matrix(self, x):
        return x

    def _linear(self, function):
        return np.array([self.vee(function(self.wedge(e))) for e in eye(self.group.dof)]).T

    def adjoint(self, x):
        return self._linear(lambda e: x @ e @ self.inverse(x))

    def small_adjoint(self, tangent):
        return self._linear(lambda e: self.wedge(tangent) @ e - e @ self.wedge(tangent))

    def right_jacobian(self, tangent):
        return self.rule("exp_map", 0, tangent)

    def left_jacobian(self, tangent):
        return self.adjoint(self.exp_map(tangent)) @ self.right_jacobian(tangent)

    def right_jacobian_inverse(self, tangent):
        return solve(self.right_jacobian(tangent), eye(self.group.dof))

    def left_jacobian_inverse(self, tangent):
        return solve(self.left_jacobian(tangent), eye(self.group.dof))

    def rule(self, primitive, slot, *arguments):
        """The definition: log(f(X)⁻¹ f(X exp(d))) / |d|. A step of 1e-28 leaves 28 digits."""
        function, given = getattr(self, primitive), arguments[slot]
        before, columns = function(*arguments), []
        back = self.inverse(before) if before.ndim == 2 else None
        for step in eye(self.group.dof if given.ndim == 2 else given.size) * STEP:
            # To first order, which is all that a derivative sees, exp(d) is I + wedge(d).
            moved = given + given @ self.wedge(step) if given.ndim == 2 else given + step
            change = function(*arguments[:slot], moved, *arguments[slot + 1 :]) - before
            columns.append(change if back is None else self.vee(back @ change))
        return np.array(columns).T / STEP

    def rounded(self, x):
        """Our element nearest to a matrix, made as a user would, and its input's exact value."""
        n, columns = self.size, x[: self.size, self.size :].astype(float)
        if n == 2:
            angle = float(mp.atan2(x[1, 0], x[0, 0]))
            rotation, corner = ph.SO2.from_angle(angle), series_of(exact([angle]), 0)
        else:
            wxyz = quaternion_of(x[:3, :3]).astype(float)
            rotation, corner = ph.SO3.from_wxyz(wxyz), matrix_of(exact(wxyz))
        truth = eye(n + self.vectors)
        truth[:n, :n], truth[:n, n:] = corner, exact(columns) if self.vectors else 0
        if not self.vectors:
            return rotation, truth
        names = ["translation"] if self.vectors == 1 else ["velocity", "position"]
        return self.group(rotation=rotation, **dict(zip(names, columns.T, strict=True))), truth


class Scaled(Exact):
    """Similarities. A tangent ends with the logarithm of the scale."""

    def wedge(self, tangent):
        matrix = super().wedge(tangent[:6])
        matrix[:3, :3] += eye(3) * tangent[6]
        return matrix

    def vee(self, matrix):
        return np.array([*super().vee(matrix), matrix[0, 0]], object)

    def exp_map(self, tangent, coupling=None):
        matrix = eye(4)
        matrix[:3, :3] = series_of(tangent[3:6], 0) * mp.exp(tangent[6])
        matrix[:3, 3] = _spiral_integral(*tangent[3:]) @ tangent[:3]
        return matrix

    def log_map(self, x):
        rigid, scale = self._split(x)
        rest = [*GROUPS["SO3"].log_map(rigid[:3, :3]), mp.log(scale)]
        return np.array([*solve(_spiral_integral(*rest), x[:3, 3]), *rest], object)

    def inverse(self, x):
        inverse = super().inverse(x)
        inverse[:3] /= x[0, :3] @ x[0, :3]
        return inverse

    def rounded(self, x):
        rigid, scale = self._split(x)
        pose, truth = GROUPS["SE3"].rounded(rigid)
        truth[:3, :3] *= mp.mpf(float(scale))
        parts = {"rotation": pose.rotation, "translation": pose.translation}
        return ph.Sim3(**parts, scale=float(scale)), truth

    def _split(self, x):
        rigid, scale = x.copy(), mp.sqrt(x[0, :3] @ x[0, :3])
        rigid[:3, :3] /= scale
        return rigid, scale


@functools.lru_cache(maxsize=4096)
def _spiral_integral(*turn_and_sigma):
    """(exp M − I) / M for M = σI + [φ]×, from its eigenvalues σ and σ ± iθ."""
    phi, sigma = np.array(turn_and_sigma[:3], object), turn_and_sigma[3]
    angle = mp.sqrt(phi @ phi)
    along, across = (mp.hyp1f1(1, 2, z) for z in (sigma, mp.mpc(sigma, angle)))
    axis = skew(phi / (angle or 1))
    return eye(3) * along + axis * across.imag + (axis @ axis) * (along - across.real)


RIGID = {
    exact.group.__name__: exact
    for exact in (
        Exact(ph.SO2, 2, 0),
        Exact(ph.SE2, 2, 1),
        Exact(ph.SO3, 3, 0),
        Exact(ph.SE3, 3, 1),
        Exact(ph.SE23, 3, 2),
    )
}
GROUPS = RIGID | {"Sim3": Scaled(ph.Sim3, 3, 1)}

# The inputs of each primitive, and the name of the rule for each. Capitals are elements.
PRIMITIVES = {
    "wedge": {"tau": None},
    "small_adjoint": {"tau": None},
    "left_jacobian": {"tau": None},
    "left_jacobian_inverse": {"tau": None},
    "right_jacobian": {"tau": None},
    "right_jacobian_inverse": {"tau": None},
    "as_matrix": {"E": None},
    "adjoint": {"E": None},
    "exp_map": {"tau": ""},
    "log_map": {"E": ""},
    "inverse": {"E": ""},
    "product": {"X": "left_factor", "E": "right_factor"},
    "rotate": {"E": "rotation", "point": "vector"},
    "transform": {"E": "pose", "point": "point"},
    "plus": {"X": "element", "tau": "tangent"},
    "minus": {"Y": "minuend", "X": "subtrahend"},
    "interpolate": {"X": "start", "Y": "end", "fraction": "fraction"},
    "exp_mixed": {"X": "state", "tau": "left_increment", "sigma": "right_increment", "B": None},
}


def operations(group):
    """By the name of each primitive and rule of a group: the primitive, and the rule's slot."""
    found = {}
    for primitive, inputs in PRIMITIVES.items():
        if hasattr(group, primitive):
            found[primitive] = primitive, None
            for slot, name in enumerate(inputs.values()):
                if name is not None:
                    found["_".join(filter(None, (primitive, name, "jacobian")))] = primitive, slot
    return found


def call(group, name, arguments):
    if name.startswith("exp_mixed"):
        keywords = ("left_increment", "right_increment", "coupling")
        return getattr(arguments[0], name)(**dict(zip(keywords, arguments[1:], strict=True)))
    return getattr(group, name)(*arguments)


@functools.cache
def case(name, angle, length, seed=0):
    """Inputs by name, each as (ours, exact). E = exp(tau) turns by `angle`, and Y = X E."""
    space = GROUPS[name]
    rng = np.random.default_rng([seed, length, int(np.float64(angle).view(np.uint64))])

    def vector(size, length):
        direction = rng.normal(size=size)
        return direction / np.linalg.norm(direction) * length

    def tangent(angle):
        moves = [vector(space.size, length) for _ in range(space.vectors)]
        turn = vector(1 if space.size == 2 else 3, angle)
        growth = [rng.choice(LOG_SCALES) * rng.choice([-1, 1])] if name == "Sim3" else []
        return np.concatenate([*moves, turn, growth])

    # B is the strapdown coupling, or at the longer length one with no zeros: a bᵀ with bᵀa = 0.
    coupling = np.array([[0, 0.7], [0, 0]] if length == 1 else [[0.5, -0.25], [1, -0.5]])
    arrays = {"tau": tangent(angle), "sigma": tangent(angle), "point": vector(space.size, length)}
    arrays |= {"fraction": np.array(rng.uniform()), "B": coupling}
    inputs = {key: (array, exact(array)) for key, array in arrays.items()}
    inputs["E"] = space.rounded(space.exp_map(inputs["tau"][1]))
    inputs["X"] = space.rounded(space.exp_map(exact(tangent(rng.uniform(0, np.pi)))))
    inputs["Y"] = space.rounded(inputs["X"][1] @ inputs["E"][1])
    return inputs


def cases(name, seed=0):
    lengths = (1, 200) if GROUPS[name].vectors else (1,)
    return [case(name, angle, length, seed) for angle in ANGLES for length in lengths]


def truth(name, operation, inputs):
    """The exact result, and the size that its error is measured against."""
    space = GROUPS[name]
    primitive, slot = operations(space.group)[operation]
    arguments = [inputs[key][1] for key in PRIMITIVES[primitive]]
    if slot is not None:
        result = space.rule(primitive, slot, *arguments)
    else:
        result = getattr(space, primitive)(*arguments)
    # A difference is as uncertain as what went into it.
    differences = ("minus", "interpolate_fraction_jacobian")
    parts = [result, *arguments] if operation in differences else [result]
    return result, max(np.max(np.abs(part)) for part in parts)


def error(found, truth, size=None):
    """The largest error of an entry over the largest entry, in eps."""
    found = found.as_matrix() if hasattr(found, "as_matrix") else found
    worst = np.max(np.abs(exact(found) - truth))
    return float(worst / (size or np.abs(truth).max() or mp.mpf(10) ** -330)) / float(EPS)


def allowed(name, operation):
    """In eps: 8, or 16 for what is composed of other primitives.

    Sim3's Jacobians get twice that: each sums two terms that are up to four times its size here.
    """
    composed = operation.startswith(("plus", "minus", "interpolate", "exp_mixed"))
    return (16 if composed else 8) * (2 if name == "Sim3" and "jacobian" in operation else 1)


def worst_error(name, operation, seed=0):
    group = GROUPS[name].group
    keys = PRIMITIVES[operations(group)[operation][0]]
    return max(
        error(call(group, operation, [each[key][0] for key in keys]), *truth(name, operation, each))
        for each in cases(name, seed)
    )
