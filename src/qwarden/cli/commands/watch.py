"""`qwarden watch`."""

import json
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qwarden.cli.app import app
from qwarden.cli.options import AllowOption, EveOption, HomeNetOption, ModelOption
from qwarden.cli.reading import FLOWS, reads

if TYPE_CHECKING:
    from qwarden.tables.options import ReadOptions


@app.command()
@reads(*FLOWS)
def watch(
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="- | ZEEK_DIR", help="A capture on standard input, or Zeek's folder."
        ),
    ] = None,
    interface: Annotated[
        str | None,
        typer.Option("--interface", "-i", metavar="NAME", help="Capture on this interface."),
    ] = None,
    capture_filter: Annotated[
        str | None,
        typer.Option("--filter", "-f", metavar="BPF", help="A capture filter for the interface."),
    ] = None,
    capture_tool: Annotated[
        str | None,
        typer.Option(metavar="tcpdump|dumpcap", help="By default, whichever can be run."),
    ] = None,
    model: ModelOption = None,
    eve: EveOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each incident as a JSON line.")
    ] = False,
    allow: AllowOption = None,
    home_net: HomeNetOption = None,
    evidence: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep what `adapt` needs for marks; else beside --eve."),
    ] = None,
    learn: Annotated[
        Path | None,
        typer.Option(
            metavar="MODEL", help="Adapt to the traffic, and keep this model file current."
        ),
    ] = None,
    learn_every: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How often to adapt.")
    ] = 3600.0,
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="[HOST:]PORT", help="Serve Prometheus metrics; on loopback by default."
        ),
    ] = None,
    status_every: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How often to show the counters.")
    ] = 60.0,
    *,
    options: "ReadOptions",
) -> None:
    """Raise incidents live: on an interface, a pipe or Zeek's folder."""
    if (source is None) == (interface is None):
        raise typer.BadParameter("give one of -i INTERFACE, - and ZEEK_DIR")
    stop = _stop_on_signals(eve)
    from qwarden.cli.summary import print_incidents, print_totals, show_despite_damage
    from qwarden.incidents.incident import Incident
    from qwarden.pipeline.watch import watch

    def show(incident: Incident) -> None:
        if as_json:
            print(json.dumps(incident.to_json()))
        else:
            print_incidents([incident])
        sys.stdout.flush()

    show_despite_damage(
        lambda: watch(
            source,
            interface=interface,
            capture_filter=capture_filter,
            capture_tool=capture_tool,
            model=model,
            eve=eve,
            allow=allow,
            home_net=home_net or (),
            flows=options.flows,
            evidence=evidence,
            learn=learn,
            learn_every_s=learn_every,
            metrics=metrics,
            status_every_s=status_every,
            on_incident=show,
            stop=stop,
        ),
        (lambda _: None) if as_json else print_totals,
    )


def _stop_on_signals(eve: Path | None) -> threading.Event:
    """The first SIGINT or SIGTERM flushes what is open; a second ends at once."""
    stop = threading.Event()

    def finish(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    signal.signal(signal.SIGINT, finish)
    signal.signal(signal.SIGTERM, finish)
    if eve is not None:  # every alert opens the file anew, so after a rotation it need only exist
        signal.signal(signal.SIGHUP, lambda *_: eve.touch())
    return stop
