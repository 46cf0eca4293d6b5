"""The analyst's marks: reading them, and which incidents are most worth one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from qwarden.errors import QwardenError
from qwarden.files import StrPath
from qwarden.incidents.incident import Incident
from qwarden.tables.dataset import ATTACK, BENIGN
from qwarden.tables.typed import TypedRow, read_typed

_MEANINGS = {
    **dict.fromkeys([BENIGN, "false", "false_positive", "false_alarm", "fp"], BENIGN),
    **dict.fromkeys(["normal", "harmless", "legitimate", "clean"], BENIGN),
    **dict.fromkeys([ATTACK, "true", "true_positive", "tp", "malicious", "hostile"], ATTACK),
}
# Taken for the name of a new attack, any of these could teach the opposite of what was meant.
_UNCLEAR = re.compile(
    r"yes|no|y|n|ok(ay)?|fine|good|bad|safe|unknown|unsure|maybe|tbd|todo|n_?a|none|null|skip"
    r"|ignored?|expected|allowed|authori[sz]ed|noise|positive|negative|suspicious|(not?|non)_.*"
    r"|(.*_)?(benign|false|normal|harmless|fp)(_.*)?"
)
_CLASS_NAME = re.compile(r"[a-z][a-z0-9_]{1,39}")
_EPHEMERAL_PORTS = 32_768


class Mark(NamedTuple):
    verdict: str  # benign, attack or a class, which may be new
    row: TypedRow


def read_feedback(path: StrPath, classes: Sequence[str]) -> dict[str, Mark]:
    """Marks by incident id. A row with no verdict is one that the analyst has not come to yet."""
    marks: dict[str, Mark] = {}
    for row in read_typed(path, ("incident", "verdict"), ignore_others=True):
        if not (verdict := row.parse("verdict", lambda text: _verdict(text, classes))):
            continue
        if not (incident := row["incident"].lower()):
            raise row.error("a verdict with no incident")
        earlier = marks.setdefault(incident, Mark(verdict, row))
        if earlier.verdict != verdict:
            raise row.error(f"line {earlier.row.line} marks {incident!r} as {earlier.verdict}")
    if not marks:
        raise QwardenError(f"{path}: no incident has a verdict")
    return marks


def _verdict(text: str, classes: Sequence[str]) -> str:
    def spelt(name: str) -> str:
        return "_".join(name.lower().replace("-", " ").split())

    name, known = spelt(text), _MEANINGS | {spelt(name): name for name in classes}
    if name in known:
        return known[name]
    if _UNCLEAR.fullmatch(name) or not _CLASS_NAME.fullmatch(name):
        raise ValueError(f"{text!r} is unclear; write benign, attack or the name of a class")
    slips = get_close_matches(name, (BENIGN, ATTACK), 1, 0.65) or get_close_matches(
        name, known, 1, 0.85
    )
    if slips:
        raise ValueError(f"{text!r} would be a new class of attack; did you mean {slips[0]}?")
    return name


def most_instructive(incidents: Iterable[Incident]) -> list[Incident]:
    """In the order to mark them in: doubtful incidents that stand for many like them come first.

    One mark speaks for its look-alikes, so each sort has its turn before any has a second.
    """
    sorts = defaultdict(list)
    for incident in sorted(incidents, key=lambda one: (-_doubt(one), one.id)):
        sorts[_sort_of(incident)].append(incident)
    queue = [
        (turn, -sum(map(_doubt, alike)), incident.id, incident)
        for alike in sorts.values()
        for turn, incident in enumerate(alike)
    ]
    return [incident for *_, incident in sorted(queue, key=lambda place: place[:3])]


def _doubt(incident: Incident) -> float:
    """1 at the threshold, and 0 for certainty. What has no name is never certain."""
    return max(2 * (1 - incident.score), 0.5 * (incident.kind == "unknown"))


def _sort_of(incident: Incident) -> tuple[object, ...]:
    flow = next(iter(incident.samples), {})
    port = flow.get("dst_port") if incident.ports == 1 else None
    return incident.kind, flow.get("protocol"), port and min(port, _EPHEMERAL_PORTS)
