"""The flow game for two (Yang 2021, Algorithm 4).

The agent names each flow. The sample agent picks the class of the next one, and is paid what the
agent loses, so it learns to deal what the agent gets wrong. An episode compiles to one loop.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from qwarden.games.flows import FlowGame
from qwarden.rl.compiling import SMALL_STEPS
from qwarden.rl.layers import Array, Network, forward, softmax
from qwarden.rl.qlearning import Learner, QLearning, Transition, epsilon_greedy
from qwarden.rl.replay import Replay, draw, new_replay, remember, reprioritise


class Player(NamedTuple):
    learner: Learner
    replay: Replay


class Players(NamedTuple):
    agent: Player
    sampler: Player | None


class Luck(NamedTuple):
    """An episode's uniform random numbers, drawn beforehand."""

    opening: Array  # [2, lanes]: the class and the row of the first flow
    play: Array  # [steps, 3, lanes]: the verdict, the next class and the next row
    study: Array  # [steps, 2, batch]: what each player replays


@dataclass(frozen=True)
class Duel:
    """The rules. Without a sample agent, classes come up as often as the data has them."""

    steps: int
    lanes: int  # flows in play at once
    batch: int
    replay: int
    gamma: float
    epsilon: float  # the sample agent's
    agent_epsilon: float
    learning_rate: float
    decay_steps: int  # updates over which the learning rate falls to zero; 0 keeps it
    target_period: int
    double: bool
    prioritised: bool
    head: Literal["softmax", "linear", "logistic"]
    # The thesis pays the sample agent for the flow that it saw, so its choice pays only through
    # gamma. "dealt" pays it for the flow that it chose.
    credit: Literal["seen", "dealt"]

    def luck(self, rng: np.random.Generator) -> Luck:
        shapes = (2, self.lanes), (self.steps, 3, self.lanes), (self.steps, 2, self.batch)
        return Luck(*(rng.random(shape, np.float32) for shape in shapes))

    @partial(jax.jit, static_argnums=0)
    def seat(self, game: FlowGame, agent: Network, sampler: Network | None) -> Players:
        row, value = jnp.zeros((), jnp.int32), jnp.zeros(())
        example = Transition(row, row, value, value, row)
        replay = new_replay(example, self.replay, prioritised=self.prioritised)
        start = self._rule(game, game.payoffs).start
        return Players(
            Player(start(agent), replay),
            None if sampler is None else Player(start(sampler), replay),
        )

    @partial(jax.jit, static_argnums=0, compiler_options=SMALL_STEPS)
    def play(self, game: FlowGame, players: Players, luck: Luck) -> tuple[Players, jax.Array]:
        """One episode, learning at each step. Also gives the agent's total reward, per lane."""
        naming, dealing = self._rule(game, game.payoffs), self._rule(game, -game.payoffs)

        def step(table: Array, given: Array) -> Array:
            (agent, sampler), last_rows, rows = table
            (verdict_luck, class_luck, row_luck), study_luck, discount = given
            discounts = jnp.full(self.lanes, discount)

            q = naming.q_values(agent.learner.online, rows)
            verdicts = epsilon_greedy(q, self.agent_epsilon, verdict_luck)
            rewards = game.reward(rows, verdicts)
            if sampler is None:
                classes = game.natural_classes(class_luck)
            else:
                q = dealing.q_values(sampler.learner.online, rows)
                classes = epsilon_greedy(q, self.epsilon, class_luck)
            next_rows = game.deal(classes, row_luck)

            lived = Transition(rows, verdicts, rewards, discounts, next_rows)
            agent = _learn(naming, agent, lived, study_luck[0])
            if sampler is not None:
                seen, dealt = (rows, next_rows) if self.credit == "seen" else (last_rows, rows)
                lived = Transition(seen, game.labels[dealt], -rewards, discounts, dealt)
                sampler = _learn(dealing, sampler, lived, study_luck[1])
            return (Players(agent, sampler), rows, next_rows), rewards.mean()

        first_rows = game.deal(game.natural_classes(luck.opening[0]), luck.opening[1])
        discounts = jnp.full(self.steps, self.gamma).at[-1].set(0)
        (players, _, _), rewards = jax.lax.scan(
            step, (players, first_rows, first_rows), (luck.play, luck.study, discounts)
        )
        return players, rewards.sum()

    def _rule(self, game: FlowGame, payoffs: Array) -> QLearning:
        def q_values(network: Network, rows: jax.Array) -> Array:
            outputs = forward(network, game.features[rows])
            if self.head == "logistic":
                returns = payoffs / (1 - self.gamma)
                return bounded(outputs, returns.min(), returns.max())
            return softmax(outputs) if self.head == "softmax" else outputs

        rate: optax.ScalarOrSchedule = self.learning_rate
        if self.decay_steps:
            rate = optax.cosine_decay_schedule(self.learning_rate, self.decay_steps)
        return QLearning(optax.adam(rate), q_values, self.double, self.target_period)


def _learn(rule: QLearning, player: Player, lived: Transition, uniforms: jax.Array) -> Player:
    replay = remember(player.replay, lived)
    batch, slots, weights = draw(replay, uniforms)
    learner, errors = rule.update(player.learner, batch, weights)
    return Player(learner, reprioritise(replay, slots, errors))


def bounded(logits: Array, lowest: Array, highest: Array) -> Array:
    """A sigmoid between the possible returns, which the gradient passes by as in cross-entropy."""
    q = lowest + (highest - lowest) * jax.nn.sigmoid(logits)
    return logits + jax.lax.stop_gradient(q - logits)
