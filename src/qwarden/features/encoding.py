"""Steps that turn categories and counts into numbers."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qwarden.features.columns import Columns, Flags, Floats
from qwarden.features.step import Step
from qwarden.tables.names import plain, recode

PORTS = ("src_port", "dst_port")
_UNSEEN = -1


@dataclass(frozen=True)
class OneHot(Step):
    """A flag for each training value. An unseen or missing value raises none."""

    values: dict[str, list[str]]

    @classmethod
    def fit(cls, columns: Columns, most: int = 256) -> Self:
        """A column with more than `most` values is left for `Hash`."""
        seen = {name: _values(x) for name, x in columns.categories.items()}
        return cls({name: values for name, values in seen.items() if len(values) <= most})

    def apply(self, columns: Columns) -> Columns:
        flags: dict[str, Flags] = {}
        for name, values in self.values.items():
            codes = _codes(columns.categories[name], values)
            flags |= {f"{name}={value}": codes == code for code, value in enumerate(values)}
        return columns.without(self.values).with_flags(flags)


@dataclass(frozen=True)
class Ordinal(Step):
    """Label encoding: a value's place in alphabetical order, or -1 if training had none such."""

    values: dict[str, list[str]]

    @classmethod
    def fit(cls, columns: Columns) -> Self:
        return cls({name: _values(x) for name, x in columns.categories.items()})

    def apply(self, columns: Columns) -> Columns:
        numbers = {
            name: _codes(columns.categories[name], values).astype(np.float32)
            for name, values in self.values.items()
        }
        return columns.without(self.values).with_numbers(numbers)


def _values(column: pl.Series) -> list[str]:
    return sorted({plain(value) for value in column.drop_nulls().unique()} - {""})


def _codes(column: pl.Series, values: Sequence[str]) -> NDArray[np.int32]:
    places = {value: place for place, value in enumerate(values)}
    codes = recode(column, lambda value: places.get(plain(value)), pl.Int32)
    return codes.fill_null(_UNSEEN).to_numpy()


@dataclass(frozen=True)
class Hash(Step):
    """Each remaining category becomes a number from 0 to 1, the same in every run."""

    @classmethod
    def fit(cls, columns: Columns) -> Self:
        return cls()

    def apply(self, columns: Columns) -> Columns:
        numbers = {
            name: recode(x, stable_hash, pl.Float32).fill_null(0).to_numpy()
            for name, x in columns.categories.items()
        }
        return columns.without(numbers).with_numbers(numbers)


def stable_hash(value: object) -> float:
    """24 bits of SHA-256, which single precision holds exactly.

    >>> stable_hash("abc") == 0xBA7816 / 2**24
    True
    """
    return int.from_bytes(hashlib.sha256(plain(value).encode()).digest()[:3]) / 2**24


@dataclass(frozen=True)
class Bits(Step):
    """Whole numbers in binary, highest bit first. Values past the width saturate."""

    widths: dict[str, int]

    @classmethod
    def fit(cls, columns: Columns, names: Sequence[str]) -> Self:
        """N-bit encoding: each of `names` gets the width of its training maximum."""
        present = [name for name in names if name in columns.numbers]
        tops = {name: int(columns.numbers[name].max(initial=1)) for name in present}
        return cls({name: min(top.bit_length(), 62) for name, top in tops.items()})

    @classmethod
    def fit_ports(cls, columns: Columns) -> Self:
        """Sixteen bits, so that port 22 is no nearer to 23 than to 54."""
        return cls({name: 16 for name in PORTS if name in columns.numbers})

    def apply(self, columns: Columns) -> Columns:
        flags: dict[str, Flags] = {}
        for name, width in self.widths.items():
            flags |= _bits(name, columns.numbers[name], width)
        return columns.without(self.widths).with_flags(flags)


def _bits(name: str, x: Floats, width: int) -> dict[str, Flags]:
    whole = np.minimum(x.clip(0, 2.0**width).astype(np.int64), 2**width - 1)
    return {f"{name}:bit{bit}": whole & (1 << bit) != 0 for bit in reversed(range(width))}
