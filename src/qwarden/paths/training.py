"""Training an agent on many streams of users at once, as one compiled loop."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from qwarden.paths import simulation
from qwarden.paths.agents import Agent
from qwarden.paths.behaviour import Behaviour, Tables
from qwarden.paths.policy import Policy
from qwarden.paths.runs import ONE_THREAD
from qwarden.paths.simulation import USERS, Payoff, State
from qwarden.rl.layers import Array
from qwarden.rl.qlearning import Transition
from qwarden.rl.replay import Replay, draw, new_replay, remember

WINDOW = 8  # sightings in a state
ROUND = 250  # updates between one report and the next
_REWARD_UNIT = 100.0  # values near 1 suit the networks
_USERS_A_ROUND = ROUND // 5  # enough that a stream seldom meets one twice


class Round(NamedTuple):
    policy: Policy
    updates: int  # so far
    steps: int


class _Progress(NamedTuple):
    learner: Any
    replay: Replay
    states: State
    windows: Array


def train(behaviour: Behaviour, agent: Agent, payoff: Payoff, seed: int) -> Iterator[Round]:
    """Give the policy after each round. Every stream takes one step for each update."""
    rng = np.random.default_rng([seed, 1])  # apart from the users that `play` draws
    tables, streams = jax.device_put(behaviour.tables), agent.streams
    blank = np.zeros((WINDOW, simulation.sighting_width(len(behaviour.events))), bool)
    example = Transition(blank, jnp.array(False), jnp.zeros(()), jnp.zeros(()), blank)
    states, windows = jax.tree.map(
        lambda leaf: np.stack([leaf] * streams), (simulation.start(behaviour.tables), blank)
    )
    learner = agent.start(rng, *blank.shape)
    progress = _Progress(learner, new_replay(example, agent.memory), states, windows)
    for updates in range(ROUND, agent.updates + ROUND, ROUND):
        luck = rng.random((streams, *simulation.luck_shape(_USERS_A_ROUND)), np.float32)
        uniforms = tuple(rng.random((ROUND, n), np.float32) for n in (streams, agent.batch))
        progress, decider = _round(agent, tables, payoff, progress, luck, uniforms)
        yield Round(Policy(jax.device_get(decider), blank), updates, updates * streams)


@partial(jax.jit, static_argnames="agent", donate_argnames="progress", compiler_options=ONE_THREAD)
def _round(
    agent: Agent, tables: Tables, payoff: Payoff, progress: _Progress, luck: Array, uniforms: Any
) -> tuple[_Progress, Any]:
    events = progress.windows.shape[-1] - simulation.sighting_width(0)

    def advance(progress: _Progress, uniforms: tuple[Array, Array]) -> tuple[_Progress, None]:
        learner, replay, states, windows = progress
        checks = agent.explore(learner, windows.astype(jnp.float32), uniforms[0])
        states, outcome = jax.vmap(partial(simulation.step, tables, payoff))(luck, states, checks)
        run_ended = outcome.user_left & (states.user % USERS == 0)
        states = states._replace(catches=states.catches * ~run_ended[:, None])
        following = simulation.shift_in(windows, simulation.encode(outcome.sighting, events))
        # Users are independent, so nothing that follows one's departure is to a check's credit.
        discount = agent.discount * ~outcome.user_left
        lesson = Transition(windows, checks, outcome.reward / _REWARD_UNIT, discount, following)
        replay = remember(replay, lesson)
        batch = jax.tree.map(lambda leaf: leaf.astype(jnp.float32), draw(replay, uniforms[1]).items)
        return _Progress(agent.update(learner, batch), replay, states, following), None

    progress, _ = jax.lax.scan(advance, progress, uniforms)
    return progress, agent.decider(progress.learner)
