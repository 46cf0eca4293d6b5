"""From evidence to verdicts, under a ceiling on false alarms."""

import logging
import math

import numpy as np

from qwarden.detectors.contract import Codes, Examples, Floats
from qwarden.flows.schema import EXTRACTOR
from qwarden.jit import kernel

log = logging.getLogger(__name__)

_JUST_UNDER_HALF = np.nextafter(np.float32(0.5), np.float32(0))


def default_ceiling(extractor: str) -> float:
    """Real traffic has far more benign flows than a public table has benign rows."""
    return 0.001 if extractor == EXTRACTOR else 0.01


def likeliest_attack(logits: Floats) -> tuple[Codes, Floats]:
    """For [classes, rows]: each row's likeliest attack, and by how much it leads benign."""
    attack, lead = np.empty(logits.shape[1], np.int32), np.empty(logits.shape[1], np.float32)
    _likeliest_attack(np.ascontiguousarray(logits, np.float32), attack, lead)
    return attack, lead


@kernel
def _likeliest_attack(logits: Floats, attack: Codes, lead: Floats) -> None:
    for row in range(len(lead)):
        attack[row], lead[row] = 1, logits[1, row]
    for label in range(2, len(logits)):
        for row in range(len(lead)):
            better = logits[label, row] > lead[row]
            attack[row] = label if better else attack[row]
            lead[row] = max(logits[label, row], lead[row])
    for row in range(len(lead)):
        lead[row] -= logits[0, row]


def score_of(margin: Floats) -> Floats:
    """At least 0.5 exactly when the margin over a threshold is positive.

    Like the logistic near 0, but its tails are long, so that sure verdicts can still be ranked.

    >>> score_of(np.array([-0.75, 0.75, 24.99], np.float32)).astype(float).round(2).tolist()
    [0.33, 0.67, 0.98]
    """
    margin = margin.clip(-1e6, 1e6)
    score: Floats = 0.5 + 0.5 * margin / (1 + np.sqrt(1 + margin * margin))
    return np.where(margin > 0, score, np.minimum(score, _JUST_UNDER_HALF))


def lowest_threshold(evidence: Floats, weight: Floats, ceiling: float) -> float:
    """The lowest threshold that at most `ceiling` of benign rows like these would exceed.

    These rows are a sample, so their count of false alarms is kept a standard error short of
    the ceiling: of 400 rows under 4%, not 16 may exceed it but 12.

    >>> lowest_threshold(np.arange(400.0), np.ones(400), ceiling=0.04)
    387.0
    """
    order = np.argsort(-evidence)
    allowed = ceiling * len(weight)
    allowed = (allowed - allowed**0.5 + 1e-9) * weight.mean(dtype=np.float64)
    exceeding = np.searchsorted(np.cumsum(weight[order], dtype=np.float64), allowed, "right")
    return float(evidence[order[min(exceeding, len(order) - 1)]])


def held_out_benign(validation: Examples, ceiling: float) -> Examples:
    """The rows that thresholds are set on, with a warning if they cannot vouch for the ceiling."""
    benign = validation.take(validation.y == 0)
    if ceiling and len(benign.y) + 1 < (needed := math.ceil(1 / ceiling)):
        log.warning(
            f"only {len(benign.y):,} benign rows are held out, and it takes {needed:,} to vouch "
            f"for {ceiling * 100:g}% false alarms; train on more benign traffic"
        )
    return benign
