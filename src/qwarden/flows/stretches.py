"""Batches of packets through the tracker, a stretch at a time, and then through host context."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from qwarden.capture.packets import PACKET, Batch, Pause
from qwarden.errors import DamagedInputError
from qwarden.flows.hosts import CONTEXT, EVENT, Hosts, replay
from qwarden.flows.tracker import Rows, Tracker, new_rows, track

BATCH_ROWS = 24_576  # more would not leave a full table of flows under 1 GiB


class Tap(Protocol):
    """Sees every packet once its flow is known, and adds columns of its own to the flow table."""

    def see(self, data: np.ndarray, packets: np.ndarray) -> None: ...

    def columns(self, rows: Rows) -> pl.DataFrame: ...


class Stretch(NamedTuple):
    """What the tracker did until it had no more room, or until a pause."""

    rows: Rows  # perhaps none
    events: np.ndarray
    is_pause: bool


class Context:
    """The host context of one tracker's flows. It must see every stretch, in order."""

    def __init__(self, max_flows: int, hosts: Hosts) -> None:
        self._hosts, self._by_slot = hosts, np.zeros(max_flows + 1, CONTEXT)

    def add_to(self, stretch: Stretch) -> Rows:
        replay(self._hosts, stretch.events, self._by_slot, stretch.rows.contexts)
        return stretch.rows

    @property
    def forgotten(self) -> int:
        return int(self._hosts.state["forgotten"][0])


def stretches(
    tracker: Tracker, batches: Iterable[Batch | Pause], tap: Tap | None = None
) -> Iterator[Stretch]:
    """Run packets through a tracker, and finish every flow after the last."""
    rows = new_rows(BATCH_ROWS)
    state, nothing = tracker.state, Batch(np.zeros(0, np.uint8), np.zeros(0, PACKET))

    def taken_out(*, is_pause: bool = False) -> Stretch:
        nonlocal rows
        count, events = state[["rows", "events"]].item()
        state[["rows", "events"]] = 0
        full, rows = rows, new_rows(BATCH_ROWS) if count else rows
        shown = Rows(*(part[:count] for part in full))
        return Stretch(shown, tracker.events[:events].view(np.uint8).copy().view(EVENT), is_pause)

    def feed(data: np.ndarray, packets: np.ndarray, *, is_last: bool = False) -> Iterator[Stretch]:
        while True:
            taken, is_done = track(tracker, data, packets, is_last, rows)
            if tap:
                tap.see(data, packets[:taken])
            if is_done:
                return
            packets = packets[taken:]
            yield taken_out()

    damage = None
    try:
        for batch in batches:
            if isinstance(batch, Pause):
                state["clock_ns"] = max(state["clock_ns"][0], batch.now_ns)
                yield from feed(*nothing)
                yield taken_out(is_pause=True)
            else:
                yield from feed(*batch)
    except DamagedInputError as error:
        damage = error
    yield from feed(*nothing, is_last=True)
    if state["rows"][0]:
        yield taken_out()
    if damage:
        raise damage
