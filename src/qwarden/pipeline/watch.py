"""Incidents from a source that does not end, while the attack goes on."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from qwarden.detectors.model import Model
from qwarden.errors import DamagedInputError, QwardenError
from qwarden.files import STDIN, StrPath, check_outputs
from qwarden.flows import schema
from qwarden.flows.settings import FlowSettings
from qwarden.incidents.eve import append_alerts
from qwarden.incidents.evidence import append_evidence
from qwarden.incidents.incident import Incident
from qwarden.incidents.result import Scan
from qwarden.incidents.shift import Drift
from qwarden.live.interface import Interface
from qwarden.live.packets import LiveFlows
from qwarden.live.status import Status, serving_metrics
from qwarden.live.zeek import LOGS, LiveLog
from qwarden.pipeline.bundled import load_model
from qwarden.pipeline.reading import Totals
from qwarden.pipeline.scanner import Scanner
from qwarden.tables.names import listed
from qwarden.traffic.in_memory import rehearsal

if TYPE_CHECKING:
    from qwarden.pipeline.apprentice import Apprentice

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
    evidence: StrPath | None = None,
    learn: StrPath | None = None,
    learn_every_s: float = 3600.0,
    metrics: str | None = None,
    status_every_s: float = 60.0,
    on_incident: Callable[[Incident], None] | None = None,
    stop: threading.Event | None = None,
) -> Scan:
    """Watch an `interface`, or a `source`: `-` for a piped capture, or Zeek's folder.

    Each incident goes to `eve` and `on_incident` when it is raised, and again only if its kind
    changes. When the source ends or `stop` is set, all that is open is judged and returned.

    `evidence` keeps what `adapt` needs to learn from marks; by default it lies beside `eve`.
    `learn` turns on adapting, and names the model file to keep up to date. If that file exists,
    the watch goes on from it.
    """
    if (source is None) == (interface is None):
        raise QwardenError("watch one thing: an interface, - for standard input, or Zeek's folder")
    logs = [Path(source, name) for name in LOGS] if source else []
    if evidence is None and eve is not None and (Path(eve).is_file() or not Path(eve).exists()):
        evidence = Path(eve).resolve().with_suffix(".evidence.jsonl")  # even for /dev/stdout
    path = None if isinstance(model, Model) else model
    check_outputs([eve, evidence, learn], [allow, path, *logs])
    if learn is not None and Path(learn).exists():
        model = path = learn
    model, stop = load_model(model), stop or threading.Event()
    model.check_extractor(schema.EXTRACTOR, interface or str(source))
    outlets = [on_incident] if on_incident else []
    if eve is not None:
        append_alerts(eve, [])  # fail now, if it cannot be written
        outlets.append(lambda incident: append_alerts(eve, [incident]))
    scanner, apprentice = Scanner(model, allow, home_net), None
    if evidence is not None:
        scanner.record = partial(append_evidence, evidence, columns=scanner.judge.columns)
        scanner.record([])
    if learn is not None:
        from qwarden.pipeline.apprentice import Apprentice

        apprentice = Apprentice(model, path, learn, learn_every_s)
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
        watcher = _Watcher(scanner, stream, capture, outlets, apprentice)
        if metrics is not None:
            resources.enter_context(serving_metrics(metrics, watcher.status))
        log.info(f"watching {stream.name}")
        result = watcher.run(status_every_s)
        if apprentice:
            apprentice.finish(learn_the_rest=not stop.is_set())
        return result


class _Watcher:
    def __init__(
        self,
        scanner: Scanner,
        stream: LiveFlows | LiveLog,
        capture: Interface | None,
        outlets: list[Callable[[Incident], None]],
        apprentice: "Apprentice | None",
    ) -> None:
        self._scanner, self._stream, self._capture = scanner, stream, capture
        self._outlets, self._apprentice = outlets, apprentice
        self._drift = Drift(scanner.judge.model.preparation.names)
        scanner.judge.observers.append(self._drift.observe)
        self._announced: dict[str, str] = {}  # the kinds of open incidents, by id
        self._ended: list[Incident] = []
        self._raised = 0

    def run(self, status_every_s: float) -> Scan:
        damage, reported, asked = None, time.monotonic(), time.monotonic()
        apprentice = self._apprentice
        try:
            for judged in self._scanner.run(self._stream, apprentice.columns if apprentice else ()):
                self._announce()
                if apprentice:
                    self._scanner.use(apprentice.see(judged.finished))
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
        cases = [
            case
            for case in scanner.grouper.raised()
            if self._announced.get(case.id) != case.kind and scanner.allow.rule_for(case) is None
        ]
        if cases:
            scanner.record(cases)
        news += scanner.describe(cases, self._stream)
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
