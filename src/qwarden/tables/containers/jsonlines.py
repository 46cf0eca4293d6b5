"""One JSON object a line. A nested field is named by its path, as in `flow.start`."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import polars as pl

from qwarden.errors import QwardenError
from qwarden.files import Input
from qwarden.tables.containers.lines import CUT_ROW, SMALL_BLOCK, Block, blocks
from qwarden.tables.containers.rows import PLACE, SAMPLE_ROWS, Counts, Field, check_width
from qwarden.threads import ahead

Path = tuple[str, ...]
_DEEPEST = 3


class JsonLines:
    unit = "line"

    def __init__(self, source: Input, head: Sequence[str]) -> None:
        self.name, self.source = source.name, source
        self.inputs: Sequence[Input] = [source]
        records = [dict(_leaves(r)) for r in map(_object, head[:SAMPLE_ROWS]) if r is not None]
        if not records:
            raise QwardenError(f"{self.name}: not JSON Lines, which has one whole object a line")
        paths = dict.fromkeys(path for record in records for path in record)
        parents = {path[:depth] for path in paths for depth in range(1, len(path))}
        self._paths = [path for path in paths if path not in parents]
        check_width(self.name, len(self._paths))
        self.header: list[str] | None = [".".join(path) for path in self._paths]
        self.sample = [[_text(record.get(path)) for path in self._paths] for record in records]

    def expect(self, names: Iterable[str], nested: bool) -> None:
        """Add fields that later lines may have: a log leaves out those that have no value."""
        assert self.header is not None
        for name in names:
            self.header.append(name)
            self._paths.append(tuple(name.split(".")) if nested else (name,))
            for row in self.sample:
                row.append("")

    def read(self, fields: Mapping[int, Field], counts: Counts) -> Iterator[pl.DataFrame]:
        paths = {field.name: self._paths[place] for place, field in fields.items()}
        schema = _text_schema(paths.values())
        columns = {
            name: reduce(lambda parent, child: parent.struct[child], path[1:], pl.col(path[0]))
            for name, path in paths.items()
        }
        for block in ahead(blocks(self.source), depth=2):
            for frame, places in self._parse(block, schema, counts):
                yield frame.select(**columns).with_columns(pl.Series(PLACE, places, pl.Int64))

    def _parse(
        self, block: Block, schema: dict[str, Any], counts: Counts
    ) -> Iterator[tuple[pl.DataFrame, Sequence[int]]]:
        """Halving closes in on an odd line, so that the lines around it keep their speed."""
        frame = _parsed(block.data, schema)
        if frame is not None and frame.height == block.lines:
            yield frame, range(block.first_line, block.first_line + block.lines)
        elif len(block.data) > SMALL_BLOCK and (halves := block.halves(None)):
            for half in halves:
                yield from self._parse(half, schema, counts)
        else:
            yield from self._line_by_line(block, schema, counts)

    def _line_by_line(
        self, block: Block, schema: dict[str, Any], counts: Counts
    ) -> Iterator[tuple[pl.DataFrame, Sequence[int]]]:
        lines, bad_line = {}, None
        for place, line in enumerate(block.data.splitlines(), block.first_line):
            text = line.decode("utf-8-sig", "replace")
            if (record := _object(text)) is not None:
                lines[place] = _as_text(record, schema)
            elif not text.strip():
                counts.skipped["empty row"] += 1
            elif not block.data.endswith(b"\n"):
                counts.skipped[CUT_ROW] += 1
            else:
                bad_line = place
                break
        yield pl.DataFrame(list(lines.values()), schema=schema), list(lines)
        if bad_line:
            raise QwardenError(f"{self.name}: line {bad_line:,}: not a JSON object")


def _parsed(data: bytes, schema: dict[str, Any]) -> pl.DataFrame | None:
    with suppress(pl.exceptions.PolarsError):
        return pl.read_ndjson(data, schema=schema)
    return None


def _as_text(value: Any, schema: Any) -> Any:
    """What Polars would have read, had the line been strict JSON of the expected shape."""
    if value is None:
        return None
    if schema == pl.String:
        text = value if isinstance(value, str) else json.dumps(value)
        return text.encode(errors="replace").decode()
    fields = value if isinstance(value, dict) else {}
    return {name: _as_text(fields.get(name), inner) for name, inner in dict(schema).items()}


def _object(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(line), dict):
            return value
    return None


def _leaves(record: Mapping[str, Any], parent: Path = ()) -> Iterator[tuple[Path, Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and len(parent) < _DEEPEST:
            yield from _leaves(value, (*parent, name))
        else:
            yield (*parent, name), value


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _text_schema(paths: Iterable[Path]) -> dict[str, Any]:
    """Every leaf is read as text: Polars would turn a value of the wrong type into a null."""
    children: dict[str, list[Path]] = {}
    for first, *rest in paths:
        children.setdefault(first, []).append(tuple(rest))
    return {
        name: pl.Struct(_text_schema(below)) if all(below) else pl.String
        for name, below in children.items()
    }
