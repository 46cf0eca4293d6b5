import numpy as np

from qwarden.games.alerting import ALERT, WAIT, learn_when_to_alert
from qwarden.rl.layers import forward


def test_it_waits_out_what_false_cases_look_like_and_no_longer():
    """Most cases are false, and end at their second step."""
    growth = np.arange(1, 7, dtype=np.float32)[:, None] / 3
    network = learn_when_to_alert([(growth[:2], False)] * 3 + [(growth, True)])
    assert forward(network, growth[:3]).argmax(axis=1).tolist() == [WAIT, WAIT, ALERT]
