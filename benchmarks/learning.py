"""Learning and scoring on NSL-KDD, against Stable-Baselines3 and default XGBoost."""

import sys
import time
from collections.abc import Callable

import numpy as np
import polars as pl

from benchmarks.harness import DATA, QWARDEN, ROOT, SCRATCH, peer_python, print_table, run
from qwarden.detectors.agent import rules_of
from qwarden.detectors.dqn import DqnSettings
from qwarden.detectors.fitting import fit
from qwarden.detectors.model import Model
from qwarden.features.preparation import Preparation
from qwarden.games.flows import new_game, payoffs
from qwarden.pipeline.inputs import load_dataset
from qwarden.rl.layers import new_network
from qwarden.tables.dataset import Dataset

TRAIN = DATA / "tables" / "nsl-kdd" / "KDDTrain+.txt.gz"
SCORED_ROWS = 500_000

# The least that a user of XGBoost would write.
PLAIN_XGBOOST = """
import sys, polars as pl, xgboost
from qwarden.pipeline.inputs import load_dataset
data = load_dataset(sys.argv[1])
x = data.frame.select(data.features).to_dummies(data.categorical).to_numpy()
xgboost.XGBClassifier().fit(x, data.codes()).save_model(sys.argv[2])
"""


def fastest(work: Callable[[], object], repeats: int = 3) -> float:
    """Seconds, after a first call that compiles."""
    work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def row(work: str, ours: float, peer: str, theirs: float, target: str) -> list[str]:
    return [work, f"{ours:,.0f}", f"{peer}: {theirs:,.0f}", f"{ours / theirs:.1f}x", target]


def updates(data: Dataset) -> list[str]:
    """Both play the same game with a 122-60-15-5 network, and update on 32 at every step."""
    x, y = Preparation.fit(data, "yang").transform(data.frame), data.codes()
    np.savez(SCRATCH / "game.npz", features=x, labels=y)
    peer = run(peer_python(), ROOT / "benchmarks" / "peer_dqn.py", SCRATCH / "game.npz")

    rng, duel = np.random.default_rng(0), rules_of(DqnSettings(head="linear", agent_epsilon=0.05))
    game = new_game(x, y, np.ones(len(y)), payoffs(5))
    start = duel.seat(game, new_network(rng, [x.shape[1], 60, 15, 5]), None)

    def play(episodes: int = 20) -> None:
        players = start
        for _ in range(episodes):
            players, reward = duel.play(game, players, duel.luck(rng))
            float(reward)

    ours = 20 * duel.steps / fastest(play)
    return row("DQN updates a second", ours, "Stable-Baselines3", float(peer.output), "20x")


def training() -> list[str]:
    ours = run(QWARDEN, "train", TRAIN, "-o", SCRATCH / "warden.model").seconds
    theirs = run(sys.executable, "-c", PLAIN_XGBOOST, TRAIN, SCRATCH / "xgboost.ubj").seconds
    ratio = f"{ours / theirs:.1f}x the time"
    work = "Training `warden`, whole process"
    return [work, f"{ours:.1f} s", f"XGBoost: {theirs:.1f} s", ratio, "6x or less"]


def scoring(data: Dataset) -> list[list[str]]:
    """From a frame to named verdicts; and, for the scorers alone, from a prepared matrix."""
    frame = data.frame.sample(SCORED_ROWS, with_replacement=True, seed=0)
    brief = {"episodes": 10, "generated": 0}  # the weights' values do not change the speed
    ours = {"dqn": fit(data, "dqn", settings=brief), "warden": Model.load(SCRATCH / "warden.model")}
    peer = fit(data, "xgboost")

    def rate(judge: Callable[[pl.DataFrame], object]) -> float:
        return SCORED_ROWS / fastest(lambda: judge(frame))

    x = peer.prepare(frame)
    theirs, bare = rate(peer.judge), rate(lambda _: peer.detector.logits(x))
    rows = []
    for (name, model), target in zip(ours.items(), ("5x", "1x"), strict=True):
        speed, work = rate(model.judge), f"`{name}`, rows judged a second"
        rows.append(row(work, speed, "XGBoost", theirs, target))
        rows.append(row(work, speed, "XGBoost, given a prepared matrix", bare, ""))
    return rows


def main() -> None:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    data = load_dataset(TRAIN)
    rows = [updates(data), training(), *scoring(data)]
    print_table(["Work", "qwarden", "Peer", "Ratio", "Target"], rows)


if __name__ == "__main__":
    main()
