"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

InputsArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="INPUT",
        help="Captures, logs or tables: files, folders, or - for standard input.",
        show_default=False,
    ),
]
ClusterOption = Annotated[
    str | None,
    typer.Option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="MODEL", help="A trained model; else the bundled detector.")
]
EveOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Append a Suricata EVE alert for each incident.")
]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a report that works offline.")
]
AllowOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Hosts, ports and kinds that raise no incident.")
]
HomeNetOption = Annotated[
    list[str] | None,
    typer.Option(metavar="CIDR", help="Your own addresses; else the private ranges. Repeatable."),
]
ModelOutputOption = Annotated[
    Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")
]
SeedOption = Annotated[
    int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")
]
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


def parsed_settings(pairs: list[str] | None, option: str = "--set") -> dict[str, str]:
    for pair in pairs or []:
        if "=" not in pair:
            raise typer.BadParameter(f"expected KEY=VALUE, not {pair!r}", param_hint=option)
    return dict(pair.split("=", 1) for pair in pairs or [])
