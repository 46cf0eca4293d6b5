"""The evidence file: each incident's sample flows, so that it can be marked with no capture."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from qwarden.errors import QwardenError
from qwarden.files import Input, StrPath
from qwarden.images.layout import HEADERS
from qwarden.incidents.case import Case

log = logging.getLogger(__name__)

_FORMAT = "qwarden_evidence"
_OPENING = f'{{"{_FORMAT}":1,'.encode()
_LONGEST_LINE = 16 << 20


class Evidence(NamedTuple):
    incident: str
    kind: str
    flows: pl.DataFrame  # with the columns that a model reads


def append_evidence(path: StrPath, cases: Sequence[Case], columns: Sequence[str]) -> None:
    """A line for each case, with these columns of its samples. A case may be written again."""
    with Path(path).open("a+b", buffering=0) as file:
        if size := os.fstat(file.fileno()).st_size:
            if not _OPENING.startswith(
                os.pread(file.fileno(), len(_OPENING), 0).partition(b"\n")[0]
            ):
                raise QwardenError(f"{path}: not an evidence file; choose another name")
            if os.pread(file.fileno(), 1, size - 1) != b"\n":  # a write was cut short
                file.write(b"\n")
        columns = [name for name in columns if name != HEADERS]
        for case in cases:
            flows = [{n: flow[n] for n in columns if n in flow} for flow in case.samples]
            record = {_FORMAT: 1, "incident": case.id, "kind": case.kind, "flows": flows}
            line = json.dumps(record, separators=(",", ":"), default=str).encode() + b"\n"
            if file.write(line) < len(line):
                raise QwardenError(f"{path}: no room is left to write in")


def is_evidence(path: StrPath) -> bool:
    source = Input(path)
    return not source.is_pipe and source.head(len(_OPENING)) == _OPENING


def read_evidence(path: StrPath) -> Iterator[Evidence]:
    """Lines that a crash cut short are passed over, with a warning."""
    with Input(path).open() as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
            try:
                record = json.loads(line)
                flows = pl.from_dicts(record["flows"], infer_schema_length=None)
                yield Evidence(str(record["incident"]), str(record["kind"]), flows)
            except (LookupError, TypeError, ValueError, RecursionError, pl.exceptions.PolarsError):
                if line.strip():
                    log.warning(f"{path}: line {number:,} is damaged, and is passed over")
