"""How sure a verdict is, and the threshold λ under which it becomes `unknown` (Yang 2021, 4.2.3).

The thesis's confidence is the highest softmax. Its future work asks for a learned one: here, the
chance that the verdict is right, from that softmax and from how far the session lies from the
class that it names. Both it and λ are learnt from rehearsals in which classes were held out.
"""

import logging
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from qwarden.detectors.contract import Codes, Floats
from qwarden.detectors.packets.reader import Reading, apply_exactly
from qwarden.metrics import Flags
from qwarden.rl.layers import Dense

log = logging.getLogger(__name__)

_SHRINKAGE = 0.01  # of the spread of all sessions, added to each class's: a flood has none
_USUAL = 0.9  # the share of a class's sessions that count as usual for it
_SUREST = 12.0  # log-odds; beyond this a softmax says nothing more
_HELD_OUT_SHARE = 1 / 3  # of the sessions, as in the thesis's test set
_LEAST_WEIGHT = 0.5
_LEAST_FOUND = 0.1
_NEVER = -1e9


class Cues(NamedTuple):
    """The last two are measured against the named class's own sessions, so that they mean the
    same in a rehearsal's network as in the final one."""

    odds: Floats  # the log-odds of the highest softmax
    shortfall: Floats  # how far under the usual those are
    distance: Floats  # a logarithm


class Territories(NamedTuple):
    """Where each class lies among the embeddings, as a Gaussian (Lee et al. 2018)."""

    whitenings: Floats  # [classes, size, size]
    offsets: Floats  # [classes, size]
    usual_odds: Floats  # [classes]

    @classmethod
    def fit(cls, reading: Reading, y: Codes) -> Self:
        (logits, embeddings), classes = reading, reading.logits.shape[1]
        size = embeddings.shape[1]
        floor = _SHRINKAGE * (np.cov(embeddings.T, bias=True) + 0.01 * np.eye(size))
        shapes = (classes, size, size), (classes, size), classes
        whitenings, offsets, usual_odds = (np.zeros(shape, np.float32) for shape in shapes)
        for label in np.unique(y):
            own = embeddings[y == label]
            spread, centre = np.cov(own.T, bias=True) + floor, own.mean(axis=0)
            whitening = np.linalg.inv(np.linalg.cholesky(spread)).T
            usual = np.quantile(np.square((own - centre) @ whitening).sum(axis=1), _USUAL)
            whitenings[label] = whitening / np.sqrt(max(usual, 1))
            offsets[label] = -centre @ whitenings[label]
            usual_odds[label] = np.quantile(_odds(logits[y == label]), 1 - _USUAL)
        return cls(whitenings, offsets, usual_odds)

    def cues(self, reading: Reading) -> Cues:
        named, odds = reading.logits.argmax(axis=1), _odds(reading.logits)
        distances = np.empty_like(odds)
        for label in np.unique(named):
            layer = Dense(self.whitenings[label], self.offsets[label])
            whitened = apply_exactly(layer, reading.embeddings[named == label])
            distances[named == label] = np.square(whitened).sum(axis=1)
        return Cues(odds, np.maximum(self.usual_odds[named] - odds, 0), np.log1p(distances))


def _odds(logits: Floats) -> Floats:
    ranked = np.sort(logits, axis=1)
    odds: Floats = np.minimum(ranked[:, -1] - np.logaddexp.reduce(ranked[:, :-1], axis=1), _SUREST)
    return odds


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
        return cls(np.array([1, 0, 0, 0], np.float32), np.array([bar], np.float32))

    @classmethod
    def fit(cls, rehearsals: Sequence[Rehearsal], precision: float, *, learned: bool) -> Self:
        """λ is the highest that flags the held-out classes with this precision."""
        joined, is_right, is_held_out, weight = map(np.hstack, zip(*rehearsals, strict=True))
        shares = np.array([1 - _HELD_OUT_SHARE, _HELD_OUT_SHARE]) / np.bincount(is_held_out, weight)
        cues, weight = Cues(*joined), weight * shares[is_held_out.astype(int)]
        confidence = cls.softmax(0)
        if learned and is_right.any():
            from sklearn.linear_model import LogisticRegression

            x = np.column_stack([cues.shortfall, cues.distance])
            line = LogisticRegression().fit(x, is_right, sample_weight=weight * len(weight))
            # A few held-out classes can suggest anything, but strangeness is never reassuring.
            confidence.weights[:] = 0, *line.coef_[0].clip(max=-_LEAST_WEIGHT), *line.intercept_
        confidence.bar[:] = _highest_bar(confidence.log_odds(cues), is_held_out, weight, precision)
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


def _highest_bar(log_odds: Floats, is_held_out: Flags, weight: Floats, precision: float) -> float:
    values, ranks = np.unique(log_odds, return_inverse=True)
    flagged, found = (np.bincount(ranks, w).cumsum() for w in (weight, weight * is_held_out))
    precise = np.flatnonzero(found >= precision * flagged)
    return float(values[precise[-1] :][:2].mean() if len(precise) else values[0])
