"""CSV and its relatives. Polars parses the regular stretches, and `csv` the odd lines between."""

import csv
import io
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import polars as pl

from qwarden.errors import QwardenError
from qwarden.files import Input
from qwarden.tables.containers.layout import Layout
from qwarden.tables.containers.lines import CUT_ROW, SMALL_BLOCK, Block, blocks, count
from qwarden.tables.containers.rows import PLACE, SAMPLE_ROWS, Counts, Field, check_width
from qwarden.tables.names import key

log = logging.getLogger(__name__)


class Delimited:
    unit = "line"

    def __init__(self, source: Input, layout: Layout, head: Sequence[str]) -> None:
        assert layout.header is not None
        check_width(source.name, len(layout.header))
        self.name, self.source, self.layout = source.name, source, layout
        self.inputs: Sequence[Input] = [source]
        self.header: list[str] | None = list(layout.header)
        self.furniture: str | None = None  # a pattern for lines that are not rows, such as totals
        self._width = len(layout.header)
        self._quote = layout.quote.encode() if layout.quote else None
        self._warned_of_encoding = False
        self.sample = [
            ["" if cell in layout.missing else cell for cell in cells[: self._width]]
            for _, cells in layout.first_records(head[layout.skip :], SAMPLE_ROWS)
            if len(cells) >= self._width and not self._is_comment(cells)
            if not self._is_header(cells)
        ]

    def take_header_as_row(self) -> None:
        assert self.header is not None
        self.sample.insert(0, self.header)
        self.header, self.layout = None, self.layout.without_header()

    def read(self, fields: Mapping[int, Field], counts: Counts) -> Iterator[pl.DataFrame]:
        if self.layout.titles:
            counts.skipped["line above the table"] += self.layout.titles
        for block in blocks(self.source, self._quote, self.layout.skip):
            yield from self._parse(block, fields, counts)

    def _parse(
        self, block: Block, fields: Mapping[int, Field], counts: Counts
    ) -> Iterator[pl.DataFrame]:
        """Halving closes in on an odd line, so that the lines around it keep their speed."""
        if (frame := self._regular(block, fields)) is not None:
            filled = frame.filter(pl.any_horizontal(pl.exclude(PLACE).is_not_null()))
            counts.skipped["empty row"] += frame.height - filled.height
            yield filled
        elif len(block.data) > SMALL_BLOCK and (halves := block.halves(self._quote)):
            for half in halves:
                yield from self._parse(half, fields, counts)
        else:
            yield from self._irregular(block, fields, counts)

    def _regular(self, block: Block, fields: Mapping[int, Field]) -> pl.DataFrame | None:
        """Parse a block in which every line is one row of the right width, if this is one."""
        data = block.data.replace(b"   ", b"\t") if self.layout.spaced else block.data
        separators = block.lines * (self._width - 1)
        if not data.endswith(b"\n") or self._separators(data) != separators:
            return None
        last = self._width - 1
        wanted = {last: Field("#last", pl.String), **fields}
        as_text = {place: Field(field.name, pl.String) for place, field in wanted.items()}
        frame = self._polars(data, wanted)
        frame = self._polars(data, as_text) if frame is None else frame
        if frame is None or frame.height != block.lines or self._repeats_header(frame, wanted):
            return None
        # The total is right, so if no row is short, none is long.
        if frame[wanted[last].name].has_nulls() and not self._evenly_wide(data):
            return None
        places = pl.int_range(block.first_line, block.first_line + block.lines)
        return frame.drop("#last", strict=False).with_columns(places.alias(PLACE))

    def _polars(self, data: bytes, fields: Mapping[int, Field]) -> pl.DataFrame | None:
        columns = [fields.get(place, Field(f"#{place}", pl.String)) for place in range(self._width)]
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                data,
                has_header=False,
                separator=self.layout.separator,
                quote_char=self.layout.quote if self._quote and self._quote in data else None,
                schema=dict(columns),
                columns=sorted(fields),
                null_values=list(self.layout.missing) or None,
            )
        return None

    def _separators(self, data: bytes) -> int:
        return count(data, self.layout.separator.encode())

    def _evenly_wide(self, data: bytes) -> bool:
        lines = pl.Series([data.decode(errors="replace")[:-1]]).str.split("\n").explode()
        return lines.str.count_matches(self.layout.separator, literal=True).n_unique() == 1

    def _repeats_header(self, frame: pl.DataFrame, fields: Mapping[int, Field]) -> bool:
        """A header cannot hide among numbers, but it can where all was read as text."""
        if self.header is None or any(dtype != pl.String for dtype in frame.dtypes):
            return False
        place = max(fields, key=lambda place: (bool(self.header and self.header[place]), place))
        cells = frame[fields[place].name].str.strip_chars().str.to_lowercase()
        return bool((cells == self.header[place].lower()).any())

    def _irregular(
        self, block: Block, fields: Mapping[int, Field], counts: Counts
    ) -> Iterator[pl.DataFrame]:
        rows: dict[int, list[str]] = {}
        try:
            for line, cells in self._records(block):
                if reason := self._why_no_row(line, cells, ends=block.data.endswith(b"\n")):
                    counts.skipped[reason] += 1
                elif not self._is_furniture(cells):
                    rows[line] = cells
        except QwardenError:
            yield self._frame(rows, fields)
            raise
        yield self._frame(rows, fields)

    def _frame(self, rows: Mapping[int, list[str]], fields: Mapping[int, Field]) -> pl.DataFrame:
        missing = ("", *self.layout.missing)
        cells = {
            name: [None if row[place] in missing else row[place] for row in rows.values()]
            for place, (name, _) in fields.items()
        }
        frame = pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String))
        return frame.with_columns(pl.Series(PLACE, list(rows), pl.Int64))

    def _records(self, block: Block) -> Iterator[tuple[int, list[str]]]:
        text = block.data.decode(errors="replace").replace("\r", "").replace("\ufeff", "")
        if not self._warned_of_encoding and text.count("\ufffd") > block.data.count(
            b"\xef\xbf\xbd"
        ):
            self._warned_of_encoding = True
            log.warning(f"{self.name}: some bytes are not UTF-8, and are read as \ufffd")
        line = block.first_line
        try:
            for read, cells in self.layout.records(io.StringIO(text), strict=True):
                yield line, cells
                line = block.first_line + read
        except csv.Error:
            if block.data.endswith(b"\n"):
                raise self._error(line, "a quotation mark is not closed, or is misplaced") from None
            yield line, ["cut inside quotes"]

    def _why_no_row(self, line: int, cells: list[str], ends: bool) -> str | None:
        if not any(cells):
            return "empty row"
        if self._is_furniture(cells):
            if cells[0] == "#fields" and not self._is_header(cells[1:]):
                raise self._error(line, "the fields change here; give each log as its own file")
            return None
        if self._is_header(cells):
            return "repeated header"
        if not ends and (len(cells) < self._width or self.source.cut_short):
            return CUT_ROW
        if len(cells) < self._width or any(cells[self._width :]):
            raise self._error(line, f"{len(cells)} fields, where the table has {self._width}")
        return None

    def _is_header(self, cells: Sequence[str]) -> bool:
        if self.header is None or key(cells[0]) != key(self.header[0]):
            return False
        return [key(cell) for cell in cells if cell] == [key(name) for name in self.header if name]

    def _is_comment(self, cells: Sequence[str]) -> bool:
        return self.layout.comment is not None and cells[0].startswith(self.layout.comment)

    def _is_furniture(self, cells: Sequence[str]) -> bool:
        if self.furniture and re.fullmatch(self.furniture, ",".join(cells).rstrip(",")):
            return True
        return self._is_comment(cells)

    def _error(self, line: int, cause: str) -> QwardenError:
        return QwardenError(f"{self.name}: line {line:,}: {cause}")
