from dataclasses import replace

import jax
import numpy as np
import pytest

from qwarden.games.duel import Duel
from qwarden.games.flows import new_game, payoffs
from qwarden.rl.layers import forward, new_network

RULES = Duel(
    steps=256,
    lanes=8,
    batch=32,
    replay=2048,
    gamma=0.0,
    epsilon=0.3,
    agent_epsilon=0.3,
    learning_rate=0.01,
    decay_steps=1024,
    target_period=20,
    double=False,
    prioritised=False,
    head="linear",
    credit="dealt",
)
SIGNS = np.eye(3, dtype=np.float32)


def play(duel, signs, labels, rewards, sampler):
    rng = np.random.default_rng(0)
    game = new_game(SIGNS[signs], np.array(labels), np.ones(len(labels)), rewards)
    networks = [new_network(rng, [3, 8, len(rewards)], 0.1) for _ in range(2)]
    players = duel.seat(game, networks[0], networks[1] if sampler else None)
    for _ in range(4):
        players, reward = duel.play(game, players, duel.luck(rng))
    return jax.device_get(players), float(reward)


def test_rows_are_dealt_by_class_and_weight():
    labels, weights = np.array([0, 1, 1, 0]), np.array([1.0, 3.0, 1.0, 1.0])
    game = new_game(np.zeros((4, 1), np.float32), labels, weights, payoffs(2))
    rows = game.deal(np.ones(100, int), (np.arange(100) + 0.5) / 100)
    assert np.bincount(rows).tolist() == [0, 75, 25]


@pytest.mark.parametrize("head", ["linear", "logistic"])
@pytest.mark.parametrize(("miss_cost", "verdict"), [(1, 0), (9, 1)])
def test_a_dear_miss_makes_the_agent_flag_a_doubtful_flow(head, miss_cost, verdict):
    labels = [0, 0, 0, 1]  # they look the same, and one in four is an attack
    players, _ = play(replace(RULES, head=head), [0] * 4, labels, payoffs(2, miss_cost), False)
    assert forward(players.agent.learner.online, SIGNS[0]).argmax() == verdict


@pytest.mark.parametrize(
    "changes",
    [{}, {"credit": "seen", "gamma": 0.5, "double": True, "prioritised": True}],
    ids=["paid for the flow dealt", "paid as in the thesis"],
)
def test_the_sample_agent_deals_what_the_agent_gets_wrong(changes):
    duel = replace(RULES, **changes)  # classes 1 and 2 look the same, and class 0 is plain
    players, _ = play(duel, [0, 1, 1], [0, 1, 2], payoffs(3), True)
    dealt = np.bincount(players.sampler.replay.items.action) / duel.replay
    assert dealt[0] < 0.15  # exploring alone deals it 10% of the time
    assert forward(players.agent.learner.online, SIGNS[0]).argmax() == 0
