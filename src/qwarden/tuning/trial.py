"""One tried candidate, and the rules for giving up on one."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from qwarden.detectors.settings import Value
from qwarden.tuning.space import Candidate

Measure = Literal["macro_f1", "accuracy", "weighted_f1"]
Status = Literal["complete", "stopped", "failed"]

_MARGIN = 0.02  # for the luck of a learning curve


class Outcome(NamedTuple):
    score: float  # on the validation rows; of a stopped trial, as far as it came
    status: Status = "complete"
    grades: Mapping[str, float] = {}  # the top of the last stage's learning curve, by its name
    cause: str = ""  # of a failure


@dataclass(frozen=True)
class Trial:
    number: int
    method: str
    settings: dict[str, Value]
    score: float
    status: Status
    seconds: float  # its share of the job that it was trained in
    elapsed: float  # of the whole search, when it ended
    grades: dict[str, float] = field(default_factory=dict)
    cause: str = ""

    @property
    def candidate(self) -> Candidate:
        return Candidate.of(self.method, self.settings)


def best_of(trials: Sequence[Trial]) -> Trial | None:
    """The earliest of the complete trials that have the highest score."""
    complete = (trial for trial in trials if trial.status == "complete")
    return max(complete, key=lambda trial: trial.score, default=None)


class OutOfTimeError(Exception):
    """The budget ran out in mid-trial."""


@dataclass
class Terms:
    """What a batch of trials is held to. The rival is from earlier batches, so no race decides."""

    rival: Trial | None = None
    deadline: float = math.inf
    clock: Callable[[], float] = time.time
    threads: int = 0  # for each job; 0 for all

    def check_time(self) -> None:
        if self.clock() > self.deadline:
            raise OutOfTimeError

    def gives_up(self, stage: str, grades: Sequence[float], rounds: int) -> bool:
        self.check_time()
        bar = self.rival.grades.get(stage) if self.rival else None
        return bar is not None and is_hopeless(grades, rounds, bar)


def is_hopeless(grades: Sequence[float], rounds: int, bar: float) -> bool:
    """Asked a quarter and half of the way: would it fall short of the bar even if each doubling
    of the rounds still to come gained as much as the last one did?

    >>> is_hopeless([0.5, 0.6], rounds=8, bar=0.9), is_hopeless([0.5, 0.7], rounds=8, bar=0.9)
    (True, False)
    """
    done = len(grades)
    if done < 2 or done not in (rounds // 4, rounds // 2):
        return False
    gain = max(grades) - max(grades[: done // 2])
    return max(grades) + gain * math.log2(rounds / done) + _MARGIN < bar
