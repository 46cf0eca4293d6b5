"""The bundled detector's recipe, on captures from sources that it was not trained on."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from qwarden.detectors.fitting import fit
from qwarden.detectors.model import Model
from qwarden.flows import schema
from qwarden.flows.columns import definitions
from qwarden.games.alerting import ALERT, Episode, learn_when_to_alert
from qwarden.incidents.case import Case, has_enough_evidence
from qwarden.incidents.kinds import kind_named
from qwarden.pipeline.augment import Recording, augment, recordings
from qwarden.pipeline.bundled import load_model
from qwarden.pipeline.inputs import load_dataset
from qwarden.pipeline.reading import Reading
from qwarden.rl.layers import forward
from qwarden.studies.field_trial import Outcome, Trial, amid, trial
from qwarden.studies.findings import Findings, locate
from qwarden.tables.dataset import Dataset
from qwarden.tables.options import ReadOptions

# The simulator and the thresholds were shaped by looking at these. The others were only scored.
DEVELOPMENT = (
    "pisa",
    "sanders",
    "doup123",
    "ggyggy666",
    "iot-sentinel",
    "stratosphere",
    "stopddos",
    "pcapplusplus",
)

_BUSY_FLOWS = 100
_LONGEST_EPISODE = 30
_OURS, _BASELINE, _AMID = (
    "qwarden",
    "XGBoost on per-flow statistics",
    "qwarden, amid benign traffic",
)


def run(data: Path, quick: bool) -> list[Findings]:
    (labels, *_) = locate(data, "labels.csv", "nobody: it holds your label rules for the captures")
    folders = [labels.parent / "attack", labels.parent / "benign"]
    captures = list(recordings(Reading(folders, None), labels))
    if quick:
        captures = [one for one in captures if len(one.flows) >= _BUSY_FLOWS or one.is_attack][::3]
    paths = [one.name for one in captures]
    broaden = partial(augment, variations=0, simulated=150) if quick else augment
    broad = load_dataset(broaden(paths, labels=labels))
    plain = _per_flow_statistics(load_dataset(paths, ReadOptions(labels=labels)))
    recipe = load_model().training
    settings = recipe.settings | ({"episodes": 10} if quick else {})

    folds: list[dict[str, list[Trial]]] = []
    for held in _folds(captures, 2 if quick else 6):
        sources = {one.source for one in held}
        ours = fit(_without(broad, sources), settings=settings, false_alarms=recipe.false_alarms)
        baseline = fit(_without(plain, sources), "xgboost")
        folds.append(
            {
                _OURS: [trial(ours, one) for one in held],
                _AMID: _amid_benign(ours, held),
                _BASELINE: [trial(baseline, one) for one in held],
            }
        )
    outcomes = {name: [one.outcome() for fold in folds for one in fold[name]] for name in folds[0]}
    return [
        _headline(outcomes, len(folds)),
        _by_source(outcomes),
        _misses(outcomes[_OURS]),
        _game(folds),
    ]


def _folds(captures: Sequence[Recording], count: int) -> list[list[Recording]]:
    """Whole sources, dealt in order of their benign flows so that each fold has a busy network."""
    by_source: dict[str, list[Recording]] = defaultdict(list)
    for one in captures:
        by_source[one.source].append(one)
    sizes = {
        name: max(len(one.flows) * (not one.is_attack) for one in own)
        for name, own in by_source.items()
    }
    order = sorted(by_source, key=lambda name: (-sizes[name], name))
    return [
        [one for name in order[fold::count] for one in by_source[name]] for fold in range(count)
    ]


def _without(data: Dataset, sources: set[str]) -> Dataset:
    return data.take(~data.frame["source"].is_in(list(sources)).to_numpy())


def _per_flow_statistics(flows: Dataset) -> Dataset:
    """What CICFlowMeter would give: no host context, and nothing that names the network."""
    left_out = {*schema.IDENTITY, *schema.CONTEXT, "state", "fwd_ttl", "bwd_ttl"} - {"protocol"}
    features = tuple(n for n in definitions() if n not in left_out and not n.startswith("dns_"))
    frame = flows.frame.select(
        pl.col(features).cast(pl.Float32), "label", "family", "file", "source"
    )
    return Dataset(frame, features, extractor="per-flow statistics")


def _amid_benign(model: Model, held: Sequence[Recording]) -> list[Trial]:
    """Each attack in one of the fold's busiest captures, which the model has not met either."""
    benign = sorted((one for one in held if not one.is_attack), key=lambda one: -len(one.flows))
    attacks = (one for one in held if one.is_attack)
    return [
        trial(model, attack, amid(attack, benign[number % len(benign[:2])], number))
        for number, attack in enumerate(attacks)
    ]


def _share(hits: Iterable[bool]) -> str:
    counted = list(hits)
    return (
        f"{sum(counted)} of {len(counted)} ({sum(counted) / len(counted):.0%})" if counted else "-"
    )


def _on_attacks(outcomes: Sequence[Outcome]) -> list[str]:
    attacks = [one for one in outcomes if one.kind != "benign"]
    median = f"{statistics.median(one.incidents for one in attacks):g}" if attacks else "-"
    return [
        _share(one.is_caught for one in attacks),
        _share(one.is_named for one in attacks),
        median,
    ]


def _on_benign(outcomes: Sequence[Outcome]) -> list[str]:
    benign = [one for one in outcomes if one.kind == "benign"]
    if not (flows := sum(one.flows for one in benign)):
        return ["-"] * 4
    return [
        _share(one.incidents > 0 for one in benign if one.flows >= _BUSY_FLOWS),
        f"{flows:,}",
        f"{sum(one.flagged for one in benign) / flows:.3%}",
        f"{sum(one.incidents for one in benign) / flows * 10_000:.1f}",
    ]


_ATTACK_HEADER = ["Attacks caught", "Right kind", "Median incidents"]
_BENIGN_HEADER = [
    "Busy benign captures with an incident",
    "Benign flows",
    "Flagged",
    "False incidents per 10,000 flows",
]


def _headline(outcomes: dict[str, list[Outcome]], folds: int) -> Findings:
    fresh = [one for one in outcomes[_OURS] if one.source not in DEVELOPMENT]
    groups = outcomes | {"qwarden, on sources that shaped no choice": fresh}
    return Findings(
        "Whole sources held out",
        ["Detector", *_ATTACK_HEADER, *_BENIGN_HEADER],
        [[name, *_on_attacks(group), *_on_benign(group)] for name, group in groups.items()],
        f"{folds} folds of sources, one seed; real captures only. An attack is caught by an "
        f"incident on its hosts. A busy capture has {_BUSY_FLOWS} flows or more.",
    )


def _by_source(outcomes: dict[str, list[Outcome]]) -> Findings:
    rows = []
    for source in sorted({one.source for one in outcomes[_OURS]}):
        ours, theirs = (
            [o for o in outcomes[name] if o.source == source] for name in (_OURS, _BASELINE)
        )
        baseline = (_on_attacks(theirs)[0], _on_benign(theirs)[-1])
        rows.append([source, *_on_attacks(ours)[:2], *_on_benign(ours)[1:], *baseline])
    header = [
        "Source",
        *_ATTACK_HEADER[:2],
        *_BENIGN_HEADER[1:],
        "XGBoost: caught",
        "XGBoost: false incidents",
    ]
    return Findings("By source", header, rows)


def _misses(outcomes: Sequence[Outcome]) -> Findings:
    wrong = (
        one for one in outcomes if (one.incidents if one.kind == "benign" else not one.is_named)
    )
    rows = [
        [one.source, Path(one.name).name, one.kind, ", ".join(one.kinds) or "nothing"]
        for one in wrong
    ]
    return Findings(
        "Captures that qwarden gets wrong", ["Source", "Capture", "Is", "Raised"], sorted(rows)
    )


def _state(case: Case) -> np.ndarray:
    kind = kind_named(case.kind)
    needed = (case.flows / kind.least_flows, case.packets / kind.least_packets)
    sizes = [math.log1p(size) / 4 for size in (case.flows, case.packets, case.votes.total())]
    return np.array([*sizes, *(min(share, 3) for share in needed), case.score], np.float32)


def _episodes(one: Trial) -> list[Episode]:
    histories: dict[Case, list[np.ndarray]] = defaultdict(list)

    def never(case: Case) -> bool:
        histories[case].append(_state(case))
        return False

    one.cases(never)
    return [
        (np.array(states[:_LONGEST_EPISODE]), one.is_true(case))
        for case, states in histories.items()
    ]


def _learnt_rule(episodes: Sequence[Episode]) -> Callable[[Case], bool]:
    network = learn_when_to_alert(episodes)
    return lambda case: bool(forward(network, _state(case)).argmax() == ALERT)


def _game(folds: Sequence[dict[str, list[Trial]]]) -> Findings:
    """The agent for one fold learns from the cases of the others."""
    episodes = [[one for capture in fold[_OURS] for one in _episodes(capture)] for fold in folds]
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for number, fold in enumerate(folds):
        agent = _learnt_rule(
            [one for other, some in enumerate(episodes) if other != number for one in some]
        )
        for name, rule in {"Threshold": has_enough_evidence, "Agent": agent}.items():
            outcomes[name] += [one.outcome(rule) for one in fold[_OURS]]
    rows = []
    for name, group in outcomes.items():
        waits = [one.wait_s for one in group if one.wait_s is not None]
        rows.append(
            [
                name,
                *_on_attacks(group),
                _on_benign(group)[-1],
                f"{statistics.mean(waits or [0]):.1f}",
            ]
        )
    return Findings(
        "When to raise an incident",
        ["Rule", *_ATTACK_HEADER, _BENIGN_HEADER[-1], "Mean wait, s"],
        rows,
        "The wait runs from an attack's first flagged flow to its incident.",
    )
