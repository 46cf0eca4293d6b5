"""Minibatch gradient descent, and the two supervised losses that the agents' helpers need."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import optax

from qwarden.rl.compiling import SMALL_STEPS
from qwarden.rl.layers import Array, Network, forward

Params = Any

_OPTIMIZERS = {"adam": optax.adam, "rmsprop": optax.rmsprop}


class Progress(NamedTuple):
    params: Params
    optimizer: optax.OptState


def stepped(rule: optax.GradientTransformation, progress: Progress, gradients: Params) -> Progress:
    steps, optimizer = rule.update(gradients, progress.optimizer, progress.params)
    return Progress(optax.apply_updates(progress.params, steps), optimizer)


@dataclass(frozen=True)
class Descent:
    loss: Callable[..., jax.Array]  # (params, *batch) -> scalar
    learning_rate: float
    optimizer: str = "adam"

    @partial(jax.jit, static_argnums=0)
    def start(self, params: Params) -> Progress:
        return Progress(params, _OPTIMIZERS[self.optimizer](self.learning_rate).init(params))

    @partial(jax.jit, static_argnums=0, compiler_options=SMALL_STEPS)
    def descend(
        self, progress: Progress, *batches: Array, pace: Params = None
    ) -> tuple[Progress, jax.Array]:
        """A step on each of `batches`, which are [steps, batch, ...]. Also gives the mean loss.

        `pace` has the shape of the weights, and multiplies the learning rate of each.
        """
        rule = _OPTIMIZERS[self.optimizer](self.learning_rate)

        def step(progress: Progress, batch: tuple[Array, ...]) -> tuple[Progress, jax.Array]:
            loss, gradients = jax.value_and_grad(self.loss)(progress.params, *batch)
            steps, optimizer = rule.update(gradients, progress.optimizer)
            if pace is not None:
                steps = jax.tree.map(jax.numpy.multiply, steps, pace)
            return Progress(optax.apply_updates(progress.params, steps), optimizer), loss

        progress, losses = jax.lax.scan(step, progress, batches)
        return progress, losses.mean()


def reconstruction_loss(autoencoder: Network, x: Array) -> Array:
    return optax.squared_error(forward(autoencoder, x), x).sum(axis=-1).mean()


@dataclass(frozen=True)
class CrossEntropy:
    logits: Callable[[Params, Array], Array] = forward

    def __call__(self, params: Params, x: Array, labels: Array) -> Array:
        logits = self.logits(params, x)
        return optax.softmax_cross_entropy(logits, jax.nn.one_hot(labels, logits.shape[-1])).mean()
