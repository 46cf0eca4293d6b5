"""Deep deterministic policy gradient (Lillicrap et al. 2016), for actions between 0 and 1."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from qwarden.rl.layers import Array, forward
from qwarden.rl.qlearning import Learner, Params, QLearning, Transition, follow


class ActorCritic(NamedTuple):
    actor: Learner
    critic: Learner


def dense_critic(critic: Params, states: Array, actions: Array) -> Array:
    """The value of each action, [batch, actions], in its state, which is flattened."""
    return forward(critic, jnp.hstack([states.reshape(len(states), -1), actions]))[:, 0]


@dataclass(frozen=True)
class Ddpg:
    """The rule of learning. It holds no state, so compiled code can close over it."""

    actor_optimizer: optax.GradientTransformation
    critic_optimizer: optax.GradientTransformation
    logits: Callable[[Params, Any], jax.Array] = forward  # the actor, before its sigmoid
    value: Callable[[Params, Any, jax.Array], jax.Array] = dense_critic
    target_rate: float = 0.01
    # A saturated sigmoid passes no gradient, and the actor would keep its first guess for good.
    logit_penalty: float = 0.0

    def start(self, actor: Params, critic: Params) -> ActorCritic:
        return ActorCritic(
            _start(self.actor_optimizer, actor), _start(self.critic_optimizer, critic)
        )

    def act(self, actor: Params, states: Any) -> jax.Array:
        return jax.nn.sigmoid(self.logits(actor, states))

    def update(self, learner: ActorCritic, batch: Transition) -> tuple[ActorCritic, jax.Array]:
        """One step for the critic, then one for the actor. Also gives each transition's error."""
        next_action = self.act(learner.actor.target, batch.next_state)
        future = self.value(learner.critic.target, batch.next_state, next_action)
        target = batch.reward + batch.discount * future

        def critic_loss(critic: Params) -> tuple[jax.Array, jax.Array]:
            errors = target - self.value(critic, batch.state, batch.action)
            return jnp.square(errors).mean(), errors

        gradients, errors = jax.grad(critic_loss, has_aux=True)(learner.critic.online)
        critic = self._descend(self.critic_optimizer, learner.critic, gradients)

        def actor_loss(actor: Params) -> jax.Array:
            logits = self.logits(actor, batch.state)
            value = self.value(critic.online, batch.state, jax.nn.sigmoid(logits))
            return self.logit_penalty * jnp.square(logits).mean() - value.mean()

        gradients = jax.grad(actor_loss)(learner.actor.online)
        actor = self._descend(self.actor_optimizer, learner.actor, gradients)
        return ActorCritic(actor, critic), errors

    def _descend(
        self, optimizer: optax.GradientTransformation, learner: Learner, gradients: Params
    ) -> Learner:
        steps, state = optimizer.update(gradients, learner.optimizer, learner.online)
        online = optax.apply_updates(learner.online, steps)
        target = follow(learner.target, online, self.target_rate)
        return Learner(online, target, state, learner.updates + 1)


def _start(optimizer: optax.GradientTransformation, params: Params) -> Learner:
    return QLearning(optimizer).start(params)
