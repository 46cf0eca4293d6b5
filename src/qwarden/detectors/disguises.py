"""Attacks in disguise: stand-ins for the attacks that nobody has labelled yet.

A detector that has seen every trait of an attack together learns to demand them all. Shown the
same attacks with half their columns taken from benign rows, it learns what each trait is worth.
"""

import numpy as np

from qwarden.detectors.contract import BENIGN, Codes, Examples


def disguised(rows: Examples, origins: Codes, count: int, rng: np.random.Generator) -> Examples:
    """About `count` rows, equally many of each attack class. One-hot flags move together."""
    classes = np.setdiff1d(rows.y, BENIGN)
    each = -(-count // len(classes))
    drawn = np.concatenate([rows.draw(rng, each, label) for label in classes])
    return _half_covered(rows, drawn, origins, rng)


def scrambled(rows: Examples, origins: Codes, count: int, rng: np.random.Generator) -> Examples:
    """Halves of two benign rows: each value is usual, and their company is not."""
    return _half_covered(rows, rows.draw(rng, count, BENIGN), origins, rng)


def _half_covered(
    rows: Examples, drawn: Codes, origins: Codes, rng: np.random.Generator
) -> Examples:
    made = rows.take(drawn)
    covers = rows.x[rows.draw(rng, len(drawn), BENIGN)]
    hidden = rng.integers(2, size=(len(drawn), origins.max() + 1), dtype=bool)[:, origins]
    np.copyto(made.x, covers, where=hidden)
    return made._replace(weight=np.ones_like(made.weight))
