"""The settings of the packet-level methods."""

from dataclasses import dataclass
from typing import Literal

from qwarden.detectors.settings import Settings, setting
from qwarden.images.layout import SIDE

_SHARE = (0, 1)


@dataclass(frozen=True)
class PacketSettings(Settings):
    masked: bool = setting(True, "Blank the addresses, checksums and other give-away bytes.")
    one_way: bool = setting(False, "Give each direction of a session images of its own.")
    standardised: bool = setting(True, "Centre and scale each byte; else divide it by 255.")

    network: Literal["1d", "2d"] = setting("1d", "The kind of CNN.", choices=("1d", "2d"))
    filters: int = setting(48, "Filters in a 1D layer.", allowed=(8, 1024), search=(16, 128))
    hidden: int = setting(48, "Width of the dense layer.", allowed=(2, 1024), search=(16, 128))

    rounds: int = setting(12, "Rounds of 250 steps.", allowed=(1, 1e6))
    batch: int = setting(64, "Images in a step, in multiples of 16.", allowed=(16, 8192))
    learning_rate: float = setting(
        3e-3, "Adam's step.", allowed=(1e-8, 1), search=(3e-4, 1e-2), log=True
    )
    balance: float = setting(1.0, "How far rare labels are weighed up.", allowed=_SHARE)

    rehearsals: int = setting(
        3, "Short runs with classes held out, which choose the threshold.", allowed=(0, 100)
    )
    precision: float = setting(0.9, "What unknown must reach in the rehearsals.", allowed=_SHARE)
    confidence: Literal["learned", "softmax"] = setting(
        "learned", "Learn the confidence in the rehearsals, or not.", choices=("learned", "softmax")
    )
    threshold: float = setting(
        0.7, "With no rehearsal: the softmax under which a session is unknown.", allowed=(0, 0.9999)
    )

    @property
    def kernels(self) -> list[tuple[int, int]]:
        """The width and the filters of each convolution."""
        if self.network == "1d":
            return [(SIDE, self.filters), (1, self.filters)]
        return [(3, self.filters // 6), (3, self.filters // 3)]


@dataclass(frozen=True)
class GameSettings(PacketSettings):
    gamma: float = setting(0.1, "Discount.", allowed=(0, 0.999), search=(0, 0.9))
    miss_cost: float = setting(1.0, "Penalty for calling an attack benign.", search=(0.5, 10))
    false_alarm_cost: float = setting(1.0, "Penalty for a false alarm.", search=(0.5, 10))


@dataclass(frozen=True)
class PacketDqnSettings(GameSettings):
    head: Literal["softmax", "logistic"] = setting(
        "logistic", "What turns the last layer into Q.", choices=("softmax", "logistic")
    )
    epsilon: float = setting(0.1, "Share of random verdicts in training.", allowed=_SHARE)
    replay: int = setting(16_384, "Transitions remembered.", allowed=(8192, 1 << 24))
    target_period: int = setting(100, "Updates between copies to the target.", allowed=(1, 1e9))


@dataclass(frozen=True)
class PacketPgSettings(GameSettings):
    entropy_weight: float = setting(0.2, "Reward for keeping choices open.", search=(0, 0.5))
