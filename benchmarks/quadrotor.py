"""The open-loop flight that the simulation benchmarks fly."""

from typing import Any

import numpy as np

STEP, GRAVITY, DRAG, THRUST = 0.001, 9.81, 0.01, 13.0
TORQUE, INERTIA = (1e-4, -2e-4, 1e-4), (0.035, 0.046, 0.078)
START = (0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.1, 0.2, 0.3)


def scenario(steps: int) -> dict[str, Any]:
    """It records the start and the end, since the peers keep no more."""
    return {
        "duration": steps * STEP,
        "step": STEP,
        "sample_rate": 1 / (steps * STEP),
        "world": {"gravity": GRAVITY},
        "vehicle": {
            "type": "quadrotor",
            "mass": {"min": 1.2, "max": 1.4},
            "inertia": INERTIA,
            "drag": DRAG,
        },
        "initial": {"position": START[:3], "velocity": START[3:6], "angular_velocity": START[10:]},
        "control": {"thrust": THRUST, "torque": TORQUE},
    }


def ends(run: Any) -> np.ndarray:
    """The last state of each run, as the peers give it."""
    parts = (run.position, run.velocity, run.attitude.as_wxyz(), run.angular_velocity)
    return np.concatenate([part[..., -1, :] for part in parts], axis=-1)
