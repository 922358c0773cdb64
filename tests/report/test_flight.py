from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import cli, scenario

import polhode as ph
from polhode.report.logs import log_page
from polhode.report.replay import MOST_FRAMES
from polhode.simulation.migration import with_legend

FLIGHT = ["Path", "Tracking", "Replay", "Attitude", "Rates", "Commands"]
MARKUP = "<img src=x onerror=alert(1)><b>&amp;</b></script>"
ROUNDING = 3e-6  # The replay's positions, axes and arms are each rounded to six decimals.
CAMERA = "p => Object.values(p._fullLayout.scene._scene.getCamera().eye)"


@pytest.fixture(scope="module")
def eight():
    return ph.simulate("figure-eight")


def sections(log):
    return {section.title: section for section in log_page("log", with_legend(log)).sections}


def traces(section, title):
    (plot,) = (plot for plot in section.plots if plot.title == title)
    return {trace.name: trace for trace in plot.figure.data}


def written(log, folder):
    log_page("log", with_legend(log)).write(folder / "page.html")
    return folder / "page.html"


def plot_in(page, title):
    return page.locator("figure", has=page.get_by_text(title, exact=True)).locator(".plot")


def drawn(page, title):
    """The points that the browser has for each line of a plot in space."""
    script = "p => p._fullData.map(d => [d.name, [d.x, d.y, d.z].map(a => Array.from(a))])"
    return {name: np.array(xyz, float).T for name, xyz in plot_in(page, title).evaluate(script)}


def wanted(run):
    return np.stack([run.extras[f"wanted_p{axis}"] for axis in "xyz"], axis=-1)


def still(rows=101, **extras):
    attitude = ph.SO3.from_wxyz(np.tile([1.0, 0.0, 0.0, 0.0], (rows, 1)))
    time = np.arange(rows) / 10
    return ph.Trajectory(time=time, position=np.zeros((rows, 3)), attitude=attitude, extras=extras)


def test_the_slider_puts_the_vehicle_where_the_log_says(eight, tmp_path, show):
    page = show(written(eight, tmp_path))
    paths = drawn(page, "Flown and reference path")
    assert np.array_equal(paths["flown"][:-1], eight.position)
    assert np.array_equal(paths["reference"][:-1], wanted(eight))
    slider = page.get_by_label("Time", exact=True)
    for frame in (400, int(slider.get_attribute("max")), 777):
        slider.fill(str(frame))
        row = round(100 * float(page.locator("output").inner_text().removesuffix(" s")))
        assert row == 2 * frame
        parts, centre = drawn(page, "Flight"), eight.position[row]
        turn = Rotation.from_quat(eight.attitude[row].as_xyzw())
        assert np.abs(parts["trail"][-1] - centre).max() < ROUNDING
        assert np.abs(parts["reference"] - wanted(eight)[row]).max() < ROUNDING
        # The first rotor of an X is at the front left.
        directions = {"arms": [0.5**0.5, 0.5**0.5, 0]}
        directions |= zip(("body x", "body y", "body z"), np.eye(3), strict=True)
        for name, direction in directions.items():
            root, tip = parts[name][:2]
            assert np.abs(root - centre).max() < ROUNDING
            assert (
                np.abs(tip - root - np.linalg.norm(tip - root) * turn.apply(direction)).max()
                < ROUNDING
            )


def test_the_camera_stays_where_it_is_dragged_during_play(eight, tmp_path, show):
    page = show(written(eight, tmp_path))
    plot, slider = plot_in(page, "Flight"), page.get_by_label("Time", exact=True)

    def play_on():
        later = int(slider.input_value()) + 15
        page.wait_for_function(f"document.querySelector('input').valueAsNumber > {later}")

    start = plot.evaluate(CAMERA)
    page.get_by_label("Speed").select_option("0.25")
    page.get_by_role("button", name="Play").click()
    plot.hover()
    play_on()
    box = plot.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 0.6 * box["height"], steps=4)
    play_on()
    held = plot.evaluate(CAMERA)
    page.mouse.up()
    play_on()
    assert np.linalg.norm(np.subtract(held, start)) > 0.2
    assert np.allclose(plot.evaluate(CAMERA), held, atol=1e-3)
    page.get_by_role("button", name="Pause").click()
    paused = slider.input_value()
    page.wait_for_timeout(400)
    assert slider.input_value() == paused


@pytest.mark.filterwarnings("ignore::polhode.InputWarning")
@pytest.mark.parametrize(("suffix", "more"), [("parquet", ["Scenario"]), ("csv", [])])
def test_a_stored_flight_has_the_same_sections(eight, tmp_path, suffix, more):
    ph.write(eight, path := tmp_path / f"run.{suffix}")
    assert cli("report", path, "-o", tmp_path / "page.html").exit_code == 0
    stored = sections(ph.read_trajectory(path))
    assert [title for title in stored if title != "Trajectory as read"] == FLIGHT + more
    assert stored["Tracking"].facts == sections(eight)["Tracking"].facts
    assert stored["Tracking"].facts["RMS error"].startswith(f"{eight.tracking_rmse:.4g} m")


def test_tracking_has_its_rms_and_peak_and_yaw_goes_the_short_way():
    east = np.zeros(100)
    east[25] = 3
    log = still(
        100,
        wanted_px=east,
        wanted_py=east * 4 / 3,
        wanted_pz=0 * east,
        wanted_yaw=np.radians(710 + 0 * east),
    )
    section = sections(log)["Tracking"]
    assert section.facts["RMS error"] == "0.5 m, over the rows"
    assert section.facts["Peak error"] == "5 m, at 2.5 s"
    assert np.allclose(traces(section, "Yaw error")["yaw"].y, 10)


def test_saturation_is_shaded_and_every_rotor_is_drawn():
    flags = np.zeros(101)
    flags[10:20] = flags[85:] = 1
    rotors = {f"rotor_{n}": np.full(101, n) for n in range(12, 0, -1)}
    section = sections(still(saturated=flags, **rotors))["Commands"]
    assert section.facts["Saturated"] == "25% of the flight: 2.5 s in 2 stretches, from 1 s"
    lines = traces(section, "Rotor speeds")
    assert list(lines) == [*map(str, range(1, 13)), "saturated"]
    assert lines["saturated"].x.reshape(-1, 5)[:, 1:3].tolist() == [[1, 2], [8.5, 10]]


def test_a_long_flight_has_a_small_page(tmp_path, rng):
    names = ("wanted_px", "wanted_py", "wanted_pz", "thrust", "saturated", "rotor_1")
    log = still(500_000, **dict(zip(names, rng.normal(size=(6, 500_000)), strict=True)))
    time = sections(log)["Replay"].plots[0].frames["time"]
    assert len(time) <= MOST_FRAMES
    assert (time[0], time[-1]) == (0, log.time[-1])
    assert written(log, tmp_path).stat().st_size < 8e6


@pytest.mark.parametrize(
    "column", [np.full(101, "high"), np.full(101, None), np.full(101, np.nan), np.full(101, np.inf)]
)
def test_columns_that_hold_no_numbers_are_left_out(eight, column):
    log = still(**dict.fromkeys([*eight.extras, "wind_x", "model_fuel"], column))
    assert list(sections(log)) == ["Path", "Attitude"]


def test_partial_columns_draw_and_their_names_stay_text(eight, tmp_path, show):
    holed = np.where(np.arange(101) % 50, 1.0, np.nan)
    names = [*eight.extras, "wind_z", f"model_{MARKUP}"]
    names.remove("torque_x")
    log = still(**dict.fromkeys(names, holed))
    log = replace(
        log, scenario={"vehicle": {MARKUP: MARKUP}, "mission": [MARKUP, {"type": MARKUP}]}
    )
    page = show(written(log, tmp_path))
    page.get_by_label("Time", exact=True).fill("50")
    assert plot_in(page, f"model: {MARKUP}").locator(".legendtext").text_content() == MARKUP
    assert page.locator("section").last.inner_text().count(MARKUP) == 4
    assert list(traces(sections(log)["Commands"], "Torque"))[:2] == ["y", "z"]
    assert "Tracking" not in sections(still(wanted_px=holed))


def test_own_states_have_a_plot_each_up_to_a_limit():
    names = [
        "model_h_x",
        "model_h_y",
        "model_h_z",
        "control_count",
        *(f"model_s{n}" for n in range(99)),
    ]
    section = sections(still(**dict.fromkeys(names, np.ones(101))))["Own states"]
    assert list(traces(section, "model: h")) == ["x", "y", "z"]
    assert list(traces(section, "control: count")) == ["count"]
    assert "14 of the log's 103" in section.text


def test_an_ensemble_features_a_run_that_neither_crashed_nor_diverged(tmp_path, show):
    runs = ph.simulate("mission", runs=3)
    page = sections(log := replace(runs, diverged={0: 50.0}, crashed={1: 60.0}))
    assert list(page) == ["Diverged", "Crashed", *FLIGHT, "IMU", "Scenario"]
    gyro = traces(page["IMU"], "Gyro")["x"]
    assert gyro.y.max() == runs.imu.gyro[2, :, 0].max()
    assert "lines show run 2" in show(written(log, tmp_path)).inner_text("header")


@pytest.mark.parametrize("runs", [None, 25])
def test_a_crash_is_named_and_ends_the_replay(runs):
    fall = {
        "step": 0.001,
        "duration": 2,
        "vehicle": {"preset": "crazyflie2", "rotors": {"time_constant": 0}},
        "initial": {"position": [0, 0, 4.9]},
        "ground": {},
        "imu": {},
    }
    page = sections(ph.simulate(fall, runs=runs))
    assert page["Crashed"].alert
    assert page["Crashed"].facts["Run 0"] == "at 1 s, at 9.81 m/s and tilted by 0°"
    assert page["Crashed"].facts.get("And") == (runs and "5 more")
    assert page["Replay"].plots[0].frames["time"][-1] == 1


@pytest.mark.filterwarnings("ignore::polhode.DivergenceWarning", "ignore::polhode.InputWarning")
def test_a_diverged_flight_draws(tmp_path, show):
    hover = [{"type": "hover", "position": [0, 0, 2], "duration": 5}]
    gains = {"type": "pid", "rate": 100, "attitude": {"kp": 1e4, "kd": 1e3}}
    run = ph.simulate(
        scenario(duration=5, step=0.01, sample_rate=100, ground=False, control=gains, mission=hover)
    )
    assert run.diverged
    assert {"Diverged", *FLIGHT} <= set(
        show(written(run, tmp_path)).locator("h2").all_inner_texts()
    )


def test_a_scenario_has_a_row_for_each_table_and_stays_short():
    route = {"type": "waypoints", "points": [[n, 0, 1] for n in range(10_000)]}
    given = {
        "vehicle": {"mass": "30 g", "rotors": {"arm": 0.2, "failure": {"rotor": 2}}},
        "mission": [route, *[{"type": "hover", "duration": 1}] * 999],
    }
    facts = sections(replace(still(), scenario=given))["Scenario"].facts
    assert facts["vehicle"] == 'mass = "30 g"'
    assert facts["vehicle.rotors.failure"] == "rotor = 2"
    assert (
        facts["mission[0]"]
        == "waypoints: points = [[0, 0, 1], [1, 0, 1], … 9,997 more …, [9999, 0, 1]]"
    )
    assert facts["mission[…]"] == "960 more segments"
    assert len(str(facts)) < 3000


def test_an_aircrafts_page_has_its_air_data_and_its_surfaces_in_degrees():
    run = ph.simulate("uav", overrides={"duration": 3})
    found = sections(run)
    assert {"Flight path", "Air data", "Controls"} <= found.keys()
    assert "Attitude" not in found
    elevator = traces(found["Controls"], "Surfaces")["elevator"].y
    assert elevator == pytest.approx(np.degrees(run.extras["elevator"]), rel=1e-5)
