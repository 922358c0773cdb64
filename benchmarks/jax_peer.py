"""The open-loop flight in JAX, in the precision of the masses that it is given."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.quadrotor import DRAG, GRAVITY, INERTIA, START, STEP, THRUST, TORQUE

jax.config.update("jax_enable_x64", True)

FORMS = {"13 arrays": tuple, "one array": jnp.array}  # Of the state.


def derivative(library: Any, mass: Any, command: Any, state: Any) -> tuple[Any, ...]:
    """`library` has the `sqrt`, and may be CasADi."""
    thrust, *torque = command
    _, _, _, vx, vy, vz, w, x, y, z, p, q, r = state
    push, drag = thrust / mass, DRAG / mass * library.sqrt(vx * vx + vy * vy + vz * vz)
    a, b, c = INERTIA
    return (
        *(vx, vy, vz),
        2 * push * (x * z + w * y) - drag * vx,
        2 * push * (y * z - w * x) - drag * vy,
        push * (1 - 2 * (x * x + y * y)) - GRAVITY - drag * vz,
        -0.5 * (x * p + y * q + z * r),
        0.5 * (w * p + y * r - z * q),
        0.5 * (w * q + z * p - x * r),
        0.5 * (w * r + x * q - y * p),
        (torque[0] - (c - b) * q * r) / a,
        (torque[1] - (a - c) * r * p) / b,
        (torque[2] - (b - a) * p * q) / c,
    )


def rk4_step(
    library: Any, pack: Callable[[Any], Any], slope: Callable[..., Any], state: Any
) -> Any:
    def along(k: Any, dt: float) -> Any:
        return pack(slope(jax.tree.map(lambda s, k: s + dt * k, state, k)))

    k1 = pack(slope(state := pack(state)))
    k2 = along(k1, STEP / 2)
    k3 = along(k2, STEP / 2)
    k4 = along(k3, STEP)
    new = jax.tree.map(
        lambda s, a, b, c, d: s + STEP / 6 * (a + 2 * (b + c) + d), state, k1, k2, k3, k4
    )
    scale = 1 / library.sqrt(sum(each * each for each in new[6:10]))
    return pack([*new[:6], *(each * scale for each in new[6:10]), *new[10:]])


def in_jax(
    masses: np.ndarray, steps: int, pack: Callable[[Any], Any], devices: int
) -> Callable[[], np.ndarray]:
    """`pack` is one of `FORMS`. Runs are split evenly among the devices."""

    def fly(mass: Any) -> Any:
        def step(_: Any, state: Any) -> Any:
            return rk4_step(jnp, pack, partial(derivative, jnp, mass, (THRUST, *TORQUE)), state)

        return jnp.array(jax.lax.fori_loop(0, steps, step, pack([s + 0 * mass for s in START])))

    compiled = jax.jit(jax.vmap(fly))
    shares = list(map(jax.device_put, np.split(masses, devices), jax.devices()))
    assert compiled(shares[0]).dtype == masses.dtype
    return lambda: np.concatenate([compiled(share) for share in shares])
