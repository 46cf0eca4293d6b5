"""The smallest set of remedies that leaves no hidden path.

Paths can be too many to list, so this is an implicit hitting set: choose the cheapest remedies
for the paths known, look for a path that survives them, add it, and repeat. When none survives,
the choice is both sufficient and as small as any can be.
"""

from collections.abc import Hashable, Iterable, Iterator
from functools import cache, reduce

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from qwarden.paths.connections import Connection, Connections
from qwarden.paths.network import Endpoint, Network, ServiceKind
from qwarden.paths.remedies import AddAlarm, AddSensor, Deny, Remedy, Revoke
from qwarden.paths.search import Reach
from qwarden.paths.sequences import HiddenPath

MAX_ROUNDS = 300

# Each remedy counts as one. The small change breaks ties in favour of what disturbs users least.
_COSTS = {AddSensor: 1_000, AddAlarm: 1_000, Revoke: 1_001, Deny: 1_002}
_LAST_RESORT = 1_000_000  # an alarm on permitted traffic would ring all day


def apply_all(remedies: Iterable[Remedy], network: Network) -> Network:
    return reduce(lambda changed, remedy: remedy.apply(changed), remedies, network)


def smallest_fix(network: Network, known: Iterable[HiddenPath] = ()) -> list[Remedy] | None:
    """The fewest remedies that expose or cut every hidden path; `None` if it takes too long."""
    today = Connections(network)
    cover, paths = _Cover(today), list(known)
    for _ in range(MAX_ROUNDS):
        for path in paths:
            cover.require(path)
        fix = cover.cheapest()
        if not (paths := Reach(_Remedied(today, fix)).witnesses()):
            return fix
    return None


class _Remedied(Connections):
    """Connections after a fix. Most are untouched by it, and are not worked out again."""

    def __init__(self, today: Connections, fix: list[Remedy]) -> None:
        super().__init__(apply_all(fix, today.network), today.routes)
        self._today = today
        self._touched = {remedy.target for remedy in fix if isinstance(remedy, AddAlarm | Deny)}

    def quiet(self, source: str, target: Endpoint) -> Connection | None:
        before = self._today.quiet(source, target)
        if before and (before.breaks_alarm_rule or target in self._touched):
            return super().quiet(source, target)
        return before


class _Cover:
    """An integer programme, with a variable for each remedy and for each exposed connection."""

    def __init__(self, today: Connections) -> None:
        self._today, self._network = today, today.network
        self._rows: list[tuple[dict[Hashable, int], int]] = []  # each sum is at least its bound
        self._exposable: set[Connection] = set()
        self._permitted = cache(self._permitted_sources)
        for name, device in self._network.devices.items():
            if admins := device.changed_from:  # someone must still be able to manage it
                self._rows.append(({Revoke(name, admin): -1 for admin in admins}, 1 - len(admins)))

    def require(self, path: HiddenPath) -> None:
        """Demand that one of the path's connections be exposed, or one of its cuts be made."""
        for connection in path.connections:
            if connection not in self._exposable:
                self._exposable.add(connection)
                for needed in self._needs(connection):
                    self._rows.append((dict.fromkeys(needed, 1) | {connection: -1}, 0))
        self._rows.append((dict.fromkeys([*path.connections, *_cuts(path)], 1), 1))

    def cheapest(self) -> list[Remedy]:
        if not self._exposable:
            return []
        variables = list(dict.fromkeys(name for terms, _ in self._rows for name in terms))
        column = {name: index for index, name in enumerate(variables)}
        weights, rows, columns = np.transpose(
            [
                (weight, row, column[name])
                for row, (terms, _) in enumerate(self._rows)
                for name, weight in terms.items()
            ]
        )
        matrix = coo_array((weights, (rows, columns)))
        chosen = milp(
            [_cost(name, self._network) for name in variables],
            constraints=LinearConstraint(matrix.tocsr(), [bound for _, bound in self._rows]),
            integrality=np.ones(len(variables)),
            bounds=Bounds(0, 1),
            options={"mip_rel_gap": 0},
        ).x
        remedies = [name for name in variables if isinstance(name, Remedy)]
        return sorted((name for name in remedies if chosen[column[name]] > 0.5), key=str)

    def _needs(self, connection: Connection) -> Iterator[list[Hashable]]:
        """To expose a connection takes one remedy from each of these lists."""
        source, target = connection.source, connection.target
        today = self._today.between(source, target) or connection
        if not today.seen_on:
            yield [AddSensor(link) for link in today.route.links]
        if not today.breaks_alarm_rule:
            exempt = self._permitted(target)
            yield [
                AddAlarm(target, source=source) if source in exempt else AddAlarm(target, exempt)
            ]

    def _permitted_sources(self, target: Endpoint) -> frozenset[str]:
        """Whose traffic to a service is everyday. No change to a firewall is."""
        if self._network.services[target.service].kind == ServiceKind.MANAGEMENT:
            return frozenset()
        others = (host for host in self._network.hosts if host != target.device)
        connections = filter(None, (self._today.between(host, target) for host in others))
        return frozenset(one.source for one in connections if not one.blocked_by)


def _cuts(path: HiddenPath) -> Iterator[Remedy]:
    taken: set[str] = set()  # a rule on one of these would simply be changed back
    for chain in path.chains:
        for hop in chain:
            for firewall in hop.route.firewalls:
                if firewall not in taken:
                    yield Deny(firewall, hop.source, hop.target)
        if chain is not path.chains[-1]:
            taken.add(firewall := chain[-1].target.device)
            yield Revoke(firewall, chain[-1].source)


def _cost(variable: Hashable, network: Network) -> int:
    if isinstance(variable, AddAlarm) and variable.source:
        return _LAST_RESORT
    cuts_off_an_asset = isinstance(variable, Deny) and variable.target in network.protected
    return _COSTS.get(type(variable), 0) + cuts_off_an_asset
