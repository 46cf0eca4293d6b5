"""The flows of a capture that is still being written."""

import threading
import time
from collections.abc import Iterator

from qwarden.capture.packets import SECOND_NS, Batch, Pause
from qwarden.errors import QwardenError
from qwarden.files import STDIN, Input
from qwarden.flows.settings import FlowSettings
from qwarden.flows.stream import CaptureFlows
from qwarden.live.interface import Interface
from qwarden.threads import ahead_or_none

_PAUSE_EVERY_S = 0.2
_IN_TRANSIT_NS = SECOND_NS // 2  # how long a packet may take to reach us
_LIVE_WITHIN_NS = 5 * SECOND_NS


class LiveFlows(CaptureFlows):
    """From an interface, or else from standard input.

    On a silent link the wall clock moves time on. A recording that is piped in keeps its own time,
    however it stalls, and so gives what a scan of it would.
    """

    def __init__(
        self, interface: Interface | None, settings: FlowSettings, stop: threading.Event
    ) -> None:
        super().__init__([interface.input if interface else Input(STDIN)], settings)
        self.lag_s = 0.0  # of the latest packet behind the wall clock, if it is live
        self._interface, self._stop = interface, stop

    def packets(self) -> Iterator[Batch | Pause]:
        interface, is_live, paused = self._interface, self._interface is not None, time.monotonic()
        try:
            for batch in ahead_or_none(super().packets(), 5, _PAUSE_EVERY_S):
                if self._stop.is_set():
                    if not interface:
                        return
                    interface.stop()
                if isinstance(batch, Batch) and len(batch.packets):
                    lag_ns = time.time_ns() - int(batch.packets["time_ns"][-1])
                    is_live = interface is not None or abs(lag_ns) < _LIVE_WITHIN_NS
                    self.lag_s = max(lag_ns, 0) / SECOND_NS if is_live else 0.0
                    yield batch
                if batch is None:
                    self.lag_s = 0.0
                if batch is None or time.monotonic() - paused > _PAUSE_EVERY_S:
                    paused = time.monotonic()
                    yield Pause(time.time_ns() - _IN_TRANSIT_NS if is_live and batch is None else 0)
        except QwardenError:
            if not interface:
                raise
            interface.close()  # its own words say more than its broken stream
        if interface:
            interface.check_ending()
