"""The variants of PPO that Yang 2021 compares in chapter 3, on any game."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from qwarden.rl.layers import Array
from qwarden.rl.ppo import Details

# The details that the PPO paper does not mention: those with a cross in Table 3.2.
ALGORITHMIC = ("value_clip", "gradient_clip", "orthogonal", "normalised_advantage")
ATARI_ONLY = (
    *("noop_reset", "max_and_skip", "episodic_life"),
    *("fire_reset", "stack_frames", "resize_frames"),
)
ENVIRONMENTAL = ("reward_clip", "normalised_observations", *ATARI_ONLY)

# What each switches off.
VARIANTS = {
    "BASELINE": (),
    "PPO-M": (*ALGORITHMIC, *ENVIRONMENTAL),
    "PPO-M-W": ALGORITHMIC,
    "PPO-NoV": ("value_clip",),
    "PPO-NoR": ("reward_clip",),
    "PPO-X": ("orthogonal",),
    "PPO-P": ("gae",),
    "PPO-NoClip": ("clipped_objective",),
    "PPO-NoClip-Nolr": ("clipped_objective", "annealing"),
}
SWITCHES = tuple(name for name, default in Details()._asdict().items() if default is True)
REWARD_SCALES = (0.1, 0.2, 0.5, 1.0, 2.0, 4.0)
LEARNING_RATES = tuple(6.25e-5 * 2**doubling for doubling in range(9))


class Run(NamedTuple):
    score: float  # at the end, in the game's own rewards
    clip_fractions: Sequence[float]  # of each iteration


class Runs(NamedTuple):
    scores: Array  # [seeds]
    clip_fractions: Array  # [seeds, iterations]


@dataclass
class Ablation:
    """Each variant is trained once for each seed, however many tables show it."""

    train: Callable[[Details, int], Run]  # given a seed
    seeds: int = 30
    baseline: Details = field(default_factory=Details)
    not_applicable: Collection[str] = ()
    _done: dict[tuple[Details, int], Run] = field(default_factory=dict)

    def runs(self, off: Iterable[str] = (), seeds: range | None = None, **changes: Any) -> Runs:
        """The baseline with these switches off, and these numbers changed."""
        switched = {name: False for name in off if name not in self.not_applicable}
        details, seeds = self.baseline._replace(**switched | changes), seeds or range(self.seeds)
        for seed in seeds:
            if (details, seed) not in self._done:
                self._done[details, seed] = self.train(details, seed)
        done = (self._done[details, seed] for seed in seeds)
        return Runs(*map(np.array, zip(*done, strict=True)))

    def best_rate(self, rates: Sequence[float], **changes: Any) -> float:
        """Chosen on seeds of its own, so that the choice does not flatter the reported ones."""
        seeds = range(self.seeds, self.seeds + max(self.seeds // 10, 1))
        means = [self.runs((), seeds, learning_rate=r, **changes).scores.mean() for r in rates]
        return rates[int(np.argmax(means))]
