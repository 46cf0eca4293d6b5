"""A trained CNN in use, without JAX. A session's result is its own, to the last bit."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from qwarden.detectors.archive import Arrays
from qwarden.detectors.contract import Floats
from qwarden.detectors.dense import DenseNetwork
from qwarden.images.layout import RECORD, SIDE
from qwarden.images.sessions import Images
from qwarden.rl.convolution import ConvNet, Strip, convolve, pool
from qwarden.rl.layers import Dense, from_arrays, to_arrays

_BLOCK_PACKETS = 4096  # their activations stay in the processor's cache


class Lens(NamedTuple):
    """How headers become pixels: a pixel is (byte - centre) * gain."""

    masked: bool
    one_way: bool
    centre: Floats
    gain: Floats

    def images(self, sessions: np.ndarray) -> Images:
        return Images.of(sessions, masked=self.masked, one_way=self.one_way)


class Reading(NamedTuple):
    """Of each session: the means over its images, weighted by their packets."""

    logits: Floats  # [sessions, classes]
    embeddings: Floats  # the dense layer, and the mean row: it has what training taught to ignore


@dataclass(frozen=True, eq=False)
class Reader:
    lens: Lens
    network: ConvNet

    def __call__(self, sessions: np.ndarray) -> Reading:
        readings = [self._read(self.lens.images(block)) for block in _blocks(sessions)]
        return Reading(*map(np.concatenate, zip(*readings, strict=True)))

    def _read(self, images: Images) -> Reading:
        heights, (hidden, last) = images.heights, self.network.head
        pixels = (images.rows - self.lens.centre) * self.lens.gain
        strip = Strip(pixels, np.arange(len(heights)).repeat(heights), heights)
        features = convolve(self.network.convolutions, strip, apply_exactly)
        dense = apply_exactly(hidden, pool(features, strip, SIDE))
        logits = apply_exactly(last, np.maximum(dense, 0))
        row_sums = np.add.reduceat(pixels, heights.cumsum() - heights)
        embeddings = np.hstack([dense, row_sums / heights[:, None]], dtype=np.float32)

        firsts = np.flatnonzero(np.diff(images.sessions, prepend=-1))
        shares = (heights / np.bincount(images.sessions, heights)[images.sessions])[:, None]
        weighted = (part * shares.astype(np.float32) for part in (logits, embeddings))
        return Reading(*(np.add.reduceat(part, firsts) for part in weighted))

    def to_arrays(self) -> Arrays:
        lens = {name: np.atleast_1d(part) for name, part in self.lens._asdict().items()}
        convolutions, head = self.network
        return lens | to_arrays(convolutions, "convolutions") | to_arrays(head, "head")

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        masked, one_way = (bool(arrays[name].item()) for name in ("masked", "one_way"))
        centre, gain = (
            arrays[name].astype(np.float32).reshape(SIDE) for name in ("centre", "gain")
        )
        network = ConvNet(from_arrays(arrays, "convolutions"), from_arrays(arrays, "head"))
        return cls(Lens(masked, one_way, centre, gain), network)


def apply_exactly(layer: Dense, x: Floats) -> Floats:
    """One layer on [rows, inputs], whose result for a row does not depend on the others."""
    kernel = DenseNetwork((layer,), x.shape[1], len(layer.bias))
    return np.ascontiguousarray(kernel(np.ascontiguousarray(x, np.float32)).T)


def _blocks(sessions: np.ndarray) -> Iterator[np.ndarray]:
    packets = np.fromiter(map(len, sessions), np.int64, len(sessions)).cumsum() // RECORD
    starts = np.flatnonzero(np.diff(packets // _BLOCK_PACKETS, prepend=-1))
    return (sessions[start:end] for start, end in pairwise([*starts, len(sessions)]))
