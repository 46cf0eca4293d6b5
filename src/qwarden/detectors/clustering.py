"""Principal components, and one library algorithm from each of the five families of clustering."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from qwarden.detectors.contract import Codes, Floats
from qwarden.features.columns import Columns
from qwarden.features.scaling import Pca

# These algorithms take quadratic time, or many passes, so they see a sample; every other row
# joins the cluster of its nearest neighbour there.
_SAMPLE_ROWS = 6000
_GRID_AXES, _GRID_BINS = 4, 5


class Components(NamedTuple):
    mean: Floats  # [features]
    axes: Floats  # [components, features]
    shares: Floats  # [components], of the variance

    @classmethod
    def fit(cls, x: Floats, variance: float) -> "Components":
        pca = Pca.fit(Columns({str(n): values for n, values in enumerate(x.T)}, {}, {}), variance)
        held = ((x - pca.mean) @ pca.components.T).var(axis=0)
        return cls(pca.mean, pca.components, held / max(x.var(axis=0).sum(), 1e-12))

    def __call__(self, x: Floats) -> Floats:
        rotated: Floats = (x - self.mean) @ self.axes.T
        return rotated


def _partitioning(z: Floats, count: int, seed: int) -> Any:
    from sklearn.cluster import MiniBatchKMeans

    return MiniBatchKMeans(count, n_init=1, random_state=seed).fit_predict(z)


def _hierarchical(z: Floats, count: int, seed: int) -> Any:
    from sklearn.cluster import AgglomerativeClustering

    return _by_sample(AgglomerativeClustering(count, linkage="ward"), z, seed)


def _density(z: Floats, count: int, seed: int) -> Any:
    """What HDBSCAN calls noise is one more cluster."""
    from sklearn.cluster import HDBSCAN

    smallest = max(min(len(z), _SAMPLE_ROWS) // (4 * count), 2)
    return _by_sample(HDBSCAN(smallest, copy=True), z, seed)


def _grid(z: Floats, count: int, seed: int) -> Any:
    """Each occupied cell of a grid over the first components is a cluster."""
    from sklearn.preprocessing import KBinsDiscretizer

    grid = KBinsDiscretizer(_GRID_BINS, encode="ordinal", strategy="uniform", subsample=None)
    cells = grid.fit_transform(z[:, :_GRID_AXES])
    return cells @ _GRID_BINS ** np.arange(cells.shape[1])


def _model(z: Floats, count: int, seed: int) -> Any:
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(count, covariance_type="diag", reg_covar=1e-2, random_state=seed)
    return mixture.fit(_sample(z, seed).astype(np.float64)).predict(z)


def _sample(z: Floats, seed: int) -> Floats:
    return z[np.random.default_rng(seed).permutation(len(z))[:_SAMPLE_ROWS]]


def _by_sample(algorithm: Any, z: Floats, seed: int) -> Any:
    from sklearn.metrics import pairwise_distances_argmin

    sample = _sample(z, seed)
    return algorithm.fit_predict(sample)[pairwise_distances_argmin(z, sample)]


FAMILIES: dict[str, Callable[[Floats, int, int], Any]] = {
    "partitioning": _partitioning,
    "hierarchical": _hierarchical,
    "density": _density,
    "grid": _grid,
    "model": _model,
}

_FEWEST_MEMBERS = 20  # on average


def clusters_of(z: Floats, family: str = "partitioning", count: int = 64, seed: int = 0) -> Codes:
    """Each row's cluster, numbered from 0 with no gaps. `count` is about how many to make."""
    count = min(count, min(len(z), _SAMPLE_ROWS) // _FEWEST_MEMBERS)
    if count < 2:
        return np.zeros(len(z), np.int32)
    with warnings.catch_warnings(action="ignore"):  # of fewer distinct rows than clusters
        labels = FAMILIES[family](z, count, seed)
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)
