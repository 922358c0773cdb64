"""Satellite passes in closed form, and the least pointing error by a general optimiser."""

import numpy as np
from scipy.optimize import minimize

EARTH, ORBIT, MEAN_MOTION = 6371e3, 6871e3, 1.1085e-3
DISH = {
    "azimuth": (-270, 270),
    "elevation": (0, 90),
    "azimuth_rate": 3,
    "elevation_rate": 3,
    "azimuth_acceleration": 1,
    "elevation_acceleration": 1,
}


def overhead(time: np.ndarray, culmination: float, heading: float = 20.0) -> np.ndarray:
    """East, north and up of a circular orbit that is at its highest, in degrees, at t = 0."""
    top, turn = np.radians([culmination, heading])
    aside, angle = np.arccos(EARTH / ORBIT * np.cos(top)) - top, MEAN_MOTION * time
    ahead, right = ORBIT * np.sin(angle), ORBIT * np.cos(angle) * np.sin(aside)
    level = (right + 1j * ahead) * np.exp(-1j * turn)
    return np.stack([level.real, level.imag, ORBIT * np.cos(angle) * np.cos(aside) - EARTH], -1)


def boresight(azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    level = np.cos(elevation)
    return np.stack([np.sin(azimuth) * level, np.cos(azimuth) * level, np.sin(elevation)], -1)


def least_worst_error(time: np.ndarray, position: np.ndarray, limits: dict) -> float:
    """In degrees, by SLSQP on the angles at even times, from slews each way round and from none."""
    sight = position / np.linalg.norm(position, axis=1, keepdims=True)
    count, step = len(time), time[1] - time[0]
    first, second = (np.diff(np.eye(count), n, axis=0) / step**n for n in (1, 2))
    rows = [
        np.kron(np.eye(2)[[axis]], matrix / np.radians(limits[f"{name}_{kind}"]))
        for axis, name in enumerate(("azimuth", "elevation"))
        for kind, matrix in (("rate", first), ("acceleration", second))
    ]
    linear = np.pad(np.vstack([*rows, *(-each for each in rows)]), ((0, 0), (0, 1)))

    def room(x: np.ndarray) -> np.ndarray:
        return x[-1] - np.linalg.norm(boresight(x[:count], x[count:-1]) - sight, axis=1)

    def slopes(x: np.ndarray) -> np.ndarray:
        moves = 1e-7 * np.c_[np.kron(np.eye(2), np.ones(count)), np.zeros(2)]
        columns = [np.diag((room(x + move) - room(x - move)) / 2e-7) for move in moves]
        return np.c_[*columns, np.ones(count)]

    constraints = [
        {"type": "ineq", "fun": lambda x: 1.0 - linear @ x, "jac": lambda _: -linear},
        {"type": "ineq", "fun": room, "jac": slopes},
    ]
    bearing, height = np.arctan2(sight[:, 0], sight[:, 1]), np.arcsin(sight[:, 2])
    swing, found = (bearing[-1] - bearing[0]) % (2 * np.pi), []
    bounds = [(None, None)] * count + [np.radians(limits["elevation"])] * count + [(0, None)]
    for turn in (swing, swing - 2 * np.pi, *[swing - np.pi] * (limits["elevation"][1] > 90)):
        share = np.clip(time * np.radians(limits["azimuth_rate"]) / np.pi + 0.5, 0, 1)
        up = np.where(time > 0, np.pi - height, height) if abs(turn) < 2 else height
        start, cost = np.r_[bearing[0] + turn * share, up, 0.3], np.eye(2 * count + 1)[-1]
        how = {"bounds": bounds, "constraints": constraints, "options": {"maxiter": 200}}
        best = minimize(lambda x: x[-1], start, jac=lambda _: cost, method="SLSQP", **how)  # noqa: B023
        found += [2 * np.arcsin(best.fun / 2)] * bool(best.success)
    return float(np.degrees(min(found)))
