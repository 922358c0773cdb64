"""Find why an estimate is far from its ground truth, and write a corrected file for evo.

The estimator here logs north-east-down and forward-right-down, and the truth east-north-up and
forward-left-up. Writes `truth.tum`, `estimate.tum` and `corrected.tum`.
"""

import numpy as np

import polhode as ph


def write_logs() -> None:
    """A flight, and an estimate of it with errors of 2 cm and 5 mrad on each axis."""
    run = ph.simulate("figure-eight")
    truth = ph.Trajectory(time=run.time, position=run.position, attitude=run.attitude)
    ph.write(truth, "truth.tum")

    rng = np.random.default_rng(0)
    position = run.position + rng.normal(0, 0.02, run.position.shape)
    attitude = run.attitude.plus(rng.normal(0, 0.005, run.position.shape))
    ned = ph.conventions.convert(
        "tum", "tum,NED,FRD", position=position, attitude=attitude.as_xyzw()
    )
    np.savetxt("estimate.tum", np.c_[run.time, ned["position"], ned["attitude"]])


def show(name: str) -> None:
    comparison = ph.compare(name, "truth.tum")
    error = comparison.statistics()["absolute"]["position_m"]["rmse"]
    cause = comparison.diagnosis.cause if comparison.diagnosis else "ordinary error"
    print(f"{name}: {error:.4f} m RMS, {cause}")


def main() -> None:
    write_logs()
    show("estimate.tum")
    # The diagnosis says that x and y are swapped and z is down, and that the body is upside down.
    corrected = ph.read_trajectory("estimate.tum", convention="tum,NED,FRD")
    ph.write(corrected, "corrected.tum")
    show("corrected.tum")


if __name__ == "__main__":
    main()
