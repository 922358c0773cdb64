"""With a real scheduler and worker processes on loopback, in a folder of their own."""

import contextlib
import importlib
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from support import MASS, cli, flight, same_table

import polhode as ph
from polhode.studies import cluster

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(folder):
    import distributed

    folder.mkdir()
    address, quiet = f"tcp://127.0.0.1:{free_port()}", subprocess.DEVNULL
    shared = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["dask_scheduler", "--host", address, *shared]]
    commands += [
        ["dask_worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", *shared]
    ] * 2
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.{name}", *rest], cwd=folder, stderr=quiet
        )
        for name, *rest in commands
    ]
    try:
        with distributed.Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield address, client, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_workers_give_the_table_of_threads_through_losses_and_with_own_code(tmp_path, monkeypatch):
    (tmp_path / "own_gain.py").write_text("def gain(x):\n    return 2 * x\n")
    (tmp_path / "own_model.py").write_text(
        "import own_gain\ndef push(k):\n    return {'force_world': [own_gain.gain(k), 0, 0]}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    model = {
        "function": importlib.import_module("own_model").push,
        "parameters": {"k": {"min": 0, "max": 1}},
    }
    scenario, folder = flight(model=model), tmp_path / "study"
    truth = ph.study(scenario, 3000)
    with running(tmp_path / "elsewhere") as (address, client, (scheduler, worker, _)):
        assert same_table(ph.study(scenario, 3000, cluster=client, chunk=700), truth)

        sweep = {"model.parameters.k": np.linspace(0, 1, 40_000), "duration": 0.01}
        swept = ph.study(scenario, overrides=sweep, cluster=client, chunk=20_000)
        assert np.allclose(swept["vx"], 0.01 * 2 * sweep["model.parameters.k"] / MASS)

        def killing(process):
            return lambda done: done > 0.2 and process.kill()

        assert same_table(
            ph.study(scenario, 3000, cluster=address, chunk=100, progress=killing(worker)), truth
        )

        client.run(lambda: setattr(__import__("polhode"), "__version__", "0.0.0"))
        with pytest.raises(ph.InputError, match=r"polhode 0\.0\.0 where this has"):
            ph.study(scenario, 3000, cluster=address)
        client.run(
            lambda version: setattr(__import__("polhode"), "__version__", version), ph.__version__
        )

        client.close()
        began = time.monotonic()
        with pytest.raises(ConnectionError, match="finished parts are kept"):
            ph.study(
                scenario, 3000, folder, cluster=address, chunk=100, progress=killing(scheduler)
            )
        assert time.monotonic() - began < cluster.IDLE_SECONDS
    assert 6 <= len(list(folder.glob("runs-*"))) < 30
    assert same_table(ph.study(scenario, 3000, folder), truth)


def test_a_local_cluster(tmp_path):
    assert (
        cli(
            "simulate", "flip", "--runs", 300, "--summary", tmp_path, "--cluster", "local"
        ).exit_code
        == 0
    )
    assert same_table(ph.read_study(tmp_path), ph.study("flip", 300))


def test_an_unreachable_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    done = cli(
        "simulate",
        "flip",
        "--runs",
        9,
        "--summary",
        tmp_path,
        "--cluster",
        f"127.0.0.1:{free_port()}",
    )
    assert (done.exit_code, "no Dask scheduler at" in done.stderr) == (2, True)
