"""A bounded sample of a stream of any length, for the methods that read no labels."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from qwarden.pipeline.inputs import Inputs, open_inputs, with_open_flows
from qwarden.tables.assembly import Annotated, assemble, common_extractor
from qwarden.tables.dataset import Dataset
from qwarden.tables.options import ReadOptions

log = logging.getLogger(__name__)

_MOST_ROWS = 200_000
_LOT, _ORDER = "_lot", "_order"


class Reservoir:
    """A random sample of at most `size` of the rows added, whatever their batches.

    Each of `groups` lists columns; rows that agree in them take turns with all such groups, so
    that a flood cannot crowd out a trickle.
    """

    def __init__(self, size: int, seed: int = 0, groups: Sequence[Sequence[str]] = ()) -> None:
        self.added = 0
        self._size, self._groups, self._rng = size, groups, np.random.default_rng(seed)
        self._held: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        order = np.arange(self.added, self.added + len(rows))
        self.added += len(rows)
        self._held.append(rows.with_columns(**{_LOT: self._rng.random(len(rows)), _ORDER: order}))
        if sum(map(len, self._held)) > 2 * self._size:
            self._held = [self._sample()]

    def rows(self) -> pl.DataFrame:
        """In the order of their arrival."""
        return self._sample().sort(_ORDER).drop(_LOT, _ORDER) if self._held else pl.DataFrame()

    def _sample(self) -> pl.DataFrame:
        turn = pl.max_horizontal(0, *(pl.col(_LOT).rank().over(key) for key in self._groups))
        held = pl.concat(self._held, how="diagonal_relaxed")
        return held.bottom_k(self._size, by=turn + pl.col(_LOT))


def load_unlabelled(inputs: Inputs, options: ReadOptions | None = None, seed: int = 0) -> Dataset:
    """Rows with a label or without, from one pass: the input may be a pipe."""
    options = options or ReadOptions()
    rows = Annotated(with_open_flows(open_inputs(inputs, options)), options)
    common_extractor(rows.streams)
    sample, shapes = Reservoir(_MOST_ROWS, seed), {}
    for stream, batch in rows.batches():
        sample.add(batch)
        shapes[stream] = batch.clear()
    if sample.added > _MOST_ROWS:
        log.info(f"learning from a random {_MOST_ROWS:,} of the {sample.added:,} rows")
    return assemble(rows.streams, [sample.rows()] if sample.added else [], list(shapes.values()))
