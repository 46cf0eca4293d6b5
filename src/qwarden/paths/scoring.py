"""Applying a policy to real sessions.

A policy was trained on one user at a time, who acts once a step. Real traffic has many users and
no steps. So each hidden path is followed on its own: the sessions that continue it are put to the
policy at an attacker's pace, with the unseen actions between them filled in, and all others are
passed over. The policy decides how much of a path is worth a check.
"""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Self

import jax
import numpy as np

from qwarden.errors import QwardenError
from qwarden.incidents.incident import Flow, HomeNet, Incident, incident_id
from qwarden.incidents.kinds import HIGH
from qwarden.paths.actions import Event, Verb
from qwarden.paths.behaviour import SILENCE, Behaviour
from qwarden.paths.policy import TrainedPolicy
from qwarden.paths.sequences import HiddenPath
from qwarden.paths.sessions import Session
from qwarden.paths.simulation import Sighting, encode

log = logging.getLogger(__name__)

KIND = "hidden_sequence"


@dataclass(frozen=True)
class Trail:
    """The sessions that a hidden path leaves, up to the one at which the policy checks."""

    path: HiddenPath
    events: tuple[Event, ...]
    score: float

    @classmethod
    def of(cls, path: HiddenPath, trained: TrainedPolicy) -> Self | None:
        """None if the policy would let the path go by."""
        seen = [action.event for action in path.actions]
        urges = _urges(trained, seen)
        events: list[Event] = []
        for step, event in enumerate(seen):
            if event and event.verb != Verb.CLOSE:
                events.append(event)
                # The unseen actions that follow a session will bring no more evidence.
                horizon = next((n for n in range(step + 1, len(seen)) if seen[n]), len(seen))
                if (score := float(urges[:horizon].max())) > 0.5:
                    return cls(path, tuple(events), score)
        return None

    def sightings(
        self, sessions: Iterable[Session], patience: timedelta
    ) -> Iterator[list[Session]]:
        """Each time that the whole trail is seen, with no pause longer than `patience`."""
        runs: dict[int, list[Session]] = {0: []}  # the latest start on the trail, of each length
        for session in sessions:
            for length, run in sorted(runs.items(), reverse=True):
                cold = run and session.start - run[-1].end > patience
                if cold or session.event != self.events[length]:
                    continue
                if length + 1 < len(self.events):
                    runs[length + 1] = [*run, session]
                else:
                    yield [*run, session]
                    runs = {0: []}


def trails_of(behaviour: Behaviour, trained: TrainedPolicy) -> list[Trail]:
    trails = [trail for path in behaviour.paths if (trail := Trail.of(path, trained))]
    name, total = behaviour.network.name, len(behaviour.paths)
    if not trails:
        raise QwardenError(
            f"{name}: the policy checks on none of the paths, so it can raise nothing"
        )
    if missed := total - len(trails):
        log.warning(f"{name}: the policy would not check on {missed:,} of the {total:,} paths")
    return trails


def _urges(trained: TrainedPolicy, seen: list[Event | None]) -> np.ndarray:
    """The policy's output after each step, between 0 and 1. Above 0.5, it checks."""
    policy, known = trained.policy, trained.events
    numbers = np.array([known.index(event) + 1 if event else SILENCE for event in seen])
    unchecked = np.zeros(len(seen), bool)
    stream = np.vstack([policy.blank, encode(Sighting(numbers, unchecked, unchecked), len(known))])
    windows = [stream[step + 1 :][: len(policy.blank)] for step in range(len(seen))]
    return np.asarray(jax.nn.sigmoid(policy.urge(np.stack(windows))))


def raise_incidents(
    trails: Iterable[Trail], sessions: list[Session], patience: timedelta, input_name: str
) -> list[Incident]:
    """One for each check. Paths that explain the same sessions share it."""
    found: dict[str, Incident] = {}
    for trail in trails:
        for evidence in trail.sightings(sessions, patience):
            incident = _incident(trail, evidence, input_name)
            found.setdefault(incident.id, incident)
    return list(found.values())


def _incident(trail: Trail, evidence: list[Session], input_name: str) -> Incident:
    asset, flows = trail.path.asset, [flow for session in evidence for flow in session.flows]
    src_ip, dst_ip = flows[0]["src_ip"], flows[0]["dst_ip"]
    deeds = (deed for deed in trail.path.deeds if deed.verb != Verb.RESTORE)
    unseen = "; ".join(str(deed) for deed in deeds if not deed.event)
    pairs = dict.fromkeys((ip_address(f["src_ip"]), ip_address(f["dst_ip"])) for f in flows)
    return Incident(
        id=incident_id(KIND, *asset, *((*one.event, one.start.isoformat()) for one in evidence)),
        kind=KIND,
        src_ip=src_ip,
        dst_ip=dst_ip,
        start=evidence[0].start,
        end=max(session.end for session in evidence),
        flows=len(flows),
        score=round(trail.score, 4),
        reasons=[
            f"Check {asset} now: these sessions follow a hidden path to it.",
            *(f"{one.start:%Y-%m-%d %H:%M:%S} UTC: {one.event}." for one in evidence),
            *([f"What the sensors would not see: {unseen}."] if unseen else []),
        ],
        severity=HIGH,
        direction=HomeNet().direction(src_ip, dst_ip),
        packets=_total(flows, "packets"),
        bytes=_total(flows, "bytes"),
        sources=len({source for source, _ in pairs}),
        targets=len({target for _, target in pairs}),
        filter=" || ".join(map(_between, pairs)),
        input=input_name,
        samples=[session.flows[0] for session in evidence],
    )


def _total(flows: list[Flow], unit: str) -> int:
    return sum(flow.get(f"{way}_{unit}") or 0 for flow in flows for way in ("fwd", "bwd"))


def _between(hosts: tuple[IPv4Address | IPv6Address, ...]) -> str:
    """A Wireshark filter."""
    layer = "ip" if hosts[0].version == 4 else "ipv6"
    return f"({' && '.join(f'{layer}.addr == {host}' for host in hosts)})"
