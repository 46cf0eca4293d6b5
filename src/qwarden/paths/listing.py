"""A network's hidden paths and their fix, as `qwarden paths list` gives them."""

from dataclasses import dataclass
from typing import Any

from qwarden.paths.actions import Action
from qwarden.paths.network import Network
from qwarden.paths.remedies import Remedy
from qwarden.paths.sequences import HiddenPath, describe_step


@dataclass(frozen=True)
class Listing:
    network: Network
    paths: list[HiddenPath]
    cut: str | None  # why there may be more paths than these
    fix: list[Remedy] | None  # covers the unlisted paths too; None if the search for it gave up

    @property
    def headline(self) -> str:
        count = len(self.paths)
        if count == 0 and self.fix == []:
            return "No hidden path reaches a protected asset."
        found = "1 hidden path" if count == 1 else f"{count:,} hidden paths"
        return f"{found}, and there may be more: {self.cut}." if self.cut else f"{found}."

    @property
    def fix_headline(self) -> str:
        if self.fix is None:
            return "The search for the smallest fix gave up: the paths are too varied."
        return "The smallest fix that exposes or cuts them all:"

    def to_json(self) -> dict[str, Any]:
        return {
            "network": self.network.name,
            "devices": len(self.network.devices),
            "paths": [
                {"asset": path.asset._asdict(), "steps": [_step(step) for step in path.steps]}
                for path in self.paths
            ],
            "cut": self.cut,
            "fix": self.fix and [{"kind": one.kind, "text": str(one)} for one in self.fix],
        }


def sensors_see(step: list[Action]) -> list[str]:
    return [str(action.event) for action in step if action.event]


def _step(step: list[Action]) -> dict[str, Any]:
    actions = [_action(action) for action in step]
    return {"text": describe_step(step), "seen": sensors_see(step), "actions": actions}


def _action(action: Action) -> dict[str, Any]:
    told: dict[str, Any] = {"verb": action.verb.value, "text": str(action)}
    if (connection := action.connection) is None:
        return told
    seen_on = [list(link) for link in connection.seen_on]
    return told | {"source": connection.source, **connection.target._asdict(), "seen_on": seen_on}
