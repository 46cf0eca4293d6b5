"""Growing boosted trees with XGBoost. Scoring with `warden` never imports this."""

import json
import os
from collections.abc import Iterable
from typing import Any

# OpenMP's idle threads spin for so long that, on a busy machine, training takes ten times longer.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

import numpy as np
import xgboost

from qwarden.detectors.archive import Arrays
from qwarden.detectors.contract import Examples
from qwarden.detectors.trees import Tree, flatten
from qwarden.progress import Report, progress


class _Reporter(xgboost.callback.TrainingCallback):
    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report = report

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self._report(epoch + 1)
        return False


def goal(classes: int) -> dict[str, Any]:
    """With two classes there is one margin, the second class's; else there is one for each."""
    if classes == 2:
        return {"objective": "binary:logistic"}
    return {"objective": "multi:softprob", "num_class": classes}


def boost(rows: Examples, classes: int, rounds: int, **parameters: Any) -> xgboost.Booster:
    bins = parameters.get("max_bin", 256)
    matrix = xgboost.QuantileDMatrix(rows.x, rows.y, weight=rows.weight, max_bin=bins)
    return grow(matrix, classes, rounds, **parameters)


def grow(matrix: xgboost.DMatrix, classes: int, rounds: int, **parameters: Any) -> xgboost.Booster:
    with progress("Growing trees", rounds) as report:
        parameters = goal(classes) | parameters
        return xgboost.train(parameters, matrix, rounds, callbacks=[_Reporter(report)])


def boosted_trees(
    rows: Examples, classes: int, rounds: int, offsets: Iterable[float] = (), **parameters: Any
) -> Arrays:
    """The arrays of `Trees` that give a logit for each class, plus that class's offset."""
    booster = boost(rows, classes, rounds, base_score=0.5, **parameters)  # so, no intercept
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    trees = []
    for tree, output in zip(model["trees"], model["tree_info"], strict=True):
        parts = "split_indices", "split_conditions", "left_children", "right_children"
        feature, condition, left, right = (np.array(tree[part]) for part in parts)
        output = 1 if classes == 2 else output
        trees.append(Tree(feature, condition, left, right, condition[:, None], output))
    leaf = np.array([-1])
    trees += [Tree(leaf, leaf, leaf, leaf, [[value]], at) for at, value in enumerate(offsets)]
    return flatten(trees)


def lookout_trees(rows: Examples, rounds: int, seed: int) -> Arrays:
    """Deep trees that tell benign rows from all others, made-up ones included."""
    either = rows._replace(y=rows.y.clip(0, 1))
    return boosted_trees(
        either, 2, rounds, max_depth=8, colsample_bytree=0.5, max_bin=64, seed=seed
    )
