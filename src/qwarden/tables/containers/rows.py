"""What every container of rows offers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import polars as pl

from qwarden.errors import QwardenError
from qwarden.files import Input

PLACE = "#place"  # a column of line or row numbers, for messages
MOST_COLUMNS = 10_000
SAMPLE_ROWS = 1_000


class Field(NamedTuple):
    """A column to read. A container may give it as text instead, for the caller to convert."""

    name: str
    dtype: type[pl.DataType]


@dataclass
class Counts:
    rows: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    late: int = 0  # rows of a log that came too late for exact host context
    labels: Counter[str] = field(default_factory=Counter)  # as the file spells them


class Rows(Protocol):
    name: str
    inputs: Sequence[Input]
    unit: str  # what PLACE counts: "line" or "row"
    header: list[str] | None
    sample: list[list[str]]  # the first rows, as text

    def read(self, fields: Mapping[int, Field], counts: Counts) -> Iterator[pl.DataFrame]:
        """Batches of the columns at these positions, and PLACE."""


def check_width(name: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise QwardenError(f"{name}: {columns:,} columns, and the limit is {MOST_COLUMNS:,}")


def without_empty_rows(frame: pl.DataFrame, counts: Counts) -> pl.DataFrame:
    if not all(column.has_nulls() for column in frame if column.name != PLACE):
        return frame
    filled = frame.filter(pl.any_horizontal(pl.exclude(PLACE).is_not_null()))
    counts.skipped["empty row"] += frame.height - filled.height
    return filled
