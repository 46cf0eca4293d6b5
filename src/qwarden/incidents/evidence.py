"""The evidence file: each incident's sample flows, so that it can be marked with no capture."""

import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from qwarden.errors import QwardenError
from qwarden.files import Input, StrPath, append_lines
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
    if Path(path).is_file() and not _OPENING.startswith(_opening(path).partition(b"\n")[0]):
        raise QwardenError(f"{path}: not an evidence file; choose another name")
    columns = [name for name in columns if name != HEADERS]

    def line(case: Case) -> str:
        flows = [{name: flow[name] for name in columns if name in flow} for flow in case.samples]
        record = {_FORMAT: 1, "incident": case.id, "kind": case.kind, "flows": flows}
        return json.dumps(record, separators=(",", ":"), default=str)

    append_lines(path, map(line, cases))


def _opening(path: StrPath) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(len(_OPENING))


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
