"""Runs a study: works out which parts are missing, has them flown, and keeps each as it comes."""

import contextlib
import itertools
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from polhode import memory
from polhode.errors import InputError, warn
from polhode.jit.threads import Progress
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike, load
from polhode.simulation.options import MAX_RUNS, Options, whole_number
from polhode.studies.folder import Folder
from polhode.studies.plan import Part, StudyPlan
from polhode.studies.result import Study

MAX_PARTS = 10**6


def study(
    scenario: ScenarioLike,
    runs: int | None = None,
    folder: str | os.PathLike[str] | None = None,
    seed: int = 0,
    *,
    overrides: Overrides | None = None,
    precision: str | None = None,
    workers: int | None = None,
    cluster: Any = None,
    device: str = "cpu",
    chunk: int | None = None,
    progress: Progress | None = None,
) -> Study:
    """Fly many runs of a scenario, and keep one row for each.

    The table does not depend on `workers`, `cluster` or `chunk`. Any run can be flown again in
    full with `ph.simulate(scenario, seed=seed, replay=run)` and the same `overrides`.

    Args:
        scenario: As for `simulate`.
        runs: How many, unless a sweep says. A folder with fewer of the same study is added to.
        folder: Where its parts go. A study that was stopped goes on from those that it finished.
            By default a temporary folder, which lasts as long as the result.
        seed: With a run's number, it alone decides what is drawn.
        overrides: As for `simulate`. Each swept key is a column.
        precision: As for `simulate`.
        workers: Threads, or the processes of a local cluster. By default one for each core.
        cluster: A `dask.distributed.Client`, the address of a scheduler, or "local".
        device: "cuda" flies on a GPU. That path has not yet run on one.
        chunk: The runs in a part. By default about a second's work for a core.
        progress: Called from time to time with the fraction that is done.

    >>> found = ph.study("flip", 1000)
    >>> found.outcomes["completed"], list(found.influence("py"))[0]
    (1000, 'initial.velocity[1]')
    """
    source = load(scenario, overrides, precision)
    if (runs := source.runs(runs)) is None:
        raise InputError("A study needs a number of runs. Give runs, or a sweep in overrides.")
    options = Options.of(whole_number("runs", runs, 1, MAX_RUNS), seed, workers, device)
    if cluster is None:
        options.require_device()
    plan, runs = StudyPlan(source, options.seed, options.device), options.bodies
    shared = max(64, -(-runs // (8 * options.workers)))  # So that even a small study is shared out.
    size = (
        min(plan.runs_a_part(), shared)
        if chunk is None
        else whole_number("chunk", chunk, 1, MAX_RUNS)
    )
    if runs / size > MAX_PARTS:
        raise InputError(
            f"{runs:,} runs in chunks of {size:,} is over the limit of {MAX_PARTS:,} parts. "
            "Raise chunk."
        )
    memory.require(min(size, runs) * plan.bytes_a_run, f"A chunk of {size:,} runs", "Lower chunk.")
    if folder == "":
        raise InputError('folder is empty. Name one, such as "study" or ".".')
    passing = _Temporary() if folder is None else None
    with Folder.claimed(Path(passing.path if passing else folder or "."), plan, runs) as kept:
        missing, said = kept.missing(repair=True), set()
        done = runs - sum(map(len, missing))
        chunks = (
            gap[start : start + size] for gap in missing for start in range(0, len(gap), size)
        )
        if cluster is None or not missing:
            parts = _on_threads(plan, chunks, 1 if options.device == "cuda" else options.workers)
        else:
            from polhode.studies.cluster import on_cluster

            parts = on_cluster(plan, chunks, cluster, options.workers)
        with contextlib.closing(parts):
            for part in parts:
                kept.keep(part)
                # Once for each key, since every part would say much the same.
                for doubt in part.doubts:
                    if (key := doubt.partition(": ")[0]) not in said:
                        said.add(key)
                        warn(doubt)
                done += len(part.runs)
                if progress:
                    progress(done / runs)
    return Study(kept, keeps=passing)


class _Temporary:
    """A folder that lasts as long as this does."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="polhode-study-")
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class _Stopped(Exception):
    """Ends a part that is no longer wanted."""


def _on_threads(
    plan: StudyPlan, chunks: Iterator[range], workers: int
) -> Generator[Part, None, None]:
    stopping, flying = threading.Event(), set[Future[Part]]()

    def check(_: float) -> None:
        if stopping.is_set():
            raise _Stopped

    with ThreadPoolExecutor(workers, "polhode-study") as pool:
        try:
            while True:
                more = itertools.islice(chunks, workers + 1 - len(flying))
                if not (flying := flying | {pool.submit(plan.fly, runs, check) for runs in more}):
                    return
                ready, flying = wait(flying, return_when=FIRST_COMPLETED)
                yield from (each.result() for each in ready)
        finally:
            stopping.set()
