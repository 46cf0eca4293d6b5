"""Host context for flows that come from a log, by the same code that serves packets."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from qwarden.flows import schema
from qwarden.flows.endpoints import endpoints_of
from qwarden.flows.hosts import CONTEXT, EVENT, SETTLE_NS, STARTED, new_hosts, outcome, replay
from qwarden.jit import kernel

MAX_UNSETTLED = 500_000  # past it, the oldest flow is settled early


def with_context(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same rows in the same order, with the context columns. They come sorted by `start`."""
    context = LogContext()
    yield from filter(len, map(context.add, batches))
    yield from filter(len, [context.add(pl.DataFrame(), settle_all=True)])


class LogContext:
    def __init__(self) -> None:
        self._hosts, self._clock_ns = new_hosts(), 0
        self._waiting = pl.DataFrame()
        self._outcomes = np.zeros(0, EVENT)  # of the waiting flows, with their times of starting

    def add(self, flows: pl.DataFrame, *, settle_all: bool = False) -> pl.DataFrame:
        """Gives the flows that are now settled; the latest wait for those just after them."""
        waiting, outcomes = self._waiting, self._outcomes
        if len(flows):
            waiting = pl.concat([*filter(len, [waiting]), flows], how="diagonal_relaxed")
            outcomes = np.concatenate([outcomes, _outcomes(flows, self._clock_ns)], dtype=EVENT)
            self._clock_ns = outcomes["time_ns"][-1]
        events = np.empty(2 * len(outcomes), EVENT)
        count, settled = _interleave(outcomes, len(self._outcomes), settle_all, events)
        contexts = np.empty(settled, CONTEXT)
        replay(self._hosts, events[:count], contexts, contexts[:0])
        self._waiting, self._outcomes = waiting[settled:], outcomes[settled:]
        columns = (pl.Series(name, contexts[name].copy()) for name in schema.CONTEXT)
        return waiting[:settled].with_columns(columns)


def _outcomes(flows: pl.DataFrame, clock_ns: int) -> np.ndarray:
    events = endpoints_of(flows, EVENT)
    # A late row counts from when it came.
    events["time_ns"] = flows["start"].dt.epoch("ns").clip(clock_ns).cum_max().to_numpy()
    counts = flows.select("fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes")
    _judge_outcomes(counts.fill_null(0).cast(pl.Int64).to_numpy(order="c", writable=True), events)
    return events


@kernel
def _judge_outcomes(counts: np.ndarray, events: np.ndarray) -> None:
    for row in range(len(events)):
        total_bytes = counts[row, 2] + counts[row, 3]
        events[row].kind = outcome(events[row], counts[row, 0], counts[row, 1], total_bytes)


@kernel
def _interleave(
    outcomes: np.ndarray, started: int, is_last: bool, events: np.ndarray
) -> tuple[int, int]:
    """List the starts from `started` on, with the outcomes that fall due between them.

    Gives the numbers of events and of flows settled.
    """
    count = settled = 0
    while started < len(outcomes) or (is_last and settled < started):
        is_due = settled < started and (
            started == len(outcomes)
            or started - settled > MAX_UNSETTLED
            or outcomes[settled].time_ns + SETTLE_NS <= outcomes[started].time_ns
        )
        events[count] = outcomes[settled if is_due else started]
        if is_due:
            events[count].slot = settled
            settled += 1
        else:
            events[count].kind = STARTED
            started += 1
        count += 1
    return count, settled
