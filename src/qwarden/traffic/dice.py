"""The random choices that simulated hosts make."""

import math
from collections.abc import Sequence
from ipaddress import IPv4Address
from typing import Any, TypeVar

import numpy as np

Option = TypeVar("Option")

_LOWEST_PUBLIC, _HIGHEST_PUBLIC = 11 << 24, 126 << 24


class Dice(np.random.Generator):
    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, options: Sequence[Option]) -> Option:
        return options[int(self.integers(len(options)))]

    def scale(self, low: float, high: float) -> float:
        """A size between the bounds, with every order of magnitude as likely as any other."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def count(self, low: float, high: float) -> int:
        return round(self.scale(low, high))

    def scales(self, low: float, high: float, count: int) -> np.ndarray:
        return np.exp(self.uniform(math.log(low), math.log(high), count))

    def around(self, value: Any, spread: float, count: int) -> np.ndarray:
        varied: np.ndarray = value * self.lognormal(0, spread, count)
        return varied

    def arrivals(self, count: int, per_s: float) -> np.ndarray:
        """Times of independent events."""
        return np.cumsum(self.exponential(1 / per_s, count))

    def beats(self, count: int, period_s: float, jitter: float) -> np.ndarray:
        """Times of a timer that strays by a share of its period."""
        return np.cumsum(period_s * self.uniform(1 - jitter, 1 + jitter, count))

    def paced(self, count: int, per_s: float) -> np.ndarray:
        """Times of a tool's sending: steady, irregular or in bursts."""
        if self.chance(0.3):
            burst = self.count(2, 100)
            return np.arange(count) // burst * burst / per_s + self.uniform(0, 0.003, count)
        if self.chance(0.5):
            return self.beats(count, 1 / per_s, self.uniform(0, 0.5))
        return self.arrivals(count, per_s)

    def public(self, count: int = 1) -> np.ndarray:
        return self.integers(_LOWEST_PUBLIC, _HIGHEST_PUBLIC, count)

    def near(self, host: int, count: int = 1) -> np.ndarray:
        """Other hosts of the same network."""
        span = 2 * max(count, 100)
        hosts = (host & ~255) + 1 + self.permutation(span + span // 100 + 4)
        others: np.ndarray = hosts[(hosts != host) & (hosts & 255 != 255)]
        return others[:count]

    def somewhere(self, host: int) -> int:
        """Another host, of the same network or of the internet."""
        return int(self.pick([self.near(host), self.public()])[0])

    def among(self, options: Any, count: int, weights: np.ndarray | None = None) -> np.ndarray:
        drawn: np.ndarray = self.choice(options, count, p=weights)
        return drawn

    def popular(self, options: Any, count: int) -> np.ndarray:
        """Draws in which the first options come up most."""
        weights = 1 / np.arange(1, len(options) + 1)
        return self.among(options, count, weights / weights.sum())

    def high_port(self) -> int:
        return int(self.integers(1024, 65536))

    def high_ports(self, count: int) -> np.ndarray:
        return self.integers(1024, 65536, count)

    def letters(self, alphabet: bytes, length: int) -> bytes:
        return np.frombuffer(alphabet, np.uint8)[
            self.integers(len(alphabet), size=length)
        ].tobytes()


def address(text: str) -> int:
    return int(IPv4Address(text))
