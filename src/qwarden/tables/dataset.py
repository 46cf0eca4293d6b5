"""Labelled rows in memory, with the knowledge of which columns a detector may learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

BENIGN = "benign"
ATTACK = "attack"
ANNOTATIONS = ("label", "family", "file", "source")  # about a row, and never a feature

Level = Literal["binary", "family", "label"]


@dataclass(frozen=True, eq=False)
class Dataset:
    frame: pl.DataFrame
    features: tuple[str, ...]
    categorical: tuple[str, ...] = ()  # the features whose values are names, not amounts
    extractor: str = "table"  # the program that measured the features
    format: str = "table"
    left_out: Mapping[str, str] = field(default_factory=dict)  # column: why it is no feature

    @classmethod
    def of(cls, frame: pl.DataFrame, extractor: str = "table") -> Self:
        """Take a clean frame at its word: `label` names the class, and the rest are features."""
        defaults = {"family": pl.col("label"), "file": pl.lit("frame"), "source": pl.lit("frame")}
        frame = frame.with_columns(**{k: v for k, v in defaults.items() if k not in frame})
        features = tuple(name for name in frame.columns if name not in ANNOTATIONS)
        categorical = tuple(name for name in features if frame.schema[name] == pl.String)
        return cls(frame, features, categorical, extractor)

    def __len__(self) -> int:
        return self.frame.height

    def with_frame(self, frame: pl.DataFrame) -> Self:
        return replace(self, frame=frame)

    def take(self, rows: ArrayLike) -> Self:
        """The rows at these positions, or where this mask is true."""
        rows = np.asarray(rows)
        return self.with_frame(self.frame.filter(rows) if rows.dtype == bool else self.frame[rows])

    def labels(self, level: Level = "family") -> pl.Series:
        if level != "binary":
            return self.frame[level]
        binary = pl.when(pl.col("label") == BENIGN).then(pl.lit(BENIGN)).otherwise(pl.lit(ATTACK))
        return self.frame.select(binary.alias("binary")).to_series()

    def classes(self, level: Level = "family") -> list[str]:
        """The classes that have rows: benign first, then by name."""
        return sorted(self.labels(level).unique(), key=lambda name: (name != BENIGN, name))

    def codes(
        self, level: Level = "family", classes: Sequence[str] | None = None
    ) -> NDArray[np.int32]:
        """Each row's position in `classes`, or -1 if its class is not there."""
        known = pl.Enum(self.classes(level) if classes is None else classes)
        positions = self.labels(level).cast(known, strict=False).to_physical()
        return positions.cast(pl.Int32).fill_null(-1).to_numpy(writable=True)

    def row_keys(self) -> NDArray[np.uint64]:
        """Equal for rows that a detector cannot tell apart, whatever their labels."""
        return row_keys(self.frame, self.features)

    def distinct(self) -> Self:
        """Keep the first of the rows that have the same features and the same label."""
        rows = pl.DataFrame({"key": self.row_keys(), "label": self.frame["label"]})
        return self.take(rows.select(pl.struct(pl.all()).is_first_distinct()).to_series())


def row_keys(frame: pl.DataFrame, features: Sequence[str]) -> NDArray[np.uint64]:
    """Hash the features as a detector sees them: in single precision, NaN being missing."""
    seen = [
        pl.col(name).cast(pl.Float32).fill_nan(None) if frame.schema[name].is_numeric() else name
        for name in sorted(features)
    ]
    return frame.select(seen).hash_rows().to_numpy()
