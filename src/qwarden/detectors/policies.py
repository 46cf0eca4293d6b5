"""`pg` and `ppo`: on-policy methods in the flow game (Yang 2021, chapter 3)."""

from dataclasses import dataclass

from qwarden.detectors.archive import Arrays
from qwarden.detectors.classifier import NetworkClassifier
from qwarden.detectors.contract import Lesson
from qwarden.detectors.settings import Settings, like, setting
from qwarden.errors import QwardenError
from qwarden.rl.layers import to_arrays

_SHARE = (0, 1)


@dataclass(frozen=True)
class PgSettings(Settings):
    width: int = setting(64, "Units in a hidden layer.", allowed=(1, 4096), search=(16, 256))
    depth: int = setting(2, "Hidden layers.", allowed=(1, 16))
    rounds: int = setting(20, "Rounds of 32 rollouts.", allowed=(1, 1e6))
    horizon: int = setting(128, "Steps of a lane in a rollout.", allowed=(2, 16_384))
    lanes: int = setting(8, "Flows dealt at each step.", allowed=(1, 1024))
    steps: int = setting(512, "Steps in an episode.", allowed=(1, 1e9))
    balance: float = setting(0.5, "How far rare labels are weighed up.", allowed=_SHARE)
    miss_cost: float = setting(1.0, "Penalty for calling an attack benign.", search=(0.5, 10))
    false_alarm_cost: float = setting(1.0, "Penalty for a false alarm.", search=(0.5, 10))
    gamma: float = setting(0.1, "Discount.", allowed=(0, 0.999), search=(0, 0.5))
    learning_rate: float = setting(
        5e-3, "Adam's first step.", allowed=(1e-8, 1), search=(1e-4, 1e-2), log=True
    )
    entropy_weight: float = setting(0.1, "Reward for keeping choices open.", search=(0, 0.5))


@dataclass(frozen=True)
class PpoSettings(PgSettings):
    learning_rate: float = like(PgSettings, "learning_rate", 1e-3)
    epochs: int = setting(3, "Passes over a rollout.", allowed=(1, 100))
    minibatches: int = setting(4, "Updates in a pass.", allowed=(1, 1024))
    gae_lambda: float = setting(0.95, "How far advantages look ahead.", allowed=_SHARE)
    clip: float = setting(0.2, "How far a ratio may stray from 1, at first.", allowed=(1e-3, 10))
    value_weight: float = setting(1.0, "Weight of the critic's loss.")
    reward_scale: float = setting(1.0, "Multiplies the rewards.", search=(0.1, 4), log=True)

    clipped_objective: bool = setting(True, "Gain nothing from a ratio beyond the clip.")
    value_clip: bool = setting(True, "Clip the critic's change likewise.")
    gradient_clip: bool = setting(True, "Shorten a gradient to 0.5.")
    orthogonal: bool = setting(True, "Start from orthogonal weights; else from Xavier's.")
    normalised_advantage: bool = setting(True, "Standardise each minibatch's advantages.")
    annealing: bool = setting(True, "Let the learning rate fall to zero.")
    gae: bool = setting(True, "Generalised advantage estimation; else the plain advantage.")
    entropy: bool = setting(True, "Use the entropy term.")
    reward_clip: bool = setting(False, "Keep only a reward's sign, which makes the costs equal.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minibatches > self.horizon * self.lanes:
            raise QwardenError("setting minibatches must be at most horizon times lanes")


class Pg(NetworkClassifier):
    settings = PgSettings

    @classmethod
    def learn(cls, lesson: Lesson, settings: PgSettings) -> Arrays:
        from qwarden.detectors.policy_training import train_pg

        return to_arrays(train_pg(lesson, settings), "network")


class Ppo(NetworkClassifier):
    settings = PpoSettings

    @classmethod
    def learn(cls, lesson: Lesson, settings: PpoSettings) -> Arrays:
        from qwarden.detectors.policy_training import train_ppo

        return to_arrays(train_ppo(lesson, settings), "network")
