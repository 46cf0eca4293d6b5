"""The one Q-learning update (Mnih et al. 2015), with Double Q (van Hasselt et al. 2016)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from qwarden.rl.layers import forward

Params = Any  # any pytree of arrays


class Transition(NamedTuple):
    state: Any
    action: jax.Array
    reward: jax.Array
    discount: jax.Array  # gamma, or 0 where the episode ended
    next_state: Any


class Learner(NamedTuple):
    online: Params
    target: Params
    optimizer: optax.OptState
    updates: jax.Array


def td_error(
    q: jax.Array,
    action: jax.Array,
    reward: jax.Array,
    discount: jax.Array,
    q_next: jax.Array,
    q_chooser: jax.Array,
) -> jax.Array:
    """One transition's error. `q_chooser` picks the next action, and `q_next` values it."""
    actions = jnp.arange(len(q))  # masks, because the gradient of an index is a slow scatter
    future = jnp.where(actions == q_chooser.argmax(), q_next, 0).sum()
    target = jax.lax.stop_gradient(reward + discount * future)
    return target - jnp.where(actions == action, q, 0).sum()


def epsilon_greedy(q: jax.Array, epsilon: float | jax.Array, uniform: jax.Array) -> jax.Array:
    """The best action, or with chance `epsilon` any. `q` is [..., actions], `uniform` [...]."""
    actions = q.shape[-1]
    any_action = (uniform / jnp.maximum(epsilon, 1e-9) * actions).astype(jnp.int32)
    return jnp.where(uniform < epsilon, jnp.minimum(any_action, actions - 1), q.argmax(axis=-1))


def follow(target: Params, online: Params, rate: float | jax.Array) -> Params:
    """Move a target network toward the online one: a small rate is a soft update, 1 a copy."""
    return jax.tree.map(lambda old, new: (1 - rate) * old + rate * new, target, online)


@dataclass(frozen=True)
class QLearning:
    """The rule of learning. It holds no state, so compiled code can close over it."""

    optimizer: optax.GradientTransformation
    q_values: Callable[[Params, Any], jax.Array] = forward  # states -> [batch, actions]
    double: bool = False
    target_period: int = 100  # updates between moves of the target network
    target_rate: float = 1.0
    loss: Callable[[jax.Array], jax.Array] = jnp.square

    def start(self, params: Params) -> Learner:
        online, target = (jax.tree.map(jnp.array, params) for _ in range(2))
        return Learner(online, target, self.optimizer.init(online), jnp.zeros((), jnp.int32))

    def update(
        self, learner: Learner, batch: Transition, weights: jax.Array | float = 1.0
    ) -> tuple[Learner, jax.Array]:
        """One gradient step on a batch. Also gives each transition's error, for its priority."""
        q_next = self.q_values(learner.target, batch.next_state)
        q_chooser = self.q_values(learner.online, batch.next_state) if self.double else q_next

        def mean_loss(online: Params) -> tuple[jax.Array, jax.Array]:
            q = self.q_values(online, batch.state)
            errors = jax.vmap(td_error)(
                q, batch.action, batch.reward, batch.discount, q_next, q_chooser
            )
            return (weights * self.loss(errors)).mean(), errors

        gradients, errors = jax.grad(mean_loss, has_aux=True)(learner.online)
        steps, optimizer = self.optimizer.update(gradients, learner.optimizer, learner.online)
        online = optax.apply_updates(learner.online, steps)
        updates = learner.updates + 1
        rate = self.target_rate * (updates % self.target_period == 0)
        return Learner(online, follow(learner.target, online, rate), optimizer, updates), errors
