import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import polar
from scipy.spatial.transform import RigidTransform, Rotation
from support import EPS, python

import polhode as ph

AXES = ["".join(a) for a in itertools.product("xyz", repeat=3) if a[0] != a[1] != a[2]]
SEQUENCES = AXES + [axes.upper() for axes in AXES]
NEAR = [0, *(sign * 10.0**-power for sign in (1, -1) for power in (16, 15, 14, 12, 9, 7, 4))]


def gap(a, b):
    return np.abs(a.as_matrix() - b.as_matrix()).max() / EPS


@pytest.mark.parametrize("sequence", SEQUENCES)
def test_euler_angles_are_scipys(sequence, rng):
    theirs = Rotation.random(50, rng)
    angles = theirs.as_euler(sequence, degrees=True)
    assert gap(ph.SO3.from_euler(sequence, angles, degrees=True), theirs) <= 8
    assert np.allclose(
        ph.SO3.from_scipy(theirs).as_euler(sequence, True), angles, rtol=0, atol=1e-11
    )


@pytest.mark.parametrize("sequence", SEQUENCES)
def test_euler_angles_round_trip_at_and_near_gimbal_lock(sequence, rng):
    locks = np.array([0, np.pi] if sequence[0] == sequence[2] else [-np.pi / 2, np.pi / 2])
    angles = rng.uniform(-np.pi, np.pi, (5, len(NEAR), 2, 3))
    angles[..., 1] = np.add.outer(NEAR, locks)
    rotation = ph.SO3.from_euler(sequence, angles)
    found = rotation.as_euler(sequence)
    assert gap(ph.SO3.from_euler(sequence, found), rotation) <= 12
    assert np.abs(found).max() <= np.pi
    assert not found[:, 0, :, 2].any()


def test_launch_angles_point_the_nose_by_the_compass(rng):
    angles = rng.uniform([0, -np.pi / 2, -np.pi], [2 * np.pi, np.pi / 2, np.pi], (100, 3))
    azimuth, elevation, roll = angles.T
    rotation = ph.SO3.from_launch_angles(angles)
    nose = np.c_[np.sin(azimuth), np.cos(azimuth), np.tan(elevation)] * np.cos(elevation)[:, None]
    assert np.allclose(rotation.rotate([0, 0, 1]), nose, rtol=0, atol=8 * EPS)
    assert (
        gap(rotation, Rotation.from_euler("ZXZ", np.c_[-azimuth, elevation - np.pi / 2, roll])) <= 8
    )
    assert np.allclose(rotation.as_launch_angles(), angles, rtol=0, atol=1e-12)
    upright = ph.SO3.from_launch_angles([[30, 90, 0], [-1e-20, 45, 0]], degrees=True)
    assert np.allclose(upright.as_launch_angles(degrees=True), [[30, 90, 0], [0, 45, 0]])


def test_exact_half_turns_work():
    axes = np.array([a for a in itertools.product([-1, 0, 1], repeat=3) if any(a)])
    matrices = 2 * axes[:, :, None] * axes[:, None] / (axes**2).sum(1)[:, None, None] - np.eye(3)
    assert [[0, 1, 0], [1, 0, 0], [0, 0, -1]] in matrices.tolist()
    rotation = ph.SO3.from_matrix(matrices)
    assert np.allclose(np.linalg.norm(rotation.log_map(), axis=1), np.pi, rtol=2 * EPS, atol=0)
    assert np.abs(ph.SO3.exp_map(rotation.log_map()).as_matrix() - matrices).max() <= 8 * EPS
    back = rotation.log_map_jacobian() @ ph.SO3.exp_map_jacobian(rotation.log_map())
    assert np.abs(back - np.eye(3)).max() <= 8 * EPS
    assert abs(ph.SO2.from_matrix(-np.eye(2)).as_angle()) == np.pi


@pytest.mark.parametrize("digits", [4, 5, 7, 10, 12])
def test_a_rounded_matrix_becomes_the_nearest_rotation(digits, rng):
    for group in (ph.SO2, ph.SO3):
        printed = group.random(300, rng).as_matrix().round(digits)
        nearest = np.array([polar(matrix)[0] for matrix in printed])
        assert np.abs(group.from_matrix(printed).as_matrix() - nearest).max() <= 32 * EPS


@pytest.mark.parametrize("size", np.logspace(-15, -4, 23))
def test_a_stretch_of_any_small_size_is_taken_out(size, rng):
    """R (I + S) has the polar factor R for any symmetric S. One with no trace is hard to see."""
    for group, axes in ((ph.SO2, 2), (ph.SO3, 3)):
        half = rng.uniform(-size, size, (2, 100, axes, axes))
        half[1] -= np.trace(half[1], axis1=1, axis2=2)[:, None, None] * np.eye(axes) / axes
        angles = rng.normal(size=(100, group.dof)) * np.logspace(-9, 0, 100)[:, None]
        rotations = group.exp_map(angles).as_matrix()
        found = group.from_matrix(rotations @ (np.eye(axes) + half + half.mT))
        assert np.abs(found.as_matrix() - rotations).max() <= 8 * EPS


def test_nearest_repairs_a_shear_and_keeps_the_translation():
    matrix = np.array([[2, 0.5, 0, 7], [0, 1, 0, 8], [0, 0.1, 3, 9], [0, 0, 0, 1]])
    pose = ph.SE3.nearest(matrix)
    assert np.allclose(pose.rotation.as_matrix(), polar(matrix[:3, :3])[0], rtol=0, atol=1e-14)
    assert pose.translation.tolist() == [7, 8, 9]


@pytest.mark.parametrize("shape", [(), (4,), (2, 3)])
def test_scipy_both_ways(shape, rng):
    coordinates = rng.normal(size=(*shape, 6))
    theirs = RigidTransform.from_exp_coords(coordinates)
    ours = ph.SE3.exp_map(np.roll(coordinates, 3, axis=-1))
    assert gap(ph.SE3.from_scipy(theirs), ours) <= 32
    assert gap(ours.as_scipy(), theirs) <= 32
    assert gap(ours.rotation.as_scipy(), ph.SO3.from_scipy(theirs.rotation)) <= 32
    assert np.allclose(ours.rotation.as_mrp(), theirs.rotation.as_mrp())
    assert np.allclose(
        ours.rotation.as_xyzw(), Rotation.from_rotvec(coordinates[..., :3]).as_quat()
    )


def test_parts_go_where_the_matrix_has_them():
    rotation = ph.SO3.exp_map([[0, 0, 1], [0, 1, 0]])
    x = ph.SE23(rotation=rotation, velocity=[1, 2, 3], position=[4, 5, 6])
    assert x.as_matrix()[1, :, 3:].T.tolist() == [[1, 2, 3, 1, 0], [4, 5, 6, 0, 1]]
    assert (x.velocity[0].tolist(), x.position[0].tolist()) == ([1, 2, 3], [4, 5, 6])
    assert x.transform([0, 0, 0]).tolist() == [[4, 5, 6]] * 2
    assert ph.SE2(translation=[1, 2]).log_map().tolist() == [1, 2, 0]
    first, second = ph.DirectProduct(rotation, ph.Rn([7, 8])).factors
    assert (gap(first, rotation), second.vector.tolist()) == (0, [[7, 8]] * 2)


def test_random_rotations_are_uniform_and_seeded():
    angles = ph.SO3.random(20_000, rng=0).angle_to(ph.SO3.random(rng=1))
    assert stats.kstest(angles, lambda angle: (angle - np.sin(angle)) / np.pi).pvalue > 0.01
    assert gap(ph.SE3.random(3, rng=5), ph.SE3.random(3, rng=5)) == 0


def test_a_large_factor_costs_the_mean_of_another_no_digits(rng):
    rotations, stamps = (
        ph.SO3.exp_map(rng.normal(size=(40, 3)) / 2),
        1.7e9 + rng.normal(size=(40, 1)),
    )
    middle, _ = ph.DirectProduct(rotations, ph.Rn(stamps)).mean().factors
    assert np.abs(rotations.minus(middle).mean(axis=0)).max() <= 8 * EPS


def test_the_best_fit_is_scipys(rng):
    truth, body, weights = ph.SO3.random((4, 1), rng), rng.normal(size=(9, 3)), rng.uniform(size=9)
    world = truth.rotate(body)
    assert gap(ph.SO3.from_vector_pairs(world=world, body=body), truth[:, 0]) <= 16
    world += 0.3 * rng.normal(size=world.shape)
    for found, seen in zip(
        ph.SO3.from_vector_pairs(world=world, body=body, weights=weights), world, strict=True
    ):
        assert gap(found, Rotation.align_vectors(seen, body, weights)[0]) <= 32


@pytest.mark.parametrize("angle", [0, 1e-17, 1e-9, 1, np.pi - 1e-9, np.pi])
def test_one_pair_gives_the_smallest_rotation(angle, rng):
    frame = ph.SO3.random(rng=rng)
    body, world = frame.rotate([[1, 0, 0], [np.cos(angle), np.sin(angle), 0]])
    found = ph.SO3.from_vector_pairs(world=2 * world, body=body)
    assert np.abs(found.rotate(body) - world).max() <= 16 * EPS
    assert abs(found.angle_to(ph.SO3.identity()) - angle) <= 16 * EPS
    with pytest.warns(ph.InputWarning, match="along one line"):
        ph.SO3.from_vector_pairs(world=[world, world], body=[body, body])


def test_single_elements_and_handfuls_never_load_a_compiler():
    code = """
import sys, polhode as ph
for shape in [(), 10] * 500:
    x = ph.SE3.random(shape)
    (x @ x).log_map()
print({"cupy", "llvmlite", "scipy"} & set(sys.modules))
"""
    assert python(code) == "set()"
