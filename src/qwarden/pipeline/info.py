"""What an input holds, or what a model is."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from qwarden.features.selection import lone_accuracy
from qwarden.files import STDIN, StrPath
from qwarden.pipeline.inputs import Inputs, open_inputs
from qwarden.tables.assembly import Annotated, assemble, features_in
from qwarden.tables.dataset import ANNOTATIONS, BENIGN, Dataset, row_keys
from qwarden.tables.discovery import Stream
from qwarden.tables.names import listed
from qwarden.tables.options import ReadOptions
from qwarden.tables.table import Table

if TYPE_CHECKING:
    from qwarden.detectors.model import Model

log = logging.getLogger(__name__)

NEARLY = 0.95  # the balanced accuracy at which one column nearly gives the label
_ROWS_PER_CLASS = 10_000
_HELD_ROWS = 500_000
_MOST_CLASSES = 100  # past it, the label is no class, and only benign against attack is tried


@dataclass(frozen=True)
class ClassInfo:
    label: str
    family: str
    rows: int
    spellings: dict[str, int]  # the labels in the files that became this one


@dataclass(frozen=True)
class Giveaway:
    column: str
    accuracy: float  # balanced, from this column alone, on rows held out
    is_feature: bool


@dataclass(frozen=True)
class InputInfo:
    """The inputs that share an extractor, and so could be one data set."""

    formats: dict[str, int]  # files of each
    extractor: str
    rows: int
    unlabelled: int
    classes: list[ClassInfo]
    duplicates: int  # rows with the features of an earlier row
    conflicts: int  # distinct rows that occur with more than one label
    features: list[str]
    left_out: dict[str, str]  # column: why
    skipped: dict[str, int]  # lines or packets, by reason
    giveaways: list[Giveaway]


def describe_inputs(inputs: Inputs, options: ReadOptions | None = None) -> list[InputInfo]:
    """Read the inputs once, holding 16 bytes a row and a sample of each class."""
    options = options or ReadOptions()
    by_extractor = defaultdict(list)
    for stream in open_inputs(inputs, options):
        by_extractor[stream.extractor].append(stream)
    return [_describe(streams, options) for streams in by_extractor.values()]


def is_model(path: StrPath) -> bool:
    """A safetensors file starts with the length of its JSON header, in eight bytes."""
    if not Path(path).exists() and str(path) != STDIN:
        from qwarden.pipeline.bundled import names_bundled

        return names_bundled(path)
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def describe_model(model: "Model | StrPath | None" = None) -> dict[str, Any]:
    """How a model was trained; for an `unsupervised` one, also its principal `components`."""
    from qwarden.detectors.adapted import Adapted
    from qwarden.detectors.unsupervised import Unsupervised
    from qwarden.pipeline.bundled import load_model

    model = load_model(model)
    detector = model.detector.original if isinstance(model.detector, Adapted) else model.detector
    if not isinstance(detector, Unsupervised):
        return model.summary()
    components = detector.components(model.preparation.origins)
    return model.summary() | {"components": [one._asdict() for one in components]}


class _Tally:
    """What is kept of the rows as they pass."""

    def __init__(self) -> None:
        self.classes: Counter[tuple[str | None, str | None]] = Counter()
        self.keys: list[pl.DataFrame] = []
        self.extremes: list[pl.DataFrame] = []
        self._sample: list[pl.DataFrame] = []
        self._random = np.random.default_rng(0)

    def add(self, batch: pl.DataFrame, features: Sequence[str]) -> None:
        counts = batch.group_by("label", "family").len()
        self.classes.update({(label, family): n for label, family, n in counts.iter_rows()})
        self.keys.append(batch.select(pl.col("label").hash(), key=row_keys(batch, features)))
        self.extremes += [batch[list(features)].min(), batch[list(features)].max()]
        self._sample.append(batch.with_columns(pl.Series("#lot", self._random.random(len(batch)))))
        if sum(map(len, self._sample[1:])) > _HELD_ROWS:
            self._sample = [self._thinned()]

    def sample(self) -> list[pl.DataFrame]:
        return [self._thinned().drop("#lot")] if self._sample else []

    def _thinned(self) -> pl.DataFrame:
        rows = pl.concat(self._sample, how="diagonal_relaxed")
        return rows.filter(pl.col("#lot").rank("ordinal").over("label") <= _ROWS_PER_CLASS)


def _describe(streams: Sequence[Stream], options: ReadOptions) -> InputInfo:
    tally = _Tally()
    for stream, batch in Annotated(streams, options).batches():
        tally.add(batch, features_in(stream, batch))
    sample = assemble(streams, tally.sample(), tally.extremes)
    extremes = pl.concat(tally.extremes, how="diagonal_relaxed")
    constant = [name for name in sample.features if extremes[name].n_unique() == 1]
    distinct = pl.concat(tally.keys).group_by("key").agg(pl.min("label") != pl.max("label"))
    rows = tally.classes.total()

    formats: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    for stream in streams:
        name = stream.format if isinstance(stream, Table) else "capture"
        formats[name] += len(stream.inputs) or 1  # a frame has no file
        skipped.update(stream.counts.skipped)
    return InputInfo(
        formats=dict(formats),
        extractor=sample.extractor,
        rows=rows,
        unlabelled=tally.classes[None, None],
        classes=_classes(tally, [] if options.labels else streams, options),
        duplicates=rows - distinct.height,
        conflicts=int(distinct["label"].sum()),
        features=[name for name in sample.features if name not in constant],
        left_out={**sample.left_out, **dict.fromkeys(constant, "constant")},
        skipped=dict(+skipped),
        giveaways=_giveaways(sample.with_frame(sample.frame.drop_nulls("label"))),
    )


def _classes(tally: _Tally, streams: Sequence[Stream], options: ReadOptions) -> list[ClassInfo]:
    spellings: dict[str | None, Counter[str]] = defaultdict(Counter)
    for table in (stream for stream in streams if isinstance(stream, Table)):
        for written, rows in table.counts.labels.items():
            spellings[table.schema.label_of(written, options.benign)][written] += rows
    classes = [
        ClassInfo(label, family or label, rows, dict(spellings[label].most_common()))
        for (label, family), rows in tally.classes.items()
        if label is not None
    ]
    return sorted(classes, key=lambda one: (one.label != BENIGN, -one.rows, one.label))


def _giveaways(sample: Dataset) -> list[Giveaway]:
    targets = [sample.codes("binary")]
    if 2 < len(sample.classes("label")) <= _MOST_CLASSES:
        targets.append(sample.codes("label"))
    found = []
    for column in sample.frame.drop(ANNOTATIONS):
        accuracy = max(lone_accuracy(column, labels) for labels in targets)
        if accuracy >= NEARLY:
            found.append(Giveaway(column.name, round(accuracy, 4), column.name in sample.features))
    found.sort(key=lambda one: -one.accuracy)
    if features := [f"{one.column} ({one.accuracy:.1%})" for one in found if one.is_feature]:
        log.warning(f"one column alone nearly gives the label, and may leak it: {listed(features)}")
    return found
