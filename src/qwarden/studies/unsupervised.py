"""Saghrouchni et al. 2024: the unsupervised reward, and the questions that the paper left open."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from qwarden.detectors.clustering import FAMILIES
from qwarden.detectors.fitting import fit
from qwarden.detectors.model import Model
from qwarden.detectors.unsupervised import Unsupervised, largest_parts
from qwarden.evaluation.energy import Meter
from qwarden.features.splits import Split, stratified
from qwarden.metrics import Floats, mean_interval, threshold_curve
from qwarden.pipeline.inputs import load_dataset
from qwarden.studies.findings import Findings, locate
from qwarden.studies.table_sets import nsl_kdd
from qwarden.tables.dataset import BENIGN, Dataset

AS_PUBLISHED = {"preparation": "saghrouchni", "variance": 1}  # that recipe ends with the PCA

_WITHHELD = (  # from training, so that validation has attacks that are new
    *("back", "buffer_overflow", "guess_passwd", "land", "nmap", "rootkit", "teardrop"),
    *("warezclient", "warezmaster"),
)
_VALIDATION_ROWS = 30_000
_COMPONENTS_SHOWN = 8


def run(data: Path, quick: bool) -> list[Findings]:
    seeds = range(1 if quick else 3)
    kdd = nsl_kdd(data, quick)
    sample = locate(data, "cic-ids2017-improved", "DistriNet, KU Leuven")[0]
    cic = stratified(load_dataset(sample), 0.3)
    return [
        _detection({"NSL-KDD": kdd, "CIC-IDS2017": cic}, seeds),
        _families({"NSL-KDD": _with_new_attacks(kdd.train), "CIC": stratified(cic.train)}, seeds),
        _makeup("NSL-KDD", kdd.train),
        _makeup("the corrected CIC-IDS2017 sample", cic.train),
    ]


def _train(rows: Dataset, seed: int = 0, **settings: Any) -> Model:
    return fit(rows, "unsupervised", settings=settings, seed=seed)


def _is_attack(rows: Dataset) -> Any:
    return (rows.labels("label") != BENIGN).to_numpy()


def _area(rows: Dataset, scores: Floats) -> float:
    return threshold_curve(_is_attack(rows), scores).roc_area


def _detection(splits: dict[str, Split], seeds: range) -> Findings:
    rows = []
    for name, (train, test, _) in splits.items():
        for clean in (False, True):
            given = train.take(~_is_attack(train)) if clean else train
            runs = defaultdict(list)
            for seed in seeds:
                for measure, value in _measures(given, test, clean, seed):
                    runs[measure].append(value)
            title = f"{name}, {'benign rows' if clean else 'labels removed'}"
            rows.append([title, *(f"{mean_interval(values):.3f}" for values in runs.values())])
    note = (
        "ROC areas, and then the rates at the threshold, which no label chose. KDDTrain+ to "
        "KDDTest+, and 70% to 30% of a sample of the corrected CIC-IDS2017 that is 89% attacks. "
        f"Isolation Forest has its defaults and our features. {len(seeds)} seeds; 95% intervals."
    )
    return Findings("Detection with no labels", ["Trained on", *runs], rows, note)


def _measures(train: Dataset, test: Dataset, clean: bool, seed: int) -> Iterator[tuple[str, float]]:
    from sklearn.ensemble import IsolationForest

    model = _train(train, seed, clean=clean)
    detector, x = cast(Unsupervised, model.detector), model.prepare(test.frame)
    verdict, _, score = model.judge_matrix(x)
    forest = IsolationForest(random_state=seed).fit(model.prepare(train.frame))
    published = _train(train, seed, clean=clean, **AS_PUBLISHED)
    yield "unsupervised", _area(test, score)
    yield "Cluster score alone", _area(test, detector.cluster_score(x))
    yield "Agent alone", _area(test, detector.agent_score(x))
    yield "Paper's preparation", _area(test, published.judgement(test.frame).score)
    yield "Isolation Forest", _area(test, -forest.score_samples(x))
    yield "Attacks caught", verdict[_is_attack(test)].mean()
    yield "False alarms", verdict[~_is_attack(test)].mean()


def _with_new_attacks(rows: Dataset) -> Split:
    train, validation, _ = stratified(rows)
    is_new = train.labels("label").is_in(_WITHHELD).to_numpy()
    validation = validation.with_frame(pl.concat([validation.frame, train.frame.filter(is_new)]))
    kept = np.random.default_rng(0).permutation(np.flatnonzero(~is_new))[:_VALIDATION_ROWS]
    return Split(train.take(kept), validation)


def _families(splits: dict[str, Split], seeds: range) -> Findings:
    rows = []
    for family in FAMILIES:
        areas = np.empty((len(splits), len(seeds)))
        with Meter() as meter:
            for at, (train, validation, _) in enumerate(splits.values()):
                for seed in seeds:
                    scores = _train(train, seed, clustering=family).judgement(validation.frame)
                    areas[at, seed] = _area(validation, scores.score)
        cells = [f"{mean_interval(runs):.3f}" for runs in (*areas, areas.mean(axis=0))]
        rows.append([family, *cells, f"{meter.energy.cpu_seconds / areas.size:.1f}"])
    note = (
        "ROC area on validation rows, cut from the training side; nine of NSL-KDD's attack types "
        f"are in validation only. {len(seeds)} seeds; 95% intervals."
    )
    header = ["Family", *splits, "Mean", "CPU seconds a run"]
    return Findings("The five families of clustering", header, rows, note)


def _makeup(name: str, rows: Dataset) -> Findings:
    """The paper's Figures 2 and 3."""
    model = _train(rows, clean=True, episodes=0, mixture=1)
    components = cast(Unsupervised, model.detector).components(model.preparation.origins)
    table = [
        [str(number), f"{share:.1%}", largest_parts(columns)]
        for number, (share, columns) in enumerate(components[:_COMPONENTS_SHOWN], 1)
    ]
    note = f"The first of {len(components)} components; a column's part is its squared loading."
    return Findings(f"The components of {name}", ["Component", "Variance", "Made of"], table, note)
