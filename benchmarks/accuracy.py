"""Errors against 60-digit arithmetic: ours and the peers', on the cases of the test suite."""

from collections.abc import Callable
from typing import Any

import gtsam
import jax
import jaxlie
import numpy as np
from pytransform3d import rotations, transformations
from scipy.spatial.transform import RigidTransform, Rotation

from benchmarks.measure import print_table
from tests import exact

jax.config.update("jax_enable_x64", True)


def swapped(array: Any) -> np.ndarray:
    """Between our SE3 tangent order and the one that has rotation first."""
    return np.roll(array, 3, axis=tuple(range(np.ndim(array))))


def in_jaxlie(pose: Any) -> Any:
    return jaxlie.SE3(np.r_[pose.rotation.as_wxyz(), pose.translation])


def in_gtsam(pose: Any) -> Any:
    return gtsam.Pose3(gtsam.Rot3(*pose.rotation.as_wxyz()), pose.translation)


PEERS: dict[str, dict[str, Callable[[Any], Any]]] = {
    "SciPy": {
        "SO3.exp_map": Rotation.from_rotvec,
        "SO3.log_map": lambda r: r.as_scipy().as_rotvec(),
        "SE3.exp_map": lambda v: RigidTransform.from_exp_coords(swapped(v)),
        "SE3.log_map": lambda t: swapped(t.as_scipy().as_exp_coords()),
    },
    "jaxlie": {
        "SO3.exp_map": jaxlie.SO3.exp,
        "SO3.log_map": lambda r: jaxlie.SO3(r.as_wxyz()).log(),
        "SO3.log_map_jacobian": lambda r: jaxlie.SO3(r.as_wxyz()).jlog(),
        "SE3.exp_map": jaxlie.SE3.exp,
        "SE3.log_map": lambda t: in_jaxlie(t).log(),
        "SE3.log_map_jacobian": lambda t: in_jaxlie(t).jlog(),
    },
    "GTSAM": {
        "SO3.exp_map": lambda v: gtsam.Rot3.Expmap(v).matrix(),
        "SO3.log_map": lambda r: gtsam.Rot3.Logmap(gtsam.Rot3(*r.as_wxyz())),
        "SO3.exp_map_jacobian": gtsam.Rot3.ExpmapDerivative,
        "SO3.log_map_jacobian": lambda r: gtsam.Rot3.LogmapDerivative(r.log_map()),
        "SE3.exp_map": lambda v: gtsam.Pose3.Expmap(swapped(v)).matrix(),
        "SE3.log_map": lambda t: swapped(gtsam.Pose3.Logmap(in_gtsam(t))),
        "SE3.exp_map_jacobian": lambda v: swapped(gtsam.Pose3.ExpmapDerivative(swapped(v))),
        "SE3.log_map_jacobian": lambda t: swapped(
            gtsam.Pose3.LogmapDerivative(swapped(t.log_map()))
        ),
    },
    "pytransform3d": {
        "SO3.exp_map": rotations.matrix_from_compact_axis_angle,
        "SO3.log_map": lambda r: rotations.compact_axis_angle_from_matrix(r.as_matrix()),
        "SO3.exp_map_jacobian": lambda v: rotations.left_jacobian_SO3(-v),
        "SO3.log_map_jacobian": lambda r: rotations.left_jacobian_SO3_inv(-r.log_map()),
        "SE3.exp_map": lambda v: transformations.transform_from_exponential_coordinates(swapped(v)),
        "SE3.log_map": lambda t: swapped(
            transformations.exponential_coordinates_from_transform(t.as_matrix())
        ),
    },
}


def peer_error(peer: str, title: str) -> str:
    if title not in PEERS[peer]:
        return ""
    name, operation = title.split(".")
    (key,) = exact.PRIMITIVES[operation.removesuffix("_jacobian")]
    errors = [
        exact.error(PEERS[peer][title](case[key][0]), *exact.truth(name, operation, case))
        for case in exact.cases(name)
        if case["tau"][0][-3:] @ case["tau"][0][-3:] > 0.0  # Most underflow at 1e-300.
    ]
    return f"{np.max(errors):.2g}"


if __name__ == "__main__":
    ours = {
        (name, operation): exact.worst_error(name, operation)
        for name, space in exact.GROUPS.items()
        for operation in exact.operations(space.group)
    }
    print_table(
        "The worst error in eps",
        ("Operation", "polhode", *PEERS),
        (
            [f"`{title}`", f"{ours[*title.split('.')]:.1f}", *(peer_error(p, title) for p in PEERS)]
            for title in PEERS["GTSAM"]
        ),
    )
    print_table(
        "Our worst error in eps, for every operation and Jacobian",
        ("Operation", *exact.GROUPS),
        (
            [f"`{op}`", *(f"{ours[g, op]:.1f}" if (g, op) in ours else "" for g in exact.GROUPS)]
            for op in sorted({operation for _, operation in ours})
        ),
    )
