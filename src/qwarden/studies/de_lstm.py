"""Chen et al. 2020: the width of one LSTM or dense layer, by evolution and by hill climbing."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from qwarden.detectors.fitting import fit
from qwarden.evaluation.scoring import evaluate_model
from qwarden.metrics import mean_interval
from qwarden.pipeline.inputs import load_dataset
from qwarden.studies.findings import Findings, locate
from qwarden.studies.table_sets import CIC, nsl_kdd
from qwarden.tables.dataset import Dataset, Level
from qwarden.tuning.plan import PRESETS, Plan
from qwarden.tuning.trial import Trial
from qwarden.tuning.tuner import search_settings

_TRAININGS = 3  # the paper averages three
_DEEP_TRIALS = 40

_CLAIMED: dict[Level, dict[str, str]] = {  # accuracy on KDDTest+
    "binary": {"DNN": "62%", "DE-DNN": "79%", "LSTM": "78.5%", "DE-LSTM": "84.5%"},
    "family": {"LSTM": "76.4%", "DE-LSTM": "81.4%"},
}


def run(data: Path, quick: bool) -> list[Findings]:
    split = nsl_kdd(data, quick)
    tests = [split.test, load_dataset(locate(data, "KDDTest-21.txt*", CIC)[0])]
    if quick:
        brief = PRESETS["de-lstm"].changed(iterations=5, batch=6, settings={"rounds": 2})
        return [table(split.train, tests, {"DE-LSTM": brief}, "binary")]
    return [table(split.train, tests, contenders(level), level) for level in _CLAIMED]


def contenders(level: Level) -> dict[str, Plan]:
    plans: dict[str, Plan] = {}
    for name in ("DNN", "LSTM"):
        preset = PRESETS[f"de-{name.lower()}"]
        plans |= {f"DE-{name}": preset, f"HC-{name}": preset.changed(search="hill")}
        if level == "family":
            plans[f"DE-{name}, deep"] = PRESETS[f"de-{name.lower()}-deep"]
    return plans


def table(
    train: Dataset, tests: Sequence[Dataset], plans: Mapping[str, Plan], level: Level
) -> Findings:
    def row(name: str, plan: Plan, trial: Trial, trials: int) -> list[str]:
        models = (
            fit(train, trial.method, classes=level, settings=trial.settings, seed=seed)
            for seed in range(_TRAININGS)
        )
        accuracies = [[evaluate_model(model, test).accuracy for test in tests] for model in models]
        return [
            name,
            ", ".join(str(trial.settings[setting]) for setting in plan.over),
            str(trials),
            f"{trial.score:.2%}",
            *(f"{mean_interval(runs):.1%}" for runs in np.transpose(accuracies)),
            _CLAIMED[level].get(name, ""),
        ]

    rows = []
    for name, plan in plans.items():
        is_deep = len(plan.over) > 1
        budget = plan.budget(trials=_DEEP_TRIALS if is_deep else None)
        searched = search_settings(train, plan.changed(classes=level), budget)
        if plan.search == "de" and not is_deep:
            rows.append(row(name.removeprefix("DE-"), plan, searched.trials[0], 1))
        rows.append(row(name, plan, searched.best, len(searched.trials)))
    return Findings(
        f"NSL-KDD, {len(train.classes(level))} classes: accuracy",
        ["", "Width", "Trials", "Validation", "KDDTest+", "KDDTest-21", "The paper, KDDTest+"],
        rows,
        f"One search on {len(train):,} training rows, 30% of them for validation; its best is "
        f"trained with {_TRAININGS} seeds (95% intervals). Deep searches, of {_DEEP_TRIALS} "
        "trials, also give depth, learning rate and activation.",
    )
