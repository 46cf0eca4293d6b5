"""XGBoost on more than one process holds: from batches on disk, or across a Dask cluster."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from qwarden.detectors.boosting import goal, grow  # sets up OpenMP, so it comes before XGBoost

# isort: split
import numpy as np
import xgboost

from qwarden.detectors.archive import Arrays
from qwarden.detectors.baselines import Xgboost
from qwarden.detectors.contract import Examples, Floats
from qwarden.detectors.fitting import Course, plan_course
from qwarden.detectors.model import Model
from qwarden.features.sampling import count_classes
from qwarden.metrics import Integers
from qwarden.tables.dataset import Dataset
from qwarden.tuning.final import Validation, confusion_on
from qwarden.tuning.plan import Plan
from qwarden.tuning.space import Candidate

Batches = Callable[[], Iterable[Dataset]]  # each call starts again from the first


def boost_from_batches(
    batches: Batches, sample: Dataset, candidate: Candidate, plan: Plan, scratch: Path | None
) -> Model:
    """The preparation is fitted on the `sample`, and the trees on every row."""
    course, settings = _course(sample, candidate, plan), candidate.settings()
    counted: Counter[str] = count_classes(batch.labels(plan.classes) for batch in batches())
    counts = np.array([counted[name] for name in course.classes])

    def prepared() -> Iterator[Examples]:
        return (settings.weighed(course.examples(batch), counts) for batch in batches())

    with tempfile.TemporaryDirectory(prefix=".qwarden-pages-", dir=scratch) as folder:
        matrix = xgboost.ExtMemQuantileDMatrix(_Pages(prepared, folder))
        booster = grow(matrix, len(counts), settings.rounds, **settings.growth())
        model = _model(course, booster)
        del matrix, booster  # XGBoost removes its pages itself, and complains if they are gone
    rows = dict(zip(course.classes, counts.tolist(), strict=True))
    return replace(model, training=replace(model.training, rows=rows))


def validate_from_batches(
    batches: Batches, sample: Dataset, candidate: Candidate, plan: Plan, scratch: Path | None
) -> Validation:
    """A row's fold comes from a hash of its features, so twins stay together."""
    folds, classes = plan.folds or 0, sample.classes(plan.classes)

    def side(data: Dataset, fold: int, tested: bool) -> Dataset:
        return data.take((data.row_keys() % folds == fold) == tested)

    def confusion(fold: int) -> Integers:
        def training() -> Iterator[Dataset]:
            return filter(len, (side(batch, fold, False) for batch in batches()))

        model = boost_from_batches(training, side(sample, fold, False), candidate, plan, scratch)
        parts = [confusion_on(model, side(batch, fold, True), classes) for batch in batches()]
        total: Integers = np.sum(parts, axis=0)
        return total

    return Validation.of(map(confusion, range(folds)), classes, folds)


class _Pages(xgboost.DataIter):
    def __init__(self, batches: Callable[[], Iterator[Examples]], folder: str) -> None:
        super().__init__(cache_prefix=str(Path(folder, "page")))
        self._batches, self._left = batches, batches()

    def reset(self) -> None:
        self._left = self._batches()

    def next(self, input_data: Callable[..., None]) -> bool:
        if (rows := next(self._left, None)) is not None:
            input_data(data=rows.x, label=rows.y, weight=rows.weight)
        return rows is not None


def boost_on_cluster(data: Dataset, candidate: Candidate, plan: Plan, client: Any) -> Model:
    """Each worker holds a share of the rows, and they grow each tree together."""
    import dask.array
    from xgboost import dask as together

    course, settings = _course(data, candidate, plan), candidate.settings()
    rows = settings.weighed(course.lesson.training)
    share = -(-len(rows.y) // len(client.nthreads()))
    x, y, weight = (
        dask.array.from_array(part, chunks={0: share, -1: share if part.ndim == 1 else -1})
        for part in (_binned(rows), rows.y, rows.weight)
    )
    with client.as_current():
        matrix = together.DaskQuantileDMatrix(client, x, y, weight=weight)
        parameters = goal(course.lesson.classes) | settings.growth()
        grown = together.train(client, parameters, matrix, settings.rounds, verbose_eval=False)
    return _model(course, grown["booster"])


def _binned(rows: Examples) -> Floats:
    """Each value at the lower edge of the bin that one machine would put it in.

    Workers would otherwise settle on other bins, which depend on how many of them there are.
    """
    starts, edges = xgboost.QuantileDMatrix(rows.x, weight=rows.weight).get_quantile_cut()
    binned = np.empty_like(rows.x)
    for feature, own in enumerate(np.split(edges, starts[1:-1].astype(int))):
        binned[:, feature] = own[np.searchsorted(own, rows.x[:, feature], side="right") - 1]
    return binned


def _course(data: Dataset, candidate: Candidate, plan: Plan) -> Course:
    settings = candidate.settings()
    return plan_course(data, "xgboost", settings, plan.classes, plan.false_alarms, plan.seed)


def _model(course: Course, booster: xgboost.Booster) -> Model:
    arrays = Xgboost.packed(booster)

    class Grown(Xgboost):
        @classmethod
        def learn(cls, *_: Any) -> Arrays:
            return arrays

    return course.model(Grown.fit(course.lesson, course.settings))
