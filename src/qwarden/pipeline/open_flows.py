"""A capture as a scan sees it, to train on.

A scan judges flows while they are open. To a model that has met only finished ones, a connection
that is two seconds old is like nothing it knows, and so a false alarm.
"""

from collections.abc import Iterator

from qwarden.flows.stream import CaptureFlows, Shown


class AtCheckpoints(CaptureFlows):
    """Gives open flows even to a reader that asks for the finished ones."""

    def shown(self, *, checkpoints: bool) -> Iterator[Shown]:
        return super().shown(checkpoints=True)
