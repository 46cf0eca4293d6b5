"""What the names in DNS queries look like: a tunnel's are long, and close to random."""

import math

import numpy as np
import polars as pl

from qwarden.capture.packets import big_endian
from qwarden.jit import Record, inlined, kernel, signed

PORT = 53
# Entropy is taken over a prefix that survives a 128-byte snap length, so that it means the same
# in every capture.
ENTROPY_LETTERS = 48
NAME_LETTERS = 48

_HEADER_BYTES, _TYPE_AND_CLASS_BYTES, _EDNS_BYTES = 12, 4, 11
_LONGEST_LABEL, _LONGEST_NAME = 63, 253
_N_LOG_N = np.array([n * math.log2(max(n, 1)) for n in range(ENTROPY_LETTERS + 1)])

LOOKUPS = np.dtype(
    [
        ("queries", "u4"),
        ("length_total", "f4"),
        ("length_max", "u4"),
        ("entropy_total", "f4"),
        ("name", "u1", (NAME_LETTERS,)),  # the end of the longest name, where its domain is
    ]
)


def new_scratch() -> np.ndarray:
    """Room for one name, and for a count of each letter."""
    return np.zeros((2, 256), np.uint8)


def name_entropy(names: pl.Series) -> pl.Series:
    """Bits a letter in each name of a log, measured as it is on packets."""
    prefixes = names.fill_null("").str.head(ENTROPY_LETTERS).cast(pl.Binary)
    letters = np.array(prefixes.to_list(), f"S{ENTROPY_LETTERS}").view(np.uint8)
    entropies = np.empty(len(names), np.float32)
    _entropies(letters.reshape(-1, ENTROPY_LETTERS), new_scratch()[1], entropies)
    return pl.Series(names.name, entropies)


@kernel
def _entropies(names: np.ndarray, counts: np.ndarray, entropies: np.ndarray) -> None:
    for row in range(len(names)):
        length = 0
        while length < ENTROPY_LETTERS and names[row, length]:
            length += 1
        entropies[row] = _entropy(names[row], length, counts)


@inlined
def _entropy(letters: np.ndarray, length: int, counts: np.ndarray) -> float:
    """Letter case is ignored: resolvers randomise it, and logs fold it."""
    length, total = min(length, ENTROPY_LETTERS), 0.0
    for at in range(length):
        counts[letters[at] | 0x20] += 1
    for at in range(length):
        total += _N_LOG_N[counts[letters[at] | 0x20]]
        counts[letters[at] | 0x20] = 0
    return float(_N_LOG_N[length] - total) / length if length else 0.0


@inlined
def note_query(data: np.ndarray, packet: Record, lookups: Record, scratch: np.ndarray) -> None:
    """Add a UDP packet's question to its flow's look-ups, if the packet is a DNS query."""
    at, end = signed(packet.transport_at) + 8, signed(packet.end_at)
    if at + _HEADER_BYTES >= end or data[at + 2] & 0xF8 or big_endian(data, at + 4, 2) != 1:
        return
    letters = scratch[0]
    visible, is_whole = _read_name(data, at + _HEADER_BYTES, end, letters)
    if visible < 0:
        return
    length = visible
    if not is_whole:  # the snap length cut it, but the datagram's size tells
        trailer = _TYPE_AND_CLASS_BYTES + (_EDNS_BYTES if data[at + 11] else 0)
        implied = signed(packet.payload_bytes) - _HEADER_BYTES - trailer - 2
        length = min(max(implied, visible), _LONGEST_NAME)
    lookups.queries += 1
    lookups.length_total += length
    lookups.entropy_total += _entropy(letters, visible, scratch[1])
    if length > lookups.length_max:
        lookups.length_max = length
        skipped = max(visible - NAME_LETTERS, 0)
        for place in range(NAME_LETTERS):
            letter = letters[skipped + place]
            printable = letter if 0x20 <= letter < 0x7F else np.uint8(ord("?"))
            lookups.name[place] = printable if skipped + place < visible else np.uint8(0)


@inlined
def _read_name(data: np.ndarray, at: int, end: int, letters: np.ndarray) -> tuple[int, bool]:
    """Copy a name with dots between its labels. Gives its length, or -1, and whether it ended."""
    length, label_at = 0, at
    for place in range(at, min(end, at + _LONGEST_NAME + 2)):
        letter = big_endian(data, place, 1)
        if place == label_at:
            if letter == 0 or letter > _LONGEST_LABEL:
                return (length if letter == 0 else -1), True
            label_at, letter = place + 1 + letter, ord(".")
        if place > at:
            letters[length] = letter
            length += 1
    return length, False
