"""Captures as a stream of flows."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from qwarden.capture.packets import Batch, Pause
from qwarden.capture.reader import PacketReader
from qwarden.files import Input
from qwarden.flows import schema
from qwarden.flows.columns import to_frame
from qwarden.flows.hosts import new_hosts, tallies_for
from qwarden.flows.settings import FlowSettings
from qwarden.flows.stretches import Context, Stretch, Tap, stretches
from qwarden.flows.tracker import Rows, new_tracker
from qwarden.threads import ahead

log = logging.getLogger(__name__)

# A packet takes at least 36 bytes of a file. The rest is for a file that grows as it is read.
_BYTES_A_FLOW, _SPARE_FLOWS = 16, 10_000


@dataclass
class Counts:
    """Every packet is in a flow or in `skipped`."""

    packets: int = 0
    flows: int = 0  # finished
    open_flows: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    flows_closed_early: int = 0  # because the table of open flows was full
    hosts_forgotten_early: int = 0  # tallies of host context, for the same reason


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

    @cached_property
    def capacity(self) -> int:
        """Room for open flows. Clearing a full-sized table takes longer than a small file does."""
        if not all(source.is_plain_file for source in self.inputs):
            return self.settings.max_flows
        size = sum(source.size or 0 for source in self.inputs)
        return min(size // _BYTES_A_FLOW + _SPARE_FLOWS, self.settings.max_flows)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """Finished flows, as they end. Damage to a capture is raised after all that it held."""
        for shown in self.shown(checkpoints=False):
            if len(shown.rows.flows):
                yield shown.frame(columns)

    def shown(self, *, checkpoints: bool) -> Iterator[Shown]:
        """Finished flows, and with `checkpoints` open ones too.

        A thread of its own tracks them, and the caller's adds their host context.
        """
        settings = replace(self.settings, max_flows=self.capacity)
        is_small = settings.max_flows < self.settings.max_flows
        hosts = new_hosts(tallies_for(settings.max_flows)) if is_small else new_hosts()
        context = Context(settings.max_flows, hosts)
        self.counts = Counts()
        for stretch, shown in ahead(self._tracked(settings, checkpoints), depth=1):
            context.add_to(stretch)
            self.counts.hosts_forgotten_early = context.forgotten
            if len(stretch.rows.flows) or stretch.is_pause:
                yield shown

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

    def _tracked(
        self, settings: FlowSettings, checkpoints: bool
    ) -> Iterator[tuple[Stretch, Shown]]:
        tracker, counts = new_tracker(settings, shows_open_flows=checkpoints), self.counts
        tap = self.tap() if self.tap else None
        for stretch in stretches(tracker, self.packets(), tap):
            rows = stretch.rows
            counts.flows += int(np.count_nonzero(rows.marks["is_final"]))
            opened, counts.flows_closed_early, clock_ns = tracker.state[
                ["opened", "evicted", "clock_ns"]
            ].item()
            counts.open_flows = opened - counts.flows
            clock_ns = int(rows.marks["seen_ns"][-1]) if len(rows.marks) else clock_ns
            yield stretch, Shown(rows, tap.columns(rows) if tap else pl.DataFrame(), clock_ns)
        if counts.flows_closed_early:
            log.warning(
                f"{self.name}: {counts.flows_closed_early:,} flows were closed early, because "
                f"{settings.max_flows:,} were open at once"
            )
        if resets := tracker.state["resets"][0]:
            log.warning(
                f"{self.name}: time stepped back by over a minute, which ends every open flow "
                f"(steps: {resets:,}); reordercap sorts a capture by time"
            )
