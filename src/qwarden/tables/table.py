"""A table: batches of rows with canonical names, types and labels, in the input's order."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial

import polars as pl

from qwarden.errors import QwardenError
from qwarden.tables import generic, values
from qwarden.tables.catalog import recognise
from qwarden.tables.containers.delimited import Delimited
from qwarden.tables.containers.jsonlines import JsonLines
from qwarden.tables.containers.rows import PLACE, Counts, Field, Rows
from qwarden.tables.names import key, listed, recode
from qwarden.tables.options import ReadOptions
from qwarden.tables.schema import IDENTITY, ROW_NUMBER, SECOND_LABEL, Kind, Schema
from qwarden.tables.times import Clock

log = logging.getLogger(__name__)


class Table(ABC):
    name: str
    schema: Schema
    counts: Counts  # of the latest reading
    left_out: dict[str, str]  # column: why it is no feature

    @property
    def format(self) -> str:
        return self.schema.name

    @property
    def extractor(self) -> str:
        return self.schema.extractor

    def batches(self) -> Iterator[pl.DataFrame]:
        """Read from the start. What was skipped is reported at the end."""
        self.counts = Counts()
        for batch in self.read(self.counts):
            if batch.height:
                self.counts.rows += batch.height
                yield batch
        self.counts.skipped = +self.counts.skipped
        skipped = listed(f"{reason} ({n:,})" for reason, n in self.counts.skipped.items())
        if not self.counts.rows:
            why = f"skipped: {skipped}" if skipped else "it is only a header; give the data files"
            raise QwardenError(f"{self.name}: no rows to read ({why})")
        if skipped:
            log.warning(f"{self.name}: skipped: {skipped}")

    @abstractmethod
    def read(self, counts: Counts) -> Iterator[pl.DataFrame]:
        """The batches, some perhaps empty. Adds all but the number of rows to `counts`."""


class StoredTable(Table):
    """One file or frame, read by its schema."""

    def __init__(self, rows: Rows, options: ReadOptions) -> None:
        self.name, self.rows, self.counts = rows.name, rows, Counts()
        self._benign = options.benign
        schema, names = recognise(rows, options.format)
        self._mark = _decimal_mark(rows)
        asked = self._asked_label(names, options.label)
        if schema is None:
            schema = generic.describe(names, rows.sample, self._mark, asked)
        elif isinstance(rows, JsonLines):
            absent = {name: at for at, name in schema.spellings.items() if name not in names}
            names += absent
        if isinstance(rows, Delimited):
            rows.furniture = schema.furniture
        self.schema = schema
        self.label_column = asked or next((name for name in schema.label if name in names), None)
        self.left_out = {}
        self._kinds: dict[str, Kind] = {}
        self._fields: dict[int, Field] = {}
        self._plan(names)

    def _asked_label(self, names: list[str], asked: str | None) -> str | None:
        if asked is None:
            return None
        for spellings in (self.rows.header or names, names):
            for spelling, name in zip(spellings, names, strict=True):
                if key(spelling) == key(asked):
                    return name
        shown = listed(self.rows.header or names, most=30)
        raise QwardenError(f"{self.name}: no column is called {asked!r}; there are {shown}")

    def _plan(self, names: list[str]) -> None:
        """Decide which columns are read, as what, and which of them may be features."""
        schema = self.schema
        for place, name in enumerate(names):
            kind = schema.kind(name)
            if name == self.label_column:
                name, kind = "label", Kind.TEXT
            elif kind is None:
                self.left_out[name or "unnamed"] = _why_unread(schema, name)
                continue
            elif name in schema.leaks or name in schema.identity:
                self.left_out[name] = schema.leaks.get(name, IDENTITY)
            if name in self._kinds:
                self.left_out[f"{name} (again)"] = "repeats an earlier column's name"
                continue
            # With any other decimal mark, a parser could take 1.234 for a little over one.
            typed = kind == Kind.NUMBER and self._mark == "."
            self._fields[place] = Field(name, schema.precision if typed else pl.String)
            self._kinds[name] = kind
        if not self._fields:
            raise QwardenError(f"{self.name}: none of its columns can be used")

    def read(self, counts: Counts) -> Iterator[pl.DataFrame]:
        clock = partial(Clock, day_first=self.schema.day_first, epoch=self.schema.epoch)
        clocks = {name: clock() for name, kind in self._kinds.items() if kind == Kind.TIME}
        for cells in self.rows.read(self._fields, counts):
            if cells.height:
                frame = self._typed(cells, clocks)
                frame = self.schema.convert(frame) if self.schema.convert else frame
                yield self._labelled(frame, counts) if "label" in frame else frame

    def _typed(self, cells: pl.DataFrame, clocks: dict[str, Clock]) -> pl.DataFrame:
        try:
            return pl.DataFrame([self._column(cells[name], clocks) for name in self._kinds])
        except values.BadValueError as error:
            place = f"{self.rows.unit} {cells[PLACE][error.row]:,}"
            raise QwardenError(f"{self.name}: {place}: {error}") from None

    def _column(self, cells: pl.Series, clocks: dict[str, Clock]) -> pl.Series:
        match self._kinds[cells.name]:
            case Kind.NUMBER:
                return values.numbers(cells, self.schema.precision, self._mark)
            case Kind.TEXT:
                return values.text(cells)
            case Kind.PORT:
                return values.ports(cells)
            case Kind.PROTOCOL:
                return values.protocols(cells)
            case Kind.TIME:
                return clocks[cells.name].read(cells, self._mark, strict=False)
            case Kind.STORED:
                return cells

    def _labelled(self, frame: pl.DataFrame, counts: Counts) -> pl.DataFrame:
        counts.labels.update(dict(frame["label"].drop_nulls().value_counts().iter_rows()))
        label = recode(
            frame["label"], partial(self.schema.label_of, benign=self._benign), pl.String
        )
        family = recode(label, self.schema.family_of, pl.String)
        return frame.with_columns(label=label, family=family)


def _why_unread(schema: Schema, name: str) -> str:
    if name in schema.unread:
        return schema.unread[name]
    if name in schema.label:
        return SECOND_LABEL
    return ROW_NUMBER if name in ("", "unnamed_0") else f"not a column of {schema.title}"


def _decimal_mark(rows: Rows) -> str | None:
    """None where the first rows leave it open, as they can between semicolons."""
    if not isinstance(rows, Delimited):
        return "."
    cells = {cell for row in rows.sample for cell in row if "," in cell or "." in cell}
    has_commas = any("," in cell for cell in cells)
    if rows.layout.comment or (rows.layout.separator != ";" and not has_commas):
        return "."
    return values.decimal_mark(cells) or ("." if rows.layout.separator == "," else None)
