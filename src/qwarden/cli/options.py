"""The arguments and options that every command reads its inputs with."""

from pathlib import Path
from typing import Annotated

import typer

from qwarden.flows.settings import FlowSettings

InputsArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="INPUT...",
        help="Captures, logs or tables: files, folders, or - for standard input.",
        show_default=False,
    ),
]
FormatOption = Annotated[
    str | None,
    typer.Option("--format", metavar="NAME", help="The input's format, if content does not tell."),
]
LabelOption = Annotated[
    str | None,
    typer.Option("--label", metavar="COLUMN", help="The column that holds each row's class."),
]
BenignOption = Annotated[
    str | None,
    typer.Option("--benign", metavar="VALUE", help="The label of harmless rows, if not evident."),
]
LabelsOption = Annotated[
    Path | None,
    typer.Option("--labels", metavar="RULES.csv", help="Rules that label captures and logs."),
]
MergeOption = Annotated[
    bool, typer.Option("--merge", help="Read the inputs as one stream: rotated captures or logs.")
]
ClusterOption = Annotated[
    str | None,
    typer.Option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

FLOW_DEFAULTS = FlowSettings()
IdleOption = Annotated[
    float, typer.Option("--idle", metavar="SECONDS", help="Silence that ends a flow.")
]
TcpIdleOption = Annotated[
    float,
    typer.Option("--tcp-idle", metavar="SECONDS", help="The same, for an open TCP connection."),
]
ActiveOption = Annotated[
    float, typer.Option("--active", metavar="SECONDS", help="Age at which a flow starts a new row.")
]
MaxFlowsOption = Annotated[
    int, typer.Option("--max-flows", metavar="N", help="Open flows; past it, the oldest closes.")
]
DedupeOption = Annotated[
    bool, typer.Option("--dedupe", help="Drop a mirror port's second copy of each packet.")
]
