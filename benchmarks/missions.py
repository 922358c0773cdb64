"""Depth images against JAX, what obstacles and a battery cost, and a mount's plan."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import polhode as ph
from benchmarks import flight, passes
from benchmarks.measure import best_times, print_table
from benchmarks.passes import DISH

WIDTH, HEIGHT, SPHERES, NEAR, FAR = 128, 96, 20, 0.1, 5.0
LOWER, UPPER = np.array([-4.0, -2.0, 0.0]), np.array([4.0, 2.0, 2.0])


def room(radii: tuple[float, float]) -> dict[str, Any]:
    """Peng's, with a body in its middle that looks in every direction."""
    random = {"count": SPHERES, "radius": dict(zip(("min", "max"), radii, strict=True))}
    return {
        "duration": 1,
        "step": 0.01,
        "world": {"gravity": 0},
        "vehicle": {"type": "rigid_body", "mass": 1, "inertia": [1, 1, 1]},
        "initial": {"position": [0, 0, 1], "angular_velocity": {"mean": [0, 0, 0], "std": 3}},
        "obstacles": {"room": {"lower": LOWER, "upper": UPPER}, "random": random},
        "camera": {"resolution": [WIDTH, HEIGHT], "near": NEAR, "far": FAR},
    }


def in_jax(sim: ph.Simulation) -> dict[str, Callable[[], Any]]:
    """In float32, with every ray against every sphere. The poses are given to it ready."""
    import jax
    import jax.numpy as jnp

    from polhode.simulation.depth import scene_of

    spheres = scene_of(sim._model).spheres  # type: ignore[union-attr]
    given = sim.position, sim.attitude.as_matrix(), spheres[..., :3], spheres[..., 6]
    arrays = [jnp.asarray(each, "float32") for each in given]
    left, up = (((n - 1) / 2 - jnp.arange(n)) / (HEIGHT / 2) for n in (WIDTH, HEIGHT))
    a, b = left[None, :], up[:, None]

    def seen(depth: Any) -> Any:
        return jnp.where((depth >= NEAR) & (depth <= FAR), depth, jnp.inf)

    def image(is_unrolled: bool, eye: Any, turn: Any, centres: Any, radii: Any) -> Any:
        rays = [row[0] + row[1] * a + row[2] * b for row in turn]
        slopes = map(
            lambda d, low, high: jnp.maximum(d / low, d / high), rays, LOWER - eye, UPPER - eye
        )
        depth, squared = seen(1 / jnp.stack([*slopes]).max(axis=0)), 1 + a * a + b * b
        centres = (centres - eye) @ turn

        def hit(centre: Any, outside: Any) -> Any:
            along = centre[0] + centre[1] * a + centre[2] * b
            return seen(outside / (along + jnp.sqrt(along * along - squared * outside)))

        outsides = (centres * centres).sum(axis=1) - radii * radii
        if not is_unrolled:
            return jnp.minimum(depth, jax.vmap(hit)(centres, outsides).min(axis=0))
        for centre, outside in zip(centres, outsides, strict=True):
            depth = jnp.minimum(depth, hit(centre, outside))
        return depth

    def mapped(one: Any, *arrays: Any) -> Any:
        return jax.lax.map(lambda each: one(*each), arrays)

    forms = {}
    for spheres_as, one in (("unrolled", partial(image, True)), ("an axis", partial(image, False))):
        for images_as, many in (("vmap", jax.vmap(one)), ("a loop", partial(mapped, one))):
            run = partial(jax.jit(many), *arrays)
            forms[f"images by {images_as}, spheres {spheres_as}"] = lambda run=run: np.asarray(
                run()
            )
    return forms


def depth_images() -> Iterator[list[str]]:
    for count, radii in ((1024, (0.05, 0.1)), (1024, (0.2, 0.5)), (1, (0.05, 0.1))):
        (sim := ph.Simulation(room(radii), count)).step(steps=100)
        peers = in_jax(sim)
        for peer in peers.values():  # Float32 loses digits at a sphere's edge.
            assert np.isclose(peer(), sim.depth, rtol=1e-3).mean() > 0.9995
        times = best_times({"": lambda sim=sim: sim.depth, **peers}, 7, 1 if count > 1 else 200)
        best = min(peers, key=times.__getitem__)
        rates = (f"{count / times[name]:,.0f}" for name in ("", best))
        yield [
            f"{count:,}",
            "{:g} to {:g} m".format(*radii),
            *rates,
            f"{times[best] / times['']:.1f}",
            best,
        ]


def costs() -> Iterator[list[str]]:
    plain = flight.scenario(flight.CRAZYFLIE, 500)
    spheres = {"count": SPHERES, "radius": 0.1, "max_velocity": [0.2, 0.2, 0.1]}
    around = {"room": {"lower": LOWER - 1, "upper": UPPER + 1}, "random": spheres, "stop": False}
    cell = {"cells": 1, "capacity": "250 mAh", "resistance": 0.1}
    for title, more in (
        ("A room with 20 moving spheres", {"obstacles": around}),
        ("A battery", {"battery": cell}),
        ("A battery, with momentum theory", {"battery": cell | {"rotor_diameter": 0.046}}),
    ):
        yield flight.cost(title, partial(flight.ours, plain | more), partial(flight.ours, plain))


def plans() -> Iterator[list[str]]:
    def planned(time: np.ndarray, position: np.ndarray, limits: Any) -> float:
        path = ph.pointing.Tracking(target=ph.Trajectory(time=time, position=position))
        return float(
            np.degrees(ph.pointing.Mount(**limits, degrees=True).plan(path, time).worst_error)
        )

    time, coarse = np.arange(-4000, 4001) / 10, np.linspace(-50, 50, 101)
    for top in (80, 89, 90):
        for highest in (90, 180):
            limits = DISH | {"elevation": (0, highest)}
            job = partial(planned, time, passes.overhead(time, top), limits)
            least = passes.least_worst_error(coarse, passes.overhead(coarse, top), limits)
            seconds = best_times({"": job}, 3)[""]
            yield [
                f"A pass at {top}°",
                f"{highest}°",
                f"{job():.3f}",
                f"{least:.3f}",
                f"{seconds:.2f}",
            ]
    orbit = np.arange(-28_800, 28_800) / 10
    day = np.vstack([passes.overhead(orbit, (80, 89, 90)[n % 3], 47 * n) for n in range(15)])
    job = partial(planned, np.arange(len(day)) / 10, day, DISH)
    yield [
        "A day with 15 such passes",
        "90°",
        f"{job():.3f}",
        "",
        f"{best_times({'': job}, 3)['']:.2f}",
    ]


def main() -> None:
    header = ("At once", "Radii", "polhode", "JAX at its best", "Ratio", "Its fastest way")
    print_table(f"Depth images a second, of {WIDTH} × {HEIGHT} pixels", header, depth_images())
    header = ("With", "Its rate", "Without", "Ratio")
    print_table(f"Millions of steps a second with {flight.RUNS:,} Crazyflies", header, costs())
    header = ("Job", "Elevation up to", "Worst error, deg", "By SLSQP", "Seconds")
    print_table("A mount's plans at 10 Hz", header, plans())


if __name__ == "__main__":
    main()
