"""`qwarden evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qwarden.cli.app import app
from qwarden.cli.options import InputsArgument, JsonOption, ReportOption
from qwarden.cli.reading import FILES, FLOWS, LABELS, reads
from qwarden.cli.terminal import print_json, print_table

if TYPE_CHECKING:
    from qwarden.tables.options import ReadOptions


@app.command()
@reads(*FILES, *LABELS, *FLOWS)
def evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, or `bundled`.")],
    inputs: InputsArgument,
    report: ReportOption = None,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Score a model on labelled traffic."""
    from qwarden.evaluation.tabulation import evaluation_tables
    from qwarden.pipeline.evaluate import evaluate

    evaluation = evaluate(model, inputs, report=report, options=options)
    if as_json:
        print_json(evaluation.to_json())
        return
    for table in evaluation_tables(evaluation).values():
        print_table(table.header, table.rows, table.title)
        print()
