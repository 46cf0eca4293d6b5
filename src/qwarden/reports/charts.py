"""The geometry of charts, which templates/charts.html draws as inline SVG.

A plotting library would take longer to import than a small scan takes to run.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

WIDTH, HEIGHT = 480, 300
LEFT, RIGHT, TOP, BOTTOM = 68, 22, 12, 46  # margins
_MOST_POINTS = 600


class Tick(NamedTuple):
    at: float
    text: str


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto pixels from `first` to `last`."""

    low: float
    high: float
    first: float
    last: float

    def __call__(self, values: Any) -> Any:
        share = (np.asarray(values, float) - self.low) / ((self.high - self.low) or 1)
        return np.round(self.first + share * (self.last - self.first), 1)

    def ticks(self, spell: Callable[[float], str], step: float | None = None) -> list[Tick]:
        step = step or round_step((self.high - self.low) / 5)
        steps = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return [Tick(float(self(n * step)), spell(n * step)) for n in steps]

    def whole_ticks(self) -> list[Tick]:
        """For rounds or trials, which have no halves."""
        return self.ticks("{:,.0f}".format, max(round_step((self.high - self.low) / 5), 1))


def round_step(rough: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on.

    >>> round_step(0.13), round_step(700)
    (0.2, 1000.0)
    """
    unit = 10.0 ** math.floor(math.log10(rough or 1))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)


class Line(NamedTuple):
    name: str
    points: str


class Frame(NamedTuple):
    """A chart's axes, for the `framed` macro."""

    x_label: str
    y_label: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    size: tuple[int, int] = (WIDTH, HEIGHT)
    margins: tuple[int, int, int, int] = (LEFT, RIGHT, TOP, BOTTOM)


class LineChart(NamedTuple):
    frame: Frame
    lines: list[Line]


def line_chart(
    series: Mapping[str, tuple[Sequence[float] | np.ndarray, Sequence[float] | np.ndarray]],
    x_label: str,
    y_label: str,
    *,
    x_form: str | None = None,
    y_form: str = ",g",
) -> LineChart:
    """Named lines, each an x and a y of equal length, for the `line_chart` macro.

    With no `x_form`, x is a count.
    """
    lines = {name: np.column_stack(xy).astype(float) for name, xy in series.items()}
    lines = {name: points[np.isfinite(points).all(axis=1)] for name, points in lines.items()}
    every = np.concatenate([*lines.values(), np.zeros((0, 2))])
    low, high = (every.min(axis=0), every.max(axis=0)) if len(every) else ((0, 0), (1, 1))
    step = round_step((high[1] - low[1]) / 5)
    x = Axis(low[0], high[0], LEFT, WIDTH - RIGHT)
    y = Axis(
        math.floor(low[1] / step) * step, math.ceil(high[1] / step) * step, HEIGHT - BOTTOM, TOP
    )

    def drawn(points: np.ndarray) -> str:
        pixels = np.column_stack([x(points[:, 0]), y(points[:, 1])])
        if len(pixels) > _MOST_POINTS:  # keep a point only where the line enters another pixel
            pixels = pixels[np.diff(pixels.round(), axis=0, prepend=np.inf).any(axis=1)]
        return " ".join(f"{across},{down}" for across, down in pixels)

    x_ticks = x.ticks(lambda value: format(value, x_form)) if x_form else x.whole_ticks()
    y_ticks = y.ticks(lambda value: format(value, y_form), step)
    frame = Frame(x_label, y_label, x_ticks, y_ticks)
    return LineChart(frame, [Line(name, drawn(points)) for name, points in lines.items()])
