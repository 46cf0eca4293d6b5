"""Steps that change amounts: filling gaps, taming tails, rescaling and rotating."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qwarden.features.columns import Columns, Floats
from qwarden.features.step import Step

_MEDIAN_ROWS = 50_000
LARGEST = 1e30  # more counts as infinite, so that later steps cannot overflow single precision


@dataclass(frozen=True)
class Finite(Step):
    """Infinities become the training extremes, and a missing value the training median."""

    fills: dict[str, list[float]]  # lowest, median, highest

    @classmethod
    def fit(cls, columns: Columns) -> Self:
        return cls({name: _extremes_and_median(x) for name, x in columns.numbers.items()})

    def apply(self, columns: Columns) -> Columns:
        return columns.map_numbers(self._fill)

    def _fill(self, name: str, x: Floats) -> Floats:
        if x.min(initial=0) >= -LARGEST and x.max(initial=0) <= LARGEST:  # false for NaN too
            return x
        lowest, median, highest = self.fills[name]
        odd = np.flatnonzero(~(np.abs(x) <= LARGEST))
        filled = x.copy()
        filled[odd] = np.select([x[odd] > 0, x[odd] < 0], [highest, lowest], median)
        return filled


def _extremes_and_median(x: Floats) -> list[float]:
    finite = np.abs(x) <= LARGEST
    x = x if finite.all() else x[finite]
    if not len(x):
        return [0.0, 0.0, 0.0]
    return [float(x.min()), float(np.median(x[:: len(x) // _MEDIAN_ROWS + 1])), float(x.max())]


@dataclass(frozen=True)
class Log(Step):
    """sign(x) log(1 + |x|): bytes, packets and gaps span nine orders of magnitude."""

    @classmethod
    def fit(cls, columns: Columns) -> Self:
        return cls()

    def apply(self, columns: Columns) -> Columns:
        return columns.map_numbers(lambda name, x: _signed_log(x))


def _signed_log(x: Floats) -> Floats:
    y: Floats = np.abs(x)
    y += 1
    np.log(y, out=y)  # vectorised on every processor, which log1p is not
    return np.copysign(y, x, out=y) if x.min(initial=0) < 0 else y


@dataclass(frozen=True)
class MinMax(Step):
    """The training range becomes 0 to 1. Values beyond it saturate, or else show how far out."""

    ranges: dict[str, list[float]]
    saturates: bool

    @classmethod
    def fit(cls, columns: Columns, saturates: bool = True) -> Self:
        ranges = {name: [float(x.min()), float(x.max())] for name, x in columns.numbers.items()}
        return cls(ranges, saturates)

    def apply(self, columns: Columns) -> Columns:
        return columns.map_numbers(self._scale)

    def _scale(self, name: str, x: Floats) -> Floats:
        lowest, highest = self.ranges[name]
        y: Floats = (x.clip(lowest, highest) if self.saturates else x) - np.float32(lowest)
        y /= np.float32(highest) - np.float32(lowest) or 1
        return y


@dataclass(frozen=True)
class Standard(Step):
    """Zero mean and unit variance."""

    moments: dict[str, list[float]]  # mean, scale

    @classmethod
    def fit(cls, columns: Columns, reach: float = np.inf) -> Self:
        """`reach` bounds the training values, so that a rare flag does not come out as 300."""
        return cls({name: _moments(x, reach) for name, x in columns.numbers.items()})

    def apply(self, columns: Columns) -> Columns:
        return columns.map_numbers(self._scale)

    def _scale(self, name: str, x: Floats) -> Floats:
        mean, scale = self.moments[name]
        y: Floats = x - np.float32(mean)
        y /= scale
        return y


def _moments(x: Floats, reach: float) -> list[float]:
    mean = float(x.mean(dtype=np.float64))
    farthest = max(float(x.max()) - mean, mean - float(x.min()))
    if not farthest:
        return [mean, 1.0]
    within_one = (x - np.float32(mean)) / np.float32(farthest)  # so that squares cannot overflow
    deviation = float(np.sqrt(np.square(within_one, out=within_one).mean()))
    return [mean, farthest * max(deviation, 1 / reach)]


@dataclass(frozen=True)
class Pca(Step):
    """The fewest principal components that hold a share of the variance."""

    names: list[str]
    mean: Floats  # [inputs]
    components: Floats  # [outputs, inputs]

    @classmethod
    def fit(cls, columns: Columns, variance: float = 0.97) -> Self:
        x = np.array(list(columns.outputs.values()), dtype=np.float64)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(x, bias=True)))
        variances, axes = variances[::-1], axes.T[::-1]
        axes = axes[: np.searchsorted(variances.cumsum(), variance * variances.sum()) + 1]
        # An eigenvector's sign is arbitrary: fix it, so that every machine fits the same model.
        signs = np.sign(np.take_along_axis(axes, np.abs(axes).argmax(1, keepdims=True), 1))
        components = np.ascontiguousarray(axes * signs, dtype=np.float32)
        return cls(list(columns.outputs), x.mean(axis=1).astype(np.float32), components)

    def apply(self, columns: Columns) -> Columns:
        outputs = columns.outputs
        x = np.array([outputs[name] for name in self.names], dtype=np.float32)
        # In double precision, so that a row's result does not depend on the size of its batch.
        rotated = (self.components.astype(np.float64) @ (x - self.mean[:, None])).astype(np.float32)
        numbers = {f"component_{number}": row for number, row in enumerate(rotated, 1)}
        return replace(columns, numbers=numbers, flags={})
