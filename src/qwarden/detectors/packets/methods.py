"""`packet-dqn`, `packet-pg` and the supervised `packet-cnn`. They differ only in how they train."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from qwarden.detectors.archive import Arrays, grouped, within
from qwarden.detectors.contract import (
    UNKNOWN,
    Codes,
    Detector,
    Examples,
    Floats,
    Judgement,
    Lesson,
    require,
)
from qwarden.detectors.packets.confidence import Confidence, Rehearsal
from qwarden.detectors.packets.reader import Reader
from qwarden.detectors.packets.settings import PacketDqnSettings, PacketPgSettings, PacketSettings
from qwarden.detectors.packets.territories import Territories
from qwarden.detectors.thresholds import (
    held_out_benign,
    likeliest_attack,
    lowest_threshold,
    score_of,
)
from qwarden.images.layout import RECORD

if TYPE_CHECKING:
    from qwarden.detectors.packets.training import School

_TERRITORY_SESSIONS, _REHEARSAL_SESSIONS = 6000, 1000  # of each class
_HELD_OUT_PART = 3  # a rehearsal holds out one attack class in this many


class Evidence(NamedTuple):
    attack: Codes  # the likeliest
    lead: Floats  # of that attack over benign
    doubt: Floats  # positive where the confidence is under λ

    @property
    def hostility(self) -> Floats:
        return np.maximum(self.lead, self.doubt)


class PacketCnn(Detector):
    """A session gets its likeliest class, or `unknown` if the confidence is under λ."""

    settings = PacketSettings
    validates = True
    reads_packets = True

    def __init__(self, arrays: Arrays, features: int, classes: int) -> None:
        super().__init__(arrays, features, classes)
        self.reader = Reader.from_arrays(within(arrays, "reader"))
        self.territories = Territories(within(arrays, "territories"), classes)
        self.confidence = Confidence(**within(arrays, "confidence"))
        self._bar = np.float32(arrays["bar"].item())
        blank = self.reader(np.array([bytes(RECORD)], object))
        require(blank.logits.shape == (1, classes), "number of outputs")
        require(len(self.territories.by_class) == classes, "number of territories")
        for territory in self.territories.by_class.values():
            self.confidence.doubt(territory.cues(blank))

    @classmethod
    def fit(cls, lesson: Lesson, settings: PacketSettings) -> Self:
        from qwarden.detectors.packets.training import open_school

        school = open_school(lesson, settings)
        reader = school.train("network", settings.rounds)
        confidence = Confidence.softmax(settings.threshold)
        if rehearsals := _rehearsals(school):
            learned = settings.confidence == "learned"
            confidence = Confidence.fit(rehearsals, settings.precision, learned=learned)
        arrays = {"bar": np.zeros(1, np.float32)} | grouped(
            reader=reader.to_arrays(),
            territories=_territories(lesson, reader, lesson.training).arrays,
            confidence=confidence._asdict(),
        )
        if lesson.false_alarms is not None:
            benign = held_out_benign(lesson.validation, lesson.false_alarms)
            hostility = cls(arrays, 0, lesson.classes).evidence(benign.x).hostility
            arrays["bar"] += max(0, lowest_threshold(hostility, benign.weight, lesson.false_alarms))
        return cls(arrays, 0, lesson.classes)

    def evidence(self, sessions: np.ndarray) -> Evidence:
        reading = self.reader(sessions)
        doubt = self.confidence.doubt(self.territories.cues(reading))
        return Evidence(*likeliest_attack(reading.logits.T), doubt)

    def judge(self, x: np.ndarray) -> Judgement:
        evidence = self.evidence(x)
        margin = evidence.hostility - self._bar
        nearest = evidence.attack * (margin > 0)
        verdict = np.where((margin > 0) & (evidence.doubt > 0), np.int32(UNKNOWN), nearest)
        return Judgement(verdict, nearest, score_of(margin))


class PacketDqn(PacketCnn):
    settings = PacketDqnSettings


class PacketPg(PacketCnn):
    settings = PacketPgSettings


def _rehearsals(school: "School") -> list[Rehearsal]:
    """Shorter runs, each without some attack classes. It takes two to hold one out."""
    lesson, settings = school.lesson, school.settings
    rng = lesson.journal.rng("rehearsals")
    attacks = rng.permutation(np.arange(1, lesson.classes))
    parts = np.array_split(attacks, min(max(_HELD_OUT_PART, settings.rehearsals), len(attacks)))
    rehearsals = []
    for number, held_out in enumerate(parts[: settings.rehearsals] if len(attacks) > 1 else []):
        taught = ~np.isin(np.arange(lesson.classes), held_out)
        reader = school.train(f"rehearsal {number + 1}", -(-settings.rounds // 2), taught)
        known, unknown = (lesson.training.take(m[lesson.training.y]) for m in (taught, ~taught))
        tested = _sample(lesson.validation.joined(unknown), _REHEARSAL_SESSIONS, rng)
        reading = reader(tested.x)
        rehearsals.append(
            Rehearsal(
                cues=_territories(lesson, reader, known).cues(reading),
                is_right=reading.logits.argmax(axis=1) == tested.y,
                is_held_out=~taught[tested.y],
                weight=(1 / np.bincount(tested.y)[tested.y]).astype(np.float32),
            )
        )
    return rehearsals


def _territories(lesson: Lesson, reader: Reader, rows: Examples) -> Territories:
    rng = lesson.journal.rng("territories")
    rows = _sample(rows, _TERRITORY_SESSIONS, rng)
    return Territories.fit(reader(rows.x), rows.y, rng)


def _sample(rows: Examples, count: int, rng: np.random.Generator) -> Examples:
    of_class = (rng.permutation(np.flatnonzero(rows.y == label)) for label in np.unique(rows.y))
    return rows.take(np.concatenate([some[:count] for some in of_class]))
