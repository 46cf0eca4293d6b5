"""Decision trees as flat arrays, scored by a kernel, whichever library grew them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qwarden.detectors.archive import Arrays
from qwarden.detectors.contract import Floats, require
from qwarden.detectors.dense import LANES, load_tile
from qwarden.jit import kernel


class Tree(NamedTuple):
    """Node 0 is the root. A row goes left when its feature is below the threshold."""

    feature: Any
    threshold: Any
    left: Any  # negative at a leaf
    right: Any
    value: Any  # [nodes, width]
    output: int = 0  # the first of the outputs that `value` is added to


def flatten(trees: Sequence[Tree]) -> Arrays:
    """Join the trees. A leaf leads to itself, so a walk takes a fixed number of steps."""
    roots = np.cumsum([0, *(len(tree.left) for tree in trees)])[:-1]
    children = [
        root + np.where(tree.left < 0, np.arange(len(tree.left)), [tree.left, tree.right]).T
        for root, tree in zip(roots, trees, strict=True)
    ]
    heads = [(root, _depth(tree), tree.output) for root, tree in zip(roots, trees, strict=True)]
    return {
        "heads": np.array(heads, np.uint32),
        "children": np.concatenate(children).astype(np.uint32),
        "feature": np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.uint32),
        "threshold": np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        "value": np.concatenate([tree.value for tree in trees]).astype(np.float32),
    }


def _depth(tree: Tree) -> int:
    depth, level = 0, np.zeros(1, np.int64)
    while len(level := level[tree.left[level] >= 0]):
        depth, level = depth + 1, np.append(tree.left[level], tree.right[level])
    return depth


class Trees:
    """The sum of the leaves that a row reaches: gives [outputs, rows]."""

    def __init__(self, arrays: Arrays, inputs: int, outputs: int) -> None:
        heads, children, feature = (
            arrays[name].astype(np.uint32) for name in ("heads", "children", "feature")
        )
        threshold, value = (arrays[name].astype(np.float32) for name in ("threshold", "value"))
        nodes, width = value.shape
        roots, depths, firsts = heads.astype(np.int64).T
        require(heads.ndim == 2 and children.shape == (nodes, 2), "shape of the trees")
        require(feature.shape == threshold.shape == (nodes,), "shape of the trees")
        require(max(roots.max(), depths.max(), children.max()) < nodes, "a branch leads nowhere")
        require(feature.max() < inputs and firsts.max() + width <= outputs, "width of the trees")
        self._arrays = heads, children.ravel(), feature, threshold, value
        self._outputs = outputs

    def __call__(self, x: Floats) -> Floats:
        out = np.zeros((self._outputs, len(x)), np.float32)
        tile = np.empty((x.shape[1], LANES), np.float32)
        _walk(x, *self._arrays, out, tile, np.empty(LANES, np.uint32))
        return out


@kernel
def _walk(
    x: Floats,
    heads: Any,
    children: Any,
    feature: Any,
    threshold: Floats,
    value: Floats,
    out: Floats,
    tile: Floats,
    nodes: Any,
) -> None:
    """Rows walk a tree side by side, so that none waits for another's memory."""
    for first in range(0, len(x), LANES):
        rows = load_tile(x, first, tile)
        for tree in range(len(heads)):
            root = heads[tree, 0]  # the first step is the same for every row, and so quicker
            asked, bar = feature[root], threshold[root]
            left, right = children[root + root], children[root + root + np.uint32(1)]
            for lane in range(rows):
                nodes[lane] = left + (right - left) * (tile[asked, lane] >= bar)
            for _ in range(1, heads[tree, 1]):
                for lane in range(rows):
                    node = nodes[lane]
                    goes_right = tile[feature[node], lane] >= threshold[node]
                    nodes[lane] = children[node + node + np.uint32(goes_right)]
            for column in range(value.shape[1]):
                sums = out[heads[tree, 2] + column, first:]
                for lane in range(rows):
                    sums[lane] += value[nodes[lane], column]
