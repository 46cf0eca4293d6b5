"""IP addresses as text, and as the two 64-bit halves that kernels use."""

import socket

import numpy as np
import polars as pl

from qwarden.capture.packets import IPV4_HIGH
from qwarden.errors import QwardenError
from qwarden.jit import kernel

_IPV4_PREFIX = b"\xff" * 8 + bytes(4)
_IPV4_TEXT_BYTES = 15


def to_text(high: np.ndarray, low: np.ndarray) -> pl.Series:
    """Dotted IPv4, or IPv6 in its shortest form."""
    letters = np.zeros((len(low), _IPV4_TEXT_BYTES), np.uint8)
    _write_dotted(np.ascontiguousarray(low), letters)
    text = padded_text(letters)
    if not len(ipv6 := np.flatnonzero(high != IPV4_HIGH)):
        return text
    packed = as_binary(np.column_stack([high[ipv6], low[ipv6]]).astype(">u8").view(np.uint8))
    distinct = packed.unique()
    spelt = [socket.inet_ntop(socket.AF_INET6, address) for address in distinct.to_list()]
    return text.scatter(ipv6, packed.replace_strict(distinct, spelt, return_dtype=pl.String))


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


def as_binary(rows: np.ndarray) -> pl.Series:
    """Each row of a matrix of bytes as one value."""
    flat = pl.Series(rows.reshape(-1)).reshape((len(rows), rows.shape[1]))
    return flat.cast(pl.List(pl.UInt8)).cast(pl.Binary)


def padded_text(letters: np.ndarray) -> pl.Series:
    """Each row of a matrix of ASCII as a string, less its padding of zeros."""
    return as_binary(letters).cast(pl.String).str.strip_chars("\0")


@kernel
def _write_dotted(addresses: np.ndarray, letters: np.ndarray) -> None:
    for row in range(len(addresses)):
        at = 0
        for shift in (24, 16, 8, 0):
            octet = np.int64(addresses[row]) >> shift & 255
            for unit in (100, 10, 1):
                letters[row, at] = ord("0") + octet // unit % 10
                at += octet >= unit or unit == 1  # a leading zero is written over
            if shift:
                letters[row, at] = ord(".")
                at += 1
