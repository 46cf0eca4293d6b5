"""The network for game screens: that of Mnih et al. 2016, which the PPO paper used on Atari."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from qwarden.rl.layers import Array, Network, forward
from qwarden.rl.ppo import initialised

_KERNELS = ((4, 16), (2, 32))  # stride and filters; a kernel's side is twice its stride
_HIDDEN = 256
SMALLEST_SIDE = 20


class ScreenNetwork(NamedTuple):
    trunk: Network
    actor: Network
    critic: Network

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        """Logits and values, for [batch, height, width, channels]."""
        *convolutions, dense = self.trunk
        for layer, (stride, _) in zip(convolutions, _KERNELS, strict=True):
            x = jax.nn.relu(forward((layer,), windows(x, stride)))
        x = jax.nn.relu(forward((dense,), x.reshape(len(x), -1)))
        return forward(self.actor, x), forward(self.critic, x)[..., 0]


def windows(x: Array, stride: int) -> Array:
    """Each position of a kernel as a vector: XLA's own convolution is slow in a loop on a CPU."""
    batch, rows, columns = len(x), x.shape[1] // stride, x.shape[2] // stride
    tiles = x[:, : rows * stride, : columns * stride].reshape(batch, rows, stride, columns, -1)
    tiles = tiles.swapaxes(2, 3).reshape(batch, rows, columns, -1)
    corners = tiles[:, :-1, :-1], tiles[:, :-1, 1:], tiles[:, 1:, :-1], tiles[:, 1:, 1:]
    return jnp.concatenate(corners, axis=-1)


def new_screen_network(
    rng: np.random.Generator, shape: tuple[int, ...], actions: int, *, orthogonal: bool
) -> ScreenNetwork:
    (height, width, channels), shapes = shape, []
    for stride, filters in _KERNELS:
        shapes.append(((2 * stride) ** 2 * channels, filters))
        height, width, channels = height // stride - 1, width // stride - 1, filters
    shapes.append((height * width * channels, _HIDDEN))
    return ScreenNetwork(
        initialised(rng, shapes, 2**0.5, orthogonal=orthogonal),
        initialised(rng, [(_HIDDEN, actions)], 0.01, orthogonal=orthogonal),
        initialised(rng, [(_HIDDEN, 1)], 1.0, orthogonal=orthogonal),
    )
