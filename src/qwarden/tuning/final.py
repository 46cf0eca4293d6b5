"""After the search: validating the best candidate on folds of all the rows, and training it."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qwarden.detectors.fitting import fit
from qwarden.detectors.model import Model
from qwarden.executors import Cluster, Executor
from qwarden.features.splits import Split, group_folds, k_fold
from qwarden.flows.schema import EXTRACTOR
from qwarden.metrics import Integers, Interval, class_scores, confusion_matrix, mean_interval
from qwarden.progress import progress
from qwarden.tables.dataset import Dataset
from qwarden.tuning.plan import Plan
from qwarden.tuning.space import Candidate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Validation:
    """Ruensukont et al.'s Algorithm 1. The search saw some of these rows, so it is no test."""

    folds: list[float]  # the macro F1 of each
    recall: dict[str, float]  # of each class: the mean over the folds that have it
    confusion: list[list[int]]  # [true class][answer], summed over the folds

    @classmethod
    def of(cls, confusions: Iterable[Integers], classes: Sequence[str], folds: int) -> Self:
        counted = []
        with progress("Validating", folds) as report:
            for confusion in confusions:
                counted.append(confusion)
                report(len(counted))
        scores = [class_scores(confusion) for confusion in counted if confusion.any()]
        recall = np.sum([s.recall for s in scores], 0) / np.sum([s.rows > 0 for s in scores], 0)
        return cls(
            [one.macro_f1 for one in scores],
            dict(zip(classes, recall.tolist(), strict=True)),
            np.sum(counted, axis=0).tolist(),
        )

    @property
    def macro_f1(self) -> Interval:
        return mean_interval(self.folds)

    def to_json(self) -> dict[str, Any]:
        return {"macro_f1": self.macro_f1._asdict(), **vars(self)}


def validate(data: Dataset, candidate: Candidate, plan: Plan, executor: Executor) -> Validation:
    """A capture's flows are too alike to be on both sides, so there folds are of whole sources."""
    folds, classes = plan.folds or 0, data.classes(plan.classes)
    splits = k_fold(data, folds, plan.seed)
    if data.extractor == EXTRACTOR and _has_sources_to_spare(data, folds):
        splits = group_folds(data, "source", folds, plan.seed)
    calls = ((split, candidate, plan, classes) for split in splits)
    return Validation.of(executor.map(_fold, calls), classes, folds)


def train_best(data: Dataset, candidate: Candidate, plan: Plan, executor: Executor) -> Model:
    # XGBoost's workers talk over sockets of their own, which would go around a cluster's TLS.
    if candidate.method == "xgboost" and isinstance(executor, Cluster) and not executor.uses_tls:
        from qwarden.tuning.large import boost_on_cluster

        try:
            return boost_on_cluster(data, candidate, plan, executor.client)
        except Exception as error:  # XGBoost's workers cannot outlive each other, however one ends
            cause = str(error).partition("\n")[0]
            log.warning(f"training on the cluster failed, so it runs here instead ({cause})")
    return _fitted(data, candidate, plan)


def confusion_on(model: Model, data: Dataset, classes: Sequence[str]) -> Integers:
    places = np.array([classes.index(name) for name in model.classes])
    answers = places[model.judgement(data.frame).nearest]
    return confusion_matrix(data.codes(model.level, classes), answers, len(classes))


def _has_sources_to_spare(data: Dataset, folds: int) -> bool:
    """Whether every fold leaves both benign rows and attacks to train on."""
    sources = data.frame["source"]
    kinds = data.labels("binary")
    fewest = min(sources.filter(kinds == kind).n_unique() for kind in kinds.unique())
    return sources.n_unique() >= folds and fewest > -(-sources.n_unique() // folds)


def _fold(split: Split, candidate: Candidate, plan: Plan, classes: Sequence[str]) -> Integers:
    return confusion_on(_fitted(split.train, candidate, plan), split.test, classes)


def _fitted(data: Dataset, candidate: Candidate, plan: Plan) -> Model:
    return fit(
        data,
        candidate.method,
        classes=plan.classes,
        false_alarms=plan.false_alarms,
        settings=dict(candidate.changes),
        seed=plan.seed,
    )
