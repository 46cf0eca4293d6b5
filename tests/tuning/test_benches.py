"""The shortcuts must give what training each candidate alone gives."""

import numpy as np
import polars as pl
import pytest
from support.labelled import traffic

from qwarden.detectors.fitting import fit
from qwarden.evaluation.scoring import evaluate_model
from qwarden.features.splits import stratified
from qwarden.rl.descent import Descent
from qwarden.tables.dataset import Dataset
from qwarden.tuning import boosted
from qwarden.tuning.objective import Objective
from qwarden.tuning.space import Candidate
from qwarden.tuning.trial import Terms, Trial


@pytest.fixture(scope="module")
def split():
    """Noisy enough that no two settings score alike."""
    frame = traffic(benign=900, flood=400, scan=200)
    noise = np.random.default_rng(0).lognormal(0, 3, (2, len(frame)))
    frame = frame.with_columns(pl.col("packets") * noise[0], pl.col("ports") * noise[1])
    return stratified(Dataset.of(frame), 0.3)


def alone(split, candidate, **options):
    model = fit(split.train, candidate.method, settings=dict(candidate.changes), **options)
    return evaluate_model(model, split.test).macro_f1


def together(objective, candidates, terms=None):
    results = [objective.run(job, terms or Terms()) for job in objective.jobs(candidates)]
    outcomes = {name: one for result in results for name, one in result.outcomes.items()}
    return [outcomes[candidate] for candidate in candidates]


def rival(**grades):
    return Terms(Trial(1, "any", {}, 1.0, "complete", 0, 0, grades))


@pytest.mark.parametrize("level", ["family", "binary"])
def test_one_boosted_model_answers_for_fewer_rounds_and_grows_for_more(split, level, monkeypatch):
    def candidates(*rounds):
        fixed = {"columns": 0.5, "balance": 0.5}
        return [Candidate.of("xgboost", {"rounds": count, **fixed}) for count in rounds]

    expected = [alone(split, one, classes=level) for one in candidates(9, 2, 14, 5)]
    update, rounds = boosted.xgboost.Booster.update, []
    monkeypatch.setattr(
        boosted.xgboost.Booster, "update", lambda *call: rounds.append(update(*call))
    )
    objective = Objective(split, level)
    outcomes = together(objective, candidates(9, 2))
    together(objective, [Candidate.of("xgboost", {"rounds": 1, "columns": 0.3})])
    outcomes += together(objective, candidates(14, 5))
    assert [outcome.score for outcome in outcomes] == expected
    assert len(set(expected)) > 2
    assert len(rounds) == 14 + 1


@pytest.mark.parametrize(
    ("method", "shared"),
    [
        ("lstm", {"depth": 1, "optimizer": "rmsprop"}),
        ("mlp", {"depth": 2, "activation": "softsign"}),
    ],
)
def test_a_member_of_a_population_learns_what_it_would_alone(split, method, shared):
    members = [
        Candidate.of(method, {"width": width, "learning_rate": rate, "rounds": 2, **shared})
        for width, rate in [(3, 1e-4), (11, 3e-3), (6, 3e-4)]
    ]
    objective = Objective(split)
    assert len(objective.jobs(members)) == 1
    scores = [outcome.score for outcome in together(objective, members)]
    assert scores[::2] == pytest.approx([alone(split, one) for one in members[::2]], abs=1e-9)
    assert len(set(scores)) == 3

    compiled = Descent.descend._cache_size()
    other = [Candidate.of(method, {"width": w, "rounds": 2, **shared}) for w in (13, 17)]
    together(objective, other)
    assert Descent.descend._cache_size() == compiled


def test_a_hopeless_member_stops_and_the_rest_go_on_unchanged(split):
    shared = {"depth": 1, "rounds": 8, "width": 8, "optimizer": "rmsprop"}
    members = [Candidate.of("lstm", {"learning_rate": x, **shared}) for x in (1e-7, 1e-3)]
    free = together(Objective(split), members)
    hopeless, hopeful = together(Objective(split), members, rival(**free[1].grades))
    assert (hopeless.status, hopeful) == ("stopped", free[1])


@pytest.mark.parametrize(
    ("candidate", "stage"),
    [
        (Candidate.of("xgboost", {"leaf_weight": 1000.0}), "trees"),
        (Candidate.of("mlp", {"learning_rate": 1e-7, "width": 4, "rounds": 8}), "network"),
    ],
)
def test_hopeless_trials_stop_early(split, candidate, stage):
    objective = Objective(split, false_alarms=0.1 if stage == "network" else None)
    assert together(objective, [candidate], rival(**{stage: 0.9}))[0].status == "stopped"
    assert together(objective, [candidate], rival(**{stage: 0.0}))[0].status == "complete"


def test_a_ceiling_on_false_alarms_counts_in_the_score(split):
    candidate = Candidate.of("xgboost", {"rounds": 5})
    (outcome,) = together(Objective(split, false_alarms=0.01), [candidate])
    assert outcome.score == alone(split, candidate, false_alarms=0.01) != alone(split, candidate)
