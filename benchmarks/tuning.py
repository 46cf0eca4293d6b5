"""`qwarden tune` against training the same candidates one by one.

Ours is the whole command: starting, reading, validating every trial, and training the best. The
peers are timed on a sample of the candidates, for training alone.
"""

import json
import time

import numpy as np
import xgboost

from benchmarks.captures import built, real_traffic
from benchmarks.harness import DATA, QWARDEN, ROOT, SCRATCH, peer_python, print_table, run
from qwarden.detectors.supervised import STEPS
from qwarden.features.preparation import Preparation
from qwarden.features.splits import stratified
from qwarden.pipeline.inputs import load_dataset

TRAIN = DATA / "tables" / "nsl-kdd" / "KDDTrain+.txt.gz"
SAMPLED = 5


def tuned(*options):
    """The seconds that a fresh search takes, and the settings of its trials."""
    model, record = SCRATCH / "tuned.qw", SCRATCH / "tuned.jsonl"
    record.unlink(missing_ok=True)
    outputs = "-o", model, "--record", record, "--json"
    done = run(QWARDEN, "tune", TRAIN, *outputs, "--no-stop-early", *options)
    return done.seconds, [trial["settings"] for trial in json.loads(done.output)["trials"]]


def prepared(data, recipe):
    return Preparation.fit(data, recipe).transform(data.frame), data.codes("family")


def de_lstm(data):
    seconds, trials = tuned("--preset", "de-lstm")
    features, labels = prepared(data, "chen")
    np.savez(rows := SCRATCH / "lstm.npz", features=features, labels=labels)
    widths = [trial["width"] for trial in trials]
    timed = np.linspace(min(widths), max(widths), SAMPLED).astype(int)
    paces = json.loads(run(peer_python(), ROOT / "benchmarks/peer_lstm.py", rows, *timed).output)
    peer = np.interp(widths, timed, paces).sum() * trials[0]["rounds"] * STEPS
    return f"DE-LSTM, 40 x 20: {len(widths)} widths", seconds, "PyTorch", peer


def rl_xgboost(data):
    seconds, trials = tuned("--preset", "rl-xgboost", "--sample", 1, "--folds", 0, "--trials", 150)
    features, labels = prepared(stratified(data, 0.3).train, "ruensukont")
    matrix, sampled = xgboost.QuantileDMatrix(features, labels), trials[7::15]
    began = time.perf_counter()
    for trial in sampled:
        goal = {"objective": "multi:softprob", "num_class": int(labels.max()) + 1}
        xgboost.train(goal | {"max_depth": trial["depth"]}, matrix, trial["rounds"])
    peer = (time.perf_counter() - began) * len(trials) / len(sampled)
    return f"rl-xgboost: {len(trials)} states", seconds, "XGBoost", peer


def scans_side_by_side():
    captures = [built(f"apart-{n}.pcap", real_traffic(500_000)) for n in range(4)]
    seconds = {n: run(QWARDEN, "scan", *captures, "--jobs", n, repeats=3).seconds for n in (1, 2)}
    print_table(
        ["Captures at a time", "Scanning four of 500,000 packets"],
        [[jobs, f"{took:.2f} s"] for jobs, took in seconds.items()],
    )


def main():
    SCRATCH.mkdir(parents=True, exist_ok=True)
    data = load_dataset(TRAIN)
    print_table(
        ["Search on KDDTrain+", "qwarden", "Peer", "One by one, estimated", "Ratio"],
        (
            [name, f"{ours:.1f} s", peer, f"{theirs:.1f} s", f"{theirs / ours:.1f}x"]
            for name, ours, peer, theirs in (search(data) for search in (de_lstm, rl_xgboost))
        ),
    )
    scans_side_by_side()


if __name__ == "__main__":
    main()
