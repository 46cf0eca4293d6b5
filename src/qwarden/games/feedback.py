"""The analyst's marks as rewards, for an agent that starts from another detector's opinion.

The actions are benign, each attack class, and last `unknown`, so that its code, -1, indexes it.
"""

import numpy as np

from qwarden.rl.layers import Array

_MOST_ODDS = 8  # no opinion is so firm that a few marks cannot turn it
_SECOND_BEST = 2  # how far the other attack classes start behind


def opinion(verdict: Array, score: Array, actions: int) -> Array:
    """A detector's judgement as [rows, actions] of log-odds that each action is right.

    >>> opinion(np.array([1, 0]), np.array([0.9, 0.1]), actions=3).round().tolist()
    [[-2.0, 2.0, -4.0], [2.0, -4.0, -2.0]]
    """
    is_flagged, score = verdict != 0, score.astype(np.float64).clip(1e-12, 1 - 1e-12)
    strength = _MOST_ODDS * np.tanh(np.abs(np.log(score / (1 - score))) / _MOST_ODDS) + 1e-4
    hostile = np.where(is_flagged, strength, -strength)
    odds = np.repeat(-strength[:, None] - _SECOND_BEST, actions, axis=1)
    odds[:, 0] = -hostile
    odds[np.arange(len(odds)), np.where(is_flagged, verdict, -1)] = hostile
    return odds.astype(np.float32)


def rewards(prior: Array, right: Array, firmness: Array) -> Array:
    """The right action pays as if its log-odds were at least `firmness`, and others the opposite.

    Where the prior is firmer already, it is paid what it expects, so there is nothing to learn.

    >>> rewards(np.array([[-9.0, 9.0], [-9.0, 9.0]]), np.array([0, 1]), np.full(2, 2.2)).round(1)
    array([[ 0.8, -0.8],
           [-1. ,  1. ]])
    """
    odds = np.minimum(prior, -firmness[:, None])
    rows = np.arange(len(prior))
    odds[rows, right] = np.maximum(prior[rows, right], firmness)
    return np.tanh(odds / 2)
