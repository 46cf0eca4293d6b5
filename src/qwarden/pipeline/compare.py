"""`compare`: methods against each other, default XGBoost and the majority answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from qwarden.detectors.fitting import checked_settings
from qwarden.errors import QwardenError
from qwarden.evaluation.comparison import PEER, Comparison, Contender, over_folds, over_seeds
from qwarden.executors import executor_for
from qwarden.features.splits import Group, given
from qwarden.files import StrPath
from qwarden.pipeline.inputs import Inputs
from qwarden.pipeline.learning import labelled, level_for, options_for, protect
from qwarden.tables.dataset import Dataset, Level
from qwarden.tables.options import ReadOptions


def compare(
    inputs: Inputs | Dataset,
    test: Inputs | Dataset | None = None,
    *,
    methods: Sequence[str] = ("warden",),
    seeds: int | None = None,
    folds: int | None = None,
    split_by: Group | None = None,
    classes: Level = "family",
    false_alarms: float | None = None,
    settings: Mapping[str, Any] | None = None,
    report: StrPath | None = None,
    options: ReadOptions | None = None,
    cluster: str | None = None,
) -> Comparison:
    """Train on `inputs` and score on `test`, with 5 seeds; or, without `test`, on 5 folds.

    Folds keep whole files or sources together if `split_by` says so, and by default for flows.
    `settings` and `false_alarms` apply to `methods`, never to the XGBoost that stands beside them.
    """
    if test is not None and (folds is not None or split_by):
        raise QwardenError("give either test inputs or folds, not both")
    if seeds is not None and seeds < 1:
        raise QwardenError(f"there must be at least 1 seed, not {seeds}")
    changed = bool(settings) or false_alarms is not None
    contenders = {}
    for method in [methods] if isinstance(methods, str) else methods:
        checked_settings(method, settings, classes, false_alarms)
        name = f"{method} (as set)" if method == PEER and changed else method
        contenders[name] = Contender(method, settings or {}, false_alarms)
    chosen = [one.method for one in contenders.values()]
    options, classes = options_for(chosen, options), level_for(chosen, classes)
    protect([report], [inputs, test], options)

    with executor_for(cluster) as executor:
        data = labelled(inputs, options)
        if test is None:
            comparison = over_folds(
                contenders, data, folds, seeds or 1, split_by, classes, executor
            )
        else:
            split = given(data, labelled(test, options))
            comparison = over_seeds(contenders, split, seeds or 5, classes, executor)
    if report is not None:
        from qwarden.reports.evaluation import write_comparison

        write_comparison(report, comparison)
    return comparison
