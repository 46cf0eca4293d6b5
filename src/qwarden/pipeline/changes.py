"""What an adaptation changed, for its user."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from qwarden.detectors.adaptation import Flagged, Outcome, flagged
from qwarden.evaluation.energy import Energy
from qwarden.pipeline.survey import Survey
from qwarden.pipeline.syllabus import Site
from qwarden.reports.wording import counted
from qwarden.tables.names import listed

_MOVED_SHOWN = 5
_LEAST_MOVE = 0.5  # of a prepared feature, whose deviation in training is about 1


@dataclass(frozen=True)
class Learnt:
    """How far one mark was learnt: the share of its flows that get its verdict."""

    incident: str
    verdict: str
    flows: int
    before: float
    after: float


@dataclass(frozen=True)
class Changes:
    flows: int  # read
    usual_flows: int  # taken as the site's ordinary traffic, of a sample if there were many
    incidents: int
    unmarked: int  # of those, and still flagged
    marks: list[Learnt]
    new_classes: list[str]
    silenced: list[str]  # incidents with no mark, most of whose flows are no longer flagged
    budget: float
    false_alarms: Flagged | None  # among usual flows that the agent did not study this time
    retained: dict[str, Flagged]  # attacks, by kind
    moved: list[str]  # the features whose usual value changed most
    energy: Energy

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def sentences(self) -> Iterator[str]:
        """All but the tables of marks and of retained attacks."""
        yield (
            f"Read {counted(self.flows, 'flow')} and {counted(self.incidents, 'incident')}; "
            f"took {counted(self.usual_flows, 'flow')} as usual here."
        )
        if alarms := self.false_alarms:
            is_over = alarms.after > self.budget
            over = "; no threshold meets it and keeps the attacks" if is_over else ""
            yield (
                f"False alarms on {alarms.rows:,} held-out usual flows: {alarms.before:.2%} before "
                f"and {alarms.after:.2%} after. The budget is {self.budget:.2%}{over}."
            )
        if self.unmarked:
            yield (
                f"{counted(self.unmarked, 'incident')} with no mark would be raised again. "
                "Mark false ones with --feedback, or all of them with --clean."
            )
        if self.moved:
            yield f"What is usual has changed most in {listed(self.moved)}."
        if self.new_classes:
            yield f"New classes of attack: {listed(self.new_classes)}."
        if self.silenced:
            yield f"No longer flagged, though they have no mark: {listed(self.silenced)}."
        if unlearnt := [mark.incident for mark in self.marks if mark.after < 0.5]:
            yield (
                f"Not learnt, being too like traffic with another verdict: {listed(unlearnt)}. "
                "An allow-list can hide a harmless host."
            )
        yield f"Adapting took {self.energy}."


def summarise(
    survey: Survey, site: Site, outcome: Outcome, budget: float, energy: Energy
) -> Changes:
    old, new, marked = survey.model, outcome.model, site.marked
    obeyed = [
        np.array(model.verdicts)[model.judge_matrix(marked.x).verdict] == marked.verdict
        for model in (old, new)
    ]
    marks = []
    for name in dict.fromkeys(marked.origin.tolist()):
        rows = marked.origin == name
        before, after = (float(right[rows].mean()) for right in obeyed)
        marks.append(Learnt(name, str(marked.verdict[rows][0]), int(rows.sum()), before, after))

    taught = {mark.incident for mark in marks}
    silenced = [
        one.incident
        for one in survey.incidents
        if one.incident not in taught and flagged(new, new.prepare(one.flows)).mean() < 0.5
    ]
    moves = np.abs(new.profile.median - old.profile.median)
    moved = [
        at for at in np.argsort(-moves, kind="stable")[:_MOVED_SHOWN] if moves[at] > _LEAST_MOVE
    ]
    return Changes(
        flows=survey.flows_read,
        usual_flows=site.usual.rows,
        incidents=len({one.incident for one in survey.incidents}),
        unmarked=len({one.incident for one in survey.incidents} - taught - set(silenced)),
        marks=marks,
        new_classes=list(new.classes[len(old.classes) :]),
        silenced=list(dict.fromkeys(silenced)),
        budget=budget,
        false_alarms=outcome.false_alarms,
        retained=outcome.retained,
        moved=[new.preparation.names[at] for at in moved],
        energy=energy,
    )
