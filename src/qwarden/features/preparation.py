"""From rows to the matrix that a detector sees, by steps fitted on training rows only."""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from qwarden.errors import QwardenError
from qwarden.executors import cores
from qwarden.features.columns import Columns, Flags, Floats
from qwarden.features.derived import derivation
from qwarden.features.digest import telling_rows
from qwarden.features.recipes import Recipe, recipe_named
from qwarden.features.selection import Drop
from qwarden.features.step import Step
from qwarden.flows.schema import EXTRACTOR
from qwarden.tables import values
from qwarden.tables.dataset import BENIGN, Dataset
from qwarden.tables.names import listed

_BLOCK_ROWS = 32_768  # a column of these stays in the processor's cache
_TILE_ROWS = 512  # and so do all columns of these, while they are turned into rows

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Preparation:
    derivations: tuple[str, ...]  # made before the steps
    columns: tuple[str, ...]  # what the steps start from, read or derived
    categorical: tuple[str, ...]
    inputs: tuple[str, ...]  # what a frame must have
    steps: tuple[Step, ...]
    names: tuple[str, ...]  # of the matrix's columns
    amounts: int  # how many of those come before the 0/1 indicators

    @classmethod
    def fit(cls, training: Dataset, recipe: str | Recipe = "default") -> Self:
        recipe = recipe_named(recipe) if isinstance(recipe, str) else recipe
        if not len(training):
            raise QwardenError("there are no rows to train on")
        derivations, read = _starting_point(training, recipe)
        derived = _derive(training.frame, derivations)
        frame = pl.DataFrame([*training.frame.select(read), *derived])
        categorical = [
            x.name for x in frame if x.name in training.categorical or x.dtype == pl.String
        ]

        rows = telling_rows(frame, categorical)
        labels = (training.labels("label").filter(rows) != BENIGN).cast(pl.Int32).to_numpy()
        columns = replace(Columns.of(frame.filter(rows), categorical), labels=labels)
        steps = []
        for fit in recipe.steps:
            steps.append(fit(columns))
            columns = steps[-1].apply(columns)
        if not columns.outputs:
            raise QwardenError("no feature varies from row to row, so there is nothing to learn")

        unused = {name for step in steps if isinstance(step, Drop) for name in step.reasons}
        required = [name for kind in derivations for name in derivation(kind).required]
        return cls(
            derivations=derivations,
            columns=tuple(name for name in frame.columns if name not in unused),
            categorical=tuple(categorical),
            inputs=tuple(dict.fromkeys([*required, *(n for n in read if n not in unused)])),
            steps=tuple(steps),
            names=tuple(columns.outputs),
            amounts=len(columns.numbers),
        )

    @property
    def indicators(self) -> Flags:
        """Which of the matrix's columns are one-hot flags or bits."""
        return np.arange(len(self.names)) >= self.amounts

    @property
    def origins(self) -> tuple[str, ...]:
        """The column behind each of the matrix's: `service` for `service=http`."""
        return tuple(re.sub(r"=.*|:bit\d+$", "", name) for name in self.names)

    @property
    def origin_codes(self) -> np.ndarray:
        """The same as numbers, from 0."""
        return np.unique(self.origins, return_inverse=True)[1].astype(np.int32)

    def transform(self, frame: pl.DataFrame) -> Floats:
        """A float32 matrix [rows, names]. Columns are found by name; others are ignored."""
        if missing := [name for name in self.inputs if name not in frame]:
            raise QwardenError(f"the input lacks columns that the model needs: {listed(missing)}")
        frame = frame.with_columns(_derive(frame, self.derivations))[list(self.columns)]
        frame = frame.with_columns(
            values.numbers(frame[name], pl.Float32, mark=".")
            for name, dtype in frame.schema.items()
            if dtype == pl.String and name not in self.categorical
        )
        matrix = np.empty((frame.height, len(self.names)), np.float32)

        def fill(start: int) -> None:
            self._fill(matrix[start : start + _BLOCK_ROWS], frame.slice(start, _BLOCK_ROWS))

        starts = range(0, frame.height, _BLOCK_ROWS)
        if len(starts) == 1:
            fill(0)
        else:
            with ThreadPoolExecutor(cores()) as pool:
                list(pool.map(fill, starts))
        return matrix

    def _fill(self, matrix: Floats, frame: pl.DataFrame) -> None:
        columns = Columns.of(frame, self.categorical)
        for step in self.steps:
            columns = step.apply(columns)
        outputs = columns.outputs
        # Columns that lay a power of two apart would all fight for the same lines of the cache.
        by_column = np.empty((len(self.names), len(matrix) + 16), np.float32)[:, :-16]
        np.stack([outputs[name] for name in self.names], out=by_column)
        for start in range(0, len(matrix), _TILE_ROWS):
            matrix[start : start + _TILE_ROWS] = by_column[:, start : start + _TILE_ROWS].T

    def state(self) -> tuple[dict[str, Any], Arrays]:
        """What a model file keeps: a description for JSON, and arrays by name."""
        steps, arrays = [], {}
        for number, step in enumerate(self.steps):
            learnt = {"kind": type(step).__name__}
            for name, value in vars(step).items():
                if isinstance(value, np.ndarray):
                    arrays[f"{number}.{name}"] = value
                else:
                    learnt[name] = value
            steps.append(learnt)
        return vars(self) | {"steps": steps}, arrays

    @classmethod
    def restore(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """The reverse of `state`. A description that does not hold together is refused."""
        try:
            fields: dict[str, Any] = {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in description.items()
            }
            steps = enumerate(fields["steps"])
            fields["steps"] = tuple(_restore_step(number, step, arrays) for number, step in steps)
            preparation = cls(**fields)
            preparation._try_blank_row()
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise QwardenError(f"the model's preparation is damaged ({error!r})") from None
        return preparation

    def _try_blank_row(self) -> None:
        for name in self.derivations:
            derivation(name)
        blank = pl.DataFrame({name: [None] for name in self.columns})
        self._fill(np.empty((1, len(self.names)), np.float32), blank)


def _restore_step(number: int, learnt: Mapping[str, Any], arrays: Mapping[str, Any]) -> Step:
    prefix = f"{number}."
    own = {name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)}
    fields = {**learnt, **own}
    return Step.kinds[fields.pop("kind")](**fields)


def _starting_point(training: Dataset, recipe: Recipe) -> tuple[tuple[str, ...], list[str]]:
    """The derivations to make, and the columns to take as they are."""
    frame = training.frame
    also = [name for name in recipe.also if name in frame and name not in training.features]
    if recipe.portable and training.extractor == EXTRACTOR:
        return ("portable",), also
    timed = frame.schema.get("start") == frame.schema.get("end") == pl.Datetime
    derivations = ("duration",) if timed and "duration" not in training.features else ()
    return derivations, [*training.features, *also]


def _derive(frame: pl.DataFrame, derivations: tuple[str, ...]) -> list[pl.Series]:
    return [column for kind in derivations for column in derivation(kind).derive(frame)]
