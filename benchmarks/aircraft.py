"""NASA's check cases of the F-16, a two-stage rocket and an orbit: agreement, and speed.

The cases are those of Murri, Jackson and Shelton, NASA/TM-2015-218675.
"""

import math
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import polhode as ph

FOOT = 0.3048
_KITTY_HAWK = 36.01916667, -75.67444444
_CRUISE = *_KITTY_HAWK, 10013.0, 400.0, 400.0
# Latitude, longitude, altitude in feet, speed north and east in ft/s, and the duration.
F16 = {
    "11": (*_CRUISE, 180),
    "12": (*_KITTY_HAWK, 30013.0, 1414.21356, 1414.21356, 180),
    "13p1": (*_CRUISE, 20),
    "13p2": (*_CRUISE, 20),
    "13p3": (*_CRUISE, 30),
    "13p4": (*_CRUISE, 60),
    "15": (89.95, -45.0, 10000.0, 0.0, 563.643, 180),
    "16": (0.0, -179.95, 10000.0, 563.643, 0.0, 180),
}
# The command that each steps, when, and by how much.
_STEPS = {
    "13p1": ("altCmd", 5, "100 ft"),
    "13p2": ("keasCmd", 5, "-5 knot"),
    "13p3": ("baseChiCmd", 15, "15 deg"),
    "13p4": ("latOffset", 20, "-2000 ft"),
}


def _home(folder: str | Path, name: str) -> Path:
    """The folder of a set of cases, which may be given itself, or by its parent or its twin."""
    folder = Path(folder).absolute()
    return next((x for x in (folder / name, folder.parent / name) if x.is_dir()), folder)


def off_course(course: float, ground_speed: float) -> dict[str, float]:
    return {"offset_rate": ground_speed * ph.math.sin(course - math.radians(45.0))}


def _control(models: Path, case: str) -> dict[str, Any]:
    given: dict[str, Any] = {
        **dict.fromkeys(("throttle", "longStk", "latStk", "pedal"), 0),
        "sasOn": 1,
        "apOn": 1,
        "throttleTrim": "trim_throttle",
        "longStkTrim": {"signal": "trim_elevator", "scale": -1.0 / math.radians(25.0)},
        "altCmd": {"signal": "trim_altitude"},
        "keasCmd": {"signal": "trim_equivalent_airspeed"},
    }
    if case not in _STEPS:
        given["circlePoleSW"] = int(case == "15")
        return {"daveml": str(models / "F16_gnc.dml"), "parameters": given}
    given["baseChiCmd"] = {"signal": "trim_heading"}
    given["latOffset"] = {"signal": "offset"} if case == "13p4" else 0
    name, *step = _STEPS[case]
    given[name]["steps"] = [step]
    return {"daveml": str(models / "F16_control.dml"), "parameters": given}


def _f16(models: Path, case: str) -> dict[str, Any]:
    latitude, longitude, feet, north, east, duration = F16[case]
    found = {
        "duration": duration,
        "step": 0.01,
        "sample_rate": 10,
        "world": {"type": "wgs84", "latitude_deg": latitude, "longitude_deg": longitude},
        "vehicle": {
            "type": "aircraft",
            "name": "F-16",
            "mass_properties": {
                "daveml": str(models / "F16_inertia.dml"),
                "parameters": {"vrsPositionOfCM": 25},
            },
            "aerodynamics": {"daveml": str(models / "F16_aero.dml")},
            "propulsion": {"daveml": str(models / "F16_prop.dml")},
            "surfaces": {"elevator": {"travel": "25 deg"}, "rudder": {"travel": "31 deg"}},
        },
        "initial": {
            "position": [0.0, 0.0, feet * FOOT],
            "velocity": [east * FOOT, north * FOOT, 0.0],
            "trim": {"longitudinal": True},
        },
    }
    if case == "13p4":
        found["model"] = {"function": off_course, "state": {"offset": 0.0}}
    if case in ("11", "12"):
        return found
    return found | {"control": _control(models, case), "step": 0.002}  # NASA's is continuous.


# The two-stage rocket's times, from its fuel and the flows that its file gives.
_FLOWS = 17e6 / (360 * 9.8066), 5e6 / (390 * 9.8066)
BURNOUT = 180_000 / _FLOWS[0]
_STAGING = BURNOUT + 96.79
_LAST_BURNOUT = _STAGING + 80_000 / _FLOWS[1]


def sequence(t: float) -> dict[str, float]:
    return {
        "first_burnt": _FLOWS[0] * t,
        "second_burnt": _FLOWS[1] * (t - _STAGING),
        "first_firing": ph.math.where(t < BURNOUT, 1.0, 0.0),
        "second_firing": ph.math.where((t >= _STAGING) & (t < _LAST_BURNOUT), 1.0, 0.0),
        "staged": ph.math.where(t >= _STAGING, 1.0, 0.0),
    }


def _two_stage(models: Path) -> dict[str, Any]:
    burnt = {"stg1fuelUsed": "first_burnt", "stg2fuelUsed": "second_burnt", "stagedFlag": "staged"}
    firing = {"stg1firing": "first_firing", "stg2firing": "second_firing"}
    return {
        "duration": 200,
        "step": 0.1,
        "integrator": "dopri5",
        "world": {"type": "wgs84"},
        "vehicle": {
            "type": "aircraft",
            "mass_properties": {
                "daveml": str(models / "twostage_inertia.dml"),
                "parameters": burnt,
            },
            "aerodynamics": {"daveml": str(models / "twostage_aero.dml"), "area": math.pi * 1.5**2},
            "propulsion": {"daveml": str(models / "twostage_prop.dml"), "parameters": firing},
        },
        "model": {"function": sequence, "outputs": [*burnt.values(), *firing.values()]},
        "initial": {
            "velocity": [0.0, 0.0, 0.1],
            "heading": "90 deg",
            "pitch": "55.22 deg",
            "body_rates": [0.0, 0.0, 0.0],
        },
    }


def _orbit() -> dict[str, Any]:
    return {
        "duration": 28_800,
        "step": 60,
        "integrator": "dopri5",
        "rtol": 1e-13,
        "world": {"type": "round", "gm": 3.98600436e14},
        "weather": {"density": 1.4e-12},
        "vehicle": {
            "type": "rigid_body",
            "mass": 1,
            "inertia": [1, 1, 1],
            "aerodynamics": {"area": 1, "drag_coefficient": 0.02},
        },
        "initial": {
            "attitude": {"euler": [0, "-11.6 deg", 0], "sequence": "ZYX"},
            "angular_velocity": [0.0, -0.0011222300308759, 0.0],
            "orbit": {
                "position": [-4315967.74, 960356.20, 5167269.53],
                "velocity": [129.091037, -7491.513855, 1452.515654],
            },
        },
    }


def scenario(folder: str | Path, case: str) -> dict[str, Any]:
    """`case` is as in the files' names: one of `F16`, "17", or "06a" for the orbit."""
    if (case := str(case).lower()) in F16:
        return _f16(_home(folder, "nesc_f16") / "models", case)
    if case == "17":
        return _two_stage(_home(folder, "nesc_space") / "models")
    if case in ("06a", "6a"):
        return _orbit()
    raise ValueError(f"There is no case {case!r}. Give 17, 06a, or one of {', '.join(F16)}.")


def reference(path: Path) -> Any:
    return np.genfromtxt(path, delimiter=",", names=True)


def differences(run: ph.Trajectory, theirs: Any) -> Any:
    """At each of their rows: in altitude and in place, in feet, and in attitude, in degrees."""
    latitude, longitude, altitude = run.geodetic[: len(theirs)].T

    def normals(*degrees: Any) -> Any:
        lat, lon = np.radians(degrees)
        return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], 1)

    apart = normals(latitude, longitude) - normals(theirs["latitude_deg"], theirs["longitude_deg"])
    ours = np.stack([run.extras[k][: len(theirs)] for k in ("heading", "pitch", "roll")], 1)
    angles = np.stack([theirs[f"eulerAngle_deg_{k}"] for k in ("Yaw", "Pitch", "Roll")], 1)
    turn = ph.SO3.from_euler("ZYX", ours).angle_to(ph.SO3.from_euler("ZYX", np.radians(angles)))
    place = (
        np.linalg.norm(apart, axis=1) * (6.4e6 + altitude) / FOOT
    )  # Past any radius of curvature.
    return np.stack(
        [np.abs(altitude / FOOT - theirs["altitudeMsl_ft"]), place, np.degrees(turn)], 1
    )


def against_nasa(folder: Path, case: str) -> tuple[ph.Trajectory, Any]:
    name = "nesc_f16", f"Atmos_{case}_sim_04.csv.gz"
    home, file = ("nesc_space", "Atmos_17_sim_06.csv.gz") if case == "17" else name
    run = ph.simulate(scenario(folder, case))
    return run, differences(run, reference(_home(folder, home) / file))


def orbit_against(folder: Path, simulation: str) -> float:
    """In metres, at the end."""
    theirs = reference(_home(folder, "nesc_space") / f"Orbit_06a_sim_{simulation}.csv.gz")[-1]
    ours = ph.simulate(scenario(folder, "06a")).extras
    return math.hypot(
        *(ours[f"inertial_p{x.lower()}"][-1] - theirs[f"eiPosition_m_{x}"] for x in "XYZ")
    )


def agreement(data: Path) -> None:
    from benchmarks.measure import print_table

    header, rows = ["Altitude (ft)", "Position (ft)", "Attitude (deg)"], []
    for case in F16:
        found = against_nasa(data, case)[1]
        pairs = zip(found[-1], found.max(axis=0), strict=True)
        rows.append([case.replace("p", "."), *(f"{end:.2g} ({most:.2g})" for end, most in pairs)])
    print_table("The F-16 against simulation 04", ["Case", *header], rows)
    found = against_nasa(data, "17")[1]
    rows = [
        [t, *(f"{x:,.0f}" for x in found[round(10 * t), :2]), f"{found[round(10 * t), 2]:.2g}"]
        for t in (37.3, 134, 200)
    ]
    print_table("Case 17 against simulation 06", ["Time (s)", *header], rows)
    rows = [[each, f"{orbit_against(data, each):.2g}"] for each in "BC"]
    print_table("Orbital case 6A", ["Simulation", "Distance at the end (m)"], rows)


def _jsbsim(steps: int) -> Any:
    """Its own F-16 in the trim of case 11, from Python. It gives the feet that it has strayed."""
    import jsbsim

    jsbsim.FGJSBBase().debug_lvl = 0
    (peer := jsbsim.FGFDMExec(None)).load_model("f16")
    start = {"ic/h-sl-ft": 10013, "ic/vt-fps": 565.685, "ic/psi-true-deg": 45}
    for key, each in (start | {"gear/gear-cmd-norm": 0, "propulsion/set-running": -1}).items():
        peer[key] = each
    peer.run_ic()
    peer["simulation/do_simple_trim"] = 1

    def fly() -> float:
        before, step = peer["position/h-sl-ft"], peer.run
        for _ in range(steps):
            step()
        return abs(peer["position/h-sl-ft"] - before)

    return fly


def speed(data: Path) -> None:
    from benchmarks.measure import best_times, print_table

    steps, runs, rng = 21_600, 512, np.random.default_rng(0)
    f16 = scenario(data, "11") | {
        "step": 1 / 120,
        "duration": steps / 120,
        "sample_rate": 120 / steps,
    }
    del f16["initial"]["velocity"]
    spread = {  # So that neighbouring runs are in different cells of the tables.
        "initial.trim.airspeed": rng.uniform(110.0, 280.0, runs),
        "initial.position[2]": rng.uniform(500.0, 9000.0, runs),
    }
    lone = {"initial.trim.airspeed": 565.685 * FOOT}
    controlled = scenario(data, "13p1")["control"]
    theirs, ours = _jsbsim(steps), ph.simulate(f16, overrides=spread)
    assert theirs() < 200.0  # Both are still in level flight at the end.
    assert np.abs(np.diff(ours.geodetic[..., 2])).max() < 200.0 * FOOT
    sim = ph.Simulation(f16, overrides=spread, workers=1)
    jobs = {
        "JSBSim": theirs,
        "One flight": lambda: ph.simulate(f16, overrides=lone),
        f"{runs:,} flights, with their trims": lambda: ph.simulate(
            f16, seed=rng.integers(1 << 30), overrides=spread, workers=1
        ),
        f"{runs:,} flights, stepped": lambda: sim.step(steps=steps),
        f"{runs:,} flights under NASA's autopilot": lambda: ph.simulate(
            f16 | {"control": controlled}, overrides=spread, workers=1
        ),
    }
    best = zip(best_times(jobs, 5).items(), (1, 1, runs, runs, runs), strict=True)
    rates = {name: count * steps / each for (name, each), count in best}
    rows = [[name, f"{x:,.0f}", f"{x / rates['JSBSim']:.1f}"] for name, x in rates.items()]
    print_table("The F-16 on one core", ["", "Steps a second", "Times JSBSim"], rows)

    speeds, heights = np.meshgrid(np.linspace(110.0, 280.0, 40), np.linspace(0.0, 9000.0, 25))
    grid = {"initial.trim.airspeed": speeds.ravel(), "initial.position[2]": heights.ravel()}
    jobs = {
        "Longitudinal": lambda: ph.trim(f16, overrides=grid),
        "In all six axes": lambda: ph.trim(
            f16, overrides=grid | {"initial.trim.longitudinal": False}
        ),
    }
    residuals = [job().residual.max() for job in jobs.values()]
    rows = [
        [k, f"{x:.2f}", f"{r:.0e}"]
        for (k, x), r in zip(best_times(jobs, 5).items(), residuals, strict=True)
    ]
    print_table("A thousand trims", ["", "Seconds", "Greatest residual"], rows)


if __name__ == "__main__" and (folder := os.environ.get("POLHODE_DATA")):
    warnings.filterwarnings("ignore", ".*the flight leaves its data")  # Case 12 is past Mach 1.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    agreement(Path(folder))
    speed(Path(folder))
