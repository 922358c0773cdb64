import contextlib
import gzip
import re
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polhode as ph
from polhode.formats import delimited, log_file

HEADER = "t,px,py,pz,qw,qx,qy,qz\n"
ROWS = "".join(f"{n / 4},{n}.5,-2.25,3e-3,0.6,0,0.8,0\n" for n in range(30))
CLEAN = HEADER + ROWS
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

AS_PEOPLE_SAVE_IT = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "aligned": re.sub(r"([^,\n]+),?", lambda m: m[1].rjust(9), CLEAN),
    "decimal commas": SEMICOLONS,
    "decimal commas and spaces": SEMICOLONS.replace(";", " "),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', SEMICOLONS).replace(";", ","),
    "Excel's hint": "sep=;\n" + SEMICOLONS,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.upper(),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n\n,,,,,,,\n"),
    "a title": "Flight 3, 2024-03-01\nExported by a tool\n\n" + CLEAN,
    "a padded title": "Flight 3,,,,,,,\n" + CLEAN,
    "comments": "# " + CLEAN.replace("\n1.0,", "\n# a turn\n1.0,"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "no last newline": CLEAN.strip(),
    "a row of units": HEADER + "s,m,m,m,-,-,-,-\n" + ROWS,
    "other names": "Time (s),Position X [m],pos_y,pose.position.z,q_w,quatX,orientation.y,Qz\n"
    + ROWS,
    "mixed decimal marks": SEMICOLONS.replace("-2,25", "-2.25"),
    "wide brackets": CLEAN.replace("px", "px （m）"),
    "a true minus sign": CLEAN.replace("-2.25", "−2.25"),
}


def assert_clean(log):
    assert log.time.tolist() == [n / 4 for n in range(30)]
    assert log.position.tolist() == [[n + 0.5, -2.25, 3e-3] for n in range(30)]
    assert log.attitude.as_wxyz().tolist() == [[0.6, 0, 0.8, 0]] * 30


@pytest.mark.parametrize("text", AS_PEOPLE_SAVE_IT.values(), ids=AS_PEOPLE_SAVE_IT)
def test_a_table_as_people_save_it(saved, text):
    assert_clean(ph.read_trajectory(saved(text)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_any_encoding_gzipped_or_not(saved, encoding):
    content = ("At 20 °C\r\n" + CLEAN.replace("\n", "\r\n")).encode(encoding)
    assert_clean(ph.read_trajectory(saved(content)))
    assert_clean(ph.read_trajectory(saved(gzip.compress(content))))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("qw,qx,qy,qz", "q0,q1,q2,q3"), '--columns "wxyz=q0,q1,q2,q3"'),
        (ROWS, "never guessed.\n.*--columns"),
        ("# t x y z q1 q2 q3 q4\n" + ROWS.replace(",", " "), "xyzw=q1,q2,q3,q4"),
        (SEMICOLONS.replace(";", ","), "line 1: the header has 8 columns.*decimals"),
        ("t;px\n0;1,234\n1;5,678\n", "'1,234' could mark decimals or thousands"),
        (CLEAN.replace("7.5,", "7.5x,", 1), "line 9: '7.5x' in the column 'px'"),
        (CLEAN.replace("7.5,", "", 1), "line 9: there are 7 fields"),
        (CLEAN.replace("px", "px (furlong/s)"), "wrong unit for a length"),
        (CLEAN.replace("0.6", "60"), "not unit quaternions"),
        ("t,x,pos_x\n0,1,2\n", "could each be px"),
        ("timestamp,px\n0,1\n10,1\n20,1\n", r"steps of 10.*t\[ms\]=timestamp"),
        ("time,px\n01/02/2024 10:00:00,1\n", "ambiguous"),
        ("time,px\n45352.5,1\n45352.50001,1\n", "count of days"),
        ("px,py,pz\n1,2,3\n", "--rate"),
        ("t,gx,gy,gz\n0,1,2,3\n", "read_imu"),
        (HEADER, "no rows"),
        ("", "empty"),
        ("\x00\x01\x02" * 99, "not text"),
        ("t,px\n" + "0" * 3_000_000, "1 MB"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_ambiguous_or_broken_is_named(saved, text, cause):
    with pytest.raises(ph.InputError, match=cause):
        ph.read_trajectory(saved(text))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (ROWS, "t,px,py,pz,qw,qx,qy,qz"),
        (ROWS, ["t", "position", "wxyz"]),
        (ROWS, "t=1,position=2,3,4,wxyz=5,6,7,8"),
        (CLEAN.replace("qw,qx,qy,qz", "q0,q1,q2,q3"), "wxyz=q0,q1,q2,q3"),
        (CLEAN.replace("qw,qx,qy,qz", "a,b,c,d"), {"xyzw": ["b", "c", "d", "a"]}),
        (ROWS.replace(",", " "), "t,position,wxyz"),
    ],
    ids=range(6),
)
def test_columns_says_the_rest(saved, text, columns):
    assert_clean(ph.read_trajectory(saved(text), columns=columns))


def test_a_comment_that_names_the_columns_outweighs_tum(saved):
    text = ROWS.replace(",", " ")
    assert_clean(ph.read_trajectory(saved("# time x y z qw qx qy qz\n" + text)))
    assert ph.read_trajectory(saved(text)).attitude[0].as_xyzw().tolist() == [0.6, 0, 0.8, 0]


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("t", "1709294400.000000001", "1709294400.5"),
        ("time", "1.709294400000000001e9", "1.7092944005e+09"),
        ("timestamp", "1709294400000.000001", "1709294400500"),
        ("time_us", "1709294400000000.001", "1709294400500000"),
        ("stamp", "1709294400000000001", "1709294400500000000"),
        ("time", "2024-03-01T12:00:00.000000001Z", "2024-03-01T13:00:00.5+01:00"),
        ("date", "2024-03-01 12:00:00.000000001", "2024-03-01 12:00:00.5"),
        ("epoch", "2024-061T12:00:00.000000001", "2024-061T12:00:00.5"),
    ],
)
def test_time_in_any_form_is_exact(saved, header, first, second):
    log = ph.read_imu(saved(f"{header},gx,gy,gz\n{first},1,2,3\n{second},1,2,3\n"))
    assert log.stamps_ns.tolist() == [1709294400_000000001, 1709294400_500000000]
    assert log.time.tolist() == [43200.000000001, 43200.5]


def test_units_come_from_headers_or_from_columns(saved):
    log = ph.read_imu(
        saved("ms,gyro_x_dps,Gyro Y [rpm],gz,ax,ay,az\n20,180,30,1,0,0,1\n"),
        columns="t[ms]=ms,accel[g]=ax,ay,az",
    )
    assert (log.time[0], log.accel[0, 2]) == (0.02, 9.80665)
    assert log.gyro[0] == pytest.approx([np.pi, np.pi, 1])
    assert ph.read_imu(saved("gx,gy,gz\n1,2,3\n1,2,3\n"), rate=4).time.tolist() == [0, 0.25]


@pytest.mark.parametrize(("unit", "field"), [("uT", 45), ("nT", 45_000), ("mG", 450)])
def test_a_units_prefix_is_not_lost_at_its_capital(saved, unit, field):
    names = ",".join(f"mag_{axis}_{unit}" for axis in "xyz")
    log = ph.read_imu(saved(f"t,gx,gy,gz,{names}\n0,0,0,0,0,{field},0\n"))
    assert log.magnetometer[0] == pytest.approx([0, 45e-6, 0])


def test_all_that_is_wrong_with_the_rows_is_counted(saved):
    rows = ROWS.splitlines(keepends=True)
    rows[2], rows[3] = rows[3], rows[2]
    rows[5] += rows[5]
    rows[7] = "1.75" + ",nan" * 7 + "\n"
    rows[8] = rows[8].replace("-2.25", "")
    del rows[12:22]
    with pytest.warns(ph.InputWarning) as caught:
        log = ph.read_trajectory(saved(HEADER + "".join(rows)[:-9]))
    (warning,) = caught
    for count in (
        "cut off",
        "2 rows of NaN",
        "backwards 1 time",
        "1 row with a repeated",
        "1 gap",
    ):
        assert count in str(warning.message)
    assert (log.time * 4).tolist() == [*range(7), *range(9, 12), *range(22, 29)]


@pytest.mark.parametrize(
    ("text", "options", "stamps"),
    [
        (
            "header.stamp.sec,header.stamp.nanosec,x,y,z\n5,1,1,2,3\n5,7,1,2,3\n",
            {},
            [5e9 + 1, 5e9 + 7],
        ),
        ("sec,nsec,x,y,z\n5,1,1,2,3\n5,7,1,2,3\n", {}, [5e9 + 1, 5e9 + 7]),
        ("%time,field.header.stamp,x,y,z\n9,0.5,1,2,3\n", {}, [5e8]),
        ("0,1,2,3\n0.5,1,2,3\n", {"columns": "t,position"}, [5e8]),
        (",x,y,z\n1970-01-01 00:00:01,1,2,3\n", {}, [1e9]),
        ("time,x,y,z\n23:59:59,1,2,3\n00:00:00,1,2,3\n", {}, [86399e9, 86400e9]),
    ],
)
def test_times_as_other_programs_write_them(saved, text, options, stamps):
    assert ph.read_trajectory(saved(text), **options).stamps_ns.tolist() == stamps


def test_north_east_and_down_are_converted(saved):
    with pytest.warns(ph.InputWarning, match="forward-right-down"):
        log = ph.read_trajectory(saved("t,North (m),East (m),Down (m)\n0,1,2,3\n"))
    assert log.position.tolist() == [[2, 1, -3]]


def test_a_slower_column_costs_no_rows(saved):
    with pytest.warns(ph.InputWarning, match="position is NaN in 27 rows"):
        assert len(ph.read_trajectory(saved(re.sub(r"\d*[1-9]\.5,-", ",-", CLEAN)))) == 30


def test_a_fault_deep_in_a_file_is_found_by_its_line(saved, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 101)
    assert_clean(ph.read_trajectory(saved(CLEAN.replace("\n", "\r\n"))))
    with pytest.raises(ph.InputError, match="line 29: 'oops'"):
        ph.read_trajectory(saved(CLEAN.replace("27.5", "oops").replace("\n", "\r\n")))


def test_limits_of_size_are_refused_at_once(saved, tmp_path):
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(log_file.MAX_BYTES + 1)
    with pytest.raises(ph.InputError, match="8 GiB, the limit"):
        ph.read_imu(tmp_path / "sparse")
    with pytest.raises(ph.InputError, match="expands to over 200 times"):
        ph.read_imu(saved(gzip.compress(b"0,0\n" * 2**22) * 20))


AEM = (
    "CCSDS_AEM_VERS = 2.0\nMETA_START\n"
    "REF_FRAME_A = J2000\nREF_FRAME_B = SC_BODY\nTIME_SYSTEM = UTC\n"
    "ATTITUDE_TYPE = EULER_ANGLE/DERIVATIVE\nEULER_ROT_SEQ = 321\nMETA_STOP\nDATA_START\n"
    "2024-061T00:00:00 1 2 3 4 5 6\nDATA_STOP\n"
)
SEEDS = [
    CLEAN[:190],
    SEMICOLONS[:190],
    "1403715524.907143168 1 2 3 0 0 0 1\n1403715524.912143104 1 2 3 0 0 0 1\n",
    "1 0 0 0 0 1 0 0 0 0 1 0\n" * 2,
    "run,time,roll,pitch,yaw,lat,lon,note\n0,2024-03-01T00:00:00,1,2,3,4,5,a\n",
    "#timestamp [ns],gx (deg/s),gy,gz,mx,my,mz\n1403715524907143168,1,2,3,4,5,6\n",
    AEM,
    '<aem version="2.0"><segment><metadata><ATTITUDE_TYPE>QUATERNION</ATTITUDE_TYPE>'
    "</metadata></segment></aem>",
    "stk.v.5.0\nScenarioEpoch 1 Jun 2002 12:00:00\nAttitudeTimeQuaternions\n0 0 0 0 1\n",
]
PIECES = [
    *',; \t\n\r"#.-e09()[]=\0é٣',
    "",
    "nan",
    "inf",
    "1e999",
    "1e300",
    "9" * 30,
    "1e-320",
    "t",
    "q0",
]
EDITS = st.lists(
    st.tuples(st.integers(0, 260), st.integers(0, 12), st.sampled_from(PIECES)), max_size=5
)


@settings(max_examples=1500)
@given(
    st.sampled_from(SEEDS) | st.text(max_size=30),
    EDITS,
    st.none() | st.text("tpxyzq,=[]_12", max_size=9),
)
def test_no_input_raises_anything_but_input_error(saved, text, edits, columns):
    for place, length, piece in edits:
        place %= len(text) + 1
        text = text[:place] + piece + text[place + length % 4 ** (length % 3) :]
    path = saved(text.encode(errors="replace"))
    for read in (ph.read_trajectory, ph.read_imu):
        with contextlib.suppress(ph.InputError), warnings.catch_warnings():
            warnings.simplefilter("ignore", ph.InputWarning)
            assert np.isfinite(read(path, columns=columns).time).all()
