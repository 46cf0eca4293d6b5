"""The allow-list: traffic that the user has declared harmless, whatever a detector says."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from qwarden.files import Input, StrPath
from qwarden.incidents.case import Case
from qwarden.tables.rules import Columns, Rule, conditions
from qwarden.tables.typed import TypedRow, read_typed, typed_content

_COLUMNS = ("host", "cidr", "peer", "protocol", "port", "kind")


@dataclass(frozen=True)
class Hidden:
    """What one rule kept from the user."""

    line: int
    rule: str
    incidents: int
    flows: int
    kinds: list[str]


class AllowList:
    """Each row names any of a host or network, its peer, a protocol, a port and a kind."""

    def __init__(self, path: StrPath | None, kinds: tuple[str, ...]) -> None:
        self._name, self._rows = str(path), [] if path is None else _read(path)
        self._rules = [_rule(row, kinds) for row in self._rows]
        self._flows: dict[int, Counter[str]] = {}
        self._incidents: Counter[int] = Counter()

    def covering(self, flows: pl.DataFrame) -> pl.Series:
        """For each flow, the numbers of the rules that match it but for the kind, as text.

        Flows under different rules never share a case, so no rule can hide what it does not match.
        """
        numbers, columns = np.full(len(flows), "", object), Columns(flows, self._name)
        if not self._rules:
            return pl.repeat("", len(flows), eager=True).alias("rules")
        for number, rule in enumerate(self._rules):
            numbers[rule.matches(columns)] += f" {number}"
        return pl.Series("rules", numbers.tolist(), pl.String)

    def rule_for(self, case: Case) -> int | None:
        suits = (n for n in case.key.rules if self._rules[n].label in (None, case.kind))
        return next(suits, None)

    def hides(self, case: Case) -> bool:
        """Whether a rule hides a case that has ended. If so, it is counted."""
        if (number := self.rule_for(case)) is None:
            return False
        self._incidents[number] += 1
        self._flows.setdefault(number, Counter())[case.kind] += case.flows
        return True

    def absorb(self, other: "AllowList") -> None:
        """Add what a copy of this list has hidden."""
        self._incidents += other._incidents
        for number, flows in other._flows.items():
            self._flows.setdefault(number, Counter()).update(flows)

    def hidden(self) -> list[Hidden]:
        return [
            Hidden(row.line, _text(row), self._incidents[number], flows.total(), sorted(flows))
            for number, row in enumerate(self._rows)
            if (flows := self._flows.get(number))
        ]


def _read(path: StrPath) -> list[TypedRow]:
    """A table under a header, or just a list of addresses."""
    content = typed_content(Input(path))
    lines = content.decode("utf-8-sig", "replace").splitlines()
    entries = [(number, line.partition("#")[0].strip()) for number, line in enumerate(lines, 1)]
    if all(re.fullmatch(r"([\da-fA-F]*[.:][\da-fA-F.:/]*)?", entry) for _, entry in entries):
        return [TypedRow(str(path), number, {"host": entry}) for number, entry in entries if entry]
    return read_typed(path, optional=_COLUMNS, content=content)


def _rule(row: TypedRow, kinds: tuple[str, ...]) -> Rule:
    kind = re.sub(r"[\s-]+", "_", row["kind"].lower())
    if kind and kind not in kinds:
        raise row.error(f"the model has no kind {row['kind']!r}; it has {', '.join(kinds)}")
    if not _text(row):
        raise row.error("a rule with no condition would hide everything")
    if row["host"] and row["cidr"]:
        raise row.error("give a host or a cidr, not both; the other end is the peer")
    as_host = TypedRow(row.file, row.line, row.cells | {"host": row["host"] or row["cidr"]})
    return Rule(row.line, kind or None, **conditions(as_host))


def _text(row: TypedRow) -> str:
    return " ".join(f"{name}={row[name]}" for name in _COLUMNS if row[name])
