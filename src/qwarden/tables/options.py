"""What the user can say about how inputs are to be read."""

from dataclasses import dataclass, field

from qwarden.files import StrPath
from qwarden.flows.settings import FlowSettings


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None  # overrides what the content tells
    label: str | None = None  # the column that holds the class
    benign: str | None = None  # the label of harmless rows
    labels: StrPath | None = None  # a file of label rules
    merge: bool = False  # the inputs are parts of one capture or log
    flows: FlowSettings = field(default_factory=FlowSettings)
    headers: bool = False  # a capture's flows come with their packets' headers, for images
