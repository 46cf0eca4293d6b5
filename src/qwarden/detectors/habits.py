"""Which of a site's unlabelled flows are its habits, and which may be an attack under way."""

from typing import Any

import numpy as np
import polars as pl

from qwarden.detectors.clustering import Components, clusters_of
from qwarden.detectors.contract import BENIGN, UNKNOWN, Floats
from qwarden.detectors.model import Model
from qwarden.games import normality

_STRAY_SHARE = 0.2  # of a cluster; where more is flagged, the flags are no accident
_WIDESPREAD_HOSTS, _WIDESPREAD_SLOTS = 5, 3


def habitual(model: Model, flows: pl.DataFrame, x: Floats, accused: Any, seed: int = 0) -> Any:
    """A mask of the flows to take as benign. `accused` marks those of an incident's hosts.

    A flow must be normal by its cluster, which rules out even a flood that the model misses. If it
    is flagged, it must be a stray in a harmless cluster. Of incidents, only one sort passes: flows
    like no known attack, between many hosts, most of the time.
    """
    clusters = clusters_of(Components.fit(x, 0.97)(x), seed=seed)
    origins = model.preparation.origin_codes
    seen, verdict = normality.sightings(flows), model.judge_matrix(x).verdict
    is_normal = normality.traits(x, origins, clusters, seen).normality > 0.5

    flagged_share = np.bincount(clusters, verdict != BENIGN) / np.bincount(clusters)
    is_harmless = (verdict == BENIGN) | (flagged_share[clusters] < _STRAY_SHARE)
    return is_normal & (is_harmless & ~accused | _widespread(seen, clusters, verdict == UNKNOWN))


def _widespread(seen: pl.DataFrame | None, clusters: Any, is_unknown: Any) -> Any:
    if seen is None:
        return np.zeros(len(clusters), bool)

    def distinct(name: str) -> pl.Expr:
        return pl.col(name).n_unique().over("cluster", "is_unknown")

    is_widespread = pl.all_horizontal(
        "is_unknown",
        distinct("src_ip") >= _WIDESPREAD_HOSTS,
        distinct("dst_ip") >= _WIDESPREAD_HOSTS,
        distinct("slot") >= (pl.col("slot").n_unique() / 2).clip(_WIDESPREAD_SLOTS),
    )
    flows = seen.with_columns(cluster=clusters, is_unknown=is_unknown)
    return flows.select(is_widespread).to_series().to_numpy()
