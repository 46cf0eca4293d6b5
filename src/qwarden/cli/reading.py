"""The options that say how inputs are read. A command gets them as one `ReadOptions`."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qwarden.flows.settings import FlowSettings

if TYPE_CHECKING:
    from qwarden.tables.options import ReadOptions

Command = Callable[..., None]

FILES = ("merge", "format")
LABELS = ("labels", "label", "benign")
FLOWS = ("idle", "tcp_idle", "active", "max_flows", "dedupe")


def _read_options(
    merge: Annotated[
        bool, Option("--merge", help="Read the inputs as one stream: rotated captures or logs.")
    ] = False,
    format: Annotated[
        str | None, Option(metavar="NAME", help="The input's format, if content does not tell.")
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="RULES.csv", help="Rules that label captures and logs.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that holds each row's class.")
    ] = None,
    benign: Annotated[
        str | None, Option(metavar="VALUE", help="The label of harmless rows, if not evident.")
    ] = None,
    idle: Annotated[
        float, Option(metavar="SECONDS", help="Silence that ends a flow.")
    ] = FlowSettings.idle_s,
    tcp_idle: Annotated[
        float, Option(metavar="SECONDS", help="The same, for an open TCP connection.")
    ] = FlowSettings.tcp_idle_s,
    active: Annotated[
        float, Option(metavar="SECONDS", help="Age at which a flow starts a new row.")
    ] = FlowSettings.active_s,
    max_flows: Annotated[
        int, Option(metavar="N", help="The most flows open at once.")
    ] = FlowSettings.max_flows,
    dedupe: Annotated[
        bool, Option("--dedupe", help="Drop a mirror port's second copy of each packet.")
    ] = False,
) -> "ReadOptions":
    from qwarden.tables.options import ReadOptions

    flows = FlowSettings(idle, tcp_idle, active, max_flows, dedupe)
    return ReadOptions(format, label, benign, labels, merge, flows)


def reads(*names: str) -> Callable[[Command], Command]:
    """Put these options of `_read_options` in the place of a command's keyword `options`."""
    offered = inspect.signature(_read_options).parameters

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            options = _read_options(**{name: given.pop(name) for name in names})
            command(**given, options=options)

        *own, _ = inspect.signature(command).parameters.values()
        parameters = [*own, *(offered[name] for name in names)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        return run

    return decorate
