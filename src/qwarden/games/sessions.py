"""The session game (Yang 2021, chapter 4): a session is an episode, and its images are the states.

A state is an image's number. Its pixels are gathered only when a network looks at it.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from qwarden.games.hands import Hands, Shape, cut_into_hands
from qwarden.images.layout import SIDE
from qwarden.images.sessions import Images, places
from qwarden.rl.convolution import ConvNet, Strip, read_strip
from qwarden.rl.layers import Array

BLANK = -1  # an image with no rows, which follows an episode's last

_SIZE_STEP = 1 << 16  # games of about one size get one shape, and so share compiled code
_STRIP_STEP = 64
_ROOM_TO_SPARE = 1.15


class SessionGame(NamedTuple):
    rows: Array  # [packets, SIDE] of bytes
    tops: Array  # [images]: each one's first row
    heights: Array
    labels: Array
    centre: Array  # [SIDE]: a pixel is (byte - centre) * gain
    gain: Array
    payoffs: Array

    def strip(self, images: Array, capacity: int) -> Strip:
        """If these images have more than `capacity` rows, the tallest lose their last ones."""
        heights = self.heights[images]
        cropped = jnp.minimum(heights, jnp.arange(1, SIDE + 1)[:, None])
        heights = jnp.minimum(heights, (cropped.sum(axis=1) <= capacity).sum())
        ends = jnp.cumsum(heights)
        owners = jnp.zeros(capacity, jnp.int32).at[ends].add(1, mode="drop").cumsum()
        rows = (self.tops[images] - ends + heights)[owners] + jnp.arange(capacity)
        return Strip((self.rows[rows] - self.centre) * self.gain, owners, heights)

    def reward(self, images: Array, verdicts: Array) -> Array:
        return self.payoffs[self.labels[images], verdicts]


def new_session_game(
    images: Images, labels: Array, centre: Array, gain: Array, rewards: Array
) -> SessionGame:
    """`labels` are the sessions'."""

    def padded(array: Array) -> Array:
        spare = _SIZE_STEP - len(array) % _SIZE_STEP
        return np.concatenate([array, np.zeros((spare, *array.shape[1:]), array.dtype)])

    heights = images.heights.astype(np.int32)
    tops = np.cumsum(heights, dtype=np.int32) - heights
    tables = images.rows, tops, heights, labels[images.sessions].astype(np.int32)
    game: SessionGame = jax.device_put(
        SessionGame._make([*map(padded, tables), centre, gain, rewards])
    )
    return game


class Dealer(NamedTuple):
    """The episodes, and the chance of each."""

    firsts: Array  # image numbers
    lengths: Array
    chances: Array

    @classmethod
    def of(cls, images: Images, labels: Array, weights: Array) -> Self:
        """Long sessions do not earn their class more images than its `weights` do."""
        ends = np.flatnonzero(images.is_last) + 1
        lengths = np.diff(ends, prepend=0)
        labels, weights = (array[images.sessions[ends - 1]] for array in (labels, weights))
        images_dealt = np.bincount(labels, weights * lengths)[labels].clip(1e-30)
        chances = weights * np.bincount(labels, weights)[labels] / images_dealt
        return cls(ends - lengths, lengths, chances / chances.sum())

    def deal(self, rng: np.random.Generator, shape: Shape) -> Hands:
        episodes = rng.choice(len(self.chances), int(np.prod(shape)) + 1, p=self.chances)
        lengths = self.lengths[episodes]
        place = places(lengths)
        states = (self.firsts[episodes].repeat(lengths) + place).astype(np.int32)
        hands = cut_into_hands(rng, states, place + 1 < lengths.repeat(lengths), shape)
        return hands._replace(following=np.where(hands.goes_on, hands.following, BLANK))

    def usual_heights(self, images: Images) -> tuple[float, float]:
        """The mean rows of a dealt image, and of the one that follows it."""
        chances = self.chances.repeat(self.lengths)
        following = np.roll(images.heights, -1) * ~images.is_last
        usual, usual_next = np.average([images.heights, following], axis=1, weights=chances)
        return float(usual), float(usual_next)


def strip_capacity(images: int, usual_height: float) -> int:
    """Rows enough for most batches of this many images."""
    rows = int(np.ceil(max(usual_height * _ROOM_TO_SPARE, 1) * images / _STRIP_STEP)) * _STRIP_STEP
    return min(rows, images * SIDE)


@dataclass(frozen=True)
class Glance:
    """A network's outputs for images of any leading shape."""

    usual_height: int

    def __call__(self, game: SessionGame, network: ConvNet, images: Array) -> Array:
        strip = game.strip(images.ravel(), strip_capacity(images.size, self.usual_height))
        return read_strip(network, strip).reshape(*images.shape, -1)

    def with_value(self, game: SessionGame, network: ConvNet, images: Array) -> tuple[Array, Array]:
        """For a network whose last output is the critic's."""
        outputs = self(game, network, images)
        return outputs[..., :-1], outputs[..., -1]
