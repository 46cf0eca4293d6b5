"""Yang 2021, chapter 3, on its own game: a short run of PPO on Alien, against random play."""

from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from qwarden.errors import QwardenError
from qwarden.metrics import mean_interval
from qwarden.rl.gym import returns_of, train_ppo
from qwarden.rl.ppo import Details
from qwarden.studies.findings import Findings

GAME = "Alien"
# On the plateau of the thesis's Figure 3.3, and better for a run a hundredth as long.
DETAILS = Details(learning_rate=1e-3)


def run(data: Path, quick: bool) -> list[Findings]:
    if not (find_spec("ale_py") and find_spec("cv2")):
        raise QwardenError("this study needs Atari: pip install 'qwarden[atari]'")
    from qwarden.rl.atari import FRAMES_A_STEP, atari

    steps, seeds, episodes = (20_480, 1, 5) if quick else (153_600, 2, 30)
    make = partial(atari, GAME, DETAILS)
    with closing(make()) as game:
        game.action_space.seed(0)
        scores = {"Random play": returns_of(game, lambda *_: game.action_space.sample(), episodes)}
        for seed in range(seeds):
            trained = train_ppo(make, steps, details=DETAILS, seed=seed)
            scores[f"PPO, seed {seed}"] = returns_of(game, trained.act, episodes)
    rows = [[player, f"{mean_interval(returns):,.0f}"] for player, returns in scores.items()]
    note = (
        f"Each seed trains on {steps * FRAMES_A_STEP:,} frames, with a learning rate of "
        f"{DETAILS.learning_rate:g} and otherwise Table 3.3. Scores are of {episodes} fresh "
        "episodes, with 95% intervals. The thesis's full runs reach 1,412."
    )
    return [Findings(f"PPO on {GAME}", ["Player", "Score"], rows, note)]
