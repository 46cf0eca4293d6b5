"""Captures and logs to the flow table."""

from collections.abc import Iterator
from itertools import chain

import polars as pl

from qwarden.errors import QwardenError
from qwarden.files import StrPath
from qwarden.flows import schema
from qwarden.flows.columns import to_frame
from qwarden.flows.stream import CaptureFlows
from qwarden.flows.tracker import new_rows
from qwarden.pipeline.inputs import Inputs
from qwarden.pipeline.reading import Reading, Totals
from qwarden.tables.discovery import Stream
from qwarden.tables.options import ReadOptions
from qwarden.tables.rules import LabelRules
from qwarden.tables.table import Table
from qwarden.tables.write import sink_for, write_batches

_LABELS = dict.fromkeys(("label", "family", "source"), pl.String())


def read_flows(inputs: Inputs, *, options: ReadOptions | None = None) -> pl.DataFrame:
    """The whole flow table in memory. Flows come in the order in which they were finished."""
    reading = Reading(inputs, options)
    batches = list(_batches(reading, options))
    return reading.conclude(pl.concat(batches) if batches else pl.DataFrame())


def write_flows(inputs: Inputs, output: StrPath, *, options: ReadOptions | None = None) -> Totals:
    """Stream the flow table into a .parquet, .csv or .jsonl file."""
    sink_for(output)
    reading = Reading(inputs, options)
    reading.protect([output], options.labels if options else None)
    write_batches(output, _batches(reading, options))
    return reading.conclude(reading.totals)


def _batches(reading: Reading, options: ReadOptions | None) -> Iterator[pl.DataFrame]:
    extractors = {stream.extractor: stream.name for stream in reading.streams}
    if len(extractors) > 1:
        kinds = " and ".join(f"{name} ({extractor})" for extractor, name in extractors.items())
        raise QwardenError(f"one table cannot hold the columns of both {kinds}")
    rules = LabelRules(options.labels, options.benign) if options and options.labels else None

    has_several = len(reading.streams) > 1

    def read(stream: Stream) -> Iterator[pl.DataFrame]:
        for batch in stream.batches():
            if rules:
                batch = rules.label(batch, [source.path for source in stream.inputs])
            if has_several and "file" not in batch:
                batch = batch.with_columns(file=pl.lit(stream.name))
            yield batch

    batches = reading.through("Reading flows", read)
    is_mixed = has_several and not all(isinstance(s, CaptureFlows) for s in reading.streams)
    return _with_same_columns(batches, reading.streams) if is_mixed else batches


def _with_same_columns(
    batches: Iterator[pl.DataFrame], streams: list[Stream]
) -> Iterator[pl.DataFrame]:
    """A file's columns are fixed by its first rows, so those must allow for all that may follow."""
    if (first := next(batches, None)) is None:
        return
    columns = dict(first.schema)
    if streams[0].extractor == schema.EXTRACTOR:
        has_packets = any(isinstance(stream, CaptureFlows) for stream in streams)
        known = to_frame(new_rows(0)).schema if has_packets else schema.OPTIONAL
        columns |= {**known, "uid": pl.String(), "flow_id": pl.String(), **_LABELS}
        if any(isinstance(stream, Table) and stream.schema.one_way for stream in streams):
            columns[schema.IS_REPEAT] = pl.Boolean()
    blank = pl.DataFrame(schema=columns)
    for batch in chain([first], batches):
        if added := set(batch.columns) - columns.keys():
            raise QwardenError(f"the inputs differ in their columns: {', '.join(sorted(added))}")
        yield pl.concat([blank, batch], how="diagonal_relaxed").cast(blank.schema)
