"""Blanking the bytes that tell where a capture was made, and so give its label away."""

import numpy as np

from qwarden.capture.packets import ICMP, ICMPV6, SCTP, TCP, UDP
from qwarden.images.layout import (
    DESTINATION,
    ETHERTYPE,
    FRAGMENT,
    LENGTH,
    PROTOCOL,
    SIDE,
    SOURCE,
    TCP_FLAGS,
    TRANSPORT,
    VERSION,
    Bytes,
)
from qwarden.jit import kernel

_HIGHEST_SERVICE_PORT = 1023


def _kept_bytes() -> Bytes:
    """[protocol, byte]: what describes the packet, as opposed to its sender or its path."""
    kept = np.zeros((256, SIDE), np.uint8)
    kept[:, [ETHERTYPE, ETHERTYPE + 1, VERSION, LENGTH, LENGTH + 1, PROTOCOL]] = 0xFF
    kept[:, FRAGMENT : FRAGMENT + 2] = 0xFF
    kept[[TCP, UDP, SCTP], TRANSPORT : TRANSPORT + 4] = 0xFF  # ports
    kept[TCP, TCP_FLAGS - 1 : TCP_FLAGS + 1] = 0xFF  # header length and flags
    kept[UDP, TRANSPORT + 4 : TRANSPORT + 6] = 0xFF  # length
    kept[[ICMP, ICMPV6], TRANSPORT : TRANSPORT + 2] = 0xFF  # type and code
    return kept


_KEPT = _kept_bytes()


def masked_rows(records: Bytes) -> Bytes:
    """The rows of these records, with 255 for the answering side's address and 0 for the other."""
    rows = np.empty((len(records), SIDE), np.uint8)
    _mask(records, _KEPT, rows)
    return rows


@kernel
def _mask(records: Bytes, kept: Bytes, rows: Bytes) -> None:
    for packet in range(len(rows)):
        record, row = records[packet], rows[packet]
        mask = kept[record[PROTOCOL]]
        for at in range(SIDE):
            row[at] = record[at] & mask[at]
        answerer = SOURCE if record[SIDE] else DESTINATION
        for at in range(4):
            row[answerer + at] = 0xFF
        if record[PROTOCOL] not in (ICMP, ICMPV6):
            for port in (TRANSPORT, TRANSPORT + 2):
                if row[port] > _HIGHEST_SERVICE_PORT >> 8:
                    row[port] = row[port + 1] = 0
