"""Sessions cut into images. An image is stored as its packets' rows, without its blank ones."""

from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qwarden.images.layout import RECORD, SIDE, Bytes
from qwarden.images.masking import masked_rows

Integers = NDArray[np.integer]


class Images(NamedTuple):
    """The images of some sessions, in order."""

    rows: Bytes  # [packets, SIDE]
    heights: Integers  # [images]: how many of the rows each takes
    sessions: Integers  # [images]: which session each shows
    is_last: NDArray[np.bool_]  # [images]: it ends its session, or its one-way flow

    @classmethod
    def of(cls, headers: Collection[bytes], *, masked: bool = True, one_way: bool = False) -> Self:
        """From a `headers` column. With `one_way`, each direction gets images of its own.

        >>> Images.of([bytes(RECORD), bytes(60 * RECORD)]).heights.tolist()
        [1, 54, 6]
        """
        records = as_records(b"".join(headers))
        packets = np.fromiter(map(len, headers), np.int64, len(headers)) // RECORD
        owners = np.arange(len(packets))
        if one_way:
            flows = 2 * owners.repeat(packets) + records[:, SIDE]
            records = records[np.argsort(flows, kind="stable")]
            packets, owners = np.bincount(flows, minlength=2 * len(owners)), owners.repeat(2)

        counts = -(-packets // SIDE)
        remaining = packets.repeat(counts) - SIDE * places(counts)
        rows = masked_rows(records) if masked else records[:, :SIDE]
        return cls(rows, np.minimum(remaining, SIDE), owners.repeat(counts), remaining <= SIDE)

    def dense(self) -> Bytes:
        """[images, SIDE, SIDE], with zeros below the last packet."""
        pixels = np.zeros((len(self.heights), SIDE, SIDE), np.uint8)
        pixels[np.arange(SIDE) < self.heights[:, None]] = self.rows
        return pixels


def as_records(headers: bytes) -> Bytes:
    """[packets, RECORD]"""
    return np.frombuffer(headers, np.uint8).reshape(-1, RECORD)


def places(counts: Integers) -> Integers:
    """Each item's place in its group, for groups of these sizes.

    >>> places(np.array([2, 0, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    starts: Integers = (np.cumsum(counts) - counts).repeat(counts)
    return np.arange(len(starts)) - starts
