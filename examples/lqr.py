"""Design an LQR with python-control, read its margins, and fly it in a dispersed study."""

from typing import Any

import control
import numpy as np

import polhode as ph

RATE = 100
DRONE = {
    "duration": 6,
    "step": 0.002,
    "vehicle": {
        "type": "quadrotor",
        "mass": {"mean": 1.5, "std": 0.03},
        "inertia": [0.02, 0.02, 0.035],
        "drag": 0.03,
        "rotors": {
            "layout": "x",
            "arm": 0.22,
            "thrust_coefficient": {"mean": [1e-5] * 4, "std": 1e-7},
            "moment_coefficient": 2e-7,
            "time_constant": {"min": 0.03, "max": 0.05},
            "max_speed": 950,
        },
    },
}
UPSET = {
    "position": {"mean": [0, 0, 0], "std": 0.3},
    "velocity": {"mean": [0, 0, 0], "std": 0.3},
    "angular_velocity": {"mean": [0, 0, 0], "std": 0.5},
}
# Bryson's rule: the size of each error that costs as much as any other.
TOLERABLE = {"p": 0.2, "v": 1.0, "r": 0.3, "w": 3.0}
TOLERABLE_SPEED = 60.0


def regulator(state: ph.State, rotor_speeds: Any, gain: Any, hover: float) -> dict[str, Any]:
    """u = u₀ − K δx, with the states in the order of the linear model."""
    turn = state.attitude.vector * (2.0 / state.attitude.w)
    spin = [speed - hover for speed in rotor_speeds]
    changes = gain @ (state.position, state.velocity, turn, state.angular_velocity, *spin)
    return {"rotor_speeds": [hover - change for change in changes]}


def designed() -> dict[str, Any]:
    """The scenario with its controller."""
    point = ph.trim(DRONE)
    model = ph.linearize(DRONE, at=point, sample_time=1 / RATE)
    weights = [TOLERABLE[name[0]] ** -2 if len(name) == 2 else 0.0 for name in model.states]
    gain, _, _ = control.dlqr(model.to_control(), np.diag(weights), np.eye(4) / TOLERABLE_SPEED**2)
    parameters = {"gain": gain, "hover": point.inputs["rotor_1"]}
    return DRONE | {"control": {"function": regulator, "rate": RATE, "parameters": parameters}}


def main() -> None:
    closed = designed()
    print(ph.margins(closed))
    study = ph.study(closed | {"initial": UPSET}, runs=2000)
    miss = np.hypot(np.hypot(study["px"], study["py"]), study["pz"])
    print(f"Failed: {study['failed'].sum()} of {study.runs:,}")
    print(f"95% of the runs end within {np.percentile(miss, 95):.3f} m of the set-point.")


if __name__ == "__main__":
    main()
