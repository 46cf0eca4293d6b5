"""From a data set and a plan to the trials of a search."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qwarden.detectors.validation import held_out
from qwarden.errors import QwardenError
from qwarden.executors import Executor
from qwarden.features.preparation import Preparation
from qwarden.features.sampling import sample
from qwarden.features.splits import Split
from qwarden.tables.dataset import Dataset
from qwarden.tuning.objective import Objective
from qwarden.tuning.plan import BETWEEN_LAYERS, Plan
from qwarden.tuning.record import Record
from qwarden.tuning.search import Budget, Search
from qwarden.tuning.searchers.catalog import searcher_named
from qwarden.tuning.searchers.contract import Pace
from qwarden.tuning.space import Space
from qwarden.tuning.trial import Trial, best_of

_VALIDATION_SHARE = 0.3  # Ruensukont et al.'s


@dataclass(frozen=True)
class Searched:
    plan: Plan
    space: Space
    trials: list[Trial]  # the first is of the starting point
    rows: int  # that the search saw, for training and validation
    seconds: float

    @property
    def best(self) -> Trial:
        return best_of(self.trials) or self.trials[0]


def automatic_size(rows: int, labels: int) -> int:
    """A tenth of the rows, within the bounds that Ruensukont et al. found: settings from about
    250 rows a class were as good as any, and more than 30,000 rows brought nothing.

    >>> automatic_size(35_196_460, 13), automatic_size(100_000, 13), automatic_size(2000, 13)
    (30000, 10000, 2000)
    """
    return min(rows, max(min(rows // 10, 30_000), 250 * labels))


def search_settings(
    data: Dataset,
    plan: Plan,
    budget: Budget,
    record: Path | None = None,
    executor: Executor | None = None,
    total_rows: int | None = None,
) -> Searched:
    """If `data` is itself a sample, `total_rows` is what the plan's share is a share of."""
    plan = plan.checked()
    data = _sampled(data, plan, total_rows or len(data))
    split = _validation_split(data, plan)
    objective = Objective(split, plan.classes, plan.measure, plan.false_alarms, plan.seed)
    space = _space(plan, split.train)

    search = Search(
        objective, budget, _record(record, plan, space, objective), executor, plan.stop_early
    )
    rng, pace = np.random.default_rng(plan.seed), Pace(plan.batch, plan.iterations)
    trials = search.run(space, searcher_named(plan.search)(space, rng, pace))
    return Searched(plan, space, trials, len(data), search.elapsed)


def _sampled(data: Dataset, plan: Plan, total_rows: int) -> Dataset:
    if plan.sample == "auto":
        size = automatic_size(total_rows, len(data.classes("label")))
    else:
        size = max(round(total_rows * (plan.sample or 1)), 1)
    if size >= len(data):
        return data
    data = data.distinct()  # copies of a flood's one row would use up its class's share
    return sample(data, min(size / len(data), 1), plan.seed)


def _validation_split(data: Dataset, plan: Plan) -> Split:
    weights = np.ones(len(data), np.float32)
    mask = held_out(data, data.codes(plan.classes), weights, _VALIDATION_SHARE, plan.seed)
    if not mask.any():
        raise QwardenError(
            f"{len(data):,} rows are too few to hold some out for validation; "
            "give more data, or a larger --sample"
        )
    return Split(data.take(~mask), data.take(mask))


def _space(plan: Plan, training: Dataset) -> Space:
    space = plan.space()
    if BETWEEN_LAYERS not in plan.over.values():
        return space
    recipe = space.candidate(space.start).settings().preparation
    inputs = len(Preparation.fit(training, recipe).names)
    return plan.space(inputs, len(training.classes(plan.classes)))


def _record(path: Path | None, plan: Plan, space: Space, objective: Objective) -> Record:
    """A search's id covers all that decides its trials, which its budget does not."""
    if path is None:
        return Record()
    described: dict[str, Any] = {
        name: getattr(plan, name)
        for name in ("search", "methods", "classes", "measure", "batch", "stop_early", "seed")
    }
    described["rows"] = objective.fingerprint()
    defaults = [asdict(space.candidate((m, *space.start[1:])).settings()) for m in plan.methods[1:]]
    defaults.append(asdict(space.candidate(space.start).settings()))
    identity = json.dumps([described, repr(space), defaults], sort_keys=True)
    return Record(path, hashlib.sha256(identity.encode()).hexdigest()[:16], described)
