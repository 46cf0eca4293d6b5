"""Writing a stream of batches as one table, whole or not at all."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from qwarden.errors import QwardenError
from qwarden.files import StrPath, atomic_output

_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.f%:z"
_FORMULA_START = r"^([=+\-@\t\r])"
_ROW_GROUP = 1 << 15


def write_batches(path: StrPath, batches: Iterable[pl.DataFrame]) -> None:
    """Write batches with the same columns. The name's ending chooses the format."""
    sink = sink_for(path)
    remaining = iter(batches)
    first = next(remaining, pl.DataFrame())
    failures: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from chain([first], remaining)
        except BaseException as failure:  # Polars would wrap it in an error of its own
            failures.append(failure)

    with atomic_output(path) as scratch:
        try:
            sink(register_io_source(source, schema=first.schema), scratch)
        except (OSError, pl.exceptions.ComputeError) as error:
            raise QwardenError(f"{path}: could not be written ({error})") from None
        if failures:
            raise failures[0]


def sink_for(path: StrPath) -> Callable[[pl.LazyFrame, Path], None]:
    sinks = {".parquet": _parquet, ".csv": _csv, ".jsonl": _json_lines}
    if (ending := Path(path).suffix.lower()) not in sinks:
        raise QwardenError(f"{path}: the name must end in {', '.join(sinks)}")
    return sinks[ending]


def _parquet(table: pl.LazyFrame, path: Path) -> None:
    table.sink_parquet(path, compression="lz4", statistics=False, row_group_size=_ROW_GROUP)


def _csv(table: pl.LazyFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    text = (pl.selectors.string() | pl.selectors.enum() | pl.selectors.categorical()).cast(
        pl.String
    )
    safe = table.with_columns(text.str.replace(_FORMULA_START, "'$1"))
    names = pl.Series(table.collect_schema().names(), dtype=pl.String)
    safe = safe.rename(dict(zip(names, names.str.replace(_FORMULA_START, "'$1"), strict=True)))
    safe.sink_csv(path, datetime_format=_TIME_FORMAT)


def _json_lines(table: pl.LazyFrame, path: Path) -> None:
    table.sink_ndjson(path)
