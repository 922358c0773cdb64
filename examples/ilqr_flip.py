"""Plan a quadrotor's flip by iLQR (Li and Todorov, ICINCO 2004). Writes `flip.csv`.

One `Simulation` has a run for each knot of the plan, so a single call gives all the Jacobians.
Another has a run for each length of step in the line search.
"""

import numpy as np

import polhode as ph

KNOTS, STEPS, STEP, MAX_SPEED = 80, 5, 0.004, 1100.0
ROTORS = {"layout": "x", "arm": 0.15, "thrust_coefficient": 6e-6, "moment_coefficient": 1e-7}
DRONE = {
    "step": STEP,
    "vehicle": {
        "type": "quadrotor",
        "mass": 0.8,
        "inertia": [0.004, 0.004, 0.007],
        "drag": 0.02,
        "rotors": ROTORS | {"max_speed": MAX_SPEED},
    },
}
HOVER = ph.trim(DRONE).inputs["rotor_1"]
LENGTHS = 0.5 ** np.arange(8)

# The plan is only hinted at: a whole roll in the middle third, and rest where it began.
_share = np.clip(3 * np.linspace(0, 1, KNOTS + 1) - 1, 0, 1)
HINT = np.zeros((KNOTS + 1, 13))
HINT[:, 6:10] = ph.SO3.exp_map(np.outer(np.pi * (1 - np.cos(np.pi * _share)), [1, 0, 0])).as_wxyz()
HINT[:, 10] = np.pi**2 * np.sin(np.pi * _share) * 3 / (KNOTS * STEPS * STEP)
WEIGHTS = np.tile(np.repeat([1.0, 0.0, 3.0, 0.3], 3), (KNOTS + 1, 1))
WEIGHTS[-1] = np.repeat([3000.0, 1000.0, 3000.0, 100.0], 3)
EFFORT = 1e-5


def difference(states: np.ndarray, others: np.ndarray) -> np.ndarray:
    """In the 12 coordinates of `step_jacobian`."""
    turn = ph.SO3.from_wxyz(states[..., 6:10]).minus(ph.SO3.from_wxyz(others[..., 6:10]))
    change = states - others
    return np.concatenate([change[..., :6], turn, change[..., 10:]], axis=-1)


def cost(states: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    errors = (WEIGHTS * difference(states, HINT) ** 2).sum(axis=(-2, -1))
    return errors + EFFORT * ((speeds - HOVER) ** 2).sum(axis=(-2, -1))


def backward(a: np.ndarray, b: np.ndarray, states: np.ndarray, speeds: np.ndarray) -> list:
    """For each knot, the change of the speeds and the gain of the feedback about it."""
    slopes, laws = WEIGHTS * difference(states, HINT), []
    slope, curvature = slopes[-1], np.diag(WEIGHTS[-1])
    for k in reversed(range(KNOTS)):
        pull = EFFORT * (speeds[k] - HOVER) + b[k].T @ slope
        stiffness, mixed = EFFORT * np.eye(4) + b[k].T @ curvature @ b[k], b[k].T @ curvature @ a[k]
        free = ~np.where(pull > 0, speeds[k] <= 0, speeds[k] >= MAX_SPEED)
        law = np.zeros((4, 13))
        law[free] = -np.linalg.solve(stiffness[free][:, free], np.c_[pull, mixed][free])
        slope = slopes[k] + a[k].T @ slope + mixed.T @ law[:, 0]
        curvature = np.diag(WEIGHTS[k]) + a[k].T @ curvature @ a[k] + mixed.T @ law[:, 1:]
        curvature = 0.5 * (curvature + curvature.T)
        laws.append(law)
    return laws[::-1]


def forward(trials: ph.Simulation, laws: list, states: np.ndarray, speeds: np.ndarray) -> tuple:
    trials.reset()
    flown, asked = [trials.state], []
    for k, law in enumerate(laws):
        change = np.outer(LENGTHS, law[:, 0]) + difference(flown[-1], states[k]) @ law[:, 1:].T
        asked.append(np.clip(speeds[k] + change, 0, MAX_SPEED))
        trials.step(rotor_speeds=asked[-1], steps=STEPS)
        flown.append(trials.state)
    return np.stack(flown, axis=1), np.stack(asked, axis=1)


def main() -> None:
    knots, trials = ph.Simulation(DRONE, runs=KNOTS), ph.Simulation(DRONE, runs=len(LENGTHS))
    states, speeds, least = HINT, np.full((KNOTS, 4), HOVER), np.inf
    for _ in range(100):
        knots.state = states[:-1]
        laws = backward(*knots.step_jacobian(rotor_speeds=speeds, steps=STEPS), states, speeds)
        flown, asked = forward(trials, laws, states, speeds)
        best = (costs := cost(flown, asked)).argmin()
        if costs[best] > (1 - 1e-4) * least:
            break
        states, speeds, least = flown[best], asked[best], costs[best]

    plan = ph.Trajectory(
        time=np.arange(KNOTS + 1) * STEPS * STEP,
        position=states[:, :3],
        velocity=states[:, 3:6],
        attitude=ph.SO3.from_wxyz(states[:, 6:10]),
        angular_velocity=states[:, 10:],
        extras={f"command_rotor_{n + 1}": np.r_[speeds[:, n], HOVER] for n in range(4)},
    )
    ph.write(plan, "flip.csv")
    print(f"It rolls at up to {np.degrees(states[:, 10].max()):.0f} deg/s,", end=" ")
    print(f"and ends {np.linalg.norm(states[-1, :3]):.3f} m from where it began.")


if __name__ == "__main__":
    main()
