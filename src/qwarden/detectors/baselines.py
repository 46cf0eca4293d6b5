"""The thesis's baselines and XGBoost, with their libraries' defaults, behind the one contract."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qwarden.detectors.archive import Arrays
from qwarden.detectors.classifier import Classifier
from qwarden.detectors.contract import Examples, Floats, Lesson, require
from qwarden.detectors.dense import DenseNetwork
from qwarden.detectors.settings import Settings, setting
from qwarden.detectors.trees import Tree, Trees, flatten
from qwarden.rl.layers import Dense, from_arrays, to_arrays

_COUNT = (1, 100_000)
_POSITIVE = (1e-8, math.inf)


@dataclass(frozen=True)
class XgboostSettings(Settings):
    rounds: int = setting(100, "Boosting rounds.", allowed=_COUNT, search=(10, 1000), log=True)
    depth: int = setting(6, "Depth of the trees.", allowed=(1, 100), search=(2, 12))
    learning_rate: float = setting(
        0.3, "Shrinkage.", allowed=(1e-8, 1), search=(0.05, 0.5), log=True
    )
    leaf_weight: float = setting(
        1.0, "Least evidence in a leaf (min_child_weight).", search=(0.01, 10), log=True
    )
    columns: float = setting(
        1.0, "Share of the features that a tree sees.", allowed=(0.01, 1), search=(0.2, 1)
    )
    balance: float = setting(
        0.0, "Weigh rare classes up: 1 makes all weigh the same.", allowed=(0, 1), search=(0, 1)
    )

    def growth(self) -> dict[str, Any]:
        """In XGBoost's words."""
        return {
            "max_depth": self.depth,
            "eta": self.learning_rate,
            "min_child_weight": self.leaf_weight,
            "colsample_bytree": self.columns,
        }

    def weighed(self, rows: Examples, counts: Any = None) -> Examples:
        """With `balance` applied. If the rows are one batch, `counts` are each class's in all."""
        counts = np.maximum(np.bincount(rows.y) if counts is None else counts, 1)
        factors = counts**-self.balance / np.average(counts**-self.balance, weights=counts)
        return rows._replace(weight=(rows.weight * factors[rows.y]).astype(np.float32))


class Xgboost(Classifier):
    """XGBoost itself scores, so that it is the peer in speed too. Its format is plain data."""

    settings = XgboostSettings

    def __init__(self, arrays: Arrays, features: int, classes: int) -> None:
        from xgboost import Booster

        super().__init__(arrays, features, classes)
        require(arrays["booster"].size, "no trees")
        self._booster = Booster(model_file=bytearray(arrays["booster"].tobytes()))
        require(len(self.logits(np.zeros((1, features), np.float32))) == classes, "classes")

    @classmethod
    def learn(cls, lesson: Lesson, settings: XgboostSettings) -> Arrays:
        from qwarden.detectors.boosting import boost

        rows = settings.weighed(lesson.training)
        return cls.packed(boost(rows, lesson.classes, settings.rounds, **settings.growth()))

    @staticmethod
    def packed(booster: Any) -> Arrays:
        return {"booster": np.frombuffer(booster.save_raw("ubj"), np.uint8)}

    def logits(self, x: Floats) -> Floats:
        margins: Floats = self._booster.inplace_predict(x, predict_type="margin")
        return margins.T if margins.ndim == 2 else np.array([np.zeros_like(margins), margins])


class _Votes(Classifier):
    """Trees whose leaves add up to each class's share of the vote."""

    def __init__(self, arrays: Arrays, features: int, classes: int) -> None:
        super().__init__(arrays, features, classes)
        self._trees = Trees(arrays, features, classes)

    def logits(self, x: Floats) -> Floats:
        logits: Floats = np.log(self._trees(x) + np.float32(1e-3))
        return logits


def _tree_of(estimator: Any, value: Any) -> Tree:
    """scikit-learn goes left on equality, and keeps its thresholds in double precision."""
    tree = estimator.tree_
    rounded = tree.threshold.astype(np.float32)
    above = np.where(rounded > tree.threshold, rounded, np.nextafter(rounded, np.inf))
    return Tree(tree.feature, above, tree.children_left, tree.children_right, value)


@dataclass(frozen=True)
class ForestSettings(Settings):
    trees: int = setting(100, "Trees.", allowed=_COUNT, search=(10, 500), log=True)
    depth: int = setting(0, "Depth of the trees; 0 for no limit.", search=(4, 40))


class Forest(_Votes):
    settings = ForestSettings

    @classmethod
    def learn(cls, lesson: Lesson, settings: ForestSettings) -> Arrays:
        from sklearn.ensemble import RandomForestClassifier

        rows, seed = lesson.training, lesson.journal.seed
        forest = RandomForestClassifier(
            settings.trees, max_depth=settings.depth or None, random_state=seed, n_jobs=-1
        )
        forest.fit(rows.x, rows.y, rows.weight)
        return flatten([_tree_of(one, one.tree_.value[:, 0] / len(forest)) for one in forest])


@dataclass(frozen=True)
class AdaboostSettings(Settings):
    rounds: int = setting(50, "Boosting rounds.", allowed=_COUNT, search=(10, 500), log=True)
    depth: int = setting(1, "Depth of the trees.", allowed=(1, 64), search=(1, 6))


class Adaboost(_Votes):
    settings = AdaboostSettings

    @classmethod
    def learn(cls, lesson: Lesson, settings: AdaboostSettings) -> Arrays:
        from sklearn.ensemble import AdaBoostClassifier
        from sklearn.tree import DecisionTreeClassifier

        rows, stump = lesson.training, DecisionTreeClassifier(max_depth=settings.depth)
        boosted = AdaBoostClassifier(
            stump, n_estimators=settings.rounds, random_state=lesson.journal.seed
        )
        boosted.fit(rows.x, rows.y, rows.weight)
        says = boosted.estimator_weights_ / boosted.estimator_weights_.sum()
        one_hot = np.eye(lesson.classes)
        return flatten(
            [
                _tree_of(one, say * one_hot[one.tree_.value[:, 0].argmax(axis=1)])
                for one, say in zip(boosted, says, strict=False)
            ]
        )


@dataclass(frozen=True)
class SvmSettings(Settings):
    waves: int = setting(512, "Random features that stand in for the kernel.", allowed=(1, 8192))
    penalty: float = setting(1.0, "C.", allowed=_POSITIVE, search=(0.01, 100), log=True)
    sharpness: float = setting(
        1.0, "Gamma, as a multiple of the usual.", allowed=_POSITIVE, search=(0.1, 10), log=True
    )


class Svm(Classifier):
    """An RBF kernel by random Fourier features, since support vectors would be training rows."""

    settings = SvmSettings

    def __init__(self, arrays: Arrays, features: int, classes: int) -> None:
        super().__init__(arrays, features, classes)
        waves = len(arrays["waves.0.bias"])
        self._waves = DenseNetwork(from_arrays(arrays, "waves"), features, waves)
        self._planes = DenseNetwork(from_arrays(arrays, "planes"), waves, classes)

    @classmethod
    def learn(cls, lesson: Lesson, settings: SvmSettings) -> Arrays:
        from sklearn.linear_model import SGDClassifier

        rows, rng = lesson.training, lesson.journal.rng("waves")
        gamma = settings.sharpness / (rows.x.shape[1] * rows.x.var())
        frequency = rng.normal(0, (2 * gamma) ** 0.5, (rows.x.shape[1], settings.waves))
        phase = rng.uniform(0, 2 * np.pi, settings.waves)
        waves = Dense(frequency.astype(np.float32), phase.astype(np.float32))
        height = (2 / settings.waves) ** 0.5
        svm = SGDClassifier(
            alpha=1 / (settings.penalty * len(rows.y)), random_state=lesson.journal.seed, n_jobs=-1
        )
        svm.fit(
            height * np.cos(rows.x @ waves.weight + waves.bias), rows.y, None, None, rows.weight
        )
        # With two classes there is one plane, the second's.
        spare = lesson.classes - len(svm.coef_)
        planes = Dense(
            np.pad(height * svm.coef_.T, ((0, 0), (spare, 0))), np.pad(svm.intercept_, (spare, 0))
        )
        return to_arrays((waves,), "waves") | to_arrays((planes,), "planes")

    def logits(self, x: Floats) -> Floats:
        return self._planes(np.cos(self._waves(x).T, order="C"))
