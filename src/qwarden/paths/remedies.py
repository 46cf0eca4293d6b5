"""The changes that a defender can make to a network."""

from dataclasses import dataclass, replace
from typing import ClassVar

from qwarden.paths.network import Endpoint, Link, Network, Pattern, Rule


@dataclass(frozen=True)
class AddSensor:
    kind: ClassVar = "sensor"
    link: Link

    def apply(self, network: Network) -> Network:
        return replace(network, monitored=network.monitored | {self.link})

    def __str__(self) -> str:
        return f"Monitor the link from {self.link}"


@dataclass(frozen=True)
class AddAlarm:
    """An alarm rule for all but the `exempt` sources, or, as a last resort, for a permitted one."""

    kind: ClassVar = "alarm"
    target: Endpoint
    exempt: frozenset[str] = frozenset()
    source: str | None = None

    def apply(self, network: Network) -> Network:
        pattern = replace(_traffic(self.source, self.target), exempt=self.exempt)
        return replace(network, alarms=(*network.alarms, pattern))

    def __str__(self) -> str:
        if self.source:
            return f"Raise an alarm on traffic from {self.source} to {self.target}, now permitted"
        exempt = sorted(self.exempt)
        named = ", ".join(exempt) if len(exempt) <= 5 else f"the {len(exempt)} hosts now permitted"
        exceptions = f", except from {named}" if exempt else ""
        return f"Raise an alarm on traffic to {self.target}{exceptions}"


@dataclass(frozen=True)
class Revoke:
    kind: ClassVar = "revoke"
    firewall: str
    admin: str

    def apply(self, network: Network) -> Network:
        device = network.devices[self.firewall]
        admins = tuple(name for name in device.changed_from if name != self.admin)
        changed = replace(device, changed_from=admins)
        return replace(network, devices=network.devices | {self.firewall: changed})

    def __str__(self) -> str:
        return f"Stop {self.firewall} from being changed from {self.admin}"


@dataclass(frozen=True)
class Deny:
    kind: ClassVar = "deny"
    firewall: str
    source: str
    target: Endpoint

    def apply(self, network: Network) -> Network:
        device = network.devices[self.firewall]
        rule = Rule(allows=False, pattern=_traffic(self.source, self.target))
        changed = replace(device, rules=(rule, *device.rules))
        return replace(network, devices=network.devices | {self.firewall: changed})

    def __str__(self) -> str:
        return f"On {self.firewall}, deny traffic from {self.source} to {self.target}"


Remedy = AddSensor | AddAlarm | Revoke | Deny


def _traffic(source: str | None, target: Endpoint) -> Pattern:
    sources = frozenset({source}) if source else None
    return Pattern(sources, frozenset({target.device}), frozenset({target.service}))
