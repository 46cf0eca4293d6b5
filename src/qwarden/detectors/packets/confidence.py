"""How sure a verdict is, and the threshold λ under which it becomes `unknown` (Yang 2021, 4.2.3).

The thesis's confidence is the highest softmax. Its future work asks for a learned one: here, the
chance that the verdict is right, from that softmax and from how far the session lies from the
class that it names. Both it and λ are learnt from rehearsals in which classes were held out.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from qwarden.detectors.contract import Codes, Floats
from qwarden.detectors.packets.reader import Reading, apply_exactly
from qwarden.metrics import Flags
from qwarden.rl.layers import Dense

_SHRINKAGE = 0.01  # of the spread of all sessions, added to each class's: a flood has none
_USUAL = 0.9  # a class's distances are measured against this quantile of its own
_SUREST = 12.0  # log-odds; beyond this a softmax says nothing more
_HELD_OUT_SHARE = 1 / 3  # of the sessions, as in the thesis's test set
_NEVER = -1e9


class Territories(NamedTuple):
    """Where each class lies among the embeddings: a Gaussian (Lee et al. 2018)."""

    whitenings: Floats  # [classes, hidden, hidden]
    offsets: Floats  # [classes, hidden]

    @classmethod
    def fit(cls, embeddings: Floats, y: Codes, classes: int) -> Self:
        size = embeddings.shape[1]
        floor = _SHRINKAGE * (np.cov(embeddings.T, bias=True) + 0.01 * np.eye(size))
        whitenings, offsets = np.zeros((classes, size, size)), np.zeros((classes, size))
        for label in np.unique(y):
            own = embeddings[y == label]
            spread, centre = np.cov(own.T, bias=True) + floor, own.mean(axis=0)
            whitening = np.linalg.inv(np.linalg.cholesky(spread)).T
            usual = np.quantile(np.square((own - centre) @ whitening).sum(axis=1), _USUAL)
            whitenings[label] = whitening / np.sqrt(max(usual, 1))
            offsets[label] = -centre @ whitenings[label]
        return cls(whitenings.astype(np.float32), offsets.astype(np.float32))

    def cues(self, reading: Reading) -> Floats:
        """[sessions, 2]: the log-odds of the highest softmax, and the log of the distance."""
        named, ranked = reading.logits.argmax(axis=1), np.sort(reading.logits, axis=1)
        odds = ranked[:, -1] - np.logaddexp.reduce(ranked[:, :-1], axis=1)
        distances = np.empty_like(odds)
        for label in np.unique(named):
            layer = Dense(self.whitenings[label], self.offsets[label])
            whitened = apply_exactly(layer, reading.embeddings[named == label])
            distances[named == label] = np.square(whitened).sum(axis=1)
        return np.column_stack([np.minimum(odds, _SUREST), np.log1p(distances)])


class Rehearsal(NamedTuple):
    """How a network that never met some classes fared on sessions of them all."""

    cues: Floats
    is_right: Flags
    is_held_out: Flags
    weight: Floats  # equal for each class


class Confidence(NamedTuple):
    """In log-odds, confidence is a weighted sum of the cues."""

    weights: Floats  # [3]: of the two cues, and a constant
    bar: Floats  # [1]: the log-odds of λ

    @classmethod
    def softmax(cls, threshold: float) -> Self:
        bar = np.log(threshold / (1 - threshold)) if threshold else _NEVER
        return cls(np.array([1, 0, 0], np.float32), np.array([bar], np.float32))

    @classmethod
    def fit(cls, rehearsals: Sequence[Rehearsal], *, learned: bool) -> Self:
        """λ is the one that finds the held-out classes with the best F1."""
        cues, is_right, is_held_out, weight = map(np.concatenate, zip(*rehearsals, strict=True))
        shares = np.array([1 - _HELD_OUT_SHARE, _HELD_OUT_SHARE]) / np.bincount(is_held_out, weight)
        weight = weight * shares[is_held_out.astype(int)]
        confidence = cls.softmax(0)
        if learned and is_right.any():
            from sklearn.linear_model import LogisticRegression

            line = LogisticRegression().fit(cues, is_right, sample_weight=weight * len(weight))
            weights = np.append(line.coef_, line.intercept_).astype(np.float32)
            confidence = confidence._replace(weights=weights)
        bar = _best_bar(confidence.log_odds(cues), is_held_out, weight)
        return confidence._replace(bar=np.array([bar], np.float32))

    @property
    def threshold(self) -> float:
        return float(np.exp(-np.logaddexp(0, -self.bar[0])))

    def log_odds(self, cues: Floats) -> Floats:
        odds: Floats = cues[:, 0] * self.weights[0] + cues[:, 1] * self.weights[1] + self.weights[2]
        return odds

    def doubt(self, cues: Floats) -> Floats:
        """Positive where the confidence is under λ."""
        doubt: Floats = self.bar - self.log_odds(cues)
        return doubt


def _best_bar(log_odds: Floats, is_held_out: Flags, weight: Floats) -> float:
    values, ranks = np.unique(log_odds, return_inverse=True)
    flagged, found = (np.bincount(ranks, w).cumsum() for w in (weight, weight * is_held_out))
    best = int((found / (flagged + found[-1]))[:-1].argmax()) if len(values) > 1 else 0
    return float(values[best : best + 2].mean())
