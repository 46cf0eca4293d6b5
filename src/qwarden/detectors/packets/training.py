"""Training a CNN on header images, by each of the three methods. Imports JAX."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qwarden.detectors.contract import Examples, Lesson
from qwarden.detectors.packets.reader import Lens, Reader
from qwarden.detectors.packets.settings import (
    GameSettings,
    PacketDqnSettings,
    PacketPgSettings,
    PacketSettings,
)
from qwarden.detectors.supervised import STEPS
from qwarden.games.flows import payoffs
from qwarden.games.hands import Hands
from qwarden.games.sessions import Dealer, Glance, SessionGame, new_session_game
from qwarden.games.solo import Pace, PolicyPlay, QPlay, SupervisedPlay
from qwarden.images.layout import MOST_IMAGES, SIDE
from qwarden.images.sessions import Images
from qwarden.rl.convolution import ConvNet, layer_shapes, new_convnet
from qwarden.rl.layers import Dense

_LEAST_SPREAD = 8.0  # a byte that hardly varies in training may vary in use
_SAMPLED_SESSIONS = 4096
_NEVER = np.float32(-1e30)  # a logit

Play = Callable[[Any, Hands, np.random.Generator], tuple[Any, Any]]


@dataclass(frozen=True, eq=False)
class School:
    """The session game for one lesson. Every run in it, rehearsal or not, shares compiled code."""

    lesson: Lesson
    settings: PacketSettings
    rows: Examples
    images: Images
    lens: Lens
    game: SessionGame
    looks: tuple[Glance, Glance]  # at a dealt image, and at the one that follows it

    def train(self, stage: str, rounds: int, taught: np.ndarray | None = None) -> Reader:
        """With `taught`, a mask of classes, the others are never dealt and never named."""
        lesson, settings, rows = self.lesson, self.settings, self.rows
        weight = rows.weight if taught is None else rows.weight * taught[rows.y]
        dealer = Dealer.of(self.images, rows.y, weight)
        shapes = layer_shapes(SIDE, settings.kernels, settings.hidden)
        network = new_convnet(lesson.journal.rng(stage), shapes, lesson.classes)
        state, play_hands, weights = self._method(network, rounds * STEPS)

        def play(state: Any, rng: np.random.Generator) -> tuple[Any, dict[str, Any]]:
            hands = dealer.deal(rng, (STEPS, MOST_IMAGES, settings.batch // MOST_IMAGES))
            state, reward = play_hands(state, hands, rng)
            return state, {"reward": reward}

        def logits(network: ConvNet, sessions: np.ndarray) -> np.ndarray:
            return Reader(self.lens, network)(sessions).logits

        grade = lesson.grader(logits) if taught is None else None
        network = lesson.journal.practise(stage, state, rounds, play, weights, grade)
        return Reader(self.lens, network if taught is None else _naming_only(network, taught))

    def _method(self, network: ConvNet, updates: int) -> tuple[Any, Play, Callable[[Any], ConvNet]]:
        """The first state, how a round advances it, and where its weights are."""
        settings, game, (look, look_ahead) = self.settings, self.game, self.looks
        pace = Pace(settings.learning_rate, float(updates), gamma=0.0, exploration=0.0)
        if isinstance(settings, PacketDqnSettings):
            pace = pace._replace(gamma=settings.gamma, exploration=settings.epsilon)
            q = QPlay(look, look_ahead, settings.head, settings.replay, settings.target_period)
            return (
                q.seat(game, network, pace),
                lambda player, hands, rng: q.play(
                    game, player, pace, hands, rng.random((STEPS, settings.batch), np.float32)
                ),
                lambda player: player.learner.online,
            )
        solo: PolicyPlay | SupervisedPlay = SupervisedPlay(look)
        if isinstance(settings, PacketPgSettings):
            pace = pace._replace(gamma=settings.gamma, exploration=settings.entropy_weight)
            solo = PolicyPlay(look)
        return (
            solo.seat(game, network, pace),
            lambda progress, hands, _: solo.play(game, progress, pace, hands),
            lambda progress: progress.params,
        )


def _naming_only(network: ConvNet, classes: np.ndarray) -> ConvNet:
    hidden, (weight, bias) = network.head
    return network._replace(head=(hidden, Dense(weight * classes, np.where(classes, bias, _NEVER))))


def open_school(lesson: Lesson, settings: PacketSettings) -> School:
    rows = lesson.training.balanced(settings.balance)
    lens = new_lens(rows, settings, lesson.journal.rng("lens"))
    images, costs = lens.images(rows.x), (1.0, 1.0)
    if isinstance(settings, GameSettings):
        costs = settings.miss_cost, settings.false_alarm_cost
    game = new_session_game(images, rows.y, lens.centre, lens.gain, payoffs(lesson.classes, *costs))
    usual, usual_next = Dealer.of(images, rows.y, rows.weight).usual_heights(images)
    looks = Glance(round(usual)), Glance(round(2 * usual_next))  # next images are few, but tall
    return School(lesson, settings, rows, images, lens, game, looks)


def new_lens(rows: Examples, settings: PacketSettings, rng: np.random.Generator) -> Lens:
    """Flags and lengths differ by a few 255ths, which a network is slow to see unless scaled."""
    centre, gain = np.zeros(SIDE, np.float32), np.full(SIDE, 1 / 255, np.float32)
    lens = Lens(settings.masked, settings.one_way, centre, gain)
    if not settings.standardised:
        return lens
    images = lens.images(rows.x[rows.draw(rng, _SAMPLED_SESSIONS)])
    anywhere = (rng.random(len(images.heights)) * images.heights).astype(int)
    sample = images.rows[np.cumsum(images.heights) - 1 - anywhere].astype(np.float32)
    return lens._replace(
        centre=sample.mean(axis=0), gain=1 / sample.std(axis=0).clip(_LEAST_SPREAD)
    )
