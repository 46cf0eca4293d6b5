"""Ruensukont et al.'s decision process, played by an agent that learns the values of its actions.

The state is the best point of the current method. An action raises or lowers one setting, as far
as it takes to reach an untried point, or switches to another method. The reward is the change in
score. Where the paper's walk tries every neighbour, this agent repeats what has paid.
"""

from collections.abc import Container
from typing import NamedTuple

import jax
import numpy as np
import optax
from numpy.typing import NDArray

from qwarden.rl.layers import Dense, forward
from qwarden.rl.qlearning import Learner, QLearning, Transition
from qwarden.tuning.searchers.contract import Pace, Proposals
from qwarden.tuning.space import Candidate, Point, Space

_EPSILON = 0.2
_DISCOUNT = 0.3
_TELLING_CHANGE = 0.005  # in score: the scale on which rewards level off
_OPTIMISM = 0.5  # the value of an untried action, so that each is tried
_REHEARSAL = (40, 16)  # updates after each move, and transitions in an update

_LEARNING = QLearning(optax.sgd(0.2), target_period=10)


class _Action(NamedTuple):
    method: str
    axis: int = 0
    sign: int = 0  # 0 switches to the method


def learn(space: Space, rng: np.random.Generator, pace: Pace) -> Proposals:
    actions, here = _actions(space), space.start
    (score,) = yield [here]
    seen, bests = {space.candidate(here)}, {space.method(here): (here, score)}
    weights = np.zeros((len(here), len(actions)), np.float32)
    learner = _LEARNING.start((Dense(weights, np.full(len(actions), _OPTIMISM, np.float32)),))
    memory: list[tuple[object, ...]] = []

    for _ in pace.turns():
        ends = {n: _end(space, here, action, seen, bests) for n, action in enumerate(actions)}
        reachable = {number: end for number, end in ends.items() if end is not None}
        if not reachable:
            return
        q = forward(jax.device_get(learner.online), _state(space, here))
        ranked = sorted(rng.permutation(list(reachable)), key=lambda number: -q[number])
        chosen = [
            ranked.pop(rng.integers(len(ranked)) if rng.random() < _EPSILON else 0)
            for _ in range(min(pace.batch or 1, len(ranked)))
        ]
        scores = yield [reachable[number] for number in chosen]

        for number, reached in zip(chosen, scores, strict=True):
            method = actions[number].method
            seen.add(space.candidate(reachable[number]))
            if method not in bests or reached >= bests[method][1]:
                bests[method] = reachable[number], reached
            reward = np.tanh((reached - score) / _TELLING_CHANGE)
            after = _state(space, bests[method][0])
            memory.append((_state(space, here), number, reward, _DISCOUNT, after))
        here, score = bests[actions[chosen[np.argmax(scores)]].method]
        drawn = rng.integers(len(memory), size=_REHEARSAL)
        replayed = Transition._make(np.array(part)[drawn] for part in zip(*memory, strict=True))
        learner = _rehearse(learner, replayed)


def _actions(space: Space) -> list[_Action]:
    switches = [_Action(method) for method in space.fixed] if len(space.fixed) > 1 else []
    return switches + [
        _Action(dimension.method, axis, sign)
        for axis, dimension in enumerate(space.dimensions)
        if dimension.method is not None
        for sign in (1, -1)
    ]


def _end(
    space: Space,
    here: Point,
    action: _Action,
    seen: Container[Candidate],
    bests: dict[str, tuple[Point, float]],
) -> Point | None:
    """Where an action leads, if it is open."""
    is_current = action.method == space.method(here)
    if not action.sign:
        untried = (action.method, *space.start[1:])
        return None if is_current else bests.get(action.method, (untried,))[0]
    rings = space.rings(here, [(action.axis, action.sign)]) if is_current else ()
    return next((point for (point,) in rings if space.candidate(point) not in seen), None)


def _state(space: Space, point: Point) -> NDArray[np.float64]:
    return space.positions(point) - space.positions(space.start)


@jax.jit
def _rehearse(learner: Learner, batches: Transition) -> Learner:
    return jax.lax.scan(_LEARNING.update, learner, batches)[0]
