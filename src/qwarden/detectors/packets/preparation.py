"""What stands in for a preparation: a packet-level method has no features, only headers."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import polars as pl

from qwarden.errors import QwardenError
from qwarden.features.preparation import Preparation
from qwarden.features.recipes import Recipe
from qwarden.images.layout import HEADERS, RECORD
from qwarden.tables.dataset import Dataset


class Headers(Preparation):
    """In place of a matrix it gives a vector of objects: each session's headers, as bytes."""

    def __init__(self) -> None:
        super().__init__((), (), (), inputs=(HEADERS,), steps=(), names=(), amounts=0)

    @classmethod
    def fit(cls, training: Dataset, recipe: str | Recipe = "default") -> Self:
        return cls()

    @classmethod
    def restore(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        return cls()

    def transform(self, frame: pl.DataFrame) -> np.ndarray:
        if frame.schema.get(HEADERS) != pl.Binary or frame[HEADERS].has_nulls():
            raise QwardenError(
                "packet-level methods read packets, so every input must be a capture, "
                "not a table or a log"
            )
        sizes = frame[HEADERS].bin.size()
        if ((sizes == 0) | (sizes % RECORD != 0)).any():
            raise QwardenError(f"the {HEADERS} column must hold {RECORD} bytes for each packet")
        return frame[HEADERS].to_numpy()
