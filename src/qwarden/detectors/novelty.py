"""How unlike benign traffic a row is: its surprise under a mixture of axis-aligned Gaussians.

Plain distance to benign rows treats all features alike everywhere. A mixture knows that one kind
of traffic never varies in a feature where another varies freely, and so notices far more.
"""

from typing import Any, NamedTuple

import numpy as np

from qwarden.detectors.archive import Arrays
from qwarden.detectors.contract import Codes, Floats, require
from qwarden.detectors.dense import LANES, apply_layer, load_tile, packed, workspace
from qwarden.jit import kernel
from qwarden.rl.layers import Dense

_FEWEST_ROWS = 5  # distinct ones in a component, so that no mean is a row of the training data
_SEEDING_ROWS = 6000
_ROUNDS = 4  # of k-means, and as many again with each component's own variances


def fit_mixture(
    usual: Floats,
    ranges: Floats,
    components: int,
    rng: np.random.Generator,
    narrowest: float = 0.02,
) -> Arrays:
    """Fit by hard assignment. `usual` is shuffled; `ranges` are the features' in training.

    No standard deviation is less than `narrowest`, as a share of its feature's range.
    """
    spans = np.where(ranges > 0, ranges, 1)
    rows = np.array(list({row.tobytes(): row for row in usual}.values()))
    origin = np.median(rows, axis=0)  # most values then become zero, which the kernel skips
    x = (rows - origin) / spans
    powers = np.hstack([x, x * x])

    mean = _spread_out(x[:_SEEDING_ROWS], min(components, len(x) // _FEWEST_ROWS + 1), rng)
    variance, share = np.ones_like(mean), np.ones(len(mean))
    for turn in range(1, 2 * _ROUNDS + 1):
        layer = _as_layer(mean, variance, share)
        members = (powers @ layer.weight + layer.bias).argmin(axis=1)
        sizes = np.bincount(members)
        kept = np.flatnonzero(sizes >= min(_FEWEST_ROWS, sizes.max()))
        mean = np.array([x[members == component].mean(axis=0) for component in kept])
        variance, share = np.ones_like(mean), np.ones(len(mean))
        if turn >= _ROUNDS:
            own = np.array([x[members == component].var(axis=0) for component in kept])
            variance = own + x.var(axis=0) / sizes[kept, None] + narrowest**2
            share = sizes[kept] / len(x)
    mixture = {"origin": origin, "span": spans, "mean": mean, "variance": variance, "share": share}
    return {name: array.astype(np.float32) for name, array in mixture.items()}


def _spread_out(x: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The seeds of k-means++."""
    seeds, distances = [], np.full(len(x), 1e9)
    for _ in range(count):
        seeds.append(x[rng.choice(len(x), p=distances / distances.sum())])
        distances = np.minimum(distances, np.square(x - seeds[-1]).sum(axis=1) + 1e-12)
    return np.array(seeds)


def _as_layer(mean: Any, variance: Any, share: Any) -> Dense:
    """Each component's negative log-likelihood is linear in the features and their squares."""
    weight = np.hstack([-mean / variance, 0.5 / variance]).T
    bias = 0.5 * (mean**2 / variance + np.log(variance)).sum(axis=1) - np.log(share)
    return Dense(weight.astype(np.float32), bias.astype(np.float32))


class Placing(NamedTuple):
    """Each row under the component that suits it best."""

    component: Codes
    surprise: Floats  # its negative log-likelihood
    distance: Floats  # the part of that which is not the component's own rarity and breadth


class Novelty:
    def __init__(self, arrays: Arrays, inputs: int) -> None:
        origin, span, mean, variance, share = (
            arrays[name].astype(np.float32)
            for name in ("origin", "span", "mean", "variance", "share")
        )
        require(origin.shape == span.shape == (inputs,) and share.ndim == 1, "mixture shape")
        require(mean.shape == variance.shape == (len(share), inputs), "mixture shape")
        require(min(span.min(), variance.min(), share.min()) > 0, "mixture of no width")
        self._components, self._width = len(share), max(2 * inputs, len(share))
        self._arrays = origin, np.reciprocal(span), packed(_as_layer(mean, variance, share))
        self._at_centre = _as_layer(0 * mean, variance, share).bias

    def place(self, x: Floats) -> Placing:
        best, surprise = np.empty(len(x), np.int32), np.empty(len(x), np.float32)
        _surprise(x, *self._arrays, self._components, best, surprise, *workspace(self._width))
        return Placing(best, surprise, surprise - self._at_centre[best])


@kernel
def _surprise(
    x: Floats,
    origin: Floats,
    scale: Floats,
    layer: Floats,
    components: int,
    best: Codes,
    out: Floats,
    tile: Floats,
    surprises: Floats,
    live: Any,
) -> None:
    inputs = len(origin)
    for first in range(0, len(x), LANES):
        rows = load_tile(x, first, tile)
        for feature in range(inputs):
            values, squares = tile[feature], tile[inputs + feature]
            centre, factor = origin[feature], scale[feature]
            for lane in range(rows):
                values[lane] = (values[lane] - centre) * factor
                squares[lane] = values[lane] * values[lane]
        apply_layer(layer, tile, surprises, live)
        least, chosen = out[first : first + rows], best[first : first + rows]
        for lane in range(rows):
            least[lane], chosen[lane] = surprises[0, lane], 0
        for component in range(1, components):
            for lane in range(rows):
                is_less = surprises[component, lane] < least[lane]
                chosen[lane] = component if is_less else chosen[lane]
                least[lane] = min(least[lane], surprises[component, lane])
