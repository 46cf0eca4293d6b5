"""Bayesian search, by Optuna's tree-structured Parzen estimator."""

import numpy as np
import optuna

from qwarden.tuning.ranges import Choices, Values
from qwarden.tuning.searchers.contract import Pace, Proposals
from qwarden.tuning.space import Point, Space

_BATCH = 2


def estimate(space: Space, rng: np.random.Generator, pace: Pace) -> Proposals:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=int(rng.integers(2**31)), constant_liar=True)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    seen = {space.candidate(space.start)}

    (score,) = yield [space.start]
    _tell(study, space, space.start, score)
    for _ in pace.turns():
        trials = [study.ask() for _ in range(pace.batch or _BATCH)]
        points = [_suggested(trial, space) for trial in trials]
        for trial, score in zip(trials, (yield points), strict=True):
            study.tell(trial, score)
        # Once TPE has converged it would repeat itself for ever, so look somewhere new instead.
        while seen.issuperset(map(space.candidate, points)):
            points = [space.random(rng)]
            (score,) = yield points
            if space.candidate(points[0]) not in seen:
                _tell(study, space, points[0], score)
        seen.update(map(space.candidate, points))


def _distribution(values: Values) -> optuna.distributions.BaseDistribution:
    """A range is searched by position, which has its logarithm and its rounding built in."""
    if isinstance(values, Choices):
        return optuna.distributions.CategoricalDistribution(values.values)
    return optuna.distributions.FloatDistribution(0, 1)


def _suggested(trial: optuna.Trial, space: Space) -> Point:
    """The dimensions of other methods than the one chosen stay out of the trial."""
    point = list(space.start)
    for axis, dimension in enumerate(space.dimensions):
        if axis not in space.axes(tuple(point)):
            continue
        if isinstance(values := dimension.values, Choices):
            point[axis] = trial.suggest_categorical(str(axis), values.values)  # type: ignore[assignment]
        else:
            point[axis] = values.value(trial.suggest_float(str(axis), 0, 1))
    return tuple(point)


def _tell(study: optuna.Study, space: Space, point: Point, score: float) -> None:
    """Add a trial that Optuna did not propose."""
    params, distributions = {}, {}
    for axis in space.axes(point):
        values, value = space.dimensions[axis].values, point[axis]
        params[str(axis)] = value if isinstance(values, Choices) else values.position(value)
        distributions[str(axis)] = _distribution(values)
    study.add_trial(optuna.create_trial(params=params, distributions=distributions, value=score))
