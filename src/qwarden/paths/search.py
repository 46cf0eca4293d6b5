"""Finding hidden paths: whether there is any, exactly, and a list of them, shortest first."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from graphlib import CycleError
from itertools import count, islice
from typing import NamedTuple

from qwarden.errors import QwardenError
from qwarden.paths.connections import Connection, Connections
from qwarden.paths.network import DeviceKind, Endpoint, Network, ServiceKind
from qwarden.paths.sequences import Chain, HiddenPath, blockers

MAX_PATHS = 100_000
_MAX_TRIES = 1_000_000  # connections tried, which keeps the worst search to seconds


@dataclass(frozen=True)
class SearchLimits:
    paths: int = 200
    length: int = 10  # connections in one path

    def __post_init__(self) -> None:
        if not 1 <= self.paths <= MAX_PATHS or self.length < 1:
            raise QwardenError(f"list 1 to {MAX_PATHS:,} paths, of a length of 1 or more")


class Found(NamedTuple):
    paths: list[HiddenPath]
    cut: str | None  # why there may be more


class Reach:
    """Everywhere that an attacker can get to unnoticed, with no bound on the length.

    Taking a firewall only ever opens more, so spreading until nothing changes is exact.
    """

    def __init__(self, connections: Connections) -> None:
        self.connections, network = connections, connections.network
        self.seats = network.seats
        self.desktops = network.endpoints(ServiceKind.DESKTOP)
        self.consoles = {
            endpoint: network.devices[endpoint.device].changed_from
            for endpoint in network.endpoints(ServiceKind.MANAGEMENT)
            if network.devices[endpoint.device].kind == DeviceKind.FIREWALL
        }
        self.firewalls: dict[str, Chain] = {}  # a shortest way to each one that can be changed
        while True:
            self.machines = self._spread()  # a shortest way to each
            taken = {
                console.device: chain
                for console in self.consoles
                if console.device not in self.firewalls and (chain := self.way_to(console))
            }
            if not taken:
                break
            self.firewalls |= taken

    def usable(self, source: str, target: Endpoint) -> Connection | None:
        """The connection, if it is quiet and only firewalls that can be changed are in its way."""
        if target in self.consoles and source not in self.consoles[target]:
            return None
        connection = self.connections.quiet(source, target)
        return connection if connection and connection.blocked_by <= self.firewalls.keys() else None

    def into(self, target: Endpoint) -> Iterator[Connection]:
        """The usable connections to a service, from the nearest machines first."""
        return filter(None, (self.usable(source, target) for source in self.machines))

    def way_to(self, target: Endpoint) -> Chain | None:
        return next(((*self.machines[last.source], last) for last in self.into(target)), None)

    def witnesses(self) -> list[HiddenPath]:
        """One hidden path to each asset that has any."""
        chains = filter(None, map(self.way_to, self.connections.network.protected))
        return [HiddenPath.of(chain, self._changes_for(chain), self.seats) for chain in chains]

    def _changes_for(self, chain: Chain) -> list[Chain]:
        needed = set(blockers(chain))
        for name in reversed(self.firewalls):  # each needs only those taken before it
            if name in needed:
                needed |= blockers(self.firewalls[name])
        return [self.firewalls[name] for name in needed]

    def _spread(self) -> dict[str, Chain]:
        chains: dict[str, Chain] = dict.fromkeys(self.seats, ())
        frontier = list(chains)
        for source in frontier:
            for desktop in self.desktops:
                if desktop.device not in chains and (hop := self.usable(source, desktop)):
                    chains[desktop.device] = (*chains[source], hop)
                    frontier.append(desktop.device)
        return chains


def find_paths(network: Network, limits: SearchLimits | None = None) -> Found:
    """The shortest hidden paths. One that only adds a detour to another is left out."""
    limits = limits or SearchLimits()
    search = _Search(Reach(Connections(network)), limits.length)
    paths = list(islice(search.paths(), limits.paths + 1))
    cut = f"only the {limits.paths:,} shortest are listed" if paths[limits.paths :] else search.cut
    return Found(sorted(paths[: limits.paths], key=_listing_order), cut)


def _listing_order(path: HiddenPath) -> tuple[int, list[str]]:
    return len(path.actions), [str(connection) for connection in path.connections]


_Plan = tuple[Chain, ...]  # the chain to the asset first; only the last may be unfinished


class _Search:
    """A*, backward from the assets: finish a chain, then start one to a firewall in the way."""

    def __init__(self, reach: Reach, max_length: int) -> None:
        self.reach, self.max_length = reach, max_length
        self.cut: str | None = None
        self._into = cache(lambda target: list(reach.into(target)))

    def paths(self) -> Iterator[HiddenPath]:
        queue: list[tuple[int, int, int, _Plan]] = []
        tries = count()

        def consider(plan: _Plan) -> None:
            order = next(tries)
            if self._has_detour(plan[-1]):
                return
            length = sum(map(len, plan))
            estimate = length + len(self.reach.machines[plan[-1][0].source]) + len(_pending(plan))
            if estimate > self.max_length:
                self.cut = f"paths of more than {self.max_length} connections were not followed"
            else:
                heapq.heappush(queue, (estimate, -length, order, plan))

        for asset in self.reach.connections.network.protected:
            for last in self._into(asset):
                consider(((last,),))
        while queue:
            *_, plan = heapq.heappop(queue)
            if plan[-1][0].source in self.reach.seats and not _pending(plan):
                with suppress(CycleError):
                    yield HiddenPath.of(plan[0], plan[1:], self.reach.seats)
            elif next(tries) > _MAX_TRIES:
                self.cut = f"the search stopped after {_MAX_TRIES:,} tries"
            else:
                for longer in self._extensions(plan):
                    consider(longer)

    def _extensions(self, plan: _Plan) -> Iterator[_Plan]:
        *finished, chain = plan
        if (head := chain[0].source) in self.reach.seats:
            firewall = min(_pending(plan))
            for console in self.reach.consoles:
                if console.device == firewall:
                    yield from ((*plan, (last,)) for last in self._into(console))
            return
        visited = {connection.source for connection in chain}
        being_taken = chain[-1].target.device if finished else None
        for desktop in self.reach.desktops:
            if desktop.device == head:
                for hop in self._into(desktop):
                    if hop.source not in visited and being_taken not in hop.blocked_by:
                        yield (*finished, (hop, *chain))

    def _has_detour(self, chain: Chain) -> bool:
        """Whether the chain's first machine could skip ahead, with no other firewall to change."""
        source, changed = chain[0].source, blockers(chain)
        for later in chain[1:]:
            shortcut = self.reach.usable(source, later.target)
            if shortcut and shortcut.blocked_by <= changed:
                return True
        return False


def _pending(plan: _Plan) -> set[str]:
    """The firewalls that stand in a plan's way, and that it has no chain to yet."""
    taken = {chain[-1].target.device for chain in plan[1:]}
    return {name for chain in plan for name in blockers(chain)} - taken
