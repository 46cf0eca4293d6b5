import numpy as np

from qwarden.games.alerting import ALERT, WAIT, learn_when_to_alert
from qwarden.rl.layers import forward


def test_it_waits_out_what_false_cases_look_like_and_alerts_before_the_end():
    """Most cases are false, and end at their second step."""
    growth = np.arange(1, 7, dtype=np.float32)[:, None] / 3
    network = learn_when_to_alert([(growth[:2], False)] * 3 + [(growth, True)])
    moves = forward(network, growth).argmax(axis=1).tolist()
    assert moves[:2] == [WAIT, WAIT]
    assert ALERT in moves[2:5]
