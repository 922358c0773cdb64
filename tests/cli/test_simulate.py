import contextlib
import json
import os
import pty
import select
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from support import cli, python, same_bits, scenario, states, toml

import polhode as ph
from polhode.examples import examples


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", examples())
def test_every_example_is_listed_and_can_be_copied_and_run(name):
    assert name in [
        each["name"] for each in json.loads(cli("example", "--json").stdout)["examples"]
    ]
    assert cli("example", name, "-o", "mine.toml").exit_code == 0
    done = cli("simulate", "mine.toml", "-o", "mine.csv", "--json")
    assert (done.exit_code, done.stderr) == (0, "")
    table = np.loadtxt("mine.csv", delimiter=",", skiprows=1)
    assert same_bits(table[:, 1:14], states(ph.simulate(name)))
    assert json.loads(done.stdout)["final"]["position"] == table[-1, 1:4].tolist()
    assert cli("example", name, "-o", "mine.toml").exit_code == 2


def test_an_ensemble_is_summarised():
    summary = json.loads(cli("simulate", "flip", "--runs", 9, "--seed", 4, "--json").stdout)
    ends = ph.simulate("flip", 9, 4).position[:, -1]
    assert summary["final"]["position"] == pytest.approx(ends.mean(axis=0))
    assert summary["final_std"]["position"] == pytest.approx(ends.std(axis=0))


def test_a_check_gives_no_error_in_the_time_of_an_event_that_did_not_occur():
    printed = cli("simulate", "nasa-9", "--set", "duration=1", "--check").stdout
    assert "apogee: did not occur" in printed
    assert "time of apogee" not in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("simulate hovr", "Did you mean 'hover'"),
        ("simulate .", "cannot be read"),
        ("simulate hover -o out.xlsx", ".parquet"),
        ("simulate hover -o nowhere/out.csv", "does not exist"),
        ("simulate hover -o out.csv --report nowhere/page.html", "does not exist"),
        ("simulate hover -o out.csv --report out.csv", "named twice"),
        ("simulate hover --report other.toml", ".html"),
        ("simulate hover --runs 0", "runs must be"),
        ("simulate hover --runs 1000000000 -o out.csv", "Lower sample_rate"),
        ("example brick-tumbling", "tumbling-brick"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(arguments, cause):
    done = cli(*arguments.split())
    assert (done.exit_code, done.stdout, os.listdir()) == (2, "", [])
    assert cause in done.stderr


@pytest.mark.filterwarnings("default")
def test_divergence_exits_with_1_and_keeps_the_rest(tmp_path):
    stiff = scenario(vehicle__drag={"min": 0, "max": 100}, step=0.01)
    (tmp_path / "stiff.toml").write_text(toml(stiff))
    done = cli(
        "simulate", "stiff.toml", "--runs", 20, "-o", "a.csv", "--report", "a.html", "--json"
    )
    first = json.loads(done.stdout, parse_constant=pytest.fail)["diverged"][0]
    assert done.exit_code == 1
    assert f"run {first['run']} at t = {first['time']} s" in done.stderr
    assert sorted(os.listdir()) == ["a.csv", "a.html", "stiff.toml"]


def test_importing_and_help_load_nothing_heavy():
    code = """
import sys, polhode.cli.app
try: polhode.cli.app.app(["simulate", "--help"])
except SystemExit: print("loaded:", *sys.modules)
"""
    loaded = set(python(code).partition("loaded:")[2].split())
    assert "typer" in loaded
    assert not loaded & {"cupy", "llvmlite", "scipy", "pyarrow", "plotly", "pint"}


@contextlib.contextmanager
def on_a_terminal(*arguments):
    """A running command, and a function that waits until it has shown some text."""
    terminal, screen = pty.openpty()

    def wait_for(text):
        shown, deadline = b"", time.monotonic() + 120
        while text.encode() not in shown:
            assert process.poll() is None
            assert time.monotonic() < deadline
            if select.select([terminal], [], [], 0.05)[0]:
                shown += os.read(terminal, 4096)

    command = [sys.executable, "-m", "polhode", *arguments]
    with subprocess.Popen(command, stderr=screen, env=os.environ | {"TERM": "xterm"}) as process:
        try:
            yield process, wait_for
        finally:
            process.kill()
            os.close(terminal), os.close(screen)


@pytest.mark.parametrize(
    ("changes", "runs", "stage", "stop"),
    [
        ({"duration": 1e6, "sample_rate": 1e-6, "control": None}, 1, "Simulating", signal.SIGINT),
        ({"duration": 1e6, "sample_rate": 1e-6, "control": None}, 999, "Simulating", signal.SIGINT),
        ({"sample_rate": 1000}, 4000, "Writing", signal.SIGTERM),
        ({"sample_rate": 1000}, 4000, "Writing", signal.SIGHUP),
    ],
)
def test_long_work_shows_progress_and_stops_cleanly(tmp_path, changes, runs, stage, stop):
    (tmp_path / "long.toml").write_text(toml(scenario(**changes)))
    arguments = ("simulate", "long.toml", "--runs", str(runs), "-o", "out.csv")
    with on_a_terminal(*arguments) as (process, wait_for):
        wait_for(stage)
        process.send_signal(stop)
        assert process.wait(timeout=20) == 130
    assert os.listdir() == ["long.toml"]
