"""Proximal policy optimisation (Schulman et al. 2017), with a switch for each of its details."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from qwarden.rl.descent import Params, Progress
from qwarden.rl.layers import Array, Dense, Network, forward
from qwarden.rl.policy_gradient import discounted_sums, entropy, log_chances

_ADAM = optax.scale_by_adam(eps=1e-5)
_LONGEST_GRADIENT = 0.5


class Details(NamedTuple):
    """Yang 2021, Tables 3.2 and 3.3. They are data to compiled code, so all variants share it."""

    learning_rate: float = 2.5e-4
    gamma: float = 0.99
    gae_lambda: float = 0.95
    clip: float = 0.1  # falls to zero over the run
    value_weight: float = 1.0
    entropy_weight: float = 0.01
    reward_scale: float = 1.0

    clipped_objective: bool = True
    value_clip: bool = True
    gradient_clip: bool = True
    orthogonal: bool = True  # else Xavier's initialisation
    normalised_advantage: bool = True
    annealing: bool = True  # of the learning rate
    gae: bool = True  # else the return, less the value
    entropy: bool = True

    reward_clip: bool = True  # keep only a reward's sign
    normalised_observations: bool = True  # where they are pixels
    # The rest are Atari's.
    noop_reset: bool = True
    max_and_skip: bool = True
    episodic_life: bool = True
    fire_reset: bool = True
    stack_frames: bool = True
    resize_frames: bool = True


class Rollout(NamedTuple):
    """Each is [steps, lanes]."""

    states: Any
    actions: Array
    log_chances: Array
    values: Array
    rewards: Array  # as the environment paid them
    next_values: Array  # 0 after a terminal state
    goes_on: Array  # the next step is of the same episode


class Targets(NamedTuple):
    advantages: Array
    returns: Array


def targets_of(rollout: Rollout, details: Details) -> Targets:
    """Generalised advantage estimation (Schulman et al. 2016), which is plain with λ = 1."""
    rewards = jnp.where(details.reward_clip, jnp.sign(rollout.rewards), rollout.rewards)
    errors = details.reward_scale * rewards + details.gamma * rollout.next_values - rollout.values
    decay = details.gamma * jnp.where(details.gae, details.gae_lambda, 1)
    advantages = discounted_sums(errors, decay * rollout.goes_on)
    return Targets(advantages, advantages + rollout.values)


def remaining(iterations: int) -> Array:
    """The share of the run that is left at each iteration: the thesis's alpha."""
    return np.linspace(1, 0, iterations, endpoint=False, dtype=np.float32)


def surrogate(ratios: Array, advantages: Array, clip: Array) -> jax.Array:
    """
    >>> surrogate(jnp.array([2.0, 2.0]), jnp.array([1.0, -1.0]), clip=0.5).tolist()
    [1.5, -2.0]
    """
    return jnp.minimum(ratios * advantages, ratios.clip(1 - clip, 1 + clip) * advantages)


def value_loss(values: Array, old_values: Array, returns: Array, clip: Array) -> jax.Array:
    held = old_values + (values - old_values).clip(-clip, clip)
    return jnp.maximum(jnp.square(values - returns), jnp.square(held - returns))


@dataclass(frozen=True)
class Ppo:
    """The rule of learning, and the sizes that compiled code depends on."""

    horizon: int = 128
    lanes: int = 8
    epochs: int = 3
    minibatches: int = 4  # in an epoch

    @property
    def rollout_steps(self) -> int:
        return self.horizon * self.lanes

    def start(self, params: Params) -> Progress:
        return Progress(params, _ADAM.init(params))

    def shuffles(self, rng: np.random.Generator, *shape: int) -> Array:
        """[*shape, updates, minibatch]: which steps of a rollout each update learns from."""
        steps = np.arange(self.rollout_steps, dtype=np.int32)
        orders = rng.permuted(np.broadcast_to(steps, (*shape, self.epochs, len(steps))), axis=-1)
        used = len(steps) - len(steps) % self.minibatches
        return orders[..., :used].reshape(*shape, self.epochs * self.minibatches, -1)

    def update(
        self,
        evaluate: Callable[[Params, Any], tuple[Array, Array]],
        progress: Progress,
        rollout: Rollout,
        details: Details,
        shuffles: Array,
        left: Array,
    ) -> tuple[Progress, jax.Array]:
        """Learn from a rollout. Also gives the share of its ratios that left the clip range.

        `evaluate` gives the logits and values of states; `left` is this iteration's `remaining`.
        """
        steps = jax.tree.map(
            lambda part: part.reshape(-1, *part.shape[2:]), (rollout, targets_of(rollout, details))
        )
        clip = details.clip * left
        rate = details.learning_rate * jnp.where(details.annealing, left, 1)

        def loss(params: Params, lived: Rollout, targets: Targets) -> tuple[jax.Array, jax.Array]:
            return _loss(*evaluate(params, lived.states), lived, targets, details, clip)

        def learn(progress: Progress, chosen: jax.Array) -> tuple[Progress, jax.Array]:
            batch = jax.tree.map(lambda part: part[chosen], steps)
            gradients, clipped = jax.grad(loss, has_aux=True)(progress.params, *batch)
            longest = _limit(details.gradient_clip, _LONGEST_GRADIENT)
            gradients = optax.tree.scale(
                jnp.minimum(1, longest / optax.tree.norm(gradients)), gradients
            )
            direction, optimizer = _ADAM.update(gradients, progress.optimizer)
            params = optax.tree.add_scale(progress.params, -rate, direction)
            return Progress(params, optimizer), clipped

        progress, clipped = jax.lax.scan(learn, progress, shuffles)
        return progress, clipped.mean()


def _loss(
    logits: Array, values: Array, lived: Rollout, targets: Targets, details: Details, clip: Array
) -> tuple[jax.Array, jax.Array]:
    advantages, returns = targets
    normalised = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    advantages = jnp.where(details.normalised_advantage, normalised, advantages)
    # An unclipped policy can run away, and an infinite ratio would end the run.
    ratios = jnp.exp(jnp.minimum(log_chances(logits, lived.actions) - lived.log_chances, 20))
    gain = (
        surrogate(ratios, advantages, _limit(details.clipped_objective, clip))
        - details.value_weight
        * value_loss(values, lived.values, returns, _limit(details.value_clip, clip))
        + details.entropy * details.entropy_weight * entropy(logits)
    )
    return -gain.mean(), (jnp.abs(ratios - 1) > clip).mean()


def _limit(is_on: bool, limit: Array) -> jax.Array:
    """A limit that is switched off is out of reach."""
    return jnp.where(is_on, limit, 1e30)


class ActorCritic(NamedTuple):
    """Two dense networks that share nothing."""

    actor: Network
    critic: Network

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        return forward(self.actor, x), forward(self.critic, x)[..., 0]


def new_actor_critic(
    rng: np.random.Generator, widths: tuple[int, ...], actions: int, *, orthogonal: bool
) -> ActorCritic:
    """`widths` are those of the input and the hidden layers."""
    hidden = list(pairwise(widths))
    return ActorCritic(
        *(
            initialised(rng, [*hidden, (widths[-1], outputs)], gain, orthogonal=orthogonal)
            for outputs, gain in ((actions, 0.01), (1, 1.0))
        )
    )


def initialised(
    rng: np.random.Generator, shapes: list[tuple[int, int]], last_gain: float, *, orthogonal: bool
) -> Network:
    """Layers of these shapes: orthogonal (Saxe et al. 2014), else Xavier's, with no gain."""

    def weight(inputs: int, outputs: int, gain: float) -> Array:
        if not orthogonal:
            return rng.uniform(-1, 1, (inputs, outputs)) * (6 / (inputs + outputs)) ** 0.5
        q, r = np.linalg.qr(rng.normal(size=(max(inputs, outputs), min(inputs, outputs))))
        q *= gain * np.sign(r.diagonal())
        return q if inputs >= outputs else q.T

    gains = [2**0.5] * (len(shapes) - 1) + [last_gain]
    return tuple(
        Dense(weight(*shape, gain).astype(np.float32), np.zeros(shape[1], np.float32))
        for shape, gain in zip(shapes, gains, strict=True)
    )
