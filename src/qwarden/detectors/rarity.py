"""One scale for unlike evidence: how rarely benign rows show as much.

On this scale witnesses can be added up (Fisher's method), and one with a long tail cannot shout
the others down. Only evidence far beyond every benign row convicts on its own.
"""

import numpy as np

from qwarden.detectors.contract import Floats

_KNOTS = 48
_FAR = 2  # times the benign rows' range, past its end: there one witness counts for three


def fit_rarity(evidence: Floats, weight: Floats) -> Floats:
    """[2, knots]: levels of evidence, and -log of the share of benign rows at or above each."""
    levels, rows = np.unique(evidence, return_inverse=True)
    at_or_above = np.cumsum(np.bincount(rows, weight)[::-1])[::-1]
    rarity = -np.log((at_or_above / at_or_above[0]).clip(1 / len(evidence)))
    knots = np.searchsorted(rarity, np.linspace(0, rarity[-1], _KNOTS))
    knots = np.union1d(knots, len(levels) - 1)
    farthest = levels[-1] + _FAR * max(levels[-1] - levels[0], 1)
    return np.array(
        [[*levels[knots], farthest], [*rarity[knots], 3 * np.log(len(evidence))]], np.float32
    )


def rarity_of(evidence: Floats, scale: Floats) -> Floats:
    """
    >>> scale = fit_rarity(np.arange(100.0), np.ones(100))
    >>> np.exp(-rarity_of(np.array([-5.0, 90.0, 99.0]), scale)).astype(float).round(2).tolist()
    [1.0, 0.1, 0.01]
    """
    rarity: Floats = np.interp(evidence, scale[0], scale[1]).astype(np.float32)
    return rarity
