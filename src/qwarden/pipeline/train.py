"""`train`: labelled inputs to a model."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from qwarden.detectors.catalog import method_named
from qwarden.detectors.fitting import checked_settings, fit
from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.evaluation.energy import Meter
from qwarden.files import StrPath, check_outputs
from qwarden.pipeline.inputs import Inputs, load_dataset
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
    if output is not None and Path(output).is_dir():
        raise QwardenError(f"{output}: this is a folder; name the model file to write")
    checkpoint = None if output is None else Path(f"{output}.checkpoint")
    check_outputs([output, checkpoint], files_read(inputs, options))
    if not (method_named(method).reads_labels or isinstance(inputs, Dataset)):
        inputs = load_unlabelled(inputs, options, seed)
    data = labelled(inputs, options)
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


def options_for(methods: list[str], options: ReadOptions | None) -> ReadOptions | None:
    """Packets' headers are kept only for the methods that read them."""
    if any(method_named(method).reads_packets for method in methods):
        return replace(options or ReadOptions(), headers=True)
    return options


def labelled(inputs: Inputs | Dataset, options: ReadOptions | None) -> Dataset:
    return inputs if isinstance(inputs, Dataset) else load_dataset(inputs, options)


def files_read(inputs: object, options: ReadOptions | None) -> list[StrPath | None]:
    """What no output may overwrite."""
    named = inputs if isinstance(inputs, list | tuple) else [inputs]
    paths: list[StrPath | None] = [one for one in named if isinstance(one, str | os.PathLike)]
    return [*paths, options.labels if options else None]
