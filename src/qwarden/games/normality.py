"""The unsupervised reward: how normal a flow is, from the cluster that it falls into.

"Small clusters are abnormal" fails on a flood, which makes the largest. So a cluster's size counts
occasions, not flows, and is weighed by how varied the cluster is: people's traffic is various, and
a tool's is all alike. That weight locates the heart of the traffic. A flow is normal when it lies
near the heart, or its cluster is spread over time and hosts, and it did not come in a crowd.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from qwarden.rl.layers import Array

SLOT = "5m"  # flows of one cluster and one host within this time are one occasion

_GRAIN = 0.02  # of a feature's range; less variation than this is none
_REACH = 1.25  # times the typical distance from the heart
_LEAST_DISTANCE = 0.12  # of the features' ranges, on average: nearer than this is never far
_LEAST_CROWD = 8
_DISTANCE_SHARPNESS, _CROWDING_SHARPNESS = 16, 4  # how fast normality falls at each limit


class Traits(NamedTuple):
    """One value for each flow. Distance and crowding are 1 at the limit of what is normal."""

    size: Array  # its cluster's occasions
    variety: Array  # the opposite of its cluster's density
    spread: Array  # how much of the time and of the hosts its cluster covers, 0 to 1
    distance: Array
    crowding: Array

    @property
    def normality(self) -> Array:
        """From 0 to 1; over a half is normal."""
        far, crowded = self.distance**_DISTANCE_SHARPNESS, self.crowding**_CROWDING_SHARPNESS
        return 1 / (1 + far) / (1 + crowded)


def sightings(flows: pl.DataFrame) -> pl.DataFrame | None:
    """The time slot and the hosts of each flow, if the table tells them."""
    if flows.schema.get("start") != pl.Datetime or not {"src_ip", "dst_ip"} <= set(flows.columns):
        return None
    seen = flows.select(pl.col("start").dt.truncate(SLOT).alias("slot"), "src_ip", "dst_ip")
    return seen if all(column.count() for column in seen) else None


def traits(x: Array, origins: Array, clusters: Array, seen: pl.DataFrame | None) -> Traits:
    """`origins` numbers the column behind each feature, and `clusters` each row's, with no gaps."""
    span = np.ptp(x, axis=0)
    x = x / np.where(span > 0, span, 1)
    members = [x[clusters == cluster] for cluster in range(clusters.max() + 1)]
    crowd, spread = _crowd_and_spread(clusters, seen)

    size = np.bincount(clusters, 1 / crowd)
    is_amount = np.bincount(origins)[origins] == 1  # a scan tries every value of a category
    variances = np.array([rows[:, is_amount].var(axis=0) for rows in members])
    variety = np.log1p(variances / _GRAIN**2).sum(axis=1) + 1e-6
    centres = np.array([rows.mean(axis=0) for rows in members])
    heart = np.array([_quantile(values, size * variety, 0.5) for values in centres.T])

    distance = np.abs(x - heart).sum(axis=1, dtype=np.float64)
    least = _LEAST_DISTANCE * (origins.max() + 1)
    typical = max(_quantile(distance, variety[clusters] / crowd, 0.5), least)
    usual_crowd = max(2 * _quantile(crowd, 1 / crowd, 0.9), _LEAST_CROWD)
    reach = _REACH * typical * (1 + spread)
    return Traits(size[clusters], variety[clusters], spread, distance / reach, crowd / usual_crowd)


def _crowd_and_spread(clusters: Array, seen: pl.DataFrame | None) -> tuple[Array, Array]:
    if seen is None:
        return np.ones(len(clusters)), np.zeros(len(clusters))

    def covered(name: str) -> pl.Expr:
        return pl.col(name).n_unique().over("cluster") / pl.col(name).n_unique()

    hosts = ("src_ip", "dst_ip")
    crowd, spread = seen.with_columns(cluster=clusters).select(
        crowd=pl.max_horizontal(pl.len().over("cluster", "slot", host) for host in hosts),
        spread=(covered("slot") * pl.max_horizontal(map(covered, hosts))).sqrt(),
    )
    return crowd.to_numpy().astype(np.float64), spread.to_numpy()


def _quantile(values: Array, weights: Array, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def rewards(normality: Array) -> Array:
    """For the verdicts benign and attack.

    >>> rewards(np.array([1.0, 0.25])).tolist()
    [[1.0, -1.0], [-0.5, 0.5]]
    """
    return np.outer(2 * normality - 1, [1, -1])


def counterfeits(x: Array, origins: Array, count: int, rng: np.random.Generator) -> Array:
    """Rows with some of their columns taken from other rows. One-hot flags move together."""
    own, other = x[rng.integers(len(x), size=(2, count))]
    is_swapped = rng.random((count, origins.max() + 1)) < rng.uniform(0.1, 0.5, (count, 1))
    return np.where(is_swapped[:, origins], other, own)
