"""Sounding rockets: agreement with RocketPy's flights and with measured ones, and speed."""

import json
import math
import os
import resource
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import polhode as ph
from polhode.physics.world import WGS84, Earth

ROCKETS = ("calisto", "bella_lui", "ndrt_2020", "cavour")
MEASURED = {"bella_lui": 459.0, "ndrt_2020": 1320.4, "cavour": 2789.0}
DESIGNS = ("simple_model_rocket", "dual_parachute_deployment", "elliptical_fins")
DISPERSED = {
    "vehicle.mass": {"mean": 14.426, "std": 0.2},
    "vehicle.motors[0].impulse_factor": {"mean": 1, "std": 0.02},
    "vehicle.drag.factor": {"mean": 1, "std": 0.05},
    "vehicle.rail.inclination": {"mean": "85 deg", "std": "1 deg"},
    "wind.velocity": {"mean": [5, 0, 0], "std": [2, 2, 0]},
}


def scenario(folder: str | Path, wind_east: float = 0.0) -> dict[str, Any]:
    """The rocket of a folder's `rocket.json`, in a steady wind that blows towards the east."""
    folder = Path(folder).absolute()
    given = json.loads((folder / "rocket.json").read_text(encoding="utf-8-sig"))
    airframe, nose, rail = given["airframe"], given["nose"], given["rail"]
    buttons = given.get("rail_buttons")
    tails = sorted(given.get("tails") or [], key=lambda tail: -tail["position"])
    # Its positions count from the nozzle's exit, which a boat-tail may reach past.
    aft = min([0.0, *(tail["position"] - tail["length"] for tail in tails)])

    def curve(drag: Any) -> Any:
        return str(folder / drag) if isinstance(drag, str) else drag

    vehicle = {
        "type": "rocket",
        "measured_from": "tail",
        "length": nose["position"] - aft,
        "diameter": 2.0 * given["radius"],
        "mass": airframe["mass"],
        "center_of_mass": airframe["centre_of_mass"] - aft,
        "inertia": _moments(airframe),
        "nose": {"shape": nose["shape"], "length": nose["length"]},
        "fins": [_fins(each, aft) for each in given["fins"]],
        "transitions": [
            {
                "position": tail["position"] - aft,
                "length": tail["length"],
                "front_diameter": 2.0 * tail["front_radius"],
                "rear_diameter": 2.0 * tail["rear_radius"],
            }
            for tail in tails
        ],
        "motors": [_motor(folder, given["motor"], aft)],
        "drag": {power: curve(given["drag"][power]) for power in ("power_off", "power_on")},
        "rail": {
            "length": rail["length"] - aft * bool(buttons),
            "inclination": math.radians(rail["inclination_deg"]),
            "heading": math.radians(rail["heading_deg"]),
        },
        "parachutes": [_parachute(each) for each in given.get("parachutes") or []],
    }
    if buttons:
        vehicle["rail_buttons"] = [buttons["upper"] - aft, buttons["lower"] - aft]
    return {
        "vehicle": vehicle,
        "world": _world(given["site"]),
        "wind": {"velocity": [wind_east, 0.0, 0.0]},
    }


def _moments(part: dict[str, float]) -> list[float]:
    return [part["inertia_transverse"], part["inertia_transverse"], part["inertia_axial"]]


def _fins(fins: dict[str, Any], aft: float) -> dict[str, Any]:
    return {
        key: fins[key] for key in ("count", "root_chord", "tip_chord", "span", "sweep_length")
    } | {
        "position": fins["position"] - aft,
        "cant": math.radians(fins["cant_deg"]),
        "body_diameter": 2.0 * fins["body_radius"],
        "lift_slope": fins["section_lift_slope"],
    }


def _motor(folder: Path, motor: dict[str, Any], aft: float) -> dict[str, Any]:
    dry, grains = motor["dry"], motor["grains"]
    return {
        "thrust": str(folder / motor["thrust"]),
        "burn_time": motor["burn_time"],
        "nozzle_position": motor["nozzle"]["position"] - aft,
        "exit_diameter": 2.0 * motor["nozzle"]["exit_radius"],
        "dry_mass": dry["mass"],
        "dry_center_of_mass": dry["centre_of_mass"] - aft,
        "dry_inertia": _moments(dry),
        "propellant_center_of_mass": grains["centre_of_mass"] - aft,
        "grains": {
            "count": grains["count"],
            "density": grains["density"],
            "diameter": 2.0 * grains["outer_radius"],
            "bore": 2.0 * grains["inner_radius"],
            "length": grains["height"],
            "gap": grains["gap"],
        },
    }


def _parachute(parachute: dict[str, Any]) -> dict[str, Any]:
    found = {key: parachute[key] for key in ("name", "cd_s", "lag")}
    found["may_fail"] = False  # So that a run of a study is one flight, as in RocketPy.
    found["air_volume"] = 2.0 / 3.0 * math.pi * parachute["radius"] ** 2 * parachute["height"]
    return found if parachute["trigger"] == "apogee" else found | {"height": parachute["trigger"]}


def _world(site: dict[str, Any]) -> dict[str, Any]:
    """The turning Earth, with its mass scaled to any gravity that the site states."""
    place = site["latitude"], site["longitude"], site["elevation"]
    world = {
        "type": "wgs84",
        **dict(zip(("latitude_deg", "longitude_deg", "altitude"), place, strict=True)),
    }
    if site["gravity"] is not None:
        world["gm"] = WGS84[0] * site["gravity"] / Earth.at_site(*place).gravity
    return world


def data() -> Path:
    return Path(os.environ["POLHODE_DATA"], "rockets")


def against_reference(folder: Path, wind_east: float) -> dict[str, float]:
    """Our error as a share of each figure. That of the apogee's place is of its height."""
    reference = json.loads((folder / "reference.json").read_text())
    flight = reference["flights"]["wind_corrected" if wind_east else "calm_corrected"]
    run, apogee, vehicle = (
        ph.simulate(scenario(folder, wind_east)),
        flight["apogee"],
        reference["vehicle"],
    )
    east, north, _ = run.events["apogee"].position
    return {
        "Apogee": run.metrics["apogee_height"] / apogee["height"] - 1.0,
        "Its place": math.hypot(east - apogee["east"], north - apogee["north"]) / apogee["height"],
        "Rail speed": run.metrics["rail_exit_speed"] / flight["rail_exit"]["speed"] - 1.0,
        "Margin at ignition": run.extras["static_margin"][0] / vehicle["ignition"]["static_margin"]
        - 1.0,
        "Descent rate": -run.metrics["descent_rate"] / flight["landing"]["vertical_speed"] - 1.0,
    }


def against_stored(design: Path) -> list[dict[str, float]]:
    """For each of its simulations. The centre of pressure is that of the slowest steady flight."""
    from polhode.formats.openrocket import document

    found = []
    for number, each in enumerate(document.read(design).all("simulations")[0].children, 1):
        branch = each.all("flightdata")[0].all("databranch")[0]
        rows = np.array([point.text.split(",") for point in branch.all("datapoint")], float)
        stored = dict(zip(branch.attributes["types"].split(","), rows.T, strict=True))
        steady = np.flatnonzero(stored["Angle of attack"] < math.radians(0.5))
        slowest = steady[stored["Mach number"][steady].argmin()]
        run = ph.simulate(design, overrides={"design.simulation": number})
        first = {name: column[0] for name, column in run.extras.items()}
        found.append({
            "Mass": first["mass"] / stored["Mass"][0] - 1.0,
            "Centre of mass": first["cg_position"] / stored["CG location"][0] - 1.0,
            "Centre of pressure": first["cp_position"] / stored["CP location"][slowest] - 1.0,
            "Apogee": run.metrics["apogee_height"] / stored["Altitude"].max() - 1.0,
        })  # fmt: skip
    return found


def agreement() -> None:
    from benchmarks.measure import print_table

    found = {(n, w): against_reference(data() / n, w) for n in ROCKETS for w in (0.0, 5.0)}
    rows = [
        [n, f"{w:g} m/s", *(f"{x:.2%}" for x in each.values())] for (n, w), each in found.items()
    ]
    print_table("Against RocketPy", ["Rocket", "Wind", *found["calisto", 0.0]], rows)
    rows = []
    for name, measured in MEASURED.items():
        apogee = ph.simulate(scenario(data() / name)).metrics["apogee_height"]
        rows.append([name, f"{measured:g}", f"{apogee:.1f}", f"{apogee / measured - 1.0:.2%}"])
    print_table("Against altimeters", ["Rocket", "Measured (m)", "Ours (m)", "Difference"], rows)
    rows = []
    for name in DESIGNS:
        every = against_stored(data() / "openrocket" / f"{name}.ork")
        worst = (max((each[key] for each in every), key=abs) for key in every[0])
        rows.append([name, len(every), *(f"{x:.2%}" for x in worst)])
    print_table("Against OpenRocket", ["Design", "Simulations", *every[0]], rows)


def speed() -> None:
    from benchmarks.measure import best_times, print_table
    from benchmarks.rocketpy_peer import flier

    ours, theirs, runs = scenario(data() / "calisto", 5.0), flier(data() / "calisto", 5.0), 4096
    tight = {"rtol": 1e-10, "atol": 1e-8}
    flights = [ph.simulate(ours, overrides=each) for each in ({}, tight)]
    ends = [[each.metrics["apogee_height"], *each.position[-1, :2]] for each in flights]
    flights = [theirs(), theirs(**tight, max_time_step=0.05)]
    peers = [[each.apogee - each.env.elevation, each.x_impact, each.y_impact] for each in flights]
    assert math.isclose(ends[0][0], peers[0][0], rel_tol=0.005)
    errors = [f"{np.linalg.norm(np.subtract(*each)):.2f}" for each in (ends, peers)]
    ends_only = DISPERSED | {"sample_rate": 1e-3}
    jobs = {
        "RocketPy": theirs,
        "One flight, with all its rows": lambda: ph.simulate(ours),
        f"An ensemble of {runs:,}": lambda: ph.simulate(ours, runs, overrides=ends_only, workers=1),
        f"A study of {runs:,}": lambda: ph.study(ours, runs, overrides=DISPERSED, workers=1),
    }
    best = zip(best_times(jobs, 5).items(), (1, 1, runs, runs), strict=True)
    times = {name: each / count for (name, each), count in best}
    rows = [
        [name, f"{1e3 * each:.3g}", f"{times['RocketPy'] / each:,.0f}", errors[name == "RocketPy"]]
        for name, each in times.items()
    ]
    print_table("Calisto", ["", "ms a flight", "Times RocketPy", "Error (m)"], rows)


def one_study(runs: int) -> None:
    from polhode.studies.digest import digest

    began = time.perf_counter()
    digest(ph.study(scenario(data() / "calisto", 5.0), runs, overrides=DISPERSED))
    print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)


def sizes() -> None:
    from benchmarks.measure import print_table

    rows = []
    for runs in (10**5, 10**6):
        code = f"from benchmarks.rockets import one_study; one_study({runs})"
        seconds, peak = map(float, subprocess.check_output([sys.executable, "-c", code]).split())
        rows.append([f"{runs:,}", f"{seconds:.0f}", f"{peak:.0f}"])
    print_table("Studies of Calisto", ["Flights", "Seconds", "Peak MB"], rows)


if __name__ == "__main__" and os.environ.get("POLHODE_DATA"):
    warnings.simplefilter("ignore")  # Bella Lui's grains disagree with its motor's file.
    sizes()  # First, since a child starts from its parent's peak memory.
    agreement()
    speed()
