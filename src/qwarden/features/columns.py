"""What passes from one preparation step to the next: named columns, in three kinds."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Columns:
    """Steps never write to these arrays: they may be the memory of the caller's frame."""

    numbers: dict[str, Floats]  # amounts, which steps rescale; a missing one is NaN
    categories: dict[str, pl.Series]  # names, which a step must encode
    flags: dict[str, Flags] = field(default_factory=dict)  # finished: 0 or 1
    labels: NDArray[np.int32] | None = None  # while fitting only

    @classmethod
    def of(cls, frame: pl.DataFrame, categorical: Collection[str]) -> Self:
        numbers, categories = {}, {}
        for column in frame:
            if column.name in categorical:
                categories[column.name] = column
            else:
                single = column if column.dtype == pl.Float32 else column.cast(pl.Float32)
                numbers[column.name] = single.to_numpy()
        return cls(numbers, categories)

    @property
    def outputs(self) -> dict[str, Floats | Flags]:
        """The columns of the matrix, in order."""
        return {**self.numbers, **self.flags}

    def map_numbers(self, change: Callable[[str, Floats], Floats]) -> Self:
        return replace(self, numbers={name: change(name, x) for name, x in self.numbers.items()})

    def without(self, names: Iterable[str]) -> Self:
        gone = set(names)
        return replace(
            self,
            numbers={name: x for name, x in self.numbers.items() if name not in gone},
            categories={name: x for name, x in self.categories.items() if name not in gone},
            flags={name: x for name, x in self.flags.items() if name not in gone},
        )

    def with_numbers(self, numbers: dict[str, Floats]) -> Self:
        return replace(self, numbers=self.numbers | numbers)

    def with_flags(self, flags: dict[str, Flags]) -> Self:
        return replace(self, flags=self.flags | flags)
