"""From inputs to verdicts and incidents."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from qwarden.detectors.contract import BENIGN
from qwarden.detectors.model import Model
from qwarden.executors import executor_for
from qwarden.files import StrPath
from qwarden.flows import schema
from qwarden.flows.stream import CaptureFlows
from qwarden.incidents.eve import append_alerts
from qwarden.incidents.overview import Overview
from qwarden.incidents.result import Scan
from qwarden.pipeline.apart import Read, capture_files, read_apart, threads_for
from qwarden.pipeline.bundled import load_model
from qwarden.pipeline.inputs import Inputs, paths_among
from qwarden.pipeline.judging import Judged
from qwarden.pipeline.reading import Reading
from qwarden.pipeline.scanner import Scanner
from qwarden.tables.discovery import Stream
from qwarden.tables.options import ReadOptions
from qwarden.tables.write import sink_for, write_batches

_IDENTITY = {**schema.IDENTITY, "uid": pl.String(), "flow_id": pl.String()}


def scan(
    inputs: Inputs,
    *,
    model: Model | StrPath | None = None,
    verdicts: StrPath | None = None,
    eve: StrPath | None = None,
    report: StrPath | None = None,
    allow: StrPath | None = None,
    home_net: Sequence[str] = (),
    options: ReadOptions | None = None,
    cluster: str | None = None,
    jobs: int | None = None,
) -> Scan:
    """Judge every flow, group the hostile ones into incidents, and write the outputs named.

    Capture files are scanned on the Dask `cluster` if one is named, or else `jobs` at a time.
    Damage to an input raises `DamagedInputError` once all else is done; its `result` is the scan.
    """
    if verdicts is not None:
        sink_for(verdicts)
    reading = Reading(inputs, options)
    reading.protect([verdicts, eve, report], allow, *paths_among(model))
    model = load_model(model)
    scanner = Scanner(model, allow, home_net)
    for stream in reading.streams:
        model.check_extractor(stream.extractor, stream.name)
    overviews = {stream: Overview(stream.name) for stream in reading.streams}
    read: Read = _Reader(verdicts is not None, report is not None, _joint_identity(reading.streams))

    captures = capture_files(reading.streams)
    threads = jobs or threads_for(captures, verdicts is not None)
    with executor_for(cluster, threads) as executor:
        if cluster is not None or threads > 1:
            read = read_apart(read, captures, scanner, executor)
        batches = reading.through("Scanning", lambda one: read(one, scanner, overviews[one]))
        if verdicts is not None:
            write_batches(verdicts, filter(len, batches))
        for _ in batches:  # if no verdicts are written, nothing has been read yet
            pass

    result = scanner.result([stream.name for stream in reading.streams], reading.totals)
    if eve is not None:
        append_alerts(eve, result.incidents)
    if report is not None and result.flows:
        from qwarden.reports.scan import write_scan_report

        write_scan_report(report, result, list(overviews.values()))
    return reading.conclude(result)


def _joint_identity(streams: Sequence[Stream]) -> Mapping[str, pl.DataType] | None:
    """The identity columns that the verdicts of several inputs share; None for one input."""
    if not streams[1:]:
        return None
    return schema.IDENTITY if all(isinstance(one, CaptureFlows) for one in streams) else _IDENTITY


@dataclass(frozen=True)
class _Reader:
    """Takes one stream through a scanner, and gives the rows of verdicts if they are wanted."""

    wants_verdicts: bool
    wants_overview: bool
    joint_identity: Mapping[str, pl.DataType] | None

    def __call__(
        self, stream: Stream, scanner: Scanner, overview: Overview
    ) -> Iterator[pl.DataFrame]:
        for judged in scanner.run(stream, self._columns(stream)):
            if self.wants_overview:
                overview.add(judged.finished, judged.judgement.verdict != BENIGN)
            model = scanner.judge.model
            yield self._rows(judged, stream, model) if self.wants_verdicts else pl.DataFrame()

    def _columns(self, stream: Stream) -> list[str]:
        of_logs = () if isinstance(stream, CaptureFlows) else ("src_ip", "dst_ip", schema.IS_REPEAT)
        identity = _IDENTITY if self.wants_verdicts else ()
        overview = (*Overview.COLUMNS, *of_logs) if self.wants_overview else ()
        return list(dict.fromkeys([*identity, *overview]))

    def _rows(self, judged: Judged, stream: Stream, model: Model) -> pl.DataFrame:
        """The flow's identity, where it has one, and its verdict."""
        flows, named = judged.finished, model.named(judged.judgement)
        if self.joint_identity is None:
            return pl.DataFrame([*(flows[name] for name in _IDENTITY if name in flows), *named])
        identity = (
            pl.lit(flows.get_column(name, default=None)).cast(kind, strict=False).alias(name)
            for name, kind in self.joint_identity.items()
        )
        return named.select(pl.lit(stream.name).alias("file"), *identity, pl.all())
