"""PPO on any Gymnasium environment that has discrete actions."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import jax
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from qwarden.rl.descent import Progress
from qwarden.rl.layers import Array
from qwarden.rl.policy_gradient import log_chances, sample_actions
from qwarden.rl.ppo import ActorCritic, Details, Ppo, Rollout, new_actor_critic, remaining
from qwarden.rl.screens import SMALLEST_SIDE, ScreenNetwork, new_screen_network

Environment = gymnasium.Env[Any, Any]
Weights = ActorCritic | ScreenNetwork

LIFE_LOST = "life_lost"  # in a step's `info`: learn as if the episode had ended, but play on

_HIDDEN = (64, 64)
_LAST_EPISODES = 100


@dataclass(frozen=True)
class Agent:
    """How weights see an environment, and act in it."""

    space: spaces.Space[Any]
    first_action: int
    pixel_gain: float

    def __hash__(self) -> int:  # spaces have none, and compiled code is looked up by it
        return hash((self.space.shape, self.first_action, self.pixel_gain))

    @property
    def sees_screens(self) -> bool:
        shape = self.space.shape or ()
        return self.space.dtype == np.uint8 and len(shape) == 3 and min(shape[:2]) >= SMALLEST_SIDE

    def new_weights(self, rng: np.random.Generator, actions: int, *, orthogonal: bool) -> Weights:
        if self.sees_screens:
            return new_screen_network(rng, self.space.shape or (), actions, orthogonal=orthogonal)
        widths = (spaces.flatdim(self.space), *_HIDDEN)
        return new_actor_critic(rng, widths, actions, orthogonal=orthogonal)

    def state(self, observation: Any) -> Array:
        return observation if self.sees_screens else spaces.flatten(self.space, observation)

    def evaluate(self, weights: Weights, states: Array) -> tuple[Array, Array]:
        gain = self.pixel_gain if self.space.dtype == np.uint8 else 1.0
        return weights.evaluate(states.astype(np.float32) * gain)

    @partial(jax.jit, static_argnums=0)
    def choose(self, weights: Weights, states: Array, uniforms: Array) -> tuple[Array, ...]:
        """Actions, counted from 0, with their log-chances and the states' values."""
        logits, values = self.evaluate(weights, states)
        actions = sample_actions(logits, uniforms)
        return actions, log_chances(logits, actions), values

    @partial(jax.jit, static_argnums=(0, 1))
    def update(self, ppo: Ppo, *given: Any) -> tuple[Progress, jax.Array]:
        return ppo.update(self.evaluate, *given)


class Trained(NamedTuple):
    agent: Agent
    weights: Weights
    returns: list[float]  # of each finished episode, as the environment paid them
    clip_fractions: list[float]  # of each iteration

    @property
    def score(self) -> float:
        """The mean return of the last 100 episodes."""
        return float(np.mean(self.returns[-_LAST_EPISODES:] or np.nan))

    def act(self, observation: Any, rng: np.random.Generator) -> int:
        """An action drawn from the policy."""
        state, uniform = self.agent.state(observation)[None], rng.random(1, np.float32)
        actions, *_ = self.agent.choose(self.weights, state, uniform)
        return self.agent.first_action + int(actions.item())


def returns_of(
    environment: Environment,
    act: Callable[[Any, np.random.Generator], int],
    episodes: int,
    seed: int = 0,
) -> list[float]:
    """What a policy earns in fresh episodes, learning nothing."""
    rng, returns = np.random.default_rng(seed), []
    for _ in range(episodes):
        observation, _ = environment.reset(seed=int(rng.integers(2**31)))
        earned, ended, cut_off = 0.0, False, False
        while not (ended or cut_off):
            observation, reward, ended, cut_off, _ = environment.step(act(observation, rng))
            earned += float(reward)
        returns.append(earned)
    return returns


def train_ppo(
    make: str | Callable[[], Environment],
    steps: int,
    *,
    details: Details | None = None,
    ppo: Ppo | None = None,
    seed: int = 0,
) -> Trained:
    """Train on an environment, given its id or a function that makes one, for whole rollouts."""
    details, ppo, rng = details or Details(), ppo or Ppo(), np.random.default_rng(seed)
    factory = partial(gymnasium.make, make) if isinstance(make, str) else make
    with closing(factory()) as example:
        actions, gain = example.action_space, 1 / 255 if details.normalised_observations else 1.0
        if not isinstance(actions, spaces.Discrete):
            raise ValueError(f"PPO needs discrete actions, and this environment has {actions}")
        agent = Agent(example.observation_space, int(actions.start), gain)

    progress = ppo.start(agent.new_weights(rng, int(actions.n), orthogonal=details.orthogonal))
    iterations, clip_fractions = max(-(-steps // ppo.rollout_steps), 1), []
    with closing(_Arena(factory, agent, ppo.lanes, rng)) as arena:
        for left in remaining(iterations):
            rollout = arena.roll_out(progress.params, ppo.horizon)
            progress, clipped = agent.update(
                ppo, progress, rollout, details, ppo.shuffles(rng), left
            )
            clip_fractions.append(float(clipped))
    return Trained(agent, jax.device_get(progress.params), arena.returns, clip_fractions)


class _Arena:
    """Copies of an environment, which play on from one rollout to the next."""

    def __init__(
        self, make: Callable[[], Environment], agent: Agent, lanes: int, rng: np.random.Generator
    ) -> None:
        def seen_as_states() -> Environment:
            return make() if agent.sees_screens else gymnasium.wrappers.FlattenObservation(make())

        self._games = SyncVectorEnv(
            [seen_as_states] * lanes, autoreset_mode=AutoresetMode.SAME_STEP
        )
        self._states: Array = self._games.reset(seed=int(rng.integers(2**31)))[0]
        self._agent, self._rng, self._earned = agent, rng, np.zeros(lanes)
        self.returns: list[float] = []

    def roll_out(self, weights: Weights, horizon: int) -> Rollout:
        steps = [self._step(weights) for _ in range(horizon)]
        rollout = Rollout(*map(np.stack, zip(*steps, strict=True)))
        later = np.vstack([rollout.values[1:], self._choose(weights, self._states)[2]])
        return rollout._replace(next_values=np.where(rollout.goes_on, later, rollout.next_values))

    def close(self) -> None:
        self._games.close()

    def _step(self, weights: Weights) -> Rollout:
        """Its `next_values` are right only where an episode ended."""
        states, (actions, chances, values) = self._states, self._choose(weights, self._states)
        self._states, rewards, ended, cut_off, info = self._games.step(
            actions + self._agent.first_action
        )
        self._earned += rewards
        self.returns += self._earned[ended | cut_off].tolist()
        self._earned[ended | cut_off] = 0

        last_values = np.zeros_like(values)
        if (cut_off := cut_off & ~ended).any():  # a time limit is no end to what a state is worth
            last_states = self._states.copy()
            last_states[cut_off] = np.stack(info["final_obs"][cut_off])
            last_values = self._choose(weights, last_states)[2] * cut_off
        goes_on = ~(ended | cut_off | info.get(LIFE_LOST, False))
        return Rollout(states, actions, chances, values, rewards, last_values, goes_on)

    def _choose(self, weights: Weights, states: Array) -> tuple[Array, ...]:
        uniforms = self._rng.random(len(states), np.float32)
        return tuple(map(np.asarray, self._agent.choose(weights, states, uniforms)))
