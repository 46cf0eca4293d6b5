"""Training the agent in the flow game, with whichever of the thesis's parts are switched on."""

from dataclasses import fields
from typing import Any

import numpy as np

from qwarden.detectors.contract import Examples, Lesson
from qwarden.detectors.dqn import DqnSettings
from qwarden.detectors.generated import generated_flows
from qwarden.detectors.supervised import train_encoder
from qwarden.games.duel import Duel, Players
from qwarden.games.flows import new_game, payoffs
from qwarden.rl.layers import Network, forward, new_network


def train_agent(lesson: Lesson, settings: DqnSettings, rows: Examples | None = None) -> Network:
    """The network of the best episode. The game deals `rows`, or else the training rows."""
    rows = lesson.training if rows is None else rows
    if settings.generated:
        flows = generated_flows(lesson, settings.gan_rounds, check=settings.gan_check)
        rows = rows.mixed_with(flows, settings.generated)
    rewards = payoffs(lesson.classes, settings.miss_cost, settings.false_alarm_cost)
    game = new_game(rows.x, rows.y, rows.weight, rewards)
    duel = rules_of(settings)

    def play(players: Players, rng: np.random.Generator) -> tuple[Players, dict[str, Any]]:
        players, reward = duel.play(game, players, duel.luck(rng))
        return players, {"reward": reward}

    network: Network = lesson.journal.practise(
        "agent",
        duel.seat(game, *_starting_networks(lesson, settings)),
        settings.episodes,
        play,
        lambda players: players.agent.learner.online,
        lesson.grader(forward),
    )
    return network


def rules_of(settings: DqnSettings) -> Duel:
    named = {one.name: getattr(settings, one.name, None) for one in fields(Duel)}
    decay_steps = settings.episodes * settings.steps if settings.decay else 0
    rules: dict[str, Any] = named | {"decay_steps": decay_steps}
    return Duel(**rules)


def _starting_networks(lesson: Lesson, settings: DqnSettings) -> tuple[Network, Network | None]:
    rng = lesson.journal.rng("agent")
    widths = [lesson.training.x.shape[1], settings.hidden, settings.latent]
    agent, sampler = (new_network(rng, [*widths, lesson.classes], 0.1) for _ in range(2))
    if settings.autoencoder:
        encoder = train_encoder(lesson, widths)
        agent, sampler = (*encoder, agent[-1]), (*encoder, sampler[-1])
    if settings.credit == "dealt":  # the flow on the table says nothing of the next one
        sampler = new_network(rng, [widths[0], lesson.classes], 0.01)
    return agent, sampler if settings.sampler else None
