"""The open-loop flight in JAX, in the precision of the masses that it is given."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.quadrotor import DRAG, GRAVITY, INERTIA, START, STEP, THRUST, TORQUE

jax.config.update("jax_enable_x64", True)

FORMS = {"13 arrays": tuple, "one array": jnp.array}  # Of the state.


def derivative(mass: Any, state: Any) -> tuple[Any, ...]:
    _, _, _, vx, vy, vz, w, x, y, z, p, q, r = state
    push, drag = THRUST / mass, DRAG / mass * jnp.sqrt(vx * vx + vy * vy + vz * vz)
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
        (TORQUE[0] - (c - b) * q * r) / a,
        (TORQUE[1] - (a - c) * r * p) / b,
        (TORQUE[2] - (b - a) * p * q) / c,
    )


def in_jax(
    masses: np.ndarray, steps: int, pack: Callable[[Any], Any], devices: int
) -> Callable[[], np.ndarray]:
    """`pack` is one of `FORMS`. Runs are split evenly among the devices."""

    def fly(mass: Any) -> Any:
        def slope(state: Any, along: Any, dt: float) -> Any:
            return pack(derivative(mass, jax.tree.map(lambda s, k: s + dt * k, state, along)))

        def step(_: Any, state: Any) -> Any:
            k1 = pack(derivative(mass, state))
            k2 = slope(state, k1, STEP / 2)
            k3 = slope(state, k2, STEP / 2)
            k4 = slope(state, k3, STEP)
            new = jax.tree.map(
                lambda s, a, b, c, d: s + STEP / 6 * (a + 2 * (b + c) + d), state, k1, k2, k3, k4
            )
            scale = 1 / jnp.sqrt(sum(each * each for each in new[6:10]))
            return pack([*new[:6], *(each * scale for each in new[6:10]), *new[10:]])

        return jnp.array(jax.lax.fori_loop(0, steps, step, pack([s + 0 * mass for s in START])))

    compiled = jax.jit(jax.vmap(fly))
    shares = list(map(jax.device_put, np.split(masses, devices), jax.devices()))
    assert compiled(shares[0]).dtype == masses.dtype
    return lambda: np.concatenate([compiled(share) for share in shares])
