"""The options that `train`, `evaluate` and `compare` share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

ClassesOption = Annotated[
    Literal["binary", "family", "label"],
    typer.Option("--classes", help="Tell attacks from benign, name their family, or their label."),
]
FalseAlarmsOption = Annotated[
    float | None,
    typer.Option(
        "--false-alarms",
        metavar="RATE",
        help="Ceiling on the share of benign rows flagged, such as 0.01. By default warden keeps "
        "0.01 on tables and 0.001 on flows, and other methods keep none.",
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; see `qwarden methods`."),
]
ReportOption = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Also write a report.")
]


def parsed_settings(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or []:
        if "=" not in pair:
            raise typer.BadParameter(f"expected KEY=VALUE, not {pair!r}", param_hint="--set")
    return dict(pair.split("=", 1) for pair in pairs or [])
