"""A body that starts at rest on a surface waits there, as it was put, until it is lifted off."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import polhode as ph

IMPACT = {"events": [{"type": "impact"}]}


def motor(t, peak):
    return {"force_body": [0, 0, ph.math.clip(t / 0.5, 0, 1) * ph.math.where(t < 3, peak, 0.0)]}


def rocket(tilt=0.1, peak=1500, **changes):
    return {
        "duration": 60,
        "step": 0.002,
        "sample_rate": 100,
        "vehicle": {"type": "rigid_body", "mass": 20, "inertia": [6, 6, 0.03]},
        "model": {"function": motor, "parameters": {"peak": peak}},
        "initial": {"attitude": {"euler": [0, tilt, 0], "sequence": "ZYX"}},
    } | changes


def landing(tilt):
    """The time and the range, from where the thrust's vertical part first bears the weight."""

    def slope(t, y):
        push = 75 * min(t / 0.5, 1)
        return [*y[2:], push * math.sin(tilt), push * math.cos(tilt) - 9.81]

    lift_off = 0.5 * 9.81 / (75 * math.cos(tilt))
    x, z, u, w = solve_ivp(slope, (lift_off, 3), [0] * 4, rtol=1e-10, atol=1e-10).y[:, -1]
    coast = (w + math.sqrt(w * w + 2 * 9.81 * z)) / 9.81
    return 3 + coast, x + u * coast


@pytest.mark.parametrize("integrator", ["rk4", "dopri5", "euler", "semi_implicit_euler"])
@pytest.mark.parametrize("surface", [IMPACT, {"ground": True}, IMPACT | {"ground": True}])
@pytest.mark.parametrize("tilt", [0.1, 1.0])
def test_a_rocket_leaves_at_its_launch_tilt_and_lands_down_range(tilt, surface, integrator):
    run = ph.simulate(rocket(tilt, integrator=integrator, **surface))
    assert (run.time[-1], run.position[-1, 0]) == pytest.approx(landing(tilt), rel=3e-3)
    assert run.position[:, 2].min() > -1e-6


def test_on_a_turning_earth_the_pad_bears_every_run():
    world = {"type": "wgs84", "latitude_deg": {"min": 10, "max": 60}, "altitude": 1400}
    run = ph.simulate(rocket(world=world, imu={"rate": 100}, **IMPACT), runs=6)
    assert run.events["impact"].time == pytest.approx(landing(0.1)[0], rel=0.01)
    assert not run.position[:, :6].any()
    assert np.linalg.norm(run.imu.accel[:, 3], axis=-1) == pytest.approx(9.8, abs=0.03)


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        (rocket(peak=100, **IMPACT), "never lifts off"),
        (
            rocket(initial={"velocity": [5, 0, 0]}, **IMPACT),
            "ends the run at .* before it has moved",
        ),
        (rocket(world={"type": "wgs84"}, ground=True, **IMPACT), "the Earth curves away"),
        (rocket(initial={"angular_velocity": [0, 0, 30]}, ground=True), "stops its turning"),
    ],
)
def test_a_launch_that_is_not_what_was_meant_is_named(scenario, cause):
    with pytest.warns(ph.InputWarning, match=cause):
        ph.simulate(scenario)


@pytest.mark.parametrize(
    ("kind", "ground"), [("quadrotor", True), ("rigid_body", {"crash_tilt": 0.5})]
)
def test_a_vehicle_that_lies_past_its_crash_tilt_has_crashed(kind, ground):
    lying = rocket(1.0, ground=ground)
    lying["vehicle"]["type"] = kind
    assert ph.simulate(lying).crashed == {0: 0.002}
