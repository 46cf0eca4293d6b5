"""The record of trials: JSON lines that are only ever added to, so a kill loses one at most.

The first line names the format. Each other line carries the id of its search, so one file keeps
every search that was made for a model, and each resumes from its own lines.
"""

import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from qwarden.errors import QwardenError
from qwarden.files import atomic_output
from qwarden.tuning.space import Candidate
from qwarden.tuning.trial import Status, Trial

_FORMAT, _VERSION = "qwarden trials", 1
_LONGEST_HEADING = 4096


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
        if not check_record(self.path):
            with atomic_output(self.path) as scratch:
                scratch.write_bytes(_line({"format": _FORMAT, "version": _VERSION}))
        lines = _line({"search": self._search, **asdict(trial)})
        if trial.number == 1:
            lines = _line({"search": self._search, "plan": self._plan}) + lines
        with self.path.open("a+b") as file:
            file.seek(-1, os.SEEK_END)
            is_torn = file.read(1) != b"\n"
            file.write(b"\n" * is_torn + lines)
            file.flush()
            os.fsync(file.fileno())

    def _read(self, path: Path) -> Iterator[tuple[Candidate, Trial]]:
        """A line that is torn or damaged is passed over, and its trial is run again."""
        with path.open("rb") as file:
            for line in file:
                try:
                    fields = json.loads(line)
                    if fields.pop("search") == self._search and _is_sound(trial := Trial(**fields)):
                        yield trial.candidate, trial
                except (AttributeError, LookupError, TypeError, ValueError):
                    continue


def check_record(path: Path) -> bool:
    """Whether a record lies here. Any other file is refused, so that it is not written to."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return False
    with path.open("rb") as file:
        try:
            heading = json.loads(file.readline(_LONGEST_HEADING))
        except ValueError:
            heading = None
    if not isinstance(heading, dict) or heading.get("format") != _FORMAT:
        raise QwardenError(f"{path}: not a record of trials; move it away, or use --record FILE")
    if heading.get("version") != _VERSION:
        raise QwardenError(
            f"{path}: its format is version {heading.get('version')}, and this qwarden reads "
            f"version {_VERSION}; move it away, or use --record FILE"
        )
    return True


def _is_sound(trial: Trial) -> bool:
    numbers = trial.score, trial.seconds, trial.elapsed, *trial.grades.values()
    is_flat = all(isinstance(value, int | float | str) for value in trial.settings.values())
    return is_flat and trial.status in get_args(Status) and all(map(math.isfinite, numbers))


def _line(fields: Mapping[str, Any]) -> bytes:
    return json.dumps(fields, allow_nan=False).encode() + b"\n"
