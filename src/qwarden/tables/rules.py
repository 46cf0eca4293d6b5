"""Label rules: which flows of which files are which attack. The first rule that matches wins."""

import ipaddress
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qwarden.capture.packets import ICMP, ICMPV6, IPV4_HIGH
from qwarden.errors import QwardenError
from qwarden.files import StrPath
from qwarden.flows import addresses
from qwarden.tables import values
from qwarden.tables.logs.flow_file import FLOW_FILE
from qwarden.tables.names import listed
from qwarden.tables.times import Clock
from qwarden.tables.typed import TypedRow, read_typed

log = logging.getLogger(__name__)

Mask = NDArray[np.bool_]
Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_CONDITIONS = ("file", "host", "peer", "protocol", "port", "start", "end")
_DAY_NS = 86_400 * 10**9


@dataclass(frozen=True)
class Rule:
    """A condition that is None matches anything."""

    line: int
    label: str | None  # None: these flows are to stay unlabelled
    source: str | None = None
    file: Path | None = None  # or a folder
    host: Network | None = None
    peer: Network | None = None
    protocol: int | None = None
    ports: range | None = None
    start_ns: int | None = None
    end_ns: int | None = None

    def matches(self, flows: "Columns") -> Mask:
        match = np.ones(flows.count, bool)
        if self.host or self.peer:
            outward = flows.within("src_ip", self.host) & flows.within("dst_ip", self.peer)
            inward = flows.within("dst_ip", self.host) & flows.within("src_ip", self.peer)
            match &= outward | inward
        if self.protocol is not None:
            match &= flows.numbers("protocol") == self.protocol
        if self.ports is not None:
            ports = np.array([flows.numbers("src_port"), flows.numbers("dst_port")])
            match &= ((ports >= self.ports.start) & (ports < self.ports.stop)).any(axis=0)
            match &= ~np.isin(flows.numbers("protocol"), (ICMP, ICMPV6))  # whose "ports" are types
        if self.start_ns is not None:
            match &= flows.start_ns >= self.start_ns
        if self.end_ns is not None:
            match &= flows.start_ns <= self.end_ns
        return match


class LabelRules:
    def __init__(self, path: StrPath, benign: str | None = None) -> None:
        self.name = str(path)
        rows = read_typed(path, required=("label",), optional=(*_CONDITIONS, "source"))
        if not rows:
            raise QwardenError(f"{self.name}: there are no rules under the header")
        clock = _clock_for(rows)
        self._by_file: dict[Path | None, list[Rule]] = defaultdict(list)
        for row in rows:
            rule = _rule(row, Path(path).parent, clock, benign)
            self._by_file[rule.file].append(rule)
        if lost := [
            rules[0].line for file, rules in self._by_file.items() if file and not file.exists()
        ]:
            log.warning(f"{self.name}: the file does not exist in the rule on line {listed(lost)}")

    def for_files(self, files: Iterable[StrPath]) -> list[Rule]:
        """The rules that can match flows of these files, in their order."""
        paths = [Path(file).resolve() for file in files]
        places = {None, *paths, *(folder for path in paths for folder in path.parents)}
        rules = (rule for place in places for rule in self._by_file.get(place, ()))
        return sorted(rules, key=lambda rule: rule.line)

    def label(self, flows: pl.DataFrame, files: Iterable[StrPath]) -> pl.DataFrame:
        """The flows of these files, with `label`, `family` and `source`; null if no rule says."""
        rules = self.for_files(files)
        winners, fields = np.full(flows.height, len(rules)), Columns(flows, self.name)
        for number, rule in reversed(list(enumerate(rules))):
            winners[rule.matches(fields)] = number
        label = pl.Series([*(rule.label for rule in rules), None], dtype=pl.String)[winners]
        source = pl.Series([*(rule.source for rule in rules), None], dtype=pl.String)[winners]
        return flows.with_columns(label=label, family=label, source=source)


class Columns:
    """A frame's columns as arrays, each made once, and only if a rule asks."""

    def __init__(self, frame: pl.DataFrame, rules_name: str) -> None:
        self._frame, self._rules_name, self.count = frame, rules_name, frame.height
        self._halves: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def numbers(self, name: str) -> NDArray[np.int32]:
        read = values.protocols if name == "protocol" else values.ports
        return read(self._column(name)).cast(pl.Int32).fill_null(-1).to_numpy()

    @cached_property
    def start_ns(self) -> NDArray[np.int64]:
        if (start := self._column("start")).has_nulls():
            raise QwardenError(f"{self._rules_name}: rules give times, but some rows have none")
        return start.dt.epoch("ns").to_numpy()

    def within(self, name: str, network: Network | None) -> Mask:
        if network is None:
            return np.ones(self.count, bool)
        if name not in self._halves:
            self._halves[name] = addresses.from_text(self._column(name))
        (high, low), bounds = self._halves[name], (network[0], network[-1])
        first, last = (np.frombuffer(addresses.pack(str(bound)), ">u8") for bound in bounds)
        inside: Mask = (first[0] <= high) & (high <= last[0]) & (first[1] <= low) & (low <= last[1])
        inside &= (high == IPV4_HIGH) == (network.version == 4)
        return inside

    def _column(self, name: str) -> pl.Series:
        if name not in self._frame:
            raise QwardenError(f"{self._rules_name}: a rule needs {name}, which the input lacks")
        return self._frame[name]


def conditions(row: TypedRow) -> dict[str, Any]:
    """What a typed row says of a flow's endpoints, as arguments for `Rule`."""
    return {
        "host": row.parse("host", _network),
        "peer": row.parse("peer", _network),
        "protocol": row.parse("protocol", _protocol),
        "ports": row.parse("port", _ports),
    }


def _rule(row: TypedRow, folder: Path, clock: Clock, benign: str | None) -> Rule:
    if not row["label"]:
        raise row.error("the label is blank; write unlabelled to leave flows out")
    rule = Rule(
        line=row.line,
        label=FLOW_FILE.label_of(row["label"], benign),
        source=row["source"].lower() or None,
        file=row.parse("file", partial(_file, folder)),
        **conditions(row),
        start_ns=row.parse("start", lambda cell: _time_ns(cell, clock)),
        end_ns=row.parse("end", lambda cell: _end_ns(cell, clock)),
    )
    if rule.start_ns is not None and rule.end_ns is not None and rule.end_ns < rule.start_ns:
        raise row.error("the end is before the start")
    return rule


def _file(folder: Path, cell: str) -> Path:
    path = folder / cell.replace("\\", "/")
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        pass  # one warning lists all of these
    except OSError as error:
        raise ValueError(f"{cell!r}: {error.strerror}") from None
    return path.resolve()


def _network(cell: str) -> Network:
    try:
        return ipaddress.ip_network(cell.replace(" ", ""), strict=False)
    except ValueError:
        raise ValueError(f"{cell!r} is neither an address nor a CIDR block") from None


def _protocol(cell: str) -> int:
    if (number := values.protocol_number(cell)) is None:
        raise ValueError(f"{cell!r} is not known; give a name such as tcp, or an IANA number")
    return number


def _ports(cell: str) -> range:
    ends = [values.port_number(end) for end in cell.split("-")]
    first, last = ends[0], ends[-1]
    if len(ends) > 2 or first is None or last is None or not 0 <= first <= last <= 65535:
        raise ValueError(f"{cell!r} is neither a port nor a range such as 1-1024")
    return range(first, last + 1)


def _clock_for(rows: Sequence[TypedRow]) -> Clock:
    """One date that can be read only one way settles the order of day and month for them all."""
    clock = Clock()
    if cells := [row[name] for row in rows for name in ("start", "end") if row[name]]:
        clock.read(pl.Series(cells), strict=False)
    return clock


def _time_ns(cell: str, clock: Clock) -> int:
    try:
        return int(clock.read(pl.Series([cell]), mark=None).dt.epoch("ns").item())
    except values.BadValueError as error:
        raise ValueError(f"{cell!r} {error.cause}") from None


def _end_ns(cell: str, clock: Clock) -> int:
    """A date alone, or a spreadsheet's number for one, means all of that day."""
    is_date = re.fullmatch(r"\d{5}", cell) or not re.search(r":|^\d+([.,]\d+)?$", cell)
    return _time_ns(cell, clock) + (_DAY_NS - 1 if is_date else 0)
