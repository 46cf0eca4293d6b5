"""Yang 2021, chapter 5: the DQN on NSL-KDD and CIC-DDoS2019, beside its baselines."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from qwarden.evaluation.comparison import Contender, over_seeds
from qwarden.features.splits import Split, stratified
from qwarden.studies.findings import Findings
from qwarden.studies.table_sets import cic_ddos2019, findings, nsl_kdd
from qwarden.tables.dataset import BENIGN, Dataset

# The thesis's Table 5.7 comes out exactly when these attacks count as normal.
_CALLED_NORMAL = [
    *("guess_passwd", "ftp_write", "buffer_overflow", "httptunnel", "ps", "xterm"),
    *("sqlattack", "saint", "udpstorm"),
]

_PLAIN, _WITH_GAN = "dqn, Γ 0", "dqn, Γ 0.5"
_MEASURES = "accuracy", "macro_f1", "detection_rate", "false_alarm_rate"

_CLAIMED = {  # accuracy on NSL-KDD and on CIC-DDoS2019: Tables 5.13 and 5.16 to 5.18
    _PLAIN: ("85.98%", "93.67%"),
    _WITH_GAN: ("88.50%", "96.42%"),
    "forest": ("79.56%", "95.42%"),
    "adaboost": ("61.36%", "94.79%"),
    "svm": ("79.71%", "90.12%"),
    "mlp": ("82.09%", "94.12%"),
    "lstm": ("84.34%", "93.90%"),
}
_FOR_DDOS = {"latent": 25, "gamma": 0.034, "epsilon": 0.066}  # section 5.3.3
_VARIANTS: dict[str, dict[str, Any]] = {
    "without the sample agent": {"sampler": False},
    "without the autoencoder": {"autoencoder": False},
    "Double Q-learning": {"double": True},
    "prioritised replay": {"prioritised": True},
    "a miss costs 5, linear head": {"miss_cost": 5, "head": "linear", "agent_epsilon": 0.1},
}


def run(data: Path, quick: bool) -> list[Findings]:
    split = nsl_kdd(data, quick)
    if quick:
        return [thesis_labels(split, _agents(episodes=20, gan_rounds=6), seeds=1)]
    return [
        thesis_labels(split, _agents(), seeds=5),
        thesis_labels(split, _baselines(), seeds=1),
        usual_labels(split, seeds=1),
        ddos(cic_ddos2019(data), _agents(**_FOR_DDOS) | _baselines(), seeds=1),
    ]


def _agents(**changes: Any) -> dict[str, Contender]:
    shares = {_PLAIN: 0, _WITH_GAN: 0.5}
    return {name: Contender("dqn", changes | {"generated": x}) for name, x in shares.items()}


def _baselines() -> dict[str, Contender]:
    names = "forest", "adaboost", "svm", "mlp", "lstm"
    return {name: Contender(name, {"preparation": "yang"}) for name in names}


def as_in_the_thesis(data: Dataset) -> Dataset:
    """Nine attack types become normal, and what is left of U2R is dropped."""
    normal = pl.col("label").is_in(_CALLED_NORMAL)
    relabelled = data.frame.with_columns(
        pl.when(normal).then(pl.lit(BENIGN)).otherwise(column).alias(column)
        for column in ("label", "family")
    )
    return data.with_frame(relabelled.filter(pl.col("family") != "u2r"))


def thesis_labels(split: Split, contenders: dict[str, Contender], seeds: int) -> Findings:
    split = Split(as_in_the_thesis(split.train), as_in_the_thesis(split.test))
    note = "Nine attack types count as normal, so these figures compare with the thesis's alone."
    comparison = over_seeds(contenders, split, seeds)
    return _beside_claims(findings("NSL-KDD, the thesis's labels", comparison, _MEASURES, note), 0)


def usual_labels(split: Split, seeds: int) -> Findings:
    variants = {
        f"Γ 0, {name}": Contender("dqn", changes | {"generated": 0})
        for name, changes in _VARIANTS.items()
    }
    comparison = over_seeds(_agents() | variants, split, seeds)
    return findings("NSL-KDD, the usual labels", comparison, _MEASURES, "Five classes.")


def ddos(data: Dataset, contenders: dict[str, Contender], seeds: int) -> Findings:
    comparison = over_seeds(contenders, stratified(data), seeds, "label")
    note = "A sample with unequal classes; the thesis drew equal ones from the whole set."
    return _beside_claims(findings("CIC-DDoS2019, eight classes", comparison, _MEASURES, note), 1)


def _beside_claims(table: Findings, which: int) -> Findings:
    rows = [[name, _CLAIMED.get(name, ("", ""))[which], *rest] for name, *rest in table.rows]
    return replace(table, header=["", "Thesis's accuracy", *table.header[1:]], rows=rows)
