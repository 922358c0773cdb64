"""Shares work among threads, so that it can still be watched and interrupted."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from queue import SimpleQueue

# A task does its work in short slices, and yields the size of each when it is done.
Task = Iterator[float]
Progress = Callable[[float], object]

MAX_WORKERS = 1024


def available() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork. They start on demand."""
    return ThreadPoolExecutor(MAX_WORKERS, thread_name_prefix="polhode")


@functools.cache
def _standby(process: int, index: int) -> SimpleQueue[Callable[[], object]]:
    """A thread that calls what is put in its queue. A pool's futures would cost 30 µs a call."""

    def serve() -> None:
        while True:
            offers.get()()

    offers: SimpleQueue[Callable[[], object]] = SimpleQueue()
    threading.Thread(target=serve, name="polhode_standby", daemon=True).start()
    return offers


def offer(work: Callable[[], object], helpers: int) -> None:
    """Have up to this many other cores call `work`, which must not depend on their doing so."""
    try:
        for index in range(min(helpers, available() - 1)):
            _standby(os.getpid(), index).put(work)
    except RuntimeError:  # No threads can start, as while Python exits.
        return


def share(tasks: Iterable[Task], workers: int, progress: Progress | None = None) -> None:
    """Finish all tasks on `workers` threads, of which the caller's is one.

    `progress` is called in the caller's thread with the total size of the slices done so far. An
    exception in any thread, Ctrl-C included, stops the others at the end of their slices.
    """
    queued = list(tasks)
    remaining = iter(queued)
    done = [0.0] * max(1, min(workers, len(queued)))
    stopping = False

    def work(worker: int) -> None:
        nonlocal stopping
        try:
            for task in remaining:
                for size in task:
                    done[worker] += size
                    if stopping:
                        return
                    if progress and worker == 0:
                        progress(sum(done))
        except BaseException:
            stopping = True
            raise

    helpers: list[Future[None]] = []
    try:
        helpers.extend(_pool(os.getpid()).submit(work, worker) for worker in range(1, len(done)))
        work(0)
        # A helper that has not woken by now would find nothing left to do.
        helpers = [helper for helper in helpers if not helper.cancel()]
        while progress and wait(helpers, timeout=0.1).not_done:
            progress(sum(done))
        for helper in helpers:
            helper.result()
    except BaseException:
        stopping = True
        wait(helpers)  # They write to arrays that the caller is about to release.
        raise
