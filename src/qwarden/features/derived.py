"""Columns computed from others before any fitted step. Nothing here learns from data."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl


class Derivation(NamedTuple):
    required: tuple[str, ...]
    derive: Callable[[pl.DataFrame], pl.DataFrame]  # gives the new columns only


def duration(frame: pl.DataFrame) -> pl.DataFrame:
    """Seconds from start to end: when a flow happened says nothing, but how long it took does."""
    return frame.select(duration=(pl.col("end") - pl.col("start")).dt.total_microseconds() / 1e6)


def derivation(name: str) -> Derivation:
    if name == "portable":
        from qwarden.features import portable  # loads Numba, which a plain table can do without

        return Derivation(portable.REQUIRED, portable.portable_features)
    return {"duration": Derivation(("start", "end"), duration)}[name]
