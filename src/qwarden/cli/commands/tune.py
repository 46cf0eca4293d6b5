"""`qwarden tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import BadParameter, Option

from qwarden.cli.app import app
from qwarden.cli.options import (
    ClusterOption,
    FalseAlarmsOption,
    InputsArgument,
    JsonOption,
    ModelOutputOption,
    ReportOption,
    SeedOption,
    parsed_settings,
)
from qwarden.cli.reading import FILES, FLOWS, LABELS, reads
from qwarden.cli.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from qwarden.tables.options import ReadOptions
    from qwarden.tuning.result import Tuning


@app.command()
@reads(*FILES, *LABELS, *FLOWS)
def tune(
    inputs: InputsArgument,
    output: ModelOutputOption,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Repeat to let the search switch. [default: warden]"),
    ] = None,
    search: Annotated[
        Literal["de", "hill", "bayes", "rl", "rl-q", "random"] | None,
        Option(help="The searcher. [default: bayes]"),
    ] = None,
    preset: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A paper's search: de-lstm, de-dnn, de-lstm-deep, de-dnn-deep, "
            "bayes-dqn, rl-xgboost.",
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        Option("--time", metavar="SECONDS", help="For the search; the final training is extra."),
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="The most to try. [default: 50 without --time]", min=1)
    ] = None,
    over: Annotated[
        list[str] | None,
        Option(metavar="KEY[=RANGE]", help="Search just these: depth=2..8, activation=relu,tanh."),
    ] = None,
    fixed: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Fix a setting.")
    ] = None,
    start: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Start here, and not at the default.")
    ] = None,
    classes: Annotated[
        Literal["binary", "family", "label"] | None,
        Option(help="What the detector names. [default: family]"),
    ] = None,
    false_alarms: FalseAlarmsOption = None,
    measure: Annotated[
        Literal["macro_f1", "accuracy", "weighted_f1"] | None,
        Option(help="What to maximise. [default: macro_f1]"),
    ] = None,
    sample: Annotated[
        str | None,
        Option(metavar="SHARE|auto", help="Rows to search on. [default: auto for rl, else 1]"),
    ] = None,
    folds: Annotated[
        int | None,
        Option(
            metavar="K", help="Validate the best on all rows. [default: 5 for rl, else 0]", min=0
        ),
    ] = None,
    batch: Annotated[
        int | None, Option(metavar="N", help="Points proposed together; de's population.", min=1)
    ] = None,
    iterations: Annotated[
        int | None, Option(metavar="N", help="Turns that the searcher takes.", min=1)
    ] = None,
    stop_early: Annotated[
        bool, Option("--stop-early/--no-stop-early", help="Give up on hopeless trials.")
    ] = True,
    seed: SeedOption = 0,
    record: Annotated[
        Path | None, Option(metavar="FILE", help="Of every trial. [default: OUTPUT.trials.jsonl]")
    ] = None,
    report: ReportOption = None,
    cluster: ClusterOption = None,
    jobs: Annotated[
        int | None,
        Option(metavar="N", help="Trials at a time. [default: one for each core]", min=1),
    ] = None,
    memory: Annotated[
        float | None,
        Option(metavar="GIB", help="Past this, XGBoost trains from disk. [default: half the RAM]"),
    ] = None,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Search for a method's best settings, and train it.

    If interrupted, the same command resumes.
    """
    from qwarden.pipeline.tune import tune

    tuning = tune(
        inputs,
        output,
        method=method,
        search=search,
        preset=preset,
        seconds=seconds,
        trials=trials,
        over=dict(one.partition("=")[::2] for one in over or []),
        settings=parsed_settings(fixed),
        start=parsed_settings(start, "--start"),
        classes=classes,
        false_alarms=false_alarms,
        measure=measure,
        sample=_share(sample),
        folds=folds,
        batch=batch,
        iterations=iterations,
        stop_early=stop_early,
        seed=seed,
        record=record,
        report=report,
        cluster=cluster,
        jobs=jobs,
        memory_gib=memory,
        options=options,
    )
    if as_json:
        print_json(tuning.to_json())
    else:
        _print(tuning, output)


def _share(text: str | None) -> float | Literal["auto"] | None:
    if text is None:
        return None
    try:
        return "auto" if text == "auto" else float(text)
    except ValueError:
        hint = f"expected a share such as 0.01, or auto, not {text!r}"
        raise BadParameter(hint, param_hint="--sample") from None


def _print(tuning: "Tuning", output: Path) -> None:
    from qwarden.tuning.tabulation import summary, tuning_tables

    for table in tuning_tables(tuning):
        print_table(table.header, table.rows, table.title)
        print()
    print(summary(tuning))
    print(printable(f"Trained {tuning.searched.best.method} on all the rows, and wrote {output}"))
