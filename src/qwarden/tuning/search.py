"""Running a searcher within a budget. No candidate is trained twice, even across runs."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from qwarden.detectors import thresholds
from qwarden.errors import QwardenError
from qwarden.executors import Executor, Local
from qwarden.progress import Report, progress
from qwarden.tuning.objective import Objective
from qwarden.tuning.record import Record
from qwarden.tuning.searchers.contract import Proposals
from qwarden.tuning.space import Candidate, Space
from qwarden.tuning.trial import Outcome, Terms, Trial, best_of

log = logging.getLogger(__name__)

_MOST_REPEATS = 2000  # proposals in a row; after so many, the searcher has nothing new to try


@dataclass(frozen=True)
class Budget:
    """The search ends at whichever limit comes first. Both count what was spent before a resume."""

    seconds: float | None = None
    trials: int | None = None
    clock: Callable[[], float] = time.time

    def __post_init__(self) -> None:
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise QwardenError(f"the time must be a positive number of seconds, not {self.seconds}")
        if self.trials is not None and self.trials < 1:
            raise QwardenError(f"there must be at least 1 trial, not {self.trials}")

    def share_spent(self, seconds: float, trials: int) -> float:
        return max(seconds / (self.seconds or math.inf), trials / (self.trials or math.inf))


class Search:
    def __init__(
        self,
        objective: Objective,
        budget: Budget,
        record: Record | None = None,
        executor: Executor | None = None,
        stop_early: bool = True,
    ) -> None:
        self._objective, self._budget, self._stop_early = objective, budget, stop_early
        self._record, self._executor = record or Record(), executor or Local()
        self._shared = self._executor.share(objective)
        self._trials: dict[Candidate, Trial] = {}
        self._report: Report = lambda done: None
        self._began = budget.clock() - max(
            (trial.elapsed for trial in self._record.earlier.values()), default=0
        )

    @property
    def elapsed(self) -> float:
        return self._budget.clock() - self._began

    def run(self, space: Space, proposals: Proposals) -> list[Trial]:
        """Try the starting point, however long it takes, and then what the searcher proposes."""
        if earlier := len(self._record.earlier):
            log.info(f"Resuming from the {earlier:,} trials in {self._record.path}")
        is_bounded = self._budget.seconds or self._budget.trials
        with (
            _once(thresholds.log),
            progress("Searching", 1 if is_bounded else None) as self._report,
        ):
            self._try([space.candidate(space.start)], math.inf)
            if (first := next(iter(self._trials.values()))).status == "failed":
                raise QwardenError(first.cause)
            with suppress(StopIteration):
                self._follow(space, proposals)
        return list(self._trials.values())

    def _follow(self, space: Space, proposals: Proposals) -> None:
        deadline = self._began + (self._budget.seconds or math.inf)
        points, repeats = next(proposals), 0
        while repeats < _MOST_REPEATS:
            candidates = [space.candidate(point) for point in points]
            new = [one for one in dict.fromkeys(candidates) if one not in self._trials]
            repeats = 0 if new else repeats + len(candidates)
            most = self._budget.trials
            self._try(new if most is None else new[: most - len(self._trials)], deadline)
            if not all(candidate in self._trials for candidate in new):
                return
            points = proposals.send([self._trials[one].score for one in candidates])

    def _try(self, candidates: Sequence[Candidate], deadline: float) -> None:
        if not candidates:
            return
        earlier, jobs = self._record.earlier, self._objective.jobs(candidates)
        # A job keeps its members on a resume, so that even its rounding is the same.
        undone = [job for job in jobs if not all(candidate in earlier for candidate in job)]
        rival = best_of(list(self._trials.values())) if self._stop_early else None
        terms = Terms(rival, deadline, self._budget.clock, self._executor.cores_each(len(undone)))
        results = self._executor.map(Objective.run, [(self._shared, job, terms) for job in undone])
        try:
            for job in jobs:
                outcomes, seconds = next(results) if job in undone else ({}, 0.0)
                for candidate in job:
                    if candidate in earlier:
                        number = len(self._trials) + 1
                        self._trials[candidate] = replace(earlier[candidate], number=number)
                    elif candidate in outcomes:
                        self._add(candidate, outcomes[candidate], seconds / len(outcomes))
        finally:
            terms.deadline = -math.inf  # after an interrupt, this ends the jobs on local threads

    def _add(self, candidate: Candidate, outcome: Outcome, seconds: float) -> None:
        trial = self._trials[candidate] = Trial(
            number=len(self._trials) + 1,
            method=candidate.method,
            settings=dict(candidate.changes),
            score=outcome.score,
            status=outcome.status,
            seconds=round(seconds, 3),
            elapsed=round(self.elapsed, 3),
            grades=dict(outcome.grades),
            cause=outcome.cause,
        )
        if trial.status != "failed" or trial.number > 1:
            self._record.add(trial)
        if trial is best_of(list(self._trials.values())):
            settings = " ".join(f"{name}={value}" for name, value in candidate.changes)
            log.info(f"Trial {trial.number}: {trial.score:.4f} with {trial.method} {settings}")
        elif trial.status == "failed" and trial.number > 1:
            log.warning(f"trial {trial.number} failed: {trial.cause}")
        spent = min(self._budget.share_spent(self.elapsed, trial.number), 1)
        self._report(spent or trial.number)  # with no limit, a count and not a share


@contextmanager
def _once(logger: logging.Logger) -> Iterator[None]:
    """What is wrong with the rows is the same in every trial, and needs saying only once."""
    said: dict[str, logging.LogRecord] = {}

    def is_new(record: logging.LogRecord) -> bool:
        return said.setdefault(record.getMessage(), record) is record

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
