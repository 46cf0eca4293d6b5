"""Rows that already have types: Parquet files, and frames in memory."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import polars as pl

from qwarden.errors import QwardenError
from qwarden.files import Input
from qwarden.tables.containers.rows import PLACE, Counts, Field, check_width

_SLICE_ROWS = 50
_BATCH_CELLS = 2**24


class Frames:
    unit = "row"

    def __init__(self, name: str, rows: pl.LazyFrame, inputs: Sequence[Input] = ()) -> None:
        self.name, self._rows, self.inputs = name, rows, inputs
        with self._readable():
            check_width(name, rows.collect_schema().len())
            self._height: int = rows.select(pl.len()).collect().item()
            # From the middle and the end too: such files are often sorted by label.
            starts = range(
                0, self._height or 1, max((self._height - _SLICE_ROWS) // 2, _SLICE_ROWS)
            )
            head = pl.concat(rows.slice(start, _SLICE_ROWS).collect() for start in starts)
        self.header: list[str] | None = head.columns
        self.sample = [
            ["" if v is None else str(v) for v in row] for row in _printable(head).rows()
        ]

    @classmethod
    def parquet(cls, source: Input) -> Self:
        """Parquet is read from its end, so a pipe or a compressed file is first copied to disk."""
        if not (source.is_pipe or source.compressed):
            return cls(source.name, pl.scan_parquet(source.path.resolve(), glob=False), [source])
        folder = tempfile.TemporaryDirectory(prefix="qwarden-")
        copy = Path(folder.name) / "rows.parquet"
        with source.open() as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        frames = cls(source.name, pl.scan_parquet(copy, glob=False), [source])
        weakref.finalize(frames, folder.cleanup)
        return frames

    def read(self, fields: Mapping[int, Field], counts: Counts) -> Iterator[pl.DataFrame]:
        rows = self._rows.select(pl.nth(at).alias(name) for at, (name, _) in fields.items())
        size = _BATCH_CELLS // max(len(fields), 16)
        with self._readable():
            for start in range(0, self._height, size):
                batch = rows.slice(start, size).collect()
                yield batch.with_columns((pl.int_range(pl.len()) + start + 1).alias(PLACE))

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).splitlines()[0]
            raise QwardenError(f"{self.name}: cannot be read as a table ({cause})") from None


def _printable(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.Datetime).dt.to_string())
