"""What `navigate` makes of a receiver that never had a fix, and of ROS's frames that drift."""

import log_builders as build
import numpy as np
import pytest
from log_builders import NOON
from support import cli

import polhode as ph
from polhode.inertial.odometry import is_dead_reckoned

pytestmark = pytest.mark.filterwarnings("always::polhode.InputWarning")

SECONDS, MICROSECONDS = NOON + np.arange(30) / 10, range(100_000, 3_100_000, 100_000)
FIX, TF = "sensor_msgs/msg/NavSatFix", "tf2_msgs/msg/TFMessage"
IMU = {"/imu": ("sensor_msgs/msg/Imu", [build.imu_message(t) for t in SECONDS])}


def fixes(status, latitude):
    place = {"status": {"status": status}, "latitude": latitude, "longitude": latitude}
    return FIX, [{"header": build.header(t, "gps"), **place} for t in SECONDS]


def text(folder, content):
    (folder / "log").write_text(content)
    return folder / "log"


def table(folder, header, row):
    return text(folder, f"t,{header}\n" + "".join(f"{t},{row}\n" for t in range(30)))


def px4(folder):
    fields = "uint64_t timestamp;int32_t lat;int32_t lon;int32_t alt;uint8_t fix_type"
    rows = [(us, 0, 0, -17_000, 0) for us in MICROSECONDS]
    return build.ulog(folder, {"vehicle_gps_position": fields}, {"vehicle_gps_position": rows})


def gpx(folder):
    point = '<trkpt lat="0" lon="0"><time>2024-03-01T12:00:0{}Z</time><fix>none</fix></trkpt>'
    points = "".join(map(point.format, range(9)))
    return text(folder, f'<gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>')


def rtklib(folder):
    header = "% program   : RTKPOST\n%  GPST  latitude(deg) longitude(deg)  height(m)   Q  ns\n"
    return text(folder, header + "".join(f"2024/03/01 12:00:0{n}.0 0 0 0 0 0\n" for n in range(9)))


INDOORS = {
    "ros": lambda folder: build.bag(folder, {"/gps": fixes(-1, 0.0)}),
    "ros with NaN": lambda folder: build.bag(folder, {"/gps": fixes(0, np.nan)}),
    "px4": px4,
    "ardupilot": lambda folder: build.dataflash(
        folder, [("GPS", us, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0) for us in MICROSECONDS]
    ),
    "mavlink": lambda folder: build.tlog(
        folder, [(us / 1e6, 1, "gps_raw_int", us, 1, *[0] * 8) for us in MICROSECONDS]
    ),
    "nmea": lambda folder: text(folder, build.sentences(*["GPGGA,120000,,,,,0,00,,,,,,,"] * 3)),
    "gpx": gpx,
    "rtklib": rtklib,
    "a table of zeros": lambda folder: table(folder, "latitude,longitude,altitude", "0,0,0"),
    "a table with a flag": lambda folder: table(folder, "lat,lon,alt,fix_type", "0,0,-17,0"),
}


@pytest.mark.parametrize("source", INDOORS)
def test_a_receiver_that_never_had_a_fix_is_named_as_the_cause(tmp_path, source):
    imu = table(tmp_path, "gx,gy,gz,ax,ay,az", "0,0,0,0,0,9.81").rename(tmp_path / "imu.csv")
    done = cli("navigate", imu, "--fixes", INDOORS[source](tmp_path))
    last = done.stderr.splitlines()[-1]
    assert (done.exit_code, "open sky" in last, "export" in done.stderr) == (2, True, False), last


@pytest.mark.parametrize("status", [-1, 0])
def test_a_log_from_indoors_still_gives_its_attitude(tmp_path, status):
    done = cli("navigate", build.bag(tmp_path, IMU | {"/gps": fixes(status, 0.0)}))
    assert (done.exit_code, "attitude alone" in done.stdout) == (0, True)
    assert "never had a fix" in done.stderr


def test_a_second_receiver_stands_in_for_one_that_never_had_a_fix(tmp_path):
    bag = build.bag(tmp_path, IMU | {"/a": fixes(-1, 0.0), "/b": fixes(0, 47.0)})
    done = cli("navigate", bag)
    assert "with fixes" in done.stdout
    assert "those of /b" in done.stderr


@pytest.mark.parametrize(
    ("topic", "frame", "drifts"),
    [
        ("/pose", "odom", True),
        ("/odometry/filtered", "robot1/odom_combined", True),
        ("/odom", "", True),
        ("/wheel/odometry", "world", True),
        ("/odometry/filtered", "map", False),
        ("/vicon/odom", "world", False),
    ],
)
def test_a_topic_drifts_by_its_frame(tmp_path, topic, frame, drifts):
    """REP 105, "Coordinate Frames"."""
    pose = {"pose": {"pose": {"position": build.xyz((1, 2, 0)), "orientation": {"w": 1.0}}}}
    messages = [{"header": build.header(t, frame), **pose} for t in SECONDS]
    log = ph.read_trajectory(build.bag(tmp_path, {topic: ("nav_msgs/msg/Odometry", messages)}))
    assert is_dead_reckoned(log) == drifts
    if "odom" in frame:
        ph.write(log, tmp_path / "track.csv")
        assert is_dead_reckoned(ph.read_trajectory(tmp_path / "track.csv"))


def test_a_chain_of_transforms_drifts_if_it_starts_in_odom(tmp_path):
    moving = [build.tf(t, "odom", "base", (k, 0, 0)) for k, t in enumerate(SECONDS)]
    still = [build.tf(NOON, "map", "odom"), build.tf(NOON, "base", "imu")]
    bag = build.bag(tmp_path, {"/tf": (TF, moving), "/tf_static": (TF, still)})
    logs = (
        ph.read_trajectory(bag, select=f"/tf:{way}") for way in ("odom.base", "odom.imu", "map.imu")
    )
    assert list(map(is_dead_reckoned, logs)) == [True, True, False]
