"""A data set or log, described: its columns, their spellings, its labels, and what leaks."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import polars as pl

from qwarden.flows.schema import EXTRACTOR
from qwarden.tables.dataset import BENIGN
from qwarden.tables.names import key, plain, snake_case

IDENTITY = "says who or when, not what"
ROW_NUMBER = "a row number"
SECOND_LABEL = "another form of the label"

_EVIDENT_LABELS: Mapping[str, str | None] = {
    r"(benign|normal|legit|legitimate|clean|harmless)(traffic)?|none|good|0|false|no": BENIGN,
    r"|unknown|unlabell?ed|nolabel|needmanuallabel|nan?|null": None,
}
_COMMON_SPELLINGS = {
    "src_ip": "srcip sourceip srcaddr sourceaddress saddr ipsrc",
    "dst_ip": "dstip destip destinationip dstaddr destinationaddress daddr ipdst",
    "src_port": "srcport sourceport sport",
    "dst_port": "dstport destport destinationport dport dsport",
    "start": "timestamp starttime stime ts time datetime",
    "end": "endtime ltime lasttime",
}
COMMON_SPELLINGS = {one: name for name, all_ in _COMMON_SPELLINGS.items() for one in all_.split()}


class Kind(Enum):
    NUMBER = auto()
    TEXT = auto()
    PORT = auto()
    PROTOCOL = auto()
    TIME = auto()
    ADDRESS = auto()


KINDS = {
    "src_port": Kind.PORT,
    "dst_port": Kind.PORT,
    "protocol": Kind.PROTOCOL,
    "start": Kind.TIME,
    "end": Kind.TIME,
}


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


@dataclass(frozen=True, eq=False)
class Schema:
    """Names are canonical. A column that the schema does not name is not read."""

    name: str  # for --format
    title: str
    extractor: str  # a model scores only rows from the extractor that it was trained on

    # Recognition
    signature: tuple[str, ...] = ()  # columns that every copy has
    spelt_with: tuple[str, ...] = ()  # and those that it must spell this way
    marks: Mapping[str, str] = field(default_factory=dict)  # column: pattern; one must be found
    layouts: tuple[tuple[str, ...], ...] = ()  # the columns of files that have no header
    shapes: Mapping[str, str] = field(default_factory=dict)  # what such a file's cells must match
    spellings: Mapping[str, str] = field(default_factory=dict)  # as written: canonical
    normalise: Callable[[str], str] = key  # makes two spellings of a column equal
    copies: tuple[tuple[str, str], ...] = ()  # from a file's name to that of one with all its rows

    # Columns
    numbers: tuple[str, ...] = ()
    further_numbers: str | None = None  # a pattern for their names
    categories: tuple[str, ...] = ()
    identity: tuple[str, ...] = ()  # read for verdicts and splits; text, unless KINDS says
    label: tuple[str, ...] = ("label",)  # the first that the file has
    leaks: Mapping[str, str] = field(default_factory=dict)  # among the above: why it is no feature
    unread: Mapping[str, str] = field(default_factory=dict)  # column: why
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # exceptions
    precision: type[pl.DataType] = pl.Float32
    day_first: bool | None = None
    epoch: bool = False  # times are seconds since 1970
    furniture: str | None = None  # a pattern for lines that are not rows
    convert: Callable[[pl.DataFrame], pl.DataFrame] | None = None

    # Logs
    required: tuple[str, ...] = ()
    keep: pl.Expr | None = None  # which records are of use
    nested: bool = False  # in JSON, a dot in a spelling leads into an object
    counts_ethernet: bool = False  # bytes include the link's header
    one_way: bool = False  # each direction of a flow has its own row

    # Labels: the first pattern that matches in full wins
    labels: Mapping[str, str | None] = field(default_factory=dict)  # over key(); None: unlabelled
    families: Mapping[str, str] = field(default_factory=dict)  # over canonical labels

    @property
    def is_log(self) -> bool:
        """Whether its rows become the flow table."""
        return self.extractor == EXTRACTOR

    def spelling(self, name: str) -> str:
        """How the format itself spells a canonical name."""
        return next((spelt for spelt, meant in self.spellings.items() if meant == name), name)

    def canonical(self, written: str) -> str:
        return self._names.get(self.normalise(written)) or snake_case(written)

    def kind(self, name: str) -> Kind | None:
        """None for a column that is not read."""
        is_further = self.further_numbers and re.fullmatch(self.further_numbers, name)
        return self._kinds.get(name, Kind.NUMBER if is_further else None)

    def is_feature(self, name: str) -> bool:
        return self.kind(name) is not None and name not in self.identity and name not in self.leaks

    def label_of(self, written: str, benign: str | None = None) -> str | None:
        """`benign`, if the user names it, takes the place of the evident spellings."""
        if benign is not None and plain(written).rstrip(".") == plain(benign).rstrip("."):
            return BENIGN
        for pattern, label in (*self.labels.items(), *_EVIDENT_LABELS.items()):
            if (label != BENIGN or benign is None) and re.fullmatch(pattern, key(plain(written))):
                return label
        return plain(written).rstrip(".")

    def family_of(self, label: str) -> str:
        matching = (name for pattern, name in self.families.items() if re.fullmatch(pattern, label))
        return next(matching, label)

    def layout_of(self, row: Sequence[str]) -> tuple[str, ...] | None:
        """The columns of a file with no header, if this row could be its first."""
        for layout in self.layouts:
            cells = dict(zip(layout, row, strict=False))
            shapes = [(shape, cells[name]) for name, shape in self.shapes.items() if name in cells]
            fits = all(re.fullmatch(shape, cell, re.IGNORECASE) for shape, cell in shapes)
            if fits and len(layout) <= len(row) and not any(row[len(layout) :]):
                return layout
        return None

    def is_marked(self, names: Sequence[str], sample: Sequence[Sequence[str]]) -> bool:
        return not self.marks or any(
            re.search(self.marks[name], cell, re.IGNORECASE)
            for place, name in enumerate(names)
            if name in self.marks
            for cell in {row[place] for row in sample} or {""}
        )

    @cached_property
    def _kinds(self) -> dict[str, Kind]:
        kinds = dict.fromkeys((*self.categories, *self.identity), Kind.TEXT)
        kinds |= dict.fromkeys(self.numbers, Kind.NUMBER)
        return {name: KINDS.get(name, kind) for name, kind in kinds.items()} | dict(self.kinds)

    @cached_property
    def _names(self) -> dict[str, str]:
        own = {name: name for name in (*self._kinds, *self.label, *self.unread)}
        spellings = {**COMMON_SPELLINGS, **own, **self.spellings}
        return {self.normalise(written): name for written, name in spellings.items()}
