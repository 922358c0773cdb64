import numpy as np
import pytest
from support import flight, same_bits, states, wanted

import polhode as ph
from polhode.studies.digest import causes, digest

ROOM = {"lower": [-3, -2, 0], "upper": [9, 2, 4]}
RANDOM = {"count": 6, "radius": {"min": 0.1, "max": 0.4}, "max_velocity": [3, 3, 1]}
AHEAD = {"center": [3, 0, 2], "radius": 0.5}


def drifting(velocity, obstacles, **changes):
    """In a straight line."""
    still = {"world": {"gravity": 0}, "initial__velocity": velocity, "step": 0.01, "duration": 4}
    return flight(obstacles=obstacles, **still | changes)


def bounced(run, index, count):
    """Each sphere's centres, by small steps that are reflected in the walls, and its radius."""
    drawn = {key: each[index] for key, each in run.parameters.items()}
    centre, velocity = (
        np.array(
            [[drawn[f"obstacles.spheres[{n}].{key}[{i}]"] for i in range(3)] for n in range(count)]
        )
        for key in ("center", "velocity")
    )
    radius = np.array([[drawn[f"obstacles.spheres[{n}].radius"]] for n in range(count)])
    low, high = (
        np.minimum(ROOM["lower"] + radius, centre),
        np.maximum(ROOM["upper"] - radius, centre),
    )
    for _ in run.time:
        yield centre, radius[:, 0]
        free = centre + 0.01 * velocity
        centre = 2 * np.clip(free, low, high) - free
        velocity = np.where(centre == free, velocity, -velocity)


@pytest.mark.parametrize("integrator", ["rk4", "dopri5"])
def test_a_collision_is_a_crash_at_the_exact_time(integrator):
    obstacles = {
        "spheres": [AHEAD | {"center": [3, 0.6, 2], "velocity": [-1, 0, 0]}],
        "vehicle_radius": 0.5,
    }
    run = ph.simulate(drifting([2, 0, 0], obstacles, integrator=integrator))
    assert run.events["collision"].time == pytest.approx((3 - 0.8) / 3, abs=1e-9)
    assert [*run.crashed] == [0]
    assert run.metrics["least_clearance"] == pytest.approx(0, abs=1e-9)
    wall = ph.simulate(drifting([0, -1, 0], {"room": ROOM, "vehicle_radius": 0.25}))
    assert wall.events["collision"].time == pytest.approx(1.75, abs=1e-9)


def test_clearance_among_bouncing_spheres_is_that_of_trying_them_all_at_every_step():
    obstacles = {
        "room": ROOM,
        "random": RANDOM | {"start_clearance": 1e-9},
        "stop": False,
        "vehicle_radius": 0.1,
    }
    run = ph.simulate(drifting([1.5, 0.1, 0], obstacles), 24)
    for index, position in enumerate(run.position):
        spheres = zip(position, bounced(run, index, 6), strict=True)
        gaps = [
            (np.linalg.norm(p - centres, axis=1) - radii).min() for p, (centres, radii) in spheres
        ]
        walls = np.minimum(position - ROOM["lower"], ROOM["upper"] - position).min(axis=1)
        clearance = np.minimum(gaps, walls) - 0.1
        np.testing.assert_allclose(run.extras["clearance"][index], clearance, atol=1e-11)
        so_far = np.minimum.accumulate(clearance)
        np.testing.assert_allclose(run.extras["least_clearance"][index], so_far, atol=1e-11)
        assert ((run.time > run.events["collision"].time[index]) == (so_far < 0)).all()
    assert 0 < np.isfinite(run.events["collision"].time).sum() < 24
    assert not run.crashed


def test_a_study_gives_the_chance_of_a_hit():
    """A sphere that is anywhere in a square is hit if its centre is within a disc."""
    random = {"count": 1, "radius": 0.4, "lower": [3, -1, 1], "upper": [3, 1, 3]}
    found = ph.study(drifting([1, 0, 0], {"random": random, "vehicle_radius": 0.1}), 4000)
    chance = found.failure_probability()
    assert chance.low < np.pi * 0.5**2 / 4 < chance.high
    assert ((found["outcome"] == "crashed") == np.isfinite(found["collision_time"])).all()


def crossing(kind, spheres, room=ROOM, **segment):
    mission = [
        {"type": kind, "to": [6, 0, 2], "duration": 8} | segment,
        {"type": "hover", "duration": 6},
    ]
    obstacles = {"room": room, "spheres": spheres, "vehicle_radius": 0.15}
    return flight(
        obstacles=obstacles,
        mission=mission,
        control={"type": "geometric"},
        duration=None,
        step=0.005,
    )


@pytest.mark.parametrize(
    "spheres",
    [
        [AHEAD],
        [AHEAD | {"center": [2, 0.2, 2.1]}, AHEAD | {"center": [4, -0.5, 1.9]}],
        [AHEAD | {"center": [3, 1.4, 2], "velocity": [0, -0.35, 0]}],
    ],
)
@pytest.mark.filterwarnings("ignore:.*Expect a collision")
def test_a_potential_field_goes_round_what_a_line_hits(spheres):
    assert ph.simulate(crossing("line", spheres)).crashed
    run = ph.simulate(crossing("avoid", spheres))
    assert run.metrics["least_clearance"] > 0.2
    assert run.tracking_rmse < 0.05
    np.testing.assert_allclose(run.position[-1], [6, 0, 2], atol=0.01)


def test_with_nothing_near_it_is_the_line_and_no_detour_leaves_the_room():
    far = [AHEAD | {"center": [-2, 0, 2]}]
    line, bent = (wanted(ph.simulate(crossing(kind, far))) for kind in ("line", "avoid"))
    np.testing.assert_allclose(bent, line, atol=1e-12)
    narrow = {"lower": [-1, -2, 1.5], "upper": [7, 0.4, 2.5]}
    run = ph.simulate(crossing("avoid", [AHEAD | {"center": [3, -0.8, 2]}], narrow))
    assert wanted(run)[:, 1].max() == pytest.approx(0.4 - 0.15 - 0.1)


def test_plain_python_and_a_stepped_simulation_give_the_same_bits():
    given = crossing("avoid", [AHEAD | {"center": [1, 0, 2]}]) | {"duration": 0.2}
    run, sim = ph.simulate(given), ph.Simulation(given)
    sim.step(steps=40)
    assert same_bits(states(run), states(ph.simulate(given, compiled=False)))
    assert same_bits(sim.state, states(run)[-1])


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (
            crossing("avoid", [AHEAD], to=[3, 0.6, 2]),
            r"mission\[0]\.to: .* inside obstacles\.spheres\[0]",
        ),
        (crossing("line", [AHEAD], to=[3, 1.9, 2]), r"mission\[0]\.to: .* outside obstacles\.room"),
        (
            drifting([0, 0, 0], {"spheres": [AHEAD | {"radius": 4}]}),
            r"spheres\[0]: the vehicle starts inside",
        ),
        (drifting([0, 0, 0], {"room": ROOM}, initial__position=[0, 0, 0]), r"add \[ground]"),
        (drifting([0, 0, 0], {"random": RANDOM}), r"obstacles\.random\.lower: this is required"),
        (crossing("avoid", []) | {"obstacles": None}, "nothing to avoid"),
    ],
)
def test_what_cannot_be_flown_is_named_before_the_run(given, said):
    with pytest.raises(ph.InputError, match=said):
        ph.simulate(given)


def test_a_path_through_a_still_sphere_is_warned_of():
    with pytest.warns(ph.InputWarning, match=r"mission\[0]: at t = 3\.5\d s its path is inside"):
        ph.Simulation(crossing("line", [AHEAD]))


def test_a_run_that_is_moved_from_outside_flies_on_and_can_collide_again():
    sim = ph.Simulation(drifting([2, 0, 0], {"spheres": [AHEAD]}))
    for east, crashes in ((0, True), (9, False), (1, True), (9, False), (3.2, True)):
        sim.state = [east, 0, 2, 2, 0, 0, 1, 0, 0, 0, 0, 0, 0]
        sim.step(steps=150)
        assert bool(sim.crashed) == crashes
        assert sim.position[0] == pytest.approx(max(east, 2.5) if crashes else east + 3)


def test_spheres_that_are_all_alike_are_not_named_as_causes_by_chance():
    far = {"count": 20, "radius": 0.1, "lower": [0, 9, 0], "upper": [9, 19, 9]}
    given = drifting(
        [1, 0, 0], {"random": far}, duration=0.1, initial__position={"mean": [0, 0, 2], "std": 0.1}
    )
    assert [*causes(digest(ph.study(given, 100)), 9)["px"]] == ["initial.position[0]"]
