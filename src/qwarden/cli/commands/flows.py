"""`qwarden flows` and `qwarden augment`."""

from pathlib import Path
from typing import Annotated

import typer

from qwarden.cli import options
from qwarden.cli.app import app
from qwarden.cli.options import FLOW_DEFAULTS
from qwarden.cli.terminal import print_json, print_table

TableOption = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="A .parquet, .csv or .jsonl file.")
]


@app.command()
def flows(
    inputs: options.InputsArgument,
    output: TableOption,
    labels: options.LabelsOption = None,
    as_json: options.JsonOption = False,
    merge: options.MergeOption = False,
    format: options.FormatOption = None,
    idle: options.IdleOption = FLOW_DEFAULTS.idle_s,
    tcp_idle: options.TcpIdleOption = FLOW_DEFAULTS.tcp_idle_s,
    active: options.ActiveOption = FLOW_DEFAULTS.active_s,
    max_flows: options.MaxFlowsOption = FLOW_DEFAULTS.max_flows,
    dedupe: options.DedupeOption = False,
) -> None:
    """Write the flow table of captures or logs."""
    from qwarden.cli.summary import amounts, show_despite_damage
    from qwarden.flows.settings import FlowSettings
    from qwarden.pipeline.flows import write_flows
    from qwarden.pipeline.reading import Totals
    from qwarden.tables.options import ReadOptions

    def show(totals: Totals) -> None:
        if as_json:
            print_json(vars(totals))
        else:
            print(amounts(totals.packets, totals.flows, totals.skipped))

    settings = FlowSettings(idle, tcp_idle, active, max_flows, dedupe)
    reading = ReadOptions(format=format, labels=labels, merge=merge, flows=settings)
    show_despite_damage(lambda: write_flows(inputs, output, options=reading), show)


@app.command()
def augment(
    inputs: options.InputsArgument,
    output: TableOption,
    labels: Annotated[
        Path, typer.Option(metavar="RULES.csv", help="Rules that label the captures.")
    ],
    variations: Annotated[int, typer.Option(min=0, help="Varied copies of each capture.")] = 4,
    simulated: Annotated[int, typer.Option(min=0, help="Wholly simulated scenes.")] = 3000,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same rows.")] = 0,
) -> None:
    """Make a broad training set from labelled captures and simulated traffic."""
    from qwarden.pipeline.augment import augment

    rows = augment(
        inputs, output, labels=labels, variations=variations, simulated=simulated, seed=seed
    )
    counts = rows["label"].value_counts().sort("label").iter_rows()
    print_table(["Label", "Rows"], ((label, f"{count:,}") for label, count in counts))
