"""The record of trials: JSON lines that are only ever added to, so a kill loses one at most.

The first line names the format. Each other line carries the id of its search, so one file keeps
every search that was made for a model, and each resumes from its own lines.
"""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from qwarden.errors import QwardenError
from qwarden.files import append_lines
from qwarden.tuning.space import Candidate
from qwarden.tuning.trial import Status, Trial

_FORMAT, _VERSION = "qwarden trials", 1
_LONGEST_LINE = 1 << 20


class Record:
    """The trials of one search. Without a path, nothing is kept."""

    def __init__(self, path: Path | None = None, search: str = "", plan: object = None) -> None:
        self.path, self._search, self._plan = path, search, plan
        self.earlier: dict[Candidate, Trial] = {}
        if path is not None and check_record(path):
            self.earlier = dict(self._read(path))

    def add(self, trial: Trial) -> None:
        if self.path is None:
            return
        heading: dict[str, object] = {"format": _FORMAT, "version": _VERSION}
        lines = [] if check_record(self.path) else [heading]
        if trial.number == 1:
            lines.append({"search": self._search, "plan": self._plan})
        lines.append({"search": self._search, **asdict(trial)})
        append_lines(self.path, (json.dumps(fields, allow_nan=False) for fields in lines))

    def _read(self, path: Path) -> Iterator[tuple[Candidate, Trial]]:
        """A line that is torn or damaged is passed over, and its trial is run again."""
        for fields in _objects(path):
            with suppress(ArithmeticError, AttributeError, LookupError, TypeError):
                if fields.pop("search") == self._search and _is_sound(trial := Trial(**fields)):
                    yield trial.candidate, trial


def check_record(path: Path) -> bool:
    """Whether a record lies here. Any other file is refused, so that it is not written to."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return False
    heading = next(_objects(path), {})
    if heading.get("format") != _FORMAT:
        raise QwardenError(f"{path}: not a record of trials; move it away, or use --record FILE")
    if heading.get("version") != _VERSION:
        raise QwardenError(
            f"{path}: its format is version {heading.get('version')}, and this qwarden reads "
            f"version {_VERSION}; move it away, or use --record FILE"
        )
    return True


def _objects(path: Path) -> Iterator[dict[str, Any]]:
    """One for each line; an empty one if the line holds none."""
    with path.open("rb") as file:
        while line := file.readline(_LONGEST_LINE):
            try:
                fields = json.loads(line)
            except (ValueError, RecursionError):
                fields = None
            yield fields if isinstance(fields, dict) else {}


def _is_sound(trial: Trial) -> bool:
    numbers = trial.score, trial.seconds, trial.elapsed, *trial.grades.values()
    values = trial.method, trial.cause, *trial.settings.values()
    is_flat = all(isinstance(value, int | float | str) for value in values)
    return is_flat and trial.status in get_args(Status) and all(map(math.isfinite, numbers))
