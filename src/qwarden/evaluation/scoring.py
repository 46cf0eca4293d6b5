"""How well one model judged one labelled data set."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from qwarden.detectors.contract import BENIGN, UNKNOWN, Judgement
from qwarden.detectors.journal import Curves
from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.evaluation.energy import Energy, Meter
from qwarden.metrics import Curve, Flags, class_scores, confusion_matrix, threshold_curve
from qwarden.tables.dataset import Dataset, Level

_CURVE_POINTS = 400
_DAY_S = 86_400


class Measure(NamedTuple):
    title: str
    spec: str  # for `format`


MEASURES = {
    "accuracy": Measure("Accuracy", ".2%"),
    "macro_f1": Measure("Macro F1", ".3f"),
    "weighted_f1": Measure("Weighted F1", ".3f"),
    "macro_f1_by_verdict": Measure("Macro F1, unknown as a miss", ".3f"),
    "binary_accuracy": Measure("Binary accuracy", ".2%"),
    "detection_rate": Measure("Attacks caught", ".2%"),
    "false_alarm_rate": Measure("False alarms", ".2%"),
    "false_alarms_per_day": Measure("False alarms a day", ",.1f"),
    "unseen_recall": Measure("Unseen attacks caught", ".2%"),
    "roc_area": Measure("ROC area", ".4f"),
    "precision_recall_area": Measure("Precision-recall area", ".4f"),
    "training_seconds": Measure("Training, s", ".2f"),
    "scoring_seconds": Measure("Scoring, s", ".3f"),
}


@dataclass(frozen=True)
class ClassResult:
    rows: int
    precision: float
    recall: float
    f1: float
    unknown: int  # rows whose verdict was `unknown`


@dataclass(frozen=True)
class LabelResult:
    rows: int
    flagged: float  # the share judged hostile
    seen: bool  # in training


@dataclass(frozen=True)
class Evaluation:
    """Classes are scored by `nearest`. A measure is None where the rows cannot give it."""

    method: str
    rows: int
    accuracy: float
    macro_f1: float
    weighted_f1: float
    macro_f1_by_verdict: float
    binary_accuracy: float
    detection_rate: float | None
    false_alarm_rate: float | None
    false_alarms_per_day: float | None
    unseen_recall: float | None
    roc_area: float | None
    precision_recall_area: float | None
    classes: dict[str, ClassResult]
    confusion: list[list[int]]  # [true class][nearest], in the order of `classes`
    labels: dict[str, LabelResult]
    curve: Curve | None = field(repr=False)
    training_seconds: float = 0.0
    scoring_seconds: float = 0.0
    scoring_energy: Energy | None = None
    learning_curves: Curves = field(default_factory=dict, repr=False)

    def measures(self) -> dict[str, float]:
        """Those of `MEASURES` that these rows give."""
        return {name: x for name in MEASURES if (x := getattr(self, name)) is not None}

    def to_json(self) -> dict[str, Any]:
        points = self.curve and self.curve.thinned(_CURVE_POINTS)._asdict()
        curve = points and {name: values.tolist() for name, values in points.items()}
        return asdict(replace(self, curve=None)) | {"curve": curve}


def evaluate_model(model: Model, data: Dataset) -> Evaluation:
    model.check_extractor(data.extractor, data.frame["file"][0] if len(data) else "the input")
    model.judgement(data.frame.head(1))  # so that loading the kernels is not timed
    began = time.perf_counter()
    with Meter() as meter:
        judgement = model.judgement(data.frame)
    seconds = time.perf_counter() - began
    training = model.training
    result = assess(training.method, judgement, data, model.classes, model.level, training.labels)
    return replace(
        result,
        training_seconds=training.seconds,
        scoring_seconds=seconds,
        scoring_energy=meter.energy,
        learning_curves=training.curves,
    )


def assess(
    method: str,
    judgement: Judgement,
    data: Dataset,
    classes: Sequence[str],
    level: Level,
    seen_labels: Sequence[str],
) -> Evaluation:
    """Score a judgement. Classes of `data` that are not in `classes` can never be named right."""
    if not len(data):
        raise QwardenError("there are no labelled rows to evaluate on")
    names = list(dict.fromkeys([*classes, *data.classes(level)]))
    truth, count = data.codes(level, names), len(names)
    hostile, flagged, unknown = (
        truth != BENIGN,
        judgement.verdict != BENIGN,
        judgement.verdict == UNKNOWN,
    )
    confusion = confusion_matrix(truth, judgement.nearest, count)
    scores = class_scores(confusion)
    strict = confusion_matrix(truth, np.where(unknown, count, judgement.verdict), count + 1)
    unknowns = np.bincount(truth[unknown], minlength=count)
    unseen = hostile & ~data.frame["label"].is_in(list(seen_labels)).to_numpy()
    curve = threshold_curve(hostile, judgement.score) if 0 < hostile.sum() < len(data) else None
    days = _days_watched(data.frame.filter(~hostile))
    return Evaluation(
        method=method,
        rows=len(data),
        accuracy=scores.accuracy,
        macro_f1=scores.macro_f1,
        weighted_f1=scores.weighted_f1,
        macro_f1_by_verdict=class_scores(strict).macro_f1,
        binary_accuracy=float((hostile == flagged).mean()),
        detection_rate=_share(flagged[hostile]),
        false_alarm_rate=_share(flagged[~hostile]),
        false_alarms_per_day=int(flagged[~hostile].sum()) / days if days else None,
        unseen_recall=_share(flagged[unseen]),
        roc_area=curve.roc_area if curve else None,
        precision_recall_area=curve.precision_recall_area if curve else None,
        classes={
            name: ClassResult(
                *(values[at].item() for values in (scores.rows, *scores[:3], unknowns))
            )
            for at, name in enumerate(names)
        },
        confusion=confusion.tolist(),
        labels=_by_label(data, flagged, seen_labels),
        curve=curve,
    )


def _share(flags: Flags) -> float | None:
    return float(flags.mean()) if len(flags) else None


def _by_label(data: Dataset, flagged: Flags, seen: Sequence[str]) -> dict[str, LabelResult]:
    rows = pl.DataFrame({"label": data.frame["label"], "flagged": flagged})
    totals = rows.group_by("label").agg(pl.len(), pl.mean("flagged"))
    ordered = totals.sort("len", "label", descending=[True, False]).rows()
    return {label: LabelResult(count, share, label in seen) for label, count, share in ordered}


def _days_watched(benign: pl.DataFrame) -> float:
    """From the first benign row to the last, summed over files and dates: nights are not free."""
    if benign.schema.get("start") != pl.Datetime or benign["start"].null_count():
        return 0.0
    start = pl.col("start")
    spans = benign.group_by("file", start.dt.date()).agg(span=start.max() - start.min())
    return float(spans["span"].dt.total_microseconds().sum()) / 1e6 / _DAY_S
