"""What was read, and the incidents in it, for a person at a terminal."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar, cast

import typer

from qwarden.cli.terminal import printable
from qwarden.errors import DamagedInputError
from qwarden.incidents.incident import Incident
from qwarden.incidents.kinds import HIGH, LOW, MEDIUM
from qwarden.incidents.result import Scan
from qwarden.reports import wording
from qwarden.reports.wording import counted

Result = TypeVar("Result")

_MOST_SHOWN = 20
_COLOURS = {HIGH: "red", MEDIUM: "yellow", LOW: "cyan"}
_INDENT = " " * 8


def show_despite_damage(work: Callable[[], Result], show: Callable[[Result], None]) -> None:
    """What came before the damage to an input is shown, and then the error."""
    try:
        show(work())
    except DamagedInputError as damage:
        if damage.result is not None:
            show(cast(Result, damage.result))
        raise


def amounts(packets: int, flows: int, skipped: Mapping[str, int]) -> str:
    read = f"{counted(packets, 'packet')} in " if packets else ""
    reasons = ", ".join(f"{count:,} {printable(why)}" for why, count in skipped.items())
    return read + counted(flows, "flow") + (f" (skipped: {reasons})" if skipped else "")


def print_incidents(incidents: Iterable[Incident], *, name_inputs: bool = False) -> None:
    for incident in incidents:
        severity = typer.style(
            f"{incident.severity_name.upper():<8}", _COLOURS[incident.severity], bold=True
        )
        title = typer.style(printable(incident.title), bold=True)
        direction = f" ({incident.direction})" if incident.direction else ""
        typer.echo(f"{severity}{title}  {printable(wording.hosts(incident))}{direction}")
        since = f", from {incident.start:%Y-%m-%d %H:%M:%S} UTC" if incident.start else ""
        typer.echo(f"{_INDENT}{wording.extent(incident)}{since}")
        for reason in incident.reasons:
            typer.echo(f"{_INDENT}- {printable(reason)}")
        names = (incident.id, incident.technique, incident.input if name_inputs else None)
        typer.secho(_INDENT + printable("  ".join(filter(None, names))) + "\n", dim=True)


def print_scan(scan: Scan) -> None:
    print_incidents(scan.incidents[:_MOST_SHOWN], name_inputs=len(scan.inputs) > 1)
    if left := len(scan.incidents[_MOST_SHOWN:]):
        typer.echo(f"... and {left:,} more, which --json and --report list.\n")
    print_totals(scan)


def print_totals(scan: Scan) -> None:
    for rule in scan.hidden:
        hid = f"{counted(rule.incidents, 'incident')} of {counted(rule.flows, 'flow')}"
        kinds = ", ".join(rule.kinds)
        typer.echo(printable(f"Allow-list line {rule.line} ({rule.rule}) hid {hid}: {kinds}."))
    read = amounts(scan.packets, scan.flows, scan.skipped)
    if not scan.flows:
        typer.echo(f"Nothing was judged: {read}.")
        return
    found = counted(len(scan.incidents), "incident") if scan.incidents else "No incidents"
    typer.echo(f"{typer.style(found, bold=True)}. {read}; {scan.flagged:,} flagged.")
