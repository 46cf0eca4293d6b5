"""The model file, and the settings that it records."""

import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.labelled import BRIEF, dataset, traffic

from qwarden.detectors.archive import read_archive, write_archive
from qwarden.detectors.catalog import METHODS, method_named
from qwarden.detectors.fitting import checked_settings, fit
from qwarden.detectors.model import Model
from qwarden.errors import QwardenError


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model"
    fit(dataset(), settings=BRIEF["warden"]).save(path)
    return path


def test_a_large_frame_is_judged_in_order(saved):
    model, rows = Model.load(saved), traffic(1)
    assert_frame_equal(model.judge(pl.concat([rows] * 40)), pl.concat([model.judge(rows)] * 40))


@pytest.mark.parametrize("content", [b"", b"label,x\n", pickle.dumps({"a": 1}), None])
def test_other_files_and_cut_ones_are_refused(saved, tmp_path, content):
    (tmp_path / "bad").write_bytes(saved.read_bytes()[:-9] if content is None else content)
    with pytest.raises(QwardenError, match="bad: not a qwarden model file"):
        Model.load(tmp_path / "bad")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(QwardenError, match="2 GiB"):
        Model.load(tmp_path / "huge")


def test_another_format_version_is_named(saved, tmp_path):
    write_archive(tmp_path / "new", "model", 2, *read_archive(saved, "model", 1))
    with pytest.raises(QwardenError, match="has model format 2"):
        Model.load(tmp_path / "new")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("trees.children", lambda x: x + 10**6),
        ("trees.feature", lambda x: x + 99),
        ("trees.heads", lambda x: x + np.array([0, 0, 3], np.uint32)),
        ("lookout.value", lambda x: x[:-1]),
        ("agent.0.weight", lambda x: x[1:]),
        ("agent.1.bias", lambda x: x * np.nan),
        ("novelty.mean", lambda x: x[:, 1:]),
        ("novelty.variance", lambda x: -x),
        ("thresholds", lambda x: x[:1]),
    ],
)
def test_arrays_that_would_lead_a_kernel_astray_are_refused(saved, tmp_path, name, change):
    description, arrays = read_archive(saved, "model", 1)
    arrays[f"detector.{name}"] = change(arrays[f"detector.{name}"])
    write_archive(tmp_path / "bad", "model", 1, description, arrays)
    with pytest.raises(QwardenError, match="the model is damaged"):
        Model.load(tmp_path / "bad")


def test_another_extractors_input_is_refused_with_the_way_out(saved):
    with pytest.raises(QwardenError, match=r"x\.csv: has kdd features.*qwarden train"):
        Model.load(saved).check_extractor("kdd", "x.csv")


def test_settings_are_read_as_people_type_them():
    typed = {"Learning-Rate": " 1e-3", "double": "Yes", "episodes": "1e2", "head": "LINEAR"}
    read = checked_settings("dqn", typed)
    assert (read.learning_rate, read.double, read.episodes, read.head) == (
        1e-3,
        True,
        100,
        "linear",
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gama": 0.1}, "did you mean gamma"),
        ({"gamma": 1}, "from 0 to 0.999"),
        ({"gamma": "nan"}, "must be a number"),
        ({"batch": 2.5}, "whole number"),
        ({"double": "maybe"}, "true or false"),
        ({"head": "tail"}, "one of softmax"),
        ({"preparation": "raw"}, "no preparation is called"),
        ({"agent": False, "trees": 0}, "nothing could name an attack"),
    ],
)
def test_a_bad_setting_is_named(changes, message):
    with pytest.raises(QwardenError, match=message):
        checked_settings("warden", changes)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_offers_tuners_ranges_that_it_accepts(method):
    declared = method_named(method).settings.declared()
    ranges = {name: one.search for name, one in declared.items() if one.search}
    assert ranges
    for end in (0, 1):
        checked_settings(method, {name: ends[end] for name, ends in ranges.items()})
