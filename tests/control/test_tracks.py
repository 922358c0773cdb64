"""Legs, surveys, mission files and timed segments, by the reference that a flight logs."""

import json

import numpy as np
import pytest
from scipy.spatial import KDTree
from support import cli, flight, wanted

import polhode as ph

SQUARE = [[60, 0, 2], [60, 40, 2], [0, 40, 2], [0, 0, 12]]
HOME = [47.0, 8.0, 400.0]
DEGREE = np.array([76_060.7, 111_177.8])  # Metres east and north, there.


def flown(*mission, **changes):
    given = {"control": {"type": "geometric"}, "duration": None, "step": 0.02, "sample_rate": 50}
    return ph.simulate(flight(mission=[*mission], **given | changes))


def motion(run):
    velocity = np.diff(wanted(run)[:-1], axis=0) * 50
    return wanted(run), velocity, np.diff(velocity, axis=0) * 50


def nearest(path, points):
    return KDTree(path).query(points)[0]


def test_legs_are_straight_at_their_speed_and_corners_keep_to_their_limits():
    run = flown({"type": "legs", "points": SQUARE, "speed": 6, "acceptance_radius": 1.5})
    position, velocity, acceleration = motion(run)
    for middle, along in (
        ([30, 0, 2], [6, 0, 0]),
        ([60, 20, 2], [0, 6, 0]),
        ([30, 40, 2], [-6, 0, 0]),
    ):
        row = np.linalg.norm(position - middle, axis=1).argmin()
        np.testing.assert_allclose(velocity[row], along, atol=1e-9)
        np.testing.assert_allclose(np.cross(position[row] - middle, along), 0, atol=1e-9)
        assert run.extras["wanted_yaw"][row] == pytest.approx(np.arctan2(along[1], along[0]))
    assert np.linalg.norm(velocity, axis=1).max() == pytest.approx(6)
    assert np.linalg.norm(acceleration, axis=1).max() == pytest.approx(2.5, rel=1e-3)
    assert np.abs(np.diff(acceleration, axis=0)).max() < 0.1
    assert nearest(position, SQUARE) == pytest.approx([1.5, 1.5, 1.5, 0], abs=0.002)
    assert np.abs(np.diff(run.extras["wanted_yaw"])).max() * 50 <= np.radians(60) + 1e-9


def test_any_waypoints_are_passed_within_the_limits(rng):
    """Among them are repeats, reversals, holds, and a start in motion."""
    points = rng.integers(0, 3, (25, 3)) * rng.choice([1.0, 8.0], (25, 1))
    legs = {
        "type": "legs",
        "points": points,
        "speed": rng.uniform(1, 9, 25),
        "acceptance_radius": 0.5,
    }
    legs["holds"] = rng.choice([0, 0, 0, 1.5], 25)
    position, velocity, acceleration = motion(flown(legs, initial__velocity=[2, 1, 0]))
    assert nearest(position, points).max() < 0.502
    np.testing.assert_allclose(position[-1], points[-1], atol=1e-9)
    assert np.linalg.norm(acceleration, axis=1).max() < 2.5 + 1e-6
    assert -1.5 - 1e-9 < velocity[:, 2].min() < velocity[:, 2].max() < 3 + 1e-9


def test_cross_track_error_is_the_level_distance_from_the_leg():
    """A steady side wind against a position gain alone: c w |air| / (m kp)."""
    gains = {"type": "geometric", "position": {"kp": 4, "kd": 3}}
    legs = {"type": "legs", "points": [[200, 0, 2]], "speed": 4}
    run = flown(legs, control=gains, vehicle__drag=0.1, wind={"speed": 3, "direction": "180 deg"})
    row, error = len(run) // 2, run.extras["cross_track_error"]
    assert (error[row], run.position[row, 1]) == pytest.approx(
        [0.1 * 3 * 5 / (1.3 * 4)] * 2, rel=1e-4
    )
    assert run.metrics["peak_cross_track_error"] == error.max()
    assert run.metrics["cross_track_rmse"] == pytest.approx(np.sqrt(np.mean(error**2)), rel=1e-3)


@pytest.mark.parametrize("direction", [None, "25 deg"])
def test_a_survey_covers_its_polygon(rng, direction):
    corners = np.array([[10, 10], [110, 20], [70, 45], [90, 80], [20, 60]])
    survey = {"type": "survey", "polygon": corners, "height": 10, "spacing": 12, "speed": 8}
    position, velocity, _ = motion(flown(survey | {"direction": direction, "overshoot": 6}))
    triangles = corners[[[0, 1, 2], [0, 2, 4], [2, 3, 4]]]
    inside = (rng.dirichlet([0.3] * 3, (3, 500)) @ triangles).reshape(-1, 2)
    assert 5.5 < nearest(position[:, :2], inside).max() < 6.01
    cruising = velocity[np.linalg.norm(velocity, axis=1) > 7.999]
    along = np.median(np.arctan(cruising[:, 1] / cruising[:, 0]))
    assert along == pytest.approx(np.radians(25) if direction else np.arctan(0.1))
    np.testing.assert_allclose(position[-1], [0, 0, 10], atol=1e-9)


def test_latitudes_and_longitudes_are_flown_on_the_earth():
    places = [[47, 8, 10], [47.001, 8.001, 20]]
    run = flown({"type": "legs", "geodetic": places, "speed": 9, "holds": 3})
    np.testing.assert_allclose(run.geodetic[-1, :2], places[1][:2], atol=1e-7)
    assert run.geodetic[-1, 2] == pytest.approx(20, abs=0.01)
    flat = flown({"type": "legs", "geodetic": places, "speed": 9}, world={"altitude": 400})
    np.testing.assert_allclose(wanted(flat)[-1], [*0.001 * DEGREE, 20], atol=0.005)
    with pytest.raises(ph.InputError, match=r"mission\[0]\.geodetic\[1]: it is 5,\d\d\d km"):
        flown(
            {"type": "legs", "geodetic": places, "speed": 9},
            world={"type": "wgs84", "latitude_deg": 0},
        )


def test_a_segment_with_a_start_waits_or_cuts_the_last_one_short():
    there = {"type": "line", "to": [4, 0, 2], "duration": 4, "start": 1}
    position, _, acceleration = motion(flown(there, there | {"to": [0, 3, 2], "start": 3}))
    np.testing.assert_allclose(
        position[[50, 150, -1]], [[0, 0, 2], [2, 0, 2], [0, 3, 2]], atol=1e-9
    )
    assert len(position) == 351
    assert np.abs(np.diff(acceleration, axis=0)).max() < 0.2
    with pytest.raises(ph.InputError, match=r"mission\[1]\.start: it is before"):
        flown(there, there | {"start": 0.5})
    with pytest.warns(ph.InputWarning, match=r"mission\[1]: it is never flown"):
        flown(there, {"type": "hover", "duration": 1}, there | {"start": 2})
    with pytest.raises(ph.InputError, match="it goes nowhere"):
        flown({"type": "legs", "points": [[0, 0, 2]], "speed": 1})


def test_the_slope_in_a_tracks_speed_is_that_of_two_flights():
    def given(speed):
        legs = {"type": "legs", "points": SQUARE, "speed": speed}
        return flight(mission=[legs], control={"type": "geometric"}, duration=16, step=0.02)

    ends = [ph.simulate(given(5 + by)).position[-1, 1] for by in (1e-4, -1e-4)]
    slope = ph.sensitivity(given(5), of=["py"], to=["mission[0].speed"])["py"]["mission[0].speed"]
    assert slope == pytest.approx((ends[0] - ends[1]) / 2e-4, rel=1e-4)


def item(command, east=None, north=None, altitude=0, first=0, second=0, frame=3):
    place = [0, 0] if east is None else (HOME[:2] + ([east, north] / DEGREE)[::-1]).tolist()
    return frame, command, first, second, 0, 0, *place, altitude


ITEMS = [
    item(22, altitude=10),
    item(178, first=1, second=4, frame=2),
    item(16, 40, 0, 410, frame=0),
    item(206, first=25, frame=2),
    item(16, 40, 30, 10),
    item(177, first=3, second=1, frame=2),
    item(19, 0, 30, 12, first=5),
    item(20, frame=2),
]


def as_waypoints(items, between="\t"):
    rows = [(0, 1, 0, 16, 0, 0, 0, 0, *HOME, 1), *((n, 0, *x, 1) for n, x in enumerate(items, 1))]
    return "QGC WPL 110\n" + "".join(between.join(map(str, row)) + "\n" for row in rows)


def as_plan(items):
    simple = [
        {
            "type": "SimpleItem",
            "doJumpId": n,
            "frame": x[0],
            "command": x[1],
            "params": [*x[2:5], None, *x[6:]],
        }
        for n, x in enumerate(items, 1)
    ]
    lines = {"complexItemType": "survey", "TransectStyleComplexItem": {"Items": simple[2:5]}}
    simple[2:5] = [{"type": "ComplexItem"} | lines]
    mission = {"plannedHomePosition": HOME, "firmwareType": 12, "hoverSpeed": 5, "items": simple}
    return json.dumps({"fileType": "Plan", "mission": mission}, indent=1)


def from_file(folder, text, encoding="utf-8"):
    (folder / "m.waypoints").write_bytes(text.encode(encoding))
    return flown({"type": "plan", "file": folder / "m.waypoints"}, initial__position=[0, 0, 0])


def test_a_ground_stations_mission_is_flown_however_it_is_saved(tmp_path):
    run = from_file(tmp_path, as_waypoints(ITEMS))
    position, velocity, _ = motion(run)
    assert run.origin.tolist() == HOME
    assert nearest(position, [[0, 0, 10], [0, 30, 12], [0, 30, 15], [0, 0, 15]]).max() < 2.001
    assert np.linalg.norm(velocity, axis=1).max() == pytest.approx(4)
    northwards = (np.abs(position[2:, 0] - 40) < 0.01) & (np.diff(position[1:, 1] > 15) != 0)
    assert northwards.sum() == 3  # There, back by the jump, and there again.
    assert (np.linalg.norm(position - [0, 30, 12], axis=1) < 0.002).sum() == pytest.approx(
        250, abs=30
    )
    assert not run.crashed
    np.testing.assert_allclose(run.position[-1], 0, atol=0.02)
    for text, encoding in (
        (as_plan(ITEMS), "utf-8-sig"),
        (as_waypoints(ITEMS, ";").replace(".", ",").replace("\n", "\r\n\r\n"), "utf-16"),
        ("Field 7\n" + as_waypoints(ITEMS, ", ").lower(), "utf-8"),
    ):
        assert (wanted(from_file(tmp_path, text, encoding)) == position).all()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (as_waypoints([*ITEMS[:2], item(17, 5, 5)]), r"line 5: command 17 \(LOITER_UNLIM\) is not"),
        (
            as_plan([*ITEMS[:3], item(85)]),
            r"items\[2]\.TransectStyleComplexItem\.Items\[1]: command 85",
        ),
        (as_waypoints([item(177, first=1, second=-1)]), "line 3: the jump repeats for ever"),
        (as_waypoints([item(16, 5, 5, frame=1)]), "line 3: frame 1 has no latitude"),
        (as_waypoints(ITEMS).replace("47.0\t8.0\t400.0", "0\t0\t0"), "line 5: .* has no home"),
        (as_waypoints(ITEMS)[:-9], "line 10: it has 8 numbers"),
        (
            as_plan(ITEMS).replace("Items", "Gone"),
            r"items\[2]: the file does not hold the waypoints",
        ),
        (as_plan(ITEMS)[:200], r"line \d+: this is not valid JSON"),
        ('{"mission": []}', "cannot be read as a QGroundControl plan"),
    ],
)
def test_what_is_not_flown_is_named_with_its_place(tmp_path, text, said):
    with pytest.raises(ph.InputError, match=rf"mission\[0]\.file: .*m\.waypoints.*{said}"):
        from_file(tmp_path, text)


def test_a_mission_file_starts_a_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.plan").write_text(as_plan(ITEMS))
    (tmp_path / "runs").mkdir()
    assert "polhode example --from a.plan" in cli("simulate", "a.plan").stderr
    assert cli("example", "--from", "a.plan", "-o", "runs/a.toml").exit_code == 0
    assert 'file = "../a.plan"' in (tmp_path / "runs/a.toml").read_text()
    assert 0.5 < ph.simulate("runs/a.toml").metrics["charge_left"] < 1


def test_a_yaw_may_be_a_heading_or_a_turn_and_a_far_leg_stays_above_the_ground(tmp_path):
    right = (2, 115, 30, 0, 1, 1, 0, 0, 0)
    items = [ITEMS[0], item(16, 0, 40, 10), right, item(19, first=9), item(115, first=90, frame=2)]
    run = from_file(
        tmp_path,
        as_waypoints(
            [*items, item(16, 0, 80, 10), item(178, first=1, second=60), item(16, 0, 15e3, 10)]
        ),
    )
    yaws = np.degrees(run.extras["wanted_yaw"])
    assert yaws[np.abs(wanted(run)[:, 1] - 40) < 1e-2][-150] == pytest.approx(60, abs=0.01)
    assert yaws[np.abs(wanted(run)[:, 1] - 65).argmin()] == pytest.approx(0, abs=1e-6)
    assert wanted(run)[-1, 2] == pytest.approx(10)
