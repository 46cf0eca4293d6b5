from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from qwarden.errors import QwardenError
from qwarden.features import splits
from qwarden.features.sampling import count_classes, quotas, sample, sample_batches
from qwarden.tables.dataset import Dataset


@pytest.fixture(scope="module")
def rows():
    """Heavy with duplicates, some of which differ in label, file or time."""
    random = np.random.default_rng(0)
    labels = random.permutation(["benign"] * 700 + ["flood"] * 298 + ["worm"] * 2)
    frame = pl.DataFrame(
        {
            "x": np.where(labels == "worm", -np.arange(1000), random.integers(1, 600, 1000)),
            "start": [datetime(2024, 1, 1) + timedelta(seconds=n) for n in range(1000)],
            "file": random.choice(["a-train.csv", "b-train.csv", "latest.csv", "c-test.csv"], 1000),
            "label": labels,
            "family": labels,
        }
    )
    return Dataset(frame, features=("x",))


SPLITTERS = {
    "stratified": lambda rows: [splits.stratified(rows)],
    "folds": splits.k_fold,
    "time": lambda rows: [splits.by_time(rows)],
    "file": lambda rows: [splits.by_group(rows, "file")],
    "file folds": lambda rows: splits.group_folds(rows, "file"),
    "class": lambda rows: [splits.hold_out_class(rows, "flood")],
}


@pytest.mark.parametrize("splitter", SPLITTERS.values(), ids=SPLITTERS)
def test_identical_rows_never_cross(rows, splitter):
    for train, test, _ in splitter(rows):
        assert min(len(train), len(test)) > 100
        assert set(train.frame["x"]).isdisjoint(test.frame["x"])


def test_stratified_keeps_a_rare_class_on_both_sides(rows):
    train, test, _ = splits.stratified(rows, 0.2, seed=1)
    assert train.classes() == test.classes() == ["benign", "flood", "worm"]
    assert (len(train) + len(test), len(test)) == (1000, pytest.approx(200, abs=15))
    assert splits.stratified(rows, 0.2, seed=1).test.frame.equals(test.frame)
    assert not splits.stratified(rows, 0.2, seed=2).test.frame.equals(test.frame)


def test_folds_test_every_row_once(rows):
    tested = pl.concat(split.test.frame for split in splits.k_fold(rows, 4))
    assert tested.sort("start").equals(rows.frame)


def test_the_test_side_is_the_future_the_file_or_the_class(rows):
    train, test, _ = splits.by_time(rows)
    assert (train.frame["start"].max() < test.frame["start"].min(), len(test)) == (True, 200)
    train, test, _ = splits.by_group(rows, "file")
    assert set(train.frame["file"]).isdisjoint(test.frame["file"])
    train, test, _ = splits.hold_out_class(rows, "flood")
    assert ("flood" in train.classes(), (test.labels() == "flood").sum()) == (False, 298)


def test_an_official_split_is_left_alone_and_its_overlap_reported(rows, caplog):
    train, test, overlap = splits.official(rows)
    assert set(test.frame["file"]) == {"c-test.csv"}
    assert overlap == sum(x in train.frame["x"] for x in test.frame["x"]) > 0
    assert f"{overlap} of" in caplog.text


def test_impossible_splits_are_refused(rows):
    with pytest.raises(QwardenError, match="number of files is 4"):
        splits.group_folds(rows, "file", folds=5)
    with pytest.raises(QwardenError, match="start time"):
        splits.by_time(rows.with_frame(rows.frame.drop("start")))
    with pytest.raises(QwardenError, match="flood, worm"):
        splits.hold_out_class(rows, "benign")


def test_quotas_never_ask_for_more_than_there_is():
    assert quotas({"benign": 5, "a": 995}, 0.1) == {"benign": 5, "a": 50}


def test_a_streamed_sample_is_the_same_sample(rows):
    whole = sample(rows, 0.09, seed=3)
    assert count_classes([whole.labels()]) == {"benign": 58, "flood": 30, "worm": 2}
    streamed = sample_batches(rows.frame.iter_slices(37), count_classes([rows.labels()]), 0.09, 3)
    assert pl.concat(streamed).equals(whole.frame)
