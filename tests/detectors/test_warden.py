from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support.labelled import BRIEF, dataset, traffic

from qwarden.detectors.contract import Examples
from qwarden.detectors.disguises import disguised
from qwarden.detectors.fitting import fit
from qwarden.detectors.validation import held_out
from qwarden.errors import QwardenError
from qwarden.tables.dataset import Dataset


def warden(data=None, false_alarms=None, **changes):
    return fit(data or dataset(), false_alarms=false_alarms, settings=BRIEF["warden"] | changes)


def share(model, rows, verdict):
    return (model.judge(rows)["verdict"] == verdict).mean()


def test_an_attack_never_taught_is_unknown_thanks_to_the_novelty_score():
    tunnels = traffic(1, tunnel=200)
    assert share(warden(), tunnels, "unknown") > 0.95
    assert share(warden(novelty=0), tunnels, "unknown") < 0.5
    assert share(warden(unknown=False), tunnels, "benign") > 0.95


@pytest.mark.parametrize("changes", [{"agent": False}, {"trees": 0, "lookout": 0, "novelty": 0}])
def test_either_the_agent_or_the_trees_can_work_alone(changes):
    model = warden(**changes)
    assert share(model, traffic(1, flood=100), "flood") > 0.95
    assert share(model, traffic(1, benign=1000), "benign") > 0.98


def overlapping(seed):
    """A third of the attacks look exactly like benign traffic."""
    hidden = traffic(seed + 100, benign=3000).with_columns(label=pl.lit("flood"))
    return pl.concat([traffic(seed, benign=6000, flood=6000), hidden])


@pytest.mark.parametrize("method", ["warden", "xgboost"])
def test_false_alarms_stay_under_the_ceiling_on_fresh_rows(method):
    settings = BRIEF[method] | {"validation": 0.5} | ({"depth": 12} if method == "xgboost" else {})
    model = fit(Dataset.of(overlapping(0)), method, false_alarms=0.01, settings=settings)
    assert 1 - share(model, traffic(1, benign=20_000), "benign") < 0.015  # 2.7 standard errors


def test_the_ceiling_is_not_spent_when_it_buys_nothing():
    assert share(warden(false_alarms=0.2), traffic(1, benign=5000), "benign") > 0.93


def test_too_few_benign_rows_to_vouch_for_the_ceiling_draw_a_warning(caplog):
    warden(false_alarms=0.0001)
    assert "it takes 10,000 to vouch for 0.01% false alarms" in caplog.text


def test_disguises_take_whole_columns_from_benign_rows():
    x, y = np.array([[0, 0, 0], [1, 1, 1]], np.float32), np.array([0, 1])
    rows = Examples(x, y, np.ones(2, np.float32), y)
    made = disguised(rows, np.array([0, 1, 1]), 200, np.random.default_rng(0))
    assert set(map(tuple, made.x.tolist())) == {(0, 0, 0), (1, 0, 0), (0, 1, 1), (1, 1, 1)}
    assert made.y.tolist() == [1] * 200


def test_validation_takes_whole_sources_and_leaves_every_class_in_training():
    site = pl.when(pl.col("label") == "scan").then(9).otherwise(pl.int_range(pl.len()) % 6)
    data = Dataset.of(traffic().with_columns(source=site.cast(pl.String)))
    mask = held_out(data, data.codes(), np.ones(len(data), np.float32), 0.15, seed=0)
    sources = data.frame["source"]
    assert mask.any()
    assert set(sources.filter(mask)).isdisjoint(sources.filter(~mask))
    assert data.take(~mask).classes() == data.classes()


def test_weights_decide_what_counts_as_usual():
    rows = traffic(benign=1000, tunnel=100, flood=100).with_columns(
        label=pl.col("label").replace("tunnel", "benign"),
        weight=pl.when(pl.col("label") == "tunnel").then(1000.0).otherwise(1.0),
    )
    data = replace(Dataset.of(rows), features=("packets", "ports", "seconds"), categorical=())
    model = fit(data, "xgboost", settings=BRIEF["xgboost"])
    tunnels = model.prepare(traffic(1, tunnel=100))
    assert model.profile.median == pytest.approx(np.median(tunnels, axis=0), abs=0.5)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"benign": 50}, "every row is benign"),
        ({"flood": 50, "scan": 50}, "no row is benign"),
        ({"benign": 1, "flood": 50}, "too few distinct benign rows"),
    ],
)
def test_data_that_cannot_teach_is_refused(rows, message):
    with pytest.raises(QwardenError, match=message):
        warden(dataset(**rows))


def test_scarce_benign_rows_are_held_out_until_they_can_vouch_for_the_ceiling():
    data = Dataset.of(traffic(benign=300, flood=1000))
    y = data.codes()
    mask = held_out(data, y, np.ones(len(y), np.float32), 0.15, seed=0, ceiling=0.01)
    assert np.bincount(y[mask]) == pytest.approx([120, 150], abs=3)
