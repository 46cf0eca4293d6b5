"""One file or frame, read by its schema."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from qwarden.errors import QwardenError
from qwarden.tables import generic, values
from qwarden.tables.catalog import recognise
from qwarden.tables.containers.delimited import Delimited
from qwarden.tables.containers.jsonlines import JsonLines
from qwarden.tables.containers.rows import PLACE, Counts, Field, Rows, without_empty_rows
from qwarden.tables.logs.common import COUNTERS, QUERY
from qwarden.tables.names import key, listed, recode
from qwarden.tables.options import ReadOptions
from qwarden.tables.schema import IDENTITY, ROW_NUMBER, SECOND_LABEL, Kind
from qwarden.tables.table import Table
from qwarden.tables.times import Clock
from qwarden.tables.values import BadValueError
from qwarden.threads import ahead

_KEPT_SAMPLE_ROWS = 9


class StoredTable(Table):
    def __init__(self, rows: Rows, options: ReadOptions) -> None:
        schema, names = recognise(rows, options.format, labelled=options.label is not None)
        self.rows, self._benign, self._mark = rows, options.benign, _decimal_mark(rows)
        asked = _asked_label(rows, names, options.label) if options.label else None
        schema = schema or generic.describe(rows.name, names, rows.sample, self._mark, asked)
        super().__init__(rows.name, schema, rows.inputs)

        if isinstance(rows, JsonLines) and schema.is_log:
            absent = {name: spelt for spelt, name in schema.spellings.items() if name not in names}
            rows.expect(absent.values(), schema.nested)
            names += absent
        if isinstance(rows, Delimited):
            rows.furniture = schema.furniture
        if missing := [schema.spelling(name) for name in schema.required if name not in names]:
            raise QwardenError(f"{self.name}: {schema.title} without {listed(missing)}")
        self.label_column = asked or next((name for name in schema.label if name in names), None)
        self.columns: dict[str, Kind] = {}  # those that are read
        self._fields: dict[int, Field] = {}
        self._plan(names)
        del rows.sample[_KEPT_SAMPLE_ROWS:]  # a folder can hold thousands of logs

    def _plan(self, names: list[str]) -> None:
        """Decide which columns are read, as what, and which of them may be features."""
        schema = self.schema
        for place, name in enumerate(names):
            kind = schema.kind(name)
            if name == self.label_column:
                name, kind = "label", Kind.TEXT
            elif kind is None:
                self.left_out[name or "unnamed"] = self._why_unread(name)
                continue
            elif name in schema.leaks or name in schema.identity:
                self.left_out[name] = schema.leaks.get(name, IDENTITY)
            if name in self.columns:
                self.left_out[f"{name} (again)"] = "repeats an earlier column's name"
                continue
            # With any other decimal mark, a parser could take 1.234 for a little over one.
            typed = kind == Kind.NUMBER and self._mark == "."
            self._fields[place] = Field(name, schema.precision if typed else pl.String)
            self.columns[name] = kind
        if not self._fields:
            raise QwardenError(f"{self.name}: none of its columns can be used")

    def _why_unread(self, name: str) -> str:
        if name in self.schema.unread:
            return self.schema.unread[name]
        if name in self.schema.label:
            return SECOND_LABEL
        return ROW_NUMBER if name in ("", "unnamed_0") else f"not a column of {self.schema.title}"

    def typical_start_ns(self) -> int:
        """When the first rows started; 0 if they do not say."""
        places = [place for place, field in self._fields.items() if field.name == "start"]
        cells = pl.Series([row[at] for row in self.rows.sample for at in places], dtype=pl.String)
        starts = self._clock().read(cells, self._mark, strict=False).drop_nulls().sort()
        return int(starts.dt.epoch("ns")[len(starts) // 2]) if len(starts) else 0

    def read(self, counts: Counts) -> Iterator[pl.DataFrame]:
        clocks = {name: self._clock() for name, kind in self.columns.items() if kind == Kind.TIME}
        for cells in ahead(self.rows.read(self._fields, counts), depth=2):
            if self.schema.keep is not None:
                kept = cells.filter(self.schema.keep)
                counts.skipped["not a flow record"] += cells.height - kept.height
                cells = kept
            yield from self._convert(cells, clocks, counts)

    def _clock(self) -> Clock:
        return Clock(day_first=self.schema.day_first, epoch=self.schema.epoch)

    def _convert(
        self, cells: pl.DataFrame, clocks: dict[str, Clock], counts: Counts
    ) -> Iterator[pl.DataFrame]:
        if cells.is_empty():
            return
        try:
            frame = pl.DataFrame([self._typed(cells[name], clocks) for name in self.columns])
            if isinstance(self.rows, Delimited) and all(x.has_nulls() for x in frame):  # dashes
                frame = without_empty_rows(frame.with_columns(cells[PLACE]), counts)
                cells = cells.filter(pl.col(PLACE).is_in(frame[PLACE].implode()))
                frame = frame.drop(PLACE)
            frame = self.schema.convert(frame) if self.schema.convert else frame
            if self.schema.is_log:
                _check_flows(frame)
        except BadValueError as error:
            yield from self._convert(cells[: error.row], clocks, counts)
            place = f"{self.rows.unit} {cells[PLACE][error.row]:,}"
            raise QwardenError(f"{self.name}: {place}: {error}") from None
        yield self._labelled(frame, counts) if "label" in frame else frame

    def _typed(self, cells: pl.Series, clocks: dict[str, Clock]) -> pl.Series:
        match self.columns[cells.name]:
            case Kind.NUMBER:
                return values.numbers(cells, self.schema.precision, self._mark)
            case Kind.TEXT:
                return values.text(cells)
            case Kind.ADDRESS:
                return values.addresses(cells)
            case Kind.PORT:
                return values.ports(cells)
            case Kind.PROTOCOL:
                return values.protocols(cells)
            case Kind.TIME:
                # A log's times decide its verdicts. A data set's only matter to a split by time.
                return clocks[cells.name].read(cells, self._mark, strict=self.schema.is_log)

    def _labelled(self, frame: pl.DataFrame, counts: Counts) -> pl.DataFrame:
        counts.labels.update(dict(frame["label"].drop_nulls().value_counts().iter_rows()))
        label_of = partial(self.schema.label_of, benign=self._benign)
        label = recode(frame["label"], label_of, pl.String)
        return frame.with_columns(
            label=label, family=recode(label, self.schema.family_of, pl.String)
        )


def _check_flows(frame: pl.DataFrame) -> None:
    is_flow = frame[QUERY].is_null() if QUERY in frame else True
    for column in frame:
        if column.name in ("start", "src_ip", "dst_ip", "protocol") and "src_ip" in frame:
            values.refuse(
                column, column.is_null() & is_flow, "leaves the flow without its identity"
            )
        elif column.name in COUNTERS:
            values.refuse(column, ~column.is_between(0, 2**63), "is not a count")


def _asked_label(rows: Rows, names: list[str], asked: str) -> str:
    for spellings in (rows.header or names, names):
        for spelling, name in zip(spellings, names, strict=True):
            if key(spelling) == key(asked):
                return name
    shown = listed(rows.header or names, most=30)
    raise QwardenError(f"{rows.name}: no column is called {asked!r}; there are {shown}")


def _decimal_mark(rows: Rows) -> str | None:
    """None where the first rows leave it open, as they can between semicolons."""
    if not isinstance(rows, Delimited):
        return "."
    has_commas = any("," in "".join(row) for row in rows.sample)
    if rows.layout.separator != ";" and not has_commas:
        return "."
    cells = {cell for row in rows.sample for cell in row if "," in cell or "." in cell}
    usual = "." if rows.layout.separator == "," or rows.layout.comment else None
    return values.decimal_mark(pl.Series(list(cells), dtype=pl.String)) or usual
