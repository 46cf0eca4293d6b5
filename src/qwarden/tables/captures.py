"""Many small captures as frames. Making a frame costs more than tracking a few flows does."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from qwarden.flows.stream import CaptureFlows, Shown
from qwarden.flows.stretches import BATCH_ROWS
from qwarden.flows.tracker import Rows

_MOST_HELD = 64  # each keeps its tracker's buffers alive


def frames_of(captures: Iterable[CaptureFlows]) -> Iterator[tuple[CaptureFlows, pl.DataFrame]]:
    """What each capture's `batches` would give, but built for several captures at once."""
    held: list[tuple[CaptureFlows, Shown]] = []
    rows = 0
    for capture in captures:
        for shown in capture.shown(checkpoints=False):
            if len(shown.rows.flows):
                held.append((capture, shown))
                rows += len(shown.rows.flows)
            if rows >= BATCH_ROWS or len(held) >= _MOST_HELD:
                yield from _built_together(held)
                held, rows = [], 0
    if held:
        yield from _built_together(held)


def _built_together(
    held: Sequence[tuple[CaptureFlows, Shown]],
) -> Iterator[tuple[CaptureFlows, pl.DataFrame]]:
    parts = zip(*(shown.rows for _, shown in held), strict=True)
    rows = Rows(*(np.concatenate(part, dtype=part[0].dtype) for part in parts))
    tapped = pl.concat(shown.tapped for _, shown in held)
    frame, start = held[0][1]._replace(rows=rows, tapped=tapped).frame(), 0
    for capture, shown in held:
        yield capture, frame.slice(start, len(shown.rows.flows))
        start += len(shown.rows.flows)
