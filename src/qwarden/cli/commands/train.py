"""`qwarden train` and `qwarden methods`."""

from typing import TYPE_CHECKING, Annotated

import typer

from qwarden.cli.app import app
from qwarden.cli.options import (
    ClassesOption,
    FalseAlarmsOption,
    InputsArgument,
    JsonOption,
    ModelOutputOption,
    SeedOption,
    SetOption,
    parsed_settings,
)
from qwarden.cli.reading import FILES, FLOWS, LABELS, reads
from qwarden.cli.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from qwarden.tables.options import ReadOptions


@app.command()
@reads(*FILES, *LABELS, *FLOWS)
def train(
    inputs: InputsArgument,
    output: ModelOutputOption,
    method: Annotated[str, typer.Option(metavar="NAME", help="See `qwarden methods`.")] = "warden",
    classes: ClassesOption = "family",
    false_alarms: FalseAlarmsOption = None,
    changes: SetOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Train a detector on labelled traffic. If interrupted, the same command resumes."""
    from qwarden.evaluation.energy import Energy
    from qwarden.pipeline.train import train

    model = train(
        inputs,
        output,
        method=method,
        classes=classes,
        false_alarms=false_alarms,
        settings=parsed_settings(changes),
        seed=seed,
        options=options,
    )
    if as_json:
        print_json(model.summary())
        return
    rows = model.training.rows
    print_table(["Class", "Rows"], [(name, f"{count:,}") for name, count in rows.items()])
    print(printable(f"Trained {method} in {model.training.seconds:.1f} s, and wrote {output}"))
    if model.training.energy:
        print(f"Training took {Energy(**model.training.energy)}.")


@app.command()
def methods(
    method: Annotated[str | None, typer.Argument(help="Leave out to list the methods.")] = None,
) -> None:
    """List the methods of detection, or one method's settings."""
    from qwarden.detectors.catalog import METHODS, method_named

    if method is None:
        print_table(["Method", "What it is"], [(name, m.summary) for name, m in METHODS.items()])
        return
    rows = [
        (name, str(one.default).lower(), f"{one.help} {' | '.join(one.choices)}".rstrip())
        for name, one in method_named(method).settings.declared().items()
    ]
    print_table(["Setting", "Default", "Meaning"], rows)
