"""Has the parts of a study flown by the workers of a Dask cluster. They need no shared disk."""

import contextlib
import functools
import itertools
import logging
import pickle
import sys
import sysconfig
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Generator, Iterator
from typing import Any

from polhode.errors import InputError
from polhode.extras import optional_library
from polhode.jit.devices import require_gpu
from polhode.studies.folder import KEPT
from polhode.studies.plan import Part, StudyPlan

CONNECT_SECONDS, IDLE_SECONDS = 10.0, 120.0
_MOST_WITH_A_TASK = 1 << 18  # Bytes.


def _remote() -> tuple[Callable[[], dict[str, str]], Callable[..., Any]]:
    """Local functions travel by value, so they also run where polhode is missing or differs."""

    def versions() -> dict[str, str]:
        import importlib
        import sys

        found = {"Python": "{}.{}".format(*sys.version_info)}
        for name in ("polhode", "numpy", "scipy"):  # Each has a part in the last bit.
            try:
                found[name] = importlib.import_module(name).__version__
            except ImportError:
                found[name] = "none"
        return found

    def task(expected: dict[str, str], packed: bytes, runs: range) -> Any:
        if (found := versions()) != expected:  # A worker may have joined since the first check.
            return found
        from polhode.studies.cluster import unpacked

        return unpacked(packed).fly(runs)

    return versions, task


def _require_same(ours: dict[str, str], theirs: dict[str, str], worker: str) -> None:
    if differences := [
        f"{k} {theirs[k]} where this has {v}" for k, v in ours.items() if theirs[k] != v
    ]:
        raise InputError(
            f"cluster: {worker} has {', '.join(differences)}. Install the same versions on "
            "every machine."
        )


def _packed(plan: StudyPlan) -> bytes:
    """With the user's own modules by value, since the workers may not have their files."""
    import cloudpickle

    installed = tuple(
        {sysconfig.get_path(key) for key in ("stdlib", "platstdlib", "purelib", "platlib")}
    )
    own = [
        module
        for name, module in list(sys.modules.items())
        if str(
            file := vars(module).get("__file__") if hasattr(module, "__dict__") else ""
        ).endswith(".py")
        and getattr(module, "__name__", None) == name
        and not (str(file).startswith(installed) or "-packages" in str(file))
        and name.partition(".")[0] not in ("polhode", *cloudpickle.list_registry_pickle_by_value())
    ]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps((plan.source, plan.seed, plan.device)))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"cluster: your function cannot be sent ({error}). Have it use only numbers and "
            "other functions."
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _shared(client: Any, packed: bytes, label: str) -> Any:
    """A long sweep is sent once. As a task's result, it outlives the loss of any worker."""
    if len(packed) <= _MOST_WITH_A_TASK:
        return packed
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(bytes, packed, key=f"polhode-{label}-plan")


@functools.lru_cache(maxsize=4)
def unpacked(packed: bytes) -> StudyPlan:
    """On a worker."""
    source, seed, device = pickle.loads(packed)
    if device == "cuda":
        require_gpu()
    return StudyPlan(source, seed, device)


@contextlib.contextmanager
def _connected(cluster: Any, workers: int) -> Iterator[Any]:
    distributed = optional_library("distributed", "cluster: Dask", "cluster")
    if isinstance(cluster, distributed.Client):
        yield cluster
        return
    if not isinstance(cluster, str):
        raise InputError(
            'cluster is a Dask Client, an address such as "tcp://host:8786", or "local".'
        )
    with contextlib.ExitStack() as stack:
        logger = logging.getLogger("distributed")  # It would print tracebacks beside our messages.
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        address: Any = cluster
        if cluster.strip().lower() == "local":
            options: Any = {
                "host": "127.0.0.1",
                "dashboard_address": None,
                "silence_logs": logging.CRITICAL,
            }
            local = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                **options,
            )
            address = stack.enter_context(local)
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cluster: there is no Dask scheduler at {cluster} ({str(error)[:200]}). Start "
                "one with "
                "`dask scheduler`, and check the address."
            ) from None
        yield stack.enter_context(contextlib.closing(client))


def on_cluster(
    plan: StudyPlan, chunks: Iterator[range], cluster: Any, workers: int
) -> Generator[Part, None, None]:
    """A few tasks wait for each thread, and no more, so that memory stays flat."""
    with _connected(cluster, workers) as client:
        from concurrent.futures import CancelledError

        import distributed

        (versions, task), packed, flying = _remote(), _packed(plan), set[Any]()
        ours, label, news = versions(), uuid.uuid4().hex[:8], threading.Event()
        try:
            for worker, theirs in client.run(versions).items():
                _require_same(ours, theirs, f"the worker {worker}")
            shared = _shared(client, packed, label)
            threads, counted, last_alive = 0, -1e9, time.monotonic()
            while True:
                if time.monotonic() > counted + 2.0:
                    threads, counted = sum(client.nthreads().values()), time.monotonic()
                    last_alive = counted if threads else last_alive
                if counted > last_alive + IDLE_SECONDS:
                    raise TimeoutError(f"it has had no worker for {IDLE_SECONDS:g} s")
                for runs in itertools.islice(chunks, max(0, 2 * threads + 2 - len(flying))):
                    key = f"polhode-{label}-{runs.start}"
                    flying.add(future := client.submit(task, ours, shared, runs, key=key))
                    future.add_done_callback(lambda _: news.set())
                if not flying:
                    return
                news.wait(timeout=1.0)
                news.clear()
                for future in [each for each in flying if each.done()]:
                    if isinstance(part := future.result(), dict):
                        _require_same(ours, part, "a worker")
                    flying.remove(future)
                    yield part
        except InputError:
            raise
        except (OSError, CancelledError, distributed.KilledWorker, RuntimeError) as error:
            cause = str(error).partition("\n")[0][:200] or type(error).__name__
            raise ConnectionError(0, f"it was lost ({cause}). {KEPT}", "cluster") from error
        finally:
            flying.clear()
