"""The flows of a folder in which Zeek appends to its logs, and rotates them."""

import logging
import os
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from qwarden.errors import DamagedInputError, QwardenError
from qwarden.flows import schema
from qwarden.flows.context import LogContext
from qwarden.tables.containers.rows import Counts
from qwarden.tables.discovery import discover
from qwarden.tables.logs import zeek
from qwarden.tables.options import ReadOptions
from qwarden.tables.table import Table

log = logging.getLogger(__name__)

_MOST_UNREADABLE = 20
_POLL_S = 0.5
_BYTES_AT_ONCE = 32 << 20
_QUERIES_KEPT = 50_000  # a query is logged some seconds before its connection


class _Tail:
    """The whole lines that are added to the file of one name, whichever file has that name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header: list[bytes] = []
        self._file: BinaryIO | None = None
        self._rest = b""

    def new_lines(self) -> list[bytes]:
        # Asked first: what is written before a rotation is then sure to be read before leaving.
        is_replaced = self._is_replaced()
        data = self._file.read(_BYTES_AT_ONCE) if self._file else b""
        if not data and is_replaced:
            self.close()
            self._file, self.header, self._rest = self.path.open("rb"), [], b""
            data = self._file.read(_BYTES_AT_ONCE)
        whole, _, self._rest = (self._rest + data).rpartition(b"\n")
        if len(self._rest) > _BYTES_AT_ONCE:
            raise QwardenError(f"{self.path}: a line is longer than {_BYTES_AT_ONCE >> 20} MiB")
        lines = [line for line in whole.split(b"\n") if line.strip()]
        self.header += [line for line in lines if line.lstrip().startswith(b"#")]
        return [line for line in lines if not line.lstrip().startswith(b"#")]

    def _is_replaced(self) -> bool:
        try:
            named = self.path.stat()
        except FileNotFoundError:
            return False
        if self._file is None:
            return True
        return (
            not os.path.samestat(named, os.fstat(self._file.fileno()))
            or named.st_size < self._file.tell()
        )

    def close(self) -> None:
        if self._file:
            self._file.close()


class LiveLog(Table):
    """Follows conn.log from its first line, and dns.log beside it. Rotated files are for `scan`."""

    def __init__(self, folder: Path, stop: threading.Event) -> None:
        if not folder.is_dir():
            raise QwardenError(f"{folder}: not a folder; give Zeek's folder, - or --interface")
        super().__init__(str(folder), zeek.CONN, [])
        self.lag_s = 0.0  # of the latest row's end behind the wall clock
        self._folder = folder / "current" if (folder / "current").is_dir() else folder
        self._stop = stop

    def batches(self) -> Iterator[pl.DataFrame]:
        """An empty one stands for a quiet moment."""
        for batch in self.read(self.counts):
            self.counts.rows += len(batch)
            yield batch

    def read(self, counts: Counts) -> Iterator[pl.DataFrame]:
        context = LogContext()
        for flows in self._polled(counts):
            if len(flows):
                self.lag_s = max(time.time() - flows["end"].dt.epoch("s").to_numpy().max(), 0)
                in_order = flows.drop(*schema.CONTEXT).sort("start", maintain_order=True)
                flows = context.add(in_order, settle_all=True)
            yield flows

    def _polled(self, counts: Counts) -> Iterator[pl.DataFrame]:
        connections, lookups = _Tail(self._folder / "conn.log"), _Tail(self._folder / "dns.log")
        queries: deque[bytes] = deque(maxlen=_QUERIES_KEPT)
        if not connections.path.exists():
            log.warning(f"{connections.path} does not exist yet; waiting for it")
        try:
            while True:
                is_last = self._stop.is_set()
                lines = connections.new_lines()
                queries += lookups.new_lines()
                logs = {"conn.log": connections.header + lines}
                if queries:
                    logs["dns.log"] = [*lookups.header, *queries]
                yield self._parsed(logs, counts) if lines else pl.DataFrame()
                if is_last:
                    return
                self._stop.wait(0 if sum(map(len, lines)) > _BYTES_AT_ONCE / 2 else _POLL_S)
        finally:
            connections.close()
            lookups.close()

    def _parsed(self, logs: dict[str, list[bytes]], counts: Counts) -> pl.DataFrame:
        """Through the one reader of Zeek's logs. A bad line costs only itself."""
        with tempfile.TemporaryDirectory() as scratch:
            for name, lines in logs.items():
                Path(scratch, name).write_bytes(b"\n".join([*lines, b""]))
            try:
                (table,) = discover([scratch], ReadOptions())
                flows = pl.concat(table.batches())
            except QwardenError as error:
                return self._parsed_in_halves(logs, counts, str(error).replace(scratch, self.name))
        counts.skipped.update(table.counts.skipped)
        return flows

    def _parsed_in_halves(
        self, logs: dict[str, list[bytes]], counts: Counts, why: str
    ) -> pl.DataFrame:
        header = [line for line in logs["conn.log"] if line.lstrip().startswith(b"#")]
        lines = logs["conn.log"][len(header) :]
        if counts.skipped["unreadable"] > _MOST_UNREADABLE + counts.rows // 100:
            raise DamagedInputError(f"too many lines cannot be read; the last: {why}")
        if len(lines) == 1:
            counts.skipped["unreadable"] += 1
            log.warning(f"skipped a line: {why}")
            return pl.DataFrame()
        halves = (lines[: len(lines) // 2], lines[len(lines) // 2 :])
        parts = [self._parsed({"conn.log": header + half}, counts) for half in halves]
        return pl.concat(parts, how="diagonal_relaxed")
