"""Ruensukont et al.'s sample, which keeps rare attacks whole (their equations 3 to 5)."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl

from qwarden.errors import QwardenError
from qwarden.tables.dataset import BENIGN, Dataset, Level


def quotas(counts: Mapping[str, int], fraction: float) -> dict[str, int]:
    """Rows to keep of each class. Attacks get an equal share at most; benign fills the rest.

    >>> quotas({"benign": 900, "flood": 95, "worm": 5}, 0.12)
    {'benign': 75, 'flood': 40, 'worm': 5}
    """
    check_fraction(fraction)
    size = round(sum(counts.values()) * fraction)  # equation 3
    share = max(size // max(len(counts), 1), 1)  # equation 4
    kept = {name: min(count, share) for name, count in counts.items()}  # equation 5
    if BENIGN in counts:
        kept[BENIGN] = min(counts[BENIGN], kept[BENIGN] + max(size - sum(kept.values()), 0))
    return kept


def check_fraction(fraction: float) -> None:
    if not 0 < fraction <= 1:
        raise QwardenError(f"the fraction to sample must be above 0 and at most 1, not {fraction}")


def sample(data: Dataset, fraction: float, seed: int = 0, level: Level = "label") -> Dataset:
    labels = data.labels(level)
    chooser = _Chooser(count_classes([labels]), fraction, seed)
    return data.take(chooser.choose(labels))


def sample_batches(
    batches: Iterable[pl.DataFrame], counts: Mapping[str, int], fraction: float, seed: int = 0
) -> Iterator[pl.DataFrame]:
    """The same sample from a stream, given its count of each label. Memory is the sample's."""
    chooser = _Chooser(counts, fraction, seed)
    for batch in batches:
        kept = batch.filter(chooser.choose(batch["label"]))
        # Filtered text still points into its batch's buffers, and would keep them all alive.
        yield kept.with_columns(pl.col(pl.String) + "")


def count_classes(labels: Iterable[pl.Series]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for batch in labels:
        counts.update(dict(batch.value_counts().iter_rows()))
    return counts


class _Chooser:
    """Draws beforehand which of each class's rows to keep, so batch sizes change nothing."""

    def __init__(self, counts: Mapping[str, int], fraction: float, seed: int) -> None:
        random = np.random.default_rng(seed)
        self._chosen = {
            name: np.sort(random.choice(counts[name], quota, replace=False, shuffle=False))
            for name, quota in sorted(quotas(counts, fraction).items())
        }
        self._passed: Counter[str] = Counter()

    def choose(self, labels: pl.Series) -> np.ndarray:
        keep = np.zeros(len(labels), bool)
        for name in labels.unique():
            rows = (labels == name).arg_true().to_numpy()
            chosen, passed = self._chosen[name], self._passed[name]
            first, last = np.searchsorted(chosen, [passed, passed + len(rows)])
            keep[rows[chosen[first:last] - passed]] = True
            self._passed[name] += len(rows)
        return keep
