import json

import numpy as np
import pytest
from support import DRAG, GRAVITY, MASS, cli, flight, same_bits, states, toml

import polhode as ph

EVENTS = [
    {"type": "apogee"},
    {"type": "altitude", "altitude": 7, "direction": "down"},
    {"type": "altitude", "altitude": 7, "name": "first"},
    {"type": "impact"},
    {"type": "altitude", "altitude": -0.001, "name": "too_late"},
]


def thrown(**changes):
    return flight(
        events=EVENTS, duration=9, initial__velocity=[1, 0, {"min": 5, "max": 30}], **changes
    )


@pytest.mark.parametrize("method", ["rk4", "rkmk4", "dopri5", "splitting"])
@pytest.mark.parametrize("step", [0.01, 0.7])
def test_a_throws_events_are_at_their_closed_form_times(method, step):
    run = ph.simulate(thrown(integrator=method, step=step), runs=21)
    up = run.parameters["initial.velocity[2]"]
    with np.errstate(invalid="ignore"):
        high, low = (np.sqrt(up**2 + 2 * GRAVITY * (2 - z)) / GRAVITY for z in (7, 0))
    top = up / GRAVITY
    seen = ~(high < step)  # Two crossings within a step may be missed.
    for name, time in {
        "apogee": top,
        "altitude": top + high,
        "first": top - high,
        "impact": top + low,
    }.items():
        assert np.allclose(run.events[name].time[seen], time[seen], 0, 1e-9, equal_nan=True)
    assert 0 < np.isnan(high).sum() < 21
    assert np.isnan(run.events["too_late"].time).all()
    assert np.allclose(run.events["apogee"].position[:, 2], 2 + up**2 / 2 / GRAVITY, 0, 1e-9)
    assert same_bits(run.position[:, -1], run.events["impact"].position)
    assert np.abs(run.position[..., 2].min(axis=1)).max() < 1e-9
    assert (run.diverged, run.crashed) == ({}, {})


@pytest.mark.parametrize("method", ["rk4", "dopri5"])
def test_with_drag_too(method):
    keys = {"integrator": method, "rtol": 1e-13, "atol": 1e-13, "vehicle__drag": DRAG}
    run = ph.simulate(flight(events=EVENTS, duration=9, initial__velocity=[0, 0, 30], **keys))
    terminal = np.sqrt(MASS * GRAVITY / DRAG)
    top = terminal / GRAVITY * np.arctan(30 / terminal)
    height = 2 + terminal**2 / (2 * GRAVITY) * np.log1p((30 / terminal) ** 2)
    end = top + terminal / GRAVITY * np.arccosh(np.exp(GRAVITY * height / terminal**2))
    assert abs(run.events["apogee"].time - top) < 1e-9
    assert abs(run.events["impact"].time - end) < 1e-9
    assert run.time[-1] == run.events["impact"].time > run.time[-2] > end - 0.01


def test_an_event_in_the_last_part_of_a_step_is_found():
    run = ph.simulate(flight(events={"type": "impact"}, step=0.5, duration=0.7), runs=2)
    assert np.allclose(run.events["impact"].time, np.sqrt(4 / GRAVITY), 0, 1e-9)


def test_lanes_plain_python_and_stepping_agree():
    coarse = thrown(step=0.25, sample_rate=2)
    lanes, plain, sim = (
        ph.simulate(coarse, 6),
        ph.simulate(coarse, 6, compiled=False),
        ph.Simulation(coarse, 6),
    )
    sim.step(steps=36)
    assert same_bits(states(lanes), states(plain))
    assert same_bits(sim.state, states(lanes)[:, -1])
    for name, event in lanes.events.items():
        assert same_bits(event.time, plain.events[name].time)
        assert same_bits(event.time, sim.events[name].time)
        assert same_bits(event.time, lanes.extras[f"{name}_time"][:, -1])


def test_two_events_of_one_name_are_refused():
    with pytest.raises(ph.InputError, match=r"events\[1\]: .*also called 'apogee'"):
        ph.simulate(flight(events=[EVENTS[0]] * 2))


@pytest.mark.parametrize(
    ("keys", "within"),
    [
        ({"integrator": "euler", "step": 1e-3}, 0.01),
        ({"step": 0.1}, 0.1),
        ({"integrator": "dopri5", "rtol": 1e-6}, 0.1),
    ],
)
def test_check_estimates_the_true_error(tmp_path, keys, within):
    falling = flight(
        vehicle__drag=0.2, duration=3, sample_rate=10, events={"type": "apogee"}, **keys
    )
    (tmp_path / "a.toml").write_text(toml(falling))
    summary = json.loads(cli("simulate", tmp_path / "a.toml", "--check", "--json").stdout)
    run, terminal = ph.simulate(falling), np.sqrt(MASS * GRAVITY / 0.2)
    truth = np.abs(run.velocity[:, 2] + terminal * np.tanh(GRAVITY * run.time / terminal)).max()
    assert summary["estimated_error"]["velocity"] == pytest.approx(truth, rel=within)
    assert summary["events"]["apogee"] == {
        "runs": 0,
        "time": None,
        "position": None,
        "velocity": None,
    }


def test_check_keeps_the_controllers_rate_and_the_gusts(tmp_path):
    gusty = flight(
        vehicle__drag=0.1, control={"type": "pid"}, wind={"velocity": [5, 0, 0], "gusts": True}
    )
    (tmp_path / "a.toml").write_text(toml(gusty | {"step": 0.004}))
    summary = json.loads(
        cli("simulate", tmp_path / "a.toml", "--check", "--runs", 3, "--json").stdout
    )
    assert 0 < summary["estimated_error"]["position"] < 1e-8
    assert "time of apogee" in cli("simulate", "nasa-9", "--check").stdout


@pytest.mark.parametrize("height", [0, 0.05])
def test_the_ground_comes_before_any_event_below_it(height):
    start = {"initial__position": [0, 0, {"min": 5, "max": 9}], "ground__height": height}
    run = ph.simulate(flight(events={"type": "impact"}, step=0.01, duration=2, **start), runs=20)
    assert len(run.crashed) == 20
    assert np.isnan(run.events["impact"].time).tolist() == [height > 0] * 20
