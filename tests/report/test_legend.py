"""A page draws what the legend says, wherever the log has been."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet
from support import TENSOR, cli, scenario

import polhode as ph
from polhode.cli.flight_summary import print_summary, summary_of
from polhode.logs.legend import COMMANDS, MISSION, Legend, Signal
from polhode.report.logs import log_page
from polhode.simulation.migration import with_legend

STORED = Path(__file__).parents[1] / "stored"
MARKUP = "<b>&amp;</b><img src=x onerror=alert(1)></script>"
WHEELS = Signal("Reaction wheels", "Speeds", "rad/s", ("a", "b", "absent"), ("1", "2", "3"))


def sections(log):
    return {section.title: section for section in log_page("log", log).sections}


def labelled(*signals, **legend):
    """Three runs. Column a ends at 1, 2 and 6, and b is twice that."""
    run = ph.simulate(scenario(), runs=3)
    a = np.outer([1, 2, 6], run.time)
    extras = {"a": a, "b": 2 * a, "wind_x": a, f"{MARKUP}_time": a / 10}
    return replace(run, extras=extras, _legend=Legend(signals, **legend))


def stored(log, folder):
    ph.write(log, folder / "log.parquet")
    return ph.read_trajectory(folder / "log.parquet")


def test_each_signal_is_plotted_under_its_section_and_nothing_is_guessed():
    throttle = Signal(COMMANDS, "Throttle", "", ("a",), ("throttle",))
    page = sections(labelled(WHEELS, throttle, throttle._replace(section=MISSION)))
    assert list(page)[3:] == ["Commands", "Reaction wheels", "Mission", "Scenario"]
    (plot,) = page["Reaction wheels"].plots
    assert (plot.title, plot.figure.layout.yaxis.title.text) == ("Speeds", "rad/s")
    assert {line.name: line.y[-1] for line in plot.figure.data if line.name} == {"1": 1, "2": 2}
    assert [plot.title for plot in page["Commands"].plots] == ["Throttle"]


@pytest.mark.filterwarnings("ignore:.*wind_x may depend on the axes")
def test_the_legend_survives_picking_pickles_parquet_and_conversion(tmp_path):
    log = labelled(WHEELS, metrics=("a",), events=(MARKUP,), rotors=((1.0, 2.0, 3.0),))
    copies = [log.of_run(1), log.between(0.5), pickle.loads(pickle.dumps(log))]
    copies.append(stored(log, tmp_path))
    cli("convert", tmp_path / "log.parquet", tmp_path / "ned.parquet", "--to", "px4")
    copies.append(ph.read_trajectory(tmp_path / "ned.parquet"))
    assert [each._legend for each in copies] == [log._legend] * 5
    assert list(sections(log.at([0, 0.5]))) == ["Path", "Attitude", "Rates", "Scenario"]


def test_metrics_are_last_values_with_their_spread(capsys):
    log = labelled(metrics=("a", "absent"))
    assert {name: last.tolist() for name, last in log.metrics.items()} == {"a": [1, 2, 6]}
    assert log.of_run(2).metrics == {"a": 6}
    words = "3 ± 2.16, from 1 to 6 in 3 runs"  # √(14 / 3)
    assert sections(log)["Metrics"].facts == {"a": words}
    assert sections(log.of_run(2))["Metrics"].facts == {"a": "6"}
    summary = summary_of(log)
    spread = {"runs": 3, "mean": 3, "std": (14 / 3) ** 0.5, "min": 1, "max": 6}
    assert summary["metrics"] == {"a": pytest.approx(spread)}
    files = dict.fromkeys(("scenario", "estimated_error", "output", "imu", "fixes", "report"))
    print_summary(summary | files)
    assert words in capsys.readouterr().out
    log.extras["a"][2, -1] = np.nan
    assert sections(log)["Metrics"].facts["a"].endswith("from 1 to 2 in 2 runs")


def test_a_legends_text_stays_text(tmp_path, show):
    signal = Signal(MARKUP, MARKUP, MARKUP, ("a",), (MARKUP,))
    log = labelled(signal, events=(MARKUP,), metrics=(f"{MARKUP}_time",))
    log_page("log", stored(replace(log, geodetic=log.position), tmp_path)).write(
        tmp_path / "a.html"
    )
    page = show(tmp_path / "a.html")
    section = page.locator("section", has=page.locator("h2", has_text="&amp;"))
    for part in ("h2", "figcaption", ".legendtext", ".ytitle"):
        assert section.locator(part).text_content() == MARKUP
    assert page.locator(".legendtext").all_text_contents().count(MARKUP) == 2


@pytest.mark.parametrize(
    "damage",
    [
        {"signals": 3},
        {"signals": [[]]},
        {"signals": [WHEELS._asdict() | {"labels": []}]},
        {"signals": [WHEELS._asdict() | {"unit": {}}]},
        {"events": "ab"},
        {"rotors": [[0, 0, float("nan")]]},
        {"rotors": [[0, 0, 1]] * 33},
        {"free_body": {}},
        {"free_body": {"inertia": [[0] * 3] * 3, "spin": [0] * 3, "only_run": None}},
    ],
)
def test_a_damaged_legend_is_named_and_the_rows_are_read(tmp_path, damage):
    table = labelled(WHEELS).to_arrow()
    about = json.loads(table.schema.metadata[b"polhode"])
    about["legend"] |= damage
    table = table.replace_schema_metadata({"polhode": json.dumps(about)})
    parquet.write_table(table, tmp_path / "log.parquet")
    with pytest.warns(ph.InputWarning, match="legend of its columns is damaged"):
        log = ph.read_trajectory(tmp_path / "log.parquet")
    assert (log._legend, log.runs) == (None, 3)


def test_a_free_body_has_each_runs_inertia_and_a_file_keeps_one(tmp_path):
    sizes = np.arange(1.0, 201.0)
    swept = {"vehicle.inertia": np.multiply.outer(sizes, TENSOR)}
    log = ph.simulate(scenario(control=None), overrides=swept)
    energy = 0.5 * np.array([2, -3, 1]) @ TENSOR @ [2, -3, 1]
    read = stored(replace(log, crashed={0: 1.0}), tmp_path)
    for each, size in ((log, 1), (log.of_run(6), 7), (read, 2), (read.of_run(1), 2)):
        assert sections(each)["Free body"].facts["Rotational energy"] == f"{size * energy:.6g} J"
    assert "Free body" not in sections(read.of_run(6))
    assert len(json.dumps(log._about()["legend"])) < 500


@pytest.mark.parametrize("name", ["flip", "nasa-2", "figure-eight"])
def test_the_legend_made_for_a_bare_log_gives_the_same_page(name):
    log = ph.simulate(name, replay=2, overrides={"duration": 1})
    ours, made = sections(log), sections(with_legend(replace(log, _legend=None)))
    assert ("Free body" in ours) == (name != "figure-eight")
    assert [(s.title, s.facts) for s in ours.values()] == [
        (s.title, s.facts) for s in made.values()
    ]


def test_the_first_releases_logs_keep_their_pages():
    pickled = pickle.loads((STORED / "objects-v1.pickle").read_bytes())["Trajectory"]
    for log in (pickled, ph.read_trajectory(STORED / "everything-v1.parquet")):
        assert log.metrics == {}
        page = sections(with_legend(log))
        assert page.keys() >= {"Events", "Tracking", "Replay", "Commands", "Wind", "Own states"}
    assert "Free body" in sections(with_legend(ph.read_trajectory(STORED / "fall-v1.parquet")))


def test_a_study_shows_the_measures_of_its_manifest_or_else_those_of_its_columns(tmp_path):
    limits, events = {"peak_altitude": 9}, [{"type": "apogee"}]
    study = ph.study(scenario(limits=limits, events=events), 4, tmp_path)
    about = json.loads((manifest := tmp_path / "_study.json").read_text())
    listed = about.pop("measures")
    assert listed.items() >= {"peak_altitude": "m", "apogee_time": "s"}.items()
    assert listed.keys() <= {*study.columns}
    manifest.write_text(json.dumps(about))
    assert list(ph.read_study(tmp_path)._measures.items()) == list(listed.items())
    manifest.write_text(json.dumps(about | {"measures": {"vx": "knots", "absent": "m"}}))
    printed = cli("report", tmp_path, "-o", tmp_path / "a.html").stdout
    assert "vx (knots)" in printed
    assert "peak_tilt" not in printed
