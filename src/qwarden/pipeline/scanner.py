"""The middle of `scan` and of `watch`: model, allow-list and grouping."""

import copy
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

import numpy as np

from qwarden.detectors.model import Model
from qwarden.files import StrPath
from qwarden.incidents.allow import AllowList
from qwarden.incidents.case import Case
from qwarden.incidents.describe import describe
from qwarden.incidents.grouping import MAX_OPEN, Grouper
from qwarden.incidents.incident import HomeNet, Incident, ranked
from qwarden.incidents.looks import with_roles
from qwarden.incidents.reasons import Explainer
from qwarden.incidents.result import Scan
from qwarden.incidents.shift import Familiarity
from qwarden.pipeline.judging import Judge, Judged, judge_stream
from qwarden.pipeline.reading import Totals
from qwarden.tables.discovery import Stream
from qwarden.tables.names import listed

log = logging.getLogger(__name__)


class Scanner:
    """Judges streams one after another, and keeps the incidents that have ended."""

    def __init__(self, model: Model, allow: StrPath | None, home_net: Sequence[str]) -> None:
        self.incidents: list[Incident] = []
        self.record: Callable[[list[Case]], None] = lambda cases: None  # told of their cases
        self.allow, self.grouper = AllowList(allow, model.verdicts[1:]), Grouper()
        self._home, self._familiarity = HomeNet(home_net), Familiarity(model)
        self.judge = Judge(model, [self._familiarity.observe])
        self._explainer = Explainer(model)
        self._verdicts = np.zeros(len(model.verdicts), np.int64)
        self._closed_early = 0

    def run(self, stream: Stream, columns: Sequence[str]) -> Iterator[Judged]:
        """`columns` are wanted of each finished flow."""
        self.grouper, names = Grouper(), len(self._verdicts)
        try:
            for judged in judge_stream(stream, self.judge, columns):
                verdicts = judged.judgement.verdict % names  # unknown is -1, and the last name
                self._verdicts += np.bincount(verdicts, minlength=names)
                if len(judged.looks):
                    looks = judged.looks.with_columns(self.allow.covering(judged.looks))
                    self._keep(self.grouper.add(with_roles(looks)), stream)
                self._keep(self.grouper.advance(judged.clock_ns), stream)
                yield judged
        finally:
            self._keep(self.grouper.finish(), stream)
            self._closed_early += self.grouper.closed_early

    def copy(self) -> Self:
        """One with counts of its own, and the same model."""
        return copy.deepcopy(self, {id(self.judge.model): self.judge.model})

    def absorb(self, other: Self) -> None:
        """Add what a copy has found since it was unused."""
        self.incidents += other.incidents
        self.allow.absorb(other.allow)
        self._familiarity.absorb(other._familiarity)
        self._verdicts += other._verdicts
        self._closed_early += other._closed_early

    def use(self, model: Model) -> None:
        """Go on with an adapted model, which has the same classes and features."""
        if model is not self.judge.model:
            self.judge.model, self._explainer = model, Explainer(model)

    def describe(self, cases: Sequence[Case], stream: Stream) -> list[Incident]:
        return describe(cases, self._explainer, self._home, stream.name)

    def _keep(self, cases: Iterable[Case], stream: Stream) -> None:
        if shown := [case for case in cases if not self.allow.hides(case)]:
            self.record(shown)
            self.incidents += self.describe(shown, stream)

    def result(self, inputs: list[str], totals: Totals) -> Scan:
        warnings = []
        if strange := self._familiarity.strange_features():
            warnings.append(
                f"most of this traffic is unlike the model's training data, in {listed(strange)}; "
                "trust its verdicts less, or fit it to this network with `qwarden adapt`"
            )
        if self._closed_early:
            warnings.append(
                f"{self._closed_early:,} groups of flagged flows were closed early, because "
                f"{MAX_OPEN:,} were open at once; an attack may be split into several incidents"
            )
        for warning in warnings:
            log.warning(warning)
        counts = zip(self.judge.model.verdicts, self._verdicts.tolist(), strict=True)
        return Scan(
            inputs=inputs,
            verdicts={name: count for name, count in counts if count},
            incidents=ranked(self.incidents),
            hidden=self.allow.hidden(),
            warnings=warnings,
            incidents_closed_early=self._closed_early,
            **vars(totals),
        )
