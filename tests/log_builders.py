"""Builds tiny logs in each format, byte by byte or through the format's own library."""

import functools
import importlib
import struct
import warnings
import zlib
from operator import xor

import numpy as np
from scipy.spatial.transform import Rotation

import polhode as ph

NOON = 1_709_294_400  # 2024-03-01T12:00:00, in seconds since 1970.
LEVEL_FACING_NORTH = Rotation.from_euler("z", 90, degrees=True).as_matrix()  # FLU against ENU.


def read(reader, path, **options):
    """The log, and its warnings and notes as one lower-case text without the file's name."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        log = reader(path, **options)
    said = [str(each.message) for each in caught if issubclass(each.category, ph.InputWarning)]
    return log, " ".join([*said, *log.source.notes]).replace(str(path), "").lower()


def trajectory(path, **options):
    return read(ph.read_trajectory, path, **options)


def imu(path, **options):
    return read(ph.read_imu, path, **options)


def yaw_deg(log):
    """The first of the ZYX angles, and NaN where there is no attitude."""
    matrices = log.attitude.as_matrix()
    return np.degrees(np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0]))


def about_z(degrees):
    """As x, y, z, w."""
    return Rotation.from_euler("z", degrees, degrees=True).as_quat()


# ROS 2 bags. A message is a dict of its fields, and those left out are zero.


def header(seconds, frame):
    sec, nanosec = divmod(round(seconds * 1000) * 10**6, 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame}


def xyz(numbers):
    """A point, a vector or a quaternion."""
    return dict(zip("xyzw", map(float, numbers), strict=False))


def tf(seconds, parent, child, translation=(0, 0, 0), xyzw=(0, 0, 0, 1)):
    transform = {"translation": xyz(translation), "rotation": xyz(xyzw)}
    stamped = {"header": header(seconds, parent), "child_frame_id": child, "transform": transform}
    return {"transforms": [stamped]}


def imu_message(seconds, frame="imu_link", xyzw=(0, 0, 0, 1), gyro=(0, 0, 0), accel=(0, 0, 9.81)):
    return {
        "header": header(seconds, frame),
        "orientation": xyz(xyzw),
        "angular_velocity": xyz(gyro),
        "linear_acceleration": xyz(accel),
    }


def _filled(store, kind, given):
    node, detail = kind
    if node.name == "BASE":
        return ("" if detail[0] == "string" else 0) if given is None else given
    if node.name == "NAME":
        fields, given = dict(store.fielddefs[detail][1]), given or {}
        assert given.keys() <= fields.keys(), f"{detail} has no {given.keys() - fields.keys()}"
        return store.types[detail](
            **{name: _filled(store, each, given.get(name)) for name, each in fields.items()}
        )
    element, length = detail
    if element[0].name == "BASE":
        return np.array([0] * length if given is None else given, element[1][0])
    return [_filled(store, element, each) for each in given or ()]


def bag(folder, topics, definitions=None):
    """`topics` maps a name to a type and its messages, which are received from noon at 10 Hz.

    `definitions` maps each type that is not a standard one to the text of its .msg file.
    """
    from rosbags.interfaces import Nodetype
    from rosbags.rosbag2 import Writer
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, text in (definitions or {}).items():
        store.register(get_types_from_msg(text, name))
    with Writer(folder / "recording", version=9) as writer:
        for topic, (kind, messages) in topics.items():
            connection = writer.add_connection(topic, kind, typestore=store)
            for row, fields in enumerate(messages):
                data = store.serialize_cdr(_filled(store, (Nodetype.NAME, kind), fields), kind)
                writer.write(connection, NOON * 10**9 + row * 10**8, data)
    return folder / "recording"


# PX4's ULog.

_ULOG_CODES = {
    "uint64_t": "Q",
    "uint8_t": "B",
    "bool": "?",
    "int32_t": "i",
    "float": "f",
    "double": "d",
}


def ulog(folder, formats, topics, **parameters):
    """`formats` maps a name to "type field;type field", and `topics` a name to its flat rows."""

    def message(letter, body):
        return struct.pack("<HB", len(body), ord(letter)) + body

    def codes(name):
        result = ""
        for field in formats[name].split(";"):
            kind, _, count = field.split()[0].rstrip("]").partition("[")
            result += (_ULOG_CODES.get(kind) or codes(kind)) * int(count or 1)
        return result

    parts = [b"ULog\x01\x12\x35\x01", bytes(8), message("B", bytes(40))]
    parts += [message("F", f"{name}:{fields};".encode()) for name, fields in formats.items()]
    for name, value in parameters.items():
        key = f"int32_t {name}".encode()
        parts.append(message("P", bytes([len(key)]) + key + struct.pack("<i", value)))
    for number, (name, rows) in enumerate(topics.items()):
        parts.append(message("A", struct.pack("<BH", 0, number) + name.encode()))
        parts += [message("D", struct.pack(f"<H{codes(name)}", number, *row)) for row in rows]
    (folder / "flight.ulg").write_bytes(b"".join(parts))
    return folder / "flight.ulg"


# ArduPilot's DataFlash. Each type has a subset of the firmware's fields, under their own names.

_FILTER = "QBffffff", "TimeUS,C,VN,VE,VD,PN,PE,PD"
_DATAFLASH = {
    "ATT": ("QfffB", "TimeUS,Roll,Pitch,Yaw,AEKF"),
    "IMU": ("Qffffff", "TimeUS,GyrX,GyrY,GyrZ,AccX,AccY,AccZ"),
    "RCOU": ("QHHHH", "TimeUS,C1,C2,C3,C4"),
    "XKF1": _FILTER,
    "NKF1": _FILTER,
    "NKF6": ("Qffffff", "TimeUS,VN,VE,VD,PN,PE,PD"),
    "XKQ": ("QBffff", "TimeUS,C,Q1,Q2,Q3,Q4"),
    "PARM": ("QNf", "TimeUS,Name,Value"),
    "XKF4": ("QBb", "TimeUS,C,PI"),
    "NKF4": ("QBb", "TimeUS,C,PI"),
    "POS": ("QLLfff", "TimeUS,Lat,Lng,Alt,RelHomeAlt,RelOriginAlt"),
    "GPS": ("QBBIHLLefff", "TimeUS,I,Status,GMS,GWk,Lat,Lng,Alt,Spd,GCrs,VZ"),
    "GPA": ("QBCCCC", "TimeUS,I,VDop,HAcc,VAcc,SAcc"),
    "BARO": ("QBfB", "TimeUS,I,Press,Health"),
    "OF": ("QBffff", "TimeUS,Qual,flowX,flowY,bodyX,bodyY"),
    "RFND": ("QBCBB", "TimeUS,Instance,Dist,Stat,Orient"),
    "WENC": ("Qff", "TimeUS,Dist0,Dist1"),
    "MSG": ("QZ", "TimeUS,Message"),
    "MODE": ("QBBB", "TimeUS,Mode,ModeNum,Rsn"),
    "ARM": ("QB", "TimeUS,ArmState"),
    "EV": ("QB", "TimeUS,Id"),
    "ERR": ("QBB", "TimeUS,Subsys,ECode"),
    "BAT": ("QBffB", "TimeUS,Inst,Volt,Curr,RemPct"),
    "ORGN": ("QBLLe", "TimeUS,Type,Lat,Lng,Alt"),
}
_SCALED = {"L": ("i", 1e7), "e": ("i", 100), "C": ("H", 100)}


def dataflash(folder, messages):
    """Each message is a type's name and then its values, in SI and degrees."""
    numbers, parts = {}, []

    def declare(number, name, length, letters, fields):
        texts = (text.encode() for text in (name, letters, fields))
        parts.append(b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", number, length, *texts))

    declare(128, "FMT", 89, "BBnNZ", "Type,Length,Name,Format,Columns")
    for name, *values in messages:
        letters, fields = _DATAFLASH[name]
        body = b"".join(
            struct.pack(f"<{_SCALED[letter][0]}", round(value * _SCALED[letter][1]))
            if letter in _SCALED
            else struct.pack({"N": "<16s", "Z": "<64s"}.get(letter, f"<{letter}"), value)
            for letter, value in zip(letters, values, strict=True)
        )
        if name not in numbers:
            numbers[name] = len(numbers) + 1
            declare(numbers[name], name, 3 + len(body), letters, fields)
        parts.append(b"\xa3\x95" + bytes([numbers[name]]) + body)
    (folder / "flight.bin").write_bytes(b"".join(parts))
    return folder / "flight.bin"


def climb(us, height):
    """The vehicle's own position, as ArduPilot logs it, straight above its origin."""
    return "POS", us, 47.0, 8.0, 400.0 + height, height, height


def tlog(folder, packets, version="v20"):
    """Each packet is when it arrived after noon, its system, its name, and its fields in order."""
    dialect = importlib.import_module(f"pymavlink.dialects.{version}.common")
    parts = []
    for seconds, system, name, *fields in packets:
        link = dialect.MAVLink(None, srcSystem=system, srcComponent=1)
        packet = getattr(link, f"{name}_encode")(*fields).pack(link)
        parts += [struct.pack(">Q", NOON * 10**6 + round(seconds * 1e6)), packet]
    (folder / "flight.tlog").write_bytes(b"".join(parts))
    return folder / "flight.tlog"


def crazyflie(events, records, version=2):
    """`events` maps a name to its variables, all floats. A record is a name, a stamp and values."""
    parts = [struct.pack("<BHH", 0xBC, version, len(events))]
    for number, (name, variables) in enumerate(events.items()):
        parts += [
            struct.pack("<H", number),
            name.encode(),
            b"\0",
            struct.pack("<H", len(variables)),
        ]
        parts += [f"{each}(f)\0".encode() for each in variables]
    for name, stamp, *values in records:
        layout = f"<H{'IQ'[version - 1]}{len(values)}f"
        parts.append(struct.pack(layout, list(events).index(name), stamp, *values))
    return b"".join(parts) + struct.pack("<I", zlib.crc32(b"".join(parts)))


def sentences(*texts):
    """NMEA, from what stands between each $ and its *."""
    return "".join(f"${text}*{functools.reduce(xor, text.encode()):02X}\r\n" for text in texts)


# Text formats.


def aem(folder, *segments, time_system="UTC", useable=(), names=("PROBE",) * 9):
    """Version 2.0. Each segment maps its dates to a turn about z, in degrees."""
    lines = ["CCSDS_AEM_VERS = 2.0", "CREATION_DATE = 2024-03-01T12:00:00", "ORIGINATOR = TEST"]
    for turns, name in zip(segments, names, strict=False):
        keywords = {
            "OBJECT_NAME": name,
            "OBJECT_ID": "2016-001A",
            "REF_FRAME_A": "EME2000",
            "REF_FRAME_B": "SC_BODY_1",
            "TIME_SYSTEM": time_system,
            "START_TIME": min(turns),
            **dict(zip(("USEABLE_START_TIME", "USEABLE_STOP_TIME"), useable, strict=False)),
            "STOP_TIME": max(turns),
            "ATTITUDE_TYPE": "QUATERNION",
        }
        lines += ["META_START", *(f"{key} = {text}" for key, text in keywords.items()), "META_STOP"]
        rows = ([date, *(f"{n:.12f}" for n in about_z(turn))] for date, turn in turns.items())
        lines += ["DATA_START", *map(" ".join, rows), "DATA_STOP"]
    (folder / "probe.aem").write_text("\n".join(lines) + "\n")
    return folder / "probe.aem"


def stk(folder, time_format, times):
    lines = ["stk.v.11.0", "BEGIN Attitude", f"NumberOfAttitudePoints {len(times)}"]
    lines += ["ScenarioEpoch 1 Mar 2024 12:00:00.000", "CoordinateAxes J2000"]
    lines += [f"TimeFormat {time_format}", "AttitudeTimeQuaternions"]
    lines += [" ".join(map(str, [time, *about_z(10 * k)])) for k, time in enumerate(times)]
    (folder / "probe.a").write_text("\n".join([*lines, "END Attitude", ""]))
    return folder / "probe.a"


def tags(**values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in values.items())


def fers(folder, rotation):
    """A scenario of two seconds that does not state the unit of its angles."""
    parameters = tags(parameters=tags(starttime=0, endtime=2, rate=1000))
    platform = f'<platform name="dish">{rotation}</platform>'
    (folder / "site.fersxml").write_text(
        f'<?xml version="1.0"?>\n<simulation name="site">{parameters}{platform}</simulation>\n'
    )
    return folder / "site.fersxml"
