"""The flows of a folder in which Zeek appends to its logs, and rotates them."""

import logging
import os
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import polars as pl

from qwarden.errors import DamagedInputError, QwardenError
from qwarden.files import Input
from qwarden.flows.context import LogContext
from qwarden.flows.schema import CONTEXT
from qwarden.tables.containers.rows import Counts
from qwarden.tables.logs import zeek
from qwarden.tables.logs.stream import FlowLog
from qwarden.tables.opening import open_rows
from qwarden.tables.options import ReadOptions
from qwarden.tables.schema import Schema
from qwarden.tables.stored import StoredTable
from qwarden.tables.table import Table

log = logging.getLogger(__name__)

LOGS = "conn.log", "dns.log"

_CLOCK_RESET_S = 3600  # Zeek logs an idle connection up to an hour after its last packet
_MOST_UNREADABLE = 20
_POLL_S = 0.5
_BYTES_AT_ONCE = 32 << 20
_QUERIES_KEPT = 50_000  # a query is logged some seconds before its connection


class _Tail:
    """The whole lines that are added to the file of one name, whichever file has that name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._header: list[bytes] = []
        self._file: BinaryIO | None = None
        self._rest = b""

    def new_lines(self) -> list[bytes]:
        # Asked first: what is written before a rotation is then sure to be read before leaving.
        is_replaced = self._is_replaced()
        data = self._file.read(_BYTES_AT_ONCE) if self._file else b""
        if not data and is_replaced:
            self.close()
            self._file, self._header, self._rest = self.path.open("rb"), [], b""
            data = self._file.read(_BYTES_AT_ONCE)
        whole, _, self._rest = (self._rest + data).rpartition(b"\n")
        if len(self._rest) > _BYTES_AT_ONCE:
            raise QwardenError(f"{self.path}: a line is longer than {_BYTES_AT_ONCE >> 20} MiB")
        lines = [line for line in whole.split(b"\n") if line.strip()]
        self._header += [line for line in lines if line.lstrip().startswith(b"#")]
        return [line for line in lines if not line.lstrip().startswith(b"#")]

    def table(self, lines: Iterable[bytes], scratch: str, schema: Schema) -> StoredTable:
        """These lines under the file's header, by way of a copy in the folder `scratch`."""
        copy = Path(scratch, self.path.name)
        copy.write_bytes(b"\n".join([*self._header, *lines, b""]))
        return StoredTable(open_rows(Input(copy)), ReadOptions(format=schema.name))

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
        self._connections, self._lookups = (_Tail(self._folder / name) for name in LOGS)
        self._queries: deque[bytes] = deque(maxlen=_QUERIES_KEPT)
        self._stop = stop

    def batches(self) -> Iterator[pl.DataFrame]:
        """An empty one stands for a quiet moment."""
        for batch in self.read(self.counts):
            self.counts.rows += len(batch)
            yield batch

    def read(self, counts: Counts) -> Iterator[pl.DataFrame]:
        context, latest_s = LogContext(), 0
        for flows in self._polled(counts):
            if len(flows):
                end_s = flows["end"].dt.epoch("s").to_numpy().max()
                if end_s < latest_s - _CLOCK_RESET_S:  # else all rows would seem to come at once
                    context, latest_s = LogContext(), 0
                self.lag_s, latest_s = max(time.time() - end_s, 0), max(end_s, latest_s)
                in_order = flows.drop(*CONTEXT).sort("start", maintain_order=True)
                flows = context.add(in_order, settle_all=True)
            yield flows

    def _polled(self, counts: Counts) -> Iterator[pl.DataFrame]:
        if not self._connections.path.exists():
            log.warning(f"{self._connections.path} does not exist yet; waiting for it")
        with closing(self._connections), closing(self._lookups):
            while True:
                is_last = self._stop.is_set()
                lines = self._connections.new_lines()
                self._queries += self._lookups.new_lines()
                yield self._flows(lines, counts) if lines else pl.DataFrame()
                if is_last:
                    return
                self._stop.wait(0 if sum(map(len, lines)) > _BYTES_AT_ONCE / 2 else _POLL_S)

    def _flows(self, lines: list[bytes], counts: Counts) -> pl.DataFrame:
        """A bad line in conn.log costs only itself; one in dns.log, the queries that are held."""
        try:
            return self._parsed(lines, counts)
        except QwardenError as error:
            why = str(error)
        if self._queries and why.startswith(f"{self._folder}/dns.log"):
            log.warning(f"left out the latest DNS names: {why}")
            self._queries.clear()
            return self._flows(lines, counts)
        if counts.skipped["unreadable"] > _MOST_UNREADABLE + counts.rows // 100:
            raise DamagedInputError(f"too many lines cannot be read; the last: {why}")
        if len(lines) == 1:
            counts.skipped["unreadable"] += 1
            log.warning(f"skipped a line: {why}")
            return pl.DataFrame()
        halves = lines[: len(lines) // 2], lines[len(lines) // 2 :]
        return pl.concat([self._flows(half, counts) for half in halves], how="diagonal_relaxed")

    def _parsed(self, lines: list[bytes], counts: Counts) -> pl.DataFrame:
        """Through the one reader of Zeek's logs."""
        with tempfile.TemporaryDirectory() as scratch:
            try:
                connections = self._connections.table(lines, scratch, zeek.CONN)
                lookups = self._queries and [self._lookups.table(self._queries, scratch, zeek.DNS)]
                table = FlowLog([connections], lookups or ())
                flows = pl.concat(table.batches())
            except QwardenError as error:
                raise QwardenError(str(error).replace(scratch, str(self._folder))) from None
        counts.skipped.update(table.counts.skipped)
        return flows
