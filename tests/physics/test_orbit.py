import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation
from support import columns

import polhode as ph

GM, SIZE, ECCENTRICITY = 3.986004418e14, 9e6, 0.2
ELEMENTS = {"inclination": 1.0, "raan": 2.0, "argument_of_perigee": -0.7}


def satellite(orbit=(), **initial):
    given = {"semi_major_axis": SIZE, "eccentricity": ECCENTRICITY, **ELEMENTS, **dict(orbit)}
    return {
        "duration": 3000,
        "step": 100,
        "integrator": "dopri5",
        "rtol": 1e-13,
        "world": {"type": "round", "latitude_deg": 20, "longitude_deg": -50},
        "vehicle": {"type": "rigid_body", "mass": 1, "inertia": [1, 1, 1]},
        "initial": {"orbit": given, **initial},
    }


def test_elements_give_keplers_ellipse_over_any_site():
    run = ph.simulate(satellite({"earth_angle": 1.3}))
    mean = np.sqrt(GM / SIZE**3) * 3000
    anomaly = brentq(lambda x: x - ECCENTRICITY * np.sin(x) - mean, 0, 7, xtol=1e-15)
    plane = [np.cos(anomaly) - ECCENTRICITY, np.sqrt(1 - ECCENTRICITY**2) * np.sin(anomaly), 0]
    x, y, z = expected = Rotation.from_euler("ZXZ", [2.0, 1.0, -0.7]).apply(plane) * SIZE
    assert columns(run, "inertial_px", "inertial_py", "inertial_pz")[-1] == pytest.approx(
        expected, abs=1e-3
    )
    longitude = (np.arctan2(y, x) - 1.3 - 7.292115e-5 * 3000 + np.pi) % (2 * np.pi) - np.pi
    place = np.degrees([np.arctan2(z, np.hypot(x, y)), longitude])
    assert run.geodetic[-1, :2] == pytest.approx(place, abs=1e-8)
    kept = columns(run, "semi_major_axis", "eccentricity", "inclination")
    assert kept == pytest.approx(np.tile([SIZE, ECCENTRICITY, 1.0], (31, 1)), rel=1e-10)


def test_a_body_that_turns_with_a_circular_orbit_keeps_facing_the_earth():
    attitude = {"euler": [0.3, -0.2, 0.1], "sequence": "ZYX"}
    given = satellite({"eccentricity": 0}, attitude=attitude, angular_velocity_frame="orbit")
    run = ph.simulate(given)
    angles = columns(run, "orbit_yaw", "orbit_pitch", "orbit_roll")
    assert angles == pytest.approx(np.tile([0.3, -0.2, 0.1], (31, 1)), abs=1e-7)
    outward = run.position[-1] + [0, 0, 20902255.199 * 0.3048]
    down = Rotation.from_euler("ZYX", [0.3, -0.2, 0.1]).inv().apply([0, 0, 1])
    assert run.attitude[-1].rotate(down) == pytest.approx(-outward / SIZE, abs=1e-7)


def test_an_epoch_gives_the_earths_angle():
    """The Earth rotation angle at J2000 is 280.46061837504°."""
    given = satellite(dict.fromkeys(ELEMENTS, 0)) | {"epoch": "2000-01-01T12:00:00Z"}
    assert ph.simulate(given).geodetic[0, 1] == pytest.approx(360 - 280.46061837504, abs=1e-8)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (satellite({"semi_major_axis": 6778}), "inside the Earth"),
        (satellite({"inclination": 51.6}), "inclination: it is over 180°"),
        (satellite({"eccentricity": 1.2}), "no ellipse"),
        (satellite({"position": [7e6, 0, 0]}), "exactly one form"),
        (satellite(position=[0, 0, 1]), "initial.orbit takes its place"),
        (satellite() | {"world": {}}, "needs a round Earth"),
    ],
)
def test_an_orbit_that_cannot_be_is_named(given, said):
    with pytest.raises(ph.InputError, match=said):
        ph.simulate(given)


def test_an_orbit_through_the_earth_is_doubted():
    orbit = {"semi_major_axis": 7e6, "eccentricity": 0.5, "true_anomaly": np.pi}
    with pytest.warns(ph.InputWarning, match=r"its perigee is 3.5e\+06 m from the centre"):
        ph.Simulation(satellite(orbit), compiled=False)
