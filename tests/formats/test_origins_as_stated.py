"""Each reader gives the origin that its file states, or else the first fix."""

import earth
import log_builders as build
import numpy as np
import pytest
from earth import HERE
from support import cli

import polhode as ph

MICROSECONDS = 5_000_000 + 100_000 * np.arange(10)
MOVED = HERE + np.array([0.01, -0.02, 7.0])
PLACES = earth.places(np.outer(np.arange(10), [3, 4, 1]), HERE)


def ned(row, origin):
    east, north, up = (earth.centred(PLACES[row]) - earth.centred(origin)) @ earth.axes(origin)
    return north, east, -up


def ulog(folder, origins):
    fields = "uint64_t timestamp;float x;float y;float z;double ref_lat;double ref_lon;"
    formats = {"vehicle_local_position": fields + "float ref_alt;bool xy_global;bool z_global"}
    rows = [
        (us, *ned(k, origins[k]), *(origins[k] if k > 1 else [np.nan] * 3), k > 1, k > 1)
        for k, us in enumerate(MICROSECONDS)
    ]
    return build.ulog(folder, formats, {"vehicle_local_position": rows})


def ulog2csv(folder, origins):
    rows = [(us, *ned(k, origins[k]), *origins[k], 1) for k, us in enumerate(MICROSECONDS)]
    names = "timestamp,x,y,z,ref_lat,ref_lon,ref_alt,xy_valid"
    path = folder / "log_vehicle_local_position_0.csv"
    np.savetxt(path, rows, "%.15g", ",", header=names, comments="")
    return path


def dataflash(folder, origins):
    messages = [("ORGN", 1, 1, 10.0, 20.0, 30.0)]  # Home.
    for k, us in enumerate(MICROSECONDS):
        messages += [("ORGN", us, 0, *origins[k])] * (k in (2, 6))
        messages += [("ATT", us, 0, 0, 0, 3), ("XKF1", us, 0, 0, 0, 0, *ned(k, origins[k]))]
    return build.dataflash(folder, messages)


def tlog(folder, origins):
    packets = []
    for k in range(10):
        stated = np.rint(origins[k] * [1e7, 1e7, 1e3]).astype(int).tolist()
        packets += [(k / 10, 1, "gps_global_origin", *stated)] * (k in (2, 6))
        packets += [(k / 10, 1, "attitude", 100 * k, *[0] * 6)]
        packets += [(k / 10, 1, "local_position_ned", 100 * k, *ned(k, origins[k]), 0, 0, 0)]
    return build.tlog(folder, packets)


@pytest.mark.parametrize("written", [ulog, ulog2csv, dataflash, tlog])
@pytest.mark.parametrize("later", [HERE, MOVED], ids=["fixed", "moved"])
def test_an_autopilots_positions_are_from_the_first_origin_that_it_states(tmp_path, written, later):
    log, said = build.trajectory(written(tmp_path, [HERE] * 6 + [later] * 4))
    assert log.origin == pytest.approx(HERE, abs=1e-9)
    assert log.position == pytest.approx(np.outer(np.arange(10), [3, 4, 1]), abs=1e-3)  # float32.
    assert (log.source.height_datum, "origin moves 1 time" in said) == ("sea level", later is MOVED)


@pytest.mark.filterwarnings("ignore::polhode.InputWarning")
def test_real_logs_origins(data, tmp_path):
    path = data / "px4/ekf_failure.ulg.gz"
    assert cli("convert", path, tmp_path / "ned.parquet", "--to", "px4").exit_code == 0
    for each in (path, tmp_path / "ned.parquet"):  # As pyulog gives ref_lat, ref_lon and ref_alt.
        assert ph.read_trajectory(each).origin == pytest.approx([53.7156778, 9.8207831, 10.8904934])
    fixes = ph.read_trajectory(path, select="gnss")
    assert np.array_equal(fixes.origin, fixes.geodetic[0])
    assert ph.read_trajectory(data / "px4/sample.ulg.gz").origin is None  # It flew indoors.


@pytest.mark.parametrize("base", ["-0.510000000 8.250000000", "-0 30 36.00000  8 15 00.00000"])
def test_a_baselines_origin_is_the_base(tmp_path, base):
    lines = [
        f"% ref pos   : {base}   500.0000",
        "%  UTC  e-baseline(m) n-baseline(m) u-baseline(m) Q",
    ]
    lines += [f"2303 {475_200 + k}.000 1.000 2.000 3.000 1" for k in range(5)]
    (tmp_path / "rover.pos").write_text("\n".join([*lines, ""]))
    assert ph.read_trajectory(tmp_path / "rover.pos").origin == pytest.approx([-0.51, 8.25, 500])
