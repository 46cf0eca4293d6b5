"""Every searcher on one task, with the same number of trials and the same seeds."""

import time
from pathlib import Path

import numpy as np

from qwarden.detectors.fitting import fit
from qwarden.evaluation.scoring import evaluate_model
from qwarden.features.sampling import sample
from qwarden.features.splits import Split, stratified
from qwarden.metrics import mean_interval
from qwarden.studies.findings import Findings
from qwarden.studies.rl_xgboost import SIX_SETTINGS
from qwarden.studies.table_sets import nsl_kdd
from qwarden.tuning.search import Budget
from qwarden.tuning.searchers.catalog import SEARCHERS
from qwarden.tuning.trial import Trial
from qwarden.tuning.tuner import search_settings

_ROWS = 2000
_POPULATION = 6  # of `de`, which with the usual 20 would have few generations in this budget
_TASK = SIX_SETTINGS.changed(sample=1)


def run(data: Path, quick: bool) -> list[Findings]:
    seeds, trials = (2, 12) if quick else (5, 30)
    everything = nsl_kdd(data, quick=False).train
    runs: dict[str, list[tuple[float, ...]]] = {name: [] for name in ("defaults", *SEARCHERS)}
    for seed in range(seeds):
        pool, unseen, _ = stratified(everything, 0.5, seed)
        split = Split(sample(pool, _ROWS / len(pool), seed, "family"), unseen)
        for name in SEARCHERS:
            plan = _TASK.changed(
                search=name, seed=seed, batch=_POPULATION if name == "de" else None
            )
            began = time.process_time()
            searched = search_settings(split.train, plan, Budget(trials=trials))
            seconds = time.process_time() - began
            runs[name].append((searched.best.score, _tested(split, searched.best), seconds))
        start = searched.trials[0]
        runs["defaults"].append((start.score, _tested(split, start), 0))

    by_chance = np.array(runs["random"])
    rows = []
    for name, own in runs.items():
        validation, tested, seconds_spent = np.transpose(own)
        leads = (np.array(own) - by_chance).T[:2]
        lead = ["" if name == "random" else f"{mean_interval(one):+.4f}" for one in leads]
        scores = [f"{mean_interval(one):.4f}" for one in (validation, tested)]
        rows.append([name, scores[0], lead[0], scores[1], lead[1], f"{seconds_spent.mean():.1f}"])
    header = ["Search", "Validation", "over random", "Unseen rows", "over random", "Processor s"]
    note = (
        f"Six settings of XGBoost; {trials} trials; {seeds} seeds; 95% intervals, paired against "
        f"random. Each seed searches and trains on {_ROWS:,} rows from one half of KDDTrain+, and "
        "is scored on the other half."
    )
    return [Findings("Searchers at equal budgets: macro F1", header, rows, note)]


def _tested(split: Split, trial: Trial) -> float:
    model = fit(split.train, trial.method, settings=trial.settings)
    return evaluate_model(model, split.test).macro_f1
