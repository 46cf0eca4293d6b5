"""What adapting needs to know of a site's traffic, gathered in one pass and in bounded memory."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import polars as pl

from qwarden.detectors.model import Model
from qwarden.files import StrPath
from qwarden.games.normality import sightings
from qwarden.incidents.allow import AllowList
from qwarden.incidents.case import Case
from qwarden.incidents.evidence import Evidence
from qwarden.incidents.grouping import Grouper
from qwarden.incidents.looks import as_read, with_roles
from qwarden.pipeline.judging import Judge, judge_stream
from qwarden.pipeline.unlabelled import Reservoir
from qwarden.tables.discovery import Stream
from qwarden.tables.rules import LabelRules

_IDENTITY = ("start", "end", "src_ip", "src_port", "dst_ip", "dst_port", "protocol")
_FLOWS, _LOOKS, _LABELLED = 50_000, 50_000, 10_000
_FLOWS_OF_AN_INCIDENT = 2000  # a few in a hundred, left unlearnt, are an incident again
_ACCUSATION = {
    "incident": pl.String,
    "stream": pl.Int32,
    "host": pl.String,
    "from_ns": pl.Int64,
    "to_ns": pl.Int64,
}


def survey_columns(model: Model) -> list[str]:
    """What `adapt` reads of a finished flow."""
    return list(dict.fromkeys([*_IDENTITY, *Judge(model).columns]))


@dataclass
class Survey:
    model: Model
    allow: AllowList
    rules: LabelRules | None = None
    seed: int = 0
    incidents: list[Evidence] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._flows = Reservoir(_FLOWS, self.seed)
        self._labelled = Reservoir(_LABELLED, self.seed, [["label"]])
        self._cases: list[tuple[int, Case]] = []
        self._streams = 0

    @property
    def flows_read(self) -> int:
        return self._flows.added + self._labelled.added

    def read(self, stream: Stream) -> Iterator[None]:
        """Scan the stream as `scan` does, so that its incidents have the same ids."""
        self.model.check_extractor(stream.extractor, stream.name)
        self._streams += 1
        looks = Reservoir(_LOOKS, self.seed, [("kind", "attacker"), ("kind", "target")])
        grouper, cases = Grouper(), []
        try:
            for judged in judge_stream(stream, Judge(self.model), survey_columns(self.model)):
                self._add(judged.finished, [source.path for source in stream.inputs])
                if len(judged.looks):
                    rules = self.allow.covering(judged.looks)
                    hostile = with_roles(judged.looks.with_columns(rules))
                    looks.add(hostile.drop_nulls("vote"))
                    cases += grouper.add(hostile)
                cases += grouper.advance(judged.clock_ns)
                yield
        finally:
            cases += grouper.finish()
            sample = looks.rows()
            self.incidents += [Evidence(c.id, c.kind, self._flows_of(c, sample)) for c in cases]
            self._cases += [(self._streams, case) for case in cases]

    def labelled(self) -> pl.DataFrame:
        """A sample of the flows that a rule labels."""
        return self._labelled.rows()

    def flows(self, cleared: Collection[str] = ()) -> pl.DataFrame:
        """A sample of the others. `incident` is one in which the flow's host was involved at the
        time, unless that is among the `cleared`."""
        flows = self._flows.rows()
        if sightings(flows) is None:
            return flows.with_columns(incident=pl.lit(None, pl.String))
        accusations = pl.DataFrame(
            [
                (case.id, stream, case.key.host, case.start_ns, case.end_ns)
                for stream, case in self._cases
                if case.id not in cleared
            ],
            _ACCUSATION,
            orient="row",
        )
        flows = flows.with_row_index("place")
        ends = flows.select("place", "stream", "start", host=pl.concat_list("src_ip", "dst_ip"))
        accused = (
            ends.explode("host")
            .join(accusations, ["stream", "host"])
            .filter(pl.col("start").dt.epoch("ns").is_between("from_ns", "to_ns"))
        )
        first = accused.group_by("place").agg(pl.min("incident"))
        return flows.join(first, "place", "left", maintain_order="left")

    def _add(self, flows: pl.DataFrame, files: list[StrPath]) -> None:
        if self.rules and len(flows):
            flows = self.rules.label(flows, files)
            self._labelled.add(flows.drop_nulls("label"))
            flows = flows.filter(pl.col("label").is_null())
        if len(flows):
            self._flows.add(flows.with_columns(stream=pl.lit(self._streams, pl.Int32)))

    def _flows_of(self, case: Case, looks: pl.DataFrame) -> pl.DataFrame:
        """Its strongest flows, and a fair sample of the rest."""
        role = "target" if case.key.is_on_target else "attacker"
        own = looks.filter(
            pl.col(role).eq_missing(case.key.host), pl.col("kind").is_in([*case.votes])
        )
        if case.start_ns is not None and case.end_ns is not None:
            own = own.filter(pl.col("start").dt.epoch("ns").is_between(case.start_ns, case.end_ns))
        rest = as_read(own.sample(min(len(own), _FLOWS_OF_AN_INCIDENT), seed=self.seed))
        strongest = as_read(pl.DataFrame(case.samples, infer_schema_length=None))
        columns = [name for name in dict.fromkeys(Judge(self.model).columns) if name in rest]
        return (
            pl.concat([strongest, rest], how="diagonal_relaxed")
            .select(columns)
            .cast(rest[columns].schema)
        )
