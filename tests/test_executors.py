import json
import re
import socket
import threading

import numpy as np
import polars as pl
import pytest
from support.cluster import dask_cluster, wait_until
from support.labelled import dataset, traffic
from support.scenes import browsing, port_scan, syn_flood, written

from qwarden import executors
from qwarden.errors import QwardenError
from qwarden.executors import Local, executor_for
from qwarden.pipeline.compare import compare
from qwarden.pipeline.tune import tune
from qwarden.tables.dataset import Dataset


def test_threads_run_side_by_side_and_answer_in_order():
    second_is_done = threading.Event()

    def work(number):
        assert second_is_done.wait(10) if number == 0 else not second_is_done.set()
        return number

    assert list(Local(2).map(work, [(0,), (1,), (2,)])) == [0, 1, 2]


def test_calls_are_drawn_only_a_little_ahead():
    calls = iter([(-number,) for number in range(100)])
    assert next(Local(2).map(abs, calls)) == 0
    assert len(list(calls)) >= 95


def test_a_scheduler_that_is_not_there_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "_PATIENCE_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(QwardenError, match=f"{address}: cannot reach"), executor_for(address):
            pass


@pytest.fixture(scope="module")
def noisy():
    frame = traffic()
    noise = np.random.default_rng(0).lognormal(0, 4, len(frame))
    return Dataset.of(frame.with_columns(pl.col("ports") * noise))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask")) as running:
        yield running


def test_workers_grow_the_final_trees_that_one_machine_would(cluster, noisy, caplog):
    fixed = {"rounds": 3, "depth": 3, "balance": 0.5}
    call = {"method": "xgboost", "search": "rl", "trials": 3, "folds": 2, "settings": fixed}
    there, here = (tune(noisy, cluster=address, **call) for address in (cluster.address, None))
    assert "runs here instead" not in caplog.text
    assert there.validation == here.validation
    scores = [tuning.model.judge(traffic(1))["score"] for tuning in (there, here)]
    np.testing.assert_allclose(*scores, atol=1e-5)


def test_compare_gives_the_local_figures(cluster):
    call = {"methods": ["xgboost"], "settings": {"rounds": 1, "leaf_weight": 30}, "seeds": 2}
    there, here = (
        compare(dataset(), dataset(1), cluster=address, **call)
        for address in (cluster.address, None)
    )
    assert list(there.runs) == ["xgboost (as set)", "xgboost", "majority"]
    for name, runs in here.runs.items():
        assert [run.confusion for run in there.runs[name]] == [run.confusion for run in runs]


@pytest.mark.parametrize("where", ["cluster", "threads"])
def test_captures_scanned_apart_give_the_same_outputs(where, request, cli, tmp_path, monkeypatch):
    apart = ["--jobs", 2]
    if where == "cluster":
        apart = ["--cluster", request.getfixturevalue("cluster").address]
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "a.pcap", browsing(), port_scan())
    written(tmp_path / "b.pcap", port_scan(), syn_flood())
    (tmp_path / "cut.pcap").write_bytes((tmp_path / "a.pcap").read_bytes()[:-9])
    (tmp_path / "bad.pcap").write_bytes((tmp_path / "a.pcap").read_bytes() + b"\xff" * 99)
    (tmp_path / "allow.csv").write_text("kind\nport_scan\n")
    words = "scan", "a.pcap", "bad.pcap", "cut.pcap", "b.pcap", "--allow", "allow.csv", "--json"

    here = cli(*words, "--verdicts", "here.csv", "--report", "here.html")
    there = cli(*words, "--verdicts", "there.csv", "--report", "there.html", *apart)
    assert (there.status, there.out) == (1, here.out)
    assert json.loads(there.out)["incidents"]
    assert json.loads(there.out)["hidden"][0]["incidents"] == 4
    assert "error: bad.pcap" in there.err
    assert "warning: cut.pcap" in there.err
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()
    pages = [(tmp_path / f"{name}.html").read_text() for name in ("here", "there")]
    assert len({re.sub("nonce..?[0-9a-f]+", "", page) for page in pages}) == 1


def test_a_scheduler_that_is_lost_between_calls_is_named(cluster):
    def share_too_late():
        with executor_for(cluster.address) as executor:
            executor.client.close()  # as it does itself, once it cannot reconnect
            executor.share(1)

    with pytest.raises(QwardenError, match="connection to the scheduler was lost"):
        share_too_late()


def test_killing_a_worker_loses_nothing(cluster, noisy, tmp_path):
    """Last in the file, since the others want both workers."""
    record, left_at_the_kill = tmp_path / "trials.jsonl", []

    def kill():
        wait_until(lambda: record.exists() and record.read_text().count("\n") > 5)
        cluster.workers[0].kill()
        left_at_the_kill.append(40 + 2 - record.read_text().count("\n"))

    over = {"rounds": (5, 30), "depth": None, "balance": None}
    call = {"method": "xgboost", "search": "de", "trials": 40, "over": over}
    (killer := threading.Thread(target=kill)).start()
    there = tune(noisy, cluster=cluster.address, record=record, **call)
    killer.join()
    here = tune(noisy, **call)

    assert left_at_the_kill[0] > 10
    expected = [(trial.settings, trial.score, trial.status) for trial in here.trials]
    lines = map(json.loads, record.read_text().splitlines()[2:])
    assert [(one["settings"], one["score"], one["status"]) for one in lines] == expected
    assert (there.best, there.score) == (here.best, here.score)
