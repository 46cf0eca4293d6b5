import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.labelled import dataset, traffic

from qwarden.detectors.clustering import FAMILIES, clusters_of
from qwarden.detectors.fitting import fit
from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.metrics import threshold_curve

BRIEF = {"episodes": 2, "mixture": 4}
FRESH = traffic(1, benign=2000, flood=100, scan=100, tunnel=100).with_columns(service=pl.lit("web"))
HOSTILE = (FRESH["label"] != "benign").to_numpy()


def flooded():
    """Three rows in four are one tool's flood."""
    flood = pl.DataFrame(
        {"packets": 5000.0, "ports": 900.0, "seconds": np.linspace(0.01, 0.011, 4500)}
    ).with_columns(service=pl.lit("other"), label=pl.lit("flood"))
    return pl.concat([traffic(benign=1500).with_columns(service=pl.lit("web")), flood])


@pytest.fixture(scope="module")
def model():
    return fit(dataset().with_frame(flooded()), "unsupervised", settings=BRIEF)


def test_finds_the_flood_that_is_most_of_its_input_and_attacks_that_it_never_met(model):
    assert model.training.rows["attack"] == pytest.approx(4500, abs=100)
    assert threshold_curve(HOSTILE, model.judgement(FRESH).score).roc_area > 0.97


def test_the_agent_alone_has_learnt_the_flood(model):
    odds = model.detector.agent_score(model.prepare(flooded()))
    assert odds[1500:].min() > 0 > np.quantile(odds[:1500], 0.95)


def test_labels_play_no_part(model):
    shuffled = flooded().with_columns(pl.col("label").shuffle(0))
    other = fit(dataset().with_frame(shuffled), "unsupervised", settings=BRIEF)
    assert_frame_equal(other.judge(FRESH), model.judge(FRESH), check_exact=True)


def test_clean_input_keeps_the_ceiling():
    settings = BRIEF | {"clean": True}
    model = fit(dataset(benign=5000), "unsupervised", settings=settings, false_alarms=0.02)
    flagged = model.judgement(FRESH).verdict > 0
    assert 0 < flagged[~HOSTILE].mean() <= 0.03
    assert flagged[HOSTILE].mean() > 0.99


def test_a_row_is_judged_alone_and_the_same_from_the_file(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    in_pieces = pl.concat(loaded.judge(piece) for piece in FRESH.iter_slices(333))
    assert_frame_equal(in_pieces, model.judge(FRESH), check_exact=True)


def test_wild_values_get_a_verdict(model):
    wild = [None, np.nan, np.inf, -np.inf, -1e38, 1e38]
    rows = pl.DataFrame({"packets": wild, "ports": wild, "seconds": wild, "service": "new"})
    assert model.judge(rows)["score"].is_between(0, 1).all()


def test_components_name_the_original_columns(model):
    first, *_ = model.detector.components(model.preparation.origins)
    assert set(first.columns) == {"packets", "ports", "seconds", "service"}
    assert sum(first.columns.values()) == pytest.approx(1, abs=1e-4)
    assert first.share > 0.5


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_keeps_distant_groups_apart(family):
    z = np.random.default_rng(0).normal(size=(600, 3)) + np.repeat([[0], [30]], 300, axis=0)
    clusters = clusters_of(z.astype(np.float32), family, 8)
    mixed = set(clusters[:300]) & set(clusters[300:])
    assert len(mixed) <= (family == "density")  # its noise
    assert np.bincount(clusters).all()


def test_too_few_rows_are_refused():
    with pytest.raises(QwardenError, match="it takes 50"):
        fit(dataset(benign=20), "unsupervised")


def test_the_command_needs_no_label_column_and_reports_energy(cli, tmp_path):
    flooded().drop("label").write_csv(tmp_path / "rows.csv")
    FRESH.write_csv(tmp_path / "test.csv")
    brief = [f"--set={name}={value}" for name, value in BRIEF.items()]
    trained = cli(
        "train", tmp_path / "rows.csv", "-o", tmp_path / "m", "--method=unsupervised", *brief
    )
    assert trained.status == 0
    assert "CPU seconds" in trained.out
    scores = json.loads(cli("evaluate", tmp_path / "m", tmp_path / "test.csv", "--json").out)
    assert scores["roc_area"] > 0.97
    assert set(scores["scoring_energy"]) == {"cpu_seconds", "joules", "is_estimate"}
