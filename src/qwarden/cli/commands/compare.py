"""`qwarden compare`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from qwarden.cli.app import app
from qwarden.cli.learning import (
    ClassesOption,
    FalseAlarmsOption,
    ReportOption,
    SetOption,
    parsed_settings,
)
from qwarden.cli.options import (
    BenignOption,
    ClusterOption,
    FormatOption,
    InputsArgument,
    JsonOption,
    LabelOption,
    LabelsOption,
    MergeOption,
)
from qwarden.cli.terminal import print_json, print_table


@app.command()
def compare(
    inputs: InputsArgument,
    test: Annotated[
        list[Path] | None, typer.Option(metavar="INPUT", help="Score on this, not on folds.")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat for several. [default: warden]")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="Runs of each split. [default: 5 with --test, else 1]")
    ] = None,
    folds: Annotated[int | None, typer.Option(min=2, help="Without --test. [default: 5]")] = None,
    split_by: Annotated[
        Literal["file", "source"] | None,
        typer.Option(help="Keep each file or source in one fold, as is the default for flows."),
    ] = None,
    classes: ClassesOption = "family",
    false_alarms: FalseAlarmsOption = None,
    changes: SetOption = None,
    report: ReportOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    benign: BenignOption = None,
    format: FormatOption = None,
    merge: MergeOption = False,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare methods over seeds or folds, beside default XGBoost and the majority answer."""
    from qwarden.evaluation.tabulation import comparison_table
    from qwarden.pipeline.compare import compare
    from qwarden.tables.options import ReadOptions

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
        options=ReadOptions(format, label, benign, labels, merge),
        cluster=cluster,
    )
    if as_json:
        print_json(comparison.to_json())
        return
    table = comparison_table(comparison)
    print_table(table.header, table.rows, table.title)
