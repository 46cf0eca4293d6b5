"""Captures as a stream of flows."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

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


class CaptureFlows:
    """The flows of one capture, or of several that follow one another."""

    extractor = schema.EXTRACTOR

    def __init__(self, inputs: Sequence[Input], settings: FlowSettings | None = None) -> None:
        self.inputs, self.settings = inputs, settings or FlowSettings()
        self.name = inputs[0].name + (f" and {len(inputs) - 1} more" if inputs[1:] else "")
        self.counts = Counts()

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """Finished flows, as they end. Damage to a capture is raised after all that it held."""
        for rows in self.rows(shows_open_flows=False):
            yield to_frame(rows, columns)

    def rows(self, *, shows_open_flows: bool) -> Iterator[Rows]:
        """The tracker's records: finished flows, and open ones at their checkpoints if wanted."""
        return ahead(self._rows(shows_open_flows), depth=1)

    def _rows(self, shows_open_flows: bool) -> Iterator[Rows]:
        reader = PacketReader(self.inputs, dedupe=self.settings.dedupe)
        tracker = new_tracker(self.settings, shows_open_flows=shows_open_flows)
        hosts = new_hosts()
        self.counts = counts = Counts()
        try:
            for rows in track_batches(tracker, hosts, reader.batches()):
                counts.flows += int(np.count_nonzero(rows.marks["is_final"]))
                yield rows
        finally:
            counts.packets, counts.skipped = reader.packets, reader.skipped
            counts.flows_closed_early = int(tracker.state["evicted"][0])
            counts.hosts_forgotten_early = int(hosts.state["forgotten"][0])
        if reader.link_types:
            log.warning(
                f"{self.name}: skipped {counts.skipped['unsupported_link']:,} packets of a link type "
                f"that qwarden does not decode (it has {', '.join(map(str, sorted(reader.link_types)))})"
            )
        if counts.flows_closed_early:
            log.warning(
                f"{self.name}: {counts.flows_closed_early:,} flows were closed early, because "
                f"{self.settings.max_flows:,} were open at once"
            )


def track_batches(tracker: Tracker, hosts: Hosts, batches: Iterable[Batch]) -> Iterator[Rows]:
    """Run packets through a tracker, and finish every flow after the last."""
    rows, contexts = new_rows(BATCH_ROWS), np.zeros(len(tracker.flows.slots), CONTEXT)

    def feed(data: np.ndarray, packets: np.ndarray, *, is_last: bool) -> Iterator[Rows]:
        nonlocal rows
        is_done = False
        while not is_done:
            taken, is_done = track(tracker, data, packets, is_last, rows)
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
