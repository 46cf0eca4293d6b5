"""Trials of XGBoost: one model answers for every smaller number of rounds, and grows on demand."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from qwarden.detectors.boosting import goal  # sets up OpenMP, so it comes before XGBoost

# isort: split
import numpy as np
import xgboost

from qwarden.detectors.baselines import XgboostSettings
from qwarden.tuning.bench import Bench, grouped_but_for, without
from qwarden.tuning.space import Candidate
from qwarden.tuning.trial import Outcome, Terms

_STAGE = "trees"
_KEPT_GROWING = 8  # models that keep their matrices, in case more rounds are asked of them


@dataclass
class _Growth:
    """The score after each round so far, and what it takes to add one."""

    scores: list[float] = field(default_factory=list)
    parts: tuple[xgboost.Booster, xgboost.DMatrix, xgboost.DMatrix] | None = None


class BoostedBench(Bench):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._growths: dict[Candidate, _Growth] = {}
        self._idle: dict[Candidate, _Growth] = {}  # those that still have parts, oldest first
        self._tidying = threading.Lock()

    @classmethod
    def jobs(cls, candidates: Sequence[Candidate]) -> list[list[Candidate]]:
        groups = grouped_but_for(candidates, "rounds")
        return [sorted(group, key=lambda one: one.settings().rounds) for group in groups]

    def run(self, job: Sequence[Candidate], terms: Terms) -> Iterator[Outcome]:
        key = without(job[0], "rounds")
        with self._tidying:
            self._idle.pop(key, None)
        growth = self._growths.setdefault(key, _Growth())  # no other job of a batch has this key
        for candidate in job:
            yield self._outcome(growth, candidate.settings(), terms)
        with self._tidying:
            self._idle[key] = growth
            if len(self._idle) > _KEPT_GROWING:
                self._idle.pop(next(iter(self._idle))).parts = None

    def _outcome(self, growth: _Growth, settings: XgboostSettings, terms: Terms) -> Outcome:
        rounds = settings.rounds
        for done in (rounds // 4, rounds // 2):
            scores = self._scores(growth, settings, done, terms)
            if terms.gives_up(_STAGE, scores, rounds):
                return Outcome(scores[-1], "stopped")
        score = self._scores(growth, settings, rounds, terms)[-1]
        return Outcome(score, grades={_STAGE: score})

    def _scores(
        self, growth: _Growth, settings: XgboostSettings, rounds: int, terms: Terms
    ) -> list[float]:
        while len(growth.scores) < rounds:
            terms.check_time()
            if growth.parts is None:
                growth.scores, growth.parts = [], self._planted(settings, terms.threads)
            booster, training, validation = growth.parts
            booster.update(training, len(growth.scores))
            # The booster keeps its margins for this matrix, so only the new trees are walked.
            margins = booster.predict(validation, output_margin=True, validate_features=False)
            answers = margins.argmax(axis=1) if margins.ndim == 2 else margins > 0
            growth.scores.append(self.score(answers.astype(np.int32)))
        return growth.scores[:rounds]

    def _planted(
        self, settings: XgboostSettings, threads: int
    ) -> tuple[xgboost.Booster, xgboost.DMatrix, xgboost.DMatrix]:
        rows = settings.weighed(self.lesson.training)
        training = xgboost.QuantileDMatrix(rows.x, rows.y, weight=rows.weight, nthread=threads)
        validation = xgboost.DMatrix(self.validation.x, nthread=threads)
        parameters = goal(self.lesson.classes) | settings.growth() | {"nthread": threads}
        return xgboost.Booster(parameters, [training, validation]), training, validation
