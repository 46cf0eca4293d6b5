"""What a piece of work cost: processor time, and joules, measured if the hardware counts them."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

POWERCAP = Path("/sys/class/powercap")  # Linux shows Intel's and AMD's RAPL counters here
WATTS_PER_BUSY_CORE = 10.0  # assumed, for the estimate

_POLL_S = 30.0  # a counter wraps round within minutes on a large processor


@dataclass(frozen=True)
class Energy:
    """
    >>> print(Energy(2.5, 25.0, is_estimate=True))
    2.50 CPU seconds and an estimated 25 J (at 10 W a busy core; no energy counter is readable)
    """

    cpu_seconds: float  # of this process, on all its threads
    joules: float
    is_estimate: bool

    def __str__(self) -> str:
        joules = f"{self.joules:,.0f} J" if self.joules >= 10 else f"{self.joules:.2g} J"
        how = (
            f"an estimated {joules} (at {WATTS_PER_BUSY_CORE:g} W a busy core; "
            "no energy counter is readable)"
            if self.is_estimate
            else f"{joules} (measured for the whole processor, other programs included)"
        )
        return f"{self.cpu_seconds:,.2f} CPU seconds and {how}"


class _Counter:
    def __init__(self, zone: Path) -> None:
        self.microjoules = 0
        self._file = zone / "energy_uj"
        self._range = int((zone / "max_energy_range_uj").read_text()) + 1
        self._last = int(self._file.read_text())

    def advance(self) -> None:
        now = int(self._file.read_text())
        self.microjoules += (now - self._last) % self._range
        self._last = now


def _package_counters(powercap: Path) -> list[_Counter]:
    """One for each socket. The other zones are parts of these, or include them."""
    try:
        zones = powercap.glob("intel-rapl:*")
        return [_Counter(z) for z in zones if (z / "name").read_text().startswith("package")]
    except (OSError, ValueError):  # most systems let only root read them
        return []


class Meter:
    """Measures a `with` block; afterwards, `energy` is what it cost."""

    energy: Energy

    def __init__(self, powercap: Path = POWERCAP, poll_s: float = _POLL_S) -> None:
        self._powercap, self._poll_s = powercap, poll_s

    def __enter__(self) -> Self:
        self._counters, self._done = _package_counters(self._powercap), threading.Event()
        self._poller = threading.Thread(target=self._poll, daemon=True)
        self._poller.start()
        self._began = time.process_time()
        return self

    def __exit__(self, *error: object) -> None:
        seconds = time.process_time() - self._began
        self._done.set()
        self._poller.join()
        # A virtual machine may show counters that never move.
        measured = sum(counter.microjoules for counter in self._counters) / 1e6
        joules = measured or seconds * WATTS_PER_BUSY_CORE
        self.energy = Energy(round(seconds, 3), round(joules, 3), is_estimate=not measured)

    def _poll(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._done.wait(self._poll_s)
            for counter in self._counters:
                counter.advance()
