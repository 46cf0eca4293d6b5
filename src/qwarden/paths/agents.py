"""The agents that learn when to check: presets over the shared learning rules."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from qwarden.errors import QwardenError
from qwarden.paths.document import suggestion
from qwarden.rl.ddpg import ActorCritic, Ddpg
from qwarden.rl.layers import Array, Dense, Network, forward, new_network
from qwarden.rl.qlearning import Learner, QLearning, Transition, epsilon_greedy
from qwarden.rl.recurrent import Recurrent, new_recurrent, read

GRU_UNITS, HIDDEN = 32, (48, 48)  # section 3.3


def outputs(network: Recurrent | Network, windows: Array) -> Array:
    """Either kind of network on windows of sightings, [batch, steps, width]."""
    if isinstance(network, Recurrent):
        return read(network, windows)
    return forward(network, windows.reshape(len(windows), -1))


@dataclass(frozen=True)
class DdpgAgent:
    """The paper's agent. Its action is a number between 0 and 1, and above 0.5 it checks."""

    discount: float = 0.99
    actor_rate: float = 1e-4
    critic_rate: float = 1e-3
    target_rate: float = 0.01
    noise: float = 0.3
    logit_penalty: float = 1e-4
    memory: int = 200_000
    batch: int = 32
    streams: int = 32  # simulations that run side by side
    updates: int = 10_000

    @property
    def _rule(self) -> Ddpg:
        actor, critic = optax.adam(self.actor_rate), optax.adam(self.critic_rate)
        return Ddpg(
            actor, critic, read, target_rate=self.target_rate, logit_penalty=self.logit_penalty
        )

    def start(self, rng: np.random.Generator, steps: int, width: int) -> ActorCritic:
        actor = new_recurrent(rng, width, GRU_UNITS, (*HIDDEN, 1), last_gain=0.1)
        critic = new_network(rng, (steps * width + 1, *HIDDEN, 1), last_gain=0.1)
        return self._rule.start(actor, critic)

    def explore(self, learner: ActorCritic, windows: jax.Array, uniforms: jax.Array) -> jax.Array:
        noise = self.noise * jax.scipy.special.ndtri(uniforms)
        return self._rule.act(learner.actor.online, windows)[:, 0] + noise > 0.5

    def update(self, learner: ActorCritic, batch: Transition) -> ActorCritic:
        checks = batch.action[:, None].astype(jnp.float32)
        return self._rule.update(learner, batch._replace(action=checks))[0]

    def decider(self, learner: ActorCritic) -> Any:
        """The target actor, which averages out the last updates' noise."""
        return learner.actor.target


@dataclass(frozen=True)
class DqnAgent:
    """Its defaults are those of the paper's baseline (section 4.2)."""

    discount: float = 0.9
    learning_rate: float = 0.01
    anneal: bool = False
    epsilon: float = 0.1
    double: bool = False
    target_period: int = 200
    memory: int = 2_000
    batch: int = 32
    streams: int = 32
    updates: int = 10_000

    @property
    def _rule(self) -> QLearning:
        rate = self.learning_rate
        schedule = optax.linear_schedule(rate, 0, self.updates) if self.anneal else rate
        return QLearning(optax.adam(schedule), outputs, self.double, self.target_period)

    def start(self, rng: np.random.Generator, steps: int, width: int) -> Learner:
        return self._rule.start(new_network(rng, (steps * width, *HIDDEN, 2), last_gain=0.1))

    def explore(self, learner: Learner, windows: jax.Array, uniforms: jax.Array) -> jax.Array:
        return epsilon_greedy(outputs(learner.online, windows), self.epsilon, uniforms) == 1

    def update(self, learner: Learner, batch: Transition) -> Learner:
        return self._rule.update(learner, batch)[0]

    def decider(self, learner: Learner) -> Any:
        """The network with one output: what a check is worth, less what waiting is."""
        *hidden, last = learner.online
        return (*hidden, Dense(jnp.diff(last.weight), jnp.diff(last.bias)))


Agent = DdpgAgent | DqnAgent


class Method(NamedTuple):
    agent: Agent
    reward: str  # a name in simulation.REWARDS


_OURS = DqnAgent(
    discount=0.95,
    learning_rate=3e-3,
    anneal=True,
    double=True,
    target_period=100,
    memory=200_000,
    batch=64,
)
METHODS = {
    "dqn": Method(DqnAgent(), "fixed"),
    "ddpg": Method(DdpgAgent(), "fixed"),
    "dynamic-ddpg": Method(DdpgAgent(), "dynamic"),
    "double-dqn": Method(_OURS, "regret"),
}


def method_named(name: str, updates: int | None = None) -> Method:
    if name not in METHODS:
        raise QwardenError(f"there is no method {name!r}{suggestion(name, METHODS)}")
    agent, reward = METHODS[name]
    if updates is not None and updates < 1:
        raise QwardenError(f"updates must be 1 or more, not {updates}")
    return Method(replace(agent, updates=updates or agent.updates), reward)
