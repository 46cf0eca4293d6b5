"""What on-policy methods share, and the plainest of them: REINFORCE (Williams 1992).

Trajectories are [steps, lanes]. Actions are drawn from uniform numbers, as in `replay`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax

from qwarden.rl.descent import Params, Progress, stepped
from qwarden.rl.layers import Array, softmax


def sample_actions(logits: Array, uniforms: Array) -> Array:
    """
    >>> sample_actions(jnp.log(jnp.array([[0.25, 0.75]] * 2)), jnp.array([0.2, 0.3])).tolist()
    [0, 1]
    """
    return (softmax(logits)[..., :-1].cumsum(axis=-1) <= uniforms[..., None]).sum(axis=-1)


def log_chances(logits: Array, actions: Array) -> jax.Array:
    chosen = jnp.arange(logits.shape[-1]) == actions[..., None]
    return jnp.where(chosen, jax.nn.log_softmax(logits), 0).sum(axis=-1)


def entropy(logits: Array) -> jax.Array:
    logs = jax.nn.log_softmax(logits)
    return -(jnp.exp(logs) * logs).sum(axis=-1)


def discounted_sums(terms: Array, discounts: Array) -> jax.Array:
    """Each term, plus its discount times the sum after it.

    >>> discounted_sums(jnp.array([1.0, 2.0, 4.0]), jnp.array([0.5, 0.0, 0.5])).tolist()
    [2.0, 2.0, 4.0]
    """

    def add(later: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        total = step[0] + step[1] * later
        return total, total

    return jax.lax.scan(add, jnp.zeros_like(terms[0]), (terms, discounts), reverse=True)[1]


@dataclass(frozen=True)
class Reinforce:
    """The rule of learning. The baseline is the batch's mean return."""

    optimizer: optax.GradientTransformation
    logits: Callable[[Params, Any], Array]  # states -> [steps, lanes, actions]
    entropy_weight: float | jax.Array = 0.0

    def start(self, params: Params) -> Progress:
        return Progress(params, self.optimizer.init(params))

    def update(
        self,
        progress: Progress,
        states: Any,
        uniforms: Array,
        reward: Callable[[jax.Array], Array],
        discounts: Array,
    ) -> tuple[Progress, jax.Array]:
        """Act in states that no action changes, and learn from it in the same forward pass.

        `reward` pays for actions. Also gives the rewards.
        """

        def loss(params: Params) -> tuple[jax.Array, jax.Array]:
            logits = self.logits(params, states)
            actions = sample_actions(logits, uniforms)
            rewards = reward(actions)
            returns = discounted_sums(rewards, discounts)
            gain = log_chances(logits, actions) * (returns - returns.mean())
            return -(gain + self.entropy_weight * entropy(logits)).mean(), rewards

        gradients, rewards = jax.grad(loss, has_aux=True)(progress.params)
        return stepped(self.optimizer, progress, gradients), rewards
