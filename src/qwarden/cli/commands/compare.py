"""`qwarden compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from qwarden.cli.app import app
from qwarden.cli.options import (
    ClassesOption,
    ClusterOption,
    FalseAlarmsOption,
    InputsArgument,
    JsonOption,
    ReportOption,
    SetOption,
    parsed_settings,
)
from qwarden.cli.reading import FILES, FLOWS, LABELS, reads
from qwarden.cli.terminal import print_json, print_table

if TYPE_CHECKING:
    from qwarden.tables.options import ReadOptions


@app.command()
@reads(*FILES, *LABELS, *FLOWS)
def compare(
    inputs: InputsArgument,
    test: Annotated[
        list[Path] | None, typer.Option(metavar="INPUT", help="Score on this, not on folds.")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat for several. [default: warden]")
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Runs of each split. [default: 5 with --test, else 1]"
        ),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, metavar="K", help="Without --test. [default: 5]")
    ] = None,
    split_by: Annotated[
        Literal["file", "source"] | None,
        typer.Option(help="Keep each one within a fold. [default: source for captures and logs]"),
    ] = None,
    classes: ClassesOption = "family",
    false_alarms: FalseAlarmsOption = None,
    changes: SetOption = None,
    report: ReportOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Compare methods on the same seeds or folds.

    Default XGBoost and the majority answer always stand beside them.
    """
    from qwarden.evaluation.tabulation import comparison_table
    from qwarden.pipeline.compare import compare

    comparison = compare(
        inputs,
        test or None,
        methods=method or ["warden"],
        seeds=seeds,
        folds=folds,
        split_by=split_by,
        classes=classes,
        false_alarms=false_alarms,
        settings=parsed_settings(changes),
        report=report,
        options=options,
        cluster=cluster,
    )
    if as_json:
        print_json(comparison.to_json())
        return
    table = comparison_table(comparison)
    print_table(table.header, table.rows, table.title)
