"""Ruensukont et al.: XGBoost tuned on a sample, against its defaults and TPE on all the rows."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qwarden.detectors.fitting import fit
from qwarden.evaluation.scoring import evaluate_model
from qwarden.executors import Local
from qwarden.features.sampling import sample
from qwarden.features.splits import Split, k_fold, stratified
from qwarden.metrics import mean_interval
from qwarden.pipeline.inputs import load_dataset
from qwarden.studies.findings import Findings, locate
from qwarden.studies.table_sets import CIC
from qwarden.tables.dataset import Dataset, Level
from qwarden.tuning.final import validate
from qwarden.tuning.plan import PRESETS, Plan
from qwarden.tuning.search import Budget
from qwarden.tuning.tuner import search_settings

_PREPARATION = {"preparation": "ruensukont"}
SIX_SETTINGS = Plan(
    methods=("xgboost",),
    settings=_PREPARATION,
    over=dict.fromkeys(["depth", "learning_rate", "leaf_weight", "columns", "balance"])
    | {"rounds": "10..200"},
)
_TPE_TRIALS = 20
_TIME_SHARE = 1 / 6  # of TPE's, as the limit of `rl`, whose last round of trees may overrun it
_INITIAL_STATES = (10, 2), (1000, 5)
_FRACTIONS = 0.1, 0.01, 0.001


class PublicSet(NamedTuple):
    name: str
    data: Dataset  # without repeated rows
    level: Level
    claimed: str


class Attempt(NamedTuple):
    macro_f1: float  # on the outer fold
    seconds: float = 0  # of searching
    trials: int = 0


def run(data: Path, quick: bool) -> list[Findings]:
    kdd, cic, litnet = sets = public_sets(data)
    if quick:
        small = kdd._replace(name=f"{kdd.name}, 3%", data=sample(kdd.data, 0.03))
        return [outer_folds([small], folds=2, trials=12), sweep(small, (0.1,), seconds=1)]
    return [
        outer_folds(sets),
        *(sweep(one, _FRACTIONS, seconds=3) for one in (litnet, cic, kdd)),
        models(litnet),
    ]


def public_sets(data: Path) -> list[PublicSet]:
    def read(pattern: str, publisher: str) -> Dataset:
        return load_dataset(locate(data, pattern, publisher)[0]).distinct()

    kdd = read("kddcup.data_10_percent*", "the UCI KDD Archive")
    cic = read("cic-ids2017-improved", f"Engelen et al., who corrected the set of {CIC}")
    litnet = read("litnet2020", "Kaunas University of Technology")
    return [
        PublicSet("KDD-99", kdd, "family", "0.9356"),
        PublicSet("CIC-IDS2017", cic, "label", "0.8935"),
        PublicSet("LITNET-2020", litnet, "label", "0.9998"),
    ]


def outer_folds(sets: list[PublicSet], folds: int = 5, trials: int = _TPE_TRIALS) -> Findings:
    """Each search sees only a fold's training side. Its best is then trained on all of that."""
    columns = []
    for public in sets:
        runs = [
            _contest(split, SIX_SETTINGS.changed(classes=public.level, seed=seed), trials)
            for seed, split in enumerate(k_fold(public.data, folds))
        ]
        default, tpe, rl = (Attempt(*np.transpose(own)) for own in zip(*runs, strict=True))
        over_default, over_tpe = (mean_interval(rl.macro_f1 - x.macro_f1) for x in (default, tpe))
        columns.append(
            {
                "Distinct rows": f"{len(public.data):,}",
                "The paper's macro F1": public.claimed,
                "Default XGBoost": f"{mean_interval(default.macro_f1):.4f}",
                "TPE on all the rows": f"{mean_interval(tpe.macro_f1):.4f}",
                "rl on a sample": f"{mean_interval(rl.macro_f1):.4f}",
                "rl over the default, paired": f"{over_default:+.4f}",
                "rl over TPE, paired": f"{over_tpe:+.4f}",
                "Trials: TPE, rl": f"{np.mean(tpe.trials):.0f}, {np.mean(rl.trials):.0f}",
                "rl's share of TPE's time": f"{np.sum(rl.seconds) / np.sum(tpe.seconds):.2f}",
            }
        )
    return Findings(
        "Macro F1 on folds that no search saw",
        ["", *(public.name for public in sets)],
        [[name, *(column[name] for column in columns)] for name in columns[0]],
        f"{folds} outer folds; 95% intervals; processor time. Every set is a sample or a subset.",
    )


def _contest(split: Split, plan: Plan, trials: int) -> tuple[Attempt, Attempt, Attempt]:
    default = Attempt(_tested(split, plan.classes, _PREPARATION))
    tpe = _attempt(split, plan.changed(search="bayes", batch=1), Budget(trials=trials))
    limit = Budget(seconds=tpe.seconds * _TIME_SHARE, clock=time.process_time)
    return default, tpe, _attempt(split, plan.changed(search="rl"), limit)


def _attempt(split: Split, plan: Plan, budget: Budget) -> Attempt:
    began = time.process_time()
    searched = search_settings(split.train, plan, budget)
    seconds = time.process_time() - began
    macro_f1 = _tested(split, plan.classes, searched.best.settings)
    return Attempt(macro_f1, seconds, len(searched.trials))


def _tested(split: Split, level: Level, settings: dict[str, Any]) -> float:
    model = fit(split.train, "xgboost", classes=level, settings=settings)
    return evaluate_model(model, split.test).macro_f1


def sweep(public: PublicSet, fractions: tuple[float, ...], seconds: float) -> Findings:
    """The paper's Table 4 and Figures 4 and 5, by its own protocol."""
    rows, validations = [], {}
    for rounds, depth in _INITIAL_STATES:
        for fraction in fractions:
            plan = PRESETS["rl-xgboost"].changed(
                classes=public.level, sample=fraction, start={"rounds": rounds, "depth": depth}
            )
            searched = search_settings(public.data, plan, Budget(seconds, clock=time.process_time))
            if (best := searched.best.candidate) not in validations:
                validations[best] = validate(public.data, best, searched.plan, Local())
            attacks = np.array(validations[best].confusion)[1:]
            caught = attacks[:, 1:].trace()
            rows.append(
                [
                    f"({rounds}, {depth})",
                    f"{fraction:g}",
                    f"{searched.rows:,}",
                    f"{len(searched.trials):,}",
                    "({rounds}, {depth})".format_map(searched.best.settings),
                    f"{searched.best.score:.4f}",
                    f"{validations[best].macro_f1:.4f}",
                    f"{caught:,}",
                    f"{attacks.sum() - caught:,}",
                ]
            )
    return Findings(
        f"{public.name}: the sample's fraction",
        [
            *("Start", "Fraction", "Rows", "Trials", "Best", "F1 on the sample"),
            *("F1 on all, 5 folds", "True positives", "False negatives"),
        ],
        rows,
        f"States are (rounds, depth); {seconds:g} s of processor time a search. As in the paper, "
        "the folds include the sample's rows.",
    )


def models(public: PublicSet) -> Findings:
    """The paper's choice of model (its section 3.2), among the methods that qwarden has."""
    split, rows = stratified(public.data, 0.3), []
    for method in ("xgboost", "forest", "adaboost", "svm", "mlp", "lstm", "dqn", "warden"):
        began = time.process_time()
        model = fit(split.train, method, classes=public.level, settings=_PREPARATION)
        seconds = time.process_time() - began
        rows.append([method, f"{evaluate_model(model, split.test).macro_f1:.4f}", f"{seconds:.1f}"])
    return Findings(
        f"{public.name}: the choice of model",
        ["Method", "Macro F1", "Training, processor s"],
        rows,
        "Default settings, 70% to train and 30% to test, one run. The paper gives XGBoost 0.9981 "
        "and an SVM 0.9012.",
    )
