"""The labelled captures as sessions with their headers, for the studies that read images."""

from pathlib import Path

import numpy as np
import polars as pl

from qwarden.pipeline.inputs import load_dataset
from qwarden.studies.findings import locate
from qwarden.tables.dataset import Dataset
from qwarden.tables.options import ReadOptions


def load_sessions(data: Path) -> Dataset:
    """Every capture that the rules in `labels.csv` name."""
    rules = locate(data, "labels.csv", "nobody: it holds your label rules for the captures")[0]
    files = pl.read_csv(rules)["file"].unique().sort()
    return load_dataset(
        [rules.parent / file for file in files], ReadOptions(labels=rules, headers=True)
    )


def at_most(sessions: Dataset, count: int, *groups: str, seed: int = 0) -> Dataset:
    """A random sample, with no more than `count` of each label, or of each label in each group."""
    shuffled = sessions.frame[np.random.default_rng(seed).permutation(len(sessions))]
    return sessions.with_frame(
        shuffled.filter(pl.int_range(pl.len()).over("label", *groups) < count)
    )
