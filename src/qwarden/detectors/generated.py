"""Flows made by a conditional GAN, and the classifier that checks them (Yang 2021, 5.2.3)."""

from typing import Any

import jax
import numpy as np

from qwarden.detectors.contract import Examples, Lesson
from qwarden.detectors.supervised import train_classifier
from qwarden.rl.gan import CRITIC_STEPS, NOISE, Gan, contest, generate, new_gan
from qwarden.rl.layers import forward, new_network

_WIDTH = 64
_ROUND = (50, CRITIC_STEPS, 64)  # generator steps, critic steps for each, rows in a batch
_POOL = 50_000  # about as many as a default run deals, so few are seen twice


def generated_flows(lesson: Lesson, rounds: int, *, check: bool) -> Examples:
    """Equally many flows of each class, less those that fail the check."""
    journal, one_hot = lesson.journal, np.eye(lesson.classes, dtype=np.float32)
    rows = lesson.training._replace(kind=lesson.training.y).balanced(1)
    low, span = rows.x.min(axis=0), np.ptp(rows.x, axis=0).clip(1e-6)

    def play(gan: Gan, rng: np.random.Generator) -> tuple[Gan, dict[str, Any]]:
        drawn = rows.draw(rng, _ROUND)
        noise, mix = rng.standard_normal((*_ROUND, NOISE), "f4"), rng.random(_ROUND, "f4")
        real = (rows.x[drawn] - low) / span
        gan, distance = contest(gan, real, one_hot[rows.y[drawn]], noise, mix)
        return gan, {"distance": distance}

    rng = journal.rng("GAN")
    start = new_gan(rng, (rows.x.mean(axis=0) - low) / span, lesson.classes, _WIDTH)
    generator = journal.practise("GAN", start, rounds, play, lambda gan: gan.generator.params)
    y = np.arange(_POOL, dtype=np.int32) % lesson.classes
    noise = rng.standard_normal((_POOL, NOISE), "f4")
    x = low + span * np.asarray(jax.jit(generate)(generator, noise, one_hot[y]))
    flows = Examples(x, y, np.ones(_POOL, np.float32), y)
    if not check:
        return flows

    checker = new_network(rng, [len(low), _WIDTH, lesson.classes])
    checker = train_classifier(lesson, "GAN's checker", rows, checker, rounds=4, learning_rate=3e-3)
    agreed = forward(checker, x).argmax(axis=1) == y
    journal.curves["GAN check"] = {"agreement": [float(agreed.mean())]}
    return flows.take(agreed)
