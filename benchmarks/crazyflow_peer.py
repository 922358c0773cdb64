"""Crazyflow's side of `benchmarks.flight`, which runs this file in Crazyflow's own interpreter.

The argument is a JSON table of the arguments of `serve`. The first line written is the vehicle.
Each line read is then a JSON table of the arguments of `fly`, and is answered when it is flown.
"""

import json
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

PHYSICS_RATE = 1000
DRONE = "cf21B_500"  # Crazyflow's default.
START, TARGET = (0.0, 0.0, 1.0), (0.2, -0.1, 1.1)


def serve(vehicles: int, devices: int = 1, core: int | None = None) -> None:
    # JAX sizes its threads and devices when it starts, so it is imported after these are set.
    if core is not None:
        os.sched_setaffinity(0, {core})
    os.environ |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    # Without YNNPACK's fusions its small products and sums are faster.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_experimental_ynn_fusion_type=")
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # MuJoCo prints notices, which must not be taken for answers.

    import crazyflow
    import jax
    import mujoco
    import numpy as np
    from crazyflow.control.transform import motor_force2rotor_vel
    from crazyflow.dynamics import load_params
    from crazyflow.sim.sharding import shard, world_mesh

    mujoco.set_mju_user_warning(lambda _: None)  # Or it writes a log in the working folder.
    numbers = load_params(crazyflow.Dynamics.first_principles, DRONE)
    thrusts = np.array([numbers["thrust_min"], numbers["mass"] * 9.81 / 4, numbers["thrust_max"]])
    slowest, hover, fastest = motor_force2rotor_vel(thrusts, numbers["rpm2thrust"])

    @cache
    def prepared(rate: int, stock: bool) -> tuple[Callable[[Any, int], Any], Any]:
        sim = crazyflow.Sim(
            n_worlds=vehicles,
            drone=DRONE,
            dynamics="first_principles",
            control="state",
            integrator="rk4",
            freq=PHYSICS_RATE,
            state_freq=rate,
            attitude_freq=rate,
            force_torque_freq=rate,
        )
        del sim.step_pipeline["clip_floor_pos"]  # Our flight has no ground either.
        wanted = np.r_[TARGET, np.zeros(9), 1.0, np.zeros(3)]  # At rest, with the attitude xyzw.
        sim.state_control(np.tile(wanted, (vehicles, 1, 1)))
        # Its thrust is in the firmware's units, and as shipped it holds a height 8 cm off. This
        # mass makes the controller's hover thrust the vehicle's weight.
        gains = sim.data.controls.state.params
        scale = gains["pwm_max"] / (4 * gains["thrust_max"] * gains["mass_thrust"])
        gains["mass"] = numbers["mass"] * scale
        states = sim.data.states
        start = sim.data.replace(
            states=states.replace(
                pos=states.pos + np.array(START), rotor_vel=states.rotor_vel + float(hover)
            )
        )
        assert start.states.pos.dtype == start.states.rotor_vel.dtype == np.float32
        if devices > 1:
            start = shard(start, world_mesh(jax.devices()))
        if stock:
            return sim.build_step_fn(), start

        # Its own loop works out every controller at every step and masks the result. This one
        # calls the same stages, but the controllers only when they are due.
        *control, integrate, count = sim.step_pipeline.values()
        period = PHYSICS_RATE // rate

        def tick(_: Any, data: Any) -> Any:
            for stage in control:
                data = stage(data)
            return jax.lax.fori_loop(0, period, lambda _, now: count(integrate(now)), data)

        def advance(data: Any, steps: int) -> Any:
            return jax.lax.fori_loop(0, steps // period, tick, data)

        return jax.jit(advance), start

    def fly(rate: int, stock: bool, steps: int) -> float:
        """The greatest distance from the target at the end."""
        advance, start = prepared(rate, stock)
        end = jax.block_until_ready(advance(start, steps)).states
        return float(np.linalg.norm(np.asarray(end.pos) - TARGET, axis=-1).max())

    vehicle = {name: np.asarray(each).tolist() for name, each in numbers.items()}
    vehicle |= {"rpm": [float(slowest), float(hover), float(fastest)]}
    print(json.dumps(vehicle | {"version": crazyflow.__version__}), file=answers, flush=True)
    for line in sys.stdin:
        print(json.dumps(fly(**json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    serve(**json.loads(sys.argv[1]))
