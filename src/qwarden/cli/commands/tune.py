"""`qwarden tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from qwarden.cli import options
from qwarden.cli.app import app
from qwarden.cli.learning import FalseAlarmsOption, ReportOption, parsed_settings
from qwarden.cli.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from qwarden.tuning.result import Tuning


def _option(name: str, metavar: str | None, help: str, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=help, **more)


@app.command()
def tune(
    inputs: options.InputsArgument,
    output: Annotated[Path, typer.Option("-o", "--output", help="The model file to write.")],
    method: Annotated[
        list[str] | None,
        _option("--method", "NAME", "Repeat to let the search switch. [default: warden]"),
    ] = None,
    search: Annotated[
        Literal["de", "hill", "bayes", "rl", "rl-q", "random"] | None,
        _option("--search", None, "The searcher. [default: bayes]"),
    ] = None,
    preset: Annotated[
        str | None,
        _option(
            "--preset",
            "NAME",
            "A paper's search: de-lstm, de-dnn, de-lstm-deep, de-dnn-deep, bayes-dqn, rl-xgboost.",
        ),
    ] = None,
    seconds: Annotated[
        float | None, _option("--time", "SECONDS", "For the search; the final training is extra.")
    ] = None,
    trials: Annotated[
        int | None, _option("--trials", "N", "[default: 50 without --time]", min=1)
    ] = None,
    over: Annotated[
        list[str] | None,
        _option("--over", "KEY[=RANGE]", "Search just these: depth=2..8, activation=relu,tanh."),
    ] = None,
    fixed: Annotated[list[str] | None, _option("--set", "KEY=VALUE", "Fix a setting.")] = None,
    start: Annotated[
        list[str] | None, _option("--start", "KEY=VALUE", "Start here, and not at the default.")
    ] = None,
    classes: Annotated[
        Literal["binary", "family", "label"] | None,
        _option("--classes", None, "What the detector names. [default: family]"),
    ] = None,
    false_alarms: FalseAlarmsOption = None,
    measure: Annotated[
        Literal["macro_f1", "accuracy", "weighted_f1"] | None,
        _option("--measure", None, "What to maximise. [default: macro_f1]"),
    ] = None,
    sample: Annotated[
        str | None,
        _option("--sample", "SHARE|auto", "Rows to search on. [default: auto for rl, else 1]"),
    ] = None,
    folds: Annotated[
        int | None,
        _option(
            "--folds", "K", "Validate the best on all rows. [default: 5 for rl, else 0]", min=0
        ),
    ] = None,
    batch: Annotated[
        int | None, _option("--batch", "N", "Points proposed together; de's population.", min=1)
    ] = None,
    iterations: Annotated[
        int | None, _option("--iterations", "N", "Turns that the searcher takes.", min=1)
    ] = None,
    stop_early: Annotated[
        bool, typer.Option("--stop-early/--no-stop-early", help="Give up on hopeless trials.")
    ] = True,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same trials.")] = 0,
    record: Annotated[
        Path | None, _option("--record", "FILE", "Of every trial. [default: OUTPUT.trials.jsonl]")
    ] = None,
    report: ReportOption = None,
    cluster: options.ClusterOption = None,
    jobs: Annotated[
        int | None, _option("--jobs", "N", "Trials at a time, here. [default: the cores]", min=1)
    ] = None,
    memory: Annotated[
        float | None,
        _option("--memory", "GIB", "Past this, XGBoost trains from disk. [default: half the RAM]"),
    ] = None,
    labels: options.LabelsOption = None,
    label: options.LabelOption = None,
    benign: options.BenignOption = None,
    format: options.FormatOption = None,
    merge: options.MergeOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Search for a method's best settings and train it. If interrupted, the command resumes."""
    from qwarden.pipeline.tune import tune
    from qwarden.tables.options import ReadOptions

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
        start=parsed_settings(start),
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
        options=ReadOptions(format, label, benign, labels, merge),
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
        raise typer.BadParameter(hint, param_hint="--sample") from None


def _print(tuning: "Tuning", output: Path) -> None:
    from qwarden.tuning.tabulation import summary, tuning_tables

    for table in tuning_tables(tuning):
        print_table(table.header, table.rows, table.title)
        print()
    print(summary(tuning))
    print(printable(f"Trained {tuning.searched.best.method} on all the rows, and wrote {output}"))
