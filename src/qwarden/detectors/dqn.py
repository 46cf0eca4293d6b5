"""`dqn`: Yang 2021, chapter 5. The defaults are the thesis's, and each part has a switch."""

from dataclasses import dataclass
from typing import Literal

from qwarden.detectors.archive import Arrays
from qwarden.detectors.classifier import NetworkClassifier
from qwarden.detectors.contract import Lesson
from qwarden.detectors.settings import Settings, like, setting
from qwarden.rl.layers import to_arrays

_WIDTH = (1, 4096)
_SHARE = (0, 1)


@dataclass(frozen=True)
class DqnSettings(Settings):
    preparation: str = like(Settings, "preparation", "yang")

    hidden: int = setting(60, "Width of the first layer.", allowed=_WIDTH, search=(16, 256))
    latent: int = setting(15, "Width of the second layer.", allowed=_WIDTH, search=(8, 64))
    head: Literal["softmax", "linear", "logistic"] = setting(
        "softmax", "What turns the last layer into Q.", choices=("softmax", "linear", "logistic")
    )

    episodes: int = setting(100, "Episodes to play.", allowed=(1, 1e6))
    steps: int = setting(512, "Steps in an episode.", allowed=(1, 16_384))
    lanes: int = setting(1, "Flows dealt at each step.", allowed=(1, 1024))
    miss_cost: float = setting(1.0, "Penalty for calling an attack benign.", search=(0.5, 10))
    false_alarm_cost: float = setting(1.0, "Penalty for a false alarm.", search=(0.5, 10))

    gamma: float = setting(0.085, "Discount.", allowed=(0, 0.999), search=(0, 0.2))
    agent_epsilon: float = setting(0.0, "Share of random verdicts in training.", allowed=_SHARE)
    learning_rate: float = setting(
        5e-4, "Adam's step.", allowed=(1e-8, 1), search=(1e-4, 1e-2), log=True
    )
    decay: bool = setting(False, "Let the learning rate fall to zero along a cosine.")
    batch: int = setting(32, "Transitions in an update.", allowed=(1, 8192))
    replay: int = setting(16_384, "Transitions remembered.", allowed=(1024, 1 << 24))
    target_period: int = setting(100, "Updates between copies to the target.", allowed=(1, 1e9))
    double: bool = setting(False, "Double Q-learning.")
    prioritised: bool = setting(False, "Replay surprising transitions more often.")

    sampler: bool = setting(True, "Let the sample agent choose the class of the next flow.")
    epsilon: float = setting(
        0.024,
        "Share of the sample agent's choices that are random.",
        allowed=_SHARE,
        search=(0, 0.2),
    )
    credit: Literal["seen", "dealt"] = setting(
        "seen", "The flow for which the sample agent is paid.", choices=("seen", "dealt")
    )
    autoencoder: bool = setting(True, "Start both agents from a stacked autoencoder's encoder.")
    generated: float = setting(
        0.5, "Share of the flows that the GAN makes; 0 switches it off.", allowed=(0, 0.99)
    )
    gan_rounds: int = setting(20, "Rounds of 50 steps for the GAN.", allowed=(1, 1e6))
    gan_check: bool = setting(True, "Drop generated flows that a classifier disagrees with.")


class Dqn(NetworkClassifier):
    settings = DqnSettings

    @classmethod
    def learn(cls, lesson: Lesson, settings: DqnSettings) -> Arrays:
        from qwarden.detectors.agent import train_agent

        return to_arrays(train_agent(lesson, settings), "network")
