import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from qwarden.rl.ddpg import Ddpg
from qwarden.rl.layers import new_network
from qwarden.rl.qlearning import Transition

RULE = Ddpg(optax.adam(1e-3), optax.adam(1e-2), target_rate=0.05)
STATES = np.eye(2, dtype=np.float32)


def start():
    rng = np.random.default_rng(0)
    return RULE.start(new_network(rng, (2, 16, 1), 0.1), new_network(rng, (3, 32, 32, 1)))


def two_steps(updates):
    """The first state pays best for the action 0.2, and leads to the last, which does for 0.7."""
    rng = np.random.default_rng(1)
    which, action = rng.integers(2, size=(updates, 64)), rng.random((updates, 64, 1), np.float32)
    reward = 1 - 4 * (action[..., 0] - np.array([0.2, 0.7])[which]) ** 2
    return Transition(STATES[which], action, reward, 0.5 * (which == 0), STATES[which * 0 + 1])


def test_finds_each_states_best_action_and_its_value():
    learner, _ = jax.lax.scan(RULE.update, start(), two_steps(1_500))
    actions = RULE.act(learner.actor.online, jnp.array(STATES))
    assert actions.ravel().tolist() == pytest.approx([0.2, 0.7], abs=0.08)
    values = RULE.value(learner.critic.online, STATES, actions)
    assert values.tolist() == pytest.approx([1 + 0.5 * 1, 1], abs=0.08)


def test_the_targets_follow_softly():
    before = start()
    after, _ = jax.jit(RULE.update)(before, jax.tree.map(lambda leaf: leaf[0], two_steps(1)))
    for old, new in zip(before, after, strict=True):
        moved = (new.online[-1].bias - old.online[-1].bias).item()
        assert abs(moved) > 0
        followed = (new.target[-1].bias - old.target[-1].bias).item()
        assert followed == pytest.approx(0.05 * moved, rel=1e-3)
