"""The tables of Yang 2021, chapter 3, from an ablation on any game."""

import numpy as np

from qwarden.metrics import mean_interval
from qwarden.rl.ablation import (
    LEARNING_RATES,
    REWARD_SCALES,
    SWITCHES,
    VARIANTS,
    Ablation,
    Runs,
)
from qwarden.studies.findings import Findings

# The thesis's differences from its baseline on Alien, in per cent.
_ON_ALIEN = {
    "PPO-M": -70.1,
    "PPO-M-W": -26.1,
    "PPO-NoV": -21.8,
    "PPO-NoR": -45.1,
    "PPO-X": -19.4,
    "PPO-P": -10.3,
    "PPO-NoClip": 7.9,
    "PPO-0.1R": -8.6,
    "PPO-0.2R": 1.0,
    "PPO-0.5R": 13.4,
    "PPO-1R": 1.8,
    "PPO-2R": -6.4,
    "PPO-4R": -23.7,
}
_SWEPT_FOR_SCALES = LEARNING_RATES[:7]
_CLIP_RATES, _CLIP_LEVELS = (2.5e-4, 2e-3), (0.01, 0.05, 0.1, 0.2, 0.4)
_COMPARED = ["Score", "Against the baseline", "Thesis, on Alien"]


def ablation_tables(ablation: Ablation, game: str, protocol: str) -> list[Findings]:
    note = f"{protocol} Seeds: {ablation.seeds}; 95% intervals, paired for differences."
    tables = (_variants, _switches, _reward_scales, _clipping, _clip_fractions)
    made = (table(ablation) for table in tables)
    return [Findings(f"{game}: {title}", header, rows, note) for title, header, rows in made]


Table = tuple[str, list[str], list[list[str]]]


def _variants(ablation: Ablation) -> Table:
    rows = [
        [name, *_compared(ablation, ablation.runs(off), name)] for name, off in VARIANTS.items()
    ]
    return "variants (Table 3.4, Figure 3.3c)", ["Variant", *_COMPARED], rows


def _switches(ablation: Ablation) -> Table:
    rows = [
        [name, "not applicable", ""]
        if name in ablation.not_applicable
        else [name, *_compared(ablation, ablation.runs([name]))[:2]]
        for name in SWITCHES
    ]
    return "each switch off (Table 3.2)", ["Switch", *_COMPARED[:2]], rows


def _reward_scales(ablation: Ablation) -> Table:
    rows = []
    for scale in REWARD_SCALES:
        name, rate = f"PPO-{scale:g}R", ablation.best_rate(_SWEPT_FOR_SCALES, reward_scale=scale)
        runs = ablation.runs(reward_scale=scale, learning_rate=rate)
        rows.append([name, f"{rate:g}", *_compared(ablation, runs, name)])
    return "reward scales (Table 3.5)", ["Variant", "Best learning rate", *_COMPARED], rows


def _clipping(ablation: Ablation) -> Table:
    rows = []
    for rate in LEARNING_RATES:
        clipped, free = (
            ablation.runs(VARIANTS[name], learning_rate=rate).scores
            for name in ("BASELINE", "PPO-NoClip")
        )
        scores = (f"{mean_interval(scores):.1f}" for scores in (clipped, free))
        rows.append([f"{rate:g}", *scores, f"{mean_interval(clipped - free):+.1f}"])
    header = ["Learning rate", "PPO", "PPO-NoClip", "Gain from clipping"]
    return "the clipped objective (Table 3.6)", header, rows


def _clip_fractions(ablation: Ablation) -> Table:
    rows = []
    for rate in _CLIP_RATES:
        fractions = ablation.runs(learning_rate=rate).clip_fractions
        shares = [fractions, *(fractions > level for level in _CLIP_LEVELS)]
        rows.append([f"{rate:g}", *(f"{mean_interval(np.mean(x, axis=1)):.1%}" for x in shares)])
    header = ["Learning rate", "Mean", *(f"Iterations over {level:.0%}" for level in _CLIP_LEVELS)]
    return "clip fractions (Figure 3.3b)", header, rows


def _compared(ablation: Ablation, runs: Runs, name: str = "") -> list[str]:
    differences = runs.scores - ablation.runs().scores
    return [
        f"{mean_interval(runs.scores):.1f}",
        f"{mean_interval(differences):+.1f}" if differences.any() else "",
        f"{_ON_ALIEN[name]:+.1f}%" if name in _ON_ALIEN else "",
    ]
