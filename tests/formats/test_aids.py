"""Barometers, wheels, Doppler logs, optical flow and ranges, in each format that has them."""

import gzip

import log_builders as build
import numpy as np
import pytest
from log_builders import NOON

import polhode as ph
from polhode.formats.aids import aids_in
from polhode.formats.reader import reading
from polhode.physics.atmosphere import pressure_altitude

ROWS = np.arange(10)
MICROSECONDS = 5_000_000 + 100_000 * ROWS
AT_1000_M = 89_876.0  # Pascals, by table I of the U.S. Standard Atmosphere, 1976.
IMU = "gx,gy,gz,ax,ay,az", "0,0,0,0,0,9.81"


def aids(path, **options):
    with reading(path, **options) as reader:
        return {aid.kind: aid for aid in reader.aids()}


def table(header, *rows, imu=True):
    lines = [["t", header, *IMU[:imu]]]
    lines += [[str(k / 10), str(row), *IMU[1:] * imu] for k, row in enumerate(rows)]
    return "".join(",".join(line) + "\n" for line in lines)


def test_pressure_altitude_is_that_of_the_standards_table():
    """Five digits of pressure leave 0.4 m."""
    listed = {
        -1000: 1.1393e5,
        0: 101325,
        5000: 5.4048e4,
        15e3: 1.2111e4,
        30e3: 1197.0,
        50e3: 79.779,
    }
    assert pressure_altitude(np.array([*listed.values()])) == pytest.approx([*listed], abs=0.6)
    assert np.isnan(pressure_altitude(np.array([0.0, -1.0, np.nan]))).all()


# Tables


@pytest.mark.parametrize(
    ("header", "row", "kind", "expected"),
    [
        ("pressure_altitude", 12.5, "barometer", 12.5),
        ("baro_alt", 12.5, "barometer", 12.5),
        ("Barometric Altitude (ft)", 100, "barometer", 30.48),
        ("baro_alt_cm", 250, "barometer", 2.5),
        ("pressure", AT_1000_M, "barometer", 1000),
        ("pressure_hPa", AT_1000_M / 100, "barometer", 1000),
        ("Air pressure (mbar)", AT_1000_M / 100, "barometer", 1000),
        ("baro [kPa]", AT_1000_M / 1000, "barometer", 1000),
        ("Pressure (inHg)", 26.5404, "barometer", 1000),
        ("wheel_speed", -3, "speed", -3),
        ("wheel_speed_kmh", 36, "speed", 10),
        ("WheelSpeed (km/h)", 36, "speed", 10),
        ("wheel_speed_ms", 10, "speed", 10),
        ("can_speed_mph", 10, "speed", 4.4704),
        ("wheel_speed_fl,wheel_speed_fr,wheel_speed_rl,wheel_speed_rr", "1,2,3,6", "speed", 3),
        ("left_wheel_vel (m/s),right_wheel_vel (m/s)", "1,2", "speed", 1.5),
        ("dvl_vx,dvl_vy,dvl_vz", "1,2,3", "body_velocity", [1, 2, 3]),
        ("dvl_vel_frd_x,dvl_vel_frd_y,dvl_vel_frd_z", "1,2,3", "body_velocity", [1, -2, -3]),
        ("flow_vx,flow_vy", "1,2", "body_velocity", [1, 2, np.nan]),
        ("range,beacon_x,beacon_y,beacon_z", "9,1,2,3", "range", [9, 1, 2, 3]),
        ("uwb_range_mm,anchor_north,anchor_east,anchor_down", "9e3,1,2,3", "range", [9, 2, 1, -3]),
    ],
)
def test_a_column_is_an_aid_by_its_name(saved, header, row, kind, expected):
    path = saved(table(header, row, row))
    (from_log,) = aids_in(build.imu(path)[0])
    for aid in (aids(path)[kind], from_log, aids(saved(table(header, row, row, imu=False)))[kind]):
        assert (aid.kind, aid.time.tolist(), aid.sigma) == (kind, [0, 0.1], None)
        assert aid.values[1] == pytest.approx(expected, rel=1e-4, nan_ok=True)


@pytest.mark.parametrize(
    "header",
    [
        "speed,gps_speed,airspeed,vehicle_speed",
        "altitude,baro_temp,baro_alt_bias,baro",
        "tire_pressure,diff_pressure,dynamic_pressure (Pa),water_pressure",
        "wheel_speed_cmd,wheel_speed_setpoint,left_wheel_velocity,wheel_speed_rpm",
        "wheel_speed_1,wheel_speed_2,wheel_torque_1,wheel_torque_2",
        "flow_x,flow_y,vel_body_x,vel_body_y",
        "range,distance,beacon_x,beacon_y",
    ],
)
def test_what_could_be_something_else_is_no_aid(saved, header):
    path = saved(table(header, "50,60,70,80", "51,61,71,81"))
    assert (aids(path), aids_in(build.imu(path)[0])) == ({}, [])


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("wheel_speed (rpm)", 100, "wrong unit"),
        ("wheel_speed", "fast", "text"),
        ("wheel_speed", 120, "too fast"),
        ("wheel_speed_left,wheel_speed_right", "1,-1", "opposite"),
        ("pressure (bar)", 2.5, "open air"),
        ("pressure", 14.7, "no unit"),
    ],
)
def test_an_aid_that_cannot_be_used_says_why(saved, header, row, cause):
    with pytest.warns(ph.InputWarning, match=cause):
        assert aids(saved(table(header, row, row))) == {}


def test_rows_without_a_reading_are_left_out(saved):
    between = table("pressure_altitude,pressure_altitude_sigma", "1,0.5", ",", "nan,0", "2,0.25")
    aid = aids(saved(between))["barometer"]
    assert np.c_[aid.time, aid.values, aid.sigma].tolist() == [[0, 1, 0.5], [0.3, 2, 0.25]]
    held = aids(saved(table("baro_alt", 1, 1, 1, 2, 2, 2)))["barometer"]
    assert held.time.tolist() == [0, 0.3]


def test_a_unit_in_a_row_of_its_own_stays_with_the_log(saved, tmp_path):
    head, *rows = table("wheel_speed", 36, 72).splitlines(keepends=True)
    path = saved("".join([head, "s,km/h,rad/s,rad/s,rad/s,m/s^2,m/s^2,m/s^2\n", *rows]))
    ph.write(log := ph.read_imu(path), tmp_path / "log.parquet")
    for aid in (aids(path)["speed"], *aids_in(log), aids(tmp_path / "log.parquet")["speed"]):
        assert aid.values == pytest.approx([10, 20])


def test_aids_follow_the_convention_and_the_rate_that_are_given(saved):
    text = f"dvl_vx,dvl_vy,{IMU[0]}\n" + f"1,2,{IMU[1]}\n" * 2
    aid = aids(saved(text), convention="px4", rate=4)["body_velocity"]
    assert aid.time.tolist() == [0, 0.25]
    assert aid.values[0] == pytest.approx([1, -2, np.nan], nan_ok=True)


def test_ranges_to_several_beacons_are_one_aid(saved):
    header = ",".join(f"range_{n},beacon_{n}_x,beacon_{n}_y,beacon_{n}_z" for n in (1, 2))
    aid = aids(saved(table(header, "5,1,0,0,6,0,1,0", ",1,0,0,7,0,1,0")))["range"]
    assert aid.time.tolist() == [0, 0, 0.1]
    assert aid.values.tolist() == [[5, 1, 0, 0], [6, 0, 1, 0], [7, 0, 1, 0]]


def test_a_folder_has_a_file_for_each_sensor(saved, tmp_path):
    stamps = [f"{NOON + k / 10:.1f}" for k in range(3)]
    for name, header, row in [
        ("imu", *IMU),
        ("gps", "lat,lon,alt,speed", "47,8,400,9"),
        ("Barometer", "relativeAltitude,pressure", f"0,{AT_1000_M / 100}"),
        ("wheel_speeds", "left,right,steering_angle", "1,2,30"),
    ]:
        saved(f"time,{header}\n" + "".join(f"{t},{row}\n" for t in stamps), name=f"{name}.csv")
    found, imu = aids(tmp_path), ph.read_imu(tmp_path)
    assert found["barometer"].values == pytest.approx([1000] * 3, abs=0.1)
    assert "hPa" in found["barometer"].notes[0]
    assert found["speed"].values.tolist() == [1.5] * 3
    assert (found["speed"].epoch_ns, *found["speed"].time) == (imu.epoch_ns, *imu.time)


# Autopilots


@pytest.mark.parametrize("name", ["ekf_failure", "sample_log_small"])
def test_px4s_pressure_gives_the_altitude_that_px4_found(data, name):
    """Its float32 formula, with rounder constants, is good to 0.1 m there."""
    from pyulog import ULog

    with gzip.open(path := data / "px4" / f"{name}.ulg.gz") as file:
        own = ULog(file, ["vehicle_air_data"]).data_list[0].data
    aid = aids(path)["barometer"]
    assert aid.values == pytest.approx(own["baro_alt_meter"], abs=0.1)
    assert aid.time == pytest.approx(own["timestamp_sample"] / 1e6)


def test_an_old_px4_barometer_is_read_once_for_each_sample(tmp_path):
    fields = "uint64_t timestamp;int32_t baro_timestamp_relative;float baro_alt_meter"
    rows = [(10**6, 2**31 - 1, 0), (2 * 10**6, -(10**5), 7), (2_100_000, -2 * 10**5, 7)]
    aid = aids(build.ulog(tmp_path, {"sensor_combined": fields}, {"sensor_combined": rows}))
    assert (aid["barometer"].time.tolist(), aid["barometer"].values.tolist()) == ([1.9], [7])


@pytest.mark.parametrize("pressure", [AT_1000_M, AT_1000_M / 100])
def test_px4s_own_barometer_is_in_pascals_or_millibars(tmp_path, pressure):
    formats = {"sensor_baro": "uint64_t timestamp;float pressure"}
    aid = aids(build.ulog(tmp_path, formats, {"sensor_baro": [(1, pressure)]}))["barometer"]
    assert aid.values == pytest.approx([1000], abs=0.1)


def test_optical_flow_is_a_velocity_with_its_range(tmp_path):
    """MAVLink's OPTICAL_FLOW_RAD: moving along +x gives +y flow, and along +y (right) gives −x.

    It is 2 m up, goes 1 m/s forward and 0.5 m/s right, and turns at 0.1 and 0.2 rad/s.
    """
    flow, gyro = np.array([-0.25 + 0.1, 0.5 + 0.2]), np.array([0.1, 0.2])
    fields = "uint64_t timestamp;float[2] pixel_flow;float[3] delta_angle;float distance_m;"
    formats = {"vehicle_optical_flow": fields + "int32_t integration_timespan_us;uint8_t quality"}
    rows = [(10**6 * (k + 1), *flow / 10, *gyro / 10, 0, 2, 10**5, 200 * k) for k in (0, 1)]
    px4 = build.ulog(tmp_path, formats, {"vehicle_optical_flow": rows})
    messages = [("RFND", 1_900_000, 0, 9, 4, 0), ("RFND", 1_900_000, 1, 2, 4, 25)]
    messages += [("OF", us, 200, *flow, *gyro) for us in (1_950_000, 9_000_000)]
    for path in (px4, build.dataflash(tmp_path, messages)):
        aid = aids(path)["body_velocity"]
        assert aid.time == pytest.approx([1.95])
        assert aid.values[0] == pytest.approx([1, -0.5, np.nan], nan_ok=True)


def test_ardupilots_primary_barometer_and_its_wheels_are_read(tmp_path):
    messages = [("PARM", 0, b"BARO_PRIMARY", 1)]
    for k, us in enumerate(MICROSECONDS):
        messages += [("BARO", us, 0, 101325, 1), ("BARO", us, 1, AT_1000_M, k > 1)]
        messages.append(("WENC", us, 0.1 * k, 0.3 * k))
    found = aids(build.dataflash(tmp_path, messages))
    assert found["barometer"].values == pytest.approx([1000] * 8, abs=0.1)
    assert found["speed"].values == pytest.approx([2] * 9, rel=1e-5)
    assert found["speed"].time == pytest.approx(MICROSECONDS[1:] / 1e6 - 0.05)


def test_telemetry_has_the_barometer_of_the_vehicle_that_is_selected(tmp_path):
    packets = []
    for system, pressure in ((1, 1013.25), (2, AT_1000_M / 100)):
        for k in ROWS:
            packets.append((k / 10, system, "scaled_imu", 100 * k, 0, 0, -1000, *[0] * 6))
            packets.append((k / 10 + 0.03, system, "scaled_pressure", 100 * k, pressure, 0, 0))
    path = build.tlog(tmp_path, packets)
    aid, imu = aids(path, select="2:imu")["barometer"], build.imu(path, select="2:imu")[0]
    assert aid.values == pytest.approx([1000] * 10, abs=0.1)
    assert (aid.epoch_ns, *aid.time) == (imu.epoch_ns, *imu.time)


# ROS


def odometry(velocity, child="base_link"):
    twist = {"twist": {"linear": build.xyz(velocity)}, "covariance": np.eye(6).ravel() / 100}
    pose = {"pose": {"orientation": build.xyz((0, 0, 0, 1))}}
    fields = {"child_frame_id": child, "twist": twist, "pose": pose}
    return "nav_msgs/msg/Odometry", [{"header": build.header(NOON, "odom")} | fields]


def twist(velocity, frame="base_link"):
    message = {"header": build.header(NOON, frame), "twist": {"linear": build.xyz(velocity)}}
    return "geometry_msgs/msg/TwistStamped", [message]


def pressure(pascals):
    message = {"header": build.header(NOON, ""), "fluid_pressure": pascals, "variance": 100.0}
    return "sensor_msgs/msg/FluidPressure", [message]


def test_a_bags_aids_are_those_that_its_own_robot_measured(tmp_path):
    level = "sensor_msgs/msg/Imu", [build.imu_message(NOON)]
    topics = {"/a/imu": level, "/a/wheel/odom": odometry((9, 0, 0)), "/b/imu": level}
    topics |= {"/b/cmd_vel": twist((8, 0, 0)), "/b/odometry/filtered": odometry((7, 0, 0))}
    topics |= {"/b/nav/odom": odometry((6, 0.01, 0)), "/b/odom": odometry((1, 0, 0))}
    topics |= {"/b/diff_pressure": pressure(9e4), "/b/static_pressure": pressure(AT_1000_M)}
    topics |= {"/b/dvl/velocity": twist((1, 2, 3), "dvl_link_frd")}
    found = aids(build.bag(tmp_path, topics), select="/b/imu")
    assert (found["speed"].name, *found["speed"].values, *found["speed"].sigma) == (
        "/b/odom",
        1,
        0.1,
    )
    assert found["body_velocity"].values.tolist() == [[1, -2, -3]]
    assert found["barometer"].values == pytest.approx([1000], abs=0.1)
    assert found["barometer"].sigma == pytest.approx([10 / (1.1117 * 9.8036)], rel=1e-3)  # dp / ρg


def test_a_real_robots_wheel_speed_is_the_rate_of_its_odometry(data):
    path = data / "ros" / "nav2_turtlebot.mcap"
    aid, (track, _) = aids(path)["speed"], build.trajectory(path, select="/odom")
    assert aid.time.tolist() == track.time.tolist()
    driven = np.linalg.norm(np.diff(track.position, axis=0), axis=1).sum()
    assert np.trapezoid(np.abs(aid.values), aid.time) == pytest.approx(driven, rel=0.01)
