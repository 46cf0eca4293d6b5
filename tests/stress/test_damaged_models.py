"""Damaged or altered models, replays, checkpoints and records: one line, never a wrong verdict."""

import json
import math
import os

import numpy as np
import pytest
from support.damage import edited, garbled, is_refused, mistyped, seeded
from support.labelled import BRIEF, dataset, traffic
from support.scenes import port_scan, written

import qwarden
from qwarden.detectors import journal
from qwarden.detectors.archive import read_archive, write_archive
from qwarden.detectors.experience import Experience, read_replay, write_replay
from qwarden.detectors.fitting import fit
from qwarden.detectors.journal import Journal
from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.pipeline.bundled import BUNDLED, load_model
from qwarden.tuning.record import Record
from qwarden.tuning.trial import Trial

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of absurd weights


@pytest.fixture(scope="module")
def flows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flows")
    return qwarden.read_flows(written(folder / "c.pcap", port_scan(ports=20)))


def assert_unchanged_or_refused(path, read, rounds=60):
    whole, expected, refused = path.read_bytes(), read(), 0
    for rng in seeded(rounds):
        path.write_bytes(garbled(rng, whole))
        refused += is_refused(path, lambda: np.testing.assert_equal(read(), expected))
    assert refused > rounds / 2


def test_a_garbled_model_never_gives_other_verdicts(tmp_path):
    """XGBoost's own reader trusts its bytes, so it must not be shown these."""
    fit(dataset(), "xgboost", settings=BRIEF["xgboost"]).save(path := tmp_path / "m.qw")
    rows = traffic(1)
    assert_unchanged_or_refused(path, lambda: Model.load(path).judge(rows).to_dict(as_series=False))


def test_one_changed_bit_of_a_weight_is_noticed(tmp_path):
    load_model().save(path := tmp_path / "m.qw")
    content = bytearray(path.read_bytes())
    content[-4] ^= 1
    path.write_bytes(content)
    with pytest.raises(QwardenError, match=r"m\.qw: damaged: its contents have changed"):
        Model.load(path)


def test_an_altered_model_is_refused_or_works(tmp_path, flows):
    path, whole = tmp_path / "m.qw", read_archive(BUNDLED, "model", 1)

    def use():
        model = Model.load(path)
        json.dumps(model.summary(), allow_nan=False)
        if set(model.preparation.inputs) <= set(flows.columns):
            assert len(model.judge(flows)) == len(flows)
        assert len(model.preparation.indicators) == len(model.preparation.names)

    refused = []
    for rng in seeded(80):
        write_archive(path, "model", 1, *edited(rng, *whole))
        refused.append(is_refused(path, use))
    assert set(refused) == {True, False}


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("preparation", "amounts", None),
        ("preparation", "derivations", []),
        ("classes", 1, "\ud800"),
        ("training", "false_alarms", "x"),
        ("training", "adaptations", []),
    ],
)
def test_a_description_that_would_fail_later_is_refused_now(tmp_path, part, key, value):
    description, arrays = read_archive(BUNDLED, "model", 1)
    description[part][key] = value
    write_archive(tmp_path / "m.qw", "model", 1, description, arrays)
    with pytest.raises(QwardenError, match=r"m\.qw: the model is damaged"):
        Model.load(tmp_path / "m.qw")


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_a_pipe_or_folder_for_a_model_is_not_waited_on(tmp_path, make):
    make(tmp_path / "m.qw")
    with pytest.raises(QwardenError, match="must be a regular file"):
        Model.load(tmp_path / "m.qw")


def test_a_replay_is_private_and_its_damage_is_noticed(tmp_path, flows):
    path, model = tmp_path / "m.qw.replay", load_model()
    write_replay(path, Experience.of(model.prepare(flows), "benign", "usual"), model)
    assert path.stat().st_mode & 0o777 == 0o600
    whole = read_archive(path, "replay", 1)
    assert_unchanged_or_refused(path, lambda: tuple(read_replay(path, model)))
    for rng in seeded(60):
        write_archive(path, "replay", 1, *edited(rng, *whole))
        is_refused(path, lambda: read_replay(path, model).joined(Experience.none(model)))


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_SAVE_EVERY_S", 0)
    Journal(path=tmp_path / "m.checkpoint").once("trees", lambda: {"leaf": np.arange(99.0)})
    return tmp_path / "m.checkpoint"


def test_a_garbled_checkpoint_is_never_resumed_from(checkpoint):
    assert_unchanged_or_refused(checkpoint, lambda: Journal(path=checkpoint).once("trees", dict))


def test_another_releases_checkpoint_starts_afresh(checkpoint, monkeypatch, caplog):
    monkeypatch.setattr("importlib.metadata.version", lambda _: "99")
    assert Journal(path=checkpoint).once("trees", dict) == {}
    assert "starts afresh" in caplog.text


@pytest.fixture
def record(tmp_path):
    kept = Record(tmp_path / "trials.jsonl", "search")
    for number in range(1, 6):
        kept.add(Trial(number, "xgboost", {"depth": number}, 0.5, "complete", 1, 2, {"a": 0.5}))
    return kept.path


def test_a_mistyped_record_loses_only_the_damaged_trials(record):
    text, kept = record.read_text(), []

    def use():
        trials = list(Record(record, "search").earlier.values())
        kept.append(len(trials))
        assert all(math.isfinite(trial.score + trial.elapsed) for trial in trials)

    for rng in seeded(200):
        record.write_bytes(mistyped(rng, text))
        is_refused(record, use)
    assert 3 <= np.median(kept) < 5


@pytest.mark.parametrize("score", ["[" * 5000, "9" * 400], ids=["nested", "huge"])
def test_a_trial_that_cannot_be_read_is_run_again(record, score):
    record.write_text(record.read_text().replace('"score": 0.5', f'"score": {score}', 1))
    assert len(Record(record, "search").earlier) == 4
