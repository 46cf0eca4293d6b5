"""`qwarden evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from qwarden.cli.app import app
from qwarden.cli.learning import ReportOption
from qwarden.cli.options import (
    BenignOption,
    FormatOption,
    InputsArgument,
    JsonOption,
    LabelOption,
    LabelsOption,
    MergeOption,
)
from qwarden.cli.terminal import print_json, print_table


@app.command()
def evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `qwarden train`.")],
    inputs: InputsArgument,
    report: ReportOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    benign: BenignOption = None,
    format: FormatOption = None,
    merge: MergeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score a model on labelled traffic."""
    from qwarden.evaluation.tabulation import evaluation_tables
    from qwarden.pipeline.evaluate import evaluate
    from qwarden.tables.options import ReadOptions

    options = ReadOptions(format, label, benign, labels, merge)
    evaluation = evaluate(model, inputs, report=report, options=options)
    if as_json:
        print_json(evaluation.to_json())
        return
    for table in evaluation_tables(evaluation).values():
        print_table(table.header, table.rows, table.title)
        print()
