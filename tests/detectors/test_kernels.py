"""The scoring kernels against the libraries that trained their weights."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.ensemble import RandomForestClassifier

from qwarden.detectors.baselines import _tree_of
from qwarden.detectors.boosting import boost, boosted_trees
from qwarden.detectors.contract import Examples
from qwarden.detectors.dense import DenseNetwork
from qwarden.detectors.novelty import Novelty, fit_mixture
from qwarden.detectors.trees import Trees, flatten
from qwarden.rl.layers import forward, new_network

RNG = np.random.default_rng(0)
X = (RNG.integers(-3, 4, (700, 7)) * (RNG.random((700, 7)) < 0.7)).astype(np.float32)
X[:400, 2] = 0


def test_dense_kernel_is_the_forward_pass():
    network = [layer._replace(bias=layer.bias + 0.3) for layer in new_network(RNG, [7, 9, 1, 3])]
    assert pytest.approx(forward(network, X), abs=1e-4) == DenseNetwork(tuple(network), 7, 3)(X).T


@pytest.mark.parametrize("classes", [2, 3])
def test_trees_give_xgboosts_margins(classes):
    y = (X[:, :3].sum(axis=1) % classes).astype(np.int32)
    rows = Examples(X, y, np.ones(len(y), np.float32), y)
    margins = boost(rows, classes, 4, base_score=0.5).inplace_predict(X, predict_type="margin")
    ours = Trees(boosted_trees(rows, classes, 4), 7, classes)(X)
    theirs = [np.zeros(len(X)), margins] if classes == 2 else margins.T
    assert ours - ours[0] == pytest.approx(np.array(theirs) - theirs[0], abs=1e-5)


def test_trees_give_scikit_learns_votes_even_on_a_threshold():
    forest = RandomForestClassifier(3, random_state=0).fit(X, X[:, :3].sum(axis=1) % 3)
    trees = Trees(flatten([_tree_of(one, one.tree_.value[:, 0] / 3) for one in forest]), 7, 3)
    assert pytest.approx(forest.predict_proba(X + 0.5), abs=1e-6) == trees(X + 0.5).T


def test_novelty_is_the_best_components_log_likelihood():
    mixture = fit_mixture(X, np.full(7, 6, np.float32), 5, RNG)
    scaled = ((X - mixture["origin"]) / mixture["span"])[:, None]
    density = norm.logpdf(scaled, mixture["mean"], mixture["variance"] ** 0.5).sum(axis=-1)
    expected = -(density + np.log(mixture["share"])).max(axis=1) - 3.5 * np.log(2 * np.pi)
    assert Novelty(mixture, 7).place(X).surprise == pytest.approx(expected, abs=1e-2)


def test_a_lone_row_repeated_never_becomes_a_component():
    rows = np.vstack([X, np.full((50, 7), 99, np.float32)])
    mixture = fit_mixture(RNG.permutation(rows), np.ones(7, np.float32), 8, RNG)
    assert mixture["mean"].max() < 50
