"""Rockets simple enough to work out by hand."""

import copy

import polhode as ph

DIAMETER, MASS, CG, LENGTH = 0.1, 5.0, 1.0, 2.0
MOTOR = {"thrust": [[0, 1000], [2, 1000]], "propellant_mass": 1.0, "dry_mass": 0.5, "length": 0.4}
FINS = {"count": 4, "position": 1.8, "root_chord": 0.2, "tip_chord": 0.2, "span": 0.1}
VACUUM = {"world": {"gravity": 0, "altitude": 1e6}, "initial": {"position": [0, 0, 1]}}
TIGHT = {"rtol": 1e-11, "atol": 1e-11}

_DART = {
    "type": "rocket",
    "mass": MASS,
    "center_of_mass": CG,
    "inertia": [1.5, 1.5, 0.01],
    "length": LENGTH,
    "diameter": DIAMETER,
    "nose": {"shape": "conical", "length": 0.3},
    "fins": FINS,
    "drag": {"power_off": 0.5},
}


def dart(top=(), **vehicle):
    return copy.deepcopy({"vehicle": _DART | vehicle, **dict(top)})


def launched(top=(), **vehicle):
    parachutes = [
        {"name": "drogue", "cd_s": 0.2, "lag": 1.0},
        {"name": "main", "cd_s": 3.0, "height": 200, "lag": 0.5},
    ]
    usual = {"motors": MOTOR, "rail": {"length": 4, "inclination": 1.5}, "parachutes": parachutes}
    return dart(top, **usual | vehicle)


def briefly(scenario, duration):
    """As plain Python, which for a short flight is quicker than compiling."""
    return ph.simulate(scenario | {"duration": duration, "step": duration / 10}, compiled=False)
