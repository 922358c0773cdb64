import tomllib

import numpy as np
import pytest
from support import GRAVITY, LOOP, MASS, ROTORS, flight

import polhode as ph

KP, KD = "control.position.kp", "control.position.kd"


def poorly_tuned(**changes):
    usual = {
        "step": 0.01,
        "duration": 4,
        "vehicle__mass": {"mean": MASS, "std": 0.05},
        "vehicle__inertia": [0.02, 0.025, 0.04],
        "vehicle__drag": 0.05,
        "vehicle__rotors": ROTORS | {"time_constant": 0.03},
        "control": {"type": "geometric", "rate": 100, "position": {"kp": 0.8, "kd": 0.6}},
        "mission": [LOOP | {"duration": 4}],
        "wind": {"velocity": [{"mean": 3, "std": 1}, 0, 0]},
    }
    return flight(**usual | changes)


def test_the_error_is_halved_on_other_draws_and_is_what_a_study_finds():
    tree = poorly_tuned()
    tuned = ph.tune(tree, [KP, KD], runs=16, seed=4)
    before, after = (
        ph.study(x, 32, seed=4)["tracking_rmse"][16:].mean() for x in (tree, tuned.scenario)
    )
    assert (tuned.before, tuned.after) == pytest.approx((before, after), rel=1e-12)
    assert after < 0.1 * before
    assert (
        min(each.disc.min() for each in ph.margins(tuned.scenario, runs=16, seed=4).values()) > 0.2
    )
    assert ph.study(tree, 16, seed=9, overrides=tuned.values)["tracking_rmse"].mean() < 0.1 * before


def spring(state, stiffness, damping):
    return {"thrust": MASS * (GRAVITY - stiffness * state.position.z - damping * state.velocity.z)}


def test_the_optimum_of_a_quadratic_cost_is_the_regulators():
    def cost(state, command):
        return state.position.z**2 + 0.01 * (command.thrust / MASS - GRAVITY) ** 2

    control = {"function": spring, "parameters": {"stiffness": 2, "damping": 9}}
    tree = flight(control=control, duration=8, metrics={"cost": {"mean": cost}})
    tuned = ph.tune(tree, ["control.parameters.stiffness", "control.parameters.damping"], "cost")
    assert [*tuned.values.values()] == pytest.approx([10, np.sqrt(20)], rel=0.03)
    assert tuned.runs == 1


def test_bounds_and_limits_hold():
    tree = poorly_tuned(metrics={"hardest": {"peak": "torque_y"}})
    free = ph.tune(tree, {KP: (0.5, 12), KD: None}, runs=8, margins={"disc": 0})
    assert free.values[KP] == 12
    most = 0.7 * ph.study(free.scenario, 8)["hardest"].max()
    limited = tree | {"limits": {"hardest": most}}
    held = ph.tune(limited, [KP, KD], runs=8, bounds={KP: (0.5, 12)}, margins={"disc": 0})
    assert 0.98 * most < ph.study(held.scenario, 8)["hardest"].max() <= most
    assert free.after < held.after < held.before


def test_a_least_margin_holds_in_every_run():
    tuned = ph.tune(poorly_tuned(), [KP, KD], runs=3, margins={"disc": 0.5})
    least = min(each.disc.min() for each in ph.margins(tuned.scenario, runs=3).values())
    assert 0.5 <= least < 0.52
    assert tuned.after < 0.5 * tuned.before


def test_a_start_that_is_unstable_is_left_and_default_gains_are_tuned_by_axis():
    tree = poorly_tuned(control__position={"kp": 400, "kd": 0.1}, ground={})
    tuned = ph.tune(tree, [KP, KD, "control.attitude.kd"], runs=4, margins={"disc": 0})
    assert tuned.failed[1] == 0
    assert tuned.after < 0.05
    assert tuned.original["control.attitude.kd"] == ph.gains(tree)["control.attitude.kd"]


def test_a_loop_that_is_unstable_even_at_its_default_is_made_stable():
    position = {"kp": 1, "kd": 0.5, "ki": 7, "max_integral": 10}
    tree = poorly_tuned(
        control__type="pid", control__position=position, wind=None, vehicle__mass=MASS
    )
    assert ph.margins(ph.tune(tree, [KD]).scenario).stable


def test_what_cannot_be_met_is_said():
    with pytest.warns(ph.InputWarning, match="no values were found that meet limits.peak_tilt"):
        tuned = ph.tune(poorly_tuned(limits={"peak_tilt": 1e-3}), [KP], runs=2)
    assert tuned.unmet == ("limits.peak_tilt",)


TEXT = """\
# Height, by a spring.
duration = 3   # s
step = "5 ms"

[vehicle]
type = "quadrotor"
mass = 1.3
inertia = [1, 1, 1]

[initial]
position = [0, 0, 1]

[control]
function = "law.py:spring"
Parameters = { stiffness = 4.0, damping = 0.5 }  # to be tuned

[metrics]
off = { rms = "pz" }
"""


def test_the_file_is_written_back_with_its_comments_and_its_functions_in_reach(
    tmp_path, monkeypatch
):
    (tmp_path / "law.py").write_text(
        "def spring(state, stiffness, damping):\n"
        "    pull = stiffness * state.position.z + damping * state.velocity.z\n"
        "    return {'thrust': 12.753 - pull}\n"
    )
    (tmp_path / "a.toml").write_text(TEXT)
    (tmp_path / "out").mkdir()
    tuned = ph.tune(
        tmp_path / "a.toml", "control.parameters.damping", "off", overrides={"wind": False}
    )
    tuned.write(tmp_path / "b.toml")
    value = tuned.values["control.parameters.damping"]
    written = (tmp_path / "b.toml").read_text()
    assert written.replace("wind = false\n", "") == TEXT.replace("0.5", repr(value))
    tuned.write(moved := tmp_path / "out" / "c.toml")
    assert tomllib.loads(moved.read_text())["control"]["function"] == "../law.py:spring"
    monkeypatch.chdir(tmp_path / "out")
    assert (
        ph.simulate(tuned.scenario).extras["off"][-1]
        == ph.simulate(moved).extras["off"][-1]
        == tuned.after
    )


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"minimize": "crashed"}, "like a count"),
        ({"vary": ["control.position.kq"]}, "unknown key"),
        ({"vary": ["vehicle.mass"]}, "it is dispersed"),
        ({"vary": ["vehicle.rotors.failure.time"]}, "has no vehicle.rotors.failure"),
        ({"bounds": {KD: (1, 2)}}, "is not varied"),
        ({"bounds": {KP: (3, 2)}}, r"must be \(least, greatest\)"),
        ({"bounds": {KP: 3}}, r"must be \(least, greatest\)"),
        ({"margins": {"phase": 40}}, "Did you mean 'phase_deg'"),
        ({"margins": {"disc": -1}}, "from zero up"),
        ({"overrides": {"vehicle.drag": [0.1, 0.2]}}, "a sweep"),
    ],
)
def test_bad_input_is_refused(asked, said):
    with pytest.raises(ph.InputError, match=said):
        ph.tune(poorly_tuned(), **{"vary": [KP], "runs": 2} | asked)
