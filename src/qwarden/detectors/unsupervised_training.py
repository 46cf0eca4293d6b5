"""Training `unsupervised`: find the normal flows, describe them, and let the agent play."""

import logging
from typing import Any

import numpy as np

from qwarden.detectors.archive import Arrays, grouped
from qwarden.detectors.boosting import lookout_trees
from qwarden.detectors.clustering import Components, clusters_of
from qwarden.detectors.contract import Examples, Floats, Lesson
from qwarden.detectors.disguises import scrambled
from qwarden.detectors.novelty import Novelty, fit_mixture
from qwarden.detectors.thresholds import held_out_benign, lowest_threshold
from qwarden.detectors.unsupervised import (
    ODDS_OF_THE_TYPICAL,
    ClusterScore,
    Unsupervised,
    UnsupervisedSettings,
    Views,
)
from qwarden.errors import QwardenError
from qwarden.games import normality as game
from qwarden.games.duel import Player
from qwarden.games.solitaire import Solitaire, new_deck
from qwarden.rl.layers import Network, new_network, to_arrays

log = logging.getLogger(__name__)

_FEWEST_ROWS = 50
_MIXTURE_ROWS = 40_000
_COUNTERFEITS = 30_000
_MISMATCH_TREES = 100
_VARIETY = 0.5
_BREADTH = 0.1  # the least deviation of the broad Gaussian, as a share of a feature's range
# The agent's say beside the cluster score, from input with no normal flow to input with no other:
# the more abnormal flows it has met, the more it knows that the normal clusters do not.
_SAY = 4.5, 0.5


def train(lesson: Lesson, settings: UnsupervisedSettings) -> Arrays:
    x, journal = lesson.training.x, lesson.journal
    components = Components.fit(x, settings.variance)
    normality = _normality(lesson, settings, components)
    normal = journal.rng("held out").permutation(np.flatnonzero(normality > 0.5))
    if len(normal) < _FEWEST_ROWS:
        raise QwardenError(
            f"only {len(normal):,} rows look normal, and it takes {_FEWEST_ROWS} to learn from"
        )
    held_out, studied = np.split(normal, [max(int(settings.validation * len(normal)), 1)])

    parts = _cluster_score(x[studied[:_MIXTURE_ROWS]], lesson, settings)
    parts["scales"] = _scales(Views(parts, x.shape[1])(x[held_out]))
    dealt = np.setdiff1d(np.arange(len(x)), held_out)
    score = ClusterScore(parts, x.shape[1])
    agent = _agent(x[dealt], normality[dealt], score, components, lesson, settings)
    parts |= grouped(components=components._asdict()) | to_arrays(agent, "agent")

    ceiling = lesson.false_alarms or 0.0
    usual = held_out_benign(lesson.training.take(held_out), ceiling)
    say = np.interp(len(normal) / len(x), [0, 1], _SAY)
    rough = Unsupervised(parts | {"decision": np.array([say, 0])}, x.shape[1], 2)
    bar = lowest_threshold(rough.evidence(usual.x), usual.weight, ceiling)
    return parts | {"decision": np.array([say, bar], np.float32)}


def _normality(lesson: Lesson, settings: UnsupervisedSettings, components: Components) -> Any:
    x = lesson.training.x
    if settings.clean:
        return np.ones(len(x))
    clusters = clusters_of(
        components(x), settings.clustering, settings.clusters, lesson.journal.seed
    )
    normality = game.traits(x, lesson.origins, clusters, game.sightings(lesson.flows)).normality
    if lesson.journal.path is not None:  # a model to keep, and not one of a comparison's many
        log.info(
            f"{(normality <= 0.5).mean():.0%} of the rows look abnormal, and the false-alarm "
            "ceiling holds for the rest; if all are benign, say so with --set clean=true"
        )
    return normality


def _cluster_score(normal: Floats, lesson: Lesson, settings: UnsupervisedSettings) -> Arrays:
    ranges, rng = np.ptp(lesson.training.x, axis=0), lesson.journal.rng("mixture")
    fine = fit_mixture(normal, ranges, settings.mixture, rng)
    broad = fit_mixture(normal, ranges, 1, rng, narrowest=_BREADTH)
    return grouped(fine=fine, broad=broad, mismatch=_mismatch(normal, fine, lesson))


def _mismatch(normal: Floats, mixture: Arrays, lesson: Lesson) -> Arrays:
    """Trees that tell normal flows from halves of two. Rare sorts of flow are weighed up."""
    sorts = Novelty(mixture, normal.shape[1]).place(normal).component
    weight = np.ones(len(normal), np.float32)
    rows = Examples(normal, np.zeros_like(sorts), weight, sorts).balanced(_VARIETY)
    halves = scrambled(rows, lesson.origins, len(normal), lesson.journal.rng("scrambling"))
    rows = rows.joined(halves._replace(y=halves.y + 1))
    return lookout_trees(rows, _MISMATCH_TREES, lesson.journal.seed)


def _scales(views: Floats) -> Floats:
    typical, rare = np.quantile(views, [0.5, 0.99], axis=1)
    return np.array([rare, ODDS_OF_THE_TYPICAL / np.minimum(typical - rare, -0.1)], np.float32)


def _agent(
    x: Floats,
    normality: Any,
    cluster_score: ClusterScore,
    components: Components,
    lesson: Lesson,
    settings: UnsupervisedSettings,
) -> Network:
    """Counterfeits show it the flows between the clusters, and pay by their cluster score."""
    rng = lesson.journal.rng("agent")
    made_up = game.counterfeits(x, lesson.origins, _COUNTERFEITS, rng)
    share = settings.counterfeits
    weights = np.repeat([(1 - share) / len(x), share / len(made_up)], [len(x), len(made_up)])
    passing = (1 - np.tanh(cluster_score(made_up) / 2)) / 2
    rewards = game.rewards(np.concatenate([normality, passing]))
    deck = new_deck(components(np.concatenate([x, made_up])), np.zeros_like(rewards), rewards)

    widths = [len(components.axes), settings.hidden, settings.hidden, 2]
    rules = Solitaire(
        max(settings.episodes, 1),
        group=settings.group,
        gamma=settings.gamma,
        learning_rate=settings.learning_rate,
    )

    def play(player: Player, rng: np.random.Generator) -> tuple[Player, dict[str, Any]]:
        player, reward = rules.play(deck, player, rules.luck(weights, rng))
        return player, {"reward": reward}

    network: Network = lesson.journal.practise(
        "agent",
        rules.seat(deck, new_network(rng, widths, last_gain=0)),
        settings.episodes,
        play,
        lambda player: player.learner.online,
    )
    return network
