"""Yang 2021, chapter 3: which details of PPO matter, asked of the two intrusion games."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from qwarden.detectors.contract import Examples
from qwarden.detectors.packets.settings import PacketSettings
from qwarden.detectors.packets.training import new_lens
from qwarden.features.preparation import Preparation
from qwarden.games.flows import new_game, payoffs
from qwarden.games.hands import Hands, deal_flows
from qwarden.games.sessions import Dealer, Glance, new_session_game
from qwarden.games.solo import Game, PpoPlay, flow_logits_and_values
from qwarden.images.layout import HEADERS, SIDE
from qwarden.pipeline.inputs import load_dataset
from qwarden.rl.ablation import ATARI_ONLY, Ablation, Run
from qwarden.rl.convolution import ConvNet, layer_shapes
from qwarden.rl.descent import Params
from qwarden.rl.layers import Array
from qwarden.rl.ppo import Details, Ppo, initialised, new_actor_critic, remaining
from qwarden.studies.findings import Findings, locate
from qwarden.studies.labelled_sessions import at_most, load_sessions
from qwarden.studies.ppo_tables import ablation_tables
from qwarden.tables.dataset import Dataset

PPO = Ppo()
# The top of the thesis's plateau of learning rates, since these runs are far shorter than its.
BASELINE = Details(learning_rate=2e-3)
# Unequal, since clipping rewards of 1 and -1 would change nothing.
MISS_COST, FALSE_ALARM_COST = 5.0, 2.0

_FLOW_EPISODE, _FLOW_HIDDEN = 512, (32,)
_SESSION_KERNELS, _SESSION_HIDDEN = [(SIDE, 16)], 32
_SCORED_ITERATIONS = 4


def run(data: Path, quick: bool) -> list[Findings]:
    seeds, iterations = (3, 8) if quick else (30, 24)
    protocol = (
        f"Table 3.3's settings, with a learning rate of {BASELINE.learning_rate:g}. "
        f"A miss costs {MISS_COST:g} and a false alarm {FALSE_ALARM_COST:g}. "
        f"A run is {iterations * PPO.rollout_steps:,} steps, and its score is the reward for 100 "
        f"steps over the last {_SCORED_ITERATIONS * PPO.rollout_steps:,}."
    )
    flows = load_dataset(
        locate(data, "KDDTrain+.txt*", "the Canadian Institute for Cybersecurity")[0]
    )
    sessions = at_most(load_sessions(data), 2000)
    return [
        *ablation_tables(on_flows(flows, seeds, iterations), "Flow game on NSL-KDD", protocol),
        *ablation_tables(on_sessions(sessions, seeds, iterations), "Session game", protocol),
    ]


def on_flows(flows: Dataset, seeds: int, iterations: int) -> Ablation:
    x, y = Preparation.fit(flows, "yang").transform(flows.frame), flows.codes()
    rewards = payoffs(int(y.max()) + 1, MISS_COST, FALSE_ALARM_COST)
    game, widths = new_game(x, y, np.ones(len(y)), rewards), (x.shape[1], *_FLOW_HIDDEN)
    train = _trainer(
        PpoPlay(PPO, flow_logits_and_values),
        lambda _: game,
        lambda rng: deal_flows(rng, game, (iterations, PPO.horizon, PPO.lanes), _FLOW_EPISODE),
        lambda rng, orthogonal: new_actor_critic(rng, widths, len(rewards), orthogonal=orthogonal),
    )
    return Ablation(train, seeds, BASELINE, not_applicable=(*ATARI_ONLY, "normalised_observations"))


def on_sessions(sessions: Dataset, seeds: int, iterations: int) -> Ablation:
    y = sessions.codes()
    rows = Examples(sessions.frame[HEADERS].to_numpy(), y, np.ones(len(y), np.float32), y)
    lens = new_lens(rows, PacketSettings(), np.random.default_rng(0))
    images, rewards = lens.images(rows.x), payoffs(int(y.max()) + 1, MISS_COST, FALSE_ALARM_COST)
    game = new_session_game(images, y, lens.centre, lens.gain, rewards)
    in_bytes = game._replace(centre=game.centre * 0, gain=game.gain * 0 + 1)
    dealer = Dealer.of(images, y, rows.weight)
    shapes = [
        *layer_shapes(SIDE, _SESSION_KERNELS, _SESSION_HIDDEN),
        (_SESSION_HIDDEN, len(rewards) + 1),
    ]

    def new_weights(rng: np.random.Generator, orthogonal: bool) -> ConvNet:
        layers = initialised(rng, shapes, 0.01, orthogonal=orthogonal)
        return ConvNet(convolutions=layers[:-2], head=layers[-2:])

    train = _trainer(
        PpoPlay(PPO, Glance(round(dealer.usual_heights(images)[0])).with_value),
        lambda details: game if details.normalised_observations else in_bytes,
        lambda rng: dealer.deal(rng, (iterations, PPO.horizon, PPO.lanes)),
        new_weights,
    )
    return Ablation(train, seeds, BASELINE, not_applicable=ATARI_ONLY)


def _trainer(
    solo: PpoPlay,
    game_for: Callable[[Details], Game],
    deal: Callable[[np.random.Generator], Hands],
    new_weights: Callable[[np.random.Generator, bool], Params],
) -> Callable[[Details, int], Run]:
    """For one seed, every variant gets the same hands."""

    @cache
    def luck(seed: int) -> tuple[Hands, Array, Array]:
        rng = np.random.default_rng([seed, 0])
        hands = deal(rng)
        return hands, PPO.shuffles(rng, len(hands.states)), remaining(len(hands.states))

    def train(details: Details, seed: int) -> Run:
        start = PPO.start(new_weights(np.random.default_rng([seed, 1]), details.orthogonal))
        _, curves = solo.play(game_for(details), start, details, *luck(seed))
        rewards, clip_fractions = map(np.asarray, curves)
        return Run(100 * float(rewards[-_SCORED_ITERATIONS:].mean()), clip_fractions.tolist())

    return train
