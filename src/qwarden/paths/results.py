"""What the experiments give back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qwarden.metrics import Interval, mean_interval
from qwarden.paths.simulation import FIXED, Payoff
from qwarden.rl.layers import Array

BAYES, ALL_SEEING, TRIGGER, RANDOM = "bayes-filter", "all-seeing", "packet-detection", "random"


class Tally(NamedTuple):
    """What happened in each run."""

    captured: Array
    succeeded: Array
    fruitless: Array
    steps: Array

    def reward(self, payoff: Payoff = FIXED) -> Array:
        """At the payoff's base values, whatever the defender was trained on."""
        earned = payoff.capture * self.captured + payoff.breach * self.succeeded
        return earned + payoff.fruitless * self.fruitless

    def measures(self) -> dict[str, Interval]:
        per_run = {
            "reward": self.reward(),
            "captured": self.captured,
            "succeeded": self.succeeded,
            "detection_rate": self.captured / np.maximum(self.captured + self.succeeded, 1),
            "checks": self.captured + self.fruitless,
            "fruitless_checks": self.fruitless,
        }
        return {name: mean_interval(values) for name, values in per_run.items()}

    def to_json(self) -> dict[str, Any]:
        measures = self.measures()
        intervals = {name: [one.low, one.high] for name, one in measures.items()}
        return {name: one.mean for name, one in measures.items()} | {"intervals": intervals}

    def cells(self) -> list[str]:
        """The measures as text, under HEADINGS."""
        formats = ",.0f", ".1f", ".1f", ".2%", ",.0f", ",.1f"
        return list(map(format, self.measures().values(), formats))


HEADINGS = ["Reward", "Captured", "Succeeded", "Detection rate", "Checks", "Fruitless"]


@dataclass(frozen=True)
class Comparison:
    """Experiment C. Run number n of every method met the same users."""

    methods: dict[str, Tally]

    def baseline_for(self, method: str) -> str:
        """The best-rewarded of the paper's non-learning methods among those that detect as much."""
        measures = {name: tally.measures() for name, tally in self.methods.items()}
        rivals = [
            name
            for name, measure in measures.items()
            if name.startswith((RANDOM, TRIGGER))
            and measure["detection_rate"].mean >= measures[method]["detection_rate"].mean
        ]
        return max(rivals, key=lambda name: measures[name]["reward"].mean)

    def share_of_bayes_gain(self, method: str, baseline: str) -> Interval:
        """How much of the way from the baseline's reward to the Bayes filter's a method goes."""
        ours, bayes, base = (self.methods[name].reward() for name in (method, BAYES, baseline))
        return mean_interval(1 - (bayes - ours) / (bayes - base).mean())

    def advantage(self, method: str, other: str) -> Interval:
        """The paired difference in reward, as a share of the other's."""
        ours, theirs = self.methods[method].reward(), self.methods[other].reward()
        return mean_interval((ours - theirs) / max(abs(theirs.mean()), 1))

    def to_json(self) -> dict[str, Any]:
        return {"methods": [{"name": name} | one.to_json() for name, one in self.methods.items()]}

    def table(self) -> tuple[list[str], list[list[str]]]:
        return ["Method", *HEADINGS], [[name, *one.cells()] for name, one in self.methods.items()]


@dataclass(frozen=True)
class Curves:
    """Experiment A: each method's runs after so many updates."""

    points: dict[tuple[str, int], Tally]

    def to_json(self) -> dict[str, Any]:
        points = self.points.items()
        return {"curves": [{"name": n, "updates": u} | one.to_json() for (n, u), one in points]}

    def table(self) -> tuple[list[str], list[list[str]]]:
        rows = [[name, f"{after:,}", *one.cells()] for (name, after), one in self.points.items()]
        return ["Method", "Updates", *HEADINGS], rows


@dataclass(frozen=True)
class Sweeps:
    """Experiment B: dynamic-reward DDPG, trained with one of the reward's values changed."""

    points: dict[tuple[str, float], Tally]

    def _own_reward(self, setting: str, value: float) -> Interval:
        return mean_interval(self.points[setting, value].reward(FIXED._replace(**{setting: value})))

    def to_json(self) -> dict[str, Any]:
        points = [
            {"setting": key[0], "value": key[1], "own_reward": self._own_reward(*key).mean}
            | one.to_json()
            for key, one in self.points.items()
        ]
        return {"sweeps": points}

    def table(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [key[0], f"{key[1]:g}", f"{self._own_reward(*key):,.0f}", *one.cells()]
            for key, one in self.points.items()
        ]
        return ["Setting", "Value", "Reward at these values", *HEADINGS], rows
