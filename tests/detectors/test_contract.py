"""What holds for every method."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.labelled import BRIEF, dataset, traffic

from qwarden.detectors.fitting import fit
from qwarden.detectors.model import Model

FRESH = traffic(seed=1)


@pytest.fixture(scope="module", params=BRIEF)
def model(request):
    return fit(dataset(), request.param, settings=BRIEF[request.param])


def test_learns_what_is_plain(model):
    right = FRESH.select("label", right=model.judge(FRESH)["nearest"] == FRESH["label"])
    assert right.group_by("label").mean()["right"].min() > 0.95


def test_a_verdict_is_hostile_exactly_when_its_score_is_half_or_more(model):
    verdicts = model.judge(traffic(2, benign=300, flood=50, scan=50, tunnel=50))
    assert verdicts["score"].is_between(0, 1).all()
    assert ((verdicts["verdict"] != "benign") == (verdicts["score"] >= 0.5)).all()
    assert ((verdicts["verdict"] == "benign") == (verdicts["nearest"] == "benign")).all()


def test_a_row_is_judged_alone(model):
    pieces = [FRESH[:0], FRESH[:1], FRESH[1:130], FRESH[130:]]
    in_pieces = pl.concat(model.judge(piece.drop("label")) for piece in pieces)
    assert_frame_equal(in_pieces, model.judge(FRESH), check_exact=True)


def test_wild_values_get_a_verdict(model):
    wild = [None, np.nan, np.inf, -np.inf, -1e38, 1e38]
    rows = pl.DataFrame({"packets": wild, "ports": wild, "seconds": wild, "service": "new"})
    assert model.judge(rows)["score"].is_between(0, 1).all()


def test_the_file_judges_the_same_and_holds_no_training_row(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    assert_frame_equal(loaded.judge(FRESH), model.judge(FRESH), check_exact=True)
    assert loaded.summary() == model.summary()
    content = (tmp_path / "model").read_bytes()
    assert not any(row[:3].tobytes() in content for row in model.prepare(traffic()))


def test_two_classes(model):
    method = model.training.method
    binary = fit(dataset(), method, classes="binary", settings=BRIEF[method])
    flagged = binary.judge(FRESH)["nearest"] == "attack"
    assert (flagged == (FRESH["label"] != "benign")).mean() > 0.97


def test_judging_imports_no_training_library(tmp_path):
    for method in ("warden", "dqn"):
        fit(dataset(), method, settings=BRIEF[method]).save(tmp_path / method)
    FRESH.write_parquet(tmp_path / "rows")
    script = """
import sys, polars
from qwarden.detectors.model import Model
for method in ("warden", "dqn"):
    Model.load(method).judge(polars.read_parquet("rows"))
print(*sorted({"jax", "xgboost", "sklearn", "scipy.special"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout.strip()) == (0, b"")
