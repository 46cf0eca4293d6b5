"""Dense layers in use, as a kernel.

A matrix library rounds a row differently according to its place in the batch. Here rows are the
lanes of a tile and each sum runs in one order, so a row's result is its own, to the last bit.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from qwarden.detectors.contract import Floats, require
from qwarden.jit import inlined, kernel
from qwarden.rl.layers import Dense, Network

LANES = 128


def packed(layer: Dense) -> Floats:
    """[outputs, inputs + 2]: the weights, a zero and the bias; an even number of outputs."""
    outputs = len(layer.bias)
    require(layer.weight.ndim == 2 and layer.weight.shape[1:] == layer.bias.shape, "layer shape")
    columns = np.column_stack([layer.weight.T, np.zeros(outputs), layer.bias])
    return np.ascontiguousarray(np.pad(columns, ((0, outputs % 2), (0, 0))), np.float32)


def workspace(width: int) -> tuple[Floats, Floats, Any]:
    """Two tiles and a list of live inputs, for layers up to this wide."""
    tiles = np.zeros((2, width + 2, LANES), np.float32)
    return tiles[0], tiles[1], np.empty(width + 4, np.uint32)


class DenseNetwork:
    """`rl.layers.forward`, transposed: gives [outputs, rows]."""

    def __init__(self, network: Network, inputs: int, outputs: int) -> None:
        self._layers = tuple(packed(layer) for layer in network)
        self._widths = [inputs, *(len(layer.bias) for layer in network)]
        shapes = [layer.weight.shape for layer in network]
        require(network and shapes == list(pairwise(self._widths)), "layers do not chain")
        require(self._widths[-1] == outputs, "number of outputs")

    def __call__(self, x: Floats) -> Floats:
        out = np.empty((self._widths[-1], len(x)), np.float32)
        _forward(x, self._layers, out, *workspace(max(self._widths)))
        return out


@kernel
def _forward(x: Floats, layers: Any, out: Floats, tile: Floats, spare: Floats, live: Any) -> None:
    for first in range(0, len(x), LANES):
        rows = load_tile(x, first, tile)
        for depth in range(len(layers)):
            apply_layer(layers[depth], tile, spare, live)
            floor = np.float32(0 if depth < len(layers) - 1 else -np.inf)
            for unit in range(len(layers[depth])):
                for lane in range(LANES):
                    tile[unit, lane] = max(spare[unit, lane], floor)
        for unit in range(len(out)):
            results = out[unit, first:]
            for lane in range(rows):
                results[lane] = tile[unit, lane]


@inlined
def load_tile(x: Floats, first: int, tile: Floats) -> int:
    """Turn the rows from `first` on into lanes, and give their number."""
    block = x[first : first + LANES]
    for feature in range(x.shape[1]):
        for lane in range(len(block)):
            tile[feature, lane] = block[lane, feature]
    return len(block)


@inlined
def apply_layer(layer: Floats, tile: Floats, out: Floats, live: Any) -> None:
    """Inputs that are zero in every lane, as most one-hot flags are, cost nothing."""
    inputs, count = layer.shape[1] - 2, 0
    for feature in range(inputs):
        used = False
        for lane in range(LANES):
            used |= tile[feature, lane] != 0
        live[count] = feature
        count += used
    for lane in range(LANES):
        tile[inputs, lane] = 0
    for padding in range(3):
        live[count + padding] = inputs

    for pair in range(len(layer) // 2):
        u, v = layer[2 * pair], layer[2 * pair + 1]
        y, z = out[2 * pair], out[2 * pair + 1]
        for lane in range(LANES):
            y[lane], z[lane] = u[-1], v[-1]
        for at in range(0, count, 4):
            i, j, k, m = live[at], live[at + 1], live[at + 2], live[at + 3]
            ui, uj, uk, um, vi, vj, vk, vm = u[i], u[j], u[k], u[m], v[i], v[j], v[k], v[m]
            for lane in range(LANES):
                a, b, c, d = tile[i, lane], tile[j, lane], tile[k, lane], tile[m, lane]
                y[lane] = y[lane] + ui * a + uj * b + uk * c + um * d
                z[lane] = z[lane] + vi * a + vj * b + vk * c + vm * d
