"""A stream of flows through a model: each flow's verdict, and the looks that found it hostile."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import NamedTuple

import numpy as np
import polars as pl

from qwarden.capture.packets import SECOND_NS
from qwarden.detectors.contract import BENIGN, Judgement
from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.features import portable
from qwarden.flows import schema
from qwarden.flows.stream import CaptureFlows, Shown
from qwarden.incidents.describe import SAMPLE_COLUMNS
from qwarden.incidents.looks import INPUTS, LOOK, as_flows, with_amounts
from qwarden.jit import kernel
from qwarden.tables.discovery import Stream
from qwarden.tables.table import Table
from qwarden.threads import ahead

_WRONG_CLOCK_NS = 7200 * SECOND_NS
_PORTS = ("src_port", "dst_port", "protocol")
_SHOWN_OF_A_FLOW = ("start", "end", "src_ip", "dst_ip", "dns_name", "seen_ns", *_PORTS)
_FOR_GROUPING = (*schema.CORE, "dst_ports", "pair_ports", "dst_fan_in", "src_fan_out")

# What is kept of an open flow between looks; `kind` is its first hostile verdict.
_KEPT = np.dtype(
    [
        ("score", "f4"),
        ("verdict", "i2"),
        ("nearest", "i2"),
        ("kind", "i2"),
        ("is_open", "?"),
        ("packets", "u4"),
        ("bytes", "i8"),
    ],
    align=True,
)
_LOOK = np.dtype(
    [
        *((name, "i4") for name in ("kind", "vote")),
        ("score", "f4"),
        *((name, "i8") for name in ("flows", "packets", "bytes")),
    ],
    align=True,
)


Observer = Callable[[np.ndarray, np.ndarray], None]  # of prepared rows, and which are benign


_NO_JUDGEMENT = Judgement(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))


class Judged(NamedTuple):
    finished: pl.DataFrame  # the columns that were asked for
    judgement: Judgement  # of the finished flows: the most hostile that each had
    looks: pl.DataFrame  # at flows that are flagged, with the columns of `LOOK`
    clock_ns: int  # how far time has come


@dataclass
class Judge:
    """A model, which may be replaced in mid-stream, and observers of the rows that it judges."""

    model: Model
    observers: list[Observer] = field(default_factory=list)

    def __call__(self, flows: pl.DataFrame) -> Judgement:
        return self.of_prepared(self.model.prepare(flows))

    def of_prepared(self, x: np.ndarray) -> Judgement:
        judgement = self.model.judge_matrix(x)
        for observe in self.observers:
            observe(x, judgement.verdict == BENIGN)
        return judgement

    @property
    def columns(self) -> tuple[str, ...]:
        """All that the model reads, if a stream has them."""
        preparation = self.model.preparation
        optional = portable.OPTIONAL if "portable" in preparation.derivations else ()
        return (*preparation.inputs, *optional)


def judge_stream(stream: Stream, judge: Judge, columns: Sequence[str] = ()) -> Iterator[Judged]:
    """`columns` are wanted of each finished flow, so far as the stream has them."""
    if isinstance(stream, CaptureFlows):
        if judge.model.detector.reads_packets:
            from qwarden.images.tap import add_headers

            add_headers(stream)
        return _CaptureJudge(stream, judge, columns).run()
    return _judge_table(stream, judge, columns)


def _judge_table(table: Table, judge: Judge, columns: Sequence[str]) -> Iterator[Judged]:
    rows, clock_ns = 0, 0
    holds_flows = table.extractor == schema.EXTRACTOR
    features = judge.columns if holds_flows else (INPUTS,)
    evidence = {*features, *SAMPLE_COLUMNS, *_FOR_GROUPING, "seen_ns", schema.IS_REPEAT}
    for batch in table.batches():
        if batch.is_empty():  # a live log is quiet, so the second that it had reached is over
            yield Judged(batch, _NO_JUDGEMENT, batch, clock_ns + SECOND_NS)
            continue
        try:
            judgement = judge(batch)
        except QwardenError as error:
            raise QwardenError(f"{table.name}: {error}") from None
        seen_ns = _seen_ns(batch, clock_ns, holds_flows)
        if not holds_flows:
            inputs = batch.select(judge.model.preparation.inputs).to_struct(INPUTS)
            batch = batch.with_columns(inputs)
        batch = batch.with_columns(
            seen_ns=seen_ns, row=pl.int_range(rows + 1, rows + len(batch) + 1)
        )
        rows, clock_ns = rows + len(batch), batch["seen_ns"][-1]

        flagged = np.flatnonzero(judgement.verdict != BENIGN)
        looks = batch.select(name for name in batch.columns if name in evidence)[flagged]
        kind = pl.Series(judge.model.verdicts)[judgement.verdict[flagged]]
        looks = with_amounts(looks if holds_flows else as_flows(looks)).with_columns(
            kind=kind, vote=kind, score=judgement.score[flagged]
        )
        finished = batch.select(name for name in columns if name in batch)
        yield Judged(finished, judgement, looks.cast(LOOK, strict=False), clock_ns)


def _seen_ns(batch: pl.DataFrame, clock_ns: int, is_log: bool) -> pl.Expr:
    """A log's row is complete when its flow ends. Time stands still for one that is out of order.

    A time far later than the log's latest rows was a wrong clock's, and would stop ours for good.
    """
    time = next((pl.col(name) for name in ("end", "start") if name in batch), pl.lit(None))
    ns = time.cast(schema.TIME).dt.epoch("ns").fill_null(0)
    if is_log:
        horizon_ns = batch.select(ns.tail(2).max()).item() + _WRONG_CLOCK_NS
        ns = pl.when(ns <= horizon_ns).then(ns).otherwise(0)
        clock_ns = clock_ns if clock_ns <= horizon_ns else 0
    return ns.clip(clock_ns).cum_max()


class _CaptureJudge:
    """Judges a flow at each checkpoint that brings new packets."""

    def __init__(self, capture: CaptureFlows, judge: Judge, columns: Sequence[str]) -> None:
        self._capture, self._judge = capture, judge
        self._columns = [name for name in columns if name not in ("uid", "flow_id", "row")]
        self._features = list(dict.fromkeys([*judge.columns, *_FOR_GROUPING]))
        self._by_slot = np.zeros(capture.capacity + 1, _KEPT)

    def run(self) -> Iterator[Judged]:
        """Tracking, preparing and judging each have a thread, so that two cores stay busy."""
        prepared = map(self._prepared, self._capture.shown(checkpoints=True))
        return starmap(self._judged, ahead(prepared, depth=1))

    def _prepared(self, shown: Shown) -> tuple[Shown, np.ndarray, pl.DataFrame, np.ndarray]:
        """The flows that have new packets: their places, their columns and their matrix."""
        fresh = np.flatnonzero(shown.rows.flows["is_fresh"])
        if not len(shown.rows.marks):
            return shown, fresh, pl.DataFrame(), np.empty(0)
        features = shown.frame(self._features, fresh)
        return shown, fresh, features, self._judge.model.prepare(features)

    def _judged(
        self, shown: Shown, fresh: np.ndarray, features: pl.DataFrame, x: np.ndarray
    ) -> Judged:
        rows, marks = shown.rows, shown.rows.marks
        if not len(marks):
            return Judged(pl.DataFrame(), _NO_JUDGEMENT, pl.DataFrame(), shown.clock_ns)
        judgement = self._judge.of_prepared(x)
        kept, looks = np.empty(len(marks), _KEPT), np.empty(len(fresh), _LOOK)
        _keep_most_hostile(rows.flows, marks, judgement, self._by_slot, kept, looks)

        final = np.flatnonzero(marks["is_final"])
        finished = shown.frame(self._columns, final) if self._columns else pl.DataFrame()
        best = Judgement(*(kept[name][final] for name in Judgement._fields))
        flagged = np.flatnonzero(looks["kind"] != BENIGN)
        if not len(flagged):
            return Judged(finished, best, pl.DataFrame(), shown.clock_ns)
        names, looks = pl.Series([None, *self._judge.model.verdicts[1:]]), looks[flagged]
        evidence = shown.frame(
            [name for name in _SHOWN_OF_A_FLOW if name not in features], fresh[flagged]
        )
        evidence = evidence.with_columns(
            *features[flagged],
            *(names[looks[name].copy()].alias(name) for name in ("kind", "vote")),
            *(
                pl.Series(name, looks[name].copy())
                for name in ("score", "flows", "packets", "bytes")
            ),
        )
        return Judged(finished, best, evidence, shown.clock_ns)


@kernel
def _keep_most_hostile(
    flows: np.ndarray,
    marks: np.ndarray,
    judgement: Judgement,
    by_slot: np.ndarray,
    kept: np.ndarray,
    looks: np.ndarray,
) -> None:
    """`judgement` and `looks` have a place for each fresh flow, and `kept` one for every flow."""
    fresh = 0
    for row in range(len(flows)):
        flow, memory = flows[row], by_slot[marks[row].slot]
        if flow.is_fresh:
            look = looks[fresh]
            look.vote, look.score = judgement.verdict[fresh], judgement.score[fresh]
            if not memory.is_open or look.score > memory.score:
                memory.verdict, memory.nearest = look.vote, judgement.nearest[fresh]
                memory.score, memory.is_open = look.score, True
            look.flows = memory.kind == BENIGN
            look.kind = memory.kind = look.vote if look.flows else memory.kind
            if look.kind != BENIGN:
                packets = flow.sides[0].packets + flow.sides[1].packets
                size = np.int64(flow.sides[0].bytes + flow.sides[1].bytes)
                look.packets, look.bytes = packets - np.int64(memory.packets), size - memory.bytes
                memory.packets, memory.bytes = packets, size
            fresh += 1
        kept[row] = memory
        if marks[row].is_final:  # slot 0 is never used, so it stays blank
            by_slot[marks[row].slot] = by_slot[0]
