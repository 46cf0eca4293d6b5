"""The pages of `evaluate` and `compare`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qwarden.evaluation.comparison import MAJORITY, Comparison
from qwarden.evaluation.scoring import MEASURES, Evaluation
from qwarden.evaluation.tabulation import comparison_table, evaluation_tables
from qwarden.files import StrPath
from qwarden.metrics import Curve
from qwarden.reports.charts import LineChart, line_chart
from qwarden.reports.page import write_page

_HEADLINES = "accuracy", "macro_f1", "detection_rate", "false_alarm_rate", "unseen_recall"
_CURVE_POINTS = 300
_CLOSE_UP = 0.15  # false alarms; nobody runs a detector above this
_LEARNT = {
    "validation": ("Recall on validation rows", ".1%"),
    "reward": ("Reward in an episode", ",g"),
    "loss": ("Loss", ",g"),
    "distance": ("Wasserstein distance", ",g"),
}


class Confusion(NamedTuple):
    title: str
    classes: list[str]
    rows: list[list[tuple[int, float]]]  # each cell's count, and its share of the true class


def write_evaluation(path: StrPath, evaluation: Evaluation) -> None:
    measures, runs = evaluation.measures(), {evaluation.method: evaluation}
    tiles = [
        (format(measures[name], MEASURES[name].spec), MEASURES[name].title)
        for name in _HEADLINES
        if name in measures
    ]
    tables = evaluation_tables(evaluation)
    del tables["confusion"]
    overall = tables.pop("measures")
    write_page(
        path,
        "evaluation.html",
        title=overall.title,
        note="",
        tiles=tiles,
        summary=None,
        tables=[*tables.values(), overall._replace(title="All measures")],
        confusions=[_confusion("Confusion", evaluation)],
        thresholds=_threshold_charts(runs),
        learning=_learning_charts(runs),
    )


def write_comparison(path: StrPath, comparison: Comparison) -> None:
    first = {name: runs[0] for name, runs in comparison.runs.items() if name != MAJORITY}
    write_page(
        path,
        "evaluation.html",
        title=f"Compared: {', '.join(first)}",
        note="Curves and confusion are those of each method's first run.",
        tiles=[(comparison.cell(name, "macro_f1"), f"Macro F1 of {name}") for name in first],
        summary=comparison_table(comparison),
        tables=[],
        confusions=[_confusion(name, run) for name, run in first.items()],
        thresholds=_threshold_charts(first),
        learning=_learning_charts(first),
    )


def _confusion(title: str, evaluation: Evaluation) -> Confusion:
    rows = [[(count, count / max(sum(row), 1)) for count in row] for row in evaluation.confusion]
    return Confusion(title, list(evaluation.classes), rows)


def _threshold_charts(runs: Mapping[str, Evaluation]) -> dict[str, LineChart]:
    curves = {name: run.curve.thinned(_CURVE_POINTS) for name, run in runs.items() if run.curve}
    if not curves:
        return {}

    def close_up(curve: Curve) -> tuple[Any, Any]:
        rates = np.append(curve.false_alarm_rate[curve.false_alarm_rate < _CLOSE_UP], _CLOSE_UP)
        last = np.interp(_CLOSE_UP, curve.false_alarm_rate, curve.detection_rate)
        return rates, np.append(curve.detection_rate[: len(rates) - 1], last)

    roc = {name: (c.false_alarm_rate, c.detection_rate) for name, c in curves.items()}
    near = {name: close_up(curve) for name, curve in curves.items()}
    precision = {name: (c.detection_rate, c.precision) for name, c in curves.items()}
    shares = {"x_form": ".0%", "y_form": ".0%"}
    return {
        "ROC curve": line_chart(roc, "False alarms", "Attacks caught", **shares),
        "ROC curve, close up": line_chart(near, "False alarms", "Attacks caught", **shares),
        "Precision and recall": line_chart(precision, "Attacks caught", "Precision", **shares),
    }


def _learning_charts(runs: Mapping[str, Evaluation]) -> dict[str, LineChart]:
    """A chart for each stage and measure, with a line for each method that has them."""
    series: dict[tuple[str, str], dict[str, tuple[Any, Any]]] = {}
    for name, run in runs.items():
        for stage, measures in run.learning_curves.items():
            for measure, values in measures.items():
                if len(values) > 1:
                    rounds = range(1, len(values) + 1)
                    series.setdefault((stage, measure), {})[name] = rounds, values
    charts = {}
    for (stage, measure), lines in series.items():
        label, form = _LEARNT.get(measure, (measure.capitalize(), ",g"))
        title = f"The {stage}: {measure}" + (f" ({', '.join(lines)})" if len(runs) > 1 else "")
        charts[title] = line_chart(lines, "Round", label, y_form=form)
    return charts
