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
    attacks = rows.take(np.concatenate([rows.draw(rng, each, label) for label in classes]))
    covers = rows.x[rows.draw(rng, len(attacks.y), BENIGN)]
    hidden = rng.integers(2, size=(len(covers), origins.max() + 1), dtype=bool)[:, origins]
    np.copyto(attacks.x, covers, where=hidden)
    return attacks._replace(weight=np.ones_like(attacks.weight))
