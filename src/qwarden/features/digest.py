"""The rows that steps are fitted on when the training set is very large."""

from collections.abc import Collection

import numpy as np
import polars as pl

from qwarden.features.scaling import LARGEST

RANDOM_ROWS = 250_000


def telling_rows(frame: pl.DataFrame, categorical: Collection[str]) -> np.ndarray:
    """A mask of a random sample, of each amount's extremes, and of each category's first row.

    Ranges, constants and categories come out as they would from every row. Means, deviations and
    correlations come from the sample, within about 0.2% of a deviation.
    """
    if frame.height <= 2 * RANDOM_ROWS:
        return np.ones(frame.height, bool)
    chosen = np.zeros(frame.height, bool)
    chosen[np.random.default_rng(0).choice(frame.height, RANDOM_ROWS, replace=False)] = True
    chosen[_extreme_rows(frame.drop(categorical))] = True
    for name in categorical:
        chosen[frame[name].arg_unique()] = True
    return chosen


def _extreme_rows(amounts: pl.DataFrame) -> np.ndarray:
    rows = []
    for column in amounts.with_columns(pl.col(pl.Boolean).cast(pl.UInt8)):
        x = column.to_numpy()
        ends = [x.argmin(), x.argmax()]
        if not (np.abs(x[ends]) <= LARGEST).all():  # few columns need this second look
            is_finite = np.abs(x) <= LARGEST
            ends = [
                np.where(is_finite, x, np.inf).argmin(),
                np.where(is_finite, x, -np.inf).argmax(),
            ]
        rows += ends
    return np.array(rows, np.int64)
