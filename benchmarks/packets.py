"""Header images against dpkt and pyshark, their CNNs against PyTorch, and PPO against SB3."""

import os
from collections.abc import Iterator

import numpy as np

from benchmarks.captures import built, real_traffic
from benchmarks.harness import DATA, ROOT, SCRATCH, peer_python, print_table, run
from benchmarks.learning import TRAIN, fastest, row
from qwarden.detectors.packets.settings import PacketSettings
from qwarden.features.preparation import Preparation
from qwarden.files import Input
from qwarden.flows.stream import CaptureFlows
from qwarden.games.flows import new_game, payoffs
from qwarden.games.hands import Hands, deal_flows
from qwarden.games.sessions import Glance, new_session_game
from qwarden.games.solo import Pace, PpoPlay, SupervisedPlay, flow_logits_and_values
from qwarden.images.layout import HEADERS, SIDE
from qwarden.images.sessions import Images
from qwarden.images.tap import add_headers
from qwarden.pipeline.inputs import load_dataset
from qwarden.rl.convolution import layer_shapes, new_convnet
from qwarden.rl.ppo import Details, Ppo, new_actor_critic, remaining
from qwarden.studies.labelled_sessions import at_most, load_sessions

PACKETS = {"qwarden": 2_000_000, "dpkt": 200_000, "pyshark": 3_000}
STEPS, BATCH = 100, 64
# A peer gets the better of one thread and this many. On a busy machine, set it to 1.
THREADS = int(os.environ.get("OMP_NUM_THREADS", 2))


def peer(name: str, *arguments: object) -> float:
    return float(run(peer_python(), ROOT / "benchmarks" / f"peer_{name}.py", *arguments).output)


def imaging() -> Iterator[list[str]]:
    """Slower tools read a shorter part of the same traffic. Nobody pays for the blank rows."""
    paths = {who: built(f"real-{n}.pcap", real_traffic(n)) for who, n in PACKETS.items()}

    def read() -> None:
        for flows in add_headers(CaptureFlows([Input(paths["qwarden"])])).batches([HEADERS]):
            Images.of(flows[HEADERS].to_numpy())

    ours = PACKETS["qwarden"] / fastest(read)
    for tool, target in (("pyshark", "100x"), ("dpkt", "20x")):
        yield row(
            "Packets a second, to images", ours, tool, peer("images", tool, paths[tool]), target
        )


def training() -> Iterator[list[str]]:
    """The same batches and network, with cross-entropy and Adam. No image is cropped."""
    sessions, rng = at_most(load_sessions(DATA), 2000), np.random.default_rng(0)
    images, labels = Images.of(sessions.frame[HEADERS].to_numpy()), sessions.codes()
    classes, pixels = int(labels.max()) + 1, images.dense()
    scale = np.zeros(SIDE, np.float32), np.full(SIDE, 1 / 255, np.float32)
    game, pace = new_session_game(images, labels, *scale, payoffs(classes)), Pace(1e-3, 1e6, 0, 0)
    for which, least_height, target in (("real sessions", 1, "2x"), ("full images only", SIDE, "")):
        dealt = rng.choice(np.flatnonzero(images.heights >= least_height), (STEPS, BATCH))
        heights = images.heights[dealt]
        np.savez(
            SCRATCH / "images.npz",
            images=pixels[dealt],
            labels=labels[images.sessions[dealt]],
            is_row=np.arange(SIDE) < heights[..., None],
        )
        solo = SupervisedPlay(Glance(int(np.ceil(heights.mean(axis=1).max()))))
        for kind in ("1d", "2d"):
            settings = PacketSettings(network=kind)
            network = new_convnet(
                rng, layer_shapes(SIDE, settings.kernels, settings.hidden), classes
            )
            given = game, solo.seat(game, network, pace), pace, Hands(dealt, None, None, None)
            seconds = fastest(lambda solo=solo, given=given: float(solo.play(*given)[1]))
            theirs = peer("cnn", kind, SCRATCH / "images.npz", THREADS)
            work = f"Training images a second, {kind.upper()} CNN, {which}"
            yield row(work, dealt.size / seconds, "PyTorch", theirs, target)


def ppo_steps(rollouts: int = 64) -> Iterator[list[str]]:
    """Both have a 122-64-64 actor and critic, and the sizes of the thesis's Table 3.3."""
    data, rng, ppo = load_dataset(TRAIN), np.random.default_rng(0), Ppo()
    x, y = Preparation.fit(data, "yang").transform(data.frame), data.codes()
    np.savez(SCRATCH / "game.npz", features=x, labels=y)
    game, solo = new_game(x, y, np.ones(len(y)), payoffs(5)), PpoPlay(ppo, flow_logits_and_values)
    start = ppo.start(new_actor_critic(rng, (x.shape[1], 64, 64), 5, orthogonal=True))

    def play() -> None:
        hands = deal_flows(rng, game, (rollouts, ppo.horizon, ppo.lanes), episode=512)
        luck = hands, ppo.shuffles(rng, rollouts), remaining(rollouts)
        solo.play(game, start, Details(), *luck)[1].rewards.block_until_ready()

    ours, theirs = (
        rollouts * ppo.rollout_steps / fastest(play),
        peer("ppo", SCRATCH / "game.npz", THREADS),
    )
    yield row("PPO steps a second", ours, "Stable-Baselines3", theirs, "10x")


if __name__ == "__main__":
    SCRATCH.mkdir(parents=True, exist_ok=True)
    rows = [*imaging(), *training(), *ppo_steps()]
    print_table(["Work", "qwarden", "Peer", "Ratio", "Target"], rows)
