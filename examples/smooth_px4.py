"""Take a PX4 log to a smoothed trajectory and a page, and say whether to trust it.

    python smooth_px4.py [LOG.ulg]

The default log is `px4/ekf_failure.ulg.gz` in `$POLHODE_DATA`, or else a simulated flight.
Writes `smoothed.csv` and `smoothed.html`. A PX4 log needs the `logs` extra.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import polhode as ph


def inputs() -> list[str]:
    """The arguments that name the IMU's log and the fixes."""
    if len(sys.argv) > 1:
        return [sys.argv[1]]
    log = Path(os.environ.get("POLHODE_DATA", "."), "px4", "ekf_failure.ulg.gz")
    if log.exists():
        return [str(log)]
    print("There is no log, so this is a simulated flight.")
    flight = ph.simulate("mission")
    ph.write(flight.imu, "imu.csv")
    ph.write(flight.fixes, "fixes.csv")
    return ["imu.csv", "--fixes", "fixes.csv"]


def main() -> None:
    # Pages come from the command line. `ph.inertial.navigate` gives the same numbers.
    command = [sys.executable, "-m", "polhode", "navigate", *inputs(), "--json"]
    command += ["-o", "smoothed.csv", "--report", "smoothed.html"]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    print(f"Smoothed {found['rows']:,} rows. The innovations are {found['fit']}.")
    print("Median sigmas, in SI:", found["median_sigma"])

    # The fit is an average over the log, so it can be good in spite of one bad moment.
    doubts = [f"it jumps to follow the fixes at t = {time:.1f} s" for time in found["jumps"]]
    if found["fit"] == "optimistic":
        doubts.append("the sigmas are too small")
    if not found["heading_found"]:
        doubts.append("the heading is unknown")
    print("Verdict:", "take care: " + "; ".join(doubts) if doubts else "trust it within its sigmas")


if __name__ == "__main__":
    main()
