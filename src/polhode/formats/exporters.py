"""What the programs that export tables take for granted: one row for each, found by its header.

A row only says what the general reader cannot know. docs/exporters.md has the sources.
"""

from dataclasses import replace

from polhode.formats.exporter import Exporter
from polhode.formats.messages import exports
from polhode.formats.signs import Appearance, Sign
from polhode.frames.convention import HOUSE, NED_FRD, Convention
from polhode.logs.log import ELLIPSOID

_NWU = Convention(world="NWU")
_NUMBER = r"[-+.\de]+"


def _sensor_logger(
    platform: str, sign: str, raw: str, frames: Convention, **notes: str
) -> Exporter:
    sensors = r"TotalAcceleration|Accelerometer\w*|Gravity|Gyroscope|Magnetometer"
    return Exporter(
        "Sensor Logger",
        [Sign("time secondselapsed", platform, least_step=1e3)],
        settings={rf"\A.*?(?P<sensor>{sensors})": "unknown"},
        names={
            "time": "t",
            "([xyz])": r"{sensor} \1",
            "Accelerometer (.)": rf"free acceleration \1 ({sign}m/s^2)",
            "Gravity (.)": rf"gravity \1 ({sign}m/s^2)",
            "AccelerometerUncalibrated (.)": rf"acceleration \1 ({raw})",
            "TotalAcceleration (.)": r"acceleration \1 (m/s^2)",
            "roll|pitch|yaw": "",  # Its pitch is about x. The quaternion says the same.
        },
        units={"t": "ns", "gyro": "rad/s", "magnetometer": "µT"},
        frames=frames,
        notes={rf"\A.*?{sensor}": note for sensor, note in notes.items()},
        height_datum=ELLIPSOID,
    )


def _betaflight(signs: list[Sign], gyro: str, accel: str, place: str, **notes: str) -> Exporter:
    """Its world is north-west-up, and its heading is minus the yaw."""
    return Exporter(
        "Betaflight",
        signs,
        settings={r"^acc_1G,(?P<counts>\d+)": "2048"},
        names={
            r"gyroADC\[(\d)\](.*)": r"gyro[\1]\2",
            r"accSmooth\[(\d)\](.*)": r"accel[\1]\2",
            r"magADC\[(\d)\]": r"magnetometer[\1] (counts)",
            r"heading\[0\]": "roll (rad)",
            r"heading\[1\]": "pitch (rad)",
            r"heading\[2\]": "yaw (-1 × rad)",
            r"heading(?: \(deg\))?": "yaw (-1 × deg)",
            r"GPS_coord\[0\]": f"latitude ({place})",
            r"GPS_coord\[1\]": f"longitude ({place})",
            "baroAlt": "baro altitude (cm)",
            "GPS_altitude": "altitude msl (0.1 × m)",
            "(?:GPS_|navPos|navVel|navAcc|imuQuaternion|attitude|axis|debug).*": "",
        },
        units={"t": "us", "gyro": gyro, "accel": accel, "euler": "deg"},
        frames=_NWU,
        notes={"GPS_altitude": "its altitude is taken as in decimetres, as since Betaflight 4.0"}
        | notes,
    )


_XSENS = {
    "SampleTimeFine": "t",
    "Quat_q0": "quaternion w",
    **{f"Quat_q{number}": f"quaternion {axis}" for number, axis in enumerate("xyz", 1)},
    r"(?:UTC_|dq_|dv|OriInc|VelInc|FreeAcc_[ENU]).*|Year|Month|Day|Second": "",
    r"Mag_(.)": r"magnetometer \1 (a.u.)",
}
_XSENS_DOT = Exporter(
    "Movella DOT",
    [
        Sign("sampletimefine", r"^(?:DeviceTag:|© (?:Xsens|Movella))"),
        Sign("sampletimefine eulerx|quatw|dqw"),
        Sign("sampletimefine", r"\A(?!//)", least_step=8000),  # It samples at up to 120 Hz.
    ],
    names=_XSENS | {"FreeAcc_(.)": r"free acceleration \1"},
    units={"t": "us", "gyro": "deg/s", "accel": "m/s^2", "euler": "deg"},
)
CRAZYFLIE = Exporter(
    "Crazyflie",
    [
        Sign(
            r"timestamp|tick stateestimate\.\w+|stabilizer\.(roll|thrust)|motor\.m1", least_step=0.5
        )
    ],
    names={
        "timestamp|tick": "t",
        r"stateEstimate\.([xyz])": r"position \1",
        r"stateEstimate\.([vq][wxyz])": r"\1",
        r"(stateEstimate|stabilizer)\.pitch": r"\1.pitch (-1 × deg)",
        r"stateEstimate\.(roll|pitch|yaw)(.*)": r"\1\2",
        r"(?:stateEstimateZ?|ctrl|controller|pid|kalman|motor|posCtl)\w*\..*": "",
    },
    units={"t": "ms", "gyro": "deg/s", "accel": "g", "magnetometer": "gauss", "euler": "deg"},
)
_PX4 = Exporter(
    "ulog2csv",
    [
        Sign(
            r"timestamp timestampsample|deltaqreset\[0\]|gyrorad\[0\]|xyvalid|timeutcusec"
            r"|magnetometerga\[0\]",
            least_step=50,
        ),
        Sign(r"timestamp yawspeed q\[0\]", least_step=50),
        Sign(
            "timestamp",
            file=r"_(vehicle|trajectory)_\w*(position|attitude|setpoint)_0\.csv",
            least_step=50,
        ),
    ],
    names={"timestamp": "t"},
    units={"t": "us"},
    frames=NED_FRD,
    messages=exports.from_ulog2csv,
)
_PLOTJUGGLER = Exporter(
    "PlotJuggler",
    [Sign(".*/.*", header="(?i)__time")],
    units={"t": "s"},
    messages=exports.from_plotjuggler,
)

# The first that fits is taken.
EXPORTERS = (
    replace(
        _PX4,
        signs=[Sign("timestamp deviceid x timestampsample|errorcount", least_step=50)],
        names={"([xyz])": r"sensor \1"},
    ),
    _PX4,
    Exporter(
        "mavlogdump",
        [
            Sign("time[um]s desroll|gcrs|relhomealt|errg|mofsx|mox"),
            Sign("time[um]s gyrx|magx|pn|lng|q4", header="(?i)Time[UM]S$"),
            Sign(r"timestamp \w+\.time(bootms|usec)"),
        ],
        frames=NED_FRD,
        messages=exports.from_mavlogdump,
    ),
    Exporter(
        "rostopic",
        [Sign(r"time field\.(?!header).+")],
        units={"t": "ns"},
        messages=exports.from_rostopic,
    ),
    replace(
        _PLOTJUGGLER,
        signs=[
            Sign(
                r".*(/fmu|vehicle(attitude|localposition)|sensorcombined|/att|/xkf1)/.*",
                header="(?i)__time",
            )
        ],
        frames=NED_FRD,
    ),
    _PLOTJUGGLER,
    Exporter(
        "Motive",
        [Sign(preamble="^Format Version,.*Rotation Type,Quaternion")],
        frames=Convention(world="EUS", body="FUR"),
    ),
    Exporter(
        "Motive",
        [Sign(preamble="^Format Version,.*Take Name")],
        settings={r"Rotation Type,(?P<sequence>[XYZ]{3})": "XYZ"},
        names={"(.*) Rotation ([XYZ])": r"\1 euler \2 (deg)"},
        frames=Convention(world="EUS", body="FUR"),
        notes={
            ",Rotation,Rotation": "its angles are taken as intrinsic, which Motive does not say"
        },
    ),
    Exporter(
        "Vicon",
        [Sign(r"frame subframe rw\b.*")],
        settings={r"^(?P<rate>\d+(?:\.\d+)?)$": ""},
        names={r"(?:Global Angle )?(?:\(Quaternion\) )?(.*)": r"\1", r"(.+):\1 (.*)": r"\1 \2"},
        units={"position": "mm"},
    ),
    Exporter(
        "Vicon",
        [Sign("frame subframe")],
        settings={r"^(?P<rate>\d+(?:\.\d+)?)$": "", r"\(Euler ?(?P<sequence>[XYZ]{3})": "XYZ"},
        names={
            r"(?:Global Angle )?(?:\(Helical\) )?(.*)": r"\1",
            r"(.+):\1 (.*)": r"\1 \2",
            r"\(Euler[^)]*\) (.*) R([XYZ].*)": r"\1 euler \2",
            r"(.* |)R([XYZ](?: .*)?)": r"\1rotvec \2",
        },
        units={"position": "mm"},
        notes={
            r"\A(?!(?s:.*)(?:Helical|Euler))(?s:.*)\bRX \(deg": "RX, RY and RZ are taken "
            "as a helical vector, which is Vicon's default, and not as Euler angles"
        },
    ),
    _XSENS_DOT,
    Exporter(
        "Xsens MT Manager",
        [Sign("sampletimefine"), Sign(r"(packet)?counter accx|quatq0|mat\[1\]\[1\]", "^//")],
        settings={r"Coordinate system: *(?P<world>ENU|NED|NWU)": "ENU"},
        names=_XSENS,
        notes={"Coordinate system: *NED": "its body axes are the sensor's own, as they are"},
        units={"t": "1e-4 × s", "gyro": "rad/s", "accel": "m/s^2", "euler": "deg"},
        height_datum=ELLIPSOID,
    ),
    Exporter(
        "WitMotion",
        [Sign(r"asx\(.* (acc|angle)x\(.*"), Sign(r"chiptime.* (angularvelocity|w)x\(.*")],
        names={
            r"(?:As|Angular velocity )([XYZ]) ?\(.*": r"gyro \1 (deg/s)",
            r"Angle ?([XYZ]) ?\(.*": r"euler \1 (deg)",
            r"(?:H|Magnetic field )([XYZ]) ?\(.*t\)": r"magnetometer \1 (µT)",
            r"(?:h|mag)([xyz])": r"magnetometer \1 (counts)",
            r"(?:Q|Quaternions )\d.*|Yaw|(?:Shift|Speed)[XYZ].*": "",
        },
    ),
    Exporter(
        "Shimmer",
        [Sign(r".*timestamp\w*cal\b.* .*(accel(ln|wr)|gyro|mag)x(un)?cal\b.*")],
        names={
            r".*_UNCAL\b.*": "",
            r"(.*)_CAL\b(.*)": r"\1\2",
            r"(.*)_Accel_LN_(.*)": r"\1_Accel_\2",
            r"(.*)_Quat_Madge_\dDOF_(.)_LN(.*)": r"\1_Quat_\2",
            r"(.*)_Quat_Madge_\dDOF_(.)_WR(.*)": r"\1_WR_Quat_\2",
            r"(.*)_Timestamp\w*(.*)": r"\1_Timestamp\2",
        },
        units={"t": "ms"},
    ),
    Exporter(
        "Gyroflow",
        [Sign(preamble="(?:GYROFLOW|CAMERA) IMU LOG")],
        settings={rf"^{each}scale,(?P<{each}>{_NUMBER})": "1" for each in "gam"}
        | {rf"^tscale,(?P<t>{_NUMBER})": "0.001"},
        units={
            "t": "{t} × s",
            "gyro": "{g} × rad/s",
            "accel": "{a} × g",
            "magnetometer": "{m} × gauss",
        },
        notes={
            r"^orientation,(?!(?-i:XYZ))": "it is in the sensor's own axes, and its `orientation` "
            "in the camera is not applied"
        },
    ),
    _sensor_logger(r",ios\b(?!.*,true\b)", "-1 × ", "-1 × g", _NWU),
    _sensor_logger(
        r",ios\b",
        "",
        "m/s^2",
        _NWU,
        Orientation="its world's x axis is taken as north, as iOS has it",
    ),
    _sensor_logger(r",android\b", "", "m/s^2", HOUSE),
    _sensor_logger(
        "",
        "",
        "",
        HOUSE,
        **dict.fromkeys(
            ("Gravity", "Accelerometer", "Orientation"),
            "with no Metadata.csv beside it, it is taken as Android's. An iPhone's signs differ",
        ),
    ),
    Exporter(
        "phyphox",
        [
            Sign(r"time\(s\) linearaccelerationx\(m/s\^2\)", header="(?i)Linear Acceleration x"),
            Sign(r"time\(s\) x\(m/s.*", file="Linear Accel"),
        ],
        names={r"(?:Linear Acceleration )?([xyz] \(m/s.*)": r"free acceleration \1"},
    ),
    Exporter(
        "Physics Toolbox",
        [Sign("time gfx gfy gfz"), Sign(r"time ax\b.* at\b.*", header="aT")],
        names={
            r"gF([xyz]).*": r"acceleration \1 (g)",
            r"a([xyz])\b.*": r"free acceleration \1 (m/s^2)",
            r"B([xyz])\b.*": r"magnetometer \1 (µT)",
            "Azimuth|yaw|Pitch|Roll": "",
        },
        notes={
            r",Pitch,Roll\b": "its pitch and roll are a phone's, of unknown signs, and are left out"
        },
    ),
    Exporter(
        "SensorLog",  # iOS gives minus the specific force.
        [Sign(r"(accelerometer|motionuser)accelerationx\(g\)")],
        names={
            r"accelerometerAcceleration(.)\(G\)": r"acceleration \1 (-1 × g)",
            r"motionUserAcceleration(.)\(G\)": r"motion free acceleration \1 (-1 × g)",
            r"motionGravity(.)\(G\)": r"motion gravity \1 (-1 × g)",
            r"gyroRotation(.*)": r"gyro \1",
            r"motion(?:Roll|Pitch|Yaw|Heading).*": "",
        },
    ),
    Exporter(
        "AirSim",
        [
            Sign(
                r"timestamp posx|position\(x\) vehiclename|image(file|name) qw|orientation\(w\)",
                least_step=1,
            ),
            Sign("timestamp posx", file="airsim_rec", least_step=1),
        ],
        units={"t": "ms"},
        frames=NED_FRD,
    ),
    Exporter(
        "OpenRocket",
        [Sign(r"time\(.* .*(oflaunch|verticalorientation|lateraldistance).*")],
        names={r"(?:Roll|Pitch|Yaw) rate.*|(?:Vertical|Lateral|Total) .*": ""},
        notes={
            r"Roll rate|orientation \(": "its rates and orientation are left out, since it gives "
            "no angle of roll to relate them by"
        },
    ),
    _betaflight(
        [Sign("loopiteration", "^blackbox_high_resolution,1")],
        "0.1 × deg/s",
        "1/{counts} × g",
        "1e-7 × deg",
    ),
    _betaflight(
        [Sign("loopiteration", "^Product,Blackbox")], "deg/s", "1/{counts} × g", "1e-7 × deg"
    ),
    _betaflight(
        [Sign(r"loopiteration time\b.*"), Sign(r"time\(us\) gpscoord\[0\]")],
        "deg/s",
        "counts",
        "deg",
        gyroADC="its gyro is 10 times too large if blackbox_high_resolution was on, which "
        "it does not say",
    ),
    Exporter(
        "DJI",
        [
            Sign(r"time\(millisecond\) datetime\(utc\) compassheading.*|xspeed.*"),
            Sign(r"osd\.latitude osd\.yaw.*"),
        ],
        names={
            r"(OSD\.|)xSpeed(.*)": r"\1velocity north\2",
            r"(OSD\.|)ySpeed(.*)": r"\1velocity east\2",
            r"(OSD\.|)zSpeed(.*)": r"\1velocity down\2",
            r"OSD\.yaw \[360\]": "",
        },
        frames=NED_FRD,
    ),
    CRAZYFLIE,
)


def exporter_of(seen: Appearance) -> Exporter | None:
    return next((each for each in EXPORTERS if any(sign.fits(seen) for sign in each.signs)), None)
