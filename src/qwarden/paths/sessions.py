"""From real flows to the connections of a described network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import polars as pl

from qwarden.capture.packets import TCP
from qwarden.errors import QwardenError
from qwarden.flows.schema import CORE, IDENTITY
from qwarden.incidents.incident import Flow
from qwarden.paths.actions import Event, Verb
from qwarden.paths.network import Network
from qwarden.paths.sequences import HiddenPath

COLUMNS = (*IDENTITY, *CORE, "state")
_NEEDED = ("start", "end", "src_ip", "dst_ip", "dst_port", "protocol")
# By Zeek's names for the state of a connection.
_NEVER_OPENED = ("S0", "REJ", "RSTOS0", "SH")
_STILL_OPEN = ("S1", "OTH")


@dataclass
class Session:
    """One connection. It has several flows if it outlasted a timeout."""

    event: Event
    flows: list[Flow]

    @property
    def start(self) -> datetime:
        start: datetime = self.flows[0]["start"]
        return start

    @property
    def end(self) -> datetime:
        return self.flows[-1]["end"] or self.start


class SessionFinder:
    """Picks out the flows that are one of some events, and keeps those alone."""

    def __init__(self, network: Network, events: Sequence[Event]) -> None:
        for event in events:
            _check_recognisable(network, event)
        self._events = events
        self._channels = pl.DataFrame(
            [
                (number, event.source, event.device, port)
                for number, event in enumerate(events)
                for port in network.services[event.service].ports
            ],
            {"event": pl.Int64, "src": pl.String, "dst": pl.String, "dst_port": pl.UInt16},
            orient="row",
        )
        owners = [(net, name) for name, one in network.devices.items() for net in one.addresses]
        self._owners = sorted(owners, key=lambda owner: -owner[0].prefixlen)
        self.described_flows = 0  # between two devices of the description

    def sessions(self, flows: Iterable[Flow]) -> list[Session]:
        """The flows picked from one input, as sessions in order of their start."""
        sessions: list[Session] = []
        still_open: dict[tuple[object, ...], Session] = {}
        for flow in sorted(flows, key=lambda flow: flow["start"]):
            event = self._events[flow.pop("event")]
            key = event, flow["src_ip"], flow.get("src_port")
            if (session := still_open.pop(key, None)) is None:
                sessions.append(session := Session(event, []))
            session.flows.append(flow)
            if flow.get("state") in _STILL_OPEN:
                still_open[key] = session
        return sessions

    def pick(self, name: str, batch: pl.DataFrame) -> list[Flow]:
        if missing := [column for column in _NEEDED if column not in batch]:
            raise QwardenError(f"{name}: has no {', '.join(missing)}; give a capture or a Zeek log")
        kept = [column for column in (*COLUMNS, "uid") if column in batch]
        flows = batch.select(kept).drop_nulls("start")
        for side in "src", "dst":
            addresses = flows[f"{side}_ip"]
            devices = {text: self._owner(text) for text in addresses.unique().drop_nulls()}
            named = addresses.replace_strict(devices, default=None, return_dtype=pl.String)
            flows = flows.with_columns(named.alias(side)).drop_nulls(side)
        self.described_flows += flows.height
        if "state" in flows:
            flows = flows.filter(~pl.col("state").is_in(_NEVER_OPENED).fill_null(False))
        found = flows.filter(protocol=TCP).join(
            self._channels, on=["src", "dst", "dst_port"], maintain_order="left"
        )
        return found.select("event", *kept).to_dicts()

    def _owner(self, text: str) -> str | None:
        """The device with the narrowest range that holds an address."""
        try:
            address = ip_address(text)
        except ValueError:
            return None
        return next((name for net, name in self._owners if address in net), None)


def _check_recognisable(network: Network, event: Event) -> None:
    for device in event.source, event.device:
        if not network.devices[device].addresses:
            raise QwardenError(f"{network.name}: devices.{device} needs `addresses`, to be scored")
    if not network.services[event.service].ports:
        raise QwardenError(f"{network.name}: services.{event.service} needs `ports`, to be scored")


def example_flows(network: Network, path: HiddenPath) -> pl.DataFrame:
    """Made-up flows: each of a path's sessions by itself, hours apart, and then the whole path."""
    events = [a.event for a in path.actions if a.event and a.verb != Verb.CLOSE]
    hours = [*range(0, 2 * len(events), 2), *(2 * len(events) + n / 10 for n in range(len(events)))]
    rows = []
    for number, (event, hour) in enumerate(zip(events * 2, hours, strict=True)):
        _check_recognisable(network, event)
        start = datetime(2026, 1, 5, 8, tzinfo=UTC) + timedelta(hours=hour)
        rows.append(
            {
                "start": start,
                "end": start + timedelta(minutes=3),
                "src_ip": str(network.devices[event.source].addresses[0][0]),
                "src_port": 50_000 + number,
                "dst_ip": str(network.devices[event.device].addresses[0][0]),
                "dst_port": network.services[event.service].ports[0],
                "protocol": TCP,
            }
        )
    return pl.DataFrame(rows, {name: IDENTITY[name] for name in rows[0]})
