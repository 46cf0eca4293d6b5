"""An incident, as users get it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Any

from qwarden.errors import QwardenError
from qwarden.incidents.kinds import MEDIUM, SEVERITY_NAMES, kind_named

Flow = dict[str, Any]

_PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fe80::/10")
_DIRECTIONS = {
    (True, True): "internal",
    (True, False): "outbound",
    (False, True): "inbound",
    (False, False): "external",
}


@dataclass(frozen=True)
class Incident:
    """Addresses and times are None where the input has none. Large host counts are estimates."""

    id: str
    kind: str
    src_ip: str | None  # with `dst_ip`, a representative pair; the attacking or infected side
    dst_ip: str | None
    start: datetime | None
    end: datetime | None
    flows: int
    score: float
    reasons: list[str]
    severity: int = MEDIUM  # 1 is the highest
    direction: str | None = None
    packets: int = 0
    bytes: int = 0
    sources: int = 1
    targets: int = 1
    ports: int = 1  # on the targets
    filter: str | None = None  # for Wireshark
    input: str = ""
    samples: list[Flow] = field(default_factory=list)
    picture: str | None = field(default=None, repr=False)  # a header image, as a data URI

    @property
    def title(self) -> str:
        return kind_named(self.kind).title

    @property
    def technique(self) -> str | None:
        return kind_named(self.kind).technique or None

    @property
    def severity_name(self) -> str:
        return SEVERITY_NAMES[self.severity]

    @property
    def duration_s(self) -> float | None:
        return (self.end - self.start).total_seconds() if self.start and self.end else None

    def to_json(self) -> dict[str, Any]:
        plain = _with_times_as_text(vars(self)) | {"technique": self.technique}
        del plain["picture"]
        return plain | {"samples": [_with_times_as_text(flow) for flow in self.samples]}


def _with_times_as_text(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.isoformat(timespec="microseconds") if isinstance(value, datetime) else value
        for name, value in fields.items()
    }


def incident_id(*facts: object) -> str:
    """The same for the same facts. The prefix keeps a spreadsheet from reading it as a number."""
    return "qw-" + hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def ranked(incidents: Iterable[Incident]) -> list[Incident]:
    """The most pressing first."""
    return sorted(
        incidents, key=lambda one: (one.severity, -round(one.score, 1), -one.packets, one.id)
    )


class HomeNet:
    """The user's own addresses: the private ranges, unless others are given."""

    def __init__(self, networks: Iterable[str] = ()) -> None:
        joined = networks if isinstance(networks, str) else ",".join(networks)
        listed = joined.replace(",", " ").split()
        self._networks: list[IPv4Network | IPv6Network] = []
        for text in listed or _PRIVATE:
            try:
                self._networks.append(ip_network(text, strict=False))
            except ValueError:
                raise QwardenError(f"home net {text!r} is not like 10.0.0.0/8") from None

    def direction(self, src_ip: str | None, dst_ip: str | None) -> str | None:
        try:
            hosts = [ip_address(str(text)) for text in (src_ip, dst_ip)]
        except ValueError:  # a table may have no addresses, or disguised ones
            return None
        from_home, to_home = (any(host in net for net in self._networks) for host in hosts)
        return _DIRECTIONS[from_home, to_home]
