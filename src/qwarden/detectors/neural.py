"""The supervised networks that the papers compare with: `mlp` and `lstm`."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from qwarden.detectors.archive import Arrays
from qwarden.detectors.classifier import Classifier
from qwarden.detectors.contract import Floats, Lesson, require
from qwarden.detectors.dense import DenseNetwork
from qwarden.detectors.settings import Settings, like, setting
from qwarden.rl.layers import Array, Network, forward, from_arrays, new_network, to_arrays

# A model file holds the position in this table.
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: x.__array_namespace__().maximum(x, 0),
    "tanh": lambda x: x.__array_namespace__().tanh(x),
    "softsign": lambda x: x / (1 + abs(x)),
}


@dataclass(frozen=True)
class NetworkSettings(Settings):
    width: int = setting(64, "Units in a hidden layer.", allowed=(1, 4096), search=(8, 256))
    depth: int = setting(2, "Hidden layers.", allowed=(1, 16), search=(1, 4))
    activation: str = setting("relu", "Of the hidden units.", choices=tuple(_ACTIVATIONS))
    rounds: int = setting(20, "Rounds of 250 steps.", allowed=(1, 1e6))
    batch: int = setting(128, "Rows in a step.", allowed=(1, 8192))
    optimizer: str = setting("adam", "The rule of descent.", choices=("adam", "rmsprop"))
    learning_rate: float = setting(
        1e-3, "The optimizer's step.", allowed=(1e-8, 1), search=(1e-4, 1e-2), log=True
    )


@dataclass(frozen=True)
class LstmSettings(NetworkSettings):
    activation: str = like(NetworkSettings, "activation", "tanh")


@dataclass(frozen=True)
class Units:
    """A kind of hidden unit. Called with a network of them and rows, it gives the logits."""

    activation: str
    gates: int  # sums that go into a unit: 1, or an LSTM cell's 3

    def __call__(self, network: Network, x: Array) -> Array:
        for layer in network[:-1]:
            x = self.output(forward((layer,), x))
        return forward(network[-1:], x)

    def output(self, sums: Array) -> Array:
        """`sums` is [..., gates * width]: for a cell, the input gate, candidate and output gate.

        A cell takes one step from a zero state, where the forget gate has nothing to act on.
        """
        activate, tanh = _ACTIVATIONS[self.activation], _ACTIVATIONS["tanh"]
        if self.gates == 1:
            return activate(sums)
        width = sums.shape[-1] // 3
        enter, candidate, leave = (sums[..., at * width : (at + 1) * width] for at in range(3))
        cell = (1 + tanh(enter / 2)) / 2 * activate(candidate)
        return (1 + tanh(leave / 2)) / 2 * activate(cell)


class Mlp(Classifier):
    settings: ClassVar[type[NetworkSettings]] = NetworkSettings
    validates = True
    gates = 1

    def __init__(self, arrays: Arrays, features: int, classes: int) -> None:
        super().__init__(arrays, features, classes)
        self._units = Units([*_ACTIVATIONS][arrays["activation"].item()], self.gates)
        *hidden, last = network = from_arrays(arrays, "network")
        require(all(len(layer.bias) % self.gates == 0 for layer in hidden), "a cell lacks a gate")
        if self._units == Units("relu", 1):  # which the kernel applies itself, between layers
            self._hidden, self._last = [], DenseNetwork(network, features, classes)
            return
        widths = [features, *(len(layer.bias) // self.gates for layer in hidden)]
        self._hidden = [
            DenseNetwork((layer,), inputs, len(layer.bias))
            for layer, inputs in zip(hidden, widths, strict=False)
        ]
        self._last = DenseNetwork((last,), widths[-1], classes)

    @classmethod
    def untrained(cls, lesson: Lesson, settings: NetworkSettings) -> Network:
        rng = lesson.journal.rng("network")
        widths = [lesson.training.x.shape[1], *[settings.width] * settings.depth, lesson.classes]
        if cls.gates == 1:
            return new_network(rng, widths)
        *cells, last = pairwise(widths)
        shapes = [*((inputs, cls.gates * width) for inputs, width in cells), last]
        return tuple(new_network(rng, shape)[0] for shape in shapes)

    @classmethod
    def learn(cls, lesson: Lesson, settings: NetworkSettings) -> Arrays:
        from qwarden.detectors.supervised import train_classifier

        network = train_classifier(
            lesson,
            "network",
            lesson.training,
            cls.untrained(lesson, settings),
            rounds=settings.rounds,
            batch=settings.batch,
            learning_rate=settings.learning_rate,
            optimizer=settings.optimizer,
            logits=Units(settings.activation, cls.gates),
        )
        activation = np.array([[*_ACTIVATIONS].index(settings.activation)], np.int32)
        return to_arrays(network, "network") | {"activation": activation}

    def logits(self, x: Floats) -> Floats:
        for layer in self._hidden:
            x = np.ascontiguousarray(self._units.output(layer(x).T))
        return self._last(x)


class Lstm(Mlp):
    """The papers shuffle their rows, so a row is a sequence of one."""

    settings = LstmSettings
    gates = 3
