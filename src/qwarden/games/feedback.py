"""The analyst's marks as rewards, for an agent that starts from another detector's opinion.

The actions are benign, each attack class, and last `unknown`, so that its code, -1, indexes it.
"""

import numpy as np

from qwarden.rl.layers import Array

_SECOND_BEST = 2  # how far the other attack classes start behind


def odds_of(margin: Array) -> Array:
    """Shrink large margins, so that no opinion is too firm for a few marks to turn."""
    return 2 * np.arcsinh(margin / 2)


def margin_of(odds: Array) -> Array:
    return 2 * np.sinh(odds.clip(-60, 60) / 2)


def opinion(verdict: Array, margin: Array, actions: int) -> Array:
    """A detector's judgement as [rows, actions] of log-odds that each action is right.

    >>> opinion(np.array([1, 0]), np.array([1.0, -1.0]), actions=3).round().tolist()
    [[-1.0, 1.0, -3.0], [1.0, -3.0, -1.0]]
    """
    is_flagged, strength = verdict != 0, odds_of(np.abs(margin)) + 1e-4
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
