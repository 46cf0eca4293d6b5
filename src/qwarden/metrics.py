"""Scores and intervals, from plain arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]


class Interval(NamedTuple):
    """A mean with its 95% confidence interval. One value has no interval: its ends are None."""

    mean: float
    low: float | None
    high: float | None

    def __format__(self, spec: str) -> str:
        """
        >>> f"{Interval(0.5, 0.4, 0.6):.1%}"
        '50.0% ± 10.0%'
        """
        if self.high is None:
            return format(self.mean, spec)
        return f"{self.mean:{spec}} ± {self.high - self.mean:{spec.lstrip('+')}}"


def mean_interval(values: ArrayLike) -> Interval:
    """Student's interval for the mean of independent runs. Pass differences for a paired one."""
    from scipy.special import stdtrit

    runs = np.asarray(values, np.float64)
    mean = float(runs.mean())
    if runs.size < 2:
        return Interval(mean, None, None)
    half = float(stdtrit(runs.size - 1, 0.975) * runs.std(ddof=1) / runs.size**0.5)
    return Interval(mean, mean - half, mean + half)


def confusion_matrix(truth: Integers, answers: Integers, classes: int) -> Integers:
    """Counts by [true class, answer]."""
    cells = truth.astype(np.int64) * classes + answers
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


class ClassScores(NamedTuple):
    """One value for each class. A ratio of nothing to nothing is 0."""

    precision: Floats
    recall: Floats
    f1: Floats
    rows: Integers

    @property
    def accuracy(self) -> float:
        return float(np.average(self.recall, weights=self.rows))

    @property
    def macro_f1(self) -> float:
        """The mean over the classes that have rows."""
        return float(self.f1[self.rows > 0].mean())

    @property
    def weighted_f1(self) -> float:
        return float(np.average(self.f1, weights=self.rows))


def class_scores(confusion: Integers | Sequence[Sequence[int]]) -> ClassScores:
    counts = np.asarray(confusion)
    right, rows, answers = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    return ClassScores(
        precision=right / np.maximum(answers, 1),
        recall=right / np.maximum(rows, 1),
        f1=2 * right / np.maximum(rows + answers, 1),
        rows=rows,
    )


class Curve(NamedTuple):
    """What each threshold on a score would flag, from none of the rows to all of them."""

    false_alarm_rate: Floats
    detection_rate: Floats
    precision: Floats

    @property
    def roc_area(self) -> float:
        return float(np.trapezoid(self.detection_rate, self.false_alarm_rate))

    @property
    def precision_recall_area(self) -> float:
        """Average precision: steps, since straight lines between the points would flatter."""
        return float(np.diff(self.detection_rate) @ self.precision[1:])

    def thinned(self, points: int) -> "Curve":
        """About this many points, evenly spaced along a curve whose false alarms are in ratios."""
        false_alarms = np.log10(self.false_alarm_rate.clip(1e-5)) / 5
        way = self.detection_rate + self.false_alarm_rate + false_alarms
        kept = np.searchsorted(way, np.linspace(way[0], way[-1], points)).clip(max=len(way) - 1)
        kept = np.union1d(kept, (kept - 1).clip(0))
        return Curve._make(values[kept] for values in self)

    def detection_at(self, false_alarm_rate: float) -> float:
        """The most attacks that any threshold catches within this rate of false alarms."""
        return float(self.detection_rate[self.false_alarm_rate <= false_alarm_rate].max())


def threshold_curve(hostile: Flags, scores: Floats) -> Curve:
    """Needs both hostile and benign rows. Rows with equal scores are flagged together."""
    order = np.argsort(-scores)
    last_of_tie = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    caught = np.append(0, np.cumsum(hostile[order])[last_of_tie])
    flagged = np.append(0, last_of_tie + 1)
    false_alarms = flagged - caught
    precision = np.append(1.0, caught[1:] / flagged[1:])
    return Curve(false_alarms / false_alarms[-1], caught / caught[-1], precision)
