"""The methods by name. Each is imported only when it is asked for."""

from importlib import import_module
from typing import NamedTuple

from qwarden.detectors.contract import Detector
from qwarden.errors import QwardenError


class Method(NamedTuple):
    module: str
    detector: str
    summary: str


METHODS = {
    "warden": Method("warden", "Warden", "An agent, trees and a novelty score: the default"),
    "dqn": Method("dqn", "Dqn", "Deep Q-learning against a sample agent, with a GAN (Yang 2021)"),
    "pg": Method("policies", "Pg", "Policy gradient (REINFORCE) in the flow game"),
    "ppo": Method("policies", "Ppo", "Proximal policy optimisation in the flow game"),
    "packet-dqn": Method("packets.methods", "PacketDqn", "Deep Q-learning on header images"),
    "packet-pg": Method("packets.methods", "PacketPg", "Policy gradient on header images"),
    "packet-cnn": Method("packets.methods", "PacketCnn", "A supervised CNN on header images"),
    "unsupervised": Method(
        "unsupervised", "Unsupervised", "Double DQN rewarded by clusters, with no labels"
    ),
    "xgboost": Method("baselines", "Xgboost", "Gradient-boosted trees"),
    "forest": Method("baselines", "Forest", "A random forest"),
    "adaboost": Method("baselines", "Adaboost", "Boosted stumps"),
    "svm": Method("baselines", "Svm", "A support vector machine with an approximate RBF kernel"),
    "mlp": Method("neural", "Mlp", "A dense network"),
    "lstm": Method("neural", "Lstm", "An LSTM that reads a row as a sequence of one"),
}


def method_named(name: str) -> type[Detector]:
    if name not in METHODS:
        raise QwardenError(f"there is no method {name!r}; choose from {', '.join(METHODS)}")
    module = import_module(f"qwarden.detectors.{METHODS[name].module}")
    detector: type[Detector] = getattr(module, METHODS[name].detector)
    return detector
