import jax
import numpy as np
import pytest

from qwarden.detectors.archive import read_archive, write_archive
from qwarden.errors import QwardenError
from qwarden.paths.behaviour import load_behaviour
from qwarden.paths.experiments import Experiments
from qwarden.paths.policy import TrainedPolicy
from qwarden.paths.results import Comparison, Tally
from qwarden.pipeline.paths import train_policy

UPDATES = 2_500  # a quarter of the default; one length for all, so that each compiles once


@pytest.fixture(scope="module")
def ddpg():
    return train_policy(method="ddpg", reward="dynamic", updates=UPDATES, seed=50)


def test_ddpg_has_the_papers_shape_and_learns(ddpg):
    gru, head = ddpg.policy.policy.network
    assert gru.from_hidden.shape == (3 * 32, 32)
    assert [layer.weight.shape for layer in head] == [(32, 48), (48, 48), (48, 1)]
    assert ddpg.tally.measures()["detection_rate"].mean > 0.95
    assert ddpg.tally.reward().mean() > 5_000  # checking at random never gets above zero


def test_the_default_beats_the_papers_figures():
    comparison = Experiments(load_behaviour(), seed=50, updates=UPDATES).compare(1, ["double-dqn"])
    ours, trigger = comparison.methods["double-dqn"], comparison.methods["packet-detection"]
    assert comparison.baseline_for("double-dqn") == "packet-detection"
    assert ours.measures()["detection_rate"].mean >= 0.9746
    assert ours.fruitless <= trigger.fruitless / 2
    assert comparison.share_of_bayes_gain("double-dqn", "packet-detection").mean >= 0.95
    attackers = {int((one.captured + one.succeeded)[0]) for one in comparison.methods.values()}
    assert len(attackers) == 1  # every method met the same users
    for method in comparison.to_json()["methods"]:
        assert {"name", "reward", "detection_rate", "checks"} <= method.keys()


def test_the_learning_curve_rises():
    experiments = Experiments(load_behaviour(), seed=50, updates=UPDATES)
    first, *_, last = experiments.learning_curves(1, ["double-dqn"]).to_json()["curves"]
    assert (first["updates"], last["updates"]) == (250, UPDATES)
    assert first["reward"] < last["reward"]


def test_a_sweep_trains_on_the_changed_reward(monkeypatch):
    monkeypatch.setattr("qwarden.paths.experiments.SWEEPS", {"fruitless": (-1_000.0,)})
    (point,) = Experiments(load_behaviour(), 50, UPDATES).sweeps(1).to_json()["sweeps"]
    assert point["detection_rate"] < 0.5  # at that price, checks are seldom worth it
    assert point["own_reward"] == point["reward"] - 990 * point["fruitless_checks"]


def test_a_policy_survives_its_file(ddpg, tmp_path):
    ddpg.policy.save(file := tmp_path / "policy")
    loaded = TrainedPolicy.load(file)
    assert (loaded.recipe, loaded.events) == (ddpg.policy.recipe, ddpg.policy.events)
    jax.tree.map(np.testing.assert_array_equal, loaded.policy, ddpg.policy.policy)

    description, arrays = read_archive(file, "policy", 1)
    write_archive(file, "policy", 1, description | {"events": description["events"][1:]}, arrays)
    with pytest.raises(QwardenError, match="damaged"):
        TrainedPolicy.load(file)


def test_comparisons_by_hand():
    def tally(captured, fruitless):
        return Tally(*np.array([[captured], [10 - captured], [fruitless], [0]]))

    comparison = Comparison(
        {
            "random-0.1": tally(9, 10),  # 700
            "random-0.9": tally(10, 90),  # 100
            "packet-detection": tally(10, 50),  # 500
            "ddpg": tally(9, 0),  # 800
            "double-dqn": tally(10, 4),  # 960
            "bayes-filter": tally(10, 0),  # 1,000
        }
    )
    assert comparison.baseline_for("ddpg") == "random-0.1"
    assert comparison.baseline_for("double-dqn") == "packet-detection"
    share = comparison.share_of_bayes_gain("double-dqn", "packet-detection")
    assert share.mean == pytest.approx(0.92)
    assert comparison.advantage("double-dqn", "ddpg").mean == pytest.approx(0.2)
