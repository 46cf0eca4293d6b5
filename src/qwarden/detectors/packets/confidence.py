"""How sure a verdict is, and the threshold λ under which it becomes `unknown` (Yang 2021, 4.2.3).

The thesis's confidence is the highest softmax. Its future work asks for a learned one: here, the
chance that the verdict is right, from that softmax and from how far the session lies from the
class that it names. Both it and λ are learnt from rehearsals in which classes were held out.
"""

import logging
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from qwarden.detectors.contract import Floats
from qwarden.detectors.packets.territories import Cues
from qwarden.metrics import Flags

log = logging.getLogger(__name__)

_HELD_OUT_SHARE = 1 / 3  # of the sessions, as in the thesis's test set
_LEAST_WEIGHTS = np.array([0.05, 0.1, 0.5])  # of the shortfall, the distance and the oddness
_LEAST_FOUND = 0.1
_NEVER = -1e9


class Rehearsal(NamedTuple):
    """How a network that never met some classes fared on sessions of them all."""

    cues: Cues
    is_right: Flags
    is_held_out: Flags
    weight: Floats  # equal for each class


class Confidence(NamedTuple):
    """In log-odds, confidence is a weighted sum of the cues."""

    weights: Floats  # of each cue, and then a constant
    bar: Floats  # [1]: the log-odds of λ

    @classmethod
    def softmax(cls, threshold: float) -> Self:
        bar = np.log(threshold / (1 - threshold)) if threshold else _NEVER
        return cls(np.array([1, 0, 0, 0, 0], np.float32), np.array([bar], np.float32))

    @classmethod
    def fit(cls, rehearsals: Sequence[Rehearsal], precision: float, *, learned: bool) -> Self:
        """λ flags the held-out classes with at least this precision."""
        joined, is_right, is_held_out, weight = map(np.hstack, zip(*rehearsals, strict=True))
        shares = np.array([1 - _HELD_OUT_SHARE, _HELD_OUT_SHARE]) / np.bincount(is_held_out, weight)
        cues, weight = Cues(*joined), weight * shares[is_held_out.astype(int)]
        confidence = cls.softmax(0)
        if learned and is_right.any():
            from sklearn.linear_model import LogisticRegression

            x = np.column_stack(cues[1:])
            line = LogisticRegression().fit(x, is_right, sample_weight=weight * len(weight))
            # A few held-out classes can suggest anything, but strangeness is never reassuring.
            confidence.weights[:] = 0, *line.coef_[0].clip(max=-_LEAST_WEIGHTS), *line.intercept_
        confidence.bar[:] = _best_bar(confidence.log_odds(cues), is_held_out, weight, precision)
        if (found := confidence.doubt(cues)[is_held_out] > 0).mean() < _LEAST_FOUND:
            log.warning(
                f"at a precision of {precision:.0%}, rehearsals found {found.mean():.0%} of the "
                "held-out sessions, so few new attacks will be called unknown; lower the setting "
                "precision to find more"
            )
        return confidence

    @property
    def threshold(self) -> float:
        """λ"""
        return float(np.exp(-np.logaddexp(0, -self.bar[0])))

    def log_odds(self, cues: Cues) -> Floats:
        *weights, constant = self.weights
        odds: Floats = sum((w * cue for w, cue in zip(weights, cues, strict=True)), constant)
        return odds

    def doubt(self, cues: Cues) -> Floats:
        """Positive where the confidence is under λ."""
        doubt: Floats = self.bar - self.log_odds(cues)
        return doubt


def _best_bar(log_odds: Floats, is_held_out: Flags, weight: Floats, precision: float) -> float:
    """Of the bars that are precise enough, the lowest that finds as much as any."""
    values, ranks = np.unique(log_odds, return_inverse=True)
    flagged, found = (np.bincount(ranks, w).cumsum() for w in (weight, weight * is_held_out))
    merit = found * (found >= precision * flagged)
    return float(values[merit.argmax() :][:2].mean() if merit.any() else values[0])
