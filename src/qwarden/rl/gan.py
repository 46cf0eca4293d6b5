"""A conditional Wasserstein GAN with gradient penalty (Gulrajani et al. 2017), for rows in [0, 1].

Each side reads the class one-hot, so the first layer's rows for it are the class's embedding.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from qwarden.rl.compiling import SMALL_STEPS
from qwarden.rl.descent import Progress, stepped
from qwarden.rl.layers import Array, Network, forward, new_network

NOISE = 16
CRITIC_STEPS = 3  # for each step of the generator

_PENALTY = 10.0
_ADAM = optax.adam(1e-3, b1=0.5, b2=0.9)


class Gan(NamedTuple):
    generator: Progress
    critic: Progress


def new_gan(rng: np.random.Generator, typical_row: Array, classes: int, width: int) -> Gan:
    """The generator starts near `typical_row`, which spares it learning that most flags are 0."""
    *hidden, last = new_network(rng, [NOISE + classes, width, width, len(typical_row)], 0.3)
    shares = typical_row.clip(0.01, 0.99)
    generator = (*hidden, last._replace(bias=np.log(shares / (1 - shares))))
    critic = new_network(rng, [len(typical_row) + classes, width, width // 2, 1])
    return Gan(*(Progress(side, jax.jit(_ADAM.init)(side)) for side in (generator, critic)))


def generate(generator: Network, noise: Array, classes: Array) -> Array:
    """A row for each one-hot class."""
    return jax.nn.sigmoid(forward(generator, jnp.concatenate([noise, classes], axis=-1)))


def _worth(critic: Network, rows: Array, classes: Array) -> Array:
    return forward(critic, jnp.concatenate([rows, classes], axis=-1))[..., 0]


def critic_loss(
    critic: Network, real: Array, fake: Array, classes: Array, mix: Array
) -> tuple[Array, Array]:
    """Also gives the critic's estimate of the Wasserstein distance."""
    between = real + mix[:, None] * (fake - real)
    slopes = jax.grad(lambda rows: _worth(critic, rows, classes).sum())(between)
    steepness = jnp.sqrt(jnp.square(slopes).sum(axis=-1) + 1e-12)
    distance = _worth(critic, real, classes).mean() - _worth(critic, fake, classes).mean()
    return _PENALTY * jnp.square(steepness - 1).mean() - distance, distance


def generator_loss(generator: Network, critic: Network, noise: Array, classes: Array) -> Array:
    return -_worth(critic, generate(generator, noise, classes), classes).mean()


@partial(jax.jit, compiler_options=SMALL_STEPS)
def contest(gan: Gan, real: Array, classes: Array, noise: Array, mix: Array) -> tuple[Gan, Array]:
    """Train both sides on arrays of [steps, CRITIC_STEPS, batch, ...]. Also gives the distance."""

    def critic_step(gan: Gan, batch: tuple[Array, ...]) -> tuple[Gan, Array]:
        real, classes, noise, mix = batch
        fake = generate(gan.generator.params, noise, classes)
        gradients, distance = jax.grad(critic_loss, has_aux=True)(
            gan.critic.params, real, fake, classes, mix
        )
        return gan._replace(critic=stepped(_ADAM, gan.critic, gradients)), distance

    def step(gan: Gan, batches: tuple[Array, ...]) -> tuple[Gan, Array]:
        gan, distances = jax.lax.scan(critic_step, gan, batches)
        _, classes, noise, _ = batches
        gradients = jax.grad(generator_loss)(
            gan.generator.params, gan.critic.params, noise[0], classes[0]
        )
        return gan._replace(generator=stepped(_ADAM, gan.generator, gradients)), distances[-1]

    gan, distances = jax.lax.scan(step, gan, (real, classes, noise, mix))
    return gan, distances.mean()
