"""IP addresses as text, and as the two 64-bit halves that kernels use."""

import socket

import numpy as np
import polars as pl

from qwarden.capture.packets import IPV4_HIGH
from qwarden.errors import QwardenError
from qwarden.jit import kernel, signed

_IPV4_PREFIX = b"\xff" * 8 + bytes(4)
_IPV4_LINE_BYTES = 16


def to_text(high: np.ndarray, low: np.ndarray) -> pl.Series:
    """Dotted IPv4, or IPv6 in its shortest form."""
    letters = np.empty(len(low) * _IPV4_LINE_BYTES, np.uint8)
    text = split_lines(letters[: _write_dotted(np.require(low, requirements=["C", "W"]), letters)])
    if not len(ipv6 := np.flatnonzero(high != IPV4_HIGH)):
        return text
    packed = np.column_stack([high[ipv6], low[ipv6]]).astype(">u8").view("V16").ravel().tolist()
    spelt = {address: socket.inet_ntop(socket.AF_INET6, address) for address in set(packed)}
    return text.scatter(ipv6, pl.Series([spelt[address] for address in packed]))


def from_text(addresses: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The upper and the lower halves."""
    distinct = addresses.unique()
    halves = np.frombuffer(b"".join(map(pack, distinct.to_list())), ">u8").astype(np.uint64)
    place = addresses.replace_strict(distinct, np.arange(len(distinct)), return_dtype=pl.Int64)
    return halves[0::2][place.to_numpy()], halves[1::2][place.to_numpy()]


def pack(address: str) -> bytes:
    """Both halves, as 16 bytes that sort as the addresses do."""
    try:
        if ":" in address:
            return socket.inet_pton(socket.AF_INET6, address)
        return _IPV4_PREFIX + socket.inet_pton(socket.AF_INET, address)
    except (OSError, TypeError, ValueError):
        raise QwardenError(f"{address!r} is not an IP address") from None


def split_lines(letters: np.ndarray) -> pl.Series:
    """Lines of ASCII as a column: the quickest way from a kernel's bytes to Polars' strings."""
    text = pl.Series([str(letters.data, "ascii")])
    return text.str.split("\n").explode()[:-1]


@kernel
def _write_dotted(addresses: np.ndarray, letters: np.ndarray) -> int:
    at = 0
    for row in range(len(addresses)):
        for shift in range(24, -8, -8):
            octet = signed(addresses[row]) >> shift & 255
            letters[at] = ord("0") + octet // 100
            at += octet >= 100  # a leading zero is written over
            letters[at] = ord("0") + octet // 10 % 10
            at += octet >= 10
            letters[at] = ord("0") + octet % 10
            letters[at + 1] = ord(".") if shift else ord("\n")
            at += 2
    return at
