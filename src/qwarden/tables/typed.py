"""The little CSV files that people type: label rules, allow lists, feedback."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from qwarden.errors import QwardenError
from qwarden.files import Input, StrPath
from qwarden.tables.containers.layout import Layout, likeliest_separator
from qwarden.tables.names import key, listed
from qwarden.tables.opening import refuse_other_formats

Value = TypeVar("Value")

_LARGEST_BYTES = 64 * 2**20
_REMARKS = re.compile(r"(note|comment|remark|reason|description)s?|why|")
_GUARDED_FORMULA = re.compile(r"^'(?=[=+\-@])")


@dataclass(frozen=True)
class TypedRow:
    file: str
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        """Stripped text; empty if the cell is blank or the file has no such column."""
        return self.cells.get(column, "")

    def parse(self, column: str, read: Callable[[str], Value]) -> Value | None:
        """None if blank. `read` explains a bad value by raising ValueError."""
        try:
            return read(self[column]) if self[column] else None
        except (ValueError, QwardenError) as error:
            raise self.error(f"{column}: {error}") from None

    def error(self, cause: str) -> QwardenError:
        return QwardenError(f"{self.file}: line {self.line:,}: {cause}")


def read_typed(
    path: StrPath,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    *,
    ignore_others: bool = False,
    content: bytes | None = None,
) -> list[TypedRow]:
    """The rows under the header, less blank ones and # comments.

    A column with any other name is refused, remarks aside: a misspelt one would read as blank.
    `content` is the file's, if it has been read already.
    """
    source = Input(path)
    known = {key(name): name for name in (*required, *optional)}
    records = _records(source, typed_content(source) if content is None else content)
    for line, header in records:
        names = [known.get(key(cell)) for cell in header]
        if set(required) <= set(names) and any(names):
            _check_header(TypedRow(source.name, line, {}), header, known, ignore_others)
            break
    else:
        wanted = listed(required) if required else f"any of {listed(optional)}"
        raise QwardenError(f"{source.name}: no header row that names {wanted}")

    rows = []
    for line, cells in records:
        if cells[0].startswith("#") or [known.get(key(cell)) for cell in cells] == names:
            continue
        given = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        rows.append(TypedRow(source.name, line, given))
        if len(cells) > len(header):
            cause = (
                f"{len(cells)} cells under {len(header)} headings; quote a cell that has a comma"
            )
            raise rows[-1].error(cause)
    return rows


def typed_content(source: Input) -> bytes:
    with source.open() as stream:
        data = stream.read(_LARGEST_BYTES + 1)
    refuse_other_formats(source.name, data)
    if len(data) > _LARGEST_BYTES:
        raise QwardenError(f"{source.name}: larger than the limit of 64 MiB")
    return data


def _records(source: Input, data: bytes) -> Iterator[tuple[int, list[str]]]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise QwardenError(f"{source.name}: line {line:,}: not UTF-8; save it as UTF-8") from None
    lines = [line + "\n" for line in re.split(r"\r*\n|\r", text)]
    layout = Layout(likeliest_separator([line for line in lines if not line.startswith("#")]))
    line = 1
    try:
        for read, cells in layout.records(lines, strict=True):
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, [_GUARDED_FORMULA.sub("", cell) for cell in cells]
            line = read + 1
    except csv.Error:
        raise TypedRow(source.name, line, {}).error("a quotation mark is misplaced") from None


def _check_header(
    place: TypedRow, header: Sequence[str], known: dict[str, str], ignore_others: bool
) -> None:
    for number, cell in enumerate(header):
        if key(cell) in known and key(cell) in map(key, header[:number]):
            raise place.error(f"two columns are called {cell!r}")
        if not (key(cell) in known or ignore_others or _REMARKS.fullmatch(key(cell))):
            choices = listed([*known.values(), "note"], most=20)
            raise place.error(f"unknown column {cell!r}; the columns are {choices}")
