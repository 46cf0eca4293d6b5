"""Traffic that is in memory, read as if it were a capture file."""

from collections.abc import Iterator

import numpy as np

from qwarden.capture.packets import Batch
from qwarden.files import Input
from qwarden.flows.settings import FlowSettings
from qwarden.flows.stream import CaptureFlows
from qwarden.traffic.calls import Calls
from qwarden.traffic.dice import Dice
from qwarden.traffic.traffic import Traffic

_SETTINGS = FlowSettings(max_flows=1 << 17)


class InMemory(CaptureFlows):
    def __init__(self, name: str, traffic: Traffic) -> None:
        super().__init__([Input(name)], _SETTINGS)
        self._traffic, self.capacity = traffic, _SETTINGS.max_flows

    def packets(self) -> Iterator[Batch]:
        yield Batch(self._traffic.data, self._traffic.packets.copy())


def rehearsal() -> InMemory:
    """A small port scan. Scanning it loads every kernel that a scan needs."""
    ports = np.arange(100)
    return InMemory("rehearsal", Calls(Dice(0), ports / 100, 1, 2, ports, 40000).probes())
