"""Prepared rows on which candidates are trained and scored, and the plain way to do so."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from qwarden.detectors.catalog import method_named
from qwarden.detectors.contract import Codes, Examples, Lesson
from qwarden.detectors.journal import Journal
from qwarden.metrics import class_scores, confusion_matrix
from qwarden.tuning.space import Candidate
from qwarden.tuning.trial import Measure, Outcome, Terms


class Bench:
    """Trains any method, a candidate at a time. Subclasses share work among several."""

    def __init__(self, lesson: Lesson, validation: Examples, measure: Measure) -> None:
        self.lesson, self.validation, self.measure = lesson, validation, measure

    @classmethod
    def jobs(cls, candidates: Sequence[Candidate]) -> list[list[Candidate]]:
        """Candidates of one method, in the groups that train together."""
        return [[candidate] for candidate in candidates]

    def run(self, job: Sequence[Candidate], terms: Terms) -> Iterator[Outcome]:
        """An outcome for each candidate in turn. It does not depend on what was run before."""
        (candidate,) = job
        stops = []

        def gives_up(stage: str, grades: Sequence[float], rounds: int) -> bool:
            stops.append(terms.gives_up(stage, grades, rounds))
            return stops[-1]

        journal = Journal(self.lesson.journal.seed, gives_up=gives_up)
        lesson = replace(self.lesson, journal=journal)
        detector = method_named(candidate.method).fit(lesson, candidate.settings())
        curves = journal.curves.items()
        tops = [(stage, max(one["validation"])) for stage, one in curves if "validation" in one]
        score = self.score(detector.judge(self.validation.x).nearest)
        yield Outcome(score, "stopped" if any(stops) else "complete", dict(tops[-1:]))

    def score(self, answers: Codes) -> float:
        confusion = confusion_matrix(self.validation.y, answers, self.lesson.classes)
        return float(getattr(class_scores(confusion), self.measure))


def grouped_but_for(candidates: Sequence[Candidate], *names: str) -> list[list[Candidate]]:
    """Groups whose members differ in nothing but these settings."""
    groups: dict[Candidate, list[Candidate]] = {}
    for candidate in candidates:
        groups.setdefault(without(candidate, *names), []).append(candidate)
    return list(groups.values())


def without(candidate: Candidate, *names: str) -> Candidate:
    return candidate._replace(changes=tuple(c for c in candidate.changes if c[0] not in names))
