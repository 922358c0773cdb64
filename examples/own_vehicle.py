"""Add a vehicle of your own, a capsule under an opening parachute, and drop 100,000 of it.

Writes `landings.parquet`, with a row for each drop.
"""

import pyarrow.parquet

import polhode as ph

AIR_DENSITY = 1.225
RISER = ph.Vec3(0, 0, 0.3)  # Where the parachute pulls, in body axes.


def parachute(
    state: ph.State, air_velocity: ph.Vec3, opened: float, drag_area: float, opening_time: float
) -> dict[str, ph.Vec3 | float]:
    """Drag that grows as the canopy opens, and swings the capsule upright."""
    drag = air_velocity * (-0.5 * AIR_DENSITY * drag_area * opened * air_velocity.norm())
    pull = state.attitude.conjugate().rotate(drag)
    return {
        "force_world": drag,
        "torque_body": RISER.cross(pull) - state.angular_velocity * 0.3,
        "opened_rate": (1 - opened) / opening_time,
    }


SCENARIO = {
    "duration": 40,
    "step": 0.02,
    "vehicle": {"type": "rigid_body", "mass": {"min": 4, "max": 6}, "inertia": [0.2, 0.2, 0.1]},
    "model": {
        "function": parachute,
        "parameters": {"drag_area": {"min": 1.5, "max": 2.5}, "opening_time": 1},
        "state": {"opened": 0},
    },
    "initial": {"position": [0, 0, 100], "velocity": [15, 0, 0]},
    "wind": {"velocity": [{"mean": 3, "std": 1}, {"mean": 0, "std": 1}, 0]},
    "events": [{"type": "impact"}],
}


def main() -> None:
    study = ph.study(SCENARIO, 100_000)
    pyarrow.parquet.write_table(study.to_arrow(), "landings.parquet")
    print(f"{study.runs:,} drops land at {-study['impact_vz'].mean():.2f} m/s on average,")
    print(f"{study['impact_px'].mean():.1f} ± {study['impact_px'].std():.1f} m to the east.")
    print("That spread is mostly from", next(iter(study.influence("impact_px"))))


if __name__ == "__main__":
    main()
