import numpy as np
import pytest
from support import cli, scenario, toml

import polhode as ph
from polhode.report.decimation import kept_rows


def lines(page, title, axis):
    """What the browser drew in one plot, by the name of each line."""
    plot = page.locator("figure", has=page.get_by_text(title, exact=True)).locator(".plot")
    return dict(plot.evaluate(f"p => p._fullData.map(d => [d.name, Array.from(d.{axis})])"))


def test_the_brick_page_draws_the_run_offline(tmp_path, show):
    assert cli("simulate", "tumbling-brick", "--report", tmp_path / "brick.html").exit_code == 0
    page, run = show(tmp_path / "brick.html"), ph.simulate("tumbling-brick")
    assert page.locator(".gl-container canvas").count() == 2
    assert lines(page, "Angular velocity", "y")["z"] == run.angular_velocity[:, 2].tolist()
    assert lines(page, "Quaternion", "y")["w"] == run.attitude.as_wxyz()[:, 0].tolist()
    path = lines(page, "Path and body axes", "z")
    assert path["path"][:-1] == run.position[:, 2].tolist()
    assert path["body z"][1] < path["body z"][0]  # The brick starts with its z axis down.
    assert set(lines(page, "Polhode", "x")["angular velocity"][:-1]) <= {
        *run.angular_velocity[:, 0]
    }
    for title in ("Drift in rotational energy", "Drift in angular momentum"):
        (drift,) = lines(page, title, "y").values()
        assert 0 < np.abs(drift).max() < 1e-12


def test_a_driven_body_has_no_polhode_and_its_name_stays_text(tmp_path, show):
    name = "<img src=x onerror=alert(1)>&amp;.toml"
    (tmp_path / name).write_text(toml(scenario(vehicle__mass={"min": 1, "max": 2})))
    cli("simulate", tmp_path / name, "--runs", 3, "--report", tmp_path / "page.html")
    page = show(tmp_path / "page.html")
    assert page.locator("h1").inner_text() == name
    assert page.locator("h2").all_inner_texts() == ["Path", "Attitude", "Rates", "Scenario"]


def test_thinning_keeps_peaks_ends_and_holes(rng):
    table = rng.normal(size=(1_000_003, 2))
    table[123_457, 0], table[999_999, 1], table[500_001] = 50, -50, np.nan
    rows = kept_rows(table)
    assert len(rows) < 10_000
    assert {0, 123_457, 500_001, 999_999, 1_000_002} <= set(rows)


@pytest.mark.filterwarnings("ignore::polhode.InputWarning")
def test_a_million_samples_keep_their_peak_gap_and_clipping(tmp_path, show, rng):
    time = np.arange(10**6) / 1000 + 5 * (np.arange(10**6) >= 600_000)
    gyro, accel, field = rng.normal(size=(3, 10**6, 3))
    accel[123_457, 1], gyro[400_000:400_004, 2] = 77, 34.9
    ph.write(
        ph.ImuLog(time=time, gyro=gyro, accel=accel, magnetometer=field), tmp_path / "imu.parquet"
    )
    path = ph.Trajectory(
        time=time,
        position=gyro,
        velocity=accel,
        angular_velocity=field,
        attitude=ph.SO3.random(10**6, rng),
    )
    ph.write(path, tmp_path / "path.parquet")
    for name in ("imu", "path"):
        assert (
            cli("report", tmp_path / f"{name}.parquet", "-o", tmp_path / f"{name}.html").exit_code
            == 0
        )
        assert (tmp_path / f"{name}.html").stat().st_size < 15e6
    page = show(tmp_path / "imu.html")
    assert 77 in lines(page, "Accelerometer", "y")["y"]
    assert lines(page, "Gyro", "x")["clipped"] == time[400_000:400_004].tolist()
    shaded = page.locator(".plot").first.evaluate("p => p.layout.shapes.map(s => [s.x0, s.x1])")
    assert shaded == [[599.999, 605]]


@pytest.mark.filterwarnings("ignore::polhode.InputWarning")
def test_a_flight_log_shows_both_its_kinds(tmp_path, show, data):
    assert cli("report", data / "px4/ekf_failure.ulg.gz", "-o", tmp_path / "a.html").exit_code == 0
    page = show(tmp_path / "a.html")
    assert {"Path", "Attitude", "IMU"} <= set(page.locator("h2").all_inner_texts())
    assert "world NED, body FRD" in page.inner_text("main")


def test_a_comparison_shows_its_errors_and_their_cause(tmp_path, show):
    run = ph.simulate("flip")
    ph.write(run, tmp_path / "truth.csv")
    wrong = ph.Trajectory(time=run.time, position=run.position + 1, attitude=run.attitude.inverse())
    ph.write(wrong, tmp_path / "wrong.csv")
    cli("compare", tmp_path / "wrong.csv", tmp_path / "truth.csv", "--report", tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    assert "it is inverted" in page.inner_text(".alert")
    assert np.allclose(page.locator(".plot").first.evaluate("p => [...p._fullData[0].y]"), 3**0.5)


def test_the_scanning_radar_has_a_sky_plot(tmp_path, show):
    assert cli("point", "scanning-radar", "--report", tmp_path / "a.html").exit_code == 0
    page = show(tmp_path / "a.html")
    assert np.allclose(lines(page, "Sky plot", "r")["boresight"], np.linspace(2, 47, 1501))
    assert np.allclose(lines(page, "Rates of the mount", "y")["azimuth"], 72)
