import cupy_stand_in
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.spatial.transform import Rotation
from support import cli, flight

import polhode as ph
from polhode.gym import FlightEnv, FlightVectorEnv
from polhode.jit.devices import on_host

LOWER, UPPER = np.array([-3, -2, 0]), np.array([5, 2.5, 4])
ROOM = {"lower": LOWER, "upper": UPPER}


def looking(camera, **changes):
    return flight(camera=camera, **{"world": {"gravity": 0}, "step": 0.05, "duration": 1} | changes)


def brute_force(eye, turn, centres, radii, size, focal, near, far):
    """By the angle between each unit ray and each centre, and by each wall in turn."""
    column, row = np.meshgrid(*(np.arange(n) + 0.5 - n / 2 for n in size))
    rays = np.stack([0 * row + focal, -column, -row], -1).reshape(-1, 3)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    outward, distances = turn.apply(rays), []
    with np.errstate(all="ignore"):
        for axis in range(3):
            for wall, side in ((LOWER[axis], -1), (UPPER[axis], 1)):
                hit = eye + outward * (reach := (wall - eye[axis]) / outward[:, axis])[:, None]
                is_on = ((hit > LOWER - 1e-9) & (hit < UPPER + 1e-9)).all(axis=1)
                distances.append(np.where(is_on & (side * outward[:, axis] > 0), reach, np.nan))
        for centre, radius in zip(centres - eye, radii, strict=True):
            aside = np.linalg.norm(np.cross(outward, centre), axis=1)
            distances.append(outward @ centre - np.sqrt(radius**2 - aside**2))
    depths = np.array(distances) * rays[:, 0]
    return (
        np.where((depths >= near) & (depths <= far), depths, np.inf).min(axis=0).reshape(size[::-1])
    )


def test_a_sphere_ahead_the_ground_and_the_sky_are_where_they_should_be():
    spheres = [{"center": [4, 0, 2], "radius": 1}, {"center": [4, 3, 5], "radius": 0.2}]
    camera = {"resolution": [41, 33], "far": 50}
    run = ph.simulate(looking(camera, ground=True, obstacles={"spheres": spheres}))
    image = run.depth[0]
    assert (run.depth.shape, image.dtype, run.depth.time[1]) == ((21, 33, 41), np.float32, 0.05)
    np.testing.assert_allclose(run.depth.intrinsics, [[16.5, 0, 20], [0, 16.5, 16], [0, 0, 1]])
    assert image[16, 20] == 3
    np.testing.assert_allclose(image[17:, 0], 2 * 16.5 / np.arange(1, 17), rtol=1e-7)
    assert np.isfinite(image[4, 8])  # Up and to the left.
    assert np.isinf(image[:16, 26:]).all()


@pytest.mark.parametrize("size", [(48, 36), (5, 11)])
def test_every_pixel_is_that_of_trying_every_surface(rng, size):
    """The body tumbles out of the room, past spheres on every side of it and over it."""
    centres, radii = rng.uniform(LOWER, UPPER, (25, 3)), rng.uniform(0.05, 0.8, 25)
    centres[0], is_clear = [2, 0, 2], np.linalg.norm(centres - [0, 0, 2], axis=1) > 1
    centres, radii = centres[is_clear], radii[is_clear]
    spheres = [{"center": c, "radius": r} for c, r in zip(centres, radii, strict=True)]
    mounting, arm = Rotation.from_rotvec([0.2, 0.5, -0.3]), [0.1, 0.02, -0.05]
    camera = {"resolution": size, "fov": "110 deg", "near": 0.2, "far": 6, "lever_arm": arm}
    camera["mounting"] = {"xyzw": mounting.as_quat()}
    start = {"position": [0, 0, 2], "velocity": [2, 0, 0], "angular_velocity": [1, 3, 4]}
    obstacles = {"room": ROOM, "spheres": spheres, "stop": False}
    run = ph.simulate(
        looking(camera, obstacles=obstacles, initial=start, duration=3.5, sample_rate=20)
    )
    lens = size, size[1] / 2 / np.tan(np.radians(55)), 0.2, 6
    turns = Rotation.from_quat(run.attitude.as_xyzw())
    for image, position, turn in zip(np.asarray(run.depth), run.position, turns, strict=True):
        true = brute_force(position + turn.apply(arm), turn * mounting, centres, radii, *lens)
        np.testing.assert_allclose(image, true, rtol=1e-7)


MOVING = looking(
    {"resolution": [16, 12]},
    obstacles={
        "room": ROOM,
        "random": {"count": 5, "radius": 0.5, "max_velocity": [2, 2, 2]},
        "stop": False,
    },
    world={"gravity": 0.1},
)


def test_runs_have_their_own_images_from_simulate_a_simulation_and_a_gpu(monkeypatch):
    run, sim = ph.simulate(MOVING, 3), ph.Simulation(MOVING, 3)
    sim.step(steps=7)
    assert (sim.depth == run.depth[:, 7]).all()
    for index in (
        ([0, 1], [2, 3], [4, 5]),
        (slice(2), [1, 4]),
        (..., 3),
        (1, slice(3), 2, slice(4)),
    ):
        np.testing.assert_array_equal(run.depth[index], np.asarray(run.depth)[index], strict=True)
    assert (run.depth[1, 7] != run.depth[2, 7]).any()
    assert (run.depth[1, 7] != run.depth[1, 17]).any()
    assert (run.of_run(2).depth[7, 3] == ph.simulate(MOVING, replay=2).depth[7, 3]).all()
    cupy_stand_in.install(monkeypatch)
    (other := ph.Simulation(MOVING, 3, device="cuda")).step(steps=7)
    np.testing.assert_allclose(on_host(other.depth), sim.depth, rtol=1e-7)


@pytest.mark.filterwarnings("ignore:.*not able to test")
@pytest.mark.filterwarnings("ignore:.*Not able to test")
def test_a_policy_observes_the_image():
    check_env(FlightEnv(scenario=MOVING, rate=20))
    envs = FlightVectorEnv(
        2, scenario=MOVING, rate=20, max_episode_steps=2, autoreset_mode="SameStep"
    )
    seen, _ = envs.reset(seed=0)
    assert seen in envs.observation_space
    assert (seen["depth"] == np.minimum(ph.simulate(MOVING, 2).depth[:, 0], 10)).all()
    info = [envs.step(np.zeros((2, 4))) for _ in range(2)][-1][-1]
    assert info["final_obs"][1] in envs.single_observation_space


def test_the_replay_of_a_stored_run_shows_the_room_the_spheres_and_the_image(tmp_path, show):
    files = "-o", tmp_path / "a.parquet", "--depth", tmp_path / "a.npz", "--set", "duration=3"
    assert cli("simulate", "obstacles", *files).exit_code == 0
    depth = np.load(tmp_path / "a.npz")["depth"]
    assert cli("report", tmp_path / "a.parquet", "-o", tmp_path / "a.html").exit_code == 0
    page = show(tmp_path / "a.html")
    traces = "document.querySelector('.player').parentElement.querySelector('.plot').data"
    spheres = f"{traces}.find((each) => each.name == 'obstacles').x.at(-1)"
    greens = (
        "document.querySelector('.depth canvas').getContext('2d').getImageData(0, 0, 128, 96).data"
    )
    assert "room" in page.evaluate(f"{traces}.map((each) => each.name)")
    page.get_by_label("Time").fill("1")
    before = page.evaluate(spheres)
    page.get_by_label("Time").fill("150")
    assert page.evaluate(spheres) != before
    shown = np.array(page.evaluate(f"Array.from({greens})")[1::4])
    assert np.corrcoef(shown, np.minimum(depth[-1].ravel(), 8))[0, 1] < -0.99
