"""Host context for flows that come from a log, by the same code that serves packets."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from qwarden.capture.packets import ENDPOINTS
from qwarden.flows import schema
from qwarden.flows.endpoints import endpoints_of
from qwarden.flows.hosts import (
    CONTEXT_FIELDS,
    SETTLE_NS,
    Hosts,
    has_failed,
    new_hosts,
    note_start,
    settle,
)
from qwarden.jit import kernel

MAX_UNSETTLED = 500_000  # past it, the oldest flow is settled early

_COUNTS = [(name, "i8") for name in ("fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes")]
_LOGGED = np.dtype([*ENDPOINTS, ("start_ns", "i8"), *_COUNTS, *CONTEXT_FIELDS], align=True)


def with_context(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same rows in the same order, with the context columns. They come sorted by `start`."""
    hosts, clock_ns = new_hosts(), np.zeros(1, np.int64)
    waiting: list[pl.DataFrame] = []
    records = np.zeros(0, _LOGGED)
    for batch in batches:
        started = len(records)
        frame = pl.concat([*waiting, batch], how="diagonal_relaxed")
        records = np.concatenate([records, _records(batch)], dtype=_LOGGED)
        settled = _replay(hosts, records, started, clock_ns, False)
        if settled:
            yield _joined(frame[:settled], records[:settled])
        waiting, records = [frame[settled:]], records[settled:]
    if len(records):
        _replay(hosts, records, len(records), clock_ns, True)
        yield _joined(waiting[0], records)


def _records(flows: pl.DataFrame) -> np.ndarray:
    records = endpoints_of(flows, _LOGGED)
    records["start_ns"] = flows["start"].dt.epoch("ns").to_numpy()
    for name, _ in _COUNTS:
        records[name] = flows[name].fill_null(0).to_numpy()
    return records


def _joined(flows: pl.DataFrame, records: np.ndarray) -> pl.DataFrame:
    return flows.with_columns(pl.Series(name, records[name].copy()) for name in schema.CONTEXT)


@kernel
def _replay(
    hosts: Hosts, flows: np.ndarray, started: int, clock_ns: np.ndarray, is_last: bool
) -> int:
    """Start the flows from `started` on, settling earlier ones as time passes. Gives how many."""
    settled = 0
    for index in range(started, len(flows) + is_last):
        is_over = index == len(flows)
        if not is_over:  # a late row counts from when it came
            clock_ns[0] = flows[index].start_ns = max(clock_ns[0], flows[index].start_ns)
        while settled < index:
            flow = flows[settled]
            due_ns = flow.start_ns + SETTLE_NS
            if not (is_over or due_ns <= clock_ns[0] or index - settled > MAX_UNSETTLED):
                break
            total_bytes = flow.fwd_bytes + flow.bwd_bytes
            failed = has_failed(flow.protocol, flow.fwd_packets, flow.bwd_packets, total_bytes)
            settle(hosts, flow, failed, due_ns)
            settled += 1
        if not is_over:
            note_start(hosts, flows[index], clock_ns[0])
    return settled
