"""The scenarios of the registered environments. A change to one needs a new version in its id."""

from typing import Any


def _within(*sizes: float) -> list[dict[str, float]]:
    return [{"min": -size, "max": size} for size in sizes]


def _crazyflie(**segment: Any) -> dict[str, Any]:
    return {
        "duration": 10.0,
        "step": 0.002,
        "vehicle": {"preset": "crazyflie2"},
        "ground": {"height": 0.0},
        "initial": {
            "position": [*_within(0.5, 0.5), {"min": 1.0, "max": 2.0}],
            "velocity": _within(0.5, 0.5, 0.5),
            "attitude": {"euler": _within(0.5, 0.3, 0.3), "sequence": "ZYX"},
            "angular_velocity": _within(0.5, 0.5, 0.5),
        },
        # It outlasts the episode, so that a longer `duration` is the same task.
        "mission": [{"duration": 600.0, **segment}],
    }


REGISTERED = {
    "polhode/Hover-v0": _crazyflie(type="hover", position=[0.0, 0.0, 1.5], ramp=0.0),
    "polhode/Track-v0": _crazyflie(
        type="lissajous",
        center=[0.0, 0.0, 1.5],
        amplitude=_within(1.5, 1.5, 0.5),
        frequency=[{"min": 0.1, "max": 0.25} for _ in range(3)],
        ramp=2.0,
    ),
}
