"""Prepared rows with the verdict that pays on each, and the replay file where a site keeps them."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qwarden.detectors.archive import Arrays, read_archive, write_archive
from qwarden.detectors.contract import Floats, require
from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.files import StrPath

USUAL = "usual"  # the origin of a site's ordinary, unmarked flows

_KIND, _VERSION = "replay", 1
_NAMED = ("verdict", "origin")


class Experience(NamedTuple):
    x: Floats
    verdict: Any  # [rows] of class names
    origin: Any  # [rows] of names: an incident's id, a kind of attack, or USUAL

    @classmethod
    def of(cls, x: Floats, verdict: Any, origin: Any) -> "Experience":
        """One name may stand for all the rows."""
        return cls(x, *(np.broadcast_to(np.asarray(n, str), len(x)) for n in (verdict, origin)))

    @classmethod
    def none(cls, model: Model) -> "Experience":
        return cls.of(np.empty((0, len(model.preparation.names)), np.float32), "", "")

    @property
    def rows(self) -> int:
        return len(self.x)

    def take(self, rows: Any) -> "Experience":
        return Experience(*(column[rows] for column in self))

    def joined(self, *others: "Experience") -> "Experience":
        return Experience(*map(np.concatenate, zip(self, *others, strict=True)))

    def without(self, origins: Sequence[str]) -> "Experience":
        return self.take(~np.isin(self.origin, origins))

    def sample(self, most: int, rng: np.random.Generator) -> "Experience":
        return self.take(rng.permutation(self.rows)[:most])

    def fair_sample(self, most: int, rng: np.random.Generator) -> "Experience":
        """Origins with few rows are likely to keep them all."""
        return self.take(np.argsort(rng.random(self.rows) / self.even_weights())[:most])

    def even_weights(self) -> Any:
        """They add up to 1, and each origin has an equal part."""
        names, origins, counts = np.unique(self.origin, return_inverse=True, return_counts=True)
        return 1 / (counts[origins] * len(names))


def as_judged(model: Model, x: Floats) -> Experience:
    verdict = np.array(model.verdicts)[model.judge_matrix(x).verdict]
    return Experience.of(x, verdict, verdict)


def replay_path(model: StrPath) -> Path:
    return Path(f"{model}.replay")


def write_replay(path: StrPath, replay: Experience, model: Model) -> None:
    description: dict[str, Any] = {"features": _fingerprint(model)}
    arrays: Arrays = {"x": replay.x}
    for column in _NAMED:
        names, arrays[column] = np.unique(getattr(replay, column), return_inverse=True)
        description[column] = names.tolist()
    write_archive(path, _KIND, _VERSION, description, arrays, private=True)


def read_replay(path: StrPath, model: Model) -> Experience:
    description, arrays = read_archive(path, _KIND, _VERSION)
    try:
        if description["features"] != _fingerprint(model):
            raise QwardenError(f"{path}: it belongs to another model; move it away")
        x = arrays["x"].astype(np.float32)
        require(x.shape[1:] == (len(model.preparation.names),) and np.isfinite(x).all(), "rows")
        return Experience.of(x, *(np.array(description[c], str)[arrays[c]] for c in _NAMED))
    except (LookupError, TypeError, ValueError):
        raise QwardenError(f"{path}: the replay file is damaged") from None


def _fingerprint(model: Model) -> str:
    """Prepared rows mean something only under the preparation that made them."""
    description, _ = model.preparation.state()
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()
