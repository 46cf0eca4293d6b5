"""The flow game (Yang 2021, chapter 5): a flow is dealt, the agent names its class, and is paid.

A state is a row number, so that replay holds four bytes where it would hold a feature vector.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from qwarden.rl.layers import Array

BENIGN = 0

_DECK = 1 << 17  # cards for each class; a row has as many as its weight earns
_ROW_STEP = 1 << 14  # tables of about one size get one shape, and so share compiled code


def payoffs(classes: int, miss_cost: float = 1.0, false_alarm_cost: float = 1.0) -> Array:
    """Rewards by [true class, verdict]: 1 when right, -1 for the wrong attack, else the cost.

    >>> payoffs(3, miss_cost=5, false_alarm_cost=2).tolist()
    [[1.0, -2.0, -2.0], [-5.0, 1.0, -1.0], [-5.0, -1.0, 1.0]]
    """
    rewards = np.full((classes, classes), -1, np.float32)
    rewards[:, BENIGN] = -miss_cost
    rewards[BENIGN, :] = -false_alarm_cost
    np.fill_diagonal(rewards, 1)
    return rewards


class FlowGame(NamedTuple):
    features: Array  # [rows, features]
    labels: Array  # [rows]
    decks: Array  # [classes, cards] of row numbers
    shares: Array  # [classes]: how common each class is in the data
    payoffs: Array

    def deal(self, classes: jax.Array, uniforms: jax.Array) -> Array:
        """A row of each of these classes."""
        return self.decks[classes, (uniforms * self.decks.shape[1]).astype(jnp.int32)]

    def natural_classes(self, uniforms: jax.Array) -> Array:
        """Classes as often as the data has them."""
        return (jnp.cumsum(self.shares)[:-1] <= uniforms[..., None]).sum(axis=-1)

    def reward(self, rows: jax.Array, verdicts: jax.Array) -> Array:
        return self.payoffs[self.labels[rows], verdicts]


def new_game(features: Array, labels: Array, weights: Array, rewards: Array) -> FlowGame:
    """Within its class, a row is dealt in proportion to its weight. Every class needs a row."""
    marks = (np.arange(_DECK) + 0.5) / _DECK
    decks = []
    for label in range(len(rewards)):
        rows = np.flatnonzero(labels == label)
        ends = np.cumsum(weights[rows], dtype=np.float64)
        decks.append(rows[np.searchsorted(ends, marks * ends[-1])])
    spare = -len(labels) % _ROW_STEP
    game: FlowGame = jax.device_put(
        FlowGame(
            features=np.pad(features, ((0, spare), (0, 0))),
            labels=np.pad(labels.astype(np.int32), (0, spare)),
            decks=np.array(decks, np.int32),
            shares=(np.bincount(labels, weights) / weights.sum()).astype(np.float32),
            payoffs=rewards,
        )
    )
    return game
