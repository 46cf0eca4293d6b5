"""Writing a stream of batches as one table, whole or not at all."""

import queue
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from qwarden.errors import QwardenError
from qwarden.files import StrPath, atomic_output

_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.f%:z"
_FORMULA_START = r"^([=+\-@\t\r])"
_ROW_GROUP = 24_576


def write_batches(path: StrPath, batches: Iterable[pl.DataFrame]) -> None:
    """Write batches of the same columns, if there are any. The name's ending gives the format."""
    sink, remaining = sink_for(path), iter(batches)
    if (first := next(remaining, None)) is None:
        return
    # Polars pulls batches from threads of its own; they are made here, where Ctrl-C can stop them.
    handed: queue.Queue[pl.DataFrame | None] = queue.Queue(1)

    def source(*_: object) -> Iterator[pl.DataFrame]:
        while (batch := handed.get()) is not None:
            yield batch

    def hand_over(batch: pl.DataFrame | None) -> None:
        while not writing.done():
            with suppress(queue.Full):
                return handed.put(batch, timeout=0.1)
        try:
            return writing.result()
        except (OSError, pl.exceptions.ComputeError) as error:
            raise QwardenError(f"{path}: could not be written ({error})") from None

    with atomic_output(path) as scratch, ThreadPoolExecutor(1) as writer:
        writing = writer.submit(sink, register_io_source(source, schema=first.schema), scratch)
        try:
            for batch in chain([first], remaining):
                hand_over(batch)
        finally:
            hand_over(None)
        wait([writing])
        hand_over(None)  # raises what went wrong with the last batches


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
