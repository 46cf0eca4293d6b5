"""The paper's three experiments (section 4.3), on any network."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from qwarden.executors import cores
from qwarden.paths.agents import METHODS, Agent, method_named
from qwarden.paths.baselines import RandomChecks, Trigger
from qwarden.paths.bayes import BayesFilter
from qwarden.paths.behaviour import Behaviour
from qwarden.paths.results import (
    ALL_SEEING,
    BAYES,
    RANDOM,
    TRIGGER,
    Comparison,
    Curves,
    Sweeps,
    Tally,
)
from qwarden.paths.runs import AllSeeing, Defender, play
from qwarden.paths.simulation import DYNAMIC, REWARDS, Payoff
from qwarden.paths.training import Round, train
from qwarden.progress import progress

SWEEPS = {
    "fruitless": (-1.0, -5.0, -10.0, -20.0),
    "capture": (50.0, 100.0, 170.0, 240.0),
    "breach": (-50.0, -100.0, -170.0, -240.0),
    "damping": (50.0, 100.0, 200.0, 500.0),
}
_CURVE_SHARES = (0.025, 0.1, 0.25, 0.5, 0.75, 1.0)  # of the training

_MAX_THREADS = 8  # each holds a replay buffer

Key = TypeVar("Key")
Result = TypeVar("Result")
_Recipe = tuple[Agent, Payoff]


@dataclass
class Experiments:
    """Each run trains afresh, from its own seed, and is scored on users that it has never met."""

    behaviour: Behaviour
    seed: int = 0
    updates: int | None = None
    _trained: dict[tuple[_Recipe, int], list[Round]] = field(default_factory=dict, init=False)

    def compare(self, runs: int, methods: Iterable[str] = METHODS) -> Comparison:
        learned = self._train({name: self._recipe(name) for name in methods}, runs)
        seeds = range(self.seed, self.seed + runs)
        defenders: dict[str, Sequence[Defender | AllSeeing]] = {
            **{f"{RANDOM}-{n / 10}": [RandomChecks(n / 10, s) for s in seeds] for n in range(11)},
            TRIGGER: [Trigger.of(self.behaviour)] * runs,
            **{name: [rounds[-1].policy for rounds in all_runs] for name, all_runs in learned},
            BAYES: [BayesFilter.of(self.behaviour.tables)] * runs,
            ALL_SEEING: [AllSeeing()] * runs,
        }
        return Comparison(self._play(defenders))

    def learning_curves(self, runs: int, methods: Iterable[str] = METHODS) -> Curves:
        defenders = {}
        for name, all_runs in self._train({name: self._recipe(name) for name in methods}, runs):
            for share in _CURVE_SHARES:
                stage = [rounds[round(share * (len(rounds) - 1))] for rounds in all_runs]
                defenders[name, stage[0].updates] = [one.policy for one in stage]
        return Curves(self._play(defenders))

    def sweeps(self, runs: int) -> Sweeps:
        agent, _ = self._recipe("dynamic-ddpg")
        recipes = {
            (setting, value): (agent, DYNAMIC._replace(**{setting: value}))
            for setting, values in SWEEPS.items()
            for value in values
        }
        learned = self._train(recipes, runs)
        return Sweeps(
            self._play({key: [r[-1].policy for r in all_runs] for key, all_runs in learned})
        )

    def _recipe(self, method: str) -> _Recipe:
        agent, reward = method_named(method, self.updates)
        return agent, REWARDS[reward]

    def _train(
        self, recipes: Mapping[Key, _Recipe], runs: int
    ) -> list[tuple[Key, list[list[Round]]]]:
        seeds = range(self.seed, self.seed + runs)
        jobs = {(recipe, seed): None for seed in seeds for recipe in recipes.values()}
        self._trained |= _in_parallel(
            "Training",
            lambda job: list(train(self.behaviour, *job[0], job[1])),
            [job for job in jobs if job not in self._trained],
        )
        return [(key, [self._trained[one, seed] for seed in seeds]) for key, one in recipes.items()]

    def _play(self, defenders: Mapping[Key, Sequence[Defender | AllSeeing]]) -> dict[Key, Tally]:
        tables = self.behaviour.tables
        return _in_parallel(
            "Scoring", lambda key: play(tables, defenders[key], self.seed), defenders
        )


def _in_parallel(
    title: str, work: Callable[[Key], Result], jobs: Collection[Key]
) -> dict[Key, Result]:
    """Threads are enough, because compiled code releases the GIL."""
    results = {}
    pool = ThreadPoolExecutor(min(cores(), _MAX_THREADS))
    try:
        with progress(title, len(jobs)) as report:
            for job, result in zip(jobs, pool.map(work, jobs), strict=True):
                results[job] = result
                report(len(results))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C waits for no job
    return results
