"""A case: flagged flows that belong together, and may become an incident. Its size is bounded."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from qwarden.incidents.incident import Flow
from qwarden.incidents.kinds import kind_named

SAMPLES = 5
# How many distinct values a case keeps the hashes of. Hosts past that are estimated, within
# about 2%; of the last two, it matters only whether there is more than one.
DISTINCT = {
    "attacker": 4096,
    "target": 4096,
    "target_port": 65536,
    "attacker_port": 2,
    "protocol": 2,
}


class Key(NamedTuple):
    kind: str
    is_on_target: bool  # which end `host` is
    host: str | None
    rules: tuple[int, ...]  # of the allow-list, that cover these flows if the kind suits


class Lead(NamedTuple):
    """The flow that speaks for a case: the most hostile, until the case is raised."""

    score: float
    packets: int
    attacker: str | None
    target: str | None
    target_port: int | None
    order: int  # among the looks


@dataclass(eq=False)
class Case:
    key: Key
    id: str
    lead: Lead
    start_ns: int | None
    end_ns: int | None
    tick: int  # the second in which it last grew
    flows: int = 0
    packets: int = 0
    bytes: int = 0
    votes: Counter[str] = field(default_factory=Counter)  # hostile looks at its flows, by kind
    score_total: float = 0.0
    raised_tick: int | None = None
    part_of: "Case | None" = None
    parts: set[Key] = field(default_factory=set)  # of the cases that it has absorbed
    hashes: dict[str, np.ndarray] = field(default_factory=dict)  # the smallest, of each of DISTINCT
    samples: list[Flow] = field(default_factory=list)  # the most hostile, and latest, first
    lead_flow: Flow = field(default_factory=dict)

    @property
    def kind(self) -> str:
        """What most looks took it for; any name is better than none."""
        return max(self.votes, key=lambda kind: (kind != "unknown", self.votes[kind], kind))

    @property
    def score(self) -> float:
        return self.score_total / self.votes.total()

    @property
    def whole(self) -> "Case":
        return self.part_of or self

    def cover(self, start_ns: int | None, end_ns: int | None) -> None:
        if start_ns is not None and (self.start_ns is None or start_ns < self.start_ns):
            self.start_ns = start_ns
        if end_ns is not None and (self.end_ns is None or end_ns > self.end_ns):
            self.end_ns = end_ns

    def overlaps(self, other: "Case") -> bool:
        if None in (times := (self.start_ns, self.end_ns, other.start_ns, other.end_ns)):
            return False
        start, end, other_start, other_end = cast(tuple[int, ...], times)
        return other_start <= end and start <= other_end

    def consider(self, lead: Lead) -> None:
        if self.raised_tick is None:
            self.lead = max(self.lead, lead, key=lambda one: one[:2])

    def add_details(self, hashes: dict[str, np.ndarray], samples: list[Flow]) -> None:
        for name, more in hashes.items():
            self.hashes[name] = np.union1d(self.hashes.get(name, more), more)[: DISTINCT[name]]
        best: dict[object, Flow] = {}
        for flow in sorted(self.samples + samples, key=_strength, reverse=True):
            best.setdefault(flow["flow"], flow)
        self.samples = list(best.values())[:SAMPLES]

    def absorb(self, other: "Case") -> None:
        other.part_of = self
        self.parts.add(other.key)
        self.flows += other.flows
        self.packets += other.packets
        self.bytes += other.bytes
        self.votes += other.votes
        self.score_total += other.score_total
        self.cover(other.start_ns, other.end_ns)
        self.add_details(other.hashes, other.samples)

    def distinct(self, name: str) -> int:
        """Of n hashes spread evenly, the k-th smallest lies about k/n of the way along."""
        hashes = self.hashes[name]
        if name not in ("attacker", "target") or len(hashes) < DISTINCT[name]:
            return len(hashes)
        estimate = (len(hashes) - 1) * 2**64 / int(hashes[-1])
        return min(int(float(f"{estimate:.2g}")), self.flows)


def _strength(flow: Flow) -> tuple[float, int, int]:
    return flow["score"], flow["total_packets"], flow["order"]


def has_enough_evidence(case: Case) -> bool:
    kind = kind_named(case.kind)
    return case.flows >= kind.least_flows or case.packets >= kind.least_packets
