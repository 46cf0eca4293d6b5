"""From what the user names to streams of rows, or to a labelled data set."""

import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from qwarden.files import Input, StrPath
from qwarden.tables.containers.frames import Frames
from qwarden.tables.dataset import Dataset
from qwarden.tables.opening import open_rows
from qwarden.tables.options import ReadOptions
from qwarden.tables.table import StoredTable, Table

Inputs = StrPath | pl.DataFrame | Sequence[StrPath | pl.DataFrame]


def open_inputs(inputs: Inputs, options: ReadOptions | None = None) -> list[Table]:
    options = options or ReadOptions()
    named = [inputs] if isinstance(inputs, str | os.PathLike | pl.DataFrame) else inputs
    tables: list[Table] = []
    for one in named:
        if isinstance(one, pl.DataFrame):
            tables.append(StoredTable(Frames("frame", one.lazy()), options))
        else:
            paths = sorted(Path(one).iterdir()) if Path(one).is_dir() else [Path(one)]
            tables += [StoredTable(open_rows(Input(path)), options) for path in paths]
    return tables


def load_dataset(inputs: Inputs, options: ReadOptions | None = None) -> Dataset:
    tables = open_inputs(inputs, options)
    frames = [
        batch.with_columns(file=pl.lit(table.name), source=pl.lit(table.name))
        for table in tables
        if table.rows.sample  # type: ignore[attr-defined]
        for batch in table.batches()
    ]
    frame = pl.concat(frames, how="diagonal_relaxed").drop_nulls("label")
    schema = tables[0].schema
    left_out = {name: why for table in tables for name, why in table.left_out.items()}
    known = (*schema.numbers, *schema.categories)
    features = tuple(n for n in known if n in frame and n not in left_out)
    categorical = tuple(name for name in features if name in schema.categories)
    return Dataset(frame, features, categorical, schema.extractor, schema.name, left_out)
