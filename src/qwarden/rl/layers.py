"""Dense networks as plain arrays. One forward pass serves JAX in training and NumPy in use."""

from collections.abc import Mapping, Sequence
from itertools import count, pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np

Array = Any  # a NumPy or JAX array; this module imports no JAX


class Dense(NamedTuple):
    weight: Array  # [inputs, outputs]
    bias: Array  # [outputs]


Network = tuple[Dense, ...]


def new_network(rng: np.random.Generator, widths: Sequence[int], last_gain: float = 1.0) -> Network:
    """He-initialised layers from `widths[0]` inputs to `widths[-1]` outputs."""
    gains = [2**0.5] * (len(widths) - 2) + [last_gain]
    return tuple(
        Dense(
            rng.normal(0, gain / inputs**0.5, (inputs, outputs)).astype(np.float32),
            np.zeros(outputs, np.float32),
        )
        for gain, (inputs, outputs) in zip(gains, pairwise(widths), strict=True)
    )


def forward(network: Network, x: Array) -> Array:
    """ReLU between the layers and nothing after the last; `x` is [..., inputs].

    >>> double = Dense(np.array([[2.0]]), np.array([0.0]))
    >>> forward((double, double), np.array([[1.0], [-1.0]])).ravel().tolist()
    [4.0, 0.0]
    """
    *hidden, last = network
    for layer in hidden:
        x = x @ layer.weight + layer.bias
        x = x.__array_namespace__().maximum(x, 0)
    return x @ last.weight + last.bias


def softmax(logits: Array) -> Array:
    """Along the last axis."""
    odds = logits.__array_namespace__().exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def to_arrays(network: Network, name: str) -> dict[str, Array]:
    """The weights as named NumPy arrays, for a file."""
    return {
        f"{name}.{depth}.{part}": np.asarray(array)
        for depth, layer in enumerate(network)
        for part, array in layer._asdict().items()
    }


def from_arrays(arrays: Mapping[str, Array], name: str) -> Network:
    """The network that `to_arrays` took apart."""
    depths = takewhile(lambda depth: f"{name}.{depth}.weight" in arrays, count())
    return tuple(Dense(arrays[f"{name}.{d}.weight"], arrays[f"{name}.{d}.bias"]) for d in depths)
