"""The public tables that the studies of flow detectors share, and their tables of results."""

from collections.abc import Sequence
from pathlib import Path

from qwarden.evaluation.comparison import Comparison
from qwarden.evaluation.scoring import MEASURES
from qwarden.features.sampling import sample
from qwarden.features.splits import Split, given
from qwarden.pipeline.inputs import load_dataset
from qwarden.studies.findings import Findings, locate
from qwarden.tables.dataset import Dataset

CIC = "the Canadian Institute for Cybersecurity"


def nsl_kdd(data: Path, quick: bool) -> Split:
    """KDDTrain+ and KDDTest+; a quick run trains on a tenth of the rows."""
    train, test = (load_dataset(locate(data, f"KDD{x}+.txt*", CIC)[0]) for x in ("Train", "Test"))
    return given(sample(train, 0.1) if quick else train, test)


def cic_ddos2019(data: Path) -> Dataset:
    """The eight classes of the thesis's Table 5.10, without repeated rows."""
    return load_dataset(locate(data, "*-training.parquet", CIC)).distinct()


def findings(title: str, comparison: Comparison, measures: Sequence[str], note: str) -> Findings:
    """A row for each contender."""
    header = ["", *(MEASURES[measure].title for measure in measures)]
    rows = [[name, *(comparison.cell(name, m) for m in measures)] for name in comparison.runs]
    intervals = "; 95% intervals" if any(len(runs) > 1 for runs in comparison.runs.values()) else ""
    return Findings(title, header, rows, f"{comparison.protocol}{intervals}. {note}".strip())
