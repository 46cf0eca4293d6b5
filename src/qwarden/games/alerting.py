"""When to raise an incident, as a game: each time a case grows, wait or alert.

A true alert pays, and the sooner the more. A false one costs, and so does an attack that ends
with no alert.
"""

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
import optax

from qwarden.rl.layers import Network, new_network
from qwarden.rl.qlearning import Learner, QLearning, Transition

WAIT, ALERT = range(2)

_TRUE_ALERT, _FALSE_ALERT, _MISS = 1.0, -3.0, -1.0
_DISCOUNT = 0.9
_UPDATES, _BATCH = 3000, 128

Episode = tuple[np.ndarray, bool]  # a case's states as it grew, and whether it was an attack


def transitions(episodes: Sequence[Episode]) -> Transition:
    """Both moves from every state. Alerting ends an episode, so the past tells all outcomes."""
    moves = []
    for states, is_attack in episodes:
        for step, state in enumerate(states):
            is_last = step == len(states) - 1
            after = states[step + (not is_last)]
            moves.append((state, ALERT, _TRUE_ALERT if is_attack else _FALSE_ALERT, 0.0, state))
            moves.append(
                (state, WAIT, _MISS * (is_last and is_attack), _DISCOUNT * (not is_last), after)
            )
    return Transition._make(jax.numpy.asarray(np.array(part)) for part in zip(*moves, strict=True))


def learn_when_to_alert(episodes: Sequence[Episode], seed: int = 0) -> Network:
    """A network from a state to the values of `WAIT` and `ALERT`."""
    rng, moves = np.random.default_rng(seed), transitions(episodes)
    rule = QLearning(optax.adam(3e-3), double=True, target_period=50)

    def learn(learner: Learner, rows: jax.Array) -> tuple[Learner, None]:
        batch = jax.tree.map(lambda part: part[rows], moves)
        return rule.update(learner, batch)[0], None

    start = rule.start(new_network(rng, [moves.state.shape[1], 16, 2]))
    draws = rng.integers(len(moves.action), size=(_UPDATES, _BATCH))
    learner, _ = jax.jit(partial(jax.lax.scan, learn))(start, draws)
    network: Network = jax.tree.map(np.asarray, learner.online)
    return network
