"""The geometry of a scan's timeline: flows over time, with a lane below for each incident."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from qwarden.capture.packets import SECOND_NS
from qwarden.incidents.incident import Incident
from qwarden.incidents.overview import Overview
from qwarden.reports.charts import Axis, Tick
from qwarden.reports.wording import span

WIDTH, LEFT, RIGHT = 1040, 128, 24
_TOP, _FLOOR, _LANE, _FIRST_LANE = 10, 140, 20, 172
_MOST_BARS, _MOST_LANES = 150, 12
_DAY_S = 86_400
_ROUND_SPANS_S = (
    *(0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 30, 60, 120, 360, 720)),
    *(_DAY_S * days for days in (1, 2, 7, 30, 365, 3650, 36_500)),
)


class Bar(NamedTuple):
    x: float
    top: float
    flagged_top: float
    words: str


class Lane(NamedTuple):
    incident: Incident
    x: float
    width: float
    y: float


class Timeline(NamedTuple):
    name: str
    caption: str
    bar_width: float
    bars: list[Bar]
    lanes: list[Lane]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    height: float
    frame: tuple[int, int, int, int] = (WIDTH, LEFT, WIDTH - RIGHT, _FLOOR)


def _round_span(rough_s: float) -> float:
    return next(length for length in _ROUND_SPANS_S if length >= rough_s)


def timeline(overview: Overview, incidents: Sequence[Incident]) -> Timeline:
    """The scale of flows is logarithmic, so that a flood does not flatten the rest."""
    bin_s = overview.bin_ns / SECOND_NS
    times_s = (overview.bins["bin"].to_numpy() + 0.5) * bin_s
    spans = [(one, one.start, one.end or one.start) for one in incidents if one.start][:_MOST_LANES]
    last_s = max([times_s.max(), *(end.timestamp() for _, _, end in spans)])
    bar_s = _round_span(max((last_s - times_s.min()) / _MOST_BARS, bin_s))
    first_s = times_s.min() // bar_s * bar_s
    places = ((times_s - first_s) // bar_s).astype(int)
    flows, flagged = (np.bincount(places, overview.bins[name]) for name in ("flows", "flagged"))

    x = Axis(first_s, last_s + bar_s, LEFT, WIDTH - RIGHT)
    y = Axis(-0.3, max(np.log10(flows.max()), 1), _FLOOR, _TOP)
    tick_s = _round_span((x.high - x.low) / 8)

    def clock(time_s: float) -> str:
        time = datetime.fromtimestamp(round(time_s, 3), UTC)
        if tick_s < 1:
            return f"{time:%M:%S.%f}"[:-3]
        return f"{time:%H:%M:%S}" if x.high - x.low < _DAY_S else f"{time:%Y-%m-%d %H:%M}"

    def bar(place: int) -> Bar:
        start_s, count, hostile = first_s + place * bar_s, flows[place], flagged[place]
        words = f"{clock(start_s)}: {count:,.0f} flows, {hostile:,.0f} flagged"
        return Bar(
            x(start_s), y(np.log10(count)), y(np.log10(hostile)) if hostile else _FLOOR, words
        )

    lanes = [
        Lane(
            one,
            x(start.timestamp()),
            max(x(end.timestamp()) - x(start.timestamp()), 4),
            _FIRST_LANE + _LANE * place,
        )
        for place, (one, start, end) in enumerate(spans)
    ]
    day = datetime.fromtimestamp(first_s, UTC).date()
    return Timeline(
        name=overview.name,
        caption=f"Flows that start in each {span(bar_s)}, from {day} (UTC), on a log scale",
        bar_width=round(max(x(first_s + bar_s) - LEFT - 1, 1), 1),
        bars=[bar(int(place)) for place in np.flatnonzero(flows)],
        lanes=lanes,
        x_ticks=x.ticks(clock, tick_s),
        y_ticks=y.ticks(lambda power: f"{10**power:,.0f}", 1),
        height=_FIRST_LANE + _LANE * len(lanes),
    )
