"""CSV and its relatives. Regular stretches are parsed in bulk, and odd lines one by one."""

import csv
import io
import logging
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from qwarden.errors import QwardenError
from qwarden.executors import cores
from qwarden.files import Input
from qwarden.tables.containers.layout import Layout
from qwarden.tables.containers.lines import BLOCK_BYTES, CUT_ROW, SMALL_BLOCK, Block, blocks
from qwarden.tables.containers.regular import TOTALS, RegularRows
from qwarden.tables.containers.rows import (
    PLACE,
    SAMPLE_ROWS,
    Counts,
    Field,
    check_width,
    without_empty_rows,
)
from qwarden.tables.names import key

log = logging.getLogger(__name__)

_LARGE_BYTES = 2**26
_WORKERS = min(cores(), 8)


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
            if not (self._is_header(cells) or _is_totals(cells))
        ]

    def take_header_as_row(self) -> None:
        assert self.header is not None
        self.sample.insert(0, self.header)
        self.header, self.layout = None, self.layout.without_header()

    def read(self, fields: Mapping[int, Field], counts: Counts) -> Iterator[pl.DataFrame]:
        if self.layout.titles:
            counts.skipped["line above the table"] += self.layout.titles
        regular = RegularRows(self.layout, self._width, fields)
        for block, frame in self._first_attempts(regular):
            for piece, rows in self._pieces(block, frame, regular):
                if rows is None:
                    yield from self._irregular(piece, fields, counts)
                else:
                    yield without_empty_rows(rows, counts)

    def _first_attempts(self, regular: RegularRows) -> Iterator[tuple[Block, pl.DataFrame | None]]:
        """Each block, parsed if it is regular. Several are at work at once."""
        at_work: deque[tuple[Block, Future[pl.DataFrame | None]]] = deque()
        with ThreadPoolExecutor(_WORKERS) as pool:
            try:
                for number, block in enumerate(blocks(self.source, self._quote, self.layout.skip)):
                    is_large = max(self.source.size or 0, number * BLOCK_BYTES) >= _LARGE_BYTES
                    parse = regular.parse_quickly if is_large else regular.parse
                    at_work.append((block, pool.submit(parse, block)))
                    if len(at_work) > _WORKERS:
                        oldest, attempt = at_work.popleft()
                        yield oldest, attempt.result()
            except QwardenError:  # the blocks before the damage are still good
                yield from ((block, attempt.result()) for block, attempt in at_work)
                raise
            yield from ((block, attempt.result()) for block, attempt in at_work)

    def _pieces(
        self, block: Block, frame: pl.DataFrame | None, regular: RegularRows
    ) -> Iterator[tuple[Block, pl.DataFrame | None]]:
        """Halving closes in on an odd line, so that the lines around it keep their speed."""
        if (
            frame is None
            and len(block.data) > SMALL_BLOCK
            and (halves := block.halves(self._quote))
        ):
            for half in halves:
                yield from self._pieces(half, regular.parse(half), regular)
        else:
            yield block, frame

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
        if _is_totals(cells):
            return "row of totals"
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


def _is_totals(cells: Sequence[str]) -> bool:
    return bool(re.fullmatch(TOTALS, cells[0])) and not all(cells)
