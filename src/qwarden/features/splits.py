"""Dividing a data set into training and test rows. Identical rows never land on both sides.

Random splits deal out whole groups of identical rows. Where time, file or class decides the test
side, that side stays whole, and its twins are taken out of the training side.
"""

import logging
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qwarden.errors import QwardenError
from qwarden.tables.dataset import BENIGN, Dataset, Level, row_keys
from qwarden.tables.names import listed

log = logging.getLogger(__name__)

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]
Group = Literal["file", "source"]

_TEST_FILE = re.compile(r"(?<![a-z])(kdd)?test(ing)?(?![a-z])|^corrected", re.IGNORECASE)


class Split(NamedTuple):
    train: Dataset
    test: Dataset
    overlap: int = 0  # test rows that are also training rows; only a given split has any


def given(train: Dataset, test: Dataset) -> Split:
    """Someone else's split, left as it is. Its overlap is counted and reported."""
    shared = [name for name in train.features if name in test.frame]
    repeated = shared and np.isin(row_keys(test.frame, shared), row_keys(train.frame, shared))
    if overlap := int(np.count_nonzero(repeated)):
        log.warning(f"{overlap:,} of {len(test):,} test rows have a training row's features")
    return Split(train, test, overlap)


def official(data: Dataset) -> Split:
    """The publishers' split, which the names of their files tell: KDDTest+, corrected, ..."""
    files = data.frame["file"].unique()
    tests = [file for file in files if is_test_file(file)]
    if not 0 < len(tests) < len(files):
        raise QwardenError(f"no training and test files among {listed(files.sort())}")
    is_test = data.frame["file"].is_in(tests).to_numpy()
    return given(data.take(~is_test), data.take(is_test))


def is_test_file(file: str) -> bool:
    return bool(_TEST_FILE.search(PurePath(file).name))


def stratified(data: Dataset, test_share: float = 0.2, seed: int = 0) -> Split:
    """A random share of each label's distinct rows."""
    return _split(data, stratified_mask(data, test_share, seed))


def stratified_mask(data: Dataset, test_share: float = 0.2, seed: int = 0) -> Mask:
    """True for test rows. A label with two distinct rows or more is on both sides."""
    _check_share(test_share)
    turn, turns, _ = _deal(data, seed)
    wanted = np.clip(np.round(turns * test_share), 1, turns - 1).astype(np.int64)
    # Evenly spaced turns, of which the first is never one.
    is_test: Mask = (turn + 1) * wanted // turns > turn * wanted // turns
    return is_test


def k_fold(data: Dataset, folds: int = 5, seed: int = 0) -> Iterator[Split]:
    """Stratified folds: every row is tested once."""
    numbers = fold_numbers(data, folds, seed)
    return (_split(data, numbers == fold) for fold in range(folds))


def fold_numbers(data: Dataset, folds: int = 5, seed: int = 0) -> Integers:
    _, _, overall_turn = _deal(data, seed)
    _check_folds(folds, int(overall_turn.max(initial=-1)) + 1, "distinct rows")
    return overall_turn % folds


def by_time(data: Dataset, test_share: float = 0.2) -> Split:
    """Train on the past, and test on the latest rows."""
    _check_share(test_share)
    start = data.frame.get_column("start", default=None)
    if start is None or start.null_count() or not start.dtype.is_temporal():
        raise QwardenError("cannot split by time: not every row has a readable start time")
    first_tested = start.sort()[min(round(len(data) * (1 - test_share)), len(data) - 1)]
    return _split_without_twins(data, (start >= first_tested).to_numpy())


def by_group(
    data: Dataset, column: Group = "source", test_share: float = 0.2, seed: int = 0
) -> Split:
    """Test on whole files or sources: those, in a random order, that come nearest the share."""
    _check_share(test_share)
    groups, count = _shuffled_groups(data, column, seed)
    _check_folds(2, count, f"{column}s")
    shares = np.bincount(groups).cumsum()[:-1] / len(data)
    return _split_without_twins(data, groups <= np.abs(shares - test_share).argmin())


def group_folds(
    data: Dataset, column: Group = "source", folds: int | None = None, seed: int = 0
) -> Iterator[Split]:
    """Folds of whole files or sources; without `folds`, each is left out in turn."""
    groups, count = _shuffled_groups(data, column, seed)
    folds = max(count, 2) if folds is None else folds
    _check_folds(folds, count, f"{column}s")
    return (_split_without_twins(data, groups % folds == fold) for fold in range(folds))


def hold_out_class(
    data: Dataset, name: str, level: Level = "family", test_share: float = 0.2, seed: int = 0
) -> Split:
    """A stratified split in which one attack class is never trained on, and wholly tested."""
    attacks = [known for known in data.classes(level) if known != BENIGN]
    if name not in attacks:
        raise QwardenError(f"cannot hold out {name!r}: the attack classes are {listed(attacks)}")
    held_out = (data.labels(level) == name).to_numpy()
    return _split_without_twins(data, held_out | stratified_mask(data, test_share, seed))


def _deal(data: Dataset, seed: int) -> tuple[Integers, Integers, Integers]:
    """Line up the groups of identical rows: by label, the largest first, then at random.

    Gives each row's group's turn within its label, that label's turns, and its turn overall.
    Dealing in that order spreads the large groups, which floods make, evenly.
    """
    # Groups are numbered by first appearance, so that nothing depends on the hash function.
    rows = pl.DataFrame({"key": data.row_keys(), "label": data.frame["label"]})
    groups = rows.group_by("key", maintain_order=True).agg(pl.first("label"), size=pl.len())
    turns = (
        groups.with_columns(luck=np.random.default_rng(seed).permutation(groups.height))
        .sort("label", "size", "luck", descending=[False, True, False])
        .select(
            "key",
            turn=pl.int_range(pl.len()).over("label"),
            turns=pl.len().over("label").cast(pl.Int64),
            overall=pl.int_range(pl.len()),
        )
    )
    dealt = rows.join(turns, on="key", how="left", maintain_order="left")
    return dealt["turn"].to_numpy(), dealt["turns"].to_numpy(), dealt["overall"].to_numpy()


def _shuffled_groups(data: Dataset, column: Group, seed: int) -> tuple[Integers, int]:
    count = data.frame[column].n_unique()
    places = data.frame[column].rank("dense").to_numpy() - 1
    return np.random.default_rng(seed).permutation(count)[places], count


def _split(data: Dataset, is_test: Mask) -> Split:
    return _checked(Split(data.take(~is_test), data.take(is_test)))


def _split_without_twins(data: Dataset, is_test: Mask) -> Split:
    keys = data.row_keys()
    is_train = ~np.isin(keys, keys[is_test])
    if twins := int((~is_train & ~is_test).sum()):
        log.info(f"{twins:,} rows are left out of training because the test rows repeat them")
    return _checked(Split(data.take(is_train), data.take(is_test)))


def _checked(split: Split) -> Split:
    if not len(split.train) or not len(split.test):
        raise QwardenError("too few distinct rows to split: one side would be empty")
    return split


def _check_share(test_share: float) -> None:
    if not 0 < test_share < 1:
        raise QwardenError(f"the test share must lie between 0 and 1, not {test_share}")


def _check_folds(folds: int, available: int, what: str) -> None:
    if folds < 2:
        raise QwardenError(f"there must be at least 2 folds, not {folds}")
    if available < folds:
        raise QwardenError(f"cannot make {folds} parts: the number of {what} is {available}")
