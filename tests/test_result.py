"""What every result can do, and what the command line does that Python does too."""

import json
import pickle
import sys

import numpy as np
import pytest
from support import cli, flight

import polhode as ph
from polhode.report.pages import page_of

pytestmark = pytest.mark.filterwarnings("ignore::polhode.InputWarning")

PLANE = ph.Trajectory(time=[0, 10], position=[[0, 1000, 1000], [2000, 1000, 1000]])
MOUNT = ph.pointing.Mount(azimuth_rate=0.1, elevation_rate=0.1)


def still(count=3000):
    noise = np.random.default_rng(1).normal(0, 0.01, (2, count, 3))
    return ph.ImuLog(time=np.arange(count) / 100, gyro=noise[0], accel=noise[1] + [0, 0, 9.81])


def tuned(_):
    given = flight(
        control={"type": "geometric"},
        mission=[{"type": "line", "to": [1, 0, 2], "duration": 1}],
        duration=1,
        step=0.01,
    )
    return ph.tune(given, ["control.position.kp"], bounds={"control.position.kp": [1, 30]})


def detected(folder):
    ph.write(ph.simulate("flip"), folder / "flip.csv")
    return ph.conventions.detect(folder / "flip.csv")


# Each with a phrase of its summary, and the title of one of its plots.
RESULTS = {
    "Trajectory": (lambda _: ph.simulate("flip", runs=3), "(3, 801, 3) in m", "Euler angles"),
    "ImuLog": (lambda _: still(), "100 Hz", "Accelerometer"),
    "Study": (lambda _: ph.study("flip", 20), "20 completed", "End position"),
    "Trim": (lambda _: ph.trim("hover"), "thrust", "Inputs"),
    "LinearModel": (lambda _: ph.linearize("uav"), "phugoid", "Of the vehicle"),
    "Margins": (lambda _: ph.margins("mission", runs=2), "torque_z", "Bode plots"),
    "Tuned": (tuned, "control.position.kp", "Parameters"),
    "Comparison": (lambda _: ph.compare(PLANE, PLANE), "rmse 0", "Absolute error"),
    "ComparisonTable": (lambda _: ph.compare([PLANE] * 2, PLANE), "estimate 2", "From above"),
    "Navigation": (lambda _: ph.inertial.navigate(still()), "attitude alone", "Gyro"),
    "AttitudeEstimate": (
        lambda _: ph.inertial.estimate_attitude(still().gyro, still().accel, 0.01),
        "3,000 samples",
        "Gyro bias",
    ),
    "Calibration": (lambda _: ph.inertial.calibrate(still()), "noise density", "Allan deviation"),
    "Pass": (lambda _: ph.point(PLANE, site=[0, 0, 0], rate=2), "1,414.2", "Sky plot"),
    "Plan": (
        lambda _: MOUNT.plan(ph.pointing.Tracking(target=PLANE), range(11)),
        "Passes",
        "Range",
    ),
    "Exported": (
        lambda to: ph.export_c(lambda x: {"y": x * x}, to, "f", {"x": 0.0}),
        "f.h",
        "Summary",
    ),
    "PortCheck": (lambda _: ph.conventions.PortCheck(True, 0.0), "matches", None),
    "Detection": (detected, "wxyz", None),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_shows_itself_plots_and_writes_its_page(name, tmp_path):
    make, phrase, title = RESULTS[name]
    result = make(tmp_path)
    assert type(result).__name__ == name
    assert name == "Margins" or repr(result).startswith(f"<{name}: ")
    assert len(repr(result)) < 400
    assert phrase in str(result)
    assert phrase in result._repr_html_()
    assert result.plot(*[title.upper()] if title else []).data
    result.report(tmp_path / "page.html", title="<b>Mine")
    assert "<h1>&lt;b&gt;Mine</h1>" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_stack_of_plots_keeps_each_ones_data_on_axes_that_do_not_overlap():
    margins = ph.margins("mission")
    plots = [plot.figure for plot in page_of(margins, "").sections[1].plots]
    figure = margins.plot("bode plots")
    theirs = [trace for plot in plots for trace in plot.data]
    assert all(np.array_equal(a.y, b.y) for a, b in zip(figure.data, theirs, strict=True))
    domains = [figure.layout[f"yaxis{n if n > 1 else ''}"].domain for n in range(1, 9)]
    edges = np.ravel([domain[::-1] for domain in domains])
    assert (np.diff(np.r_[1, edges, 0]) < 0).all()
    assert {trace.yaxis for trace in figure.data} == {"y", *(f"y{n}" for n in range(2, 9))}


def test_the_imu_of_an_ensemble_plots_its_first_run():
    gyro = np.arange(30.0).reshape(2, 5, 3) / 100
    figure = ph.ImuLog(time=range(5), gyro=gyro).plot()
    assert np.array_equal([line.y for line in figure.data], gyro[0].T)


def test_a_wrong_title_or_ending_is_named(tmp_path):
    with pytest.raises(ph.InputError, match=r"no 'positon'\. Did you mean 'Position'"):
        PLANE.plot("positon")
    with pytest.raises(ph.InputError, match=r"End its name in \.html"):
        PLANE.report(tmp_path / "page.pdf")


def test_names_stay_text_in_a_notebook():
    log = ph.Trajectory(time=[0], position=[[0, 0, 0]], extras={"<script>": [1]})
    assert "&lt;script&gt;" in log._repr_html_()


def test_a_pickled_calibration_leaves_its_log_behind():
    assert len(pickle.dumps(ph.inertial.calibrate(still()))) < 5000


@pytest.mark.parametrize(
    "rows", [slice(5, 50, 7), slice(None, None, -1), [3, -1], np.arange(801) % 9 == 0]
)
def test_a_log_is_sliced_by_row_in_every_run_and_column(rows):
    run = ph.simulate("flip", runs=3)
    part = run[rows]
    assert np.array_equal(part.time, run.time[rows])
    assert np.array_equal(part.velocity, run.velocity[:, rows])
    assert part.attitude == run.attitude[:, rows]
    assert all(np.array_equal(part.extras[k], x[:, rows]) for k, x in run.extras.items())


def test_one_index_gives_a_log_of_one_row_and_a_wrong_one_is_named():
    assert PLANE[-1].position.tolist() == [[2000, 1000, 1000]]
    with pytest.raises(IndexError, match="has 2 rows: index 2 is out of bounds"):
        PLANE[2]
    with pytest.raises(IndexError, match="For times, use between"):
        PLANE[0.5:2.5]
    with pytest.raises(IndexError, match="use of_run first"):
        PLANE[0, 1]
    with pytest.raises(TypeError, match=r"to_pandas\(\)\['px'\]"):
        PLANE["px"]


def test_a_log_goes_to_pandas_and_polars(monkeypatch):
    columns = {"t": [0, 10], "px": [0, 2000], "py": [1000] * 2, "pz": [1000] * 2}
    assert (
        PLANE.to_pandas().to_dict("list") == PLANE.to_polars().to_dict(as_series=False) == columns
    )
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(ph.InputError, match="pip install polars"):
        PLANE.to_polars()


def test_check_estimates_the_error_of_eulers_method_in_free_fall():
    """After a time t it is g h t / 2."""
    given = {"vehicle": {"type": "rigid_body", "mass": 1, "inertia": [1, 1, 1]}, "duration": 1}
    given |= {"integrator": "euler", "step": 0.01, "sample_rate": 10}
    found = ph.simulate(given, check=True).estimated_error
    assert found["position"] == pytest.approx(9.81 * 0.01 / 2, rel=1e-6)


def test_point_writes_what_the_command_writes(tmp_path):
    ph.write(PLANE, log := tmp_path / "plane.csv")
    assert cli("point", log, "--site", "0,0,0", "-o", tmp_path / "a.csv").exit_code == 0
    ph.point(PLANE, site=[0, 0, 0]).write(tmp_path / "b.csv")
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    assert (
        cli("point", log, "--site=0,0,0", "--platform=R", "-o", tmp_path / "a.fersxml").exit_code
        == 0
    )
    assert '<platform name="plane">' in (tmp_path / "a.fersxml").read_text()
    with pytest.raises(ph.InputError, match="FixedRate does not say for how long"):
        ph.point(ph.pointing.FixedRate())
    with pytest.raises(ph.InputError, match=r"no 'durtion'\. Did you mean 'duration'"):
        ph.point(PLANE, site=[0, 0, 0], durtion=2)


def test_a_plans_table_has_the_targets_angles_beside_the_mounts():
    mount = ph.pointing.Mount(azimuth_rate=1, degrees=True)
    table = ph.point(PLANE, site=[0, 0, 0], mount=mount, rate=1).to_arrow().to_pydict()
    east = 200 * np.arange(11)
    assert table["target_azimuth_deg"] == pytest.approx(np.degrees(np.arctan2(east, 1000)))
    assert np.ptp(table["mount_azimuth_deg"]) == pytest.approx(10, rel=1e-3)


@pytest.mark.parametrize("flag", [[], ["--json"]])
def test_the_command_trims_a_sweep(flag):
    done = cli("trim", "hover", "--set", "vehicle.mass=[1,2]", *flag)
    assert done.exit_code == 0
    if flag:
        assert json.loads(done.stdout)["thrust"] == pytest.approx([9.81, 19.62])
    else:
        assert "from 9.81 to 19.62" in done.stdout
