"""Training `pg` and `ppo` in the flow game. Imports JAX."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from qwarden.detectors.contract import Lesson
from qwarden.detectors.policies import PgSettings, PpoSettings
from qwarden.games.flows import FlowGame, new_game, payoffs
from qwarden.games.hands import Hands, deal_flows
from qwarden.games.solo import Pace, PolicyPlay, PpoPlay, flow_logits, flow_logits_and_values
from qwarden.rl.descent import Progress
from qwarden.rl.layers import Array, Network, forward, new_network
from qwarden.rl.ppo import Details, Ppo, new_actor_critic, remaining

_ROLLOUTS = 32  # in a round


def train_pg(lesson: Lesson, settings: PgSettings) -> Network:
    """The network of the best round."""
    game, solo, updates = (
        _game(lesson, settings),
        PolicyPlay(flow_logits),
        settings.rounds * _ROLLOUTS,
    )
    pace = Pace(settings.learning_rate, float(updates), settings.gamma, settings.entropy_weight)
    widths = [*_widths(lesson, settings), lesson.classes]
    start = solo.seat(game, new_network(lesson.journal.rng("policy"), widths, 0.01), pace)

    def play(progress: Progress, rng: np.random.Generator) -> tuple[Progress, dict[str, Any]]:
        progress, reward = solo.play(game, progress, pace, _hands(rng, game, settings))
        return progress, {"reward": reward}

    return _practise(lesson, settings, start, play, lambda progress: progress.params)


def train_ppo(lesson: Lesson, settings: PpoSettings) -> Network:
    """The actor of the best round."""
    ppo = Ppo(settings.horizon, settings.lanes, settings.epochs, settings.minibatches)
    details = Details(**{k: v for k, v in asdict(settings).items() if k in Details._fields})
    game, solo = _game(lesson, settings), PpoPlay(ppo, flow_logits_and_values)
    rng, widths = lesson.journal.rng("policy"), _widths(lesson, settings)
    start = ppo.start(new_actor_critic(rng, widths, lesson.classes, orthogonal=details.orthogonal))
    schedule = remaining(settings.rounds * _ROLLOUTS).reshape(settings.rounds, _ROLLOUTS)

    def play(state: tuple[Progress, Array], rng: np.random.Generator) -> tuple[Any, dict[str, Any]]:
        (progress, turn), hands = state, _hands(rng, game, settings)
        progress, curves = solo.play(
            game, progress, details, hands, ppo.shuffles(rng, _ROLLOUTS), schedule[turn]
        )
        measures = {"reward": np.mean(curves.rewards), "clipped": np.mean(curves.clip_fractions)}
        return (progress, turn + 1), measures

    return _practise(lesson, settings, (start, np.int32(0)), play, lambda s: s[0].params.actor)


def _game(lesson: Lesson, settings: PgSettings) -> FlowGame:
    rows = lesson.training.balanced(settings.balance)
    rewards = payoffs(lesson.classes, settings.miss_cost, settings.false_alarm_cost)
    return new_game(rows.x, rows.y, rows.weight, rewards)


def _widths(lesson: Lesson, settings: PgSettings) -> tuple[int, ...]:
    return lesson.training.x.shape[1], *[settings.width] * settings.depth


def _hands(rng: np.random.Generator, game: FlowGame, settings: PgSettings) -> Hands:
    return deal_flows(rng, game, (_ROLLOUTS, settings.horizon, settings.lanes), settings.steps)


def _practise(
    lesson: Lesson, settings: PgSettings, start: Any, play: Any, actor: Callable[[Any], Network]
) -> Network:
    network: Network = lesson.journal.practise(
        "policy", start, settings.rounds, play, actor, lesson.grader(forward)
    )
    return network
