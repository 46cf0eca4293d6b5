"""Scanning labelled captures as a user would, and scoring the incidents that come out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from qwarden.capture.packets import SECOND_NS
from qwarden.detectors.contract import BENIGN
from qwarden.detectors.model import Model
from qwarden.incidents.case import Case, has_enough_evidence
from qwarden.incidents.grouping import Grouper
from qwarden.incidents.looks import with_roles
from qwarden.pipeline.augment import Recording
from qwarden.pipeline.judging import Judge, judge_stream
from qwarden.traffic import vary
from qwarden.traffic.dice import Dice
from qwarden.traffic.in_memory import InMemory
from qwarden.traffic.traffic import Traffic

_CROWD = 10


class Outcome(NamedTuple):
    name: str
    source: str
    kind: str  # benign, or the attack's
    flows: int
    flagged: int
    kinds: list[str]  # of the incidents raised
    is_caught: bool
    is_named: bool
    wait_s: int | None

    @property
    def incidents(self) -> int:
        return len(self.kinds)


@dataclass(frozen=True)
class Trial:
    """One capture through one model. Incidents can be raised from it under any rule."""

    name: str
    source: str
    kind: str  # benign, or the attack's
    flows: int
    flagged: int
    looks: pl.DataFrame
    pairs: set[tuple[str, str]]  # attacker and target, of the attack's flows

    def cases(self, is_ripe: Callable[[Case], bool] = has_enough_evidence) -> list[Case]:
        grouper = Grouper(is_ripe)
        return grouper.add(self.looks) + grouper.finish() if len(self.looks) else []

    def outcome(self, is_ripe: Callable[[Case], bool] = has_enough_evidence) -> Outcome:
        cases = self.cases(is_ripe)
        true = [case for case in cases if self.is_true(case)]
        raised = min((case.raised_tick or 0 for case in true), default=None)
        wait_s = raised and raised - self.looks["seen_ns"][0] // SECOND_NS
        facts = (self.name, self.source, self.kind, self.flows, self.flagged)
        kinds = [case.kind for case in cases]
        return Outcome(*facts, kinds, bool(true), any(c.kind == self.kind for c in true), wait_s)

    def is_true(self, case: Case) -> bool:
        """Whether it names the attack's hosts. Of a crowd at one end, any may stand for it."""
        return any(
            (attacker == case.lead.attacker or case.distinct("attacker") >= _CROWD)
            and (target == case.lead.target or case.distinct("target") >= _CROWD)
            and (attacker == case.lead.attacker or target == case.lead.target)
            for attacker, target in self.pairs
        )


def trial(model: Model, recording: Recording, traffic: Traffic | None = None) -> Trial:
    """`traffic`, if given, is the recording amid other packets."""
    capture = InMemory(recording.name, traffic or recording.traffic)
    judged = list(judge_stream(capture, Judge(model)))
    verdicts = np.concatenate([part.judgement.verdict for part in judged])
    looks = [
        with_roles(part.looks).with_columns(rules=pl.lit("")) for part in judged if len(part.looks)
    ]
    return Trial(
        recording.name,
        recording.source,
        recording.classes[max(recording.traffic.labels.max(), 0)],
        len(verdicts),
        int((verdicts != BENIGN).sum()),
        pl.concat(looks) if looks else pl.DataFrame(),
        _attacking_pairs(recording.flows),
    )


def amid(attack: Recording, background: Recording, seed: int) -> Traffic:
    """The background's busiest host is made the attack's, so their flows share its context."""
    hosts = (vary.busiest_host(one.traffic) for one in (background, attack))
    return vary.laid_into(Dice(seed), attack.traffic, vary.renumbered(background.traffic, *hosts))


def _attacking_pairs(flows: pl.DataFrame) -> set[tuple[str, str]]:
    """Of two hosts in an attack, the attacker is the one that opened more of its flows."""
    attack = with_roles(flows.filter(pl.col("label") != "benign").rename({"label": "kind"}))
    opened = Counter(attack.select("attacker", "target").rows())
    return {(one, other) for (one, other), count in opened.items() if count > opened[other, one]}
