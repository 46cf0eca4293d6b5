"""`tune`: search for a method's best settings, and train it with them."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from qwarden.errors import QwardenError
from qwarden.executors import Executor, Local, cores, executor_for
from qwarden.files import StrPath
from qwarden.pipeline.inputs import Inputs
from qwarden.pipeline.learning import level_for, options_for, protect, training_rows
from qwarden.pipeline.spool import Rows, half_the_memory, read_within
from qwarden.tables.dataset import Dataset, Level
from qwarden.tables.options import ReadOptions
from qwarden.tuning.final import train_best, validate
from qwarden.tuning.plan import Plan, Sample, preset_named
from qwarden.tuning.record import check_record
from qwarden.tuning.result import Tuning
from qwarden.tuning.trial import Measure
from qwarden.tuning.tuner import Searched, search_settings


def tune(
    inputs: Inputs | Dataset,
    output: StrPath | None = None,
    *,
    method: str | Sequence[str] | None = None,
    search: str | None = None,
    preset: str | None = None,
    seconds: float | None = None,
    trials: int | None = None,
    over: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    start: Mapping[str, Any] | None = None,
    classes: Level | None = None,
    false_alarms: float | None = None,
    measure: Measure | None = None,
    sample: Sample | None = None,
    folds: int | None = None,
    batch: int | None = None,
    iterations: int | None = None,
    stop_early: bool | None = None,
    seed: int = 0,
    record: StrPath | None = None,
    report: StrPath | None = None,
    cluster: str | None = None,
    jobs: int | None = None,
    memory_gib: float | None = None,
    options: ReadOptions | None = None,
) -> Tuning:
    """Search on validation rows, train the best candidate on all the rows, and save it.

    What is left as None comes from the `preset`, or else from the defaults of `Plan`. `over` maps a
    setting to `(low, high)`, to a list of choices, or to None for its usual range; `settings` are
    fixed. Trials go to `record`, by default beside `output`, from which the same call resumes.
    """
    methods = [method] if isinstance(method, str) else method
    plan = (Plan() if preset is None else preset_named(preset)).changed(
        methods=tuple(dict.fromkeys(methods)) if methods else None,
        search=search,
        over=over,
        settings=settings,
        start=start,
        classes=classes,
        false_alarms=false_alarms,
        measure=measure,
        sample=sample,
        folds=folds,
        batch=batch,
        iterations=iterations,
        stop_early=stop_early,
        seed=seed,
    )
    plan, budget = plan.checked(), plan.budget(seconds, trials)
    plan = plan.changed(classes=level_for(plan.methods, plan.classes))
    if record is None and output is not None:
        record = f"{output}.trials.jsonl"
    protect([output, record, report], [inputs], options)
    if record is not None:
        check_record(record := Path(record))  # now, and not after the rows are read
    scratch = None if output is None else Path(output).resolve().parent

    with (
        executor_for(cluster, jobs or cores()) as executor,
        _read(inputs, options_for(plan.methods, options), plan, memory_gib, scratch) as rows,
    ):
        searched = search_settings(rows.held, plan, budget, record, executor, rows.total)
        # Here each fit has all the cores and all the memory, so they take turns.
        tuning = _finish(rows, searched, executor if cluster else Local(), scratch)
    if output is not None:
        tuning.model.save(output)
    if report is not None:
        from qwarden.reports.tuning import write_tuning_report

        write_tuning_report(report, tuning)
    return tuning


def _read(
    inputs: Inputs | Dataset,
    options: ReadOptions | None,
    plan: Plan,
    memory_gib: float | None,
    scratch: Path | None,
) -> AbstractContextManager[Rows]:
    if memory_gib is not None and not memory_gib > 0:
        raise QwardenError(f"the memory must be a positive number of GiB, not {memory_gib}")
    can_spool = plan.methods == ("xgboost",) and plan.false_alarms is None
    if isinstance(inputs, Dataset) or not can_spool:
        return nullcontext(Rows(training_rows(inputs, options)))
    memory = half_the_memory() if memory_gib is None else memory_gib * 2**30
    return read_within(memory, inputs, options or ReadOptions(), plan.seed, scratch)


def _finish(rows: Rows, searched: Searched, executor: Executor, scratch: Path | None) -> Tuning:
    best, plan = searched.best.candidate, searched.plan
    if rows.spool is None:
        validation = validate(rows.held, best, plan, executor) if plan.folds else None
        return Tuning(train_best(rows.held, best, plan, executor), searched, validation)

    from qwarden.tuning.large import boost_from_batches, validate_from_batches

    task = rows.batches, rows.held, best, plan, scratch
    validation = validate_from_batches(*task) if plan.folds else None
    return Tuning(boost_from_batches(*task), searched, validation)
