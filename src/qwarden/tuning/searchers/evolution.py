"""Chen et al.'s differential evolution (their equations 1 to 3), in the unit cube."""

import numpy as np
from numpy.typing import NDArray

from qwarden.errors import QwardenError
from qwarden.tuning.searchers.contract import Pace, Proposals
from qwarden.tuning.space import Space

Positions = NDArray[np.float64]  # [members, dimensions]

POPULATION = 20
WEIGHT = 0.5  # F
CROSSOVER = 0.3  # CR
PATIENCE = 5  # iterations with the same best, before a reset


def offspring(members: Positions, rng: np.random.Generator) -> Positions:
    """Each member, with some dimensions moved by the difference between two members."""
    first, second = np.array([rng.choice(len(members), 2, replace=False) for _ in members]).T
    mutants = members + WEIGHT * (members[first] - members[second])  # equation 1
    return np.where(rng.random(members.shape) <= CROSSOVER, mutants, members)  # equation 2


def evolve(space: Space, rng: np.random.Generator, pace: Pace) -> Proposals:
    size = pace.batch or POPULATION
    if size < 2:
        raise QwardenError("differential evolution needs a population of at least 2")
    points = [space.random(rng) for _ in range(size)]
    scores = yield points.copy()
    leader, record = points[np.argmax(scores)], max(scores)
    leaders, stagnant = [], 0
    for _ in pace.turns():
        members = np.array([space.positions(point) for point in points])
        children = [space.at(child) for child in offspring(members, rng)]
        challenges = yield children
        for member, challenge in enumerate(challenges):
            if challenge >= scores[member]:  # equation 3
                points[member], scores[member] = children[member], challenge

        stagnant += 1
        if max(scores) > record:
            leader, record, stagnant = points[np.argmax(scores)], max(scores), 0
        leaders.append(space.positions(leader))
        if stagnant == PATIENCE:
            # The update step: one dimension of one member takes the mean of all the leaders so far.
            member, axis = int(rng.integers(size)), rng.integers(len(space.dimensions))
            positions = space.positions(points[member])
            positions[axis] = np.mean(leaders, axis=0)[axis]
            points[member], stagnant = space.at(positions), 0
            (scores[member],) = yield [points[member]]
