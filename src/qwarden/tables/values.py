"""From cells as people and programs write them to typed columns. Nothing is retyped in silence."""

import logging
import re
import socket
from contextlib import suppress
from functools import lru_cache
from typing import Any

import polars as pl

from qwarden.errors import QwardenError
from qwarden.tables.names import key, plain, recode

log = logging.getLogger(__name__)

MISSING = (
    "",
    "-",
    "--",
    "---",
    "?",
    "na",
    "n/a",
    "nan",
    "null",
    "none",
    "(empty)",
    "#n/a",
    "#div/0!",
)
OTHER_PROTOCOL = 255  # reserved by IANA: stands for a name that has no number here
PROTOCOLS = {
    "hopopt": 0, "ip": 0, "icmp": 1, "igmp": 2, "ggp": 3, "ipip": 4, "ipencap": 4, "tcp": 6,
    "egp": 8, "igp": 9, "udp": 17, "udt": 17, "rtp": 17, "rtcp": 17, "dccp": 33, "ipv6": 41,
    "ipv6route": 43, "ipv6frag": 44, "rsvp": 46, "gre": 47, "esp": 50, "ah": 51, "icmp6": 58,
    "icmpv6": 58, "ipv6icmp": 58, "ipv6no": 59, "ipv6nonxt": 59, "eigrp": 88, "ospf": 89,
    "pim": 103, "vrrp": 112, "l2tp": 115, "sctp": 132, "udplite": 136,
    "ipv4": 4, "ipv6opts": 60, "ospfigp": 89, "ipcomp": 108,
    "unknowntransport": OTHER_PROTOCOL,
}  # fmt: skip

_OCTET = r"(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = rf"^{_OCTET}(\.{_OCTET}){{3}}$"
_WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}
_OTHER_MARK = {".": ",", ",": "."}
_SPACES = "[ '’]"  # noqa: RUF001  (between groups of digits)


class BadValueError(QwardenError):
    """A cell that could not be read. Whoever knows the file adds its name and the line."""

    def __init__(self, cells: pl.Series, row: int, cause: str) -> None:
        self.row, self.cause = row, cause
        shown = "a blank" if cells[row] is None else repr(str(cells[row])[:60])
        super().__init__(f"{shown} in column {cells.name!r} {cause}")


def refuse(cells: pl.Series, bad: pl.Series, cause: str) -> None:
    """Raise for the first of the cells that is bad, if any is."""
    if bad.any():
        raise BadValueError(cells, bad.arg_true()[0], cause)


def decimal_mark(cells: pl.Series) -> str | None:
    """The mark that some cell proves to be decimal. "1,234" proves nothing.

    >>> [decimal_mark(pl.Series(c)) for c in (["1.234", "0,5"], ["1,234", "7"], ["1,234,567"])]
    [',', None, '.']
    """
    text = cells.str.normalize("NFKC").str.replace_all(_SPACES, "").str.strip_chars("+-%")
    proofs = {}
    for mark, other in _OTHER_MARK.items():
        point, grouped = re.escape(mark), _grouped(other)
        decimal = text.str.contains(rf"^(\d*|{grouped}){point}\d+([eE][+-]?\d+)?$")
        could_be_grouped = text.str.contains(f"^{_grouped(mark)}$")
        # Four groups could be an address, so only three prove the other mark to be for thousands.
        millions = text.str.contains(rf"^[1-9]\d{{0,2}}({re.escape(other)}\d{{3}}){{2}}$")
        proofs[mark] = (decimal & ~could_be_grouped | millions).sum()
    return max(proofs, key=lambda mark: proofs[mark]) if any(proofs.values()) else None


def _grouped(mark: str) -> str:
    return rf"[1-9]\d{{0,2}}({re.escape(mark)}\d{{3}})+"


def read_numbers(cells: pl.Series, mark: str | None) -> tuple[pl.Series, pl.Series]:
    """The cells as Float64, and which of them are neither a number nor missing."""
    text = cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase().replace(_WORDS)
    blank = text.is_null() | text.is_in(MISSING)
    text = text.str.strip_prefix("'").str.replace("\u2212", "-", literal=True)
    text = text.str.replace_all(rf"(\d){_SPACES}(\d{{3}})", "${1}${2}")
    text = text.str.replace_all(rf"(\d){_SPACES}(\d{{3}})", "${1}${2}")  # matches cannot overlap
    if mark is None:
        valid = ~text.str.contains("[.,]")
    else:
        other = _OTHER_MARK[mark]
        grouped = text.str.contains(rf"^[+-]?{_grouped(other)}({re.escape(mark)}\d*)?$")
        valid = grouped | ~text.str.contains(other, literal=True)
        text = text.str.replace_all(other, "", literal=True).str.replace(mark, ".", literal=True)
    percent = text.str.ends_with("%")
    values = text.str.strip_chars_end(" %").cast(pl.Float64, strict=False)
    values = values.zip_with(~percent, values / 100)
    return values, ~blank & ~(valid & values.is_not_null())


def numbers(cells: pl.Series, dtype: Any, mark: str | None) -> pl.Series:
    """`mark` is the file's decimal mark, if that is known."""
    if cells.dtype == dtype:
        return cells
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(dtype)
    cells = cells if cells.dtype == pl.String else text(cells)
    if mark == "." or not cells.str.contains(".", literal=True).any():
        with suppress(pl.exceptions.InvalidOperationError):
            return (cells.str.replace(",", ".", literal=True) if mark == "," else cells).cast(dtype)
    # A spreadsheet leaves a column as it was if one cell, such as "Infinity", made it text.
    mark = decimal_mark(cells.drop_nulls()) or mark
    values, bad = read_numbers(cells, mark)
    if mark is None:
        either = "could be a decimal or have a thousands separator; save it without such separators"
        refuse(cells, bad & cells.str.contains(r"^\s*[+-]?\d+[.,]\d{3}\s*$"), either)
    refuse(cells, bad, "is not a number")
    return values.cast(dtype).alias(cells.name)


def text(cells: pl.Series) -> pl.Series:
    """Stripped text, a blank being null."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise BadValueError(cells, 0, "is neither a number nor text")
    stripped = cells.cast(pl.String).str.strip_chars()
    return stripped.replace("", None) if (stripped == "").any() else stripped


def addresses(cells: pl.Series) -> pl.Series:
    """IP addresses, each in the one spelling that captures give."""
    cells = cells if cells.dtype == pl.String else text(cells)
    others = cells.filter(~cells.str.contains(_IPV4)).unique()
    if others.is_empty():
        return cells
    spelt = cells.replace(others, pl.Series(map(_address, others), dtype=pl.String))
    refuse(cells, spelt.is_null() & cells.is_not_null(), "is not an IP address")
    return spelt


def _address(cell: str) -> str | None:
    family = socket.AF_INET6 if ":" in cell else socket.AF_INET
    try:
        return socket.inet_ntop(family, socket.inet_pton(family, cell.strip()))
    except (OSError, ValueError):
        return None


def ports(cells: pl.Series) -> pl.Series:
    with suppress(pl.exceptions.InvalidOperationError):
        return cells.cast(pl.UInt16)
    cells = text(cells)
    values = recode(cells, port_number, pl.Int64)
    refuse(cells, ~values.is_between(0, 65535), "is not a port number")
    return values.cast(pl.UInt16)


def port_number(cell: str) -> int | None:
    """None if blank, and -1 if unreadable. Argus writes ICMP's in hex, and nfdump as type.code.

    >>> [port_number(cell) for cell in ("443.0", "8,080", "0x0303", "3.3", "-", "web")]
    [443, 8080, 771, 771, None, -1]
    """
    cell = plain(cell)
    if cell in MISSING or cell == "-1":
        return None
    if icmp := re.fullmatch(r"(\d{1,3})\.(\d{1,2})", cell):
        return int(icmp[1]) * 256 + int(icmp[2])
    if re.fullmatch(r"0x[\da-f]{1,8}", cell):
        return int(cell, 16) & 0xFFFF
    if re.fullmatch(r"\d(\.\d+)?e\+0?\d", cell):
        return round(float(cell))
    digits = re.fullmatch(r"(\d{1,2})\W?(\d{3})|(\d{1,9})", cell)
    return int("".join(filter(None, digits.groups()))) if digits else -1


def protocols(cells: pl.Series) -> pl.Series:
    """IANA numbers, from numbers or names."""
    with suppress(pl.exceptions.InvalidOperationError):
        return cells.cast(pl.UInt8)
    return recode(text(cells), _protocol_or_other, pl.UInt8)


@lru_cache(maxsize=1024)  # so that each name is reported once
def _protocol_or_other(cell: str) -> int:
    if (number := protocol_number(cell)) is None:
        log.warning(f"protocol {cell[:60]!r} is not known, and is read as {OTHER_PROTOCOL}")
    return OTHER_PROTOCOL if number is None else number


def protocol_number(cell: str) -> int | None:
    """
    >>> protocol_number("TCP"), protocol_number("17.0"), protocol_number("pigeon")
    (6, 17, None)
    """
    cell = plain(cell)
    if cell.isdecimal() and len(cell) <= 3 and int(cell) < 256:
        return int(cell)
    return PROTOCOLS.get(key(cell))
