"""What users' functions may take and return: inputs, outputs, air data, tables and flags."""

import pickle

import numpy as np
import pytest
from lane_code import faults
from scipy.interpolate import RegularGridInterpolator
from support import ROTORS, columns, flight, same_bits, states

import polhode as ph
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options


def body(model, **changes):
    vehicle = {"type": "rigid_body", "mass": 2, "inertia": [1, 1, 1]}
    usual = {"duration": 1, "step": 0.01, "world": {"gravity": 0}}
    return usual | {"vehicle": vehicle, "model": model} | changes


def engine(throttle):
    return {"force_world": [10 * throttle, 0, 0], "fuel_flow": 0.1 * throttle}


ENGINE = {"function": engine, "inputs": {"throttle": [0, 1]}, "outputs": {"fuel_flow": "kg/s"}}


@pytest.mark.parametrize(("asked", "given"), [(0.5, 0.5), (3, 1), (-1, 0), (None, 0)])
def test_a_constant_input_is_held_within_its_limits(asked, given):
    run = ph.simulate(body(ENGINE, control={"inputs": {"throttle": asked}} if asked else {}))
    assert run.velocity[-1, 0] == pytest.approx(5 * given)
    assert columns(run, "throttle", "fuel_flow")[-1] == pytest.approx([given, 0.1 * given])


def test_a_controller_sets_an_input_by_name_and_it_holds_until_it_is_set_again():
    def pulses(t, fuel_flow):
        if t < 0.25:
            return {}
        return {"throttle": 1.0} if fuel_flow < 0.05 else {}

    control = {"function": pulses, "rate": 10, "inputs": {"throttle": 0.2}}
    assert ph.simulate(body(ENGINE, control=control)).velocity[-1, 0] == pytest.approx(0.3 + 3.5)


@pytest.mark.parametrize("integrator", ["rk4", "dopri5"])
def test_a_step_takes_inputs_for_those_steps_alone(integrator):
    sim = ph.Simulation(
        body(ENGINE, control={"inputs": {"throttle": 0.1}}, integrator=integrator), 2
    )
    sim.step(steps=10)
    sim.step(steps=20, inputs={"throttle": [1, 0.5]})
    sim = pickle.loads(pickle.dumps(sim))
    assert sim.extras["throttle"].tolist() == [1, 0.5]
    sim.step(steps=10, inputs={"Throttle": 0})
    sim.step(steps=10)
    assert sim.velocity[:, 0] == pytest.approx([1.1, 0.6])
    assert sim.derivative(inputs={"throttle": 0.4})[:, 3] == pytest.approx([2, 2])


def test_a_built_in_controller_flies_on_while_an_input_is_set_from_outside():
    sim = ph.Simulation(flight(model=ENGINE, control={"type": "pid"}))
    sim.step(steps=8000, inputs={"throttle": 0.2})
    assert np.abs(sim.position - [0, 0, 2]).max() < 0.01
    assert sim.attitude.as_euler("ZYX")[1] == pytest.approx(-np.arctan(2 / 1.3 / 9.81), abs=1e-3)


def test_rotors_are_inputs_with_names_too():
    named, speeds = {f"rotor_{n}": 500.0 + n for n in (1, 2, 3, 4)}, [501, 502, 503, 504]
    controls = {"rotor_speeds": speeds}, {"inputs": named}, {"function": lambda: named}
    runs = [ph.simulate(flight(vehicle__rotors=ROTORS, control=each)) for each in controls]
    sim = ph.Simulation(flight(vehicle__rotors=ROTORS))
    sim.step(steps=1000, inputs=named)
    assert all(same_bits(states(run)[-1], sim.state) for run in runs)


def battery(charge, left_throttle, right_throttle):
    return {"charge_rate": -(left_throttle + right_throttle)}


def test_several_models_add_up_and_read_one_anothers_states_and_inputs():
    def cut(charge):
        return {"force_world": [0, 2 * charge, 0]}

    models = [ENGINE | {"name": "left"}, ENGINE | {"name": "right"}, {"function": cut}]
    models.append({"function": battery, "state": {"Charge": {"min": 4, "max": 5}}})
    control = {"inputs": {"left_throttle": 0.25, "right_throttle": 0.5}}
    run = ph.simulate(
        body(models, control=control), 3, overrides={"model[1].inputs.throttle[1]": 0.375}
    )
    charge = run.parameters["model[3].state.charge"]
    assert np.allclose(run.velocity[:, -1, :2], np.c_[[5 * 0.625] * 3, charge - 0.625 / 2])
    assert np.allclose(run.extras["model_charge"][:, -1], charge - 0.625)
    assert np.allclose(run.extras["right_fuel_flow"], 0.0375)


def test_air_data_agree_with_the_standard_atmosphere_and_with_geometry():
    def probe(density, mach, dynamic_pressure, air_velocity_body, angle_of_attack, sideslip):
        angles = [angle_of_attack, sideslip, 0]
        return {
            "air": [density, mach, dynamic_pressure],
            "uvw": air_velocity_body,
            "angles": angles,
        }

    model = {"function": probe, "outputs": {name: [""] * 3 for name in ("air", "uvw", "angles")}}
    # Heading north with the nose up by 0.1 rad, in a wind from the east, which is on its right.
    start = {
        "velocity": [0, 100, 0],
        "attitude": {"euler": [np.pi / 2, -0.1, 0], "sequence": "ZYX"},
    }
    changes = {"initial": start, "world": {"altitude": 5000}, "wind": {"velocity": [-10, 0, 0]}}
    seen, speed = ph.Simulation(body(model, **changes)).extras, np.hypot(100, 10)
    table = [0.73643, speed / 320.55, 0.5 * 0.73643 * speed**2]  # Table I of the standard.
    assert [seen[f"air_{x}"] for x in "xyz"] == pytest.approx(table, rel=2e-5)
    uvw = [100 * np.cos(0.1), -10, -100 * np.sin(0.1)]
    assert [seen[f"uvw_{x}"] for x in "xyz"] == pytest.approx(uvw)
    assert (seen["angles_x"], seen["angles_y"]) == pytest.approx((0.1, np.arcsin(10 / speed)))


def test_an_argument_with_a_default_keeps_it_though_its_name_is_now_on_offer():
    def old(density=3.0, apogee=2.0, **others):
        assert "mach" not in others
        return {"force_world": [density * apogee, 0, 0]}

    run = ph.simulate(body({"function": old}, events=[{"type": "apogee"}]))
    assert run.velocity[-1, 0] == pytest.approx(3)


def test_a_parameter_that_is_named_as_an_event_is_no_flag_and_splits_no_step():
    def spring(state, apogee):
        return {"force_world": state.position * -apogee}

    flown = body(
        {"function": spring, "parameters": {"apogee": 30}}, initial={"velocity": [0, 0, 1]}
    )
    watched = ph.simulate(flown | {"events": [{"type": "apogee"}]})
    assert watched.events["apogee"].time == pytest.approx(np.pi / 2 / np.sqrt(15), abs=1e-6)
    assert same_bits(states(watched), states(ph.simulate(flown)))


def test_a_matrix_multiplies_as_numpys_does():
    gain = np.arange(18.0).reshape(3, 6) - 7

    def lqr(state, K, square):
        x = (state.position, state.velocity)
        return {"u": -K @ x, "other": [(square.T @ square)[0, 1], K[2][1], len(K.T)]}

    given = {"K": {"mean": gain, "std": 0.1}, "square": [[1, 2], [3, 4]]}
    model = {"function": lqr, "parameters": given, "outputs": {"u": ["N"] * 3, "other": [""] * 3}}
    run = ph.simulate(body(model, initial={"position": [1, 2, 3], "velocity": [4, 5, 6]}), 2)
    drawn = np.array(
        [[run.parameters[f"model.parameters.k[{i}][{j}]"] for j in range(6)] for i in range(3)]
    )
    assert np.allclose(
        columns(run, "u_x", "u_y", "u_z")[:, 0], -drawn.transpose(2, 0, 1) @ np.arange(1, 7)
    )
    assert np.allclose(columns(run, "other_x", "other_y", "other_z")[0, 0], [14, drawn[2, 1, 0], 6])


@pytest.mark.parametrize("count", [2, 3, 7, 40, 257])
@pytest.mark.parametrize("as_parameters", [False, True])
def test_interp_agrees_with_numpys_in_the_lanes(count, as_parameters):
    chance = np.random.default_rng(count)
    xs, ys = np.sort(chance.uniform(0.1, 0.9, count)), chance.normal(size=count)

    def curve(t, xs=xs, ys=ys):
        return {"y": ph.math.interp(t, xs, ys)}

    model = {"function": curve, "outputs": ["y"]}
    scenario = body(model | {"parameters": {"xs": xs, "ys": ys}} if as_parameters else model)
    run = ph.simulate(scenario, 2)
    assert np.allclose(run.extras["y"], np.interp(run.time, xs, ys), 0, 1e-12)
    assert same_bits(run.extras["y"][0], np.array([curve(t)["y"] for t in np.arange(101) * 0.01]))


@pytest.mark.parametrize("shape", [(3, 4), (5, 2, 30), (2, 3, 4, 3)])
def test_lookup_agrees_with_scipys_and_holds_the_ends(shape):
    chance = np.random.default_rng(len(shape))
    axes, values = [np.sort(chance.uniform(-1, 1, n)) for n in shape], chance.normal(size=shape)

    def surface(state):
        place = (*state.position, state.velocity.x)[: len(shape)]
        return {"y": ph.math.lookup((*axes, values), *place), "force_body": [0, 0, 1e-9]}

    spread = {"mean": [0, 0, 0], "std": 0.7}
    start = {"position": spread, "velocity": spread}
    scenario = body({"function": surface, "outputs": ["y"]}, initial=start, duration=0.01)
    run = ph.simulate(scenario, 200)
    places = np.clip(states(run)[:, 0, : len(shape)], *np.transpose([a[[0, -1]] for a in axes]))
    assert np.allclose(
        run.extras["y"][:, 0], RegularGridInterpolator(axes, values)(places), 0, 1e-12
    )
    assert ph.math.lookup((axes, values), *places[0]) == run.extras["y"][0, 0]
    assert faults(Job(load(scenario), Options.of(8, 0, 1)).stepper.text) == set()


def test_interp_takes_vectors_and_keeps_a_nan():
    assert ph.math.interp(1, [0, 4], [ph.Vec3(0, 4, 8), ph.Vec3(4, 0, 8)]) == ph.Vec3(1, 3, 8)
    assert np.isnan(ph.math.interp(np.nan, [0, 1], [2, 3]))
    assert ph.math.interp(np.inf, [0, 1], [2, 3]) == 3


def late_table(t, xs=(0, 2, 1)):
    return {"force_body": [ph.math.interp(t, xs, [1, 2, 3]) if t > 0.9 else 0, 0, 0]}


def test_a_table_whose_breakpoints_do_not_rise_is_refused_before_the_run():
    with pytest.raises(ph.InputError, match=r"(?s)line \d+, in late_table.*2 is followed by 1"):
        ph.Simulation(body({"function": late_table}))
    model = {"function": late_table, "parameters": {"xs": [0, 1, 2]}}
    with pytest.raises(ph.InputError, match="do not rise: 1 is followed by 1"):
        ph.Simulation(body(model), overrides={"model.parameters.xs[2]": 1})
    with pytest.raises(ph.InputError, match="do not rise in run 1: 3 is followed by 2"):
        ph.Simulation(body(model), overrides={"model.parameters.xs[1]": np.array([1.0, 3.0])})


def parachute(state, mass, opened):
    return {"force_world": state.velocity * (-2 * mass * opened)}


@pytest.mark.parametrize("integrator", ["rk4", "rkmk4", "dopri5"])
def test_a_flag_takes_effect_at_its_events_own_time(integrator):
    def opened(t, apogee_time, lag):
        return t - apogee_time - lag

    events = [{"type": "apogee"}, {"function": opened, "parameters": {"lag": 0.0234}}]
    start = {"velocity": [0, 0, {"min": 3, "max": 5}]}
    changes = {"world": {}, "initial": start, "events": events, "integrator": integrator}
    scenario = body({"function": parachute}, step=0.05, duration=1.01, **changes)
    run = ph.simulate(scenario, 12)
    when = run.parameters["initial.velocity[2]"] / 9.81 + 0.0234
    assert np.allclose(run.events["opened"].time, when, 0, 1e-9)
    speed = -9.81 / 2 + (9.81 / 2 - 9.81 * 0.0234) * np.exp(-2 * (1.01 - when))
    assert np.allclose(run.velocity[:, -1, 2], speed, 0, 3e-6)  # RK4's own error is 2e-6.
    assert same_bits(states(run)[:2], states(ph.simulate(scenario, 2, compiled=False)))


@pytest.mark.parametrize("surface", [{"ground": True}, {"events": [{"type": "impact"}]}])
@pytest.mark.parametrize("when", [0.5, 0.503])
def test_a_timer_lights_a_rocket_that_rests_on_a_surface(surface, when):
    def lift(lit, mass):
        return {"force_body": [0, 0, 29.81 * mass * lit]}

    below = {"function": lambda state: state.position.z + 1e-7, "name": "sunk"}
    events = [{"function": lambda t: t - when, "name": "lit"}, below, *surface.get("events", [])]
    run = ph.simulate(body({"function": lift}, world={}, **surface | {"events": events}))
    assert run.position[-1, 2] == pytest.approx(10 * (1 - when) ** 2, abs=1e-8)
    assert np.isnan(run.events["sunk"].time)


def test_an_event_on_what_a_controller_sets_stops_the_run_at_that_update():
    def ramp(t, warned):
        return {"throttle": t + 0.4 * warned}

    events = [
        {"function": lambda t: t - 0.15, "name": "warned"},
        {"function": lambda fuel_flow: fuel_flow - 0.075, "name": "thirsty", "stop": True},
    ]
    run = ph.simulate(body(ENGINE, control={"function": ramp, "rate": 10}, events=events))
    assert run.time[-1] == pytest.approx(0.4, abs=1e-10)


def test_a_timer_goes_off_in_the_step_of_a_touchdown_but_not_after_a_crash():
    def fall(crash_speed):
        changes = {
            "world": {},
            "initial": {"position": [0, 0, 1]},
            "ground": {"crash_speed": crash_speed},
        }
        return ph.simulate(
            body(False, events=[{"function": lambda t: t - 0.455, "name": "a"}], **changes)
        )

    assert fall(10).events["a"].time == pytest.approx(0.455, abs=1e-10)
    assert np.isnan(fall(1).events["a"].time)


@pytest.mark.parametrize("delay", [0, 0.1])
def test_a_delay_may_be_zero_and_a_flag_may_have_any_name(delay):
    events = [
        {"function": lambda t: t - 0.305, "name": "a"},
        {"function": lambda t, a_time: t - a_time - delay, "name": "burn_time"},
    ]
    model = {"function": lambda burn_time: {"force_world": [2 * burn_time, 0, 0]}}
    assert ph.simulate(body(model, events=events)).velocity[-1, 0] == pytest.approx(0.695 - delay)


def test_a_swept_run_that_starts_on_a_pad_stands_on_it():
    model = {"function": lambda t: {"force_body": [0, 0, 60 * t]}}
    scenario = body(model, world={}, events=[{"type": "impact"}])
    swept = ph.simulate(scenario, overrides={"initial.position[2]": np.array([0.0, 5, 10])})
    assert same_bits(states(swept)[0], states(ph.simulate(scenario)))


def test_a_long_chain_of_choices_compiles():
    def staircase(t):
        level = 0.0
        for step in range(300):
            level = ph.math.where(t > step / 300 + 1e-6, step + 1.0, level)
        return {"level": level}

    run = ph.simulate(body({"function": staircase, "outputs": ["level"]}))
    assert run.extras["level"].tolist() == list(range(0, 301, 3))


def test_a_level_that_is_met_exactly_at_a_steps_end_is_crossed():
    events = [{"type": "altitude", "altitude": 0.5}]
    run = ph.simulate(body(False, initial={"velocity": [0, 0, 1]}, step=0.125, events=events))
    assert run.events["altitude"].time == pytest.approx(0.5, abs=1e-10)


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        (ENGINE, {"control": {"inputs": {"throtle": 1}}}, "(?s)control.inputs.*mean 'throttle'"),
        (ENGINE, {"control": {"function": lambda: {"throtle": 1}}}, "(?s)'throtle'.*'throttle'"),
        (ENGINE | {"outputs": ["fuel"]}, {}, "(?s)returns 'fuel_flow'.*mean 'fuel'.*`outputs`"),
        (ENGINE | {"outputs": ["fuel_flow", "heat"]}, {}, "does not return 'heat'"),
        (ENGINE | {"inputs": {"throttle": [1, 0]}}, {}, "inputs.throttle: its least value"),
        (ENGINE | {"inputs": {"throttle": 1}}, {}, r"(?s)inputs.throttle.*Write \[0, 1\]"),
        (ENGINE | {"state": {"throttle": 1}}, {}, "also the name of an input"),
        ([ENGINE, ENGINE], {}, r"(?s)model\[1\].inputs.throttle: model\[0\] has.*a name"),
        (
            {"function": lambda: {"px": 1}, "outputs": ["px"]},
            {},
            "two columns would be called 'px'",
        ),
        ({"function": lambda: {"f": [1, 2, 3]}, "outputs": ["f"]}, {}, "declare a vector"),
        ({"function": lambda: {"added_mass_position": [1, 2, 3]}}, {}, "but no 'added_mass'"),
        ({"function": lambda densty: {}}, {}, "mean 'density'"),
        ({"function": lambda k: {}, "parameters": {"k": [[1, 2], [3]]}}, {}, "rows differ"),
        (ENGINE, {"events": [{"function": lambda t: t > 1}]}, "returns a comparison"),
        (ENGINE, {"events": [{"function": lambda t: t, "name": "mass"}]}, "already means"),
        (
            {"function": lambda t: {"force_body": [ph.math.interp(t, [0, 1], [1])] * 3}},
            {},
            "1 values",
        ),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_a_remedy(model, changes, message):
    with pytest.raises(ph.InputError, match=message):
        ph.simulate(body(model, **changes))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"throtle": 1}, "mean 'throttle'"),
        ({"throttle": [1, 2, 3]}, r"shape \(3,\)"),
        ({"throttle": [1, np.nan]}, "for run 1 .* not finite"),
        ([1], "is a dict"),
    ],
)
def test_a_bad_input_to_a_step_is_refused_and_changes_nothing(inputs, message):
    sim = ph.Simulation(body(ENGINE), 2)
    with pytest.raises(ph.InputError, match=message):
        sim.step(inputs=inputs)
    assert (sim.time, sim.extras["throttle"].tolist()) == (0, [0, 0])
