"""What the functions that learn from inputs, or score on them, have in common."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from qwarden.detectors.catalog import method_named
from qwarden.files import StrPath, check_outputs
from qwarden.pipeline.inputs import Inputs, load_dataset, open_inputs, paths_among, several
from qwarden.tables.dataset import Dataset, Level
from qwarden.tables.options import ReadOptions

log = logging.getLogger(__name__)


def protect(
    outputs: Sequence[StrPath | None],
    inputs: Sequence[Inputs | Dataset | None],
    options: ReadOptions | None,
    *also_read: object,
) -> None:
    """Refuse, before any work, an output that would overwrite something that is to be read."""
    named = [
        one for some in inputs if not isinstance(some, Dataset | None) for one in several(some)
    ]
    read = paths_among(*named, *also_read, options and options.labels)
    check_outputs(outputs, read)
    # Only opening a folder tells which of its files are inputs: an earlier model there is not.
    existing = [path for path in map(Path, paths_among(*outputs)) if path.exists()]
    if folders := [path for path in paths_among(*named) if _holds_any(Path(path), existing)]:
        streams = open_inputs(folders, options)
        check_outputs(outputs, (source.path for stream in streams for source in stream.inputs))


def _holds_any(folder: Path, files: Sequence[Path]) -> bool:
    return any(held.exists() and held.samefile(one) for one in files for held in folder.rglob("*"))


def options_for(methods: Sequence[str], options: ReadOptions | None) -> ReadOptions | None:
    """Packets' headers are kept only for the methods that read them."""
    if any(method_named(method).reads_packets for method in methods):
        return replace(options or ReadOptions(), headers=True)
    return options


def labelled(inputs: Inputs | Dataset, options: ReadOptions | None) -> Dataset:
    return inputs if isinstance(inputs, Dataset) else load_dataset(inputs, options)


def training_rows(inputs: Inputs | Dataset, options: ReadOptions | None) -> Dataset:
    """For a model that will scan. Header images are learnt from whole sessions."""
    if isinstance(inputs, Dataset):
        return inputs
    return load_dataset(inputs, options, open_flows=not (options and options.headers))


def level_for(methods: Sequence[str], wanted: Level) -> Level:
    """Scores over two classes and over five do not compare, so all get what one method needs."""
    blind = [name for name in methods if not method_named(name).reads_labels]
    if not blind or wanted == "binary":
        return wanted
    log.info(f"{blind[0]} names no class of attack, so the classes are benign and attack")
    return "binary"
