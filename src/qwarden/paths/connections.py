"""What happens to one connection: its route, the firewalls in its way, the sensors on it."""

from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from qwarden.paths.network import FORWARDERS, DeviceKind, Endpoint, Link, Network, Rule


class Route(NamedTuple):
    devices: tuple[str, ...]  # from the source to the target
    links: tuple[Link, ...]
    firewalls: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Connection:
    source: str
    target: Endpoint
    route: Route = field(compare=False)
    blocked_by: frozenset[str] = field(compare=False)  # firewalls that would have to be changed
    seen_on: tuple[Link, ...] = field(compare=False)
    breaks_alarm_rule: bool = field(compare=False)

    @property
    def quiet(self) -> bool:
        """An alarm takes both a sensor and a rule."""
        return not (self.seen_on and self.breaks_alarm_rule)

    def __str__(self) -> str:
        return f"{self.source} to {self.target}"


class Routes:
    """Shortest routes. Among equally short ones, the order of the links decides."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._links: dict[str, dict[str, Link]] = {name: {} for name in network.devices}
        for link in network.links:
            self._links[link.one][link.other] = self._links[link.other][link.one] = link
        self._next_hops = cache(self._tree_toward)
        self.between = cache(self._between)

    def _between(self, source: str, target: str) -> Route | None:
        next_hop, devices = self._next_hops(target), self._network.devices
        if source not in next_hop:
            return None
        route = [source]
        while (here := route[-1]) != target:
            uplink = devices[here].uplink
            if uplink and uplink not in (route[-2], next_hop[here]):
                route += [uplink, here]
            route.append(next_hop[here])
        links = tuple(self._links[one][other] for one, other in pairwise(route))
        firewalls = tuple(name for name in route[1:-1] if devices[name].kind == DeviceKind.FIREWALL)
        return Route(tuple(route), links, firewalls)

    def _tree_toward(self, target: str) -> dict[str, str]:
        devices, out_of_band = self._network.devices, self._network.out_of_band
        next_hop, frontier = {target: target}, [target]
        for here in frontier:
            managed = here == target and devices[here].kind == DeviceKind.FIREWALL
            for neighbour, link in self._links[here].items():
                if neighbour not in next_hop and (managed or link not in out_of_band):
                    next_hop[neighbour] = here
                    if devices[neighbour].kind in FORWARDERS:
                        frontier.append(neighbour)
        return next_hop


class Connections:
    """A network's connections, each worked out when it is first asked for."""

    def __init__(self, network: Network, routes: Routes | None = None) -> None:
        self.network = network
        self.routes = routes or Routes(network)
        self.between = cache(self._between)
        self._alarms = cache(lambda target: [a for a in network.alarms if a.covers_target(target)])
        self._rules = cache(self._rules_about)

    def quiet(self, source: str, target: Endpoint) -> Connection | None:
        """The connection, if there is a route for it and it would raise no alarm."""
        connection = self.between(source, target)
        return connection if connection and connection.quiet else None

    def _between(self, source: str, target: Endpoint) -> Connection | None:
        if (route := self.routes.between(source, target.device)) is None:
            return None
        return Connection(
            source,
            target,
            route,
            frozenset(name for name in route.firewalls if not self._allows(name, source, target)),
            tuple(link for link in dict.fromkeys(route.links) if link in self.network.monitored),
            any(alarm.covers_source(source) for alarm in self._alarms(target)),
        )

    def _allows(self, firewall: str, source: str, target: Endpoint) -> bool:
        for rule in self._rules(firewall, target):
            if rule.pattern.covers_source(source):
                return rule.allows
        return False

    def _rules_about(self, firewall: str, target: Endpoint) -> list[Rule]:
        rules = self.network.devices[firewall].rules
        return [rule for rule in rules if rule.pattern.covers_target(target)]
