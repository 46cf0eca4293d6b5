"""Why a model flagged a flow: the features that drove it, in words, beside their usual values."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from qwarden.detectors.model import Model
from qwarden.features import portable
from qwarden.features.portable import Feature
from qwarden.incidents.incident import Flow

_MOST_REASONS = 3
_ORDERS = 24
_LEAST_PART = 0.1  # of the strongest reason's contribution


class Explainer:
    def __init__(self, model: Model) -> None:
        self._model, self._names = model, model.preparation.names
        is_portable = "portable" in model.preparation.derivations
        self._features = portable.definitions() if is_portable else {}

    def reasons(self, flows: pl.DataFrame) -> list[str]:
        """For the first of these flows, with the contributions averaged over them all."""
        x = self._model.prepare(flows)
        contributions = np.mean([self._contributions(row) for row in x], axis=0)
        values = (portable.plain_values(flows) if self._features else flows).row(0, named=True)
        said: list[tuple[float, str]] = []
        for column in np.argsort(-contributions, kind="stable"):
            words = self._words(int(column), x[0], values)
            if words and (not said or contributions[column] > _LEAST_PART * max(said[0][0], 0)):
                said.append((contributions[column], words))
            if len(said) == _MOST_REASONS:
                break
        return [words for _, words in said]

    def _contributions(self, row: np.ndarray) -> np.ndarray:
        """Shapley values: turn the usual benign row into this one a feature at a time, in many
        orders, and credit each feature with the score that it adds."""
        usual, features = self._model.profile.median, len(row)
        turns = np.random.default_rng(0).permuted(
            np.tile(np.arange(features), (_ORDERS, 1)), axis=1
        )
        steps = np.where(turns[:, None] < np.arange(features + 1)[:, None], row, usual)
        scores = self._model.judge_matrix(steps.reshape(-1, features)).score.reshape(_ORDERS, -1)
        gains: np.ndarray = np.take_along_axis(np.diff(scores), turns, axis=1).mean(axis=0)
        return gains

    def _words(self, column: int, row: np.ndarray, values: Flow) -> str | None:
        name, profile = self._names[column], self._model.profile
        if row[column] == profile.median[column]:
            return None
        if self._model.preparation.indicators[column]:
            return name.replace("=", " is ", 1) if row[column] else None
        feature = self._features.get(name) or Feature(pl.col(name), f"{name} is {{}}", form=",.6g")
        if not isinstance(value := values.get(name), int | float):
            return None if name in self._features else f"{name} is unusual"
        if "{}" not in feature.words:
            return feature.words if value else None

        def spelt(prepared: np.ndarray) -> str:
            raw = np.interp(prepared[column], self._scales[1][:, column], self._scales[0])
            return format(round(float(f"{raw / feature.scale:.2g}"), 3) + 0.0, feature.form)

        if row[column] > profile.q95[column]:
            usual = f"usually {spelt(profile.q95)} or less"
        elif row[column] < profile.q05[column]:
            usual = f"usually {spelt(profile.q05)} or more"
        else:
            usual = f"usually about {spelt(profile.median)}"
        return f"{feature.words.replace('{}', format(value, feature.form))}; {usual}"

    @cached_property
    def _scales(self) -> tuple[np.ndarray, np.ndarray]:
        """A ladder of plain values, and what the preparation makes of each in every column."""
        preparation, rungs = self._model.preparation, np.geomspace(1e-4, 1e12, 1500)
        ladder = np.concatenate([-rungs[::-1], [0], rungs])
        frame = pl.DataFrame(
            pl.Series(name, [None] * len(ladder) if name in preparation.categorical else ladder)
            for name in preparation.columns
        )
        return ladder, replace(preparation, derivations=(), inputs=()).transform(frame)
