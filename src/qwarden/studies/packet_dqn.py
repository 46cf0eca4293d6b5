"""Yang 2021, chapter 4: sessions as header images, by the thesis's protocol and by a sound one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from qwarden.detectors.contract import BENIGN, UNKNOWN
from qwarden.detectors.fitting import fit
from qwarden.detectors.model import Model
from qwarden.detectors.packets.confidence import Confidence
from qwarden.detectors.packets.methods import PacketCnn
from qwarden.features.splits import Split, group_folds
from qwarden.metrics import class_scores, confusion_matrix, threshold_curve
from qwarden.studies.findings import Findings
from qwarden.studies.labelled_sessions import at_most, load_sessions
from qwarden.tables.dataset import Dataset

CEILING = 0.0012  # the thesis's false-alarm rate
_FEWEST_SESSIONS = 100  # of a class that takes part
_FOLDS = 3
_ANOMALY_SHARE = 1 / 3  # of the test sessions, as in Table 4.14
_NEVER_UNKNOWN = {"rehearsals": 0, "threshold": 0}
_MASKING = {"unmasked": False, "masked": True}
_DEVELOPMENT = "pisa sanders doup123 ggyggy666 iot-sentinel stratosphere stopddos".split()  # noqa: SIM905

_GAMMAS = (0.1, 0.5, 0.9)
_TABLE_4_11 = {
    ("packet-dqn", "1d"): (98.78, 95.21, 87.12),
    ("packet-dqn", "2d"): (96.07, 93.22, 86.24),
    ("packet-pg", "1d"): (96.17, 90.15, 79.68),
    ("packet-pg", "2d"): (96.03, 87.12, 70.69),
}
_TABLE_4_15 = {0.5: "93.9%, 19.2%", 0.7: "85.1%, 71.1%", 0.9: "43.2%, 86.9%"}
_TABLE_4_17 = {
    ("packet-cnn", "1d"): "92.12%, 5.12%",
    ("packet-cnn", "2d"): "90.68%, 6.44%",
    ("packet-dqn", "1d"): "97.69%, 0.12%",
    ("packet-dqn", "2d"): "95.14%, 3.50%",
}


class Outcome(NamedTuple):
    """Accuracy and detection are means over classes, as if these were of one size."""

    accuracy: float
    detection: float
    false_alarms: float

    def cells(self) -> list[str]:
        return [f"{share:.2%}" for share in self]


def run(data: Path, quick: bool) -> list[Findings]:
    return list(Study(load_sessions(data), rounds=1 if quick else 10).tables(quick))


@dataclass
class Study:
    sessions: Dataset
    rounds: int

    def __post_init__(self) -> None:
        common = self.sessions.frame.filter(pl.len().over("label") >= _FEWEST_SESSIONS)
        self._sample = at_most(self.sessions.with_frame(common), 20_000)
        self._outcomes: dict[tuple[object, ...], Outcome] = {}

    def tables(self, quick: bool) -> Iterator[Findings]:
        yield self.leak()
        if not quick:
            yield from self.anomalies()
            yield self.detection()
            yield self.discounts()
            yield self.beside_flow_features()

    def discounts(self) -> Findings:
        rows = [
            [method, network]
            + [
                f"{self._at_random(method, network, gamma=gamma).accuracy:.2%} ({claim:.2f}%)"
                for gamma, claim in zip(_GAMMAS, claims, strict=True)
            ]
            for (method, network), claims in _TABLE_4_11.items()
        ]
        header = ["Method", "CNN", *(f"Discount {gamma}" for gamma in _GAMMAS)]
        note = f"Unmasked; the thesis's figures are in brackets. {self._protocol()}"
        return Findings("Accuracy by discount (Table 4.11)", header, rows, note)

    def detection(self) -> Findings:
        rows = [[*key, *self._at_random(*key).cells(), claim] for key, claim in _TABLE_4_17.items()]
        header = ["Method", "CNN", "Accuracy", "Detection", "False alarms", "Thesis"]
        note = f"Unmasked, with a ceiling of {CEILING:.2%} on false alarms. {self._protocol()}"
        return Findings("Against supervised learning (Table 4.17)", header, rows, note)

    def anomalies(self) -> Iterator[Findings]:
        thresholds, by_class = [], []
        for name, masked in _MASKING.items():
            confusions = self._with_classes_held_out(masked)
            for threshold, confusion in confusions.items():
                scores = class_scores(confusion)
                how = f"softmax, λ = {threshold}" if threshold else "learned, λ from rehearsals"
                shares = (f"{part[-1]:.1%}" for part in (scores.precision, scores.recall))
                claim = _TABLE_4_15.get(threshold, "")
                thresholds.append([name, how, *shares, f"{scores.accuracy:.1%}", claim])
            scores = class_scores(confusions[0])
            by_class += [[f"{share:.1%}" for share in part] for part in scores[:2]]
        note = (
            f"packet-dqn. Each attack class is held out in one of {_FOLDS} runs, as a part of the "
            f"anomalies, which weigh a third of the test. {self._protocol()}"
        )
        header = ["Images", "Confidence", "Precision", "Recall", "Accuracy", "Thesis"]
        yield Findings("Finding held-out classes (Table 4.15)", header, thresholds, note)
        header = ["Class", *(f"{a}, {b}" for b, a in product(_MASKING, ("Precision", "Recall")))]
        names = [*self._sample.classes(), "anomaly"]
        rows = [list(row) for row in zip(names, *by_class, strict=True)]
        note = "With the learned confidence. The thesis has an accuracy of 84.27%."
        yield Findings("Each class, with anomalies (Table 4.16)", header, rows, note)

    def leak(self) -> Findings:
        rows = []
        for name, masked in _MASKING.items():
            rows.append(["At random", name, *self._at_random(masked=masked).cells()])
        folds = list(group_folds(at_most(self._sample, 2000, "source"), "source", _FOLDS))
        for name, masked in _MASKING.items():
            settings = {"rounds": self.rounds, "masked": masked, **_NEVER_UNKNOWN}
            outcomes = [
                _outcome(fit(fold.train, "packet-dqn", settings=settings), fold.test)
                for fold in folds
            ]
            rows.append(["By source", name, *Outcome(*np.mean(outcomes, axis=0)).cells()])
        header = ["Split", "Images", "Accuracy", "Detection", "False alarms"]
        note = (
            f"packet-dqn. At random: with a ceiling of {CEILING:.2%}. By source: the mean of "
            f"{_FOLDS} folds of whole sources, up to 2,000 sessions of a class from each, and no "
            "ceiling; accuracy is over the classes that a fold's training side has. One seed."
        )
        return Findings("The size of the leak", header, rows, note)

    def beside_flow_features(self) -> Findings:
        """Would images help the bundled detector? Only its development sources may say."""
        is_open = self._sample.frame["source"].is_in(_DEVELOPMENT).to_numpy()
        sessions, areas = at_most(self._sample.take(is_open), 2000, "source"), []
        for train, test, _ in group_folds(sessions, "source", _FOLDS):
            flows = fit(train, "warden", settings={"trees": 0, "unknown": False})
            images = fit(train, "packet-dqn", settings={"rounds": self.rounds, **_NEVER_UNKNOWN})
            scores = [model.judgement(test.frame).score for model in (flows, images)]
            hostile = test.codes("binary", ["benign", "attack"]) != BENIGN
            if 0 < hostile.mean() < 1:
                both = np.mean(scores, axis=0)
                areas.append([threshold_curve(hostile, x).roc_area for x in (*scores, both)])
        names = "Flow features (warden's agent)", "Masked images (packet-dqn)", "The mean of both"
        rows = [
            [name, *(f"{area:.3f}" for area in (*column, np.mean(column)))]
            for name, column in zip(names, np.transpose(areas), strict=True)
        ]
        header = ["Score from", *(f"Fold {number + 1}" for number in range(len(areas))), "Mean"]
        note = f"ROC area on folds of whole sources: {', '.join(_DEVELOPMENT)}. One seed."
        return Findings("Images beside flow features", header, rows, note)

    def _at_random(
        self,
        method: str = "packet-dqn",
        network: str = "1d",
        masked: bool = False,
        gamma: float = 0.1,
    ) -> Outcome:
        if (key := (method, network, masked, gamma)) not in self._outcomes:
            train, test, _ = _split_at_random(self._sample, 0.2)
            settings = {"network": network, "masked": masked, **_NEVER_UNKNOWN}
            settings |= {} if method == "packet-cnn" else {"gamma": gamma}
            self._outcomes[key] = _outcome(self._fit(train, method, settings, CEILING), test)
        return self._outcomes[key]

    def _with_classes_held_out(self, masked: bool) -> dict[float, Any]:
        """Weighted confusion matrices whose last class is the anomaly, by λ; 0 is the learned."""
        train, test, _ = _split_at_random(self._sample, 0.2)
        classes = self._sample.classes()
        truth, anomaly = test.codes(classes=classes), len(classes)
        confusions = {key: np.zeros((anomaly + 1, anomaly + 1)) for key in (*_TABLE_4_15, 0)}
        for fold in range(_FOLDS):
            is_held_out = np.isin(np.arange(anomaly), np.arange(1 + fold, anomaly, _FOLDS))
            taught = train.take(~is_held_out[train.codes(classes=classes)])
            model = self._fit(taught, "packet-dqn", {"masked": masked})
            detector = _packet_detector(model)
            reading = detector.reader(model.prepare(test.frame))
            cues = detector.territories.cues(reading)
            named = np.flatnonzero(~is_held_out)[reading.logits.argmax(axis=1)]
            shares = np.where(is_held_out, _ANOMALY_SHARE, 1 - _ANOMALY_SHARE)
            shares /= np.bincount(is_held_out)[is_held_out.astype(int)]
            for threshold, confusion in confusions.items():
                confidence = Confidence.softmax(threshold) if threshold else detector.confidence
                verdicts = np.where(confidence.doubt(cues) > 0, anomaly, named)
                counts = confusion_matrix(truth, verdicts, anomaly + 1)[:anomaly]
                weighted = counts * (shares / counts.sum(axis=1))[:, None] * len(test)
                np.add.at(confusion, np.where(is_held_out, UNKNOWN, np.arange(anomaly)), weighted)
        return confusions

    def _fit(
        self, sessions: Dataset, method: str, settings: dict[str, Any], ceiling: float | None = None
    ) -> Model:
        train, validation, _ = _split_at_random(sessions, 0.2, seed=1)
        settings = settings | {"rounds": self.rounds}
        return fit(train, method, settings=settings, validation=validation, false_alarms=ceiling)

    def _protocol(self) -> str:
        return (
            f"{len(self._sample):,} sessions of {len(self._sample.classes())} classes, split 4:1 "
            "at random; classes weigh the same in training and in scores. "
            f"{self.rounds} rounds, one seed."
        )


def _split_at_random(sessions: Dataset, share: float, seed: int = 0) -> Split:
    """The thesis's split. It leaks: an attack's sessions, even equal ones, are on both sides."""
    is_test = np.random.default_rng(seed).random(len(sessions)) < share
    return Split(sessions.take(~is_test), sessions.take(is_test))


def _packet_detector(model: Model) -> PacketCnn:
    assert isinstance(model.detector, PacketCnn)
    return model.detector


def _outcome(model: Model, test: Dataset) -> Outcome:
    sessions, truth = model.prepare(test.frame), test.codes(classes=model.classes)
    named, is_known = _packet_detector(model).reader(sessions).logits.argmax(axis=1), truth >= 0
    scores = class_scores(confusion_matrix(truth[is_known], named[is_known], len(model.classes)))
    flagged, labels = model.judge_matrix(sessions).verdict != BENIGN, test.codes()
    benign, *attacks = np.bincount(labels, flagged) / np.bincount(labels)
    return Outcome(float(scores.recall[scores.rows > 0].mean()), float(np.mean(attacks)), benign)
