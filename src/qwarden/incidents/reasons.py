"""Why a model flagged a flow: the features that drove it, in words, beside their usual values."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from qwarden.detectors.model import Model
from qwarden.features import portable
from qwarden.features.portable import Feature
from qwarden.incidents.incident import Flow

_MOST_REASONS = 3
_ORDERS = 32
_MOST_CANDIDATES = 256  # features; the work grows with their square
_LEAST_PART = 0.1  # of the strongest reason's contribution


class Explanation(NamedTuple):
    reasons: list[str]  # the strongest first
    picture: str | None = None


class Explainer:
    def __init__(self, model: Model) -> None:
        self._model, self._names = model, model.preparation.names
        is_portable = "portable" in model.preparation.derivations
        self._features = portable.definitions() if is_portable else {}

    def explain(self, flows: pl.DataFrame) -> list[Explanation]:
        x = self._model.prepare(flows)
        if self._model.detector.reads_packets:
            from qwarden.detectors.packets.blame import explain_session

            return [Explanation(*explain_session(self._model, session)) for session in x]
        plain = (portable.plain_values(flows) if self._features else flows).iter_rows(named=True)
        return [
            Explanation(self._reasons(row, values)) for row, values in zip(x, plain, strict=True)
        ]

    def _reasons(self, row: np.ndarray, values: Flow) -> list[str]:
        said: list[tuple[float, str]] = []
        for contribution, column in self._contributions(row):
            if len(said) == _MOST_REASONS or (
                said and contribution <= _LEAST_PART * max(said[0][0], 0)
            ):
                break
            if words := self._words(column, row, values):
                said.append((contribution, words))
        return [words for _, words in said]

    def _contributions(self, row: np.ndarray) -> list[tuple[float, int]]:
        """Shapley values, largest first: turn the usual benign row into this one a feature at a
        time, in many orders, and credit each feature with the score that it adds."""
        usual = self._model.profile.median
        furthest = np.argsort(-abs(row - usual), kind="stable")[:_MOST_CANDIDATES]
        columns = np.intersect1d(furthest, np.flatnonzero(row != usual))
        orders = np.tile(np.arange(len(columns)), (_ORDERS // 2, 1))
        turns = np.random.default_rng(0).permuted(orders, axis=1)
        turns = np.vstack([turns, len(columns) - 1 - turns])  # each order, and its reverse
        steps = np.tile(row, (_ORDERS, len(columns) + 1, 1))
        is_changed = turns[:, None] < np.arange(len(columns) + 1)[:, None]
        steps[..., columns] = np.where(is_changed, row[columns], usual[columns])
        scores = self._model.judge_matrix(steps.reshape(-1, len(row))).score.reshape(_ORDERS, -1)
        gains = np.take_along_axis(np.diff(scores), turns, axis=1).mean(axis=0)
        return sorted(zip(gains.tolist(), columns.tolist(), strict=True), reverse=True)

    def _words(self, column: int, row: np.ndarray, values: Flow) -> str | None:
        name, profile = self._names[column], self._model.profile
        if self._model.preparation.indicators[column]:
            return name.replace("=", " is ", 1) if row[column] else None
        feature = self._features.get(name) or Feature(pl.col(name), f"{name} is {{}}", form=",.6g")
        if not isinstance(value := values.get(name), int | float):
            return None if name in self._features else f"{name} is unusual"
        if "{}" not in feature.words:
            return feature.words if value else None

        def spelt(prepared: np.ndarray) -> str:
            ladder, transformed = self._scales
            raw = np.interp(prepared[column], transformed[:, column], ladder)
            return format(round(float(f"{raw / feature.scale:.2g}"), 3) + 0.0, feature.form)

        if profile.q05[column] == profile.q95[column]:
            usual = f"usually {spelt(profile.median)}"
        elif row[column] > profile.q95[column]:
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
