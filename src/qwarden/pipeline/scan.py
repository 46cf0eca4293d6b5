"""From inputs to verdicts and incidents."""

import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from qwarden.detectors.contract import BENIGN
from qwarden.detectors.model import Model
from qwarden.files import StrPath
from qwarden.flows import schema
from qwarden.flows.stream import CaptureFlows
from qwarden.incidents.allow import AllowList
from qwarden.incidents.case import Case
from qwarden.incidents.describe import describe
from qwarden.incidents.eve import append_alerts
from qwarden.incidents.grouping import Grouper, with_roles
from qwarden.incidents.incident import HomeNet, Incident, ranked
from qwarden.incidents.overview import Overview
from qwarden.incidents.reasons import Explainer, Familiarity
from qwarden.incidents.result import Scan
from qwarden.pipeline.bundled import load_model
from qwarden.pipeline.inputs import Inputs
from qwarden.pipeline.judging import Judged, judge_stream
from qwarden.pipeline.reading import Reading
from qwarden.tables.discovery import Stream
from qwarden.tables.names import listed
from qwarden.tables.options import ReadOptions
from qwarden.tables.write import sink_for, write_batches

log = logging.getLogger(__name__)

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
    scanner = Scanner(load_model(model), allow, home_net)
    for stream in reading.streams:
        scanner.model.check_extractor(stream.extractor, stream.name)
    overviews = {stream: Overview(stream.name) for stream in reading.streams if report is not None}

    def read(stream: Stream) -> Iterator[pl.DataFrame]:
        columns = _wanted_columns(stream, identity=verdicts is not None, overview=bool(overviews))
        for judged in scanner.judge(stream, columns):
            if overviews:
                overviews[stream].add(judged.finished, judged.judgement.verdict != BENIGN)
            yield (
                _verdict_rows(judged, stream, reading, scanner.model)
                if verdicts
                else pl.DataFrame()
            )

    batches = reading.through("Scanning", read)
    if verdicts is not None:
        write_batches(verdicts, filter(len, batches))
    for _ in batches:
        pass

    result = scanner.result(reading)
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
        pl.lit(flows[name] if name in flows else None).cast(kind).alias(name)
        for name, kind in (_IDENTITY if has_logs else schema.IDENTITY).items()
    )
    return named.select(pl.lit(stream.name).alias("file"), *identity, pl.all())


class Scanner:
    """Carries streams through the model, the allow-list and grouping, and keeps what comes out."""

    def __init__(self, model: Model, allow: StrPath | None, home_net: Sequence[str]) -> None:
        self.model = model
        self.incidents: list[Incident] = []
        self._allow, self._home = AllowList(allow, model.verdicts[1:]), HomeNet(home_net)
        self._explainer, self._familiarity = Explainer(model), Familiarity(model)
        self._verdicts = np.zeros(len(model.verdicts), np.int64)
        self._closed_early = 0

    def judge(
        self, stream: Stream, columns: Sequence[str], grouper: Grouper | None = None
    ) -> Iterator[Judged]:
        grouper = grouper or Grouper()
        try:
            for judged in judge_stream(stream, self.model, columns, self._familiarity):
                names = len(self._verdicts)
                self._verdicts += np.bincount(judged.judgement.verdict % names, minlength=names)
                if len(judged.looks):
                    looks = judged.looks.with_columns(self._allow.covering(judged.looks))
                    self._keep(grouper.add(with_roles(looks)), stream)
                yield judged
        finally:
            self._keep(grouper.finish(), stream)
            self._closed_early += grouper.closed_early

    def _keep(self, cases: Iterable[Case], stream: Stream) -> None:
        shown = (case for case in cases if not self._allow.hides(case))
        self.incidents += [
            describe(case, self._explainer, self._home, stream.name) for case in shown
        ]

    def result(self, reading: Reading) -> Scan:
        warnings = []
        if strange := self._familiarity.strange_features():
            warnings.append(
                f"most of this traffic is unlike what the model was trained on, in {listed(strange)}; "
                "trust its verdicts less, or train on traffic like this"
            )
            log.warning(warnings[-1])
        counts = zip(self.model.verdicts, self._verdicts.tolist(), strict=True)
        return Scan(
            inputs=[stream.name for stream in reading.streams],
            verdicts={name: count for name, count in counts if count},
            incidents=ranked(self.incidents),
            hidden=self._allow.hidden(),
            warnings=warnings,
            incidents_closed_early=self._closed_early,
            **vars(reading.totals),
        )
