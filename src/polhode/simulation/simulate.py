"""Runs a scenario from start to end."""

from dataclasses import replace

from polhode.jit.threads import Progress
from polhode.logs.trajectory import Trajectory
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike, load
from polhode.simulation.job import Job
from polhode.simulation.options import Options


def simulate(
    scenario: ScenarioLike,
    runs: int | None = None,
    seed: int = 0,
    *,
    overrides: Overrides | None = None,
    precision: str | None = None,
    workers: int | None = None,
    compiled: bool = True,
    device: str = "cpu",
    replay: int | None = None,
    check: bool = False,
    progress: Progress | None = None,
) -> Trajectory:
    """Simulate a scenario once, or as an ensemble of runs that each draw their own numbers.

    Args:
        scenario: The path of a TOML file, the name of a bundled example, or a dict.
        runs: Any integer gives the result a leading axis of runs. None gives run 0 without one.
        seed: With a run's number and a number's key, it alone decides what is drawn.
        overrides: Values by key, such as `{"vehicle.mass": 1.4}`, in place of the scenario's. An
            array is a sweep: it gives one run for each value, so `runs` may be left out.
        precision: "float64" or "float32", in place of the scenario's `precision`.
        workers: The number of threads, by default one for each core. Results do not depend on it.
        compiled: False runs the same kernels as plain Python, to the same bits, for a debugger.
        check: Simulate again more finely, and give the result an `estimated_error`.
        device: "cuda" flies one body a thread on a GPU. That path has not yet run on one.
        replay: Fly only this run of the ensemble or the study, to the same bits.
        progress: Called from time to time with the fraction that is done.

    A run that diverges gives a `DivergenceWarning` and is listed in the result's `diverged`. One
    that crashes is listed in `crashed`. A lone run's rows stop where a crash or an event ends it.
    The sensors' logs are the result's `imu` and `fixes`.

    >>> run = ph.simulate("hover", runs=8)
    >>> run.position.shape, run.attitude.shape
    ((8, 1001, 3), (8, 1001))
    >>> ph.simulate("hover", overrides={"vehicle.mass": [1.2, 1.4]}).parameters
    {'vehicle.mass': array([1.2, 1.4])}
    """
    source = load(scenario, overrides, precision)
    (options := Options.of(source.runs(runs), seed, workers, device, replay)).require_device()
    run = Job(source, options, compiled).run(progress)
    if not check:
        return run
    from polhode.simulation.convergence import estimated_error

    return replace(run, estimated_error=estimated_error(source, options, run, progress))
