"""Incidents from a source that does not end, while the attack goes on."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from qwarden.detectors.model import Model
from qwarden.errors import DamagedInputError, QwardenError
from qwarden.files import STDIN, StrPath, check_outputs
from qwarden.flows import schema
from qwarden.flows.settings import FlowSettings
from qwarden.incidents.eve import append_alerts
from qwarden.incidents.incident import Incident
from qwarden.incidents.result import Scan
from qwarden.incidents.shift import Drift
from qwarden.live.interface import Interface
from qwarden.live.packets import LiveFlows
from qwarden.live.status import Status, serving_metrics
from qwarden.live.zeek import LiveLog
from qwarden.pipeline.bundled import load_model
from qwarden.pipeline.reading import Totals
from qwarden.pipeline.scanner import Scanner
from qwarden.tables.names import listed
from qwarden.traffic.in_memory import rehearsal

log = logging.getLogger(__name__)

_INCIDENTS_KEPT = 1000  # for the result; all of them go out as they are raised


def watch(
    source: StrPath | None = None,
    *,
    interface: str | None = None,
    capture_filter: str | None = None,
    capture_tool: str | None = None,
    model: Model | StrPath | None = None,
    eve: StrPath | None = None,
    allow: StrPath | None = None,
    home_net: Sequence[str] = (),
    flows: FlowSettings | None = None,
    metrics: str | None = None,
    status_every_s: float = 60.0,
    on_incident: Callable[[Incident], None] | None = None,
    stop: threading.Event | None = None,
) -> Scan:
    """Watch an `interface`, or a `source`: `-` for a piped capture, or Zeek's folder.

    Each incident goes to `eve` and `on_incident` when it is raised, and again only if its kind
    changes. When the source ends or `stop` is set, all that is open is judged and returned.
    """
    if (source is None) == (interface is None):
        raise QwardenError("watch one thing: an interface, - for standard input, or Zeek's folder")
    logs = [Path(source, name) for name in ("conn.log", "dns.log")] if source else []
    check_outputs([eve], [allow, None if isinstance(model, Model) else model, *logs])
    model, stop = load_model(model), stop or threading.Event()
    model.check_extractor(schema.EXTRACTOR, interface or str(source))
    outlets = [on_incident] if on_incident else []
    if eve is not None:
        append_alerts(eve, [])  # fail now, if it cannot be written
        outlets.append(lambda incident: append_alerts(eve, [incident]))
    scanner = Scanner(model, allow, home_net)
    for _ in Scanner(model, None, ()).run(rehearsal(), ()):  # compile before packets queue up
        pass

    with ExitStack() as resources:
        capture = Interface(interface, capture_filter, capture_tool) if interface else None
        if capture:
            resources.callback(capture.close)
        is_log = source is not None and str(source) != STDIN
        stream = (
            LiveLog(Path(str(source)), stop)
            if is_log
            else LiveFlows(capture, flows or FlowSettings(), stop)
        )
        watcher = _Watcher(scanner, stream, capture, outlets)
        if metrics is not None:
            resources.enter_context(serving_metrics(metrics, watcher.status))
        log.info(f"watching {stream.name}")
        return watcher.run(status_every_s)


class _Watcher:
    def __init__(
        self,
        scanner: Scanner,
        stream: LiveFlows | LiveLog,
        capture: Interface | None,
        outlets: list[Callable[[Incident], None]],
    ) -> None:
        self._scanner, self._stream, self._capture, self._outlets = (
            scanner,
            stream,
            capture,
            outlets,
        )
        self._drift = Drift(scanner.judge.model.preparation.names)
        scanner.judge.observers.append(self._drift.observe)
        self._announced: dict[str, str] = {}  # the kinds of open incidents, by id
        self._ended: list[Incident] = []
        self._raised = 0

    def run(self, status_every_s: float) -> Scan:
        damage, reported, asked = None, time.monotonic(), time.monotonic()
        try:
            for _ in self._scanner.run(self._stream, ()):
                self._announce()
                if moved := self._drift.take_moved():
                    log.warning(f"harmless traffic has drifted: {listed(moved)}")
                if self._capture and time.monotonic() - asked > 1:
                    asked = time.monotonic()
                    self._capture.ask_for_drops()
                if time.monotonic() - reported > status_every_s:
                    reported = time.monotonic()
                    log.info(self.status())
        except DamagedInputError as error:
            damage = error
        self._announce()
        log.info(self.status())
        self._scanner.incidents, totals = self._ended, Totals()
        totals.add(self._stream)
        result = self._scanner.result([self._stream.name], totals)
        if damage:
            damage.result = result
            raise damage
        return result

    def _announce(self) -> None:
        scanner = self._scanner
        ended, scanner.incidents = scanner.incidents, []
        news = [incident for incident in ended if self._announced.get(incident.id) != incident.kind]
        news += [
            scanner.describe(case, self._stream)
            for case in scanner.grouper.raised()
            if self._announced.get(case.id) != case.kind and scanner.allow.rule_for(case) is None
        ]
        for incident in news:
            self._raised += incident.id not in self._announced
            self._announced[incident.id] = incident.kind
            for outlet in self._outlets:
                outlet(incident)
        for incident in ended:
            del self._announced[incident.id]
        self._ended = [*self._ended, *ended][-_INCIDENTS_KEPT:]

    def status(self) -> Status:
        stream = self._stream
        if isinstance(stream, LiveLog):
            return Status(
                flows=stream.counts.rows, incidents=self._raised, lag_seconds=stream.lag_s
            )
        counts, drops = stream.counts, self._capture.drops if self._capture else 0
        return Status(
            counts.packets,
            drops,
            counts.flows,
            counts.open_flows,
            counts.flows_closed_early,
            self._raised,
            stream.lag_s,
        )
