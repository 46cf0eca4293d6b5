"""Where each class's sessions lie, and so how strange a session is for the class that it gets."""

from typing import NamedTuple, Self

import numpy as np

from qwarden.detectors.archive import Arrays, grouped, within
from qwarden.detectors.contract import Codes, Floats
from qwarden.detectors.novelty import Novelty, fit_mixture
from qwarden.detectors.packets.reader import Reading, apply_exactly
from qwarden.images.layout import SIDE
from qwarden.rl.layers import Dense

_SHRINKAGE = 0.01  # of the spread of all sessions, added to each class's: a flood has none
_USUAL = 0.9  # the share of a class's sessions that count as usual for it
_SUREST = 12.0  # log-odds; beyond this a softmax says nothing more
_SORTS = 128  # of sessions in a class, at most
_NARROWEST = 0.001  # of a byte's range: a byte that never varies in a sort counts if it is off by 1


class Cues(NamedTuple):
    """The last three are measured against the named class's own sessions, so that they mean the
    same in a rehearsal's network as in the final one."""

    odds: Floats  # the log-odds of the highest softmax
    shortfall: Floats  # how far under the usual those are
    distance: Floats  # of the embedding from the class's Gaussian (Lee et al. 2018); a logarithm
    oddness: Floats  # the same, of the mean row from the class's nearest sort of session


class Territory:
    """One class. Benign traffic is so various that its one Gaussian takes in most new attacks."""

    def __init__(self, arrays: Arrays) -> None:
        self._whitening = Dense(arrays["whitening"], arrays["offset"])
        self._usual_odds = np.float32(arrays["usual_odds"].item())
        self._sorts = Novelty(within(arrays, "sorts"), SIDE)

    def cues(self, reading: Reading) -> Cues:
        odds = _odds(reading.logits)
        distance = np.square(apply_exactly(self._whitening, reading.embeddings)).sum(axis=1)
        oddness = self._sorts.place(_mean_rows(reading)).distance.clip(0)
        shortfall = np.maximum(self._usual_odds - odds, 0)
        return Cues(odds, shortfall, np.log1p(distance), np.log1p(oddness))


class Territories:
    def __init__(self, arrays: Arrays, classes: int) -> None:
        """A class that a rehearsal leaves out has none, and is never named."""
        self.arrays = arrays
        parts = {label: within(arrays, str(label)) for label in range(classes)}
        self.by_class = {label: Territory(part) for label, part in parts.items() if part}

    @classmethod
    def fit(cls, reading: Reading, y: Codes, rng: np.random.Generator) -> Self:
        """The sessions of each class are in random order."""
        size = reading.embeddings.shape[1]
        floor = _SHRINKAGE * (np.cov(reading.embeddings.T, bias=True) + 0.01 * np.eye(size))
        ranges, parts = np.ptp(_mean_rows(reading), axis=0), {}
        for label in np.unique(y):
            own = Reading(*(part[y == label] for part in reading))
            sorts = fit_mixture(_mean_rows(own), ranges, _SORTS, rng, _NARROWEST)
            parts[str(label)] = _gaussian(own, floor) | grouped(sorts=sorts)
        return cls(grouped(**parts), reading.logits.shape[1])

    def cues(self, reading: Reading) -> Cues:
        named = reading.logits.argmax(axis=1)
        cues = np.empty((len(Cues._fields), len(named)), np.float32)
        for label in np.unique(named):
            own = Reading(*(part[named == label] for part in reading))
            cues[:, named == label] = self.by_class[label].cues(own)
        return Cues(*cues)


def _gaussian(own: Reading, floor: np.ndarray) -> Arrays:
    spread, centre = np.cov(own.embeddings.T, bias=True) + floor, own.embeddings.mean(axis=0)
    whitening = np.linalg.inv(np.linalg.cholesky(spread)).T
    usual = np.quantile(np.square((own.embeddings - centre) @ whitening).sum(axis=1), _USUAL)
    whitening /= np.sqrt(max(usual, 1))
    usual_odds = np.quantile(_odds(own.logits), [1 - _USUAL])
    parts = {"whitening": whitening, "offset": -centre @ whitening, "usual_odds": usual_odds}
    return {name: np.ascontiguousarray(part, np.float32) for name, part in parts.items()}


def _mean_rows(reading: Reading) -> Floats:
    return np.ascontiguousarray(reading.embeddings[:, -SIDE:])


def _odds(logits: Floats) -> Floats:
    ranked = np.sort(logits, axis=1)
    odds: Floats = np.minimum(ranked[:, -1] - np.logaddexp.reduce(ranked[:, :-1], axis=1), _SUREST)
    return odds
