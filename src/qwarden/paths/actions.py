"""What a user can do, where that leaves them, and what the sensors make of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from qwarden.paths.connections import Connection


class Verb(StrEnum):
    IDLE = "idle"
    ENTER = "enter"
    SIT = "sit"
    OPEN = "open"
    CLOSE = "close"
    USE = "use"
    CHANGE = "change"
    READ = "read"
    RESTORE = "restore"


class Event(NamedTuple):
    """What a sensor sees: addresses and a port, never what was done there."""

    verb: str  # "open" or "close" for a remote desktop, and "use" for anything else
    source: str
    device: str
    service: str

    def __str__(self) -> str:
        return f"{self.source} {self.verb}s {self.service} on {self.device}"


class Place(NamedTuple):
    """Where a user is: in a room, perhaps at a terminal, perhaps inside nested remote desktops."""

    room: str
    terminal: str | None = None
    desktops: tuple[Connection, ...] = ()

    @property
    def machine(self) -> str | None:
        return self.desktops[-1].target.device if self.desktops else self.terminal


@dataclass(frozen=True)
class Action:
    verb: Verb
    place: Place  # where the user is afterwards
    connection: Connection | None = None
    subject: Connection | None = None  # what a change to a firewall lets through

    @property
    def event(self) -> Event | None:
        if self.connection is None or not self.connection.seen_on:
            return None
        verb = self.verb if self.verb in (Verb.OPEN, Verb.CLOSE) else Verb.USE
        return Event(verb.value, self.connection.source, *self.connection.target)

    def __str__(self) -> str:
        if self.connection is None:
            moves = {Verb.ENTER: f"go to {self.place.room}", Verb.SIT: f"use {self.place.terminal}"}
            return moves.get(self.verb, "wait")
        source, target = self.connection.source, self.connection.target
        match self.verb:
            case Verb.CHANGE:
                return f"from {source}, change {target.device} to allow {self.subject}"
            case Verb.RESTORE:
                return f"from {source}, undo the change to {target.device} for {self.subject}"
            case Verb.CLOSE:
                return f"close {target}"
            case _:
                return f"from {source}, {self.verb} {target}"


def open_desktop(place: Place, connection: Connection) -> Action:
    return Action(Verb.OPEN, place._replace(desktops=(*place.desktops, connection)), connection)


def close_desktop(place: Place) -> Action:
    return Action(Verb.CLOSE, place._replace(desktops=place.desktops[:-1]), place.desktops[-1])


def walk(place: Place, goal: Place) -> Iterator[Action]:
    """The fewest actions that lead from one place to another."""
    while place != goal:
        depth = len(place.desktops)
        if place.terminal == goal.terminal and place.desktops == goal.desktops[:depth]:
            action = open_desktop(place, goal.desktops[depth])
        elif place.desktops:
            action = close_desktop(place)
        elif place.room != goal.room:
            action = Action(Verb.ENTER, Place(goal.room))
        else:
            action = Action(Verb.SIT, Place(goal.room, goal.terminal))
        yield action
        place = action.place
