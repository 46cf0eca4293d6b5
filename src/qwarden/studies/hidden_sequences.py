"""Zhang et al. 2022: experiments A, B and C on the paper's network. It needs no data."""

from pathlib import Path

from qwarden.paths.agents import METHODS
from qwarden.paths.behaviour import load_behaviour
from qwarden.paths.experiments import Experiments
from qwarden.paths.results import BAYES, Comparison
from qwarden.paths.simulation import USERS
from qwarden.studies.findings import Findings


def run(data: Path, quick: bool) -> list[Findings]:
    runs, few_runs, updates = (2, 1, 1_000) if quick else (11, 3, None)
    experiments = Experiments(load_behaviour("enterprise"), updates=updates)
    comparison = experiments.compare(runs)

    def protocol(runs: int) -> str:
        seeds = f"Seeds 0 to {runs - 1}, {USERS} users a run, the fixed reward, 95% intervals."
        return seeds + " A quick run: the agents have had a tenth of their training." * quick

    advantage = comparison.advantage("dynamic-ddpg", "ddpg")
    return [
        Findings("Experiment C: the methods", *comparison.table(), protocol(runs)),
        Findings(
            "Against the best non-learning method that detects as much",
            ["Method", "Detection rate", "Baseline", "Its fruitless checks", "Bayes filter's gain"],
            [_against_baseline(comparison, method) for method in (*METHODS, BAYES)],
            "The last two columns are shares. The paper claims a detection rate of 97.46%.",
        ),
        Findings(
            "The dynamic reward",
            ["Measure", "Paper", "Here"],
            [["Reward over plain DDPG", "+6%", f"{advantage:+.1%}"]],
            "The paired difference, with both scored under the fixed reward.",
        ),
        Findings(
            "Experiment A: learning", *experiments.learning_curves(runs).table(), protocol(runs)
        ),
        Findings(
            "Experiment B: the dynamic reward's values",
            *experiments.sweeps(few_runs).table(),
            protocol(few_runs),
        ),
    ]


def _against_baseline(comparison: Comparison, method: str) -> list[str]:
    baseline = comparison.baseline_for(method)
    ours, theirs = comparison.methods[method], comparison.methods[baseline]
    return [
        method,
        f"{ours.measures()['detection_rate']:.2%}",
        baseline,
        f"{ours.fruitless.sum() / max(theirs.fruitless.sum(), 1):.1%}",
        f"{comparison.share_of_bayes_gain(method, baseline):.1%}",
    ]
