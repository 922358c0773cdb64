"""NASA's reference runs, and how far another run is from one. The benchmarks use it too."""

import gzip

import numpy as np
from scipy.spatial.transform import Rotation

FOOT = 0.3048


def reference(data, case, simulation):
    """Altitude in ft, and the attitude against the local north, east and down. None if absent."""
    path = data / "nesc" / f"Atmos_{case:02}_sim_{simulation:02}.csv.gz"
    if not path.exists():
        return None
    with gzip.open(path, "rt") as file:
        table = np.genfromtxt(file, delimiter=",", names=True)
    assert np.allclose(table["time"], np.arange(301) / 10, rtol=0, atol=1e-5)
    angles = np.transpose([table[f"eulerAngle_deg_{axis}"] for axis in ("Yaw", "Pitch", "Roll")])
    return table["altitudeMsl_ft"], Rotation.from_euler("ZYX", angles, degrees=True)


def as_nasa_gives_it(run):
    latitude, longitude, altitude = run.geodetic.T
    local = Rotation.from_euler("ZY", np.c_[longitude, -90 - latitude], degrees=True)
    site = Rotation.from_matrix([[0, 0, 1], [1, 0, 0], [0, 1, 0]])  # At latitude and longitude 0.
    return altitude / FOOT, local.inv() * site * Rotation.from_quat(run.attitude.as_xyzw())


def apart(first, second):
    """At most, in ft and in degrees."""
    turn = (first[1].inv() * second[1]).magnitude()
    return np.abs(first[0] - second[0]).max(), np.degrees(turn.max())
