"""The thesis's helpers of the agent: the autoencoder and the GAN."""

import numpy as np
import pytest
from support.labelled import BRIEF, dataset, traffic

from qwarden.detectors.contract import Examples
from qwarden.detectors.fitting import fit


def test_the_whole_method_of_the_thesis_learns():
    whole = BRIEF["dqn"] | {"autoencoder": True, "generated": 0.5, "gan_rounds": 8}
    model, fresh = fit(dataset(), "dqn", settings=whole), traffic(1)
    curves = model.training.curves
    assert curves["autoencoder"]["loss"][-1] < curves["autoencoder"]["loss"][0] / 10
    assert curves["GAN check"]["agreement"][0] > 0.9  # chance is a third
    assert curves["agent"]["reward"][-1] > 480  # of 512
    assert (model.judge(fresh)["verdict"] == fresh["label"]).mean() > 0.98


def test_added_rows_make_up_their_share_of_each_class():
    def rows(*labels):
        y = np.array(labels)
        return Examples(np.zeros((len(y), 1), np.float32), y, np.ones(len(y), np.float32), y)

    mixed = rows(0, 0, 0, 1, 2).mixed_with(rows(0, 1, 1), 0.25)
    assert mixed.weight == pytest.approx([1, 1, 1, 1, 1, 1, 1 / 6, 1 / 6])
