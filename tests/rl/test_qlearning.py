"""The update's arithmetic on paper, then learning in toy games whose answer is known."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from qwarden.rl.layers import forward, new_network
from qwarden.rl.qlearning import QLearning, Transition, epsilon_greedy, follow, td_error


def test_the_target_is_the_reward_plus_the_discounted_best():
    q, q_next = np.array([0.0, 0.5]), np.array([4.0, 2.0])
    assert td_error(q, 1, 1.0, 0.5, q_next, q_next) == 2.5
    assert td_error(q, 1, 1.0, 0.0, q_next, q_next) == 0.5


@pytest.mark.parametrize(("double", "error"), [(False, 4.0), (True, 2.0)])
def test_double_q_values_the_action_that_the_online_network_chose(double, error):
    rule = QLearning(optax.sgd(0.1), lambda table, states: table[states], double=double)
    learner = rule.start(np.array([[0.0, 1.0]]))._replace(target=jnp.array([[4.0, 2.0]]))
    first = np.zeros(1, int)
    batch = Transition(first, first, np.zeros(1), np.ones(1), first)
    assert jax.jit(rule.update)(learner, batch)[1].tolist() == [error]


def test_epsilon_is_spread_evenly_over_the_actions():
    uniforms = (np.arange(1000) + 0.5) / 1000
    actions = jax.jit(epsilon_greedy)(np.tile([0.0, 0.0, 1.0, 0.0], (1000, 1)), 0.2, uniforms)
    assert np.bincount(actions).tolist() == [50, 50, 850, 50]


def test_a_target_follows_at_its_rate():
    assert follow({"w": 0.0}, {"w": 8.0}, 0.25) == {"w": 2.0}


@pytest.mark.parametrize(("gamma", "first_move"), [(0.0, "block"), (0.9, "watch")])
def test_only_a_far_sighted_agent_watches_a_probe(gamma, first_move):
    """Blocking pays 1 at once. Watching twice pays nothing, and then blocking pays 5."""
    states = np.eye(3, dtype=np.float32)
    moves = [  # stage, action, reward, goes on, next stage
        (0, 0, 1, 0, 0), (0, 1, 0, 1, 1),
        (1, 0, 1, 0, 0), (1, 1, 0, 1, 2),
        (2, 0, 5, 0, 0), (2, 1, -5, 0, 0),
    ]  # fmt: skip
    stage, action, reward, goes_on, next_stage = np.array(moves).T
    batch = Transition(states[stage], action, reward, gamma * goes_on, states[next_stage])
    rule = QLearning(optax.adam(0.02), target_period=25)
    start = rule.start(new_network(np.random.default_rng(0), [3, 16, 2]))

    learner, _ = jax.lax.scan(lambda learner, _: rule.update(learner, batch), start, length=800)

    q = forward(jax.device_get(learner.online), states)[0]
    assert q == pytest.approx([1, gamma**2 * 5], abs=0.05)
    assert ["block", "watch"][q.argmax()] == first_move
