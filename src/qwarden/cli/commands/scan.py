"""`qwarden scan` and `qwarden demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qwarden.cli.app import app
from qwarden.cli.options import (
    AllowOption,
    ClusterOption,
    EveOption,
    HomeNetOption,
    InputsArgument,
    JsonOption,
    ModelOption,
    ReportOption,
)
from qwarden.cli.reading import FILES, FLOWS, reads
from qwarden.cli.terminal import print_json, printable

if TYPE_CHECKING:
    from qwarden.tables.options import ReadOptions


@app.command()
@reads(*FILES, "label", *FLOWS)
def scan(
    inputs: InputsArgument,
    model: ModelOption = None,
    verdicts: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each flow's verdict: .parquet, .csv or .jsonl."),
    ] = None,
    eve: EveOption = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
    allow: AllowOption = None,
    home_net: HomeNetOption = None,
    cluster: ClusterOption = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Captures to scan at a time on this machine."),
    ] = None,
    *,
    options: "ReadOptions",
) -> None:
    """Find the incidents in captures, logs or tables."""
    from qwarden.cli.summary import print_scan, show_despite_damage
    from qwarden.pipeline.scan import scan

    show_despite_damage(
        lambda: scan(
            inputs,
            model=model,
            verdicts=verdicts,
            eve=eve,
            report=report,
            allow=allow,
            home_net=home_net or (),
            options=options,
            cluster=cluster,
            jobs=jobs,
        ),
        lambda result: print_json(result.to_json()) if as_json else print_scan(result),
    )


@app.command()
def demo(
    folder: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="For the capture and the report.")
    ] = Path("qwarden-demo"),
) -> None:
    """Simulate an office under attack, scan it, and write the report."""
    from qwarden.cli.summary import print_scan
    from qwarden.pipeline.demo import CAPTURE, REPORT, demo

    print("This traffic is simulated: it is written to a file, and none of it is sent.\n")
    print_scan(demo(folder))
    print(f"Capture: {printable(folder / CAPTURE)}\nReport:  {printable(folder / REPORT)}")
