"""`warden`: an agent, boosted trees and a novelty score, asked two questions in turn.

Is this an attack that we know? The trees and the agent answer, and name it. If not, is it
suspicious? Three witnesses vote: the agent and a second set of trees, which have both met attacks
in disguise, and the novelty score, which has met only benign traffic. That verdict is `unknown`.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from qwarden.detectors.archive import Arrays, within
from qwarden.detectors.contract import UNKNOWN, Codes, Detector, Floats, Judgement, Lesson, require
from qwarden.detectors.dense import DenseNetwork
from qwarden.detectors.dqn import DqnSettings
from qwarden.detectors.novelty import Novelty
from qwarden.detectors.rarity import rarity_of
from qwarden.detectors.settings import like, setting
from qwarden.detectors.thresholds import likeliest_attack, score_of
from qwarden.detectors.trees import Trees
from qwarden.errors import QwardenError
from qwarden.rl.layers import from_arrays

_ROUNDS = (0, 10_000)


@dataclass(frozen=True)
class WardenSettings(DqnSettings):
    preparation: str = like(DqnSettings, "preparation", "default")
    validation: float = like(DqnSettings, "validation", 0.15)
    hidden: int = like(DqnSettings, "hidden", 64)
    latent: int = like(DqnSettings, "latent", 32)
    head: Literal["softmax", "linear", "logistic"] = like(DqnSettings, "head", "logistic")
    episodes: int = like(DqnSettings, "episodes", 16)
    lanes: int = like(DqnSettings, "lanes", 64)
    gamma: float = like(DqnSettings, "gamma", 0.0)
    agent_epsilon: float = like(DqnSettings, "agent_epsilon", 0.3)
    learning_rate: float = like(DqnSettings, "learning_rate", 3e-3)
    decay: bool = like(DqnSettings, "decay", True)
    batch: int = like(DqnSettings, "batch", 128)
    replay: int = like(DqnSettings, "replay", 32_768)
    epsilon: float = like(DqnSettings, "epsilon", 0.5)
    credit: Literal["seen", "dealt"] = like(DqnSettings, "credit", "dealt")
    autoencoder: bool = like(DqnSettings, "autoencoder", False)
    generated: float = like(DqnSettings, "generated", 0.0)

    agent: bool = setting(True, "Train the agent.")
    trees: int = setting(
        50, "Rounds of trees for known attacks; 0 for none.", allowed=_ROUNDS, search=(10, 200)
    )
    lookout: int = setting(
        100, "Trees that look for disguised attacks; 0 for none.", allowed=_ROUNDS
    )
    depth: int = setting(6, "Depth of the known attacks' trees.", allowed=(1, 16), search=(3, 10))
    novelty: int = setting(
        256, "Components of the mixture of benign traffic; 0 for none.", allowed=(0, 4096)
    )
    rare_is_novel: bool = setting(
        False, "Hold it against a row that its own sort of benign traffic is rare."
    )
    unknown: bool = setting(True, "Flag suspicious rows that match no known attack.")
    unknown_alarms: float = setting(
        1.0, "The most of the benign rows that `unknown` may flag.", allowed=(0, 1)
    )
    disguises: float = setting(
        0.35, "Share of attacks met in disguise.", allowed=(0, 0.9), search=(0, 0.6)
    )
    balance: float = setting(
        0.8, "How far rare labels are weighed up, 0 to 1.", allowed=(0, 1), search=(0, 1)
    )
    variety: float = setting(
        0.5, "How far rare sorts of benign traffic are weighed up.", allowed=(0, 1), search=(0, 1)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.agent or self.trees):
            raise QwardenError("with agent=false and trees=0, nothing could name an attack")


_AGENTS_SAY = np.float32(0.25)  # beside the trees', on known attacks

_DOUBT_FADES = 4  # over this much suspicion past the threshold, to about a third


class Evidence(NamedTuple):
    attack: Codes  # the likeliest known attack
    lead: Floats  # by how much it leads benign
    logits: Floats  # [classes, rows]
    witnesses: dict[str, Floats]  # by the part that testifies; higher is more hostile


class Warden(Detector):
    settings = WardenSettings
    validates = keeps_a_ceiling = True

    def __init__(self, arrays: Arrays, features: int, classes: int) -> None:
        super().__init__(arrays, features, classes)
        network = from_arrays(arrays, "agent")
        trees, lookout, novelty = (within(arrays, part) for part in ("trees", "lookout", "novelty"))
        require(network or trees, "neither an agent nor trees")
        self._agent = DenseNetwork(network, features, classes) if network else None
        self._trees = Trees(trees, features, classes) if trees else None
        self._lookout = Trees(lookout, features, 2) if lookout else None
        self._novelty = Novelty(novelty, features) if novelty else None
        priors = arrays["prior"].astype(np.float32).reshape(-1, classes, 1)
        self._prior_if_sure, self._prior_in_doubt = priors[0], priors[-1]
        self._known_bar, self._suspicion_bar = arrays["thresholds"].astype(np.float32).reshape(2)
        self._scales = within(arrays, "rarity")
        present = {"agent": network, "lookout": lookout, "novelty": novelty, "distance": novelty}
        for witness, scale in self._scales.items():
            require(present[witness] and scale.size and scale.shape[:-1] == (2,), "a witness")

    @classmethod
    def fit(cls, lesson: Lesson, settings: WardenSettings) -> Self:
        from qwarden.detectors.warden_training import calibrate, train_parts

        shape = lesson.training.x.shape[1], lesson.classes
        parts = train_parts(lesson, settings)
        rough = cls(parts | {"thresholds": np.zeros(2)}, *shape)
        return cls(parts | calibrate(rough.evidence, lesson, settings), *shape)

    def evidence(self, x: Floats) -> Evidence:
        witnesses = {}
        logits = self._trees(x) if self._trees else None
        if self._agent:
            q = self._agent(x)
            _, witnesses["agent"] = likeliest_attack(q)
            logits = q if logits is None else logits + _AGENTS_SAY * q
        assert logits is not None
        if self._lookout:
            witnesses["lookout"] = self._lookout(x)[1]
        if self._novelty:
            _, witnesses["novelty"], witnesses["distance"] = self._novelty.place(x)
        return Evidence(*likeliest_attack(logits), logits, witnesses)

    def judge(self, x: Floats) -> Judgement:
        attack, lead, logits, witnesses = self.evidence(x)
        margin = lead - self._known_bar
        known = margin > 0
        if self._scales:
            margin = np.maximum(margin, suspicion(witnesses, self._scales) - self._suspicion_bar)
        verdict, unknown = attack * known, np.flatnonzero((margin > 0) & ~known)
        nearest = verdict.copy()
        verdict[unknown] = UNKNOWN
        nearest[unknown] = self._resembled(logits[:, unknown], margin[unknown])
        return Judgement(verdict, nearest, score_of(margin))

    def _resembled(self, logits: Floats, margin: Floats) -> Codes:
        """A row just past the threshold may be benign, and is not laid at a rare class's door."""
        doubt = np.exp(-margin / _DOUBT_FADES)
        prior = self._prior_if_sure + doubt * (self._prior_in_doubt - self._prior_if_sure)
        return likeliest_attack(logits + prior)[0]


def suspicion(witnesses: dict[str, Floats], scales: Arrays) -> Floats:
    total: Floats = np.sum([rarity_of(witnesses[name], scales[name]) for name in sorted(scales)], 0)
    return total
