"""`qwarden scan` and `qwarden demo`."""

from pathlib import Path
from typing import Annotated

import typer

from qwarden.cli import options
from qwarden.cli.app import app
from qwarden.cli.options import FLOW_DEFAULTS
from qwarden.cli.terminal import print_json, printable

ModelOption = Annotated[
    Path | None, typer.Option(metavar="M", help="A trained model; else the bundled detector.")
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


@app.command()
def scan(
    inputs: options.InputsArgument,
    model: ModelOption = None,
    verdicts: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each flow's verdict: .parquet, .csv or .jsonl."),
    ] = None,
    eve: EveOption = None,
    report: ReportOption = None,
    as_json: options.JsonOption = False,
    allow: AllowOption = None,
    home_net: HomeNetOption = None,
    merge: options.MergeOption = False,
    format: options.FormatOption = None,
    label: options.LabelOption = None,
    idle: options.IdleOption = FLOW_DEFAULTS.idle_s,
    tcp_idle: options.TcpIdleOption = FLOW_DEFAULTS.tcp_idle_s,
    active: options.ActiveOption = FLOW_DEFAULTS.active_s,
    max_flows: options.MaxFlowsOption = FLOW_DEFAULTS.max_flows,
    dedupe: options.DedupeOption = False,
    cluster: options.ClusterOption = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Captures to scan at a time, here.")
    ] = None,
) -> None:
    """Find the incidents in captures, logs or tables."""
    from qwarden.cli.summary import print_scan, show_despite_damage
    from qwarden.flows.settings import FlowSettings
    from qwarden.pipeline.scan import scan
    from qwarden.tables.options import ReadOptions

    flows = FlowSettings(idle, tcp_idle, active, max_flows, dedupe)
    reading = ReadOptions(format=format, label=label, merge=merge, flows=flows)
    show_despite_damage(
        lambda: scan(
            inputs,
            model=model,
            verdicts=verdicts,
            eve=eve,
            report=report,
            allow=allow,
            home_net=home_net or (),
            options=reading,
            cluster=cluster,
            jobs=jobs,
        ),
        lambda result: print_json(result.to_json()) if as_json else print_scan(result),
    )


@app.command()
def demo(
    folder: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the capture and the report.")
    ] = Path("qwarden-demo"),
) -> None:
    """Simulate an office under attack, scan it, and write the report."""
    from qwarden.cli.summary import print_scan
    from qwarden.pipeline.demo import CAPTURE, REPORT, demo

    print("This traffic is simulated: it is written to a file, and none of it is sent.\n")
    print_scan(demo(folder))
    print(f"Capture: {printable(folder / CAPTURE)}\nReport:  {printable(folder / REPORT)}")
