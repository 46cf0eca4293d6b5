"""Methods that give one logit for each class, and so never say `unknown`."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from qwarden.detectors.archive import Arrays
from qwarden.detectors.contract import Detector, Floats, Judgement, Lesson
from qwarden.detectors.dense import DenseNetwork
from qwarden.detectors.thresholds import (
    held_out_benign,
    likeliest_attack,
    lowest_threshold,
    score_of,
)
from qwarden.rl.layers import from_arrays


class Classifier(Detector):
    """The verdict is the likeliest class. Under a ceiling, an attack may have to lead by more."""

    def __init__(self, arrays: Arrays, features: int, classes: int) -> None:
        super().__init__(arrays, features, classes)
        self._bar = np.float32(arrays["bar"].item())

    @classmethod
    @abstractmethod
    def learn(cls, lesson: Lesson, settings: Any) -> Arrays: ...

    @abstractmethod
    def logits(self, x: Floats) -> Floats:
        """[classes, rows]"""

    @classmethod
    def fit(cls, lesson: Lesson, settings: Any) -> Self:
        shape = lesson.training.x.shape[1], lesson.classes
        arrays = cls.learn(lesson, settings) | {"bar": np.zeros(1, np.float32)}
        if lesson.false_alarms is not None:
            benign = held_out_benign(lesson.validation, lesson.false_alarms)
            _, lead = likeliest_attack(cls(arrays, *shape).logits(benign.x))
            arrays["bar"] += max(0, lowest_threshold(lead, benign.weight, lesson.false_alarms))
        return cls(arrays, *shape)

    def judge(self, x: Floats) -> Judgement:
        attack, lead = likeliest_attack(self.logits(x))
        margin = lead - self._bar
        verdict = attack * (margin > 0)
        return Judgement(verdict, verdict, score_of(margin))


class NetworkClassifier(Classifier):
    """One whose arrays hold a dense network, under the name `network`."""

    validates = True

    def __init__(self, arrays: Arrays, features: int, classes: int) -> None:
        super().__init__(arrays, features, classes)
        self._network = DenseNetwork(from_arrays(arrays, "network"), features, classes)

    def logits(self, x: Floats) -> Floats:
        return self._network(x)
