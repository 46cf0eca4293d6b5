"""A detector fitted to a site: the original, untouched, and an agent that amends its verdicts."""

from typing import Any, Self

import numpy as np

from qwarden.detectors.archive import Arrays, grouped, within
from qwarden.detectors.contract import UNKNOWN, Codes, Detector, Floats, Judgement, Lesson, require
from qwarden.detectors.dense import DenseNetwork
from qwarden.detectors.thresholds import likeliest_attack, score_of
from qwarden.games.feedback import margin_of, opinion
from qwarden.rl.layers import Network, from_arrays, to_arrays


class Adapted(Detector):
    """Its classes are the original's, and then those that the analyst has taught it."""

    def __init__(
        self, original: Detector, known: int, agent: Network, bar: float, features: int
    ) -> None:
        """`known` is the number of the original's classes."""
        self.original, self.known, self.agent, self.bar = original, known, agent, np.float32(bar)
        self._actions = len(agent[-1].bias)
        self._agent = DenseNetwork(agent, features, self._actions)
        site = to_arrays(agent, "agent") | {"known": np.array([known]), "bar": np.array([self.bar])}
        super().__init__(original.arrays | grouped(site=site), features, self._actions - 1)

    @classmethod
    def fit(cls, lesson: Lesson, settings: Any) -> Self:
        raise TypeError("an adapted detector comes from `adapt`, not from labelled rows")

    def leads(self, x: Floats) -> tuple[Codes, Codes, Floats]:
        """Each row's likeliest hostile verdict, the class nearest to it, and its lead on benign."""
        first = self.original.judge(x)
        odds = opinion_of(first, self._actions).T + self._agent(x)
        attack, lead = likeliest_attack(odds)
        is_unknown = attack == self._actions - 1
        resembles = np.where(first.nearest > 0, first.nearest, likeliest_attack(odds[:-1])[0])
        verdict = np.where(is_unknown, np.int32(UNKNOWN), attack)
        return verdict, np.where(is_unknown, resembles, attack), lead / np.float32(2)

    def judge(self, x: Floats) -> Judgement:
        verdict, nearest, lead = self.leads(x)
        hostile = lead > self.bar
        return Judgement(verdict * hostile, nearest * hostile, score_of(margin_of(lead - self.bar)))


def opinion_of(judgement: Judgement, actions: int) -> Floats:
    """Undoes `score_of`, so that an agent with nothing to add leaves every score as it was."""
    lean = (2 * judgement.score.astype(np.float64) - 1).clip(1e-7 - 1, 1 - 1e-7)
    odds: Floats = opinion(judgement.verdict, 2 * lean / (1 - lean * lean), actions)
    return odds


def restore(method: type[Detector], arrays: Arrays, features: int, classes: int) -> Detector:
    """The detector that a model file's arrays stand for, adapted or not."""
    if not (site := within(arrays, "site")):
        return method(arrays, features, classes)
    known, agent = int(site["known"].item()), from_arrays(site, "agent")
    require(2 <= known <= classes and agent and len(agent[-1].bias) == classes + 1, "site classes")
    own = {name: array for name, array in arrays.items() if not name.startswith("site.")}
    return Adapted(method(own, features, known), known, agent, site["bar"].item(), features)
