"""How a delimited file is laid out: its separator, and where its header and its rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from qwarden.tables.containers.lines import LONGEST_LINE

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))

_SEPARATORS = "\t;|,"  # a tie goes to the first: commas may be decimal
_VOTING_LINES = 50
_ARFF_ATTRIBUTE = re.compile(r"""\s*@attribute\s+('[^']*'|"[^"]*"|\S+)""", re.IGNORECASE)
_ZEEK_FIELDS = re.compile(r'\W*#fields"?(.)')


@dataclass(frozen=True)
class Layout:
    separator: str
    quote: str | None = '"'
    header: tuple[str, ...] | None = None
    skip: int = 0  # lines before the first row
    titles: int = 0  # those of them that are neither blank nor part of the format
    comment: str | None = None
    missing: tuple[str, ...] = ()  # how the format writes "no value"
    spaced: bool = False  # IoT-23 separates its label columns with three spaces

    def records(
        self, lines: Iterable[str], strict: bool = False
    ) -> Iterator[tuple[int, list[str]]]:
        """Each record's cells, with the number of lines read by its end."""
        reader = csv.reader(
            (line.replace("   ", "\t") for line in lines) if self.spaced else lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]

    def first_records(self, lines: Sequence[str], most: int) -> list[tuple[int, list[str]]]:
        """Those that are not blank, up to any damage, which reading proper reports."""
        records: list[tuple[int, list[str]]] = []
        with suppress(csv.Error):
            records += islice((record for record in self.records(lines) if any(record[1])), most)
        return records

    def without_header(self) -> Self:
        return replace(
            self, header=None, skip=self.skip - 1 - "".join(self.header or ()).count("\n")
        )


def find_layout(lines: Sequence[str]) -> Layout | None:
    """The first full row is taken for the header, until a schema knows better."""
    return _arff(lines) or _zeek(lines) or _plain(lines)


def likeliest_separator(lines: Sequence[str]) -> str:
    """The one that cuts the most lines into the same number of cells."""

    def votes(separator: str) -> int:
        records = Layout(separator).first_records(lines, _VOTING_LINES)
        return max(
            Counter(len(cells) for _, cells in records if len(cells) > 1).values(), default=0
        )

    return max(_SEPARATORS, key=votes)


def _arff(lines: Sequence[str]) -> Layout | None:
    names = []
    for number, line in enumerate(lines, 1):
        if attribute := _ARFF_ATTRIBUTE.match(line):
            names.append(attribute[1].strip("'\""))
        elif line.strip().lower() == "@data" and names:
            return Layout(",", "'", tuple(names), number, comment="%", missing=("?",))
    return None


def _zeek(lines: Sequence[str]) -> Layout | None:
    for number, line in enumerate(lines[:_VOTING_LINES], 1):
        if fields := _ZEEK_FIELDS.match(line):
            names = Layout(fields[1], spaced="   " in line.strip())
            header = tuple(filter(None, names.first_records([line], 1)[0][1][1:]))
            rows = [row for row in lines[number:][:_VOTING_LINES] if not row.startswith("#")]
            separator = likeliest_separator(rows)
            # Zeek quotes nothing, but a spreadsheet that saved the log may have.
            is_zeeks = separator == "\t" and not "".join(rows).startswith('"')
            return Layout(
                separator,
                quote=None if is_zeeks else '"',
                header=header,
                skip=number + "".join(lines[number : number + 1]).startswith("#types"),
                comment="#",
                missing=("-", "(empty)"),
                spaced=names.spaced,
            )
    return None


def _plain(lines: Sequence[str]) -> Layout | None:
    layout = Layout(likeliest_separator(lines))
    records = layout.first_records(lines, _VOTING_LINES)
    widths = Counter(len(cells) for _, cells in records if len(cells) > 1)
    if not widths:
        return None
    width = max(widths, key=lambda width: (widths[width], width))
    fullest = max(_filled(cells) for _, cells in records if len(cells) == width)
    for titles, (number, cells) in enumerate(records):
        # A title has few cells, even when a spreadsheet pads it to the table's width.
        if _filled(cells) > fullest / 2 and len(cells) >= min(width, fullest):
            header = (*cells, *[""] * (width - len(cells)))
            return replace(layout, header=header, skip=number, titles=titles)
    return None


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))
