"""How users behave on a network, compiled to a Markov chain over plain arrays.

The simulation samples this chain and the Bayes filter inverts it, so they cannot disagree.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from qwarden.errors import QwardenError
from qwarden.files import StrPath
from qwarden.paths.actions import Action, Event, Place, Verb, close_desktop, open_desktop, walk
from qwarden.paths.connections import Connection, Connections
from qwarden.paths.description import load_network
from qwarden.paths.network import Network, ServiceKind
from qwarden.paths.search import find_paths
from qwarden.paths.sequences import HiddenPath
from qwarden.rl.layers import Array

log = logging.getLogger(__name__)

# Section 4.1 of the paper, and our reading of what it leaves open.
ATTACKER_SHARE = 0.4
START_CHANCE = 0.3
MIN_STAY, MAX_ACTIONS = 10, 60
MAX_NESTED_DESKTOPS = 3  # for ordinary use

MAX_TABLE_CELLS = 20_000_000
MAX_SITUATIONS = 20_000
MAX_EVENTS = 128  # each is an input of the agents' networks
_OTHER_TRAFFIC = Event(Verb.USE.value, "*", "*", "*")
ARRIVAL = 0  # the situation of a user who has not acted yet
SILENCE = 0  # the event of a step in which the sensors see nothing


class Role(IntEnum):
    ORDINARY = 0
    WAITING = 1  # an attacker who has not started
    ATTACKING = 2
    SUCCEEDED = 3


class Situation(NamedTuple):
    role: Role
    place: Place
    path: int = 0
    deeds_done: int = 0


class Tables(NamedTuple):
    """The chain. Rows are situations; a row's unused moves have no chance."""

    cumulative: Array  # [situations, moves] chance of this move or an earlier one
    following: Array  # [situations, moves] the situation that a move leads to
    event: Array  # [situations, moves] what the sensors see of it
    role: Array  # [situations]
    path: Array  # [situations] which path an attacker follows
    exposed: Array  # [situations] a check here captures
    leaving: Array  # [roles, actions taken] chance of taking no more
    path_length: Array  # [paths] in actions


@dataclass(frozen=True)
class Behaviour:
    network: Network
    paths: list[HiddenPath]
    events: list[Event]  # event number n + 1 is events[n], since 0 is silence
    tables: Tables


def load_behaviour(source: StrPath | Network = "enterprise") -> Behaviour:
    network = load_network(source)
    paths, cut = find_paths(network)
    if cut:
        log.warning(f"{network.name}: not every path is simulated: {cut}")
    return compile_behaviour(network, paths)


def compile_behaviour(network: Network, paths: list[HiddenPath]) -> Behaviour:
    paths = [path for path in paths if len(path.actions) <= MAX_ACTIONS]
    if not paths:
        raise QwardenError(f"{network.name}: no hidden path, so there is no attacker to simulate")
    users = _Users(network, paths)
    situations, numbers = [users.arrival], {users.arrival: ARRIVAL}
    events: dict[Event | None, int] = {None: SILENCE}
    rows: list[dict[tuple[int, int], float]] = []
    widest = 0
    for situation in situations:
        row: dict[tuple[int, int], float] = defaultdict(float)
        for chance, action, following in users.moves(situation):
            if numbers.setdefault(following, len(situations)) == len(situations):
                situations.append(following)
            row[numbers[following], events.setdefault(action.event, len(events))] += chance
        rows.append(row)
        widest = max(widest, len(row))
        if len(situations) > MAX_SITUATIONS or len(situations) * widest > MAX_TABLE_CELLS:
            raise _too_large(network, "situations that users can be in")
    cumulative = np.ones((len(rows), widest), np.float32)
    moves = np.zeros((len(rows), widest, 2), np.int32)
    for number, row in enumerate(rows):
        cumulative[number, : len(row) - 1] = np.cumsum(list(row.values()))[:-1]
        moves[number] = [*row, *[next(reversed(row))] * (widest - len(row))]
    kinds, renumbered = _kinds_of_event(network, paths, list(events))
    tables = Tables(
        cumulative=cumulative,
        following=moves[..., 0].copy(),
        event=renumbered[moves[..., 1]],
        role=np.array([situation.role for situation in situations], np.int32),
        path=np.array([situation.path for situation in situations], np.int32),
        exposed=np.array([users.exposed(situation) for situation in situations]),
        leaving=_leaving(),
        path_length=np.array([len(path.actions) for path in paths], np.float32),
    )
    return Behaviour(network, paths, kinds, tables)


def _kinds_of_event(
    network: Network, paths: list[HiddenPath], events: list[Event | None]
) -> tuple[list[Event], Array]:
    """Where there are too many events to tell apart, those of no hidden path count as one."""
    if len(events[1:]) > MAX_EVENTS:
        telling = {None, *(action.event for path in paths for action in path.actions)}
        events = [event if event in telling else _OTHER_TRAFFIC for event in events]
    kinds = list(dict.fromkeys(events))
    if len(kinds[1:]) > MAX_EVENTS:
        raise _too_large(network, "events on hidden paths")
    return list(filter(None, kinds)), np.array(list(map(kinds.index, events)), np.int32)


def _too_large(network: Network, what: str) -> QwardenError:
    return QwardenError(
        f"{network.name}: there are too many {what} to simulate; describe each group of like "
        "terminals as one, with a range of addresses"
    )


def _leaving() -> Array:
    """A row for each `Role`: an attacker who has started stays, and one who succeeded goes."""
    taken = np.arange(MAX_ACTIONS + 1)
    uniform_stay = (taken >= MIN_STAY) / (MAX_ACTIONS + 1 - taken)
    return np.array([uniform_stay, uniform_stay, taken == MAX_ACTIONS, taken >= 0], np.float32)


_Move = tuple[float, Action, Situation]


class _Users:
    def __init__(self, network: Network, paths: list[HiddenPath]) -> None:
        self.network, self.paths, self.seats = network, paths, network.seats
        self.connections = Connections(network)
        self.arrival = Situation(Role.ORDINARY, Place(""), deeds_done=-1)
        self.permitted = cache(lambda place: list(self._permitted(place)))

    def moves(self, situation: Situation) -> Iterator[_Move]:
        role, place, *_ = situation
        if situation == self.arrival:
            rooms = self.network.open_rooms
            for room in rooms:
                for who, share in (
                    (Role.ORDINARY, 1 - ATTACKER_SHARE),
                    (Role.WAITING, ATTACKER_SHARE),
                ):
                    for chance, action, following in self.moves(Situation(who, Place(room))):
                        yield chance * share / len(rooms), action, following
        elif role == Role.SUCCEEDED:  # never taken, because the user leaves
            yield 1.0, Action(Verb.IDLE, place), situation
        elif role == Role.ATTACKING:
            yield 1.0, *self._attack(situation)
        else:
            starting = START_CHANCE if role == Role.WAITING else 0.0
            for action in (actions := self.permitted(place)):
                yield (1 - starting) / len(actions), action, Situation(role, action.place)
            for path in range(len(self.paths) if starting else 0):
                yield starting / len(self.paths), *self._attack(Situation(role, place, path))

    def exposed(self, situation: Situation) -> bool:
        """While a change is in place; on a path that needs none, when about to read the asset."""
        if situation.role != Role.ATTACKING:
            return False
        first, *others = self.paths[situation.path].deeds
        return situation.deeds_done > 0 if others else situation.place == first.place

    def _attack(self, situation: Situation) -> tuple[Action, Situation]:
        _, place, path, done = situation
        deeds = self.paths[path].deeds
        if move := next(walk(place, deeds[done].place), None):
            return move, Situation(Role.ATTACKING, move.place, path, done)
        role = Role.SUCCEEDED if done + 1 == len(deeds) else Role.ATTACKING
        return deeds[done], Situation(role, place, path, done + 1)

    def _permitted(self, place: Place) -> Iterator[Action]:
        yield Action(Verb.IDLE, place)
        if place.desktops:
            yield close_desktop(place)
        else:
            for room in self.network.open_rooms:
                if room != place.room:
                    yield Action(Verb.ENTER, Place(room))
            for terminal, room in self.seats.items():
                if room == place.room and terminal != place.terminal:
                    yield Action(Verb.SIT, Place(room, terminal))
        for connection in self._everyday(place, ServiceKind.INFORMATION):
            yield Action(Verb.USE, place, connection)
        if len(place.desktops) < MAX_NESTED_DESKTOPS:
            for connection in self._everyday(place, ServiceKind.DESKTOP):
                yield open_desktop(place, connection)

    def _everyday(self, place: Place, kind: ServiceKind) -> Iterator[Connection]:
        if place.machine is None:
            return
        in_use = {place.machine, *(hop.source for hop in place.desktops)}
        for target in self.network.endpoints(kind):
            if target.device not in in_use and target not in self.network.protected:
                connection = self.connections.quiet(place.machine, target)
                if connection and not connection.blocked_by:
                    yield connection
