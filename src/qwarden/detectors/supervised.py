"""Networks that learn from a loss: the autoencoder, and plain classifiers. Imports JAX."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qwarden.detectors.contract import Examples, Lesson
from qwarden.rl.compiling import keep_compiled_code
from qwarden.rl.descent import CrossEntropy, Descent, Params, Progress, reconstruction_loss
from qwarden.rl.layers import Array, Network, forward, new_network

STEPS = 250  # in a round
_AUTOENCODER_ROUNDS = 10

keep_compiled_code()


def train_encoder(lesson: Lesson, widths: list[int]) -> Network:
    """The first half of a stacked autoencoder, whose second half mirrors it."""
    rows, descent = lesson.training, Descent(reconstruction_loss, 1e-3)

    def play(state: Progress, rng: np.random.Generator) -> tuple[Progress, dict[str, Any]]:
        state, loss = descent.descend(state, rows.x[rows.draw(rng, (STEPS, 64))])
        return state, {"loss": loss}

    start = new_network(lesson.journal.rng("autoencoder"), widths + widths[-2::-1], 0.1)
    autoencoder: Network = lesson.journal.practise(
        "autoencoder", descent.start(start), _AUTOENCODER_ROUNDS, play, lambda state: state.params
    )
    return autoencoder[: len(widths) - 1]


def train_classifier(
    lesson: Lesson,
    stage: str,
    rows: Examples,
    start: Params,
    *,
    rounds: int,
    batch: int = 128,
    learning_rate: float = 1e-3,
    optimizer: str = "adam",
    logits: Callable[[Params, Array], Array] = forward,
) -> Params:
    """The weights that did best on the validation rows."""
    descent = Descent(CrossEntropy(logits), learning_rate, optimizer)

    def play(state: Progress, rng: np.random.Generator) -> tuple[Progress, dict[str, Any]]:
        drawn = rows.draw(rng, (STEPS, batch))
        state, loss = descent.descend(state, rows.x[drawn], rows.y[drawn])
        return state, {"loss": loss}

    return lesson.journal.practise(
        stage, descent.start(start), rounds, play, lambda state: state.params, lesson.grader(logits)
    )
