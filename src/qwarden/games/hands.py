"""States dealt in advance. No verdict changes what comes next, so a hand is judged at once."""

from typing import NamedTuple

import jax
import numpy as np

from qwarden.games.flows import FlowGame
from qwarden.rl.layers import Array

Shape = tuple[int, int, int]  # hands, steps, lanes


class Hands(NamedTuple):
    """Each is [hands, steps, lanes]. Down a lane, one episode follows another."""

    states: Array
    following: Array  # the next state of the episode, where it goes on
    goes_on: Array
    uniforms: Array  # for choosing the action


def cut_into_hands(rng: np.random.Generator, states: Array, goes_on: Array, shape: Shape) -> Hands:
    """Share a stream of states, of which there must be one to spare, among the lanes."""
    hands, steps, lanes = shape

    def cut(stream: Array) -> Array:
        return stream[: hands * steps * lanes].reshape(lanes, hands, steps).transpose(1, 2, 0)

    return Hands(cut(states), cut(states[1:]), cut(goes_on), rng.random(shape, np.float32))


def deal_flows(rng: np.random.Generator, game: FlowGame, shape: Shape, episode: int) -> Hands:
    """Episodes of this many flows, whose classes come up as often as the game has them."""
    count = int(np.prod(shape)) + 1
    rows = np.asarray(_natural_rows(game, rng.random((2, count), np.float32)))
    return cut_into_hands(rng, rows, np.arange(1, count + 1) % episode > 0, shape)


@jax.jit
def _natural_rows(game: FlowGame, uniforms: Array) -> Array:
    return game.deal(game.natural_classes(uniforms[0]), uniforms[1])
