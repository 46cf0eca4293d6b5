"""`qwarden adapt`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qwarden.cli.app import app
from qwarden.cli.options import (
    AllowOption,
    InputsArgument,
    JsonOption,
    ModelOption,
    ModelOutputOption,
    SeedOption,
)
from qwarden.cli.reading import FILES, FLOWS, LABELS, reads
from qwarden.cli.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from qwarden.pipeline.changes import Changes
    from qwarden.tables.options import ReadOptions


@app.command()
@reads(*FILES, *LABELS, *FLOWS)
def adapt(
    inputs: InputsArgument,
    output: ModelOutputOption,
    model: ModelOption = None,
    feedback: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A CSV of incident and verdict (benign, attack or a class)."
        ),
    ] = None,
    clean: Annotated[
        bool, typer.Option("--clean", help="The traffic is benign, unless a mark says otherwise.")
    ] = False,
    false_alarms: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="The share of usual flows that may be flagged. By default 0.001, or for a model "
            "of tables the rate that it was trained with.",
        ),
    ] = None,
    retain: Annotated[
        list[Path] | None,
        typer.Option(metavar="INPUT", help="Labelled rows whose attacks must stay caught."),
    ] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    allow: AllowOption = None,
    *,
    options: "ReadOptions",
) -> None:
    """Fit a model to your network's traffic, and to your marks.

    Marks on incidents come from --feedback. To teach it flows that raised none, use --labels.
    """
    from qwarden.pipeline.adapt import RefusedError, adapt

    def show(changes: "Changes") -> None:
        if as_json:
            print_json(changes.to_json())
        else:
            _print_changes(changes)

    try:
        result = adapt(
            inputs,
            output,
            model=model,
            feedback=feedback,
            clean=clean,
            false_alarms=false_alarms,
            retain=retain or None,
            allow=allow,
            seed=seed,
            options=options,
        )
    except RefusedError as refusal:
        show(refusal.changes)
        raise
    show(result.changes)
    if not as_json:
        print(printable(f"Wrote {output}. Keep {output}.replay beside it, for the next adapt."))


def _print_changes(changes: "Changes") -> None:
    if changes.marks:
        marks = [
            (m.incident, m.verdict, m.flows, f"{m.before:.0%}", f"{m.after:.0%}")
            for m in changes.marks
        ]
        print_table(["Incident", "Mark", "Flows", "Agreed before", "After"], marks, "Marks")
        print()
    if changes.retained:
        retained = [
            (kind, f"{one.rows:,}", f"{one.before:.1%}", f"{one.after:.1%}")
            for kind, one in changes.retained.items()
        ]
        print_table(["Kind", "Flows", "Caught before", "After"], retained, "Retained attacks")
        print()
    for sentence in changes.sentences():
        print(printable(sentence))
