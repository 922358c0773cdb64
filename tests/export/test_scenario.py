"""`polhode export`: the C against the simulation, and back in its loop."""

import copy
import json
import pickle
import re

import c_code
import numpy as np
import pytest
from aeroplanes import uav
from scipy.spatial.transform import Rotation
from support import LOOP, ROTORS, cli, flight, python, same_bits, same_table, states, toml

import polhode as ph
from polhode.export.scenario import export_scenario
from polhode.scenario.source import load
from polhode.scenario.tables.control import Control, Pid, PidGains

MISSION = [LOOP | {"duration": 3, "yaw": 1}]
QUAD = flight(
    step=0.002,
    duration=3,
    vehicle__rotors=ROTORS | {"time_constant": 0.03},
    control={"type": "geometric", "rate": 250},
    mission=MISSION,
)
SENSORS = {
    "imu": {"rate": 250, "gyro_noise": 2e-4, "accel_noise": 2e-3, "accel_bias": [0.05, 0, -0.02]},
    "fixes": {"rate": 10, "noise": 0.05},
}


def changed(base, **tables):
    return copy.deepcopy(base | tables)


def in_the_loop(scenario, folder, name="scenario", **more):
    control = {"library": str(c_code.shared(folder, name)), **more}
    kept = {key: x for key, x in scenario["control"].items() if key in ("delay", "inputs")}
    return scenario | {"control": kept | control}


def own_law(
    t, dt, state, wanted, mass, gravity, kp, mix, integral, airspeed, flap_angle, high_time
):
    error = wanted.position - state.position
    push = kp * error.z + 4.0 * (wanted.velocity.z - state.velocity.z) + integral
    found = {"thrust": mass * (gravity + push), "integral": integral + error.z * dt}
    found["torque"] = mix @ (state.angular_velocity * -0.2 - state.attitude.vector)
    if t > high_time:
        found["flap"] = ph.math.sin(t - high_time) + 0.1 * airspeed - flap_angle
    return found


def flap(air_velocity, flap, flap_angle):
    return {"force_world": air_velocity * -flap_angle, "flap_angle_rate": 5 * (flap - flap_angle)}


def own_filter(dt, accel, fix, fix_fresh, command, mass, gravity, blend, position, velocity):
    lift = blend * accel.z + (1 - blend) * command.thrust / mass - gravity
    velocity = velocity + ph.Vec3(0, 0, lift * dt)
    position = position + velocity * dt
    if fix_fresh:
        position, velocity = position + (fix - position) * 0.3, velocity + (fix - position) * 0.5
    return {"position": position, "velocity": velocity}


HEXA = {"count": 6, "time_constant": 0.03, "failure": {"rotor": 2, "time": 1}}
FLOWN = {
    "pid with a delay, from the ground": changed(
        QUAD,
        control={"type": "pid", "rate": 250, "delay": 0.006},
        ground={},
        initial={},
        mission=[
            {"type": "line", "to": [0.5, 0, 1], "duration": 1.2},
            {"type": "land", "duration": 1.2},
        ],
    ),
    "a rotor fails": changed(
        QUAD,
        vehicle=QUAD["vehicle"] | {"rotors": ROTORS | HEXA},
        control=QUAD["control"] | {"delay": 0.004},
    ),
    "a user's controller": changed(
        QUAD,
        control={
            "function": own_law,
            "parameters": {"kp": 6, "mix": np.diag([1, 1, 0.5]).tolist()},
            "state": {"integral": 0.1},
            "inputs": {"flap": 0.2},
        },
        model={"function": flap, "inputs": {"flap": [0, 1]}, "state": {"flap_angle": 0}},
        events=[{"function": lambda state: state.position.z - 2.1, "name": "high", "stop": False}],
        wind={"velocity": [1, 2, 0]},
    ),
    "a user's estimator at another rate": changed(
        QUAD,
        control={"type": "geometric", "rate": 500 / 3, "delay": 0.004},
        estimator={
            "function": own_filter,
            "parameters": {"blend": 0.9},
            "state": {"position": [0, 0, 2], "velocity": [0, 0, 0]},
        },
        **SENSORS,
    ),
    "the filter with every aid, on the Earth": changed(
        QUAD,
        world={"type": "wgs84", "latitude_deg": 50, "altitude": 300},
        control={"type": "geometric", "rate": 125},
        estimator={},
        imu=SENSORS["imu"] | {"mounting": {"euler": [1, 0.5, 2], "sequence": "ZYX"}},
        fixes={"rate": 10, "noise": 0.05, "delay": 0.06, "lever_arm": [0, 0.1, 0.2]},
        barometer={"rate": 125 / 3, "noise": 0.05},
        magnetometer={"noise": 3e-7},
    ),
}


@pytest.mark.parametrize("kind", FLOWN)
def test_in_double_it_flies_to_the_bits_of_the_simulation(tmp_path, kind):
    scenario = FLOWN[kind]
    exported = export_scenario(scenario, tmp_path, precision="double")
    assert set(exported.differences.values()) == {0.0}
    assert "passed" in c_code.selftest(tmp_path, "scenario", "gcc", "-std=c99")
    ours, theirs = (ph.simulate(x, 3) for x in (scenario, in_the_loop(scenario, tmp_path)))
    assert np.ptp(ours.position[0, :, 2]) > 0.1
    assert same_bits(states(ours), states(theirs))
    for name in {"estimated_px", "estimated_qz", "sigma_vy"} & ours.extras.keys():
        assert same_bits(ours.extras[name], theirs.extras[name])


@pytest.mark.parametrize("kind", FLOWN)
def test_in_float_and_ned_it_is_clean_c_and_flies_within_a_few_millimetres(tmp_path, kind):
    scenario = FLOWN[kind]
    export_scenario(scenario, tmp_path, axes="ned")
    c_code.check_everywhere(tmp_path, "scenario", "-O1" if "Earth" in kind else "-O2")
    ours, theirs = (ph.simulate(x, 3) for x in (scenario, in_the_loop(scenario, tmp_path)))
    assert np.abs(ours.position - theirs.position).max() < (5e-3 if "fails" in kind else 1e-3)


@pytest.fixture(scope="module")
def eight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eight")
    done = cli("export", "figure-eight", "-o", folder)
    assert "Call figure_eight_step at 500 Hz" in done.stdout
    return folder


def test_the_figure_of_eight_is_flown_by_its_c_within_a_millimetre(eight):
    library = c_code.shared(eight, "figure_eight")
    theirs = ph.simulate("figure-eight", overrides={"control": {"library": str(library)}})
    assert 0 < np.abs(theirs.position - ph.simulate("figure-eight").position).max() < 1e-3


def test_on_a_cortex_m4_it_passes_its_self_test_and_is_small(eight):
    target = c_code.on_cortex_m4(eight, "figure_eight")
    assert "figure_eight: self-test passed" in target.printed
    assert 500 < max(target.instructions) < 3000
    assert target.flash < 16_000
    assert 0 < target.stack < 1000
    assert not c_code.in_double(target.symbols)


@pytest.fixture(scope="module")
def outage(tmp_path_factory):
    export_scenario("gnss-outage", folder := tmp_path_factory.mktemp("outage"))
    return folder


def test_the_filter_passes_there_too(outage):
    target = c_code.on_cortex_m4(outage, "gnss_outage")
    assert "gnss_outage: self-test passed" in target.printed
    assert not c_code.in_double(target.symbols)


def test_in_the_loop_the_estimate_that_is_scored_is_the_library_s(outage):
    control = {"library": str(c_code.shared(outage, "gnss_outage", "-O0"))}
    sound = ph.simulate("gnss-outage", 24, overrides={"control": control})
    assert 6 < sound.extras["nees_mean"][:, -1].mean() < 12
    control["gains"] = {"fix_sigma": 300, "fix_velocity_sigma": 100}
    deaf = ph.simulate("gnss-outage", 24, overrides={"control": control})
    for name in ("position_error", "sigma_px"):
        assert deaf.extras[name][:, 120].mean() > 20 * sound.extras[name][:, 120].mean()
    with pytest.raises(ph.InputError, match="it is the estimator too"):
        ph.Simulation("gnss-outage", overrides={"control": control}).step([10, 0, 0, 0])


def test_it_has_no_allocation_mutable_global_or_open_loop(tmp_path):
    export_scenario(FLOWN["a rotor fails"], tmp_path)
    c_code.run("gcc", "-O2", "-fPIC", "-c", tmp_path / "scenario.c", "-o", tmp_path / "o")
    symbols = re.findall(r" (\w) (\S+)", c_code.run("nm", tmp_path / "o"))
    assert {kind.lower() for kind, _ in symbols} <= {"t", "r", "u"}
    assert {name for kind, name in symbols if kind == "U"} <= {"sqrtf", "floorf", "memset"}
    text = (tmp_path / "scenario.c").read_text()
    assert not re.search(r"\b(while|goto|double)\b|;;", text)
    assert "turn <= 24" in text


HOVERING = {"position": [0, 0, 0], "attitude": [1, 0, 0, 0]}


def test_a_gain_can_be_changed_in_flight(eight):
    c = c_code.Loaded(eight, "figure_eight")
    state, out, low = (
        c.started(),
        c.new("out"),
        c.new("in", **HOVERING | {"position": [0, 0, -0.1]}),
    )
    assert state["gains"]["mass"] == np.float32(0.03)
    state["gains"]["position_kp"][2] = 20.0
    assert c.call("_step", state, low, out) == 0
    assert out["thrust"] == pytest.approx(0.03 * (9.81 + 20.0 * 0.1), rel=1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_an_input_that_is_not_finite_is_reported_and_the_state_is_kept(eight, bad):
    c = c_code.Loaded(eight, "figure_eight")
    state, out = c.started(), c.new("out")
    c.call("_step", state, c.new("in", **HOVERING), out)
    before = state.tobytes(), out.tobytes()
    for at in range(c.types["in"].itemsize // 4):
        (given := c.new("in", **HOVERING)).reshape(1).view("f4")[at] = bad
        assert c.call("_step", state, given, out) == 1
        assert (state.tobytes(), out.tobytes()) == before
    assert c.call("_step", state, c.new("in", **HOVERING | {"velocity": [3e38] * 3}), out) == 2
    assert out.tobytes() == before[1]
    state["gains"]["braking"] = bad
    assert c.call("_step", state, c.new("in", **HOVERING), out) == 1


def test_in_ned_it_takes_and_gives_what_px4_would(tmp_path, rng):
    tuned = changed(QUAD, control=QUAD["control"] | {"position": {"kp": [1, 2, 3]}})
    for axes in ("enu", "ned"):
        export_scenario(tuned, tmp_path, axes, precision="double", axes=axes, mission=False)
    enu, ned = (c_code.Loaded(tmp_path, axes) for axes in ("enu", "ned"))
    assert "m/s; north, east, down" in (tmp_path / "ned.h").read_text()
    assert ned.started()["gains"]["position_kp"].tolist() == [2, 1, 3]
    world, body = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]]), np.diag([1, -1, -1])
    ours = {
        name: rng.normal(size=kind[0].shape) * 0.3 for name, kind in enu.types["in"].fields.items()
    }
    theirs = {name: world @ x if x.shape == (3,) else -x for name, x in ours.items()}
    turn = Rotation.from_rotvec([0.1, -0.2, 0.7])
    in_ned = Rotation.from_matrix(world @ turn.as_matrix() @ body)
    ours["attitude"], theirs["attitude"] = (np.roll(x.as_quat(), 1) for x in (turn, in_ned))
    theirs["angular_velocity"] = body @ ours["angular_velocity"]
    theirs["wanted_yaw"] += np.pi / 2
    outs = []
    for c, given in ((enu, ours), (ned, theirs)):
        given |= {"resting": 1, "wanted_landed": 0}
        outs.append(c.new("out"))
        assert c.call("_step", c.started(), c.new("in", **given), outs[-1]) == 0
    assert outs[1]["rotor_speeds"] == pytest.approx(outs[0]["rotor_speeds"], rel=1e-12)
    assert outs[1]["torque"] == pytest.approx(body @ outs[0]["torque"], rel=1e-10)


@pytest.mark.parametrize(("axes", "delay", "arrives"), [("enu", 0, 1), ("ned", 15, 5)])
def test_the_filter_alone_takes_readings_that_come_between_its_updates(
    tmp_path, axes, delay, arrives
):
    """A receiver keeps its own time. The body flies a circle at 9 m/s², nose first and level.

    All is worked out in the interface's own axes, with the antenna 0.3 m ahead.
    """
    fixes = {"rate": 10, "noise": [0.02, 0.04, 0.06], "velocity_noise": 0.05, "delay": delay / 250}
    sensors = {"imu": SENSORS["imu"], "fixes": fixes | {"lever_arm": [0.3, 0, 0]}}
    sensors["magnetometer"] = {"noise": 3e-7, "field": [1e-5, 2e-5, -4e-5]}
    alone = changed(QUAD, control={}, mission=[], estimator={"position_sigma": 1}, **sensors)
    export_scenario(alone | {"duration": 0.3}, tmp_path, axes=axes)
    c, up = c_code.Loaded(tmp_path, "scenario", "-O0"), 1 if axes == "enu" else -1
    field = [1e-5, 2e-5, -4e-5] if axes == "enu" else [2e-5, 1e-5, 4e-5]

    def at(step):
        turn = Rotation.from_rotvec([0, 0, 1.5 * step / 250])
        return turn, turn.apply([0, -4, 0]), turn.apply([6, 0, 0])

    state, out = c.started(), c.new("out")
    state["first_estimate"] = [0.5, -4, 0.3], [6, 0, 0], [1, 0, 0, 0]
    for step in range(1500):
        given = {"gyro": [0, 0, 1.5], "accel": [0, 9, up * 9.81]}
        if step % 25 == arrives and step >= delay:
            turn, place, velocity = at(step - delay)
            given |= {"fix": place + turn.apply([0.3, 0, 0]), "fix_fresh": 1}
            given["fix_velocity"] = velocity + turn.apply([0, 0.45, 0])
        if step % 25 == 21:
            given |= {"magnetometer": at(step)[0].inv().apply(field), "magnetometer_fresh": 1}
        assert c.call("_step", state, c.new("in", **given), out) == 0
    turn, place, velocity = at(step)
    assert out["estimated_position"] == pytest.approx(place, abs=5e-3)
    assert out["estimated_velocity"] == pytest.approx(velocity, abs=1e-2)
    assert (
        Rotation.from_quat(np.roll(out["estimated_attitude"], -1)) * turn.inv()
    ).magnitude() < 2e-3
    assert out["estimated_angular_velocity"] == pytest.approx([0, 0, 1.5], abs=1e-3)
    assert np.argsort(out["position_sigma"][:2]).tolist() == [0, 1][::up]
    assert out["readings_rejected"] == 0


def test_the_header_says_where_the_rotors_and_the_sensors_are(tmp_path):
    imu = SENSORS["imu"] | {"mounting": {"euler": [np.pi / 2, 0, 0], "sequence": "ZYX"}}
    own = FLOWN["a user's estimator at another rate"] | {"imu": imu | {"lever_arm": [1, 2, 3]}}
    export_scenario(own, tmp_path, axes="ned")
    header = (tmp_path / "scenario.h").read_text().replace("\n * ", " ")
    assert "rotor 1, at (0.1414, -0.1414, 0) m, clockwise" in header
    assert "(1, -2, -3) m, with its x, y and z along (0, -1, 0), (1, 0, 0) and (0, 0, 1)" in header


def test_an_estimator_alone_takes_the_command_as_an_input(tmp_path):
    own = FLOWN["a user's estimator at another rate"] | {"control": {"thrust": 12}, "mission": []}
    export_scenario(own, tmp_path)
    c = c_code.Loaded(tmp_path, "scenario")
    given = c.new("in", accel=[0, 0, 9.81], command_thrust=1.3 * 19.81, attitude=[1, 0, 0, 0])
    c.call("_step", state := c.started(), given, out := c.new("out"))
    assert out["estimated_velocity"][2] == pytest.approx(0.1 * 10 / 250, rel=1e-3)
    assert state["memory"]["estimator_velocity"][2] == out["estimated_velocity"][2]


def test_a_satellite_s_wheels_are_in_the_interface_s_axes(tmp_path):
    def law(state, wheel_momentum, wheel_speeds):
        return {"torque": state.angular_velocity.cross(wheel_momentum) * wheel_speeds[0]}

    wheels = {"axes": np.eye(3).tolist(), "inertia": 1e-4, "max_torque": 0.01, "max_speed": 600}
    vehicle = {"type": "rigid_body", "mass": 4, "inertia": [0.1, 0.1, 0.2], "wheels": wheels}
    export_scenario(flight(vehicle=vehicle, control={"function": law}), tmp_path, axes="ned")
    c = c_code.Loaded(tmp_path, "scenario")
    given = c.new("in", angular_velocity=[1, 2, 3], wheel_momentum=[4, 5, 6], wheel_speeds=1)
    c.call("_step", c.started(), given, out := c.new("out"))
    assert (out.dtype.names, out["torque"].tolist()) == (("torque",), [-3, 6, -3])


def test_every_gain_of_a_built_in_controller_is_a_field(tmp_path):
    export_scenario(changed(QUAD, control={"type": "pid"}, duration=0.1), tmp_path)
    keys = {f"{loop}_{key}" for loop in ("position", "attitude") for key in PidGains.model_fields}
    keys |= Pid.model_fields.keys() - Control.model_fields.keys() - {"position", "attitude"}
    assert keys <= set(c_code.structs(tmp_path, "scenario")["gains"].names)


def test_spare_rotors_with_no_failure_to_fly_are_warned_of(tmp_path):
    with pytest.warns(ph.InputWarning, match="cannot notice a rotor that fails(?s:.*){ rotor = 1"):
        export_scenario(QUAD, tmp_path, overrides={"vehicle.rotors.count": 6})


def test_a_scenario_s_text_stays_in_its_comment(tmp_path):
    scenario = changed(QUAD, events=[{"type": "apogee", "stop": False}], duration=0.1)
    (file := tmp_path / "2 *∕ ??.toml").write_text(toml(scenario))
    done = cli("export", file, "-o", tmp_path, "--json", "--set", 'vehicle.rotors.layout="x"')
    assert json.loads(done.stdout)["name"] == "flight_2"
    assert "with vehicle.rotors.layout = x" in (tmp_path / "flight_2.h").read_text()

    def lifting(flap):
        return {"lift": flap}

    model = {"function": lifting, "inputs": {"flap": [0, 1]}, "outputs": {"lift": "N */ oops /*"}}
    control = {"function": lambda lift: {"thrust": 12 + lift, "flap": 1}}
    export_scenario(changed(scenario, model=model, control=control), tmp_path)
    assert "oops" in (tmp_path / "scenario.h").read_text()
    assert "passed" in c_code.selftest(tmp_path, "scenario", "gcc", "-std=c99")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tumbling-brick"], "no controller and no estimator"),
        (["hover", "--name", "static"], "'static' is a keyword"),
        (["hover", "--name", "my-drone"], "not a C identifier"),
        (["hover", "--precision", "half"], "precision 'half' is unknown"),
        (["hover", "--groups"], "--groups takes no scenario"),
        (["nowhere.toml"], "nowhere.toml"),
        ([], "Name a scenario"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, arguments, message):
    done = cli("export", *arguments, "-o", tmp_path / "out")
    assert (done.exit_code, message in done.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_user_s_name_that_c_cannot_have_is_refused(tmp_path):
    control = {"function": lambda long: {"thrust": long}, "parameters": {"long": 12}}
    with pytest.raises(ph.InputError, match="among the gains: 'long' is a keyword"):
        export_scenario(changed(QUAD, control=control), tmp_path)


def test_float_that_is_far_from_the_simulation_is_warned_of(tmp_path):
    def cancelling(state):
        return {"thrust": 12 + ((state.position.z + 1e8) - 1e8)}

    with pytest.warns(ph.InputWarning, match="in float, thrust is up to"):
        export_scenario(flight(control={"function": cancelling}), tmp_path)


class TestBackInTheLoop:
    SHORT = changed(QUAD, duration=0.5, wind={"velocity": {"mean": [0, 0, 0], "std": 3}})
    SHORT["vehicle"]["drag"] = 0.05

    @pytest.fixture
    def flown(self, tmp_path):
        export_scenario(self.SHORT, tmp_path, precision="double")
        return in_the_loop(self.SHORT, tmp_path)

    def edited(self, folder, old, new, file="scenario.c"):
        text = (folder / file).read_text()
        assert old in text
        (folder / file).write_text(text.replace(old, new))
        return in_the_loop(self.SHORT, folder)

    def test_it_flies_the_same_study_and_the_same_way_however_it_is_run(self, flown):
        assert same_table(ph.study(flown, 70), ph.study(self.SHORT, 70))
        expected = states(ph.simulate(self.SHORT, 2))
        assert same_bits(states(ph.simulate(flown, 2, compiled=False)), expected)
        assert states(ph.simulate(flown, 2, precision="float32")) == pytest.approx(
            expected, abs=1e-3
        )
        (sim := ph.Simulation(flown, 2)).step(steps=100)
        (sim := pickle.loads(pickle.dumps(sim))).step(steps=150)
        assert same_bits(states(sim), expected[:, -1])

    def test_another_process_loads_it_for_itself(self, flown, tmp_path):
        """As a cluster's worker does, which has no such file."""
        (tmp_path / "sent").write_bytes(pickle.dumps(load(flown)))
        (tmp_path / "libscenario.so").unlink()
        flies = "polhode.simulate(pickle.load(open('sent', 'rb'))).position[-1].tolist()"
        printed = python(f"import pickle, polhode; print({flies})", cwd=tmp_path)
        assert json.loads(printed) == ph.simulate(self.SHORT).position[-1].tolist()

    def test_gains_can_be_set_and_swept(self, flown):
        kp = np.array([[1.0, 2, 3], [4, 5, 6]])
        ours = ph.simulate(self.SHORT, overrides={"control.position.kp": kp})
        flown["control"]["gains"] = {"position_kp": [1, 1, 1]}
        theirs = ph.simulate(flown, overrides={"control.gains.position_kp": kp})
        assert same_bits(states(ours), states(theirs))

    def test_c_that_is_edited_by_hand_is_what_flies(self, flown, tmp_path):
        ph.study(flown, 8, folder=tmp_path / "study")
        saved = pickle.dumps(ph.Simulation(flown))
        self.edited(tmp_path, "    uint32_t phase;", "char mine[5]; uint32_t phase;", "scenario.h")
        cut = "if (++state->mine[4] > 50) { state->mine[4] = 50; result.rotor_speeds[0] = 0; }"
        run = ph.simulate(self.edited(tmp_path, "*out = result;", f"{cut} *out = result;"))
        before = run.time < 0.2
        assert same_bits(states(run)[before], states(ph.simulate(self.SHORT))[before])
        assert run.extras["rotor_1"][-1] < 1
        with pytest.raises(ph.InputError, match="has changed since this simulation was saved"):
            pickle.loads(saved)
        with pytest.raises(ph.InputError, match="study"):
            ph.study(flown, 8, folder=tmp_path / "study")

    def test_a_fault_that_it_reports_ends_the_run(self, flown, tmp_path):
        failing = self.edited(tmp_path, "return SCENARIO_OK;", "return state->steps > 50;")
        with pytest.warns(ph.DivergenceWarning, match="returned a fault"):
            assert ph.simulate(failing).diverged[0] == pytest.approx(0.2, abs=0.005)

    def test_memory_outside_its_state_is_refused(self, flown, tmp_path):
        low_pass = (
            "static double y; y += (result.thrust - y) / 9; result.thrust = y; *out = result;"
        )
        with pytest.raises(ph.InputError, match=r"control.library: two runs .* differently"):
            ph.simulate(self.edited(tmp_path, "*out = result;", low_pass))

    @pytest.mark.parametrize(
        ("overrides", "message"),
        [
            ({"control.rate": 500}, "control.rate: the library was exported for 250 Hz"),
            ({"control.gains.position_kq": 1}, "no such gain.\nDid you mean 'position_k"),
            ({"step": 0.0025}, "step: the library was exported for 250 Hz(?s:.*)Give step = 0.002"),
            ({"control.gains.position_kp": [1, 2]}, "the library has 3 numbers there"),
            ({"control.name": "other"}, "has no export 'other'"),
            ({"control.library": "nowhere.so"}, "there is no file"),
            ({"control.library": __file__}, "is no compiled library"),
            ({"vehicle.rotors.count": 6}, "'rotor_speeds' has 4 numbers, and the scenario's 6"),
        ],
    )
    def test_what_does_not_fit_it_is_refused(self, flown, overrides, message):
        with pytest.raises(ph.InputError, match=message):
            ph.simulate(flown, overrides=overrides)

    def test_it_has_no_derivative_and_cannot_be_exported_or_be_source(self, flown, tmp_path):
        with pytest.raises(ph.InputError, match="compiled C has no derivative"):
            ph.sensitivity(flown, "pz", ["vehicle.mass"])
        with pytest.raises(ph.InputError, match="it is C already"):
            export_scenario(flown, tmp_path / "again")
        c_code.run("cc", "-c", tmp_path / "scenario.c", "-o", tmp_path / "scenario.o")
        with pytest.raises(ph.InputError, match=r"could not be loaded(?s:.*)-shared"):
            ph.simulate(flown | {"control": {"library": str(tmp_path / "scenario.o")}})


def test_an_autopilot_gives_the_bits_of_the_simulation(tmp_path):
    exported = export_scenario(
        uav(control={"type": "autopilot", "course": 1}, duration=2), tmp_path, precision="double"
    )
    assert set(exported.differences.values()) == {0.0}
    assert "passed" in c_code.selftest(tmp_path, "scenario", "gcc", "-std=c99")
