"""Captures as a stream of flows."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from qwarden.capture.packets import PACKET, Batch, Pause
from qwarden.capture.reader import PacketReader
from qwarden.errors import DamagedInputError
from qwarden.files import Input
from qwarden.flows import schema
from qwarden.flows.columns import to_frame
from qwarden.flows.hosts import CONTEXT, Hosts, new_hosts, replay
from qwarden.flows.settings import FlowSettings
from qwarden.flows.tracker import Rows, Tracker, new_rows, new_tracker, track
from qwarden.threads import ahead

log = logging.getLogger(__name__)

BATCH_ROWS = 24_576  # more would not leave a full table of flows under 1 GiB


@dataclass
class Counts:
    """Every packet is in a flow or in `skipped`."""

    packets: int = 0
    flows: int = 0  # finished
    open_flows: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    flows_closed_early: int = 0  # because the table of open flows was full
    hosts_forgotten_early: int = 0  # tallies of host context, for the same reason


class Tap(Protocol):
    """Sees every packet once its flow is known, and adds columns of its own to the flow table."""

    def see(self, data: np.ndarray, packets: np.ndarray) -> None: ...

    def columns(self, rows: Rows) -> pl.DataFrame: ...


class Shown(NamedTuple):
    """Flows that are finished, or at a checkpoint. Columns are made only when asked for."""

    rows: Rows
    tapped: pl.DataFrame
    clock_ns: int  # no later batch shows a flow earlier than this, unless time itself steps back

    def frame(
        self, columns: Sequence[str] | None = None, chosen: np.ndarray | None = None
    ) -> pl.DataFrame:
        own = columns and [name for name in columns if name not in self.tapped]
        added = [name for name in self.tapped.columns if columns is None or name in columns]
        extra = (
            self.tapped[name] if chosen is None else self.tapped[name][chosen] for name in added
        )
        return to_frame(self.rows, own, chosen).with_columns(extra)


class CaptureFlows:
    """The flows of one capture, or of several that follow one another."""

    extractor = schema.EXTRACTOR
    tap: Callable[[], Tap] | None = None

    def __init__(self, inputs: Sequence[Input], settings: FlowSettings | None = None) -> None:
        self.inputs, self.settings = inputs, settings or FlowSettings()
        self.name = inputs[0].name + (f" and {len(inputs) - 1} more" if inputs[1:] else "")
        self.counts = Counts()

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """Finished flows, as they end. Damage to a capture is raised after all that it held."""
        for shown in self.shown(checkpoints=False):
            if len(shown.rows.flows):
                yield shown.frame(columns)

    def shown(self, *, checkpoints: bool) -> Iterator[Shown]:
        """Finished flows, and with `checkpoints` open ones too. A thread of its own tracks them."""
        return ahead(self._shown(checkpoints), depth=1)

    def packets(self) -> Iterator[Batch | Pause]:
        reader = PacketReader(self.inputs, dedupe=self.settings.dedupe)
        try:
            for batch in reader.batches():
                self.counts.packets = reader.packets
                yield batch
        finally:
            self.counts.packets, self.counts.skipped = reader.packets, reader.skipped
        if reader.link_types:
            log.warning(
                f"{self.name}: {reader.skipped['unsupported_link']:,} packets are of a link type "
                f"that is not supported (seen: {', '.join(map(str, sorted(reader.link_types)))})"
            )

    def _shown(self, checkpoints: bool) -> Iterator[Shown]:
        tracker = new_tracker(self.settings, shows_open_flows=checkpoints)
        hosts, tap = new_hosts(), self.tap() if self.tap else None
        self.counts = counts = Counts()
        for rows in track_batches(tracker, hosts, self.packets(), tap):
            counts.flows += int(np.count_nonzero(rows.marks["is_final"]))
            opened, counts.flows_closed_early, clock_ns = tracker.state[
                ["opened", "evicted", "clock_ns"]
            ].item()
            counts.open_flows = opened - counts.flows
            clock_ns = int(rows.marks["seen_ns"][-1]) if len(rows.marks) else clock_ns
            counts.hosts_forgotten_early = int(hosts.state["forgotten"][0])
            yield Shown(rows, tap.columns(rows) if tap else pl.DataFrame(), clock_ns)
        if counts.flows_closed_early:
            log.warning(
                f"{self.name}: {counts.flows_closed_early:,} flows were closed early, because "
                f"{self.settings.max_flows:,} were open at once"
            )
        if resets := tracker.state["resets"][0]:
            log.warning(
                f"{self.name}: time stepped back by over a minute, which ends every open flow "
                f"(steps: {resets:,}); reordercap sorts a capture by time"
            )


def track_batches(
    tracker: Tracker, hosts: Hosts, batches: Iterable[Batch | Pause], tap: Tap | None = None
) -> Iterator[Rows]:
    """Run packets through a tracker, and finish every flow after the last.

    Rows come when there are enough of them, and at each pause, however few.
    """
    rows, contexts = new_rows(BATCH_ROWS), np.zeros(len(tracker.flows.slots), CONTEXT)
    state, nothing = tracker.state, Batch(np.zeros(0, np.uint8), np.zeros(0, PACKET))

    def taken_out() -> Rows:
        nonlocal rows
        count, events = state[["rows", "events"]].item()
        state[["rows", "events"]] = 0
        replay(hosts, tracker.events[:events], contexts, rows.contexts)
        full, rows = rows, new_rows(BATCH_ROWS) if count else rows
        return Rows(*(part[:count] for part in full))

    def feed(data: np.ndarray, packets: np.ndarray, *, is_last: bool = False) -> Iterator[Rows]:
        while True:
            taken, is_done = track(tracker, data, packets, is_last, rows)
            if tap:
                tap.see(data, packets[:taken])
            if is_done:
                return
            packets = packets[taken:]
            if len((full := taken_out()).flows):
                yield full

    damage = None
    try:
        for batch in batches:
            if isinstance(batch, Pause):
                state["clock_ns"] = max(state["clock_ns"][0], batch.now_ns)
                yield from feed(*nothing)
                yield taken_out()
            else:
                yield from feed(*batch)
    except DamagedInputError as error:
        damage = error
    yield from feed(*nothing, is_last=True)
    if state["rows"][0]:
        yield taken_out()
    if damage:
        raise damage
