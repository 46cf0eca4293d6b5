"""Incidents as Suricata EVE alerts: one small record each, which any EVE reader takes."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from qwarden.capture.packets import ICMP, ICMPV6, SCTP, TCP, UDP
from qwarden.files import StrPath, append_lines
from qwarden.incidents.incident import Incident
from qwarden.incidents.kinds import kind_named, signature_id

_PROTOCOLS = {ICMP: "ICMP", TCP: "TCP", UDP: "UDP", ICMPV6: "IPV6-ICMP", SCTP: "SCTP"}
_NO_ADDRESS = "0.0.0.0"  # readers group by address, and reject an alert without one


def alert(incident: Incident) -> dict[str, Any]:
    kind, flow = kind_named(incident.kind), next(iter(incident.samples), {})
    src_ip, dst_ip = (incident.src_ip, incident.dst_ip) if incident.direction else (None, None)
    techniques = {"mitre_technique_id": [kind.technique], "mitre_tactic_id": [kind.tactic]}
    own = ("score", "reasons", "direction", "flows", "packets", "bytes", "sources", "targets")
    record = {
        "timestamp": _timestamp(incident.start),
        "flow_id": int(incident.id.removeprefix("qw-"), 16),
        "event_type": "alert",
        "src_ip": src_ip or _NO_ADDRESS,
        "dest_ip": dst_ip or _NO_ADDRESS,
        **_transport(flow, is_turned=flow.get("src_ip") not in (None, incident.src_ip)),
        "community_id": flow.get("community_id"),
        "alert": {
            "action": "allowed",
            "gid": 1,
            "signature_id": signature_id(incident.kind),
            "rev": 1,
            "signature": f"QWARDEN {kind.title}",
            "category": kind.category,
            "severity": incident.severity,
            **({"metadata": techniques} if kind.technique else {}),
        },
        "qwarden": _known(
            {
                "incident": incident.id,
                "kind": incident.kind,
                "end": incident.end and _timestamp(incident.end),
                **{name: getattr(incident, name) for name in own},
                "filter": incident.filter,
                "uid": flow.get("uid"),
            }
        ),
    }
    return _known(record)


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _timestamp(time: datetime | None) -> str:
    return f"{time or datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}+0000"


def _transport(flow: dict[str, Any], *, is_turned: bool) -> dict[str, Any]:
    protocol, ports = flow.get("protocol"), (flow.get("src_port"), flow.get("dst_port"))
    if protocol is None:
        return {}
    name = {"proto": _PROTOCOLS.get(protocol, str(protocol))}
    if protocol in (ICMP, ICMPV6):  # an echo's second "port" is its reply's type, not a code
        is_echo = set(ports) in ({0, 8}, {128, 129})
        return name | {"icmp_type": ports[0], "icmp_code": 0 if is_echo else ports[1]}
    return name | dict(
        zip(("src_port", "dest_port"), ports[::-1] if is_turned else ports, strict=True)
    )


def append_alerts(path: StrPath, incidents: Iterable[Incident]) -> None:
    append_lines(path, (json.dumps(alert(one), separators=(",", ":")) for one in incidents))
