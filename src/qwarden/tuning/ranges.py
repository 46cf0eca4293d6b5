"""The values that one setting may take in a search, each with a position from 0 to 1."""

import math
from dataclasses import dataclass
from typing import Any

from qwarden.detectors.settings import Declared, Value
from qwarden.errors import QwardenError

_STEPS_ACROSS = 4  # of a range with no stride of its own
_DIGITS = 3  # closer values than this are one point


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, both included."""

    low: float
    high: float
    whole: bool = False
    log: bool = False  # spread by ratios
    stride: int | None = None  # the length of one step

    def __str__(self) -> str:
        return f"{self.low:g}..{self.high:g}"

    def value(self, position: float) -> Value:
        """
        >>> Range(1, 100, log=True).value(0.5), Range(1, 3, whole=True).value(0.34)
        (10.0, 2)
        """
        low, high = self._ends()
        number = low + min(max(position, 0), 1) * (high - low)
        number = math.exp(number) if self.log else number
        number = round(number) if self.whole else float(f"{number:.{self._digits()}g}")
        return (int if self.whole else float)(min(max(number, self.low), self.high))

    def position(self, value: Any) -> float:
        low, high = self._ends()
        number = min(max(value, self.low), self.high)
        return float((math.log(number) if self.log else number) - low) / ((high - low) or 1)

    def moved(self, value: Any, steps: float) -> Value | None:
        """The value so many steps away, or None if they lead out of the range.

        >>> depth = Range(1, 100, whole=True, stride=1)
        >>> depth.moved(2, 3), depth.moved(2, -3)
        (5, None)
        """
        if self.stride is not None:
            reached = value + int(steps * self.stride)
            return reached if self.low <= reached <= self.high else None
        position = self.position(value) + steps / _STEPS_ACROSS
        overshoot = abs(position - 0.5) - 0.5
        return self.value(position) if overshoot < 1 / _STEPS_ACROSS else None

    def _ends(self) -> tuple[float, float]:
        """Whole numbers reach half a unit further, so that the ends get their fair share."""
        low, high = self.low - self.whole / 2, self.high + self.whole / 2
        return (math.log(low), math.log(high)) if self.log else (low, high)

    def _digits(self) -> int:
        """More of them for a range as narrow as 0.99..0.999."""
        narrowness = abs(self.high) / ((self.high - self.low) or 1)
        return _DIGITS + int(math.log10(max(narrowness, 1)))


@dataclass(frozen=True)
class Choices:
    values: tuple[Value, ...]

    def __str__(self) -> str:
        return ",".join(str(value).lower() for value in self.values)

    def value(self, position: float) -> Value:
        return self.values[min(max(int(position * len(self.values)), 0), len(self.values) - 1)]

    def position(self, value: Value) -> float:
        return (self._place(value) + 0.5) / len(self.values)

    def moved(self, value: Value, steps: float) -> Value | None:
        place = self._place(value) + int(math.copysign(math.ceil(abs(steps)), steps))
        return self.values[place] if 0 <= place < len(self.values) else None

    def _place(self, value: Value) -> int:
        return self.values.index(value) if value in self.values else 0


Values = Range | Choices


def declared_values(declared: Declared) -> Values | None:
    """What a method itself says is worth searching."""
    if declared.search is not None:
        return Range(*declared.search, isinstance(declared.default, int), declared.log)
    return Choices(declared.choices) if declared.choices else None


def read_values(name: str, declared: Declared, given: Any) -> Values:
    """From `"2..8"` or `(2, 8)`, from `"relu,tanh"` or a list, or from None for the usual ones."""
    if isinstance(given, Range | Choices):
        return given
    if given is None or given == "":
        if isinstance(declared.default, bool):
            return Choices((False, True))
        if usual := declared_values(declared):
            return usual
        raise QwardenError(f"{name} has no usual range; give one: {name}=LOW..HIGH or {name}=A,B,C")
    if isinstance(given, str):
        given = tuple(given.split("..")) if ".." in given else given.split(",")
    is_number = type(declared.default) in (int, float)
    if not (isinstance(given, tuple) and is_number):
        return Choices(tuple(dict.fromkeys(declared.read(name, one) for one in given)))
    ends = [float(declared.read(name, end)) for end in given]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise QwardenError(f"the range of {name} must be LOW..HIGH, with the lower end first")
    whole = isinstance(declared.default, int)
    return Range(ends[0], ends[1], whole, declared.log and ends[0] > 0)
