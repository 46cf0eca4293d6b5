"""A described network: its devices, links and rules, and what is protected."""

from dataclasses import dataclass
from enum import StrEnum
from ipaddress import IPv4Network, IPv6Network
from typing import NamedTuple


class DeviceKind(StrEnum):
    TERMINAL = "terminal"
    SERVER = "server"
    SWITCH = "switch"
    ROUTER = "router"
    FIREWALL = "firewall"
    SENSOR = "sensor"


class ServiceKind(StrEnum):
    INFORMATION = "information"
    DESKTOP = "remote-desktop"  # whoever connects can go on from that device
    MANAGEMENT = "management"  # where a firewall's rules are changed


HOSTS = frozenset({DeviceKind.TERMINAL, DeviceKind.SERVER})
FORWARDERS = frozenset({DeviceKind.SWITCH, DeviceKind.ROUTER, DeviceKind.FIREWALL})


@dataclass(frozen=True)
class Service:
    kind: ServiceKind
    ports: tuple[int, ...] = ()


class Endpoint(NamedTuple):
    device: str
    service: str

    def __str__(self) -> str:
        return f"{self.service} on {self.device}"


@dataclass(frozen=True)
class Pattern:
    """Which traffic a firewall rule or an alarm rule is about. `None` matches anything."""

    sources: frozenset[str] | None = None
    targets: frozenset[str] | None = None
    services: frozenset[str] | None = None
    exempt: frozenset[str] = frozenset()  # sources that never match

    def covers_target(self, target: Endpoint) -> bool:
        on_device = self.targets is None or target.device in self.targets
        return on_device and (self.services is None or target.service in self.services)

    def covers_source(self, source: str) -> bool:
        return (self.sources is None or source in self.sources) and source not in self.exempt


class Rule(NamedTuple):
    allows: bool
    pattern: Pattern


@dataclass(frozen=True)
class Device:
    kind: DeviceKind
    room: str | None = None
    addresses: tuple[IPv4Network | IPv6Network, ...] = ()
    services: tuple[str, ...] = ()
    uplink: str | None = None  # of a switch that isolates its ports: all traffic goes by here
    rules: tuple[Rule, ...] = ()  # of a firewall: the first match wins, and no match denies
    changed_from: tuple[str, ...] = ()  # of a firewall: where its rules can be changed from


class Link(NamedTuple):
    one: str
    other: str

    def __str__(self) -> str:
        return f"{self.one} to {self.other}"


@dataclass(frozen=True)
class Network:
    name: str
    rooms: tuple[str, ...]
    locked: frozenset[str]  # rooms that users cannot enter
    services: dict[str, Service]
    devices: dict[str, Device]
    links: tuple[Link, ...]
    monitored: frozenset[Link]
    out_of_band: frozenset[Link]  # firewalls' management ports, which forward nothing
    alarms: tuple[Pattern, ...]
    protected: tuple[Endpoint, ...]
    trigger: frozenset[str] | None = None  # the desktops that "packet detection" reacts to

    @property
    def open_rooms(self) -> list[str]:
        return [room for room in self.rooms if room not in self.locked]

    @property
    def seats(self) -> dict[str, str]:
        """The terminals that anyone can sit at, and their rooms."""
        return {
            name: device.room
            for name, device in self.devices.items()
            if device.kind == DeviceKind.TERMINAL and device.room and device.room not in self.locked
        }

    @property
    def hosts(self) -> list[str]:
        return [name for name, device in self.devices.items() if device.kind in HOSTS]

    def endpoints(self, kind: ServiceKind) -> list[Endpoint]:
        return [
            Endpoint(name, service)
            for name, device in self.devices.items()
            for service in device.services
            if self.services[service].kind == kind
        ]
