"""The record of a training run: its learning curves, and a checkpoint to resume from.

Each round's random numbers depend only on the seed, the stage and the round, so a run that was
interrupted ends with the very model of one that was not.
"""

import logging
import math
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from qwarden.detectors.archive import Arrays, grouped, read_archive, within, write_archive
from qwarden.errors import QwardenError
from qwarden.progress import progress

log = logging.getLogger(__name__)

State = TypeVar("State")
Curves = dict[str, dict[str, list[float]]]  # stage: measure: a value for each round

_KIND, _VERSION = "checkpoint", 1
_SAVE_EVERY_S = 2.0


@dataclass
class Journal:
    seed: int = 0
    path: Path | None = None  # of the checkpoint; without one, nothing is written
    fingerprint: str = ""  # of the data and the settings, so that only the same run resumes
    # Asked after each round, with the stage, its grades so far and its number of rounds.
    gives_up: Callable[[str, list[float], int], bool] = lambda *_: False
    curves: Curves = field(default_factory=dict)
    _kept: dict[str, Arrays] = field(default_factory=dict)
    _saved_at: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if self.path is None or not self.path.exists():
            return
        try:
            description, arrays = read_archive(self.path, _KIND, _VERSION)
        except QwardenError as error:
            raise QwardenError(f"{error}; move it away, since the checkpoint goes there") from None
        if description.get("run") != self._run():
            log.warning(f"{self.path} is from other data, settings or code; training starts afresh")
            return
        log.info(f"Resuming from {self.path}")
        self.curves = description["curves"]
        self._kept = {stage: within(arrays, stage) for stage in description["stages"]}

    def rng(self, stage: str, turn: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(stage.encode()), turn])

    def once(self, stage: str, work: Callable[[], Arrays]) -> Arrays:
        """The result of a stage that has no rounds, which a resumed run does not repeat."""
        if stage not in self._kept:
            began = time.monotonic()
            self._keep(stage, work())
            self._announce(stage, began)
        return self._kept[stage]

    def practise(
        self,
        stage: str,
        state: State,
        rounds: int,
        play: Callable[[State, np.random.Generator], tuple[State, dict[str, Any]]],
        weights: Callable[[State], Any],
        grade: Callable[[Any], float] | None = None,
    ) -> Any:
        """Play the rounds, and give the weights that had the best grade, or else the last.

        `state` is a pytree; `play` advances it, and gives measures for the learning curves.
        """
        import jax

        began, best = time.monotonic(), weights(state)
        layout = jax.tree.structure((state, best))
        if kept := self._kept.get(stage):
            state, best = jax.tree.unflatten(layout, [kept[str(n)] for n in range(len(kept))])
        curves = self.curves.setdefault(stage, {})
        with progress(f"Training the {stage}", rounds) as report:
            for turn in range(max(map(len, curves.values()), default=0), rounds):
                state, measures = play(state, self.rng(stage, turn + 1))
                latest = jax.device_get(weights(state))
                if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(latest)):
                    raise QwardenError(f"the {stage} diverged; set a lower learning_rate")
                if grade:
                    measures["validation"] = grade(latest)
                bar = max(curves.get("validation", [-math.inf]))
                if not grade or measures["validation"] >= bar:
                    best = latest
                for name, value in measures.items():
                    curves.setdefault(name, []).append(float(value))
                leaves = jax.tree.leaves((state, best))
                self._keep(stage, {str(n): leaf for n, leaf in enumerate(leaves)})
                report(turn + 1)
                if self.gives_up(stage, curves.get("validation", []), rounds):
                    break
        self._announce(stage, began)
        return best

    def without(self, *stages: str) -> "Journal":
        """A journal for a variant of this run, which repeats only these stages."""
        curves = {stage: curve for stage, curve in self.curves.items() if stage not in stages}
        kept = {stage: arrays for stage, arrays in self._kept.items() if stage not in stages}
        return Journal(self.seed, curves=curves, _kept=kept)

    def _keep(self, stage: str, arrays: Arrays) -> None:
        self._kept[stage] = arrays
        if self.path is not None and time.monotonic() - self._saved_at >= _SAVE_EVERY_S:
            description = {"run": self._run(), "stages": [*self._kept], "curves": self.curves}
            write_archive(self.path, _KIND, _VERSION, description, grouped(**self._kept))
            self._saved_at = time.monotonic()

    def _run(self) -> list[str]:
        """Another release may lay its state out differently."""
        from importlib.metadata import version

        return [self.fingerprint, version("qwarden")]

    def _announce(self, stage: str, began: float) -> None:
        if self.path is not None:
            grades = self.curves.get(stage, {}).get("validation")
            best = f"; best validation recall {max(grades):.1%}" if grades else ""
            log.info(f"Trained the {stage} in {time.monotonic() - began:.1f} s{best}")
