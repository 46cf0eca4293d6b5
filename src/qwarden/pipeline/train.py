"""`train`: labelled inputs to a model."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from qwarden.detectors.catalog import method_named
from qwarden.detectors.fitting import checked_settings, fit
from qwarden.detectors.model import Model
from qwarden.evaluation.energy import Meter
from qwarden.files import StrPath
from qwarden.pipeline.inputs import Inputs
from qwarden.pipeline.learning import options_for, protect, training_rows
from qwarden.pipeline.unlabelled import load_unlabelled
from qwarden.tables.dataset import Dataset, Level
from qwarden.tables.options import ReadOptions


def train(
    inputs: Inputs | Dataset,
    output: StrPath | None = None,
    *,
    method: str = "warden",
    classes: Level = "family",
    false_alarms: float | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    options: ReadOptions | None = None,
) -> Model:
    """Train a detector, and save it if `output` is given.

    While it trains, a checkpoint lies beside `output`, from which the same call resumes.
    """
    checked_settings(method, settings, classes, false_alarms, seed)
    options = options_for([method], options)
    checkpoint = None if output is None else Path(f"{output}.checkpoint")
    protect([output, checkpoint], [inputs], options)
    if not (method_named(method).reads_labels or isinstance(inputs, Dataset)):
        inputs = load_unlabelled(inputs, options, seed)
    data = training_rows(inputs, options)
    with Meter() as meter:
        model = fit(
            data,
            method,
            classes=classes,
            false_alarms=false_alarms,
            settings=settings,
            seed=seed,
            checkpoint=checkpoint,
        )
    model = replace(model, training=replace(model.training, energy=asdict(meter.energy)))
    if output is not None and checkpoint is not None:
        model.save(output)
        checkpoint.unlink(missing_ok=True)
    return model
