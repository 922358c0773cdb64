"""Close the loops of a drifting path by Gauss-Newton on SE(3), with the derivative rules.

Writes `graph.npz`: the edges, their measurements, and the true and solved poses as matrices.
"""

import numpy as np
from numpy.typing import NDArray

import polhode as ph

POSES, LAP = 60, 20
SIGMA = np.array([0.05, 0.05, 0.05, 0.02, 0.02, 0.02])  # Translation, then rotation.


def linearise(
    poses: ph.SE3, edges: NDArray[np.int64], measured: ph.SE3
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The whitened residuals log(Z⁻¹ A⁻¹ B) of all edges, and their Jacobian."""
    a, b = poses[edges[:, 0]], poses[edges[:, 1]]
    predicted = a @ measured
    by_a = b.minus_subtrahend_jacobian(predicted) @ a.product_left_factor_jacobian(measured)
    by_b = b.minus_minuend_jacobian(predicted)

    rows = np.arange(len(edges))
    jacobian = np.zeros((len(edges), 6, POSES, 6))
    jacobian[rows, :, edges[:, 0]] = by_a / SIGMA[:, None]
    jacobian[rows, :, edges[:, 1]] = by_b / SIGMA[:, None]
    return (b.minus(predicted) / SIGMA).ravel(), jacobian.reshape(-1, 6 * POSES)


def solve(poses: ph.SE3, edges: NDArray[np.int64], measured: ph.SE3) -> ph.SE3:
    """The likeliest poses, with the first held where it is."""
    for _ in range(20):
        residual, jacobian = linearise(poses, edges, measured)
        free = jacobian[:, 6:]
        step = np.linalg.solve(free.T @ free, -free.T @ residual)
        poses = poses.plus(np.r_[np.zeros(6), step].reshape(-1, 6))
        if np.abs(step).max() < 1e-9:
            break
    return poses


def main() -> None:
    # Three laps of a helix. Each pose sees the next, and the one a lap above it.
    truth = ph.SE3.exp_map(np.arange(POSES)[:, None] * [1, 0, 0.05, 0, 0, 2 * np.pi / LAP])
    edges = np.array([(i, i + gap) for gap in (1, LAP) for i in range(POSES - gap)])
    noise = np.random.default_rng(0).normal(0, SIGMA, (len(edges), 6))
    measured = (truth[edges[:, 0]].inverse() @ truth[edges[:, 1]]).plus(noise)

    odometry = ph.SE3.concatenate([truth[:1], measured[: POSES - 1]]).cumulative_product(0)
    solved = solve(odometry, edges, measured)
    for name, poses in {"Odometry": odometry, "Solved": solved}.items():
        residual, _ = linearise(poses, edges, measured)
        error = np.linalg.norm(poses.translation - truth.translation, axis=-1).mean()
        print(f"{name}: chi-squared {residual @ residual:.1f}, mean error {error:.3f} m")

    matrices = {"measured": measured, "truth": truth, "solved": solved}
    np.savez("graph.npz", edges=edges, **{name: X.as_matrix() for name, X in matrices.items()})


if __name__ == "__main__":
    main()
