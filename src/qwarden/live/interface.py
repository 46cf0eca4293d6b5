"""Packets from a network interface, by way of tcpdump or dumpcap writing to a pipe."""

import os
import re
import shutil
import signal
import subprocess
import threading
from collections import deque
from typing import IO, cast

from qwarden.errors import DamagedInputError, QwardenError
from qwarden.files import Input

TOOLS = ("tcpdump", "dumpcap")

_SNAP_BYTES = "512"  # headers, through any tunnel, and a whole DNS name
_BUFFER_MIB = 64
_STARTED = re.compile(r"listening on|^File: ")
_DROPS = re.compile(r"(\d+) packets? dropped by kernel|received/dropped on .*: \d+/(\d+)")
_CHATTER = re.compile(r"^Capturing on|[Pp]ackets? (captured|received|dropped)")
_NO_RIGHTS = re.compile(r"permission|not permitted", re.IGNORECASE)


def _command(tool: str, interface: str, capture_filter: str | None) -> list[str]:
    if tool == "tcpdump":
        own, before_filter = ["-n", "-U", "-B", str(_BUFFER_MIB << 10), "--immediate-mode"], "--"
    else:
        own, before_filter = ["-q", "-B", str(_BUFFER_MIB)], "-f"
    filtering = [before_filter, capture_filter] if capture_filter else []
    return [tool, "-i", interface, "-s", _SNAP_BYTES, "-w", "-", *own, *filtering]


def _choose(wanted: str | None) -> str:
    """tcpdump can report drops while it runs; dumpcap is the one that ordinary users may run."""
    if wanted not in (None, *TOOLS):
        raise QwardenError(f"the capture tool must be tcpdump or dumpcap, not {wanted!r}")
    order = (wanted,) if wanted else TOOLS if os.geteuid() == 0 else TOOLS[::-1]
    if tool := next((tool for tool in order if shutil.which(tool)), None):
        return tool
    raise QwardenError(
        f"live capture needs {' or '.join(order)}, which is not installed or not yours to run"
    )


class Interface:
    """A running capture process. It is listening once this is made."""

    def __init__(
        self, name: str, capture_filter: str | None = None, tool: str | None = None
    ) -> None:
        self.name, self.drops, self._tool = name, 0, _choose(tool)
        self._said: deque[str] = deque(maxlen=20)
        self._is_stopping = self._is_listening = False
        # In a session of its own, so that Ctrl-C reaches only us and we can drain it.
        self._process = subprocess.Popen(
            _command(self._tool, name, capture_filter),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self.input = Input(f"/dev/fd/{cast(IO[bytes], self._process.stdout).fileno()}")
        self.input.name = name
        has_spoken = threading.Event()
        self._listener = threading.Thread(target=self._listen, args=[has_spoken], daemon=True)
        self._listener.start()
        has_spoken.wait()
        if not self._is_listening:
            self.close()
            raise QwardenError(self._why_ended("could not start"))

    def _listen(self, has_spoken: threading.Event) -> None:
        for raw in cast(IO[bytes], self._process.stderr):
            line = raw.decode(errors="replace").strip()
            if drops := _DROPS.search(line):
                self.drops = int(drops[1] or drops[2])
            elif _STARTED.search(line):
                self._is_listening = True
                self._said.clear()  # what it warned of at the start is not why it ends
                has_spoken.set()
            elif line and not _CHATTER.search(line):
                self._said.append(line)
        has_spoken.set()

    def ask_for_drops(self) -> None:
        if self._tool == "tcpdump":
            self._process.send_signal(signal.SIGUSR1)

    def stop(self) -> None:
        """The process writes what it holds, and ends its stream."""
        self._is_stopping = True
        self._process.terminate()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._listener.join()

    def check_ending(self) -> None:
        """Call this when the stream has ended."""
        self._process.wait()
        self._listener.join()
        if not self._is_stopping:
            raise DamagedInputError(self._why_ended("died"))

    def _why_ended(self, how: str) -> str:
        if any(_NO_RIGHTS.search(line) for line in self._said):
            return (
                f"{self.name}: no right to capture here; give {self._tool} the capability "
                "CAP_NET_RAW, or join the group that may run it"
            )
        cause = self._said[0] if self._said else f"status {self._process.returncode}"
        return f"{self.name}: {self._tool} {how} ({cause})"
