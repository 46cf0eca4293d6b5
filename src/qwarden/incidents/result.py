"""What a scan found."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from qwarden.incidents.allow import Hidden
from qwarden.incidents.incident import Incident


@dataclass(frozen=True)
class Scan:
    """Every packet is in a flow, or in `skipped` under its reason."""

    inputs: list[str]
    packets: int
    flows: int  # or rows of a table
    skipped: Counter[str]
    verdicts: dict[str, int]  # flows by verdict
    incidents: list[Incident]  # the most pressing first
    hidden: list[Hidden] = field(default_factory=list)  # by the allow-list
    warnings: list[str] = field(default_factory=list)
    # Each of these three because a table of capped size was full.
    flows_closed_early: int = 0
    hosts_forgotten_early: int = 0
    incidents_closed_early: int = 0
    late_rows: int = 0  # of a log: too far out of order to be sorted

    @property
    def flagged(self) -> int:
        return self.flows - self.verdicts.get("benign", 0)

    def to_json(self) -> dict[str, Any]:
        incidents = [incident.to_json() for incident in self.incidents]
        return vars(self) | {"incidents": incidents, "hidden": list(map(asdict, self.hidden))}
