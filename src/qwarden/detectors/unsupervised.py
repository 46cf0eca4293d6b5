"""`unsupervised`: Double DQN on principal components, rewarded by clusters and by no label."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from qwarden.detectors.archive import Arrays, within
from qwarden.detectors.clustering import FAMILIES, Components
from qwarden.detectors.contract import Detector, Floats, Judgement, Lesson, require
from qwarden.detectors.dense import DenseNetwork
from qwarden.detectors.novelty import Novelty
from qwarden.detectors.settings import Settings, setting
from qwarden.detectors.thresholds import score_of
from qwarden.detectors.trees import Trees
from qwarden.rl.layers import Dense, from_arrays

ODDS_OF_THE_TYPICAL = -5  # of an attack; they are even for one normal flow in a hundred
_COUNT = (1, 4096)
_PARTS_SHOWN = 4


@dataclass(frozen=True)
class UnsupervisedSettings(Settings):
    clean: bool = setting(False, "Take every row of the input to be benign.")
    clustering: str = setting("hierarchical", "The family of clustering.", choices=(*FAMILIES,))
    clusters: int = setting(
        64, "About how many clusters to make.", allowed=(2, 256), search=(16, 256), log=True
    )
    variance: float = setting(0.97, "Share of the variance that PCA keeps.", allowed=(0.1, 1))
    mixture: int = setting(
        256, "Gaussians that describe the normal flows.", allowed=_COUNT, search=(8, 256), log=True
    )
    episodes: int = setting(6, "Episodes of 256 states; 0 for the cluster score alone.")
    group: int = setting(32, "Flows in a state.", allowed=_COUNT)
    hidden: int = setting(64, "Width of the two hidden layers.", allowed=_COUNT)
    gamma: float = setting(0.01, "Discount.", allowed=(0, 0.99))
    learning_rate: float = setting(3e-3, "Of Adam, at the start.", allowed=(1e-8, 1))
    counterfeits: float = setting(
        0.25, "Share of the flows dealt that are made up from parts of others.", allowed=(0, 0.9)
    )


class Component(NamedTuple):
    share: float  # of the variance
    columns: dict[str, float]  # what each column contributes, the most first; they add up to 1


def largest_parts(columns: dict[str, float]) -> str:
    """Of a component's columns, for people to read."""
    return ", ".join(f"{name} {part:.0%}" for name, part in islice(columns.items(), _PARTS_SHOWN))


class Views:
    """Three measures of how unlike the normal flows a flow is, each blind where another sees."""

    def __init__(self, arrays: Arrays, features: int) -> None:
        self._fine, self._broad = (Novelty(within(arrays, x), features) for x in ("fine", "broad"))
        self._mismatch = Trees(within(arrays, "mismatch"), features, 2)

    def __call__(self, x: Floats) -> Floats:
        """[views, rows]"""
        distances = (
            self._fine.place(x).distance + 1,  # from the nearest sort of normal traffic
            self._broad.place(x).distance + 2,  # from all of it: a harmless new service is near
        )
        tamed = np.log(np.nan_to_num(distances, nan=np.inf).clip(1, 1e30))
        return np.vstack([tamed, self._mismatch(x)[1]])  # usual values, in unusual company


class ClusterScore:
    """Log-odds of an attack: the mean of the views, on one scale."""

    def __init__(self, arrays: Arrays, features: int) -> None:
        self._views = Views(arrays, features)
        self._centres, self._gains = arrays["scales"].astype(np.float32).reshape(2, 3, 1)

    def __call__(self, x: Floats) -> Floats:
        odds: Floats = ((self._views(x) - self._centres) * self._gains).mean(axis=0)
        return odds


class Unsupervised(Detector):
    settings = UnsupervisedSettings
    keeps_a_ceiling = True
    reads_labels = False

    def __init__(self, arrays: Arrays, features: int, classes: int) -> None:
        super().__init__(arrays, features, classes)
        require(classes == 2, "classes")
        self.cluster_score = ClusterScore(arrays, features)
        self._components = Components(**within(arrays, "components"))
        self._say, self._bar = arrays["decision"].astype(np.float32).reshape(2)
        # The rotation is linear, so it folds into the first layer.
        (first, *others), (mean, axes, _) = from_arrays(arrays, "agent"), self._components
        folded = Dense(axes.T @ first.weight, first.bias - mean @ axes.T @ first.weight)
        self._agent = DenseNetwork((folded, *others), features, classes)

    @classmethod
    def fit(cls, lesson: Lesson, settings: UnsupervisedSettings) -> Self:
        from qwarden.detectors.unsupervised_training import train

        return cls(train(lesson, settings), lesson.training.x.shape[1], lesson.classes)

    def agent_score(self, x: Floats) -> Floats:
        """Log-odds that attack is the verdict that pays."""
        benign, attack = self._agent(x)
        odds: Floats = np.nan_to_num(attack - benign).clip(-1e30, 1e30) / 2
        return odds

    def evidence(self, x: Floats) -> Floats:
        # Far from all that it has met, a network can be as sure as it likes that a flow is benign.
        advantage = self.agent_score(x).clip(min=ODDS_OF_THE_TYPICAL)
        total: Floats = self.cluster_score(x) + self._say * advantage
        return total

    def judge(self, x: Floats) -> Judgement:
        margin = self.evidence(x) - self._bar
        verdict = (margin > 0).astype(np.int32)
        return Judgement(verdict, verdict, score_of(margin))

    def components(self, origins: Sequence[str]) -> list[Component]:
        """What each principal component is made of; `origins` names each feature's column."""
        names, columns = np.unique(origins, return_inverse=True)
        made = []
        for share, axis in zip(self._components.shares, self._components.axes, strict=True):
            parts = np.bincount(columns, np.square(axis))
            order = np.argsort(-parts)
            made.append(Component(float(share), {str(names[n]): float(parts[n]) for n in order}))
        return made
