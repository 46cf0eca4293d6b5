import numpy as np
import pytest
from sklearn import metrics as reference

from qwarden.metrics import class_scores, confusion_matrix, mean_interval, threshold_curve


def test_interval_is_students():
    assert mean_interval([1, 2, 3]) == pytest.approx((2, -0.4841, 4.4841), abs=1e-4)
    assert f"{mean_interval([0.5]):.2f}" == "0.50"


def test_class_scores_agree_with_scikit_learn():
    truth, answers = np.random.default_rng(0).integers(0, 4, (2, 500))
    scores = class_scores(confusion_matrix(truth, answers, 4))
    assert scores.accuracy == pytest.approx(reference.accuracy_score(truth, answers))
    assert scores.macro_f1 == pytest.approx(reference.f1_score(truth, answers, average="macro"))
    assert scores.weighted_f1 == pytest.approx(
        reference.f1_score(truth, answers, average="weighted")
    )
    assert scores.precision == pytest.approx(
        reference.precision_score(truth, answers, average=None)
    )


def test_areas_agree_with_scikit_learn_when_scores_tie():
    rng = np.random.default_rng(0)
    hostile = rng.random(500) < 0.3
    scores = np.round(rng.random(500) + 0.4 * hostile, 1)
    curve = threshold_curve(hostile, scores)
    assert curve.roc_area == pytest.approx(reference.roc_auc_score(hostile, scores))
    assert curve.precision_recall_area == pytest.approx(
        reference.average_precision_score(hostile, scores)
    )


def test_detection_at_a_rate_never_splits_a_tie():
    hostile = np.array([True, True, False, False])
    curve = threshold_curve(hostile, np.array([0.9, 0.5, 0.5, 0.1]))
    assert (curve.detection_at(0.49), curve.detection_at(0.5)) == (0.5, 1.0)
