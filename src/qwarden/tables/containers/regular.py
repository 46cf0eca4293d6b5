"""Parsing a block of delimited text in which every line is one row of the right width."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import polars as pl

from qwarden.tables.containers.layout import Layout
from qwarden.tables.containers.lines import SMALL_BLOCK, Block, count
from qwarden.tables.containers.rows import PLACE, Field

TOTALS = r"(?i)(grand )?totals?:?|sum:?"  # the first cell of a spreadsheet's last row
_LAST = "#last"


class RegularRows:
    """Each method gives None for a block that is not regular. They can run on any thread."""

    def __init__(self, layout: Layout, width: int, fields: Mapping[int, Field]) -> None:
        self._layout, self._width, self._fields = layout, width, dict(sorted(fields.items()))
        self._separator = layout.separator.encode()
        self._quote = layout.quote.encode() if layout.quote else None

    def parse(self, block: Block) -> pl.DataFrame | None:
        data = block.data.replace(b"   ", b"\t") if self._layout.spaced else block.data
        last = self._width - 1
        if not _ends_with_a_row(data) or not self._has_separators(data, block.lines * last):
            return None
        fields = {last: Field(_LAST, pl.String), **self._fields}
        frame = self._polars(data, self._width, fields)
        if frame is None:
            as_text = {place: Field(field.name, pl.String) for place, field in fields.items()}
            frame = self._polars(data, self._width, as_text)
        if frame is None or frame.height != block.lines or self._repeats_header(frame):
            return None
        # The total is right, so if no row is short, none is long.
        if frame[fields[last].name].has_nulls() and not self._is_evenly_wide(data):
            return None
        return _numbered(frame.drop(_LAST, strict=False), block)

    def parse_quickly(self, block: Block) -> pl.DataFrame | None:
        """The same rows, if the numbers are plain. It loads Numba, so it suits large files."""
        from qwarden.tables.containers import splitter

        amounts = {at: field for at, field in self._fields.items() if field.dtype == pl.Float32}
        others = {at: field for at, field in self._fields.items() if at not in amounts}
        if not (amounts and others and self._quote == b'"' and _ends_with_a_row(block.data)):
            return self.parse(block)
        roles = np.full(self._width, splitter.SKIP)
        roles[list(others)], roles[list(amounts)] = splitter.TEXT, range(len(amounts))
        data = np.frombuffer(block.data, np.uint8)
        numbers, text = np.empty((len(amounts), block.lines), np.float32), np.empty_like(data)
        length = splitter.split_rows(data, self._separator[0], roles, numbers, text)
        if length != splitter.IRREGULAR:
            cells = self._polars(
                text[:length].tobytes(), len(others), dict(enumerate(others.values()))
            )
            if cells is not None and cells.height == block.lines:
                columns = map(pl.Series, (field.name for field in amounts.values()), numbers)
                return _numbered(cells.hstack(list(columns)), block)
        return self.parse(block)

    def _polars(self, data: bytes, width: int, fields: Mapping[int, Field]) -> pl.DataFrame | None:
        columns = [fields.get(place, Field(f"#{place}", pl.String)) for place in range(width)]
        is_quoted = self._quote is not None and self._quote in data
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                data,
                has_header=False,
                separator=self._layout.separator,
                quote_char=self._layout.quote if is_quoted else None,
                schema=dict(columns),
                columns=sorted(fields),
                null_values=[*self._layout.missing, *[""] * is_quoted] or None,
            )
        return None

    def _has_separators(self, data: bytes, expected: int) -> bool:
        if count(data, self._separator) == expected:
            return True
        return bool(self._quote and self._quote in data) and self._dividers(data).sum() == expected

    def _is_evenly_wide(self, data: bytes) -> bool:
        line_ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        dividers_before = np.searchsorted(np.flatnonzero(self._dividers(data)), line_ends)
        return bool((np.diff(dividers_before, prepend=0) == self._width - 1).all())

    def _dividers(self, data: bytes) -> np.ndarray:
        """Where there is a separator that is not inside quotes."""
        letters = np.frombuffer(data, np.uint8)
        is_divider: np.ndarray = letters == self._separator[0]
        if self._quote and self._quote in data:
            is_divider &= ~np.logical_xor.accumulate(letters == self._quote[0])
        return is_divider

    def _repeats_header(self, frame: pl.DataFrame) -> bool:
        """A header cannot hide among numbers, but it can where all was read as text."""
        header = self._layout.header
        if header is None or any(dtype != pl.String for dtype in frame.dtypes):
            return False
        place = max(self._fields, key=lambda place: (bool(header[place]), place))
        cells = frame[self._fields[place].name].str.strip_chars().str.to_lowercase()
        return bool((cells == header[place].lower()).any())


def _ends_with_a_row(data: bytes) -> bool:
    last_line = data[-SMALL_BLOCK:].rstrip(b'\r\n\t ,;|"').rpartition(b"\n")[2]
    return data.endswith(b"\n") and not re.match(TOTALS.encode(), last_line.lstrip(b'" '))


def _numbered(frame: pl.DataFrame, block: Block) -> pl.DataFrame:
    return frame.hstack([pl.Series(PLACE, np.arange(block.lines) + block.first_line)])
