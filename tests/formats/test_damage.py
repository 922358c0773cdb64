"""Whatever is done to a file, it is read or refused, and a cut one gives only rows that it had."""

import functools
import io
import zipfile
from pathlib import Path

import log_builders as build
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_motion import told

import polhode as ph

FILES = Path(__file__).parent / "exports"


def archive():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as out:
        out.writestr(
            zipfile.ZipInfo("Gyroscope.csv"), (FILES / "sensor_logger/Gyroscope.csv").read_text()
        )
        out.writestr(zipfile.ZipInfo("Location.csv"), (FILES / "flysight.csv").read_text())
    return packed.getvalue()


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    packets = [(k / 10, 1, "attitude", 100 * k, 0.1, 0.2, k / 9, 0, 0, 0) for k in range(12)]
    packets += [
        (k / 10, 1, "gps_raw_int", k * 10**5, 3, 47 * 10**7 + k, 8, 9, 1, 1, 1, 1, 9)
        for k in range(5)
    ]
    variables = [f"{name}.{axis}" for name in ("acc", "gyro") for axis in "xyz"]
    records = [("a", 1000 * k, 0, 0.1, 1, k, 2, 3) for k in range(12)]
    turns = [{f"2024-03-01T12:0{m}:0{k}": 10 * k + m for k in range(4)} for m in range(2)]
    files = [each for each in sorted(FILES.rglob("*")) if each.is_file()]
    files += [build.tlog(folder, packets), build.aem(folder, *turns)]
    files += [build.stk(folder, "UTCG", [f"1 Mar 2024 12:00:0{k}.000" for k in range(8)])]
    contents = {each.name: each.read_bytes() for each in files} | {
        "one event": build.crazyflie({"a": variables}, records),
        "two events": build.crazyflie({"a": variables, "b": ["x"]}, [*records, ("b", 0, 1)]),
        "images.bin": b"\3"
        + bytes(7)
        + (bytes(4) + np.eye(7)[0].tobytes() + b"\1\0\0\0a\0" + bytes(8)) * 3,
        "walk.zip": archive(),
    }
    return lambda choice: list(contents.items())[choice % len(contents)]


PIECES = [b"", b"\0", b"\xff" * 9, b",", b"\n", b" ", b'"', b"-", b".", b"$", b"*", b"<", b"9" * 25]
PIECES += [b"nan", b"inf", b"1e999", b"1e300", b"0", b":", b"(", b"[", b"x"]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(PIECES)), max_size=4
)


@settings(max_examples=1200)
@given(st.integers(0, 999), EDITS, st.floats(0, 1.5))
def test_a_corrupt_file_raises_nothing_but_input_error(samples, saved, choice, edits, kept):
    name, content = samples(choice)
    for where, length, piece in edits:
        place = int(where**2 * len(content))  # A header has more ways to be wrong.
        content = content[:place] + piece + content[place + length :]
    path = saved(content[: int(kept * len(content))], name=name)
    for read in (ph.read_trajectory, ph.read_imu):
        log, said = told(read, path)
        assert said if log is None else np.isfinite(log.time).all()


def rows_of(log):
    parts = [n for key, n in log._quantities() if key != "magnetometer"]
    return np.nan_to_num(np.hstack(parts))


@pytest.fixture(scope="module")
def uncut(tmp_path_factory):
    @functools.cache
    def log(read, name, content):
        (path := tmp_path_factory.mktemp("uncut") / name).write_bytes(content)
        return told(read, path)[0]

    return log


@settings(max_examples=600)
@given(st.integers(0, 999), st.floats(0.5, 1), st.sampled_from([0, 4096]))
def test_a_cut_file_gives_only_rows_that_were_there(samples, saved, uncut, choice, kept, zeros):
    name, content = samples(choice)
    for read in (ph.read_trajectory, ph.read_imu):
        whole = uncut(read, name, content)
        cut, _ = told(read, saved(content[: int(kept * len(content))] + bytes(zeros), name=name))
        if whole is not None and cut is not None and not name.endswith(".nmea"):
            # Nothing shows that a number has lost the last few of its 17 digits.
            assert np.allclose(rows_of(cut), rows_of(whole)[: len(cut)], rtol=0, atol=1e-11)
        elif whole is not None and cut is not None:  # Its last epoch may have lost its height.
            assert np.array_equal(cut.geodetic[:, :2], whole.geodetic[: len(cut), :2])
            assert np.array_equal(cut.geodetic[:-1], whole.geodetic[: len(cut) - 1])
