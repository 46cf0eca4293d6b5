"""A hidden path, and the sequence of actions that carries it out."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Self

from qwarden.paths.actions import Action, Place, Verb, walk
from qwarden.paths.connections import Connection
from qwarden.paths.network import Endpoint

# From a terminal, through remote desktops, to an asset or to a firewall's management service.
Chain = tuple[Connection, ...]


def blockers(chain: Iterable[Connection]) -> frozenset[str]:
    return frozenset().union(*(connection.blocked_by for connection in chain))


@dataclass(frozen=True)
class HiddenPath:
    """A way to an asset that raises no alarm."""

    chains: tuple[Chain, ...]  # to each firewall that is changed, in order, and then to the asset
    rooms: tuple[str, ...]  # where each chain starts

    @classmethod
    def of(cls, to_asset: Chain, to_firewalls: Iterable[Chain], seats: Mapping[str, str]) -> Self:
        """Order the chains. Raises CycleError if two firewalls each need the other first."""
        by_firewall = {chain[-1].target.device: chain for chain in to_firewalls}
        needs = {name: sorted(blockers(chain)) for name, chain in sorted(by_firewall.items())}
        chains = (
            *(by_firewall[name] for name in TopologicalSorter(needs).static_order()),
            to_asset,
        )
        return cls(chains, tuple(seats[chain[0].source] for chain in chains))

    @property
    def asset(self) -> Endpoint:
        return self.chains[-1][-1].target

    @property
    def connections(self) -> list[Connection]:
        return list(dict.fromkeys(connection for chain in self.chains for connection in chain))

    @cached_property
    def deeds(self) -> list[Action]:
        """Change each firewall, read the asset, and change the firewalls back."""
        *consoles, reading = (
            Action(Verb.READ, Place(room, chain[0].source, chain[:-1]), chain[-1])
            for room, chain in zip(self.rooms, self.chains, strict=True)
        )
        changes = [
            replace(console, verb=Verb.CHANGE, subject=subject)
            for console, chain in zip(consoles, self.chains, strict=False)
            for subject in self.connections
            if chain[-1].target.device in subject.blocked_by
        ]
        return [*changes, reading, *(replace(one, verb=Verb.RESTORE) for one in reversed(changes))]

    @cached_property
    def steps(self) -> list[list[Action]]:
        """As the paper counts them: a foothold, and then each deed with the moves that it takes."""
        return list(self._steps())

    def _steps(self) -> Iterator[list[Action]]:
        place = self.deeds[0].place
        yield list(walk(Place(place.room), place))
        for deed in self.deeds:
            yield [*walk(place, deed.place), deed]
            place = deed.place

    @property
    def actions(self) -> list[Action]:
        return [action for step in self.steps for action in step]


def describe_step(step: list[Action]) -> str:
    """A step in one sentence, without the walking between rooms and the closing of desktops."""
    told = [action for action in step if action.connection and action.verb != Verb.CLOSE] or step
    sentence = "; ".join(map(str, told))
    return sentence[0].upper() + sentence[1:]
