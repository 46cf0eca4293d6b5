import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qwarden.rl.ablation import ENVIRONMENTAL, SWITCHES, VARIANTS, Ablation, Run
from qwarden.rl.ppo import (
    ActorCritic,
    Details,
    Ppo,
    Rollout,
    initialised,
    new_actor_critic,
    targets_of,
    value_loss,
)

TWO_STEPS = Rollout(
    *(None, None, None),
    values=jnp.array([1.0, 2.0]),
    rewards=jnp.array([4.0, -8.0]),
    next_values=jnp.array([2.0, 0.0]),
    goes_on=jnp.array([True, False]),
)


@pytest.mark.parametrize(
    ("changes", "advantages"),
    [
        ({}, [1 - 0.25 * 3, -3]),
        ({"gae": False}, [1 - 0.5 * 3, -3]),
        ({"reward_clip": False}, [4 - 0.25 * 10, -10]),
        ({"reward_scale": 2.0}, [2 - 0.25 * 4, -4]),
    ],
)
def test_advantages(changes, advantages):
    targets = targets_of(TWO_STEPS, Details(gamma=0.5, gae_lambda=0.5, **changes))
    assert targets.advantages.tolist() == advantages
    assert targets.returns.tolist() == [advantages[0] + 1, advantages[1] + 2]


def test_a_critic_gains_nothing_by_moving_past_the_clip():
    losses = value_loss(jnp.array([0.5, 1.0, 3.0, -2.0]), 0.0, 3.0, clip=1.0)
    assert losses.tolist() == [6.25, 4.0, 4.0, 25.0]


def test_initialisations():
    rng = np.random.default_rng(0)
    tall, wide = initialised(rng, [(8, 4), (4, 6)], 0.5, orthogonal=True)
    np.testing.assert_allclose(tall.weight.T @ tall.weight, 2 * np.eye(4), atol=1e-5)
    np.testing.assert_allclose(wide.weight @ wide.weight.T, 0.25 * np.eye(4), atol=1e-5)
    (xavier,) = initialised(rng, [(100, 50)], 0.5, orthogonal=False)
    assert np.abs(xavier.weight).max() == pytest.approx(0.2, abs=1e-3)


def test_each_epoch_learns_from_every_step_once():
    shuffles = Ppo(4, 2, epochs=3, minibatches=2).shuffles(np.random.default_rng(0))
    assert shuffles.shape == (6, 4)
    assert (np.sort(shuffles.reshape(3, 8)) == np.arange(8)).all()


def test_every_switch_of_the_update_changes_it():
    rng, ppo = np.random.default_rng(0), Ppo(8, 4, epochs=4, minibatches=2)
    numbers = rng.normal(size=(3, 8, 4)).astype(np.float32) * 3
    states, actions = rng.normal(size=(8, 4, 3)), rng.integers(2, size=(8, 4))
    rollout = Rollout(
        states, actions, np.full((8, 4), np.log(0.5)), *numbers, np.ones((8, 4), bool)
    )
    start, shuffles = (
        ppo.start(new_actor_critic(rng, (3, 8), 2, orthogonal=True)),
        ppo.shuffles(rng),
    )

    @jax.jit
    def learnt(details):
        progress, _ = ppo.update(
            ActorCritic.evaluate, start, jax.device_put(rollout), details, shuffles, 0.5
        )
        return jnp.hstack([part.ravel() for part in jax.tree.leaves(progress.params)])

    details = Details(learning_rate=0.05)
    idle = [
        name
        for name in SWITCHES
        if np.allclose(learnt(details._replace(**{name: False})), learnt(details), atol=1e-6)
    ]
    assert set(idle) == {"orthogonal", *ENVIRONMENTAL} - {"reward_clip"}


def test_an_ablation_trains_a_variant_once_and_tunes_on_other_seeds():
    calls = []

    def train(details, seed):
        calls.append((details, seed))
        return Run(seed - abs(details.learning_rate - 0.2), [0.0])

    ablation = Ablation(train, seeds=3, not_applicable=ENVIRONMENTAL)
    assert ablation.runs(VARIANTS["PPO-M"]).scores.shape == (3,)
    ablation.runs(VARIANTS["PPO-M-W"])
    assert [(details.value_clip, seed) for details, seed in calls] == [(False, n) for n in range(3)]
    assert ablation.best_rate([0.1, 0.2, 0.4]) == 0.2
    assert {seed for _, seed in calls[3:]} == {3}
