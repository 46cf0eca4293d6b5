"""The arguments and options that every command reads its inputs with."""

from pathlib import Path
from typing import Annotated

import typer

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
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
