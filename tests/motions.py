"""Logs whose convention is known, real and synthetic, and each way of rewriting them."""

import functools
import itertools
import warnings

import numpy as np
from scipy.spatial.transform import Rotation

import polhode as ph

_EUROC = ("euroc/V1_02_medium", "euroc/V2_01_easy", "euroc/MH_04_difficult", "tumvi/room4")
_BROAD = (
    "02_undisturbed_slow_rotation_B.mat",
    "07_undisturbed_fast_rotation_B.mat",
    "16_undisturbed_fast_translation_B.mat",
    "33_disturbed_attached_magnet_2cm.hdf5",
)
_PX4 = (
    "sample.ulg.gz",
    "ekf_failure.ulg.gz",
    "sample_appended_multiple.ulg",
    "sample_log_small.ulg.gz",
)

# By the attitude's file: how to read it, and the IMU's file.
REAL = {
    **{f"{name}/groundtruth.csv.gz": ({}, f"{name}/imu0.csv.gz") for name in _EUROC},
    "trajectories/tum/V102.txt": ({}, "euroc/V1_02_medium/imu0.csv.gz"),
    **{f"broad/{name}": ({"columns": "wxyz=opt_quat"}, f"broad/{name}") for name in _BROAD},
    **{f"px4/{name}": ({}, f"px4/{name}") for name in _PX4},
    "ardupilot/log171.bin.gz": ({}, "ardupilot/log171.bin.gz"),
    "ros/robot_localization_test1.bag": (
        {"select": "/imu/data"},
        "ros/robot_localization_test1.bag",
    ),
}
STILL = ("px4/sample_appended_multiple.ulg", "px4/sample_log_small.ulg.gz")

UPS = {
    "+z": [0, 0, 0],
    "-z": [180, 0, 0],
    "+y": [-90, 0, 0],
    "-y": [90, 0, 0],
    "+x": [0, 90, 0],
    "-x": [0, -90, 0],
}
WAYS = list(
    itertools.product(("wxyz", "xyzw"), ("body_to_world", "world_to_body"), UPS, ("rad/s", "deg/s"))
)
FIELDS = ("order", "direction", "up", "gyro_unit")
KINDS = ("tumbling", "still", "one axis", "yaw alone", "noisy", "offset", "remounted")


@functools.cache
def real(data, name):
    options, imu_name = REAL[name]
    with warnings.catch_warnings(action="ignore", category=ph.InputWarning):
        path, imu = ph.read_trajectory(data / name, **options), ph.read_imu(data / imu_name)
    return path.time, path.attitude.as_scipy(), imu.time, imu.gyro, imu.accel


def synthetic(kind, rng, remounted=False):
    """As `real` gives, and then how late the IMU's stamps are."""
    time = np.arange(0, 20, 0.01)
    sizes, rates, phases = rng.uniform([[0.2], [0.3], [0]], [[0.8], [3], [7]], (3, 9)).reshape(
        3, 3, 3
    )
    start = Rotation.random(rng=rng) if rng.random() < 0.5 else Rotation.identity()
    axes = {"still": np.zeros((3, 3)), "yaw alone": np.diag([0, 0, 1.0])}.get(kind, np.eye(3))
    if kind == "one axis":
        axes = np.outer(
            [1, 0, 0], rng.choice([*np.eye(3), Rotation.random(rng=rng).apply([1, 0, 0])])
        )

    def attitude(t):
        return (
            Rotation.from_rotvec((sizes * np.sin(rates * t[:, None, None] + phases)).sum(-1) @ axes)
            * start
        )

    gyro = (attitude(time - 1e-5).inv() * attitude(time + 1e-5)).as_rotvec() / 2e-5
    accel = attitude(time).inv().apply([0, 0, 9.81])
    if remounted:
        squares = Rotation.create_group("O")
        mounting = squares[rng.integers(24)] if rng.random() < 0.5 else Rotation.random(rng=rng)
        gyro, accel = mounting.apply(gyro), mounting.apply(accel)
    noise = 10 ** rng.uniform(-1.5, 0) if kind == "noisy" else 0.003
    gyro = gyro + rng.normal(size=3) * 0.03 + rng.normal(size=gyro.shape) * noise
    seen = attitude(time) * Rotation.from_rotvec(rng.normal(size=gyro.shape) * noise / 20)
    late = rng.uniform(-1, 1) * 10 ** rng.uniform(-2, 0.5) if kind == "offset" else 0.0
    return time, seen, time + late, gyro, accel + rng.normal(size=gyro.shape) * 0.2, late


@functools.lru_cache(maxsize=2 * len(UPS))
def _stored_attitudes(attitude, direction, up):
    turned = Rotation.from_rotvec(UPS[up], degrees=True) * attitude
    return turned if direction == "body_to_world" else turned.inv()


def detect(motion, way):
    time, attitude, imu_time, gyro, accel = motion[:5]
    order, direction, up, unit = way
    numbers = _stored_attitudes(attitude, direction, up).as_quat(scalar_first=order == "wxyz")
    numbers[::7] *= -1
    scales = (1, 1) if unit == "rad/s" else (180 / np.pi, 1 / 9.80665)
    return ph.conventions.detect(
        time=time,
        quaternion=numbers,
        imu_time=imu_time,
        gyro=gyro * scales[0],
        accel=accel * scales[1],
    )


def outcome(found, way):
    answers = [getattr(found, name) for name in FIELDS]
    if any(answer not in (None, truth) for answer, truth in zip(answers, way, strict=True)):
        return "wrong"
    return "undecided" if None in answers else "right"


def sweep(kind, count):
    """Seeded motions, each written one way.

    Up is along z, or along y if the IMU is not remounted. With both oddities at once, a log can be
    number for number that of a plainer vehicle in another convention, and no detector can be right.
    """
    rng = np.random.default_rng(KINDS.index(kind))
    for _ in range(count):
        remounted = kind == "remounted" or (
            kind in ("one axis", "yaw alone") and rng.random() < 0.5
        )
        ways = [way for way in WAYS if way[2][1] in ("z" if remounted else "yz")]
        motion, way = synthetic(kind, rng, remounted), ways[rng.integers(len(ways))]
        yield detect(motion, way), way, motion[5]


def tumble(moments, rate, times):
    """The body rates and attitudes of a free body that starts at the identity, exactly.

    The rates are Jacobi's elliptic functions, and the precession an integral of the third kind
    (Landau and Lifshitz, Mechanics, section 37). The moments must rise, and the polhode go round z.
    """
    import mpmath

    (a, b, c), (p, q, r) = map(mpmath.mpf, moments), map(mpmath.mpf, rate)
    with mpmath.workdps(30):
        energy, squared = a * p**2 + b * q**2 + c * r**2, (a * p) ** 2 + (b * q) ** 2 + (c * r) ** 2
        high, low, size = energy * c - squared, squared - energy * a, mpmath.sqrt(squared)
        peaks = [
            mpmath.sqrt(x) for x in (high / a / (c - a), high / b / (c - b), low / c / (c - a))
        ]
        speed, m = mpmath.sqrt((c - b) * low / (a * b * c)), (b - a) * high / ((c - b) * low)
        assert m < 1 and r > 0  # noqa: PT018
        start, quarter = mpmath.atan2(q / peaks[1], p / peaks[0]), mpmath.ellipk(m)
        n = -c * (b - a) / (a * (c - b))
        rates, angles = [], []
        for t in (0, *times):
            u = mpmath.ellipf(start, m) + speed * t
            cn, sn, dn = (mpmath.ellipfun(name, u, m) for name in ("cn", "sn", "dn"))
            amplitude = mpmath.atan2(sn, cn)
            amplitude += (
                2 * mpmath.pi * mpmath.nint((u / quarter / 4) - amplitude / (2 * mpmath.pi))
            )
            rates.append([peaks[0] * cn, peaks[1] * sn, peaks[2] * dn])
            x, y, z = (moment * each for moment, each in zip((a, b, c), rates[-1], strict=True))
            precession = size * t / c + size * (c - a) / (a * c * speed) * mpmath.ellippi(
                n, amplitude, m
            )
            angles.append([precession % (2 * mpmath.pi), mpmath.acos(z / size), mpmath.atan2(x, y)])
    turned = Rotation.from_euler("ZXZ", np.array(angles, float))
    return np.array(rates, float)[1:], turned[0].inv() * turned[1:]
