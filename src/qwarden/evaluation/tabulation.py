"""Results as tables of text, for the terminal and the report alike."""

from typing import NamedTuple

from qwarden.evaluation.comparison import PEER, Comparison
from qwarden.evaluation.scoring import MEASURES, Evaluation


class Tabulation(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def evaluation_tables(evaluation: Evaluation) -> dict[str, Tabulation]:
    """`measures`, `classes`, `confusion` and, if some labels are new to the model, `unseen`."""
    measures = [
        [MEASURES[name].title, format(value, MEASURES[name].spec)]
        for name, value in evaluation.measures().items()
    ]
    if energy := evaluation.scoring_energy:
        basis = "estimated" if energy.is_estimate else "measured"
        measures.append(["Scoring, CPU s", f"{energy.cpu_seconds:.3f}"])
        measures.append([f"Scoring, joules ({basis})", f"{energy.joules:,.2f}"])
    classes = [
        [
            name,
            f"{c.rows:,}",
            f"{c.precision:.2%}",
            f"{c.recall:.2%}",
            f"{c.f1:.3f}",
            f"{c.unknown:,}",
        ]
        for name, c in evaluation.classes.items()
    ]
    confusion = [
        [name, *(f"{count:,}" for count in counts)]
        for name, counts in zip(evaluation.classes, evaluation.confusion, strict=True)
    ]
    unseen = [
        [label, f"{result.rows:,}", f"{result.flagged:.1%}"]
        for label, result in evaluation.labels.items()
        if not result.seen
    ]
    tables = {
        "measures": Tabulation(
            f"{evaluation.method} on {evaluation.rows:,} rows", ["Measure", "Value"], measures
        ),
        "classes": Tabulation(
            "Classes", ["Class", "Rows", "Precision", "Recall", "F1", "Called unknown"], classes
        ),
        "confusion": Tabulation("Confusion", ["True \\ nearest", *evaluation.classes], confusion),
        "unseen": Tabulation("Attacks not seen in training", ["Label", "Rows", "Caught"], unseen),
    }
    return {name: table for name, table in tables.items() if table.rows}


def comparison_table(comparison: Comparison) -> Tabulation:
    names = list(comparison.runs)
    rows = [
        [MEASURES[measure].title, *(comparison.cell(name, measure) for name in names)]
        for measure in comparison.measures()
    ]
    leads = ["" if name == PEER else f"{comparison.lead(name):+.3f}" for name in names]
    rows.insert(2, ["Macro F1 over XGBoost, paired", *leads])
    return Tabulation(f"{comparison.protocol}; 95% intervals", ["Measure", *names], rows)
