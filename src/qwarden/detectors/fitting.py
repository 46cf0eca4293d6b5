"""From a labelled data set to a model, the same way for every method."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from qwarden.detectors.catalog import method_named
from qwarden.detectors.contract import BENIGN, Detector, Examples, Floats, Lesson
from qwarden.detectors.journal import Journal
from qwarden.detectors.model import Model, Profile, Training
from qwarden.detectors.packets.preparation import Headers
from qwarden.detectors.settings import Settings
from qwarden.detectors.thresholds import default_ceiling
from qwarden.detectors.validation import held_out
from qwarden.errors import QwardenError
from qwarden.features.preparation import Preparation
from qwarden.features.recipes import recipe_named
from qwarden.tables import dataset
from qwarden.tables.dataset import Dataset, Level
from qwarden.tables.names import listed

_PROFILE_ROWS = 50_000


def checked_settings(
    method: str,
    settings: Mapping[str, Any] | None = None,
    classes: str = "family",
    false_alarms: float | None = None,
    seed: int = 0,
) -> Settings:
    """Refuse a bad request at once, before any data is read."""
    if classes not in get_args(Level):
        raise QwardenError(f"classes must be binary, family or label, not {classes!r}")
    if false_alarms is not None and not 0 <= false_alarms < 1:
        raise QwardenError(f"the false-alarm rate is a share, such as 0.01, not {false_alarms:g}")
    if not 0 <= seed < 2**31:
        raise QwardenError(f"the seed must be from 0 to {2**31 - 1}, not {seed}")
    chosen = method_named(method).settings.of(settings or {})
    recipe_named(chosen.preparation)
    return chosen


def fit(
    data: Dataset,
    method: str = "warden",
    *,
    classes: Level = "family",
    false_alarms: float | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    validation: Dataset | None = None,
    checkpoint: Path | None = None,
) -> Model:
    """Train a method. Given `validation` rows pick checkpoints and thresholds, and teach nothing.

    A `weight` column that is not a feature says how often to draw a row within its class. With
    `checkpoint`, an interrupted run resumes from that file; the caller removes it afterwards.
    """
    chosen = checked_settings(method, settings, classes, false_alarms, seed)
    course = plan_course(data, method, chosen, classes, false_alarms, seed, validation, checkpoint)
    return course.model(method_named(method).fit(course.lesson, chosen))


@dataclass(frozen=True)
class Course:
    """A lesson, and what it takes to make a model of the detector that learns it."""

    method: str
    settings: Settings
    lesson: Lesson
    rows: Examples  # all of them, whether or not the lesson holds some out
    preparation: Preparation
    level: Level
    classes: list[str]
    labels: list[str]
    extractor: str
    began: float

    def examples(self, data: Dataset) -> Examples:
        """Other rows, prepared like the lesson's."""
        return _examples(data, self.preparation, self.level, self.classes, self.labels)

    def model(self, detector: Detector) -> Model:
        journal, rows = self.lesson.journal, self.rows
        if not detector.reads_labels:  # its own verdicts are the only classes there are
            rows = rows._replace(y=detector.judge(rows.x).nearest)
        counts = np.bincount(rows.y, minlength=len(self.classes)).tolist()
        record = Training(
            self.method,
            asdict(self.settings),
            journal.seed,
            self.lesson.false_alarms,
            dict(zip(self.classes, counts, strict=True)),
            self.labels,
            round(time.perf_counter() - self.began, 2),
            journal.curves,
        )
        classes, profile = tuple(self.classes), _profile(rows, journal.rng("profile"))
        return Model(
            detector, self.preparation, classes, self.level, self.extractor, profile, record
        )


def plan_course(
    data: Dataset,
    method: str,
    chosen: Settings,
    classes: Level = "family",
    false_alarms: float | None = None,
    seed: int = 0,
    validation: Dataset | None = None,
    checkpoint: Path | None = None,
) -> Course:
    """All that `fit` does before the method learns."""
    began = time.perf_counter()
    kind = method_named(method)
    if kind.reads_labels:
        names = _class_names(data, classes)
    else:
        blank = dict.fromkeys(["label", "family"], pl.lit(dataset.BENIGN))
        data, validation = data.with_frame(data.frame.with_columns(**blank)), None
        classes, names = "binary", [dataset.BENIGN, dataset.ATTACK]
    if false_alarms is None and kind.keeps_a_ceiling:
        false_alarms = default_ceiling(data.extractor)

    preparation = (Headers if kind.reads_packets else Preparation).fit(data, chosen.preparation)
    labels = data.classes("label")
    rows = _examples(data, preparation, classes, names, labels)
    training, checking = rows, rows.take(slice(0))
    holds_out = kind.reads_labels and (kind.validates or false_alarms is not None)
    if validation is not None:
        checking = _examples(validation, preparation, classes, names, labels)
    elif holds_out:
        mask = held_out(data, rows.y, rows.weight, chosen.validation, seed, false_alarms)
        training, checking = rows.take(~mask), rows.take(mask)
    if holds_out and BENIGN not in checking.y:
        raise QwardenError("there are too few distinct benign rows to hold some out for validation")

    run = method, chosen, seed, false_alarms
    journal = Journal(seed, checkpoint, _fingerprint(run, training, checking) if checkpoint else "")
    lesson = Lesson(
        training,
        checking,
        validation is None,
        len(names),
        preparation.origin_codes,
        false_alarms,
        journal,
        data.frame,
    )
    return Course(
        method, chosen, lesson, rows, preparation, classes, names, labels, data.extractor, began
    )


def _class_names(data: Dataset, level: Level) -> list[str]:
    names = data.classes(level)
    if dataset.BENIGN not in names:
        raise QwardenError(
            f"no row is benign (the classes are {listed(names)}); add benign traffic, or name its "
            "label with --benign"
        )
    if len(names) == 1:
        raise QwardenError("every row is benign; add labelled attacks to train on")
    return names


def _examples(
    data: Dataset, preparation: Preparation, level: Level, names: list[str], labels: list[str]
) -> Examples:
    """The rows of the classes in `names`. Weights come to average 1 within each class."""
    y = data.codes(level, names)
    if (y < 0).any():
        data, y = data.take(y >= 0), y[y >= 0]
    weight = np.ones(len(y))
    if "weight" in data.frame and "weight" not in data.features:
        weight = data.frame["weight"].cast(pl.Float64, strict=False).fill_null(1).to_numpy()
        if not (np.isfinite(weight) & (weight > 0)).all():
            raise QwardenError("every value in the weight column must be a positive number")
        weight = weight * np.bincount(y)[y] / np.bincount(y, weight)[y]
    kind = data.codes("label", labels) + 1
    return Examples(preparation.transform(data.frame), y, weight.astype(np.float32), kind)


def _profile(rows: Examples, rng: np.random.Generator) -> Profile:
    if rows.x.dtype == object:  # headers, which have no features
        return Profile._make(np.empty((len(Profile._fields), 0), np.float32))
    benign: Floats = np.sort(rows.x[rows.draw(rng, _PROFILE_ROWS, BENIGN)].T.copy(), axis=1)
    quantiles = [benign[:, int(share * _PROFILE_ROWS)] for share in (0.01, 0.05, 0.5, 0.95, 0.99)]
    return Profile._make(np.array([rows.x.min(axis=0), *quantiles, rows.x.max(axis=0)]))


def _fingerprint(run: object, *examples: Examples) -> str:
    digest = hashlib.sha256(repr(run).encode())
    for rows in examples:
        for column in rows:
            is_headers = column.dtype == object
            digest.update(b"".join(column) if is_headers else np.ascontiguousarray(column).data)
    return digest.hexdigest()
