"""`warden` against XGBoost: on NSL-KDD, part by part, and on the other public tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qwarden.detectors.contract import UNKNOWN, Judgement
from qwarden.detectors.fitting import fit, plan_course
from qwarden.detectors.warden import Warden, WardenSettings
from qwarden.evaluation.comparison import PEER, Comparison, Contender, over_seeds
from qwarden.evaluation.scoring import Evaluation, assess, evaluate_model
from qwarden.features.splits import Split, k_fold, stratified_mask
from qwarden.metrics import mean_interval
from qwarden.pipeline.inputs import load_dataset
from qwarden.studies.findings import Findings, locate
from qwarden.studies.table_sets import CIC, findings, nsl_kdd
from qwarden.tables.dataset import Dataset, Level

_MEASURES = (
    "accuracy",
    "macro_f1",
    "binary_accuracy",
    "false_alarm_rate",
    "unseen_recall",
    "roc_area",
)
_FALSE_ALARM_RATES = 0.01, 0.02, 0.03, 0.05, 0.066, 0.08, 0.1, 0.15

# What changes, and the stages of training that the change touches.
_ABLATIONS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "warden": ({}, []),
    "without the agent": ({"agent": False}, []),
    "without the sample agent": ({"sampler": False}, ["agent"]),
    "with the autoencoder": ({"autoencoder": True}, ["agent"]),
    "with the GAN": ({"generated": 0.5}, ["agent"]),
    "without the novelty score": ({"novelty": 0}, []),
    "without disguises": ({"disguises": 0}, ["agent", "lookout"]),
    "without weighing rare benign traffic up": ({"variety": 0}, ["agent", "lookout"]),
    "without either set of trees": ({"trees": 0, "lookout": 0}, []),
    "nothing but the trees": ({"agent": False, "unknown": False}, []),
}

# Each attack type of KDDTrain+ is new in one of these; no fold takes a whole family.
_HELD_OUT_TYPES = (
    "smurf land satan guess_passwd imap spy rootkit",
    "back pod ipsweep warezmaster ftp_write phf buffer_overflow",
    "teardrop portsweep warezclient multihop loadmodule",
    "neptune nmap perl",
)


class OtherSet(NamedTuple):
    name: str
    pattern: str
    publisher: str
    level: Level = "label"
    folds: int = 3


_OTHER_SETS = (
    OtherSet("CIC-IDS2017 as published", "ml-csv_stratified_10labels*", CIC, folds=5),
    OtherSet("CIC-IDS2017 corrected", "cic-ids2017-improved", "Liu et al. 2022"),
    OtherSet("CIC-DDoS2019", "*-training.parquet", CIC),
    OtherSet("KDD-99, 10%", "kddcup.data_10_percent*", "the UCI KDD Archive", "family"),
    OtherSet("NF-BoT-IoT-v2", "NF-BoT-IoT-v2*", "the University of Queensland"),
    OtherSet("LITNET-2020", "litnet2020", "Kaunas University of Technology"),
    OtherSet("UNSW-NB15", "UNSW_NB15_*", "UNSW Canberra"),
)


def run(data: Path, quick: bool) -> list[Findings]:
    split = nsl_kdd(data, quick)
    if quick:
        return [*headline(split, seeds=1), other_sets(data, _OTHER_SETS[:1])]
    return [
        held_out_types(split.train),
        *headline(split, seeds=5),
        ablation(split, seeds=3),
        other_sets(data, _OTHER_SETS),
    ]


def held_out_types(train: Dataset) -> Findings:
    """New attacks, as they were imitated to choose the defaults. It never reads KDDTest+."""
    rows = []
    for seed, types in enumerate(_HELD_OUT_TYPES):
        new = train.frame["label"].is_in(types.split()).to_numpy()
        tested = new | stratified_mask(train, 0.25, seed)
        result = evaluate_model(fit(train.take(~tested), seed=seed), train.take(tested))
        unseen = [label for label in result.labels.values() if not label.seen]
        by_type = np.mean([label.flagged for label in unseen])
        shares = result.unseen_recall, by_type, result.false_alarm_rate
        rows.append([types.replace(" ", ", "), *(f"{share:.2%}" for share in shares)])
    header = ["Types held out", "Their rows caught", "Mean over the types", "False alarms"]
    return Findings(
        "Validation: attack types held out of KDDTrain+", header, rows, "One seed each."
    )


def headline(split: Split, seeds: int) -> list[Findings]:
    comparison = over_seeds({"warden": Contender("warden")}, split, seeds)
    note = "Five classes, by `nearest`; httptunnel is u2r."
    warden = comparison.runs["warden"]
    classes = [
        [name, f"{result.rows:,}"]
        + [
            f"{mean_interval([getattr(run.classes[name], measure) for run in warden]):.1%}"
            for measure in ("precision", "recall")
        ]
        for name, result in warden[0].classes.items()
    ]
    return [
        findings("KDDTrain+ to KDDTest+", comparison, _MEASURES, note),
        Findings("warden, by class", ["Class", "Rows", "Precision", "Recall"], classes),
        _curves(comparison),
    ]


def _curves(comparison: Comparison) -> Findings:
    def caught(name: str, rate: float) -> str:
        curves = [run.curve for run in comparison.runs[name] if run.curve]
        return f"{mean_interval([curve.detection_at(rate) for curve in curves]):.1%}"

    rows = [[f"{x:.1%}", caught("warden", x), caught(PEER, x)] for x in _FALSE_ALARM_RATES]
    header = ["False alarms on KDDTest+", "warden", PEER]
    return Findings("Attacks caught, along the ROC curve of `score`", header, rows)


def ablation(split: Split, seeds: int) -> Findings:
    runs: dict[str, list[Evaluation]] = {name: [] for name in _ABLATIONS}
    for seed in range(seeds):
        course = plan_course(split.train, "warden", WardenSettings(), seed=seed)
        Warden.fit(course.lesson, WardenSettings())
        for name, (changes, stages) in _ABLATIONS.items():
            lesson = replace(course.lesson, journal=course.lesson.journal.without(*stages))
            model = course.model(Warden.fit(lesson, WardenSettings.of(changes)))
            runs[name].append(evaluate_model(model, split.test))
    comparison = Comparison(f"KDDTrain+ to KDDTest+; seeds: {seeds}", runs)
    return findings("What each part adds", comparison, _MEASURES, "")


def other_sets(data: Path, sets: tuple[OtherSet, ...]) -> Findings:
    rows = []
    for one in sets:
        distinct = load_dataset(locate(data, one.pattern, one.publisher)).distinct()
        by_fold = [_one_fold(split, one.level) for split in k_fold(distinct, one.folds)]
        comparison = Comparison("", {name: [fold[name] for fold in by_fold] for name in by_fold[0]})
        leads = [f"{comparison.lead(name):+.3f}" for name in ("off", "by verdict", "by nearest")]
        peer, spent = (
            comparison.cell(PEER, "macro_f1"),
            comparison.cell("by nearest", "false_alarm_rate"),
        )
        rows.append([one.name, f"{len(distinct):,}", str(one.folds), peer, *leads, spent])
    header = [
        "Set",
        "Rows",
        "Folds",
        "XGBoost",
        "Novelty off",
        "On, by verdict",
        "On, by nearest",
        "False alarms",
    ]
    note = (
        "Samples, without repeated rows; paired 95% intervals. Off is "
        "unknown=false. By verdict, `unknown` is wrong for every row; by nearest, it is an answer."
    )
    return Findings(
        "Macro F1 on other sets: XGBoost's, and warden's lead over it", header, rows, note
    )


def _one_fold(split: Split, level: Level) -> dict[str, Evaluation]:
    model = fit(split.train, classes=level)
    on = evaluate_model(model, split.test)
    verdict, _, score = model.judgement(split.test.frame)
    known = verdict * (verdict != UNKNOWN)  # what the same model says with unknown=false
    off = Judgement(known, known, score)
    return {
        PEER: evaluate_model(fit(split.train, PEER, classes=level), split.test),
        "off": assess("warden", off, split.test, model.classes, level, model.training.labels),
        "by verdict": replace(on, macro_f1=on.macro_f1_by_verdict),
        "by nearest": on,
    }
