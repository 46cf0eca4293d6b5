"""The page of `tune`: how the search went, and what each setting did to the score."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qwarden.evaluation.scoring import MEASURES
from qwarden.files import StrPath
from qwarden.reports.charts import BOTTOM, HEIGHT, LEFT, RIGHT, TOP, WIDTH, Axis, Frame, Tick
from qwarden.reports.page import write_page
from qwarden.tuning.ranges import Choices, Values
from qwarden.tuning.result import Tuning
from qwarden.tuning.tabulation import summary, tuning_tables
from qwarden.tuning.trial import Trial

_LISTED = 200  # trials
_INSET = 8  # pixels between a dot and the frame


class Dot(NamedTuple):
    x: float
    y: float
    trial: Trial


class Scatter(NamedTuple):
    title: str
    frame: Frame
    dots: list[Dot]
    record: str = ""  # the points of the line that follows the best score


class _Scores(NamedTuple):
    """The vertical axis, which all the charts share."""

    measure: str
    axis: Axis

    def frame(self, x_label: str, x_ticks: list[Tick]) -> Frame:
        return Frame(x_label, self.measure, x_ticks, self.axis.ticks("{:g}".format))

    def dots(self, xs: Any, trials: Sequence[Trial]) -> list[Dot]:
        ys = self.axis([max(trial.score, self.axis.low) for trial in trials])
        return list(map(Dot, xs, ys, trials))


def write_tuning_report(path: StrPath, tuning: Tuning) -> None:
    searched = tuning.searched
    trials = [trial for trial in tuning.trials if trial.status != "failed"]
    measure = MEASURES[searched.plan.measure].title
    scores = _Scores(measure, _score_axis([trial.score for trial in trials]))
    charts = [
        _progress("The search", "Trial", [trial.number for trial in trials], trials, scores),
        _progress("The search in time", "Seconds", [t.elapsed for t in trials], trials, scores),
    ]
    several = len(searched.plan.methods) > 1
    for method, name, values in searched.space.dimensions:
        own = [trial for trial in trials if method in (None, trial.method)]
        tried = [trial.settings[name] if method else trial.method for trial in own]
        title = f"{method}: {name}" if several and method else name
        charts.append(_effect(title, values, tried, own, scores))
    write_page(
        path,
        "tuning.html",
        tuning=tuning,
        best=searched.best,
        summary=summary(tuning),
        measure=measure,
        tables=tuning_tables(tuning),
        charts=charts,
        listed=sorted(tuning.trials, key=lambda trial: -trial.score)[:_LISTED],
    )


def _score_axis(scores: Sequence[float]) -> Axis:
    """A few dreadful trials would squash the rest into a line, so they lie on the floor."""
    low, quartile, high = np.quantile(scores, [0, 0.25, 1])
    low = min(max(low, quartile - 2 * (high - quartile)), scores[0], high - 1e-3)
    return Axis(low, high, HEIGHT - BOTTOM - _INSET, TOP + _INSET)


def _across(low: float, high: float) -> Axis:
    return Axis(low, high, LEFT + _INSET, WIDTH - RIGHT - _INSET)


def _progress(
    title: str, label: str, when: Sequence[float], trials: Sequence[Trial], scores: _Scores
) -> Scatter:
    across = _across(0, max(when))
    dots = scores.dots(across(when), trials)
    complete = sorted((dot.x, dot.y) for dot in dots if dot.trial.status == "complete")
    xs, ys = np.transpose([*complete, (across.last, np.inf)])
    steps = zip(xs.repeat(2)[1:], np.minimum.accumulate(ys).repeat(2), strict=False)
    record = " ".join(f"{x},{y}" for x, y in steps)
    ticks = across.whole_ticks() if isinstance(when[0], int) else across.ticks("{:,g}".format)
    return Scatter(title, scores.frame(label, ticks), dots, record)


def _effect(
    name: str, values: Values, tried: Sequence[Any], trials: Sequence[Trial], scores: _Scores
) -> Scatter:
    across = _across(0, 1)
    marks: Any = (
        values.values
        if isinstance(values, Choices)
        else dict.fromkeys(map(values.value, np.linspace(0, 1, 5).tolist()))
    )
    ticks = [Tick(across(values.position(mark)), str(mark).lower()) for mark in marks]
    dots = scores.dots(across([values.position(value) for value in tried]), trials)
    return Scatter(f"Score by {name}", scores.frame(name, ticks), dots)
