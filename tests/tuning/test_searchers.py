import numpy as np
import pytest

from qwarden.tuning.plan import PRESETS, Plan
from qwarden.tuning.searchers import evolution
from qwarden.tuning.searchers.catalog import SEARCHERS, searcher_named
from qwarden.tuning.searchers.contract import Pace

SIX = Plan(methods=("xgboost",)).space()


def play(name, space, score, trials, seed=0, **pace):
    """The batches proposed, until so many distinct points are or the searcher ends."""
    proposals = searcher_named(name)(space, np.random.default_rng(seed), Pace(**pace))
    batches = [next(proposals)]
    try:
        while len({point for batch in batches for point in batch}) < trials:
            batches.append(proposals.send([score(point) for point in batches[-1]]))
    except StopIteration:
        pass
    return batches


def bowl(point):
    return -float(((SIX.positions(point) - [0.2, 0.8, 0.3, 0.2, 0.3, 0.7]) ** 2).sum())


def best(batches, score):
    return max(score(point) for batch in batches for point in batch)


@pytest.mark.parametrize("name", [name for name in SEARCHERS if name != "random"])
def test_each_searcher_beats_random_in_a_bowl(name):
    trials = {"de": 400, "rl": 200}.get(name, 100)
    found, luck = (best(play(one, SIX, bowl, trials), bowl) for one in (name, "random"))
    assert found > luck / 2


@pytest.mark.parametrize("name", SEARCHERS)
def test_the_same_scores_bring_the_same_proposals(name):
    assert play(name, SIX, bowl, 25) == play(name, SIX, bowl, 25)


def test_the_walk_follows_table_3():
    def score(point):
        return float(point == (12, 2))

    start, first, second, third = play("rl", PRESETS["rl-xgboost"].space(), score, 10)
    assert start == [(10, 2)]
    assert first == [(11, 2), (9, 2), (10, 3), (10, 1)]
    assert second == [(12, 2), (8, 2), (10, 4)]  # a longer step; a depth of 0 is out of bounds
    assert third == [(13, 2), (11, 2), (12, 3), (12, 1)]


def test_the_agent_repeats_the_action_that_pays():
    space = PRESETS["rl-xgboost"].space()

    def score(point):
        return 0.01 * point[0] - 0.01 * abs(point[1] - 2)

    learnt, walked = (best(play(name, space, score, 40), score) for name in ("rl-q", "rl"))
    assert learnt > walked + 0.1


def test_the_agent_switches_to_the_better_method_and_tunes_it():
    space = Plan(methods=("xgboost", "forest"), over={"depth": "1..30"}).space()

    def score(point):
        return 0.5 if point[0] == "xgboost" else 0.9 - abs(point[2] - 23) / 100

    assert best(play("rl-q", space, score, 25), score) >= 0.89


def test_offspring_follow_equations_1_and_2():
    members = np.array([np.zeros(10_000), np.ones(10_000)])
    moves = evolution.offspring(members, np.random.default_rng(0)) - members
    assert set(np.abs(moves).ravel()) == {0, 0.5}
    assert (moves != 0).mean() == pytest.approx(0.3, abs=0.01)


def test_evolution_resets_one_member_after_five_stagnant_iterations():
    space = PRESETS["de-lstm"].space(122, 5)
    batches = play("de", space, lambda point: 0.0, 1000, iterations=11)
    assert [len(batch) for batch in batches] == [20, *[20] * 5, 1, *[20] * 5, 1, 20]
    assert batches[6] == [batches[0][0]]  # the mean of the leaders, who were all the first member
