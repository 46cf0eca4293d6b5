"""The flow game for one, with no labels: Double DQN on groups of flows (Saghrouchni et al. 2024).

A state is a group of flows, and an action a verdict on each. The group's value is the sum of its
flows' values under one shared network, so in use a flow's verdict never depends on its batch.
The agent may start from a prior opinion of each flow; its network then learns what to add to that.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from qwarden.games.duel import Player
from qwarden.rl.compiling import SMALL_STEPS, keep_compiled_code
from qwarden.rl.layers import Array, Network, forward
from qwarden.rl.qlearning import QLearning, Transition, epsilon_greedy
from qwarden.rl.replay import draw, new_replay, remember

keep_compiled_code()

_ROW_STEP = 1 << 15  # decks of about one size get one shape, and so share compiled code


class Deck(NamedTuple):
    features: Array  # [rows, features]
    prior: Array  # [rows, actions]: the log-odds that each action is the right one
    rewards: Array  # [rows, actions], from -1 to 1


def new_deck(features: Array, prior: Array, rewards: Array) -> Deck:
    spare = ((0, -len(features) % _ROW_STEP), (0, 0))
    parts = (np.pad(part.astype(np.float32), spare) for part in (features, prior, rewards))
    deck: Deck = jax.device_put(Deck(*parts))
    return deck


class Luck(NamedTuple):
    """An episode's chance, drawn beforehand."""

    groups: Array  # [steps + 1, group] of row numbers
    play: Array  # [steps, group]
    study: Array  # [steps, batch]


@dataclass(frozen=True)
class Solitaire:
    episodes: int  # over which the learning rate falls to zero
    steps: int = 256
    group: int = 32  # flows in a state
    batch: int = 8  # states in an update
    replay: int = 1024  # states
    gamma: float = 0.0
    epsilon: float = 0.5
    learning_rate: float = 3e-3
    weight_decay: float = 0.1  # draws the agent back to its prior where no reward says otherwise

    def luck(self, weights: Array, rng: np.random.Generator) -> Luck:
        """Rows are dealt in proportion to their weights."""
        shape = self.steps + 1, self.group
        return Luck(
            rng.choice(len(weights), shape, p=weights / weights.sum()).astype(np.int32),
            rng.random((self.steps, self.group), np.float32),
            rng.random((self.steps, self.batch), np.float32),
        )

    @partial(jax.jit, static_argnums=0)
    def seat(self, deck: Deck, network: Network) -> Player:
        rows, values = jnp.zeros(self.group, jnp.int32), jnp.zeros(self.group)
        example = Transition(rows, rows, values, values, rows)
        return Player(self._rule(deck).start(network), new_replay(example, self.replay))

    @partial(jax.jit, static_argnums=0, compiler_options=SMALL_STEPS)
    def play(self, deck: Deck, player: Player, luck: Luck) -> tuple[Player, jax.Array]:
        """One episode, learning at each step. Also gives the mean reward of a verdict."""
        rule, discounts = self._rule(deck), jnp.full(self.group, self.gamma)

        def step(player: Player, given: Array) -> tuple[Player, jax.Array]:
            rows, next_rows, play_luck, study_luck = given
            q = rule.q_values(player.learner.online, rows)
            verdicts = epsilon_greedy(q, self.epsilon, play_luck)
            lived = Transition(rows, verdicts, deck.rewards[rows, verdicts], discounts, next_rows)
            replay = remember(player.replay, jax.tree.map(lambda part: part[None], lived))
            by_flow = jax.tree.map(jnp.ravel, draw(replay, study_luck).items)
            return Player(rule.update(player.learner, by_flow)[0], replay), lived.reward.mean()

        turns = luck.groups[:-1], luck.groups[1:], luck.play, luck.study
        player, rewards = jax.lax.scan(step, player, turns)
        return player, rewards.mean()

    def _rule(self, deck: Deck) -> QLearning:
        def q_values(network: Network, rows: jax.Array) -> Array:
            """The expected return; the gradient passes by the squashing, as in cross-entropy."""
            odds = deck.prior[rows] + forward(network, deck.features[rows])
            return odds + jax.lax.stop_gradient(jnp.tanh(odds / 2) / (1 - self.gamma) - odds)

        rate = optax.cosine_decay_schedule(self.learning_rate, self.episodes * self.steps)
        return QLearning(optax.adamw(rate, weight_decay=self.weight_decay), q_values, double=True)
