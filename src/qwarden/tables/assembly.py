"""From streams of rows to one labelled data set."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby

import polars as pl

from qwarden.errors import QwardenError
from qwarden.flows import schema as flows
from qwarden.progress import progress
from qwarden.tables import generic
from qwarden.tables.dataset import ANNOTATIONS, BENIGN, Dataset
from qwarden.tables.discovery import Stream
from qwarden.tables.logs.flow_file import FLOW_FILE
from qwarden.tables.names import listed, plain
from qwarden.tables.options import ReadOptions
from qwarden.tables.schema import IDENTITY
from qwarden.tables.stored import StoredTable
from qwarden.tables.table import Table

log = logging.getLogger(__name__)

_SMALL_BATCH_ROWS = 10_000
_NOT_IN_ALL = "some of the files lack it"
_TWO_VALUED = {"0", "false", "no"}


class Annotated:
    """The rows of several streams, each with `label`, `family`, `file` and `source`."""

    def __init__(self, streams: Sequence[Stream], options: ReadOptions) -> None:
        self.streams, self.options, self.rules = streams, options, None
        if options.labels is not None:
            from qwarden.tables.rules import LabelRules  # loads Numba

            self.rules = LabelRules(options.labels, options.benign)

    def batches(self) -> Iterator[tuple[Stream, pl.DataFrame]]:
        """Every row, labelled or not."""
        sizes = {id(one): sum(source.size or 0 for source in one.inputs) for one in self.streams}
        before = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
        with progress("Reading", sum(sizes.values()) or None) as report:
            for stream, batch in _batches(self.streams):
                yield stream, self._annotate(stream, batch)
                report(before[id(stream)] + sum(source.position for source in stream.inputs))

    def labelled(self, *, quietly: bool = False) -> Iterator[pl.DataFrame]:
        """The rows that have a label. The others are counted."""
        kept = unlabelled = 0
        for _, batch in self.batches():
            unlabelled += batch["label"].null_count()
            if batch["label"].null_count() < batch.height:
                kept += batch["label"].count()
                yield batch.drop_nulls("label") if batch["label"].has_nulls() else batch
        if not kept:
            raise QwardenError(f"{self.streams[0].name}: {self._why_no_labels()}")
        if unlabelled and not quietly:
            report = log.info if self.rules else log.warning
            report(f"{unlabelled:,} rows have no label and are left out; {kept:,} remain")

    def _annotate(self, stream: Stream, batch: pl.DataFrame) -> pl.DataFrame:
        if self.rules and "file" in batch:
            files = batch.partition_by("file")
            batch = pl.concat(self.rules.label(rows, [rows["file"][0]]) for rows in files)
        elif self.rules:
            batch = self.rules.label(batch, [source.path for source in stream.inputs])
        given = {n: pl.col(n) if n in batch else pl.lit(None, pl.String) for n in ANNOTATIONS}
        file = given["file"].fill_null(stream.name)
        return batch.with_columns(
            **given | {"file": file, "source": given["source"].fill_null(file)}
        )

    def _why_no_labels(self) -> str:
        if self.rules:
            return f"no rule in {self.rules.name} matches any flow"
        if self.streams[0].extractor == flows.EXTRACTOR:
            return "its flows have no labels; give label rules with --labels RULES.csv"
        return "its rows have no labels; name their column with --label COLUMN"


def _batches(streams: Sequence[Stream]) -> Iterator[tuple[Stream, pl.DataFrame]]:
    for are_tables, run in groupby(streams, lambda stream: isinstance(stream, Table)):
        if are_tables:
            yield from ((table, batch) for table in run for batch in table.batches())
        else:
            from qwarden.tables.captures import frames_of  # loads Numba

            yield from frames_of(stream for stream in run if not isinstance(stream, Table))


def common_extractor(streams: Sequence[Stream]) -> str:
    first = streams[0]
    for other in streams:
        if other.extractor != first.extractor:
            raise QwardenError(
                f"{other.name}: its features ({other.extractor}) are not those of {first.name} "
                f"({first.extractor}), so the two cannot be one data set"
            )
    return first.extractor


def features_in(stream: Stream, frame: pl.DataFrame) -> list[str]:
    """The columns of a stream's rows that its schema allows a detector to learn from."""
    schema = stream.schema if isinstance(stream, StoredTable) else FLOW_FILE
    return [name for name in frame.columns if schema.is_feature(name) and name not in ANNOTATIONS]


def assemble(
    streams: Sequence[Stream], batches: Iterable[pl.DataFrame], shapes: Sequence[pl.DataFrame] = ()
) -> Dataset:
    """The features are the columns that every batch has, and that no file's schema leaves out.

    If the batches have been joined already, `shapes` are frames with the columns that each had.
    """
    frames = list(batches)
    if not frames:
        raise QwardenError(f"{streams[0].name}: it holds no flows")
    shared = set.intersection(*(set(frame.columns) for frame in shapes or frames))
    frame = pl.concat(frames, how="diagonal_relaxed")
    if frame.height < len(frames) * _SMALL_BATCH_ROWS:
        frame = frame.rechunk()
    tables = [stream for stream in streams if isinstance(stream, Table)]
    extractor = common_extractor(streams)
    left_out = {name: why for table in tables for name, why in table.left_out.items()}
    if extractor == flows.EXTRACTOR:
        left_out |= {name: IDENTITY for name in (*FLOW_FILE.identity, "flow_id") if name in frame}

    allowed = {name for stream in streams for name in features_in(stream, frame)}
    usable = [name for name in frame.columns if name in allowed and name not in left_out]
    if lacking := [name for name in usable if name not in shared]:
        left_out |= dict.fromkeys(lacking, _NOT_IN_ALL)
        if extractor != flows.EXTRACTOR:
            log.warning(f"left out, because {_NOT_IN_ALL}: {listed(lacking)}")
    features = tuple(sorted(name for name in usable if name in shared))
    if not features:
        raise QwardenError(f"{streams[0].name}: no column is left to learn from")
    if extractor == generic.NAME:
        frame = frame.with_columns(_as_numbers_if_all_are(frame[name]) for name in features)
    categorical = tuple(n for n in features if n == "protocol" or not _is_amount(frame.schema[n]))
    formats = Counter(table.format for table in tables) or Counter(["capture"])
    left_out = {name: why for name, why in left_out.items() if name not in ANNOTATIONS}
    return Dataset(frame, features, categorical, extractor, formats.most_common(1)[0][0], left_out)


def _is_amount(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype == pl.Boolean


def _as_numbers_if_all_are(column: pl.Series) -> pl.Series:
    """A column that was blank in the first rows was read as text, for want of evidence."""
    if column.dtype != pl.String:
        return column
    numbers = column.cast(pl.Float32, strict=False)
    return numbers if numbers.null_count() == column.null_count() else column


def check_benign(streams: Sequence[Stream], data: Dataset, options: ReadOptions) -> None:
    """Refuse to guess which label of a user's own table means harmless."""
    tables = [s for s in streams if isinstance(s, StoredTable) and s.format == generic.NAME]
    if not tables or options.labels is not None:
        return
    spellings = sorted({plain(label) for table in tables for label in table.counts.labels})
    has_benign = (data.frame["label"] == BENIGN).any()
    column, values = tables[0].label_column or "", listed(spellings)
    if options.benign is not None:
        if not has_benign:
            log.warning(
                f"{tables[0].name}: no row's label is {options.benign!r}; there are {values}"
            )
        return
    # 0 is benign beside 1, unless the column says "is normal". Among many codes, it may not be.
    is_inverted = bool(re.search(r"benign|(?<!ab)normal|legit|clean", column))
    is_one_of_many = len(spellings) > 2 and all(s.lstrip("-").isdecimal() for s in spellings)
    is_minus_one = "-1" in spellings
    is_coded = not _TWO_VALUED.isdisjoint(spellings)
    if not has_benign or (is_coded and (is_inverted or is_one_of_many or is_minus_one)):
        raise QwardenError(
            f"{tables[0].name}: which value of {column!r} is benign is not evident ({values}); "
            "name it with --benign VALUE"
        )
