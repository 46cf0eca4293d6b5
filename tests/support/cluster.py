"""A real Dask scheduler and workers on loopback, started as the docs start them."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import pytest

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Running(NamedTuple):
    address: str
    workers: list[subprocess.Popen]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@contextmanager
def dask_cluster(folder, workers=2):
    distributed = pytest.importorskip("distributed")
    with ExitStack() as running, (folder / "dask.log").open("w") as log:

        def start(*words):
            command = [sys.executable, "-m", "dask", *map(str, words), *_LOOPBACK]
            process = running.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            running.callback(process.kill)
            return process

        card = folder / "scheduler.json"
        start("scheduler", "--port", 0, "--scheduler-file", card)
        wait_until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        alone = "--nthreads", 1, "--no-nanny", "--local-directory", folder
        started = [start("worker", address, *alone) for _ in range(workers)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield Running(address, started)
