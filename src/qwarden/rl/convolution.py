"""Convolutions over images that are mostly blank, as matrix products.

A batch is a strip: the rows that its images really have, one image after another. Blank rows cost
nothing, and the result is that of a padded image whose blank rows are held at zero.

A kernel is three rows high, and moves down a row at a time and across by its own width. One as
wide as the image makes a 1D-CNN. Like `layers`, this serves JAX and NumPy, and imports no JAX.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from qwarden.rl.layers import Array, Dense, Network, forward, new_network

KERNEL_HEIGHT = 3

Apply = Callable[[Dense, Array], Array]  # a layer, on [rows, inputs]


class Strip(NamedTuple):
    pixels: Array  # [rows, width]
    owners: Array  # [rows]: the image of each, in order; spare rows have the number of images
    heights: Array  # [images]


class ConvNet(NamedTuple):
    convolutions: Network  # each weight is [kernel height * kernel width * channels, filters]
    head: Network  # reads the highest and the average of each feature, over an image's rows


def layer_shapes(
    width: int, kernels: Sequence[tuple[int, int]], hidden: int
) -> list[tuple[int, int]]:
    """Of the convolutions, whose `kernels` are (width, filters), and of the hidden layer.

    >>> layer_shapes(54, [(3, 8), (3, 16)], hidden=64)
    [(9, 8), (72, 16), (192, 64)]
    """
    shapes, channels = [], 1
    for span, filters in kernels:
        shapes.append((KERNEL_HEIGHT * span * channels, filters))
        width, channels = width // span, filters
    return [*shapes, (2 * width * channels, hidden)]


def new_convnet(
    rng: np.random.Generator, shapes: Sequence[tuple[int, int]], outputs: int
) -> ConvNet:
    *convolutions, hidden = shapes
    return ConvNet(
        tuple(new_network(rng, shape, last_gain=1.0)[0] for shape in convolutions),
        new_network(rng, (*hidden, outputs), last_gain=0.1),
    )


def _product(layer: Dense, x: Array) -> Array:
    return forward((layer,), x)


def convolve(convolutions: Network, strip: Strip, apply: Apply = _product) -> Array:
    """[rows, features]"""
    xp, rows = strip.pixels.__array_namespace__(), len(strip.pixels)
    joined = (strip.owners[1:] == strip.owners[:-1])[:, None, None]
    x = strip.pixels
    for layer in convolutions:
        x = x.reshape(rows, -1, len(layer.weight) // KERNEL_HEIGHT)
        above = xp.pad(x[:-1] * joined, ((1, 0), (0, 0), (0, 0)))
        below = xp.pad(x[1:] * joined, ((0, 1), (0, 0), (0, 0)))
        windows = xp.concatenate([above, x, below], axis=-1)
        x = xp.maximum(apply(layer, windows.reshape(-1, len(layer.weight))), 0)
    return x.reshape(rows, -1)


def pool(features: Array, strip: Strip, side: int) -> Array:
    """The highest of each feature, and its average over all `side` rows of an image."""
    highest: Array
    total: Array
    if isinstance(features, np.ndarray):
        starts = np.cumsum(strip.heights) - strip.heights
        highest, total = (how.reduceat(features, starts) for how in (np.maximum, np.add))
    else:
        import jax

        images = len(strip.heights)
        highest, total = (
            how(features, strip.owners, images, indices_are_sorted=True)
            for how in (jax.ops.segment_max, jax.ops.segment_sum)
        )
    xp = features.__array_namespace__()
    return xp.concatenate([xp.maximum(highest, 0), total / side], axis=-1)


def read_strip(network: ConvNet, strip: Strip) -> Array:
    """[images, outputs], for square images."""
    features = convolve(network.convolutions, strip)
    return forward(network.head, pool(features, strip, strip.pixels.shape[1]))
