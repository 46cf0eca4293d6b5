"""Hidden attack sequences: list them, learn when to check, compare defenders, score traffic.

JAX and Polars are imported inside the functions that need them, so that listing starts at once.
"""

from __future__ import annotations

import logging
import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

from qwarden.errors import QwardenError
from qwarden.files import StrPath, check_outputs
from qwarden.paths.behaviour import Behaviour, load_behaviour
from qwarden.paths.description import load_network
from qwarden.paths.document import suggestion
from qwarden.paths.listing import Listing
from qwarden.paths.network import Network
from qwarden.paths.results import Comparison, Curves, Sweeps, Tally
from qwarden.paths.search import SearchLimits, find_paths
from qwarden.paths.simulation import REWARDS
from qwarden.progress import progress

if TYPE_CHECKING:
    from qwarden.incidents.incident import Flow, Incident
    from qwarden.paths.policy import TrainedPolicy
    from qwarden.pipeline.inputs import Inputs
    from qwarden.tables.discovery import Stream
    from qwarden.tables.options import ReadOptions

log = logging.getLogger(__name__)

Description = StrPath | Network  # a TOML file, or the name of a built-in network
Experiment = Literal["methods", "curves", "sweeps"]

DEFAULT_METHOD = "double-dqn"
_RUNS = {"methods": 11, "curves": 3, "sweeps": 3}
_TRIAL_RUNS = 3
_MAX_PATIENCE_S = 366 * 24 * 3_600


def list_paths(
    network: Description = "enterprise",
    *,
    limit: int = SearchLimits.paths,
    max_length: int = SearchLimits.length,
    report: StrPath | None = None,
) -> Listing:
    """The hidden paths of a network, shortest first, and the smallest fix for all of them."""
    from qwarden.paths.fixes import smallest_fix

    check_outputs([report], _files(network))
    described = load_network(network)
    paths, cut = find_paths(described, SearchLimits(limit, max_length))
    listing = Listing(described, paths, cut, smallest_fix(described, paths))
    if report is not None:
        from qwarden.reports.paths import write_paths_report

        write_paths_report(report, listing)
    return listing


@dataclass(frozen=True)
class PolicyTrial:
    """A policy, and how it did on simulated users that it had not met."""

    policy: TrainedPolicy
    tally: Tally

    def to_json(self) -> dict[str, Any]:
        return {"policy": self.policy.recipe} | self.tally.to_json()


def train_policy(
    network: Description = "enterprise",
    output: StrPath | None = None,
    *,
    method: str = DEFAULT_METHOD,
    reward: str | None = None,
    updates: int | None = None,
    seed: int = 0,
) -> PolicyTrial:
    """Learn when to check. `reward` and `updates` default to the method's own."""
    from qwarden.paths.runs import play

    check_outputs([output], _files(network))
    behaviour = load_behaviour(network)
    trained = _train(behaviour, method, reward, updates, seed)
    if output is not None:
        trained.save(output)
    return PolicyTrial(trained, play(behaviour.tables, [trained.policy] * _TRIAL_RUNS, seed))


def _train(
    behaviour: Behaviour,
    method: str = DEFAULT_METHOD,
    reward: str | None = None,
    updates: int | None = None,
    seed: int = 0,
) -> TrainedPolicy:
    from qwarden.paths.agents import method_named
    from qwarden.paths.policy import TrainedPolicy
    from qwarden.paths.training import train

    agent, own_reward = method_named(method, updates)
    if (reward := reward or own_reward) not in REWARDS:
        raise QwardenError(f"there is no reward {reward!r}{suggestion(reward, REWARDS)}")
    with progress("Training", agent.updates) as report:
        for last in train(behaviour, agent, REWARDS[reward], seed):
            report(last.updates)
    name = behaviour.network.name
    return TrainedPolicy(last.policy, behaviour.events, name, method, reward, seed, last.updates)


def compare_defenders(
    network: Description = "enterprise",
    *,
    experiment: Experiment = "methods",
    methods: Sequence[str] = (),
    runs: int | None = None,
    updates: int | None = None,
    seed: int = 0,
) -> Comparison | Curves | Sweeps:
    """The paper's experiment C (methods), A (curves) or B (sweeps). `methods` picks the agents."""
    from qwarden.paths.agents import METHODS
    from qwarden.paths.experiments import Experiments

    if experiment not in _RUNS:
        raise QwardenError(f"there is no experiment {experiment!r}{suggestion(experiment, _RUNS)}")
    if runs is not None and runs < 1:
        raise QwardenError(f"runs must be 1 or more, not {runs}")
    if methods and experiment == "sweeps":
        raise QwardenError("the sweeps are of the dynamic reward, so their method cannot be chosen")
    experiments = Experiments(load_behaviour(network), seed, updates)
    runs = runs or _RUNS[experiment]
    if experiment == "sweeps":
        return experiments.sweeps(runs)
    run = experiments.compare if experiment == "methods" else experiments.learning_curves
    return run(runs, [methods] if isinstance(methods, str) else methods or METHODS)


@dataclass(frozen=True)
class PathScores:
    flows: int
    sessions: int  # that are part of some hidden path
    incidents: list[Incident]

    def to_json(self) -> dict[str, Any]:
        incidents = [incident.to_json() for incident in self.incidents]
        return {"flows": self.flows, "sessions": self.sessions, "incidents": incidents}


def score_paths(
    inputs: Inputs | None = None,
    network: Description = "enterprise",
    *,
    policy: StrPath | TrainedPolicy | None = None,
    patience_s: float = 900,
    eve: StrPath | None = None,
    options: ReadOptions | None = None,
) -> PathScores:
    """Raise "check this asset now" wherever a policy would check, in captures or logs.

    Without a policy, the default one is trained first. Without inputs, made-up flows are scored.
    """
    from qwarden.flows.stream import CaptureFlows
    from qwarden.incidents.eve import append_alerts
    from qwarden.paths.scoring import raise_incidents, trails_of
    from qwarden.paths.sessions import COLUMNS, SessionFinder, example_flows
    from qwarden.pipeline.reading import Reading

    if not 0 < patience_s <= _MAX_PATIENCE_S:
        raise QwardenError(f"the patience is above 0 seconds and up to a year, not {patience_s}")
    behaviour = load_behaviour(network)
    if inputs is None:
        if eve is not None:
            raise QwardenError(
                f"{eve}: alerts are written only for real input; name a capture or log"
            )
        log.warning("no input was given, so these flows are made up")
        inputs = example_flows(behaviour.network, behaviour.paths[0])
    reading = Reading(inputs, options)
    reading.protect([eve], *_files(network, policy))
    trails = trails_of(behaviour, _policy_for(behaviour, policy))
    finder = SessionFinder(behaviour.network, sorted({e for one in trails for e in one.events}))
    picked: dict[Stream, list[Flow]] = {stream: [] for stream in reading.streams}

    def read(stream: Stream) -> Iterator[None]:
        for batch in (
            stream.batches(COLUMNS) if isinstance(stream, CaptureFlows) else stream.batches()
        ):
            picked[stream] += finder.pick(stream.name, batch)
            yield

    deque(reading.through("Scoring", read), maxlen=0)
    if reading.totals.flows and not finder.described_flows:
        raise QwardenError(
            f"{reading.streams[0].name}: no flow is between two addresses that "
            f"{behaviour.network.name} describes; give the description of your own network"
        )
    sessions = [(stream.name, finder.sessions(flows)) for stream, flows in picked.items()]
    patience = timedelta(seconds=patience_s)
    incidents = [
        incident
        for name, seen in sessions
        for incident in raise_incidents(trails, seen, patience, name)
    ]
    if eve is not None:
        append_alerts(eve, incidents)
    count = sum(len(seen) for _, seen in sessions)
    return reading.conclude(PathScores(reading.totals.flows, count, incidents))


def _policy_for(behaviour: Behaviour, policy: StrPath | TrainedPolicy | None) -> TrainedPolicy:
    from qwarden.paths.policy import TrainedPolicy

    if policy is None:
        return _train(behaviour)
    trained = policy if isinstance(policy, TrainedPolicy) else TrainedPolicy.load(policy)
    if trained.events != behaviour.events:
        raise QwardenError(
            f"{'the policy' if trained is policy else policy}: was trained on other events than "
            f"{behaviour.network.name} has now (its network was {trained.network}); train it again"
        )
    return trained


def _files(*sources: object) -> list[StrPath]:
    return [source for source in sources if isinstance(source, str | os.PathLike)]
