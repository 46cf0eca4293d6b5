"""Steps that drop columns: the constant, the redundant, and those that give the label away."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qwarden.features.columns import Columns
from qwarden.features.step import Step

GIVEAWAY = 0.99  # balanced accuracy, from one column alone
_MOST_ROWS = 200_000
_BINS = 256
_FEWEST_PER_CLASS = 20


@dataclass(frozen=True)
class Drop(Step):
    reasons: dict[str, str]

    @classmethod
    def fit_constant(cls, columns: Columns) -> Self:
        names = [name for name, x in columns.outputs.items() if x.min() == x.max()]
        names += [name for name, x in columns.categories.items() if x.n_unique() == 1]
        return cls(dict.fromkeys(names, "constant"))

    @classmethod
    def fit_correlated(cls, columns: Columns, limit: float = 0.95) -> Self:
        """Of two amounts whose correlation passes the limit, either way, the first stays."""
        names = list(columns.numbers)
        if len(names) < 2:
            return cls({})
        with np.errstate(invalid="ignore", divide="ignore"):
            alike = np.abs(np.corrcoef(list(columns.numbers.values()))) > limit
        kept: list[int] = []
        reasons = {}
        for place, name in enumerate(names):
            if twins := [other for other in kept if alike[place, other]]:
                reasons[name] = f"correlated with {names[twins[0]]}"
            else:
                kept.append(place)
        return cls(reasons)

    @classmethod
    def fit_leaking(cls, columns: Columns, limit: float = GIVEAWAY) -> Self:
        """For leaks that no schema knows of. An honest column can be this good, so it is opt-in."""
        assert columns.labels is not None
        series = {name: pl.Series(x) for name, x in columns.numbers.items()} | columns.categories
        leaks = [name for name, x in series.items() if lone_accuracy(x, columns.labels) >= limit]
        return cls(dict.fromkeys(leaks, "gives the label away"))

    def apply(self, columns: Columns) -> Columns:
        return columns.without(self.reasons)


def lone_accuracy(column: pl.Series, labels: NDArray[np.int32]) -> float:
    """Balanced accuracy of a look-up table on one column, fitted on half of the rows.

    It is scored on the other half, so a column of unique values earns nothing.
    Classes too small to measure are ignored.
    """
    rows = np.random.default_rng(0).permutation(len(labels))[:_MOST_ROWS]
    rows = rows[np.bincount(labels[rows])[labels[rows]] >= _FEWEST_PER_CLASS]
    classes, y = np.unique(labels[rows], return_inverse=True)
    if len(classes) < 2:
        return 0.0
    cells = _cells(column[rows])
    counts = np.zeros((2, cells.max() + 1, len(classes)))
    np.add.at(counts, (np.arange(len(y)) % 2, cells, y), 1)
    fitted, scored = counts / counts.sum(axis=1, keepdims=True).clip(1)
    hits = np.take_along_axis(scored, fitted.argmax(axis=1, keepdims=True), axis=1)
    return float(hits[fitted.any(axis=1)].sum() / len(classes))


def _cells(column: pl.Series) -> NDArray[np.int64]:
    """Number the values; amounts with many values are cut into bins of equal count."""
    if column.dtype.is_numeric() and column.n_unique() > _BINS:
        ranks = column.rank("min").cast(pl.Int64) * _BINS // len(column) + 1
    else:
        ranks = column.rank("dense").cast(pl.Int64)
    return ranks.fill_null(0).to_numpy()
