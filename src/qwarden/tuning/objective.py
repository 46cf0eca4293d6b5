"""What a search maximises: a measure on validation rows, of a detector that never saw them."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from qwarden.detectors.fitting import plan_course
from qwarden.errors import QwardenError
from qwarden.features.splits import Split
from qwarden.tables.dataset import Level
from qwarden.tuning.bench import Bench
from qwarden.tuning.space import Candidate
from qwarden.tuning.trial import Measure, Outcome, OutOfTimeError, Terms

_PREPARING = threading.Lock()


class Result(NamedTuple):
    outcomes: dict[Candidate, Outcome]  # lacks those that time ran out on
    seconds: float


@dataclass(frozen=True)
class Objective:
    """Each worker has a copy, and prepares the rows once for all its trials."""

    split: Split  # its "test" side is the validation rows
    level: Level = "family"
    measure: Measure = "macro_f1"
    false_alarms: float | None = None
    seed: int = 0
    _benches: dict[object, Bench] = field(default_factory=dict, repr=False)

    def fingerprint(self) -> str:
        """Equal for objectives that give equal scores."""
        digest = hashlib.sha256()
        for side in (self.split.train, self.split.test):
            columns = [name for name in ("label", "family", "weight") if name in side.frame]
            digest.update(side.row_keys().tobytes() + side.frame[columns].write_csv().encode())
        digest.update(repr((self.level, self.measure, self.false_alarms, self.seed)).encode())
        return digest.hexdigest()

    def jobs(self, candidates: Sequence[Candidate]) -> list[list[Candidate]]:
        return [
            job
            for method in dict.fromkeys(candidate.method for candidate in candidates)
            for job in self._bench_for(method).jobs([c for c in candidates if c.method == method])
        ]

    def run(self, job: Sequence[Candidate], terms: Terms) -> Result:
        began, outcomes = terms.clock(), {}
        with suppress(OutOfTimeError):
            terms.check_time()
            try:
                for candidate, outcome in zip(job, self.bench(job[0]).run(job, terms), strict=True):
                    outcomes[candidate] = outcome
            except QwardenError as error:
                outcomes = dict.fromkeys(job, Outcome(0.0, "failed", cause=str(error)))
        return Result(outcomes, terms.clock() - began)

    def bench(self, candidate: Candidate) -> Bench:
        method, settings = candidate.method, candidate.settings()
        key = method, settings.preparation, settings.validation
        with _PREPARING:
            if key not in self._benches:
                course = plan_course(
                    self.split.train, method, settings, self.level, self.false_alarms, self.seed
                )
                validation = course.examples(self.split.test)
                self._benches[key] = self._bench_for(method)(
                    course.lesson, validation, self.measure
                )
        return self._benches[key]

    def _bench_for(self, method: str) -> type[Bench]:
        """The shortcuts answer with the likeliest class, which a false-alarm ceiling overrules."""
        if self.false_alarms is None and method == "xgboost":
            from qwarden.tuning.boosted import BoostedBench

            return BoostedBench
        if self.false_alarms is None and method in ("mlp", "lstm"):
            from qwarden.tuning.population import PopulationBench

            return PopulationBench
        return Bench
