"""From what the user names to streams of rows, or to a labelled data set."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from qwarden.errors import QwardenError
from qwarden.features.sampling import check_fraction, count_classes, sample_batches
from qwarden.features.splits import is_test_file
from qwarden.files import StrPath
from qwarden.flows.schema import EXTRACTOR
from qwarden.tables import generic
from qwarden.tables.assembly import Annotated, assemble, check_benign, common_extractor
from qwarden.tables.dataset import Dataset
from qwarden.tables.discovery import Stream, discover
from qwarden.tables.names import listed
from qwarden.tables.options import ReadOptions
from qwarden.tables.table import Table

log = logging.getLogger(__name__)

Inputs = StrPath | pl.DataFrame | Sequence[StrPath | pl.DataFrame]


def open_inputs(inputs: Inputs, options: ReadOptions | None = None) -> list[Stream]:
    """Recognise files, folders, frames or `-`. Only their first bytes are read so far."""
    return discover(several(inputs), options or ReadOptions())


def open_labelled(inputs: Inputs, options: ReadOptions, *, open_flows: bool = False) -> Annotated:
    """The streams that make up one data set."""
    rows = Annotated(open_inputs(inputs, options), options)
    rows.streams = _without_ruleless(rows)
    if open_flows:
        rows.streams = with_open_flows(rows.streams)
    if any(not isinstance(one, pl.DataFrame) and Path(one).is_dir() for one in several(inputs)):
        rows.streams = _without_copies(rows.streams)
        _warn_of_test_files(rows.streams)
    common_extractor(rows.streams)
    return rows


def with_open_flows(streams: Sequence[Stream]) -> Sequence[Stream]:
    """The same streams, with each capture's flows as a scan sees them."""
    if all(isinstance(stream, Table) for stream in streams):
        return streams
    from qwarden.pipeline.open_flows import AtCheckpoints  # loads Numba

    log.info("a scan judges flows while they are open too, so each flow gives several rows")
    return [s if isinstance(s, Table) else AtCheckpoints(s.inputs, s.settings) for s in streams]


def load_dataset(
    inputs: Inputs,
    options: ReadOptions | None = None,
    *,
    fraction: float = 1.0,
    seed: int = 0,
    open_flows: bool = False,
) -> Dataset:
    """Read the labelled rows, or a `fraction` of them that keeps rare attacks whole.

    Sampling reads the inputs twice, and holds only the sample in memory. With `open_flows`, a
    capture's flow also gives a row each time that a scan would judge it while it is open.
    """
    options = options or ReadOptions()
    check_fraction(fraction)
    rows = open_labelled(inputs, options, open_flows=open_flows)
    batches = rows.labelled()
    if fraction < 1:
        if any(source.is_pipe for stream in rows.streams for source in stream.inputs):
            raise QwardenError("sampling reads its input twice, so it needs a file, not a pipe")
        counts = count_classes(batch["label"] for batch in rows.labelled(quietly=True))
        batches = sample_batches(batches, counts, fraction, seed)
    data = assemble(rows.streams, batches)
    check_benign(rows.streams, data, options)
    if data.extractor == generic.NAME and data.left_out:
        log.info(f"not used as features (`qwarden info` says why): {listed(data.left_out)}")
    return data


def several(inputs: Inputs) -> Sequence[StrPath | pl.DataFrame]:
    """One input or many, as a list."""
    if isinstance(inputs, str | os.PathLike | pl.DataFrame):
        return [inputs]
    if not isinstance(inputs, Sequence):  # a pandas frame would pass for a list of file names
        kind = f"{type(inputs).__module__.partition('.')[0]}.{type(inputs).__name__}"
        raise TypeError(f"give a path, a polars.DataFrame or a list of them, not a {kind}")
    return inputs


def paths_among(*things: object) -> list[StrPath]:
    """Of arguments that may be either a file or what it holds."""
    return [thing for thing in things if isinstance(thing, str | os.PathLike)]


def _without_ruleless(rows: Annotated) -> Sequence[Stream]:
    """There is no need to read a file that no rule speaks of."""
    if rows.rules is None:
        return rows.streams
    rules = rows.rules
    ruled = [s for s in rows.streams if rules.for_files(source.path for source in s.inputs)]
    ruleless = listed(stream.name for stream in rows.streams if stream not in ruled)
    if not ruled:
        raise QwardenError(f"{rules.name}: no rule is for {ruleless}; `file` is relative to it")
    if ruleless:
        log.warning(f"{rules.name} has no rule for these, which are left out: {ruleless}")
    return ruled


def _without_copies(streams: Sequence[Stream]) -> Sequence[Stream]:
    """A download can hold the same rows again, as a subset or in another format."""
    names = {stream.name for stream in streams}
    copies = [
        stream
        for stream in streams
        if isinstance(stream, Table)
        if any(re.sub(*copy, stream.name) in names - {stream.name} for copy in stream.schema.copies)
    ]
    if copies:
        log.info(f"passed over, as other files hold their rows: {listed(c.name for c in copies)}")
    return [stream for stream in streams if stream not in copies]


def _warn_of_test_files(streams: Sequence[Stream]) -> None:
    tables = [stream.name for stream in streams if stream.extractor != EXTRACTOR]
    if 0 < len(tests := [name for name in tables if is_test_file(name)]) < len(tables):
        log.warning(
            f"training and test files are being read together; for testing: {listed(tests)}"
        )
