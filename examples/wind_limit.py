"""Fly a quadrotor through waypoints, then find the gusty wind in which 1% of flights fail.

A flight fails if it crashes or strays over half a metre from its path. Writes `flight.csv`.
"""

from typing import Any

import polhode as ph

WAYPOINTS = [[0, 0, 5], [6, 0, 5], [6, 6, 6], [0, 6, 5]]
RUNS = 2000


def scenario(wind: float) -> dict[str, Any]:
    """The flight in a west wind of this mean speed, in m/s."""
    return {
        "step": 0.01,
        "sample_rate": 50,
        "vehicle": {
            "type": "quadrotor",
            "mass": {"min": 1.4, "max": 1.6},
            "inertia": [0.02, 0.02, 0.035],
            "drag": 0.04,
            "rotors": {
                "layout": "x",
                "arm": 0.22,
                "thrust_coefficient": 1e-5,
                "moment_coefficient": 2e-7,
                "time_constant": "30 ms",
                "max_speed": "9000 rpm",
            },
        },
        "control": {"type": "pid"},
        "initial": {"position": [0, 0, 2]},
        "ground": True,
        "wind": {"velocity": [wind, 0, 0], "gusts": True},
        "mission": [{"type": "waypoints", "points": WAYPOINTS, "durations": [3, 3, 3, 3]}],
        "limits": {"peak_tracking_error": 0.5},
    }


def main() -> None:
    flight = ph.simulate(scenario(2))
    ph.write(flight, "flight.csv")
    print(f"In a breeze of 2 m/s the tracking error is {flight.tracking_rmse:.3f} m RMS.")

    # One seed gives each trial the same draws, so the failures grow steadily with the wind.
    low, high = 4.0, 16.0
    while high - low > 0.2:
        wind = (low + high) / 2
        if ph.study(scenario(wind), RUNS).failure_probability().estimate < 0.01:
            low = wind
        else:
            high = wind

    limit = (low + high) / 2
    chance = ph.study(scenario(limit), RUNS, seed=1).failure_probability()
    print(f"Wind limit: {limit:.1f} m/s")
    print(f"Fresh flights fail there {chance.estimate:.2%} ({chance.low:.2%} to {chance.high:.2%})")


if __name__ == "__main__":
    main()
