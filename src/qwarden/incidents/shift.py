"""Noticing that harmless traffic is not what the model met in training, or not what it was."""

import numpy as np

from qwarden.detectors.model import Model

_EVERY = 8  # one row in this many is looked at


class Familiarity:
    """Finds the features in which most harmless rows lie outside the model's experience."""

    _FEWEST_ROWS = 25
    _FEWEST_FEATURES = 3

    def __init__(self, model: Model) -> None:
        self._model, self._rows = model, 0
        self._outside = np.zeros(len(model.preparation.names), np.int64)

    def observe(self, x: np.ndarray, is_benign: np.ndarray) -> None:
        if not self._model.preparation.names:  # it reads packets
            return
        rows, profile = x[::_EVERY][is_benign[::_EVERY]], self._model.profile
        self._rows += len(rows)
        self._outside += ((rows < profile.q01) | (rows > profile.q99)).sum(axis=0)

    def absorb(self, other: "Familiarity") -> None:
        self._rows += other._rows
        self._outside += other._outside

    def strange_features(self) -> list[str]:
        strange = np.flatnonzero(self._outside > self._rows / 2)
        if self._rows < self._FEWEST_ROWS or len(strange) < self._FEWEST_FEATURES:
            return []
        return [self._model.preparation.names[column] for column in strange]


class Drift:
    """Compares each window of harmless rows with the window at which traffic last settled."""

    WINDOW_ROWS = 5000
    _DEVIATIONS = 1.5
    _NARROWEST = 0.25  # of a prepared feature, whose deviation in training is about 1

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names
        self._window = np.zeros((0, len(names)), np.float32)
        self._usual: tuple[np.ndarray, np.ndarray] | None = None
        self._moved: list[str] = []

    def observe(self, x: np.ndarray, is_benign: np.ndarray) -> None:
        if not self._names:
            return
        self._window = np.concatenate([self._window, x[is_benign]])
        if len(self._window) < self.WINDOW_ROWS:
            return
        now = self._window.mean(axis=0), self._window.std(axis=0)
        self._window, self._usual = self._window[:0].copy(), self._usual or now
        shifts = (now[0] - self._usual[0]) / np.hypot(now[1], self._usual[1]).clip(self._NARROWEST)
        furthest_first = np.argsort(-abs(shifts))
        if moved := [at for at in furthest_first if abs(shifts[at]) > self._DEVIATIONS]:
            ways = np.where(shifts > 0, "up", "down")
            self._moved = [f"{self._names[at]} {ways[at]}" for at in moved]
            self._usual = now

    def take_moved(self) -> list[str]:
        """The features that have moved since this was last asked, the furthest first."""
        moved, self._moved = self._moved, []
        return moved
