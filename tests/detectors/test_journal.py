import numpy as np
import pytest
from support.labelled import BRIEF, traffic

from qwarden.detectors import journal
from qwarden.detectors.journal import Journal
from qwarden.errors import QwardenError
from qwarden.games.duel import Duel
from qwarden.pipeline.train import train


def test_the_best_round_is_kept_not_the_last():
    def play(state, rng):
        return state + 1, {}

    best = Journal().practise("count", np.zeros(()), 5, play, lambda s: s, lambda s: -abs(s - 3))
    assert best == 3


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """A run that was stopped in its third episode. Also counts the episodes played."""
    played, play = [], Duel.play

    def play_until_stopped(*arguments):
        played.append(1)
        if len(played) == 3:
            raise KeyboardInterrupt
        return play(*arguments)

    monkeypatch.setattr(Duel, "play", play_until_stopped)
    monkeypatch.setattr(journal, "_SAVE_EVERY_S", 0)
    settings = BRIEF["warden"] | {"episodes": 4}
    with pytest.raises(KeyboardInterrupt):
        train(traffic(), tmp_path / "model", settings=settings)
    assert [path.name for path in tmp_path.iterdir()] == ["model.checkpoint"]
    return settings, played


def test_an_interrupted_run_resumes_to_the_very_same_model(interrupted, tmp_path):
    settings, played = interrupted
    resumed = train(traffic(), tmp_path / "model", settings=settings)
    assert len(played) == 3 + 2
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    whole = train(traffic(), settings=settings)
    np.testing.assert_equal(resumed.detector.arrays, whole.detector.arrays)
    assert resumed.training.curves == whole.training.curves


def test_other_data_does_not_resume(interrupted, tmp_path, caplog):
    settings, played = interrupted
    train(traffic(seed=5), tmp_path / "model", settings=settings)
    assert len(played) == 3 + 4
    assert "starts afresh" in caplog.text


def test_someone_elses_file_is_not_taken_for_a_checkpoint(tmp_path):
    (tmp_path / "model.checkpoint").write_text("notes")
    with pytest.raises(QwardenError, match="move it away"):
        train(traffic(), tmp_path / "model")
    assert (tmp_path / "model.checkpoint").read_text() == "notes"


def test_a_variant_repeats_only_the_stages_that_it_names():
    first = Journal()
    for stage in ("kept", "repeated"):
        first.once(stage, lambda: {"run": 1})
    variant = first.without("repeated")
    assert [variant.once(s, lambda: {"run": 2})["run"] for s in ("kept", "repeated")] == [1, 2]
