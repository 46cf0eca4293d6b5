"""`qwarden adapt`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qwarden.cli import options
from qwarden.cli.app import app
from qwarden.cli.commands.scan import AllowOption, ModelOption
from qwarden.cli.options import FLOW_DEFAULTS
from qwarden.cli.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from qwarden.pipeline.changes import Changes


@app.command()
def adapt(
    inputs: options.InputsArgument,
    output: Annotated[Path, typer.Option("-o", "--output", help="The model file to write.")],
    model: ModelOption = None,
    feedback: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A CSV of incident and verdict: benign, attack, a class."
        ),
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="RULES.csv", help="Label rules, for flows that raised no incident."),
    ] = None,
    clean: Annotated[
        bool, typer.Option("--clean", help="The traffic is benign, unless a mark says otherwise.")
    ] = False,
    false_alarms: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="The share of usual flows that may be flagged: 0.001, or a table model's own.",
        ),
    ] = None,
    retain: Annotated[
        list[Path] | None,
        typer.Option(metavar="INPUT", help="Labelled rows whose attacks must stay caught."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
    as_json: options.JsonOption = False,
    allow: AllowOption = None,
    merge: options.MergeOption = False,
    format: options.FormatOption = None,
    label: options.LabelOption = None,
    idle: options.IdleOption = FLOW_DEFAULTS.idle_s,
    tcp_idle: options.TcpIdleOption = FLOW_DEFAULTS.tcp_idle_s,
    active: options.ActiveOption = FLOW_DEFAULTS.active_s,
    max_flows: options.MaxFlowsOption = FLOW_DEFAULTS.max_flows,
    dedupe: options.DedupeOption = False,
) -> None:
    """Fit a model to your network, from its traffic and from your marks on its incidents."""
    from qwarden.flows.settings import FlowSettings
    from qwarden.pipeline.adapt import RefusedError, adapt
    from qwarden.tables.options import ReadOptions

    def show(changes: "Changes") -> None:
        print_json(changes.to_json()) if as_json else _print_changes(changes)

    flows = FlowSettings(idle, tcp_idle, active, max_flows, dedupe)
    try:
        result = adapt(
            inputs,
            output,
            model=model,
            feedback=feedback,
            clean=clean,
            false_alarms=false_alarms,
            retain=retain or None,
            allow=allow,
            seed=seed,
            options=ReadOptions(format, label, None, labels, merge, flows),
        )
    except RefusedError as refusal:
        show(refusal.changes)
        raise
    show(result.changes)
    if not as_json:
        print(printable(f"Wrote {output}. Your flows are in {output}.replay: keep it beside it."))


def _print_changes(changes: "Changes") -> None:
    if changes.marks:
        marks = [
            (m.incident, m.verdict, m.flows, f"{m.before:.0%}", f"{m.after:.0%}")
            for m in changes.marks
        ]
        print_table(["Incident", "Mark", "Flows", "Agreed before", "After"], marks, "Marks")
        print()
    if changes.retained:
        retained = [
            (kind, f"{one.rows:,}", f"{one.before:.1%}", f"{one.after:.1%}")
            for kind, one in changes.retained.items()
        ]
        print_table(["Kind", "Flows", "Caught before", "After"], retained, "Retained attacks")
        print()
    for sentence in changes.sentences():
        print(printable(sentence))
