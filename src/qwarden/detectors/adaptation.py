"""Teaching a model a site: the agent plays marked, usual and rehearsed flows, and is then examined.

The original detector never changes. Rehearsed flows pay what it expects of them, so the agent
departs from it only where the site gives it reason to.
"""

from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from qwarden.detectors.adapted import Adapted, opinion_of
from qwarden.detectors.contract import BENIGN, Detector, Floats
from qwarden.detectors.experience import Experience, as_judged
from qwarden.detectors.journal import Journal
from qwarden.detectors.model import Model
from qwarden.detectors.thresholds import lowest_threshold
from qwarden.games.duel import Player
from qwarden.games.feedback import rewards
from qwarden.games.solitaire import Solitaire, new_deck
from qwarden.rl.layers import Dense, Network, new_network
from qwarden.tables import dataset

_RULES = Solitaire(episodes=16)
_HIDDEN = 64, 32
_CAUTIONS = 1, 3  # the weight of rehearsed attacks, at the first try and after a failure
_FENCE_ROWS = 10_000
_HELD_OUT = 0.3  # of the usual flows, to set the threshold on
_MOST_LOSS, _MOST_LOSS_OF_ONE = 0.01, 0.05  # of recall: on average, and of any one kind
_LOSS_TO_THRESHOLD = 0.002
_PROFILE_ROWS = 200


class Hand(NamedTuple):
    """One sort of flow in the deck."""

    share: float
    firmness: float  # the least log-odds that its right verdict is paid for


_MARKED, _USUAL, _MISJUDGED = Hand(0.6, 5), Hand(0.2, 0), Hand(0.05, 3)
_ATTACKS, _HARMLESS, _FENCE = Hand(0.4, 0), Hand(0.15, 0), Hand(0.3, 0)


@dataclass(frozen=True)
class Syllabus:
    marked: Experience  # by the analyst, now and earlier
    usual: Experience  # the site's ordinary flows
    rehearsed: Experience  # what the model knew, attacks and harmless flows
    retained: Experience  # attacks that it must still catch; their origin is their kind
    false_alarms: float  # the budget


@dataclass(frozen=True)
class Flagged:
    """The share of some rows that the model flags."""

    rows: int
    before: float
    after: float


@dataclass(frozen=True)
class Outcome:
    model: Model
    retained: dict[str, Flagged]  # by kind
    false_alarms: Flagged | None  # on the usual flows that were held out
    objection: str | None  # why the model must not be used


def teach(model: Model, syllabus: Syllabus, seed: int = 0, *, afresh: bool = False) -> Outcome:
    """Start `afresh` if the syllabus replays all earlier lessons. An agent that has learnt to say
    nothing about some traffic does so with dead units, which can never learn again."""
    journal = Journal(seed)
    usual = syllabus.usual.sample(syllabus.usual.rows, journal.rng("held out"))
    cut = int(_HELD_OUT * usual.rows)
    held_out, studied = usual.take(slice(cut)), usual.take(slice(cut, None))
    for caution in _CAUTIONS:
        pupil = _pupil(model, syllabus.marked, journal.rng("site agent"), afresh)
        pupil = _practised(pupil, replace(syllabus, usual=studied), caution, Journal(seed))
        pupil = _within_budget(pupil, held_out, syllabus)
        retained = _recalls(model, pupil, syllabus.retained)
        if not (objection := _objection(retained)):
            break
    shares = (float(flagged(one, held_out.x).mean()) for one in (model, pupil))
    false_alarms = Flagged(cut, *shares) if cut else None
    return Outcome(_at_home(pupil, usual.x), retained, false_alarms, objection)


def flagged(model: Model, x: Floats) -> Any:
    return model.judge_matrix(x).verdict != BENIGN


def original(model: Model) -> Model:
    """As it was before any adaptation."""
    if not isinstance(model.detector, Adapted):
        return model
    return replace(
        model, detector=model.detector.original, classes=model.classes[: model.detector.known]
    )


def _site(model: Model) -> Adapted:
    assert isinstance(model.detector, Adapted)
    return model.detector


def _amended(model: Model, agent: Network, bar: float = 0) -> Model:
    first, features = original(model), len(model.preparation.names)
    detector: Detector = Adapted(first.detector, len(first.classes), agent, bar, features)
    return replace(model, detector=detector)


def _pupil(model: Model, marked: Experience, rng: np.random.Generator, afresh: bool) -> Model:
    """The model with a site agent, which has an action for every class that the marks name."""
    if isinstance(model.detector, Adapted) and not afresh:
        *hidden, last = model.detector.agent
    else:
        widths = [len(model.preparation.names), *_HIDDEN, len(model.verdicts)]
        *hidden, last = new_network(rng, widths, last_gain=0)
    new = sorted(set(marked.verdict.tolist()) - set(model.verdicts))
    last = Dense(*(np.insert(part, [-1] * len(new), 0, axis=-1) for part in last))
    training = replace(
        model.training,
        labels=sorted({*model.training.labels, *new}),
        adaptations=model.training.adaptations + 1,
    )
    pupil = _amended(model, (*hidden, last))
    return replace(pupil, classes=(*model.classes, *new), training=training)


def _practised(pupil: Model, syllabus: Syllabus, caution: float, journal: Journal) -> Model:
    usual, rehearsed, first = syllabus.usual, syllabus.rehearsed, original(pupil)
    is_misjudged, is_harmless = flagged(first, usual.x), rehearsed.verdict == dataset.BENIGN
    hands = [
        (_MARKED, syllabus.marked),
        (_USUAL, usual.take(~is_misjudged)),
        (_MISJUDGED, usual.take(is_misjudged)),
        (_ATTACKS._replace(share=_ATTACKS.share * caution), rehearsed.take(~is_harmless)),
        (_HARMLESS, rehearsed.take(is_harmless)),
    ]
    if caution > 1:
        cleared = syllabus.marked.joined(usual.take(is_misjudged))
        hands.append((_FENCE, _fence(first, cleared, rehearsed, journal.rng("fence"))))
    x, verdicts, _ = Experience.joined(*(rows for _, rows in hands))
    weights = np.concatenate([hand.share * rows.even_weights() for hand, rows in hands])
    firmness = np.concatenate([np.full(rows.rows, hand.firmness) for hand, rows in hands])
    right = (verdicts[:, None] == np.array(pupil.verdicts)).argmax(axis=1)
    prior = opinion_of(first.judge_matrix(x), len(pupil.verdicts))
    deck = new_deck(x, prior, rewards(prior, right, firmness))

    def play(player: Player, rng: np.random.Generator) -> tuple[Player, dict[str, Any]]:
        player, reward = _RULES.play(deck, player, _RULES.luck(weights, rng))
        return player, {"reward": reward}

    seated = _RULES.seat(deck, _site(pupil).agent)
    agent = journal.practise("site agent", seated, _RULES.episodes, play, _weights)
    return _amended(pupil, agent)


def _fence(
    model: Model, site: Experience, rehearsed: Experience, rng: np.random.Generator
) -> Experience:
    """False alarms with some features of the attacks that they were taken for, and still flagged.

    Rehearsing these keeps a benign mark to the traffic that is very like it.
    """
    cleared = as_judged(model, site.x[site.verdict == dataset.BENIGN]).without([dataset.BENIGN])
    posts = []
    for kind in np.intersect1d(cleared.verdict, rehearsed.verdict):
        own, attack = (
            rng.choice(rows.x[rows.verdict == kind], _FENCE_ROWS) for rows in (cleared, rehearsed)
        )
        is_swapped = rng.random(own.shape) < rng.uniform(0.3, 1, (_FENCE_ROWS, 1))
        posts.append(as_judged(model, np.where(is_swapped, attack, own)))
    return Experience.none(model).joined(*posts).without([dataset.BENIGN])


def _weights(player: Player) -> Any:
    return player.learner.online


def _within_budget(pupil: Model, held_out: Experience, syllabus: Syllabus) -> Model:
    """Raise the threshold as far as the budget asks, or else as far as the attacks can bear."""
    if not held_out.rows:
        return pupil
    site = _site(pupil)
    bar = lowest_threshold(
        site.leads(held_out.x)[2], np.ones(held_out.rows, np.float32), syllabus.false_alarms
    )
    attacks = syllabus.rehearsed.joined(syllabus.marked)
    leads = site.leads(attacks.x[attacks.verdict != dataset.BENIGN])[2]
    if (leads > 0).any():
        bar = min(bar, float(np.quantile(leads[leads > 0], _LOSS_TO_THRESHOLD)))
    return _amended(pupil, site.agent, max(bar, 0))


def _recalls(model: Model, pupil: Model, retained: Experience) -> dict[str, Flagged]:
    """Before is the better of the model and its original, so that small losses cannot add up."""
    caught = [flagged(one, retained.x) for one in (original(model), model, pupil)]
    recalls = {}
    for kind in np.unique(retained.origin).tolist():
        rows = retained.origin == kind
        *before, after = (float(flags[rows].mean()) for flags in caught)
        recalls[kind] = Flagged(int(rows.sum()), max(before), after)
    return recalls


def mean_recall(recalls: dict[str, Flagged]) -> Flagged:
    """Over the kinds; one with a handful of rows counts for less."""
    rows, before, after = np.array([astuple(one) for one in recalls.values()]).T
    means = (float(np.average(shares, weights=np.sqrt(rows))) for shares in (before, after))
    return Flagged(int(rows.sum()), *means)


def _objection(recalls: dict[str, Flagged]) -> str | None:
    if not recalls:
        return None
    limits = {"the retained attacks": (mean_recall(recalls), _MOST_LOSS)}
    limits |= {kind: (one, _MOST_LOSS_OF_ONE + 1 / one.rows) for kind, one in recalls.items()}
    for kind, (one, limit) in limits.items():
        if one.before - one.after > limit:
            return f"recall on {kind} would fall from {one.before:.1%} to {one.after:.1%}"
    return None


def _at_home(model: Model, usual: Floats) -> Model:
    """Let the reasons for an incident quote this site's usual values."""
    if len(usual) < _PROFILE_ROWS:
        return model
    q01, q05, median, q95, q99 = np.quantile(
        usual, [0.01, 0.05, 0.5, 0.95, 0.99], 0, method="lower"
    )
    profile = model.profile._replace(q01=q01, q05=q05, median=median, q95=q95, q99=q99)
    return replace(model, profile=profile)
