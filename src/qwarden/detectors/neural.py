"""The supervised networks that the papers compare with: `mlp` and `lstm`."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from qwarden.detectors.archive import Arrays
from qwarden.detectors.classifier import Classifier, NetworkClassifier
from qwarden.detectors.contract import Floats, Lesson, require
from qwarden.detectors.dense import DenseNetwork
from qwarden.detectors.settings import Settings, setting
from qwarden.rl.layers import Array, Network, forward, from_arrays, new_network, to_arrays


@dataclass(frozen=True)
class NetworkSettings(Settings):
    width: int = setting(64, "Units in a hidden layer.", allowed=(1, 4096), search=(8, 256))
    depth: int = setting(2, "Hidden layers.", allowed=(1, 16), search=(1, 4))
    rounds: int = setting(20, "Rounds of 250 steps.", allowed=(1, 1e6))
    batch: int = setting(128, "Rows in a step.", allowed=(1, 8192))
    learning_rate: float = setting(
        1e-3, "Adam's step.", allowed=(1e-8, 1), search=(1e-4, 1e-2), log=True
    )


def _trained(lesson: Lesson, settings: NetworkSettings, start: Network, logits: Any) -> Arrays:
    from qwarden.detectors.supervised import train_classifier

    network = train_classifier(
        lesson,
        "network",
        lesson.training,
        start,
        rounds=settings.rounds,
        batch=settings.batch,
        learning_rate=settings.learning_rate,
        logits=logits,
    )
    return to_arrays(network, "network")


def _widths(lesson: Lesson, settings: NetworkSettings) -> list[int]:
    return [lesson.training.x.shape[1], *[settings.width] * settings.depth, lesson.classes]


class Mlp(NetworkClassifier):
    settings = NetworkSettings

    @classmethod
    def learn(cls, lesson: Lesson, settings: NetworkSettings) -> Arrays:
        start = new_network(lesson.journal.rng("network"), _widths(lesson, settings))
        return _trained(lesson, settings, start, forward)


def lstm_cell(gates: Array) -> Array:
    """The output after one step from a zero state, where the forget gate has nothing to act on.

    `gates` is [..., 3 * width]: the input gate, the candidate and the output gate.
    """
    tanh, width = gates.__array_namespace__().tanh, gates.shape[-1] // 3
    enter, candidate, leave = (gates[..., part * width : (part + 1) * width] for part in range(3))
    cell = (1 + tanh(enter / 2)) / 2 * tanh(candidate)
    return (1 + tanh(leave / 2)) / 2 * tanh(cell)


def lstm_logits(network: Network, x: Array) -> Array:
    for gates in network[:-1]:
        x = lstm_cell(forward((gates,), x))
    return forward(network[-1:], x)


class Lstm(Classifier):
    """The papers shuffle their rows, so a row is a sequence of one."""

    settings = NetworkSettings
    validates = True

    def __init__(self, arrays: Arrays, features: int, classes: int) -> None:
        super().__init__(arrays, features, classes)
        *cells, last = from_arrays(arrays, "network")
        require(all(len(cell.bias) % 3 == 0 for cell in cells), "a cell lacks a gate")
        widths = [features, *(len(cell.bias) // 3 for cell in cells)]
        self._cells = [
            DenseNetwork((cell,), inputs, len(cell.bias))
            for cell, inputs in zip(cells, widths, strict=False)
        ]
        self._last = DenseNetwork((last,), widths[-1], classes)

    @classmethod
    def learn(cls, lesson: Lesson, settings: NetworkSettings) -> Arrays:
        rng, (*cells, last) = lesson.journal.rng("network"), pairwise(_widths(lesson, settings))
        shapes = [*((inputs, 3 * width) for inputs, width in cells), last]
        start = tuple(new_network(rng, shape)[0] for shape in shapes)
        return _trained(lesson, settings, start, lstm_logits)

    def logits(self, x: Floats) -> Floats:
        for cell in self._cells:
            x = np.ascontiguousarray(lstm_cell(cell(x).T))
        return self._last(x)
