"""A tuning as text, for the terminal and the report alike."""

from collections import Counter

from qwarden.evaluation.scoring import MEASURES
from qwarden.evaluation.tabulation import Tabulation
from qwarden.tuning.result import Tuning


def summary(tuning: Tuning) -> str:
    searched, statuses = tuning.searched, Counter(trial.status for trial in tuning.trials)
    measure, start = MEASURES[searched.plan.measure].title, tuning.trials[0].score
    return (
        f"{measure} on validation rows: {tuning.score:.4f}, from {start:.4f} at the start. "
        f"Trials: {len(tuning.trials):,} ({statuses['stopped']:,} stopped early, "
        f"{statuses['failed']:,} failed), by {searched.plan.search} in {searched.seconds:,.1f} s "
        f"on {searched.rows:,} of {tuning.rows:,} rows."
    )


def tuning_tables(tuning: Tuning) -> list[Tabulation]:
    """The best settings, and their validation on all the rows if there was one."""
    space, best = tuning.searched.space, tuning.searched.best
    settings = [
        [one.name, str(best.settings[one.name]).lower(), str(start).lower(), str(one.values)]
        for one, start in zip(space.dimensions, space.start, strict=True)
        if one.method == best.method
    ]
    title = f"The best: {best.method}, in trial {best.number}"
    tables = [Tabulation(title, ["Setting", "Best", "Start", "Searched"], settings)]
    if validation := tuning.validation:
        title = f"{len(validation.folds)} folds of all the rows: macro F1 {validation.macro_f1:.4f}"
        recalls = [
            [name, f"{sum(answers):,}", f"{recall:.2%}"]
            for (name, recall), answers in zip(
                validation.recall.items(), validation.confusion, strict=True
            )
        ]
        tables.append(Tabulation(title, ["Class", "Rows", "Recall"], recalls))
    return tables
