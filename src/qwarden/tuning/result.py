"""What `tune` gives back."""

from dataclasses import asdict, dataclass
from typing import Any

from qwarden.detectors.model import Model
from qwarden.detectors.settings import Value
from qwarden.tuning.final import Validation
from qwarden.tuning.trial import Trial
from qwarden.tuning.tuner import Searched


@dataclass(frozen=True)
class Tuning:
    model: Model  # the best candidate, trained on all the rows
    searched: Searched
    validation: Validation | None

    @property
    def best(self) -> dict[str, Value]:
        """The settings, searched and fixed, that `train` takes to make the same model."""
        return self.searched.best.settings

    @property
    def score(self) -> float:
        return self.searched.best.score

    @property
    def trials(self) -> list[Trial]:
        return self.searched.trials

    @property
    def rows(self) -> int:
        return sum(self.model.training.rows.values())

    def to_json(self) -> dict[str, Any]:
        return {
            "method": self.searched.best.method,
            "best": self.best,
            "score": self.score,
            "measure": self.searched.plan.measure,
            "search": self.searched.plan.search,
            "seconds": round(self.searched.seconds, 3),
            "rows": self.rows,
            "rows_searched": self.searched.rows,
            "validation": self.validation and self.validation.to_json(),
            "trials": [asdict(trial) for trial in self.trials],
        }
