"""Times as programs, people and spreadsheets write them. A time with no zone is UTC."""

import re
from typing import Literal

import polars as pl

from qwarden.flows.schema import TIME
from qwarden.tables import values
from qwarden.tables.values import BadValueError

_NUMERIC_DATE = r"^([0-9]{1,2})([/.-])([0-9]{1,2})[/.-](\d{4}|\d{2})\b"
_NAMED_DATES = ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d %Y", "%B %d %Y", "%d %B %Y")
_CLOCKS = (" %H:%M:%S%.f", " %H:%M", " %I:%M:%S%.f %p", " %I:%M %p")
# Tried on the whole column before anything is tidied. Those of fixed width are much the fastest.
_USUAL = (
    *("%Y-%m-%d %H:%M:%S.%6f", "%Y/%m/%d %H:%M:%S.%6f", "%Y-%m-%d %H:%M:%S"),
    *("%Y-%m-%dT%H:%M:%S.%6fZ", "%Y-%m-%dT%H:%M:%S.%6f+0000"),
    *("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z"),
)
_SPREADSHEET_EPOCH_DAYS = 25_569
_LAST_SECOND = 9e9  # nanoseconds since 1970 run out soon after


class Clock:
    """Reads one column, batch by batch, and remembers whether its days come before its months."""

    def __init__(self, *, day_first: bool | None = None, epoch: bool = False) -> None:
        self._day_first = day_first  # the format's habit; the cells may prove otherwise
        self._epoch = epoch  # the format counts seconds from 1970, so even small numbers do
        self._proven = False

    def read(self, cells: pl.Series, mark: str | None = ".", strict: bool = True) -> pl.Series:
        """Unless `strict`, what cannot be read for certain is null."""
        if cells.dtype in (pl.Datetime, pl.Date):
            return cells.cast(TIME)
        if cells.dtype.is_numeric():
            times = self._from_numbers(cells.cast(pl.Float64))
        else:
            cells = values.text(cells)
            times = self._from_text(cells, mark, strict)
        if strict:
            bad = times.is_null() & cells.is_not_null()
            values.refuse(cells, bad, "is not a date and time, like 2024-03-31 14:05:00")
        return times.alias(cells.name)

    def _from_numbers(self, counts: pl.Series) -> pl.Series:
        """Seconds, milli-, micro- or nanoseconds since 1970, or a spreadsheet's days since 1900."""
        count = pl.first()
        days = pl.lit(not self._epoch) & count.is_between(30_000, 80_000)
        seconds = (
            pl.when(count > 1e17).then(count / 1e9)
            .when(count > 1e14).then(count / 1e6)
            .when(count > 1e11).then(count / 1e3)
            .when(days).then(((count - _SPREADSHEET_EPOCH_DAYS) * 86_400).round(3))
            .when(pl.lit(self._epoch) | (count > 1e8)).then(count)
        )  # fmt: skip
        microseconds = pl.when(seconds.is_between(0, _LAST_SECOND)).then((seconds * 1e6).round())
        return counts.to_frame().select((microseconds.cast(pl.Int64) * 1000).cast(TIME)).to_series()

    def _from_text(self, cells: pl.Series, mark: str | None, strict: bool) -> pl.Series:
        first = next(iter(cells.drop_nulls().head(1)), "")
        if re.match(r"\d{4}[-/]", first):
            for usual in _USUAL:
                if _parsed(pl.Series([first]), usual).item() is not None:
                    times = _parsed(cells, usual)
                    if times.null_count() == cells.null_count():
                        return times
        elif not re.search(r"[:/]", first):
            try:
                return self._from_numbers(values.numbers(cells, pl.Float64, mark))
            except BadValueError:
                pass  # such as 31.03.2024
        distinct = cells.drop_nulls().unique(maintain_order=True)
        times = _any_format(self._year_first(cells, _tidy(distinct), strict))
        return cells.replace_strict(distinct, times, default=None, return_dtype=TIME)

    def _year_first(self, cells: pl.Series, text: pl.Series, strict: bool) -> pl.Series:
        first, dividers, second, _ = text.str.extract_groups(_NUMERIC_DATE).struct.unnest()
        first, second = first.cast(pl.Int8), second.cast(pl.Int8)
        if not self._proven and ((first > 12).any() or (second > 12).any()):
            self._day_first, self._proven = bool((first > 12).any()), True
        if self._day_first is None and (first != second).any() and not (dividers == ".").any():
            if not strict:
                return text.set(first.is_not_null(), None)
            cause = "could be day first or month first; write dates like 2024-03-31"
            values.refuse(cells, cells.str.contains(_NUMERIC_DATE), cause)
        order = "${4}-${1}-${3}" if self._day_first is False else "${4}-${3}-${1}"
        return text.str.replace(_NUMERIC_DATE, order).str.replace(r"^(\d\d-\d+-)", "20${1}")


def _tidy(text: pl.Series) -> pl.Series:
    return (
        text.str.replace(r"(:\d\d),(\d)", "${1}.${2}")
        .str.replace(r"(\d)T(\d)", "${1} ${2}")
        .str.replace_all(r"[,\s]+", " ")
        .str.replace(r"(?i) ?(z|utc|gmt)$", "+00:00")
        .str.replace(r"^(\d{4})[/.](\d+)[/.]", "${1}-${2}-")
    )


def _any_format(text: pl.Series) -> pl.Series:
    times = pl.Series(dtype=TIME).extend_constant(None, len(text))
    pending = text.str.contains(r"\d[- ]\w+[- ]\d|^\w+ \d+ \d").fill_null(False)
    for date in ("%Y-%m-%d", *_NAMED_DATES):
        for clock in (*_CLOCKS, *(f"{clock}%#z" for clock in _CLOCKS), ""):
            if not pending.any():
                return times
            found = _parsed(text.set(~pending, None), date + clock)
            times = times.zip_with(found.is_null(), found)
            pending &= times.is_null()
    return times


def _parsed(text: pl.Series, spelling: str) -> pl.Series:
    def parse(unit: Literal["us", "ns"]) -> pl.Series:
        return text.str.to_datetime(
            spelling, time_unit=unit, time_zone="UTC", strict=False, cache=False
        )

    # Outside these centuries, nanoseconds would wrap around without a word.
    is_near = text.str.starts_with("20") | text.str.starts_with("19")
    if spelling.startswith("%Y") and is_near.all():
        return parse("ns")
    return parse("ns").set(~parse("us").dt.year().is_between(1900, 2200).fill_null(False), None)
