"""What a study gives back, and how it finds its data."""

from dataclasses import dataclass
from pathlib import Path

from qwarden.errors import QwardenError


@dataclass(frozen=True)
class Findings:
    """One table of results. The note gives the protocol, the seeds, and whole data or sample."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def locate(data: Path, pattern: str, publisher: str) -> list[Path]:
    """What matches at any depth under `data`, or an error that names its publisher."""
    found = sorted(data.rglob(pattern))
    if not found:
        raise QwardenError(f"{data}: holds no {pattern}, which is published by {publisher}")
    return found
