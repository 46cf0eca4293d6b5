"""Small labelled tables whose answer is known."""

import numpy as np
import polars as pl

from qwarden.tables.dataset import Dataset

# Enough to learn `traffic`, and no more.
BRIEF = {
    "warden": {"episodes": 2, "steps": 128, "trees": 8, "lookout": 8, "novelty": 4},
    "dqn": {"episodes": 3, "learning_rate": 2e-3, "generated": 0, "autoencoder": False},
    "pg": {"rounds": 3, "width": 16, "horizon": 32, "learning_rate": 0.02},
    "ppo": {"rounds": 2, "width": 16, "horizon": 32, "learning_rate": 0.005},
    "xgboost": {"rounds": 5},
    "forest": {"trees": 5},
    "adaboost": {"rounds": 10},
    "svm": {"waves": 64},
    "mlp": {"rounds": 1, "width": 16},
    "lstm": {"rounds": 1, "width": 16, "learning_rate": 0.01},
}

_KINDS = {  # packets, ports, seconds, service
    "benign": (10, 2, 5, ["web", "mail"]),
    "flood": (5000, 2, 5, ["web"]),
    "scan": (10, 900, 5, ["web", "other"]),
    "tunnel": (10, 2, 4000, ["web"]),
}


def traffic(seed=0, **rows):
    """So many rows of each kind; by default benign rows, floods and scans."""
    rng = np.random.default_rng(seed)
    parts = []
    for label, count in (rows or {"benign": 1500, "flood": 300, "scan": 100}).items():
        *usual, services = _KINDS[label]
        packets, ports, seconds = (value * rng.lognormal(0, 0.3, count) for value in usual)
        columns = {"packets": packets, "ports": ports, "seconds": seconds}
        parts.append(
            pl.DataFrame(columns | {"service": rng.choice(services, count), "label": label})
        )
    return pl.concat(parts).sample(fraction=1, shuffle=True, seed=seed)


def dataset(seed=0, **rows):
    return Dataset.of(traffic(seed, **rows))
