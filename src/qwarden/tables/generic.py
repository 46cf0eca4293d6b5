"""A schema for a table that nobody has described, drawn from its header and its first rows."""

import logging
import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from qwarden.tables.dataset import ANNOTATIONS
from qwarden.tables.names import key, listed, plain, snake_case
from qwarden.tables.schema import COMMON_SPELLINGS, KINDS, ROW_NUMBER, SECOND_LABEL, Kind, Schema
from qwarden.tables.values import MISSING, read_numbers

log = logging.getLogger(__name__)

NAME = "table"
_LABEL_NAMES = (
    *("label", "attack", "attack_cat", "attack_type", "attack_category", "class", "labels"),
    *("family", "attack_label", "is_attack", "malicious", "is_malicious", "binary_label"),
)
_ROW_NUMBER = re.compile(r"(unnamed|index|column|row|no|id)(_\d+)?|(row|record)_(id|no|number)")
_IDENTITY_NAME = re.compile(r"(flow|session|conn|community|event)_?id|u?uid|source|.*_(ip|mac)")
_IDENTITY_VALUE = (
    r"(?i)^(\d{1,3}(\.\d{1,3}){3}|[\da-f]{0,4}(:[\da-f]{0,4}){2,7})$"  # addresses, clock times
    r"|^\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}(t| |$)"  # dates
)
_FEWEST_TO_CALL_UNIQUE = 50


def column_names(header: Sequence[str]) -> list[str]:
    """Snake case, with the usual names for addresses, ports and times. None is repeated."""
    tidy = [snake_case(name) or "unnamed" for name in header]
    usual = [COMMON_SPELLINGS.get(key(name), name) for name in tidy]
    usual_counts, tidy_counts = Counter(usual), Counter(tidy)
    names = [
        one if usual_counts[one] == 1 else two if tidy_counts[two] == 1 else plain(written) or two
        for one, two, written in zip(usual, tidy, header, strict=True)
    ]
    seen: Counter[str] = Counter()
    for place, name in enumerate(names):
        names[place] = f"{name}_{seen[name]}" if seen[name] else name
        seen[name] += 1
    return names


def describe(
    file: str,
    names: Sequence[str],
    sample: Sequence[Sequence[str]],
    mark: str | None,
    label: str | None,
) -> Schema:
    """`label` is the column that the user named, if any."""
    cells = {
        name: pl.Series(
            [row[place] for row in sample if plain(row[place]) not in MISSING], dtype=pl.String
        )
        for place, name in enumerate(names)
    }
    numeric = {name for name in names if _holds_numbers(cells[name], mark)}
    # A label that is text names the attack; one that is a number only says that there was one.
    labels = sorted((name for name in _LABEL_NAMES if name in names), key=numeric.__contains__)
    label = label or next(iter(labels), None)

    unread = {name: SECOND_LABEL for name in labels if name != label}
    numbers: list[str] = []
    categories: list[str] = []
    identity = []
    for name in names:
        if name == label or name in unread:
            continue
        if _ROW_NUMBER.fullmatch(name):
            unread[name] = ROW_NUMBER
        elif name in ANNOTATIONS and name != "source":
            unread[name] = "its name is kept for the file that a row came from"
        elif _is_identity(name, cells[name], name in numeric):
            identity.append(name)
        else:
            (numbers if name in numeric else categories).append(name)
    if mixed := [name for name in categories if _share_of_numbers(cells[name], mark) > 0.5]:
        log.warning(f"{file}: read as text, because of words among the numbers: {listed(mixed)}")
    return Schema(
        name=NAME,
        title="Table",
        extractor=NAME,
        numbers=tuple(numbers),
        categories=tuple(categories),
        identity=tuple(identity),
        label=(label,) if label else (),
        unread=unread,
        kinds={
            name: Kind.TEXT
            for name in (*numbers, *categories, *identity)
            if KINDS.get(name) in (Kind.PORT, Kind.PROTOCOL) and name not in numeric
        },
    )


def _holds_numbers(cells: pl.Series, mark: str | None) -> bool:
    """A stray word among numbers is a slip to report, not a reason to call the column text."""
    words = len(cells) * (1 - _share_of_numbers(cells, mark))
    return round(words) < min(len(cells) / 2, max(3, len(cells) / 20))


def _share_of_numbers(cells: pl.Series, mark: str | None) -> float:
    is_word = cells.cast(pl.Float64, strict=False).is_null()
    for possible in (mark,) if mark else ".,":
        if is_word.any():
            is_word &= read_numbers(cells, possible)[1]
    return 1 - int(is_word.sum()) / len(cells) if len(cells) else 0.0


def _is_identity(name: str, cells: pl.Series, numeric: bool) -> bool:
    if name in ("start", "end", "src_port") or _IDENTITY_NAME.fullmatch(name):
        return True
    if numeric or cells.is_empty():
        return False
    unique = len(cells) >= _FEWEST_TO_CALL_UNIQUE and cells.n_unique() > 0.95 * len(cells)
    return unique or cells.str.contains(_IDENTITY_VALUE).sum() > len(cells) / 2
