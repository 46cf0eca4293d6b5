"""Captures as a stream of flows."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from qwarden.capture.packets import PACKET, Batch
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

BATCH_ROWS = 1 << 15


@dataclass
class Counts:
    """Every packet is in a flow or in `skipped`."""

    packets: int = 0
    flows: int = 0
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
            yield shown.frame(columns)

    def shown(self, *, checkpoints: bool) -> Iterator[Shown]:
        """Finished flows, and with `checkpoints` open ones too. A thread of its own tracks them."""
        return ahead(self._shown(checkpoints), depth=1)

    def packets(self) -> Iterator[Batch]:
        reader = PacketReader(self.inputs, dedupe=self.settings.dedupe)
        try:
            yield from reader.batches()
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
            counts.flows_closed_early = int(tracker.state["evicted"][0])
            counts.hosts_forgotten_early = int(hosts.state["forgotten"][0])
            yield Shown(rows, tap.columns(rows) if tap else pl.DataFrame())
        if counts.flows_closed_early:
            log.warning(
                f"{self.name}: {counts.flows_closed_early:,} flows were closed early, because "
                f"{self.settings.max_flows:,} were open at once"
            )


def track_batches(
    tracker: Tracker, hosts: Hosts, batches: Iterable[Batch], tap: Tap | None = None
) -> Iterator[Rows]:
    """Run packets through a tracker, and finish every flow after the last."""
    rows, contexts = new_rows(BATCH_ROWS), np.zeros(len(tracker.flows.slots), CONTEXT)

    def feed(data: np.ndarray, packets: np.ndarray, *, is_last: bool) -> Iterator[Rows]:
        nonlocal rows
        is_done = False
        while not is_done:
            taken, is_done = track(tracker, data, packets, is_last, rows)
            if tap:
                tap.see(data, packets[:taken])
            packets = packets[taken:]
            if is_last or not is_done:
                count, events = tracker.state[["rows", "events"]].item()
                tracker.state[["rows", "events"]] = 0
                replay(hosts, tracker.events[:events], contexts, rows.contexts)
                if count:
                    yield Rows(*(part[:count] for part in rows))
                    rows = new_rows(BATCH_ROWS)

    damage = None
    try:
        for batch in batches:
            yield from feed(*batch, is_last=False)
    except DamagedInputError as error:
        damage = error
    yield from feed(np.zeros(0, np.uint8), np.zeros(0, PACKET), is_last=True)
    if damage:
        raise damage
