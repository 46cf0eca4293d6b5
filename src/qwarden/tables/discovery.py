"""From the files and folders that the user names to streams of flows and tables."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from qwarden.errors import QwardenError
from qwarden.files import STDIN, Input, StrPath
from qwarden.tables import generic
from qwarden.tables.catalog import FORMATS, OtherZeekLogError
from qwarden.tables.containers.frames import Frames
from qwarden.tables.logs import zeek
from qwarden.tables.names import listed
from qwarden.tables.opening import open_rows
from qwarden.tables.options import ReadOptions
from qwarden.tables.stored import StoredTable
from qwarden.tables.table import Table

if TYPE_CHECKING:
    from qwarden.flows.stream import CaptureFlows

log = logging.getLogger(__name__)

Stream: TypeAlias = "CaptureFlows | Table"
_Opened = Input | StoredTable  # an Input is a capture

CAPTURE_FORMATS = ("pcap", "pcapng")
_PROSE = re.compile(
    r"(readme|licen[cs]e|copying|manifest|changelog|notes)\b.*|.*\.(md|rst|html?|names|py|sh)",
    re.IGNORECASE,
)


def discover(named: Sequence[StrPath | pl.DataFrame], options: ReadOptions) -> list[Stream]:
    """The streams, in the order named. A folder's logs are one; so is all that `merge` joins."""
    if options.format not in (None, *CAPTURE_FORMATS, *FORMATS):
        known = ", ".join((*CAPTURE_FORMATS, *FORMATS))
        raise QwardenError(f"no format is called {options.format!r}; choose from {known}")
    groups: list[list[_Opened]] = []
    other_logs: dict[str, QwardenError] = {}
    for one in _without_repeats(named):
        try:
            if isinstance(one, pl.DataFrame):
                groups.append([StoredTable(Frames("frame", one.lazy()), options)])
            elif Path(one).is_dir():
                groups.append(_open_folder(Path(one), options))
            else:
                groups.append([_open(Input(one), options)])
        except OtherZeekLogError as error:  # as `qwarden scan *.log` names
            other_logs[str(one)] = error
    everything = [opened for group in groups for opened in group]
    dns_logs = [one for one in everything if _is_dns_log(one)]
    streams = [
        stream
        for group in ([everything] if options.merge else groups)
        for stream in _streams(group, dns_logs, options)
    ]
    if not streams:
        lonely = (
            f"{one.name}: Zeek's dns.log holds no flows; add its conn.log" for one in dns_logs
        )
        raise next(iter(other_logs.values()), QwardenError(next(lonely, "no input was given")))
    if other_logs:
        log.info(f"passed over Zeek logs that hold no flows: {listed(other_logs)}")
    return streams


def _without_repeats(named: Sequence[StrPath | pl.DataFrame]) -> Iterator[StrPath | pl.DataFrame]:
    seen = set()
    for one in named:
        identity = object() if isinstance(one, pl.DataFrame) else Path(one).resolve()
        if identity in seen:
            log.warning(f"{one}: named twice, and read once")
        else:
            seen.add(identity)
            yield one


def _open(source: Input, options: ReadOptions) -> _Opened:
    if str(source.path) != STDIN and not source.path.exists():
        raise QwardenError(f"{source.name}: no such file or folder")
    if options.format in CAPTURE_FORMATS or _is_capture(source.head(24)):
        return source
    return StoredTable(open_rows(source), options)


def _is_capture(head: bytes) -> bool:
    if b"\0" not in head:  # text, so there is no need to load the packet reader
        return False
    from qwarden.capture.formats import is_capture

    return is_capture(head)


def _open_folder(folder: Path, options: ReadOptions) -> list[_Opened]:
    opened: dict[Path, _Opened] = {}
    strays: list[Path] = []
    failures: list[QwardenError] = []
    for path in _files(folder):
        try:
            if _PROSE.fullmatch(path.name):
                strays.append(path)
            else:
                opened[path] = _open(Input(path), options)
        except OtherZeekLogError:
            strays.append(path)
        except QwardenError as error:
            failures.append(error)
    belonging = _belonging(opened)
    if not belonging:
        why = f" ({failures[0]})" if failures else ""
        raise QwardenError(f"{folder}: it holds no capture, flow log or table{why}")
    if strays := sorted([*strays, *(path for path in opened if path not in belonging)]):
        log.info(f"{folder}: passed over {listed(path.relative_to(folder) for path in strays)}")
    for failure in failures:
        log.warning(f"passed over {failure}")
    return list(belonging.values())


def _files(folder: Path) -> list[Path]:
    """Every file beneath, hidden ones aside, with part2 before part10."""

    def natural(path: Path) -> list[tuple[str, int]]:
        return [(text, int(digits or 0)) for text, digits in re.findall(r"(\D*)(\d*)", str(path))]

    def is_hidden(path: Path) -> bool:
        return any(
            part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts
        )

    return sorted((p for p in folder.rglob("*") if p.is_file() and not is_hidden(p)), key=natural)


def _belonging(opened: dict[Path, _Opened]) -> dict[Path, _Opened]:
    """Beside captures, logs or a known set, other tables are strays: manifests, rules, results.

    Where there are only such tables, the data is those that have the largest one's columns.
    """
    known: dict[Path, _Opened] = {}
    others: dict[Path, StoredTable] = {}
    for path, one in opened.items():
        if isinstance(one, Input) or one.schema.is_log:
            known[path] = one
        elif one.rows.sample:
            (others if one.format == generic.NAME else known)[path] = one
    if known or not others:
        return known
    columns = set(others[max(others, key=lambda path: path.stat().st_size)].columns) - {"label"}
    return {path: one for path, one in others.items() if columns <= set(one.columns)}


def _is_dns_log(one: _Opened) -> bool:
    return isinstance(one, StoredTable) and one.schema is zeek.DNS


def _streams(
    group: Sequence[_Opened], dns_logs: Sequence[_Opened], options: ReadOptions
) -> list[Stream]:
    together: dict[object, list[_Opened]] = defaultdict(list)
    for one in group:
        if isinstance(one, Input):
            together["captures" if options.merge else id(one)].append(one)
        elif not _is_dns_log(one):
            together[id(one.schema) if one.schema.is_log else id(one)].append(one)
    return [_stream(parts, dns_logs, options) for parts in together.values()]


def _stream(parts: Sequence[_Opened], dns_logs: Sequence[_Opened], options: ReadOptions) -> Stream:
    # These two load Numba, which a plain table can do without.
    if captures := [part for part in parts if isinstance(part, Input)]:
        from qwarden.flows.stream import CaptureFlows

        if len(captures) > 1 and not any(capture.is_pipe for capture in captures):
            captures.sort(key=_first_packet_ns)  # a shell lists dump10 before dump2
        capture = CaptureFlows(captures, options.flows)
        if options.headers:
            from qwarden.images.tap import add_headers

            add_headers(capture)
        return capture
    tables = [part for part in parts if isinstance(part, StoredTable)]
    if not tables[0].schema.is_log:
        return tables[0]
    from qwarden.tables.logs.stream import FlowLog

    folders = {Path(table.name).parent for table in tables if table.schema is zeek.CONN}
    beside = [one for one in dns_logs if Path(one.name).parent in folders]
    return FlowLog(tables, [one for one in beside if isinstance(one, StoredTable)])


def _first_packet_ns(capture: Input) -> int:
    from qwarden.capture.reader import PacketReader

    with suppress(QwardenError):  # reading proper reports the damage
        for _, packets in PacketReader([Input(capture.path)]).batches():
            if len(packets):
                return int(packets["time_ns"][0])
    return 0
