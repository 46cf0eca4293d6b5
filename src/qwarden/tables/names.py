"""Spellings: of column names, and of the few distinct values that a long column repeats."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_FIRST_ROWS = 4096


def key(text: str) -> str:
    """What is left of a name when case, spacing and punctuation are set aside.

    >>> key(" Flow Bytes/s") == key("flow_bytes_s")
    True
    """
    return _NOT_ALPHANUMERIC.sub("", _folded(text))


def snake_case(text: str) -> str:
    """
    >>> snake_case(" Flow Bytes/s")
    'flow_bytes_s'
    """
    return _NOT_ALPHANUMERIC.sub("_", _folded(text)).strip("_")


def plain(value: object) -> str:
    """One spelling of a category, whichever program saved it.

    >>> plain(" TCP"), plain(6.0), plain("6,00"), plain(True)
    ('tcp', '6', '6', 'true')
    """
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", " ".join(_folded(str(value)).split()))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def recode(values: pl.Series, translate: Callable[[Any], Any], dtype: Any) -> pl.Series:
    """Translate each distinct value once. Nulls stay null."""
    if values.null_count() == len(values):
        return pl.repeat(None, len(values), dtype=dtype, eager=True).alias(values.name)
    if not values.dtype.is_numeric():
        values = values.cast(pl.String)
        # The first rows usually show every value, and then one pass is enough.
        distinct = values.head(_FIRST_ROWS).drop_nulls().unique()
        places = values.cast(pl.Enum(distinct), strict=False).to_physical()
        if places.null_count() > values.null_count():
            distinct = distinct.append(values.filter(places.is_null()).drop_nulls().unique())
            places = values.cast(pl.Enum(distinct)).to_physical()
    else:
        distinct = values.drop_nulls().unique().sort()
        places = distinct.search_sorted(values).set(values.is_null(), None)
    return pl.Series(values.name, [translate(value) for value in distinct], dtype).gather(places)


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names for a one-line message.

    >>> listed("abcd", most=2)
    'a, b and 2 more'
    """
    shown = [text if len(text) <= 120 else "..." + text[-117:] for text in map(str, names)]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
