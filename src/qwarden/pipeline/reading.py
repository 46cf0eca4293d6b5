"""Going through a command's inputs: with progress, with counts, and past damage to one of them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from qwarden.errors import DamagedInputError
from qwarden.files import StrPath, check_outputs
from qwarden.flows.stream import CaptureFlows
from qwarden.pipeline.inputs import Inputs, open_inputs
from qwarden.progress import progress
from qwarden.tables.discovery import Stream
from qwarden.tables.options import ReadOptions

log = logging.getLogger(__name__)

Item = TypeVar("Item")


@dataclass
class Totals:
    """Every packet is in a flow, or in `skipped` under its reason."""

    packets: int = 0
    flows: int = 0  # or rows of a table
    skipped: Counter[str] = field(default_factory=Counter)
    flows_closed_early: int = 0  # these two, because a table of capped size was full
    hosts_forgotten_early: int = 0
    late_rows: int = 0  # of a log: too far out of order to be sorted

    def add(self, stream: Stream) -> None:
        self.skipped.update(stream.counts.skipped)
        if isinstance(stream, CaptureFlows):
            self.packets += stream.counts.packets
            self.flows += stream.counts.flows
            self.flows_closed_early += stream.counts.flows_closed_early
            self.hosts_forgotten_early += stream.counts.hosts_forgotten_early
        else:
            self.flows += stream.counts.rows
            self.late_rows += stream.counts.late


class Reading:
    def __init__(self, inputs: Inputs, options: ReadOptions | None) -> None:
        self.streams = open_inputs(inputs, options)
        self.totals = Totals()
        self._files = [source for stream in self.streams for source in stream.inputs]
        self._faults: list[str] = []

    def protect(self, outputs: Iterable[StrPath | None], *also_read: StrPath | None) -> None:
        check_outputs(outputs, [*(source.path for source in self._files), *also_read])

    def through(self, title: str, read: Callable[[Stream], Iterable[Item]]) -> Iterator[Item]:
        """What `read` makes of each stream in turn."""
        sizes = [source.size for source in self._files]
        done = 0
        with progress(title, None if None in sizes else sum(filter(None, sizes))) as report:
            for stream in self.streams:
                try:
                    for item in read(stream):
                        report(done + sum(source.position for source in stream.inputs))
                        yield item
                except DamagedInputError as damage:
                    self._faults.append(str(damage))
                else:
                    if isinstance(stream, CaptureFlows) and not stream.counts.flows:
                        log.warning(f"{stream.name}: {_why_empty(stream)}")
                done += sum(source.position for source in stream.inputs)
                self.totals.add(stream)

    def conclude(self, result: Item) -> Item:
        """The result; or, if an input was damaged or nothing was read, an error that holds it."""
        if not (self._faults or self.totals.flows):
            others = f" and {len(self.streams) - 1} more" if self.streams[1:] else ""
            self._faults.append(f"{self.streams[0].name}{others}: no flow could be read")
        if not self._faults:
            return result
        for fault in self._faults[1:]:
            log.warning(fault)
        error = DamagedInputError(self._faults[0])
        error.result = result
        raise error


def _why_empty(capture: CaptureFlows) -> str:
    reasons = ", ".join(f"{why}: {count:,}" for why, count in capture.counts.skipped.items())
    return f"every packet was skipped ({reasons})" if reasons else "it holds no packets"
