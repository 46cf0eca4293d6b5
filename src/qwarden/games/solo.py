"""Learning from dealt hands, in either game. Each `play` compiles to one loop over its hands."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax

from qwarden.games.duel import Player, bounded
from qwarden.games.flows import FlowGame
from qwarden.games.hands import Hands
from qwarden.games.sessions import SessionGame
from qwarden.rl.compiling import SMALL_STEPS
from qwarden.rl.descent import Params, Progress, stepped
from qwarden.rl.layers import Array, Network, forward, softmax
from qwarden.rl.policy_gradient import Reinforce, log_chances, sample_actions
from qwarden.rl.ppo import ActorCritic, Details, Ppo, Rollout
from qwarden.rl.qlearning import QLearning, Transition, epsilon_greedy
from qwarden.rl.replay import draw, new_replay, remember

Game = FlowGame | SessionGame
Look = Callable[[Any, Params, Array], Any]  # a game, weights and states, to the network's outputs


def flow_logits(game: FlowGame, network: Network, rows: Array) -> Array:
    return forward(network, game.features[rows])


def flow_logits_and_values(game: FlowGame, pair: ActorCritic, rows: Array) -> tuple[Array, Array]:
    return pair.evaluate(game.features[rows])


class Pace(NamedTuple):
    """The numbers that can change without a new compilation."""

    learning_rate: float  # Adam's step, which falls to zero along a cosine
    updates: float  # in the whole run
    gamma: float
    exploration: float  # epsilon for Q-learning; the weight of entropy for policy gradient

    def adam(self) -> optax.GradientTransformation:
        return optax.adam(
            lambda count: self.learning_rate * (1 + jnp.cos(jnp.pi * count / self.updates)) / 2
        )


@dataclass(frozen=True)
class QPlay:
    """Deep Q-learning (Yang 2021, Algorithm 2): judge a hand, remember it, and replay as much."""

    look: Look
    look_ahead: Look  # the same, for next states
    head: Literal["softmax", "logistic"]
    replay: int
    target_period: int

    @partial(jax.jit, static_argnums=0)
    def seat(self, game: Game, params: Params, pace: Pace) -> Player:
        state, value = jnp.zeros((), jnp.int32), jnp.zeros(())
        replay = new_replay(Transition(state, state, value, value, state), self.replay)
        return Player(self._rule(game, pace).start(params), replay)

    @partial(jax.jit, static_argnums=0, compiler_options=SMALL_STEPS)
    def play(
        self, game: Game, player: Player, pace: Pace, hands: Hands, study_luck: Array
    ) -> tuple[Player, jax.Array]:
        """Also gives the mean reward. `study_luck` is [hands, batch] of uniform numbers."""
        rule = self._rule(game, pace)

        def step(player: Player, given: tuple[Hands, Array]) -> tuple[Player, jax.Array]:
            states, following, goes_on, uniforms = (part.ravel() for part in given[0])
            q = rule.q_values(player.learner.online, (self.look, states))
            verdicts = epsilon_greedy(q, pace.exploration, uniforms)
            rewards = game.reward(states, verdicts)
            lived = Transition(states, verdicts, rewards, pace.gamma * goes_on, following)
            replay = remember(player.replay, lived)
            batch = draw(replay, given[1]).items
            batch = batch._replace(
                state=(self.look, batch.state), next_state=(self.look_ahead, batch.next_state)
            )
            return Player(rule.update(player.learner, batch)[0], replay), rewards.mean()

        player, rewards = jax.lax.scan(step, player, (hands, study_luck))
        return player, rewards.mean()

    def _rule(self, game: Game, pace: Pace) -> QLearning:
        def q_values(params: Params, seen: tuple[Look, Array]) -> Array:
            look, states = seen
            outputs, returns = look(game, params, states), game.payoffs / (1 - pace.gamma)
            if self.head == "softmax":
                return softmax(outputs)
            return bounded(outputs, returns.min(), returns.max())

        return QLearning(pace.adam(), q_values, target_period=self.target_period)


@dataclass(frozen=True)
class PolicyPlay:
    """REINFORCE: one update for each hand."""

    look: Look

    @partial(jax.jit, static_argnums=0)
    def seat(self, game: Game, params: Params, pace: Pace) -> Progress:
        return self._rule(game, pace).start(params)

    @partial(jax.jit, static_argnums=0, compiler_options=SMALL_STEPS)
    def play(
        self, game: Game, progress: Progress, pace: Pace, hands: Hands
    ) -> tuple[Progress, jax.Array]:
        """Also gives the mean reward."""
        rule = self._rule(game, pace)

        def step(progress: Progress, hand: Hands) -> tuple[Progress, jax.Array]:
            reward, discounts = partial(game.reward, hand.states), pace.gamma * hand.goes_on
            progress, rewards = rule.update(progress, hand.states, hand.uniforms, reward, discounts)
            return progress, rewards.mean()

        progress, rewards = jax.lax.scan(step, progress, hands)
        return progress, rewards.mean()

    def _rule(self, game: Game, pace: Pace) -> Reinforce:
        return Reinforce(pace.adam(), partial(self.look, game), pace.exploration)


@dataclass(frozen=True)
class SupervisedPlay:
    """The baseline: it is shown each state's class, and takes a step of cross-entropy."""

    look: Look

    @partial(jax.jit, static_argnums=0)
    def seat(self, game: Game, params: Params, pace: Pace) -> Progress:
        return Progress(params, pace.adam().init(params))

    @partial(jax.jit, static_argnums=0, compiler_options=SMALL_STEPS)
    def play(
        self, game: Game, progress: Progress, pace: Pace, hands: Hands
    ) -> tuple[Progress, jax.Array]:
        """Also gives the mean reward that its likeliest verdicts would have had."""

        def loss(params: Params, states: Array) -> tuple[jax.Array, jax.Array]:
            logits = self.look(game, params, states)
            rewards = game.reward(states, logits.argmax(axis=-1))
            return -log_chances(logits, game.labels[states]).mean(), rewards.mean()

        def step(progress: Progress, states: Array) -> tuple[Progress, jax.Array]:
            gradients, reward = jax.grad(loss, has_aux=True)(progress.params, states)
            return stepped(pace.adam(), progress, gradients), reward

        progress, rewards = jax.lax.scan(step, progress, hands.states)
        return progress, rewards.mean()


class PpoCurves(NamedTuple):
    """A value for each iteration."""

    rewards: Array  # the mean for a step, as the game paid it
    clip_fractions: Array


@dataclass(frozen=True)
class PpoPlay:
    """PPO: a hand is a rollout."""

    ppo: Ppo
    look: Look  # gives logits and values

    @partial(jax.jit, static_argnums=0, compiler_options=SMALL_STEPS)
    def play(
        self,
        game: Game,
        progress: Progress,
        details: Details,
        hands: Hands,
        shuffles: Array,
        left: Array,
    ) -> tuple[Progress, PpoCurves]:
        """`shuffles` and `left` are those of `Ppo.update`, for each hand."""
        evaluate = partial(self.look, game)

        def iterate(progress: Progress, given: Array) -> tuple[Progress, PpoCurves]:
            hand, shuffles, left = given
            seen = jnp.concatenate([hand.states, hand.following[-1:]])
            logits, values = evaluate(progress.params, seen)
            verdicts = sample_actions(logits[:-1], hand.uniforms)
            rollout = Rollout(
                states=hand.states,
                actions=verdicts,
                log_chances=log_chances(logits[:-1], verdicts),
                values=values[:-1],
                rewards=game.reward(hand.states, verdicts),
                next_values=values[1:] * hand.goes_on,
                goes_on=hand.goes_on,
            )
            progress, clipped = self.ppo.update(
                evaluate, progress, rollout, details, shuffles, left
            )
            return progress, PpoCurves(rollout.rewards.mean(), clipped)

        return jax.lax.scan(iterate, progress, (hands, shuffles, left))
