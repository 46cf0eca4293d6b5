"""`qwarden flows` and `qwarden augment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qwarden.cli.app import app
from qwarden.cli.options import InputsArgument, JsonOption, SeedOption
from qwarden.cli.reading import FILES, FLOWS, reads
from qwarden.cli.terminal import print_json, print_table

if TYPE_CHECKING:
    from qwarden.tables.options import ReadOptions

TableOption = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="A .parquet, .csv or .jsonl file.")
]


@app.command()
@reads(*FILES, "labels", "benign", *FLOWS)
def flows(
    inputs: InputsArgument,
    output: TableOption,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Write the flow table of captures or logs."""
    from qwarden.cli.summary import amounts, show_despite_damage
    from qwarden.pipeline.flows import write_flows
    from qwarden.pipeline.reading import Totals

    def show(totals: Totals) -> None:
        if as_json:
            print_json(vars(totals))
        else:
            print(amounts(totals.packets, totals.flows, totals.skipped))

    show_despite_damage(lambda: write_flows(inputs, output, options=options), show)


@app.command()
def augment(
    inputs: InputsArgument,
    output: TableOption,
    labels: Annotated[
        Path, typer.Option(metavar="RULES.csv", help="Rules that label the captures.")
    ],
    variations: Annotated[
        int, typer.Option(min=0, metavar="N", help="Varied copies of each capture.")
    ] = 4,
    simulated: Annotated[
        int, typer.Option(min=0, metavar="N", help="Wholly simulated scenes.")
    ] = 3000,
    seed: SeedOption = 0,
) -> None:
    """Make a training set from labelled captures and simulations."""
    from qwarden.pipeline.augment import augment

    rows = augment(
        inputs, output, labels=labels, variations=variations, simulated=simulated, seed=seed
    )
    counts = rows["label"].value_counts().sort("label").iter_rows()
    print_table(["Label", "Rows"], ((label, f"{count:,}") for label, count in counts))
