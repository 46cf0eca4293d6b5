"""Host context for a log. It lists flows as they end, but context follows them as they start.

Only the few columns that context needs are put in order of start. The rows themselves wait in
their input order, and leave when their context has come back.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain, groupby

import polars as pl

from qwarden.flows import schema as flows
from qwarden.flows.context import with_context
from qwarden.tables.containers.rows import Counts
from qwarden.tables.logs.common import COUNTERS, HALVES, NOT_IP
from qwarden.tables.logs.pairing import OPENER

HELD_ROWS = 250_000  # a row may follow this many that started after it

_ROW = "#row"
_STEP_BACK, _STEP_BACK_ROWS = timedelta(hours=1), 100
_AFRESH = pl.DataFrame()
_FOR_CONTEXT = ("start", "end", "protocol", "src_port", "dst_port", *COUNTERS)
_LONE_FLOW = {
    **dict.fromkeys(flows.CONTEXT_COUNTS, 1),
    **dict.fromkeys((*flows.CONTEXT_PERCENTS, "channel_gap_s"), 0),
    "channel_jitter_pct": 100,
    "reach": flows.LOCAL,
}


def in_context(
    batches: Iterable[pl.DataFrame], counts: Counts, held_rows: int = HELD_ROWS
) -> Iterator[pl.DataFrame]:
    """The same batches in the same order, with the context columns. Late rows are counted."""
    waiting: deque[tuple[pl.DataFrame, int, int]] = deque()  # a batch, its end, its flows
    known = pl.DataFrame(schema={_ROW: pl.Int64, **flows.CONTEXT})  # context, by row number

    def starts() -> Iterator[pl.DataFrame]:
        end = 0
        for batch in batches:
            place = pl.int_range(pl.len())
            opener = pl.col(OPENER).cast(pl.Int64) if OPENER in batch else place
            is_flow = (opener == place) & (~pl.col(NOT_IP) if NOT_IP in batch else True)
            numbered = batch.with_columns((opener + end).alias(_ROW))
            addresses = HALVES if HALVES[0] in batch else ("src_ip", "dst_ip")
            events = numbered.select(_ROW, *addresses, *_FOR_CONTEXT).filter(
                batch.select(is_flow).to_series()
            )
            end += batch.height
            waiting.append((numbered, end, events.height))
            yield events

    def finished() -> Iterator[pl.DataFrame]:
        nonlocal known
        while waiting and (known[_ROW] < waiting[0][1]).sum() == waiting[0][2]:
            batch, end, _ = waiting.popleft()
            batch = batch.join(
                known.filter(pl.col(_ROW) < end), _ROW, "left", maintain_order="left"
            )
            known = known.filter(pl.col(_ROW) >= end)
            yield batch.with_columns(pl.col(n).fill_null(lone) for n, lone in _LONE_FLOW.items())

    parts = groupby(_by_start(starts(), counts, held_rows), lambda rows: rows is _AFRESH)
    for settled in chain.from_iterable(with_context(run) for is_gap, run in parts if not is_gap):
        known = pl.concat([known, settled.select(known.columns)])
        yield from (batch.drop(_ROW) for batch in finished())
    yield from (batch.drop(_ROW) for batch in finished())


def _by_start(
    batches: Iterable[pl.DataFrame], counts: Counts, held_rows: int
) -> Iterator[pl.DataFrame]:
    """A bounded sort: hold the latest starters, and let the others go in order."""
    held: list[pl.DataFrame] = []
    clock = None  # the latest start that has been let go
    for batch in batches:
        if batch.is_empty():
            continue
        if clock is not None:
            # After a step back in time, as between joined logs, all would seem to come at once.
            is_earlier = (pl.col("end") < clock - _STEP_BACK).fill_null(False)
            if batch.select(is_earlier.tail(_STEP_BACK_ROWS).all()).item():
                yield pl.concat([*held, batch.filter(~is_earlier)]).sort("start", _ROW)
                yield _AFRESH
                batch, held, clock = batch.filter(is_earlier), [], None
        if clock is not None:
            counts.late += batch.select((pl.col("start") < clock).sum()).item()
        pool = batch.sort("start", maintain_order=True)
        pool = held[0].merge_sorted(pool, "start", maintain_order=True) if held else pool
        going, staying = pool.head(max(pool.height - held_rows, 0)), pool.tail(held_rows)
        if going.height:
            clock = pl.lit(going["start"].tail(1)).first()
            # A row dated in the future would hold up all after it, so it goes as of now.
            is_stuck = pl.col(_ROW) < batch[_ROW][-1] - 2 * held_rows
            stuck = staying.filter(is_stuck).with_columns(start=clock)
            counts.late += stuck.height
            staying = staying.filter(~is_stuck) if stuck.height else staying
            yield pl.concat([going, stuck])
        held = [staying]
    yield from held
