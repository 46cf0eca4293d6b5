"""From inputs to verdicts and incidents."""

from collections.abc import Iterator, Sequence

import polars as pl

from qwarden.detectors.contract import BENIGN
from qwarden.detectors.model import Model
from qwarden.files import StrPath
from qwarden.flows import schema
from qwarden.flows.stream import CaptureFlows
from qwarden.incidents.eve import append_alerts
from qwarden.incidents.overview import Overview
from qwarden.incidents.result import Scan
from qwarden.pipeline.bundled import load_model
from qwarden.pipeline.inputs import Inputs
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
) -> Scan:
    """Judge every flow, group the hostile ones into incidents, and write the outputs named.

    Damage to an input raises `DamagedInputError` once all else is done; its `result` is the scan.
    """
    if verdicts is not None:
        sink_for(verdicts)
    reading = Reading(inputs, options)
    reading.protect([verdicts, eve, report], allow, None if isinstance(model, Model) else model)
    model = load_model(model)
    scanner = Scanner(model, allow, home_net)
    for stream in reading.streams:
        model.check_extractor(stream.extractor, stream.name)
    overviews = {stream: Overview(stream.name) for stream in reading.streams if report is not None}

    def read(stream: Stream) -> Iterator[pl.DataFrame]:
        columns = _wanted_columns(stream, identity=verdicts is not None, overview=bool(overviews))
        for judged in scanner.run(stream, columns):
            if overviews:
                overviews[stream].add(judged.finished, judged.judgement.verdict != BENIGN)
            yield (_verdict_rows(judged, stream, reading, model) if verdicts else pl.DataFrame())

    batches = reading.through("Scanning", read)
    if verdicts is not None:
        write_batches(verdicts, filter(len, batches))
    for _ in batches:
        pass

    result = scanner.result([stream.name for stream in reading.streams], reading.totals)
    if eve is not None:
        append_alerts(eve, result.incidents)
    if report is not None and result.flows:
        from qwarden.reports.scan import write_scan_report

        write_scan_report(report, result, list(overviews.values()))
    return reading.conclude(result)


def _wanted_columns(stream: Stream, *, identity: bool, overview: bool) -> list[str]:
    hosts = () if isinstance(stream, CaptureFlows) else ("src_ip", "dst_ip")
    names = [*(_IDENTITY if identity else ()), *((*Overview.COLUMNS, *hosts) if overview else ())]
    return list(dict.fromkeys(names))


def _verdict_rows(judged: Judged, stream: Stream, reading: Reading, model: Model) -> pl.DataFrame:
    """The flow's identity, where it has one, and its verdict. Several inputs share all columns."""
    flows, named = judged.finished, model.named(judged.judgement)
    if not reading.streams[1:]:
        return pl.DataFrame([*(flows[name] for name in _IDENTITY if name in flows), *named])
    has_logs = not all(isinstance(one, CaptureFlows) for one in reading.streams)
    identity = (
        pl.lit(flows.get_column(name, default=None)).cast(kind).alias(name)
        for name, kind in (_IDENTITY if has_logs else schema.IDENTITY).items()
    )
    return named.select(pl.lit(stream.name).alias("file"), *identity, pl.all())
