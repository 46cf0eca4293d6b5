import numpy as np
import pytest

from qwarden.games.solitaire import Solitaire, new_deck
from qwarden.rl.layers import forward, new_network

X = np.eye(2, dtype=np.float32)


def learnt_odds(prior, rewards, **rules):
    rng, rules = np.random.default_rng(0), Solitaire(2, learning_rate=0.02, **rules)
    deck = new_deck(X, np.array(prior), np.array(rewards))
    player = rules.seat(deck, new_network(rng, [2, 16, 2], last_gain=0))
    for _ in range(rules.episodes):
        player, _ = rules.play(deck, player, rules.luck(np.ones(2), rng))
    return np.array(prior) + forward(player.learner.online, X)


def test_rewards_overturn_a_wrong_prior_and_leave_a_right_one():
    expected = np.tanh(np.array([1.0, -1.0]) / 2)
    odds = learnt_odds([[3.0, -3.0], [1.0, -1.0]], [[-1, 1], expected])
    assert odds[0, 1] > 2 > -2 > odds[0, 0]
    assert odds[1] == pytest.approx([1, -1], abs=0.1)


def test_values_are_discounted_returns():
    odds = learnt_odds(np.zeros((2, 2)), [[0.5, -0.5]] * 2, gamma=0.2)
    # The best verdict is worth 0.5 / (1 - 0.2), and the other 1 less.
    assert np.tanh(odds[0] / 2) / 0.8 == pytest.approx([0.625, -0.375], abs=0.03)
