"""A harmless site, day after day: each host keeps its habits, and all else is left to chance."""

from collections.abc import Sequence

from qwarden.traffic.dice import Dice, Option, address
from qwarden.traffic.innocents import INNOCENTS
from qwarden.traffic.traffic import Traffic, merged

_FIRST_DAY_S, _DAY_S = 1_767_258_000, 86_400
_FIRST_HOST = address("10.1.0.10")


class _Habitual(Dice):
    """Services, pace and sizes are the host's own. Times, peers and each flow are the day's."""

    def __init__(self, site: int, host: int, day: int) -> None:
        super().__init__(site, host, day + 1)
        self._habits = Dice(site, host)

    def chance(self, probability: float) -> bool:
        return self._habits.chance(probability)

    def pick(self, options: Sequence[Option]) -> Option:
        return self._habits.pick(options)

    def scale(self, low: float, high: float) -> float:
        return self._habits.scale(low, high)


def day_at(site: int, day: int) -> Traffic:
    """One host of every harmless kind."""
    hosts = enumerate(INNOCENTS, _FIRST_HOST)
    parts = [role(_Habitual(site, host, day), host) for host, role in hosts]
    return merged(parts).labelled("benign").delayed(_FIRST_DAY_S + day * _DAY_S)
