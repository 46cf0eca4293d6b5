"""The searchers that keep no model of the scores: random, hill climbing, and the paper's walk."""

import numpy as np

from qwarden.tuning.searchers.contract import Pace, Proposals
from qwarden.tuning.space import Space

_RANDOM_BATCH = 8


def scatter(space: Space, rng: np.random.Generator, pace: Pace) -> Proposals:
    for _ in pace.turns():
        yield [space.random(rng) for _ in range(pace.batch or _RANDOM_BATCH)]


def climb(space: Space, rng: np.random.Generator, pace: Pace) -> Proposals:
    """Chen et al.'s baseline: try a random neighbour, and move there unless it is worse."""
    here = space.start
    (score,) = yield [here]
    for _ in pace.turns():
        axes = rng.choice(space.axes(here), pace.batch or 1)
        neighbours = [space.moved(here, axis, rng.normal()) or here for axis in axes]
        scores = yield neighbours
        if max(scores) >= score:
            here, score = neighbours[np.argmax(scores)], max(scores)


def walk(space: Space, rng: np.random.Generator, pace: Pace) -> Proposals:
    """Ruensukont et al.'s Table 3: move to the best neighbour, or else lengthen the step."""
    here = space.start
    (score,) = yield [here]
    for _ in pace.turns():
        moves = [(axis, sign) for axis in space.axes(here) for sign in (1, -1)]
        for neighbours in space.rings(here, moves):
            scores = yield neighbours
            if max(scores) > score:
                here, score = neighbours[np.argmax(scores)], max(scores)
                break
        else:
            return
