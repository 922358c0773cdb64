"""Sample a scanning radar's boresight from a FERS scenario.

    python scanning_radar.py [SCENARIO.fersxml [PLATFORM]]

With no argument it writes and reads `radar.fersxml`. The samples go to `boresight.csv`.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

SCENARIO = """\
<simulation name="search">
  <parameters>
    <starttime>0</starttime>
    <endtime>10</endtime>
    <rotationangleunit>deg</rotationangleunit>
  </parameters>
  <platform name="radar">
    <fixedrotation>
      <startazimuth>30</startazimuth>
      <startelevation>2</startelevation>
      <azimuthrate>72</azimuthrate>
      <elevationrate>0.5</elevationrate>
    </fixedrotation>
  </platform>
</simulation>
"""


def main() -> None:
    if len(sys.argv) > 1:
        scenario = Path(sys.argv[1])
    else:
        scenario = Path("radar.fersxml")
        scenario.write_text(SCENARIO)

    # FERS files are read by the command line.
    command = [sys.executable, "-m", "polhode", "point", str(scenario), "--rate", "100"]
    if len(sys.argv) > 2:
        command += ["--platform", sys.argv[2]]
    subprocess.run([*command, "-o", "boresight.csv"], check=True)

    beam = np.genfromtxt("boresight.csv", delimiter=",", names=True)
    turns = np.ptp(np.unwrap(beam["azimuth_deg"], period=360)) / 360
    low, high = beam["elevation_deg"].min(), beam["elevation_deg"].max()
    print(f"The beam sweeps {turns:.2f} turns, between {low:.1f} and {high:.1f} deg of elevation.")


if __name__ == "__main__":
    main()
