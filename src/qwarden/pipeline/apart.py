"""Scanning independent captures side by side, each with a scanner of its own."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from qwarden.errors import DamagedInputError, QwardenError
from qwarden.executors import Executor, cores
from qwarden.flows.stream import CaptureFlows, Counts
from qwarden.incidents.overview import Overview
from qwarden.pipeline.scanner import Scanner
from qwarden.tables.discovery import Stream

Read = Callable[[Stream, Scanner, Overview], Iterator[pl.DataFrame]]  # gives rows of verdicts

_WORTH_THREADS = 64 << 20  # bytes
_MOST_THREADS = 4  # each has a table of open flows, and all share the GIL between kernels


class _Part(NamedTuple):
    scanner: Scanner
    overview: Overview
    verdicts: list[pl.DataFrame]
    counts: Counts
    damage: DamagedInputError | None


def capture_files(streams: Sequence[Stream]) -> list[CaptureFlows]:
    """The streams that another thread or machine can open for itself."""
    captures = (stream for stream in streams if isinstance(stream, CaptureFlows))
    return [one for one in captures if not any(source.is_pipe for source in one.inputs)]


def threads_for(captures: Sequence[CaptureFlows], wants_verdicts: bool) -> int:
    """Each scan keeps two threads busy already. Verdicts would have to wait in memory."""
    size = sum(source.size or 0 for capture in captures for source in capture.inputs)
    if wants_verdicts or size < _WORTH_THREADS:
        return 1
    return max(min(cores() // 2, len(captures), _MOST_THREADS), 1)


def read_apart(
    read: Read, captures: Sequence[CaptureFlows], unused: Scanner, executor: Executor
) -> Read:
    """Like `read`, if the streams are taken in order; but `captures` are read by the executor."""
    blank = executor.share(unused.copy())
    parts = executor.map(_scan_part, ((read, _from_anywhere(one), blank) for one in captures))
    elsewhere = set(captures)

    def collect(stream: Stream, scanner: Scanner, overview: Overview) -> Iterator[pl.DataFrame]:
        if stream not in elsewhere:
            yield from read(stream, scanner, overview)
            return
        part = next(parts)
        scanner.absorb(part.scanner)
        vars(overview).update(vars(part.overview))
        stream.counts = part.counts
        for source in stream.inputs:
            source.position = source.size or 0
        yield from part.verdicts or [pl.DataFrame()]
        if part.damage:
            raise part.damage

    return collect


def _from_anywhere(capture: CaptureFlows) -> CaptureFlows:
    """A worker starts in a folder of its own, so a relative path would mislead it."""
    capture = copy.copy(capture)
    capture.inputs = [copy.copy(source) for source in capture.inputs]
    for source in capture.inputs:
        source.path = source.path.absolute()
    return capture


def _scan_part(read: Read, capture: CaptureFlows, blank: Scanner) -> _Part:
    for source in capture.inputs:
        if not source.path.is_file():
            raise QwardenError(f"{source.path}: a worker cannot see it; share it under this path")
    scanner, overview, verdicts, damage = blank.copy(), Overview(capture.name), [], None
    try:
        for rows in filter(len, read(capture, scanner, overview)):
            verdicts.append(rows)
    except DamagedInputError as error:
        damage = error
    return _Part(scanner, overview, verdicts, capture.counts, damage)
