"""The studies by name. Each is a module with `run(data, quick) -> list[Findings]`."""

from importlib import import_module
from pathlib import Path

from qwarden.errors import QwardenError
from qwarden.files import StrPath
from qwarden.studies.findings import Findings

STUDIES = {
    "ppo": "Yang 2021, chapter 3: which details of PPO matter, in the intrusion games",
    "ppo-atari": "Yang 2021, chapter 3: a short run of PPO on Alien",
    "packet-dqn": "Yang 2021, chapter 4: DQN on header images, and the size of its leak",
    "flow-dqn": "Yang 2021, chapter 5: DQN on flows, with a sample agent and a GAN",
    "warden": "The default method against XGBoost, and what each of its parts adds",
    "unseen-networks": "The bundled detector on captures from sources that it never saw",
    "unsupervised": "Saghrouchni et al. 2024: a reward from clusters, with no labels",
    "adaptation": "Marks that cut false incidents and teach new classes, without forgetting",
    "hidden-sequences": "Zhang et al. 2022: when to check for a hidden attack sequence",
    "de-lstm": "Chen et al. 2020: differential evolution picks an LSTM's width",
    "rl-xgboost": "Ruensukont et al.: XGBoost tuned on a sample, against TPE on all the rows",
    "searchers": "Every searcher of `tune`, at equal budgets",
}


def reproduce(study: str, data: StrPath = ".", *, quick: bool = False) -> list[Findings]:
    """Run one study on the public data in the folder `data`; `quick` takes about a minute."""
    if study not in STUDIES:
        raise QwardenError(f"there is no study {study!r}; choose from {', '.join(STUDIES)}")
    recipe = import_module(f"qwarden.studies.{study.replace('-', '_')}")
    findings: list[Findings] = recipe.run(Path(data), quick)
    return findings
