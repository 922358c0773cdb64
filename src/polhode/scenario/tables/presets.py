"""Known vehicles, as they would be written under [vehicle]."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    # Bitcraze's Crazyflie 2, with the numbers that RotorPy 3.0 lists (Folk, Paulos and Kumar,
    # arXiv:2306.04485). It credits Förster, "System identification of the Crazyflie 2.0 nano
    # quadrocopter", ETH Zurich 2015, Bitcraze's thrust measurements, and Eschmann, Albani and
    # Loianno, arXiv:2404.07837. Its notes call one drag constant a rough guess.
    "crazyflie2": {
        "type": "quadrotor",
        "mass": 0.03,
        "inertia": [1.43e-5, 1.43e-5, 2.86e-5],  # Its 2.89e-5 is just past a flat body's limit.
        "rotors": {
            "layout": "x",
            "arm": 0.043,
            "thrust_coefficient": 2.3e-8,
            "moment_coefficient": 7.8e-10,
            "time_constant": 0.072,
            "max_speed": 2500.0,
            "drag": 10.2506e-7,
            "axial_drag": 7.553e-7,
        },
    },
}
