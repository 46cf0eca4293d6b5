"""Methods side by side on the same splits and seeds, with intervals."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import Any

import numpy as np

from qwarden.detectors.contract import BENIGN, Judgement
from qwarden.detectors.fitting import fit
from qwarden.errors import QwardenError
from qwarden.evaluation.scoring import MEASURES, Evaluation, assess, evaluate_model
from qwarden.executors import Executor, Local
from qwarden.features.splits import Group, Split, group_folds, k_fold
from qwarden.flows.schema import EXTRACTOR
from qwarden.metrics import Interval, mean_interval
from qwarden.progress import progress
from qwarden.tables.dataset import Dataset, Level

MAJORITY = "majority"
PEER = "xgboost"

_FOLDS = 5


@dataclass(frozen=True)
class Contender:
    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    false_alarms: float | None = None


@dataclass(frozen=True)
class Comparison:
    protocol: str
    runs: dict[str, list[Evaluation]]  # by contender, each in the same order

    def interval(self, name: str, measure: str) -> Interval | None:
        values = [x for run in self.runs[name] if (x := getattr(run, measure)) is not None]
        return mean_interval(values) if values else None

    def lead(self, name: str, measure: str = "macro_f1", over: str = PEER) -> Interval:
        """The paired difference, run by run, which is surer than two intervals side by side."""
        pairs = zip(self.runs[name], self.runs[over], strict=True)
        return mean_interval([getattr(a, measure) - getattr(b, measure) for a, b in pairs])

    def cell(self, name: str, measure: str) -> str:
        interval = self.interval(name, measure)
        return "" if interval is None else format(interval, MEASURES[measure].spec)

    def measures(self) -> list[str]:
        """Those that some run gives."""
        return [m for m in MEASURES if any(self.interval(name, m) for name in self.runs)]

    def to_json(self) -> dict[str, Any]:
        methods = [
            {
                "name": name,
                **{m: (x := self.interval(name, m)) and x._asdict() for m in MEASURES},
                "macro_f1_over_xgboost": self.lead(name)._asdict(),
                "runs": [run.measures() for run in runs],
            }
            for name, runs in self.runs.items()
        ]
        return {"protocol": self.protocol, "methods": methods}


def run_comparison(
    contenders: Mapping[str, Contender],
    trials: Iterable[tuple[Split, int]],
    count: int,
    protocol: str,
    level: Level = "family",
    executor: Executor | None = None,
) -> Comparison:
    """Each contender, XGBoost and the majority on each of `count` trials: a split and a seed."""
    executor = executor or Local()  # one at a time, so that each run's timing is its own
    entrants = {**contenders, PEER: Contender(PEER), MAJORITY: None}
    runs: dict[str, list[Evaluation]] = {name: [] for name in entrants}

    def calls() -> Iterator[tuple[Any, ...]]:
        last_split = shared = None
        for split, seed in trials:
            is_new = split is not last_split
            if is_new:
                last_split, shared = split, executor.share(split)
            for name, entrant in entrants.items():
                # XGBoost's defaults draw no random number, so one run on a split serves all seeds.
                yield entrant, shared if is_new or name != PEER else None, level, seed

    with progress("Comparing", count * len(runs)) as report:
        for name, run in zip(cycle(runs), executor.map(_run, calls())):
            runs[name].append(run or runs[name][-1])
            report(sum(map(len, runs.values())))
    return Comparison(protocol, runs)


def over_seeds(
    contenders: Mapping[str, Contender],
    split: Split,
    seeds: int,
    level: Level = "family",
    executor: Executor | None = None,
) -> Comparison:
    protocol = f"{len(split.train):,} training and {len(split.test):,} test rows; seeds: {seeds}"
    trials = ((split, seed) for seed in range(seeds))
    return run_comparison(contenders, trials, seeds, protocol, level, executor)


def over_folds(
    contenders: Mapping[str, Contender],
    data: Dataset,
    folds: int | None = None,
    seeds: int = 1,
    split_by: Group | None = None,
    level: Level = "family",
    executor: Executor | None = None,
) -> Comparison:
    """Each seed deals the folds anew. A capture's flows are too alike to be on both sides."""
    if split_by is None and data.extractor == EXTRACTOR:
        split_by = "source"
    if split_by and data.frame[split_by].n_unique() == 1:
        raise QwardenError(
            f"all the rows are from one {split_by}, and folds keep each {split_by} whole; "
            "add inputs from another, or name some to score on with --test"
        )
    if folds is None:
        folds = min(_FOLDS, data.frame[split_by].n_unique()) if split_by else _FOLDS
    trials = (
        (split, seed)
        for seed in range(seeds)
        for split in (
            group_folds(data, split_by, folds, seed) if split_by else k_fold(data, folds, seed)
        )
    )
    kind = f"folds of whole {split_by}s" if split_by else "stratified folds"
    protocol = f"{len(data):,} rows in {folds} {kind}; seeds: {seeds}"
    comparison = run_comparison(contenders, trials, folds * seeds, protocol, level, executor)
    # A fold holds only a share of each day's rows.
    runs = {
        name: [replace(run, false_alarms_per_day=None) for run in runs]
        for name, runs in comparison.runs.items()
    }
    return replace(comparison, runs=runs)


def _run(
    entrant: Contender | None, split: Split | None, level: Level, seed: int
) -> Evaluation | None:
    """No entrant stands for the majority, and no split for a run that need not be repeated."""
    if split is None:
        return None
    if entrant is None:
        return _majority(split, level)
    model = fit(
        split.train,
        entrant.method,
        classes=level,
        false_alarms=entrant.false_alarms,
        settings=entrant.settings,
        seed=seed,
    )
    return evaluate_model(model, split.test)


def _majority(split: Split, level: Level) -> Evaluation:
    classes: Sequence[str] = split.train.classes(level)
    answer = np.full(len(split.test), np.bincount(split.train.codes(level)).argmax(), np.int32)
    judgement = Judgement(answer, answer, (answer != BENIGN).astype(np.float32))
    result = assess(MAJORITY, judgement, split.test, classes, level, split.train.classes("label"))
    return replace(result, curve=None)
