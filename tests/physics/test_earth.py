import gzip

import nasa
import numpy as np
import pytest
from lane_code import faults
from scipy.integrate import quad, solve_ivp
from scipy.spatial.transform import Rotation
from support import MASS, flight

import polhode as ph
from polhode.examples import examples
from polhode.frames.geodesy import earth_fixed
from polhode.physics.atmosphere import air_at, standard_atmosphere
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options

SPIN, GM, RADIUS, J2 = 7.292115e-5, 3.986004418e14, 6378137.0, 0.00108262982


@pytest.mark.parametrize("method", ["dopri5", "rk4"])
@pytest.mark.parametrize("case", range(1, 11))
def test_nasas_check_cases(data, case, method):
    run = nasa.as_nasa_gives_it(ph.simulate(load(f"nasa-{case}").given | {"integrator": method}))
    feet, degrees = nasa.apart(run, nasa.reference(data, case, 4))
    assert feet < 0.01
    if case == 3:  # Simulation 06 damps the rate against the air, as we do.
        assert nasa.apart(run, nasa.reference(data, case, 6))[1] < 0.01
    else:
        assert degrees < 1e-4


def test_an_ensemble_of_cannonballs_stays_in_lanes_with_rk4():
    assert "nasa-9" in examples()
    job = Job(load(load("nasa-9").given | {"integrator": "rk4"}), Options.of(16, 0, 1))
    assert faults(job.stepper.text) == set()


@pytest.mark.parametrize("latitude", [-35.0, 62.0, 90.0])
def test_a_long_shot_agrees_with_one_in_inertial_axes(latitude):
    site = np.array([latitude, 179.0, 800.0])
    world = {"type": "WGS-84", "latitude_deg": latitude, "longitude_deg": 179, "altitude": 800}
    shot = {"velocity": [3000, 1000, 3000]}
    run = ph.simulate(flight(world=world, initial=shot, duration=600, step=0.25, sample_rate=0.1))

    def slope(t, y):
        r, squared = np.linalg.norm(y[:3]), (y[2] / np.linalg.norm(y[:3])) ** 2
        oblate = 1 + 1.5 * J2 * (RADIUS / r) ** 2 * (np.array([1, 1, 3]) - 5 * squared)
        return np.r_[y[3:], -GM / r**3 * oblate * y[:3]]

    local, start = (
        Rotation.from_euler("ZX", [90 + 179, 90 - latitude], degrees=True),
        earth_fixed(site),
    )
    velocity = local.apply(shot["velocity"]) + np.cross([0, 0, SPIN], start)
    inertial = (
        solve_ivp(slope, (0, 600), np.r_[start, velocity], "DOP853", run.time, rtol=1e-13).y[:3].T
    )
    back = Rotation.from_rotvec(np.outer(run.time, [0, 0, -SPIN]))
    assert np.abs(start + local.apply(run.position) - back.apply(inertial)).max() < 1e-4
    assert np.abs(earth_fixed(run.geodetic) - (start + local.apply(run.position))).max() < 1e-7
    assert np.abs(run.geodetic[:, 1]).max() <= 180
    # With no inertial rate, the body turns backwards against the Earth.
    assert (
        (local.inv() * back * local)
        .approx_equal(Rotation.from_quat(run.attitude.as_xyzw()), atol=1e-12)
        .all()
    )


def test_an_imu_at_rest_reads_normal_gravity_and_the_earths_rate():
    """Somigliana's formula, from which gravity with J2 alone differs by up to 1e-5 of itself."""
    initial, world = {"angular_velocity_frame": "earth"}, {"type": "wgs84", "latitude_deg": 45}
    imu = ph.simulate(flight(world=world, initial=initial, ground=True, imu=True)).imu
    normal = 9.7803253359 * (1 + 0.00193185265241 / 2) / np.sqrt(1 - 0.00669437999013 / 2)
    assert np.allclose(imu.accel, [0, 0, normal], 0, 1e-4)
    assert np.allclose(imu.gyro, SPIN * np.sqrt([0, 0.5, 0.5]), 0, 1e-18)


def test_a_quadrotor_holds_its_place_on_the_turning_earth():
    run = ph.simulate(
        flight(world={"type": "round", "latitude_deg": 30}, control={"type": "pid"}, duration=20)
    )
    assert np.abs(run.position[-1] - [0, 0, 2]).max() < 1e-6
    assert {"latitude_deg", "longitude_deg", "altitude"} <= set(run.to_arrow().column_names)


@pytest.mark.parametrize(
    ("altitude", "density", "sound"),
    [  # From the standard's tables.
        (-5000, 1.9311, 358.99), (0, 1.2250, 340.29), (10e3, 0.41351, 299.53),
        (20e3, 8.8910e-2, 295.07), (30e3, 1.8410e-2, 301.71), (50e3, 1.0269e-3, 329.80),
        (70e3, 8.2829e-5, 297.06), (80e3, 1.8458e-5, 282.54), (86e3, 6.958e-6, 274.10),
    ],
)  # fmt: skip
def test_the_atmosphere_is_the_standards(altitude, density, sound):
    air = air_at(standard_atmosphere(), altitude)
    assert (air.density, air.speed_of_sound) == pytest.approx((density, sound), rel=1e-4)


def test_the_atmosphere_is_nasas(data):
    with gzip.open(data / "nesc/Atmos_09_sim_04.csv.gz", "rt") as file:
        table = np.genfromtxt(file, delimiter=",", names=True)
    density = [air_at(standard_atmosphere(), h * 0.3048).density for h in table["altitudeMsl_ft"]]
    assert np.allclose(density, table["airDensity_slug_ft3"] * 14.593902937 / 0.3048**3, 1e-5, 0)


def test_past_its_range_the_atmosphere_holds_below_and_thins_away_above():
    low, edge, high, far = (
        air_at(standard_atmosphere(), h).density for h in (-9e6, 86e3, 91.6e3, 1e9)
    )
    assert low == air_at(standard_atmosphere(), -5e3).density
    assert (high / edge, far) == (pytest.approx(1 / np.e, rel=0.01), 0)


def test_drag_follows_its_table_in_mach():
    mach, values = [0.5, 1, 1.5], [0.3, 0.9, 0.6]
    aerodynamics = {"area": 0.01, "mach": mach, "drag_coefficient": values}
    level = {"world__gravity": 0, "initial": {"velocity": [700, 0, 0]}}
    run = ph.simulate(flight(vehicle__aerodynamics=aerodynamics, duration=3, step=1e-4, **level))

    def slowness(v):
        return MASS / (0.5 * 1.225 * v**2 * 0.01 * np.interp(v / 340.294, mach, values))

    assert (end := run.velocity[-1, 0]) < 150
    assert quad(slowness, end, 700, points=340.294 * np.array(mach))[0] == pytest.approx(
        3, rel=1e-5
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"world": {"type": "wgs84", "latitude_deg": 91}}, "latitude_deg: 91 is past a pole"),
        (
            {"world": {"type": "round", "gravity": 9}},
            'gravity: unknown key.\nIt is a key of type = "flat"',
        ),
        ({"world": {"rotating": True}}, 'type = "round" or "wgs84"'),
        ({"vehicle__aerodynamics": {"area": 1, "damping": [-1, -1, -1]}}, "span: with damping"),
        (
            {"vehicle__aerodynamics": {"area": 1, "mach": [1, 0], "drag_coefficient": [1, 1]}},
            "not rise",
        ),
        ({"wind": {"altitudes": [0, 9]}}, "2 entries for 0 velocities"),
    ],
)
def test_bad_input_is_named(changes, cause):
    with pytest.raises(ph.InputError, match=cause):
        ph.simulate(flight(**changes))
