"""What every method is given, and what it gives back. Class 0 is benign."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qwarden.detectors.archive import Arrays
from qwarden.detectors.journal import Journal
from qwarden.detectors.settings import Settings
from qwarden.metrics import class_scores, confusion_matrix

Floats = NDArray[np.float32]
Codes = NDArray[np.int32]

BENIGN = 0
UNKNOWN = -1  # hostile, but like no known class

_GRADED_ROWS = 1000  # of each class


class Examples(NamedTuple):
    x: Floats  # [rows, features]
    y: Codes
    weight: Floats  # how often to draw a row, relative to the others of its class
    kind: Codes  # the finest label that a row has: an attack's type, where `y` is its family

    def take(self, rows: Any) -> "Examples":
        return Examples(*(column[rows] for column in self))

    def joined(self, *others: "Examples") -> "Examples":
        return Examples(*map(np.concatenate, zip(self, *others, strict=True)))

    def mixed_with(self, extra: "Examples", share: float) -> "Examples":
        """Add rows, weighted so that they make up this share of each class that they have."""
        classes = int(self.y.max()) + 1
        held, added = (np.bincount(some.y, some.weight, classes) for some in (self, extra))
        weight = extra.weight * share / (1 - share) * held[extra.y] / added[extra.y]
        return self.joined(extra._replace(weight=weight.astype(np.float32)))

    def balanced(self, strength: float) -> "Examples":
        """Weigh rare kinds up: 0 changes nothing, and 1 makes all kinds weigh the same."""
        weight = self.weight * np.bincount(self.kind, self.weight)[self.kind] ** -strength
        return self._replace(weight=(weight / weight.mean()).astype(np.float32))

    def draw(self, rng: np.random.Generator, shape: Any, label: int | None = None) -> Any:
        """Row numbers, by weight and with replacement; of one class, if `label` names it."""
        weight = self.weight if label is None else self.weight * (self.y == label)
        ends = np.cumsum(weight, dtype=np.float64)
        return np.searchsorted(ends, rng.random(shape) * ends[-1], side="right")


@dataclass(frozen=True)
class Lesson:
    """Everything that a method may learn from. Test rows are never here."""

    training: Examples  # has every class
    validation: Examples  # empty unless the method `validates` or has a ceiling to keep
    spare_validation: bool  # the validation rows were cut from the training data, not given
    classes: int
    origins: Codes  # for each feature, its input column: one-hot flags share theirs
    false_alarms: float | None  # the ceiling, as a share of the benign rows
    journal: Journal
    # For a method that reads no labels: the training rows as they came, with times and hosts.
    flows: pl.DataFrame = field(default_factory=pl.DataFrame)

    def grader(self, logits: Any) -> Any:
        """A function from weights to the mean recall over classes, on validation rows."""
        rng, held_out = self.journal.rng("grading"), self.validation
        rows = [rng.permutation(np.flatnonzero(held_out.y == c)) for c in range(self.classes)]
        x, y, *_ = held_out.take(np.concatenate([some[:_GRADED_ROWS] for some in rows]))

        def grade(weights: Any) -> float:
            scores = class_scores(confusion_matrix(y, logits(weights, x).argmax(1), self.classes))
            # A class with a handful of rows would otherwise pick the checkpoint by chance.
            return float(np.average(scores.recall, weights=np.sqrt(scores.rows)))

        return grade


class Judgement(NamedTuple):
    verdict: Codes  # a class, or UNKNOWN
    nearest: Codes  # the verdict, with the likeliest attack class for UNKNOWN
    score: Floats  # 0 to 1; at least 0.5 exactly when the verdict is not benign


class Detector(ABC):
    """A trained method. It is its arrays, so one that was just trained and one read from a file
    are the same thing. Kernels do not check bounds: `__init__` raises ValueError on bad shapes.
    """

    settings: ClassVar[type[Settings]]
    validates: ClassVar[bool] = False  # it needs held-out rows even with no ceiling to keep
    keeps_a_ceiling: ClassVar[bool] = False  # it has a false-alarm ceiling by default
    reads_packets: ClassVar[bool] = False  # its `x` is each session's headers, not features
    reads_labels: ClassVar[bool] = True  # else it is given every row, all in class 0

    def __init__(self, arrays: Arrays, features: int, classes: int) -> None:
        self.arrays = arrays

    @classmethod
    @abstractmethod
    def fit(cls, lesson: Lesson, settings: Any) -> Self: ...

    @abstractmethod
    def judge(self, x: Floats) -> Judgement:
        """A row's judgement depends on that row alone."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)
