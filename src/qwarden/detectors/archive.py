"""Named arrays and a JSON description in one safetensors file. Opening it runs no code."""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from qwarden.errors import QwardenError
from qwarden.files import StrPath, atomic_output

Arrays = dict[str, np.ndarray]

_LIMIT_BYTES = 2 << 30


def write_archive(
    path: StrPath,
    kind: str,
    version: int,
    description: Mapping[str, Any],
    arrays: Arrays,
    *,
    private: bool = False,
) -> None:
    """Write the file whole or not at all, even if the power fails."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    label = {
        "kind": kind,
        "version": version,
        "shapes": _shapes(arrays),
        "checksum": _checksum(description, arrays),
        "description": description,
    }
    content = save(arrays, {"qwarden": json.dumps(label, allow_nan=False)})
    if len(content) > _LIMIT_BYTES:
        raise QwardenError(f"{path}: the {kind} would be over the limit of 2 GiB")
    with atomic_output(path, private=private) as scratch, scratch.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def read_archive(path: StrPath, kind: str, version: int) -> tuple[dict[str, Any], Arrays]:
    """The description and the arrays, or an error if the file is anything but this kind."""
    if Path(path).stat().st_size > _LIMIT_BYTES:
        raise QwardenError(f"{path}: over the limit of 2 GiB for a {kind} file")
    if not Path(path).is_file():
        raise QwardenError(f"{path}: a {kind} must be a regular file, not a folder or a pipe")
    Path(path).open("rb").close()  # safetensors would not say that we lack the right to read it
    try:
        with safe_open(path, framework="numpy") as file:
            label = json.loads(file.metadata()["qwarden"])
            if label["kind"] != kind:
                raise QwardenError(f"{path}: holds a {label['kind']}, not a {kind}")
            if label["version"] != version:
                raise QwardenError(
                    f"{path}: has {kind} format {label['version']}, and this qwarden reads "
                    f"format {version}; train it again, or use the qwarden that wrote it"
                )
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        if _shapes(arrays) != label["shapes"]:
            raise QwardenError(f"{path}: damaged: its arrays do not match its description")
        if "checksum" in label and label["checksum"] != _checksum(label["description"], arrays):
            raise QwardenError(f"{path}: damaged: its contents have changed since it was written")
        return dict(label["description"]), arrays
    except (SafetensorError, OSError, LookupError, TypeError, ValueError, RecursionError):
        raise QwardenError(f"{path}: not a qwarden {kind} file, or a damaged one") from None


def within(arrays: Mapping[str, np.ndarray], group: str) -> Arrays:
    """The arrays that `grouped` put under this name."""
    prefix = f"{group}."
    return {name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)}


def grouped(**groups: Mapping[str, np.ndarray]) -> Arrays:
    """
    >>> list(grouped(trees={"leaf": np.zeros(1)}))
    ['trees.leaf']
    """
    return {f"{group}.{name}": x for group, arrays in groups.items() for name, x in arrays.items()}


def _checksum(description: Mapping[str, Any], arrays: Arrays) -> int:
    """A changed weight would pass every other check, and quietly change verdicts."""
    checksum = zlib.crc32(json.dumps(description).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return checksum


def _shapes(arrays: Arrays) -> dict[str, list[Any]]:
    return {name: [str(array.dtype), *array.shape] for name, array in arrays.items()}
