"""In what wind does the bundled survey finish with 20% of its battery left, 99 times in 100?

Mass, drag, capacity, the wind's direction and its gusts differ from run to run. The scenario's
limit makes a run fail if it has less left.
"""

import sys

import polhode as ph

RUNS = int(sys.argv[1]) if sys.argv[1:] else 500  # At each wind.


def flown(wind: float, seed: int = 0) -> ph.Study:
    return ph.study("survey", RUNS, seed=seed, overrides={"wind.speed": wind})


def main() -> None:
    calm = ph.simulate("survey", overrides={"wind.speed": 0})
    left, across = calm.metrics["charge_left"], calm.metrics["cross_track_rmse"]
    print(f"With no wind: {calm.time[-1]:.0f} s, {left:.0%} left, {across:.2f} m RMS off the track")

    # One seed gives each trial the same draws, so the failures grow steadily with the wind.
    low, high = 0.0, 16.0
    while high - low > 0.3:
        wind = (low + high) / 2
        if flown(wind).failure_probability().estimate <= 0.01:
            low = wind
        else:
            high = wind

    chance = flown(low, seed=1).failure_probability()
    print(f"Wind limit: {low:.1f} m/s")
    print(f"Fresh flights fail there {chance.estimate:.1%} ({chance.low:.1%} to {chance.high:.1%})")


if __name__ == "__main__":
    main()
