from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from qwarden.detectors.contract import UNKNOWN, Judgement
from qwarden.evaluation.scoring import assess
from qwarden.tables.dataset import Dataset

ROWS = [  # label, family, hour, verdict, nearest, score
    ("benign", "benign", 0, 0, 0, 0.1),
    ("benign", "benign", 3, 0, 0, 0.2),
    ("benign", "benign", 6, UNKNOWN, 1, 0.6),
    ("smurf", "dos", 1, 1, 1, 0.9),
    ("apache2", "dos", 1, UNKNOWN, 1, 0.7),
    ("worm", "r2l", 9, 0, 0, 0.3),
]


def assessed(rows):
    label, family, hour, *judged = zip(*rows, strict=True)
    start = [datetime(2020, 1, 1, h, tzinfo=UTC) for h in hour]
    data = Dataset.of(pl.DataFrame({"label": label, "family": family, "start": start}))
    judgement = Judgement(*map(np.array, judged))
    return assess("x", judgement, data, ["benign", "dos"], "family", ["benign", "smurf"])


def test_every_measure_on_paper():
    result = assessed(ROWS)
    assert list(result.classes) == ["benign", "dos", "r2l"]
    assert result.confusion == [[2, 1, 0], [0, 2, 0], [1, 0, 0]]
    assert result.classes["dos"].unknown == 1
    assert result.measures() == pytest.approx(
        {
            "accuracy": 4 / 6,
            "macro_f1": (2 / 3 + 4 / 5 + 0) / 3,
            "weighted_f1": (3 * 2 / 3 + 2 * 4 / 5) / 6,
            "macro_f1_by_verdict": (2 / 3 + 2 / 3 + 0) / 3,
            "binary_accuracy": 4 / 6,
            "detection_rate": 2 / 3,
            "false_alarm_rate": 1 / 3,
            "false_alarms_per_day": 4,  # one in six hours
            "unseen_recall": 1 / 2,
            "roc_area": 8 / 9,
            "precision_recall_area": (1 + 1 + 3 / 4) / 3,
            "training_seconds": 0,
            "scoring_seconds": 0,
        }
    )


def test_measures_that_the_rows_cannot_give_are_absent_not_zero():
    attacks_only = assessed(ROWS[3:4])
    assert attacks_only.detection_rate == 1
    assert attacks_only.false_alarm_rate is attacks_only.roc_area is None
    assert attacks_only.unseen_recall is attacks_only.to_json()["curve"] is None
