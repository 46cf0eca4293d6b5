"""What the decoder makes of a packet, and why it may skip one."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from qwarden.jit import inlined, signed

SECOND_NS = 1_000_000_000

ICMP, TCP, UDP, ICMPV6, SCTP = 1, 6, 17, 58, 132
FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))
WHOLE, FIRST_FRAGMENT, LATER_FRAGMENT = range(3)

# An address is two 64-bit halves. IPv4 has this upper half, so that it differs from an
# IPv4-mapped IPv6 address, which has another Community ID.
IPV4_HIGH = np.uint64(2**64 - 1)

ENDPOINTS = [
    ("src_high", "u8"),
    ("src_low", "u8"),
    ("dst_high", "u8"),
    ("dst_low", "u8"),
    ("src_port", "u2"),  # ICMP: the type
    ("dst_port", "u2"),  # ICMP: the type that answers it, or else the code
    ("protocol", "u1"),
]

FRAME = np.dtype(
    [("time_ns", "i8"), ("at", "u4"), ("captured", "u4"), ("on_wire", "u4"), ("link_type", "u4")]
)

PACKET = np.dtype(
    [
        *ENDPOINTS,
        ("tcp_flags", "u1"),
        ("window", "u2"),
        ("time_ns", "i8"),
        ("datagram", "u8"),  # shared by the fragments of one datagram
        ("flow", "u8"),  # its flow's serial number, which the tracker fills in with `direction`
        ("ip_bytes", "u4"),
        ("payload_bytes", "u4"),
        ("sequence", "u4"),
        ("network_at", "u4"),  # these three are places in the batch's bytes
        ("transport_at", "u4"),
        ("end_at", "u4"),
        ("header_bytes", "u1"),  # of the transport header
        ("ttl", "u1"),
        ("fragment", "u1"),
        ("direction", "u1"),
    ],
    align=True,
)


ENDPOINT_COLUMNS = tuple(name for name, _ in ENDPOINTS)


class Skip(IntEnum):
    """Why a packet is in no flow."""

    NOT_IP = 1
    UNSUPPORTED_LINK = 2
    TRUNCATED = 3
    MALFORMED = 4
    TOO_NESTED = 5
    DUPLICATE = 6


class Batch(NamedTuple):
    """Decoded packets, and the captured bytes that they point into."""

    data: np.ndarray
    packets: np.ndarray


class Pause(NamedTuple):
    """In a live stream: pass on what there is so far. Unless 0, `now_ns` is the time reached."""

    now_ns: int


@inlined
def big_endian(data: np.ndarray, at: int, size: int) -> int:
    """An unsigned integer; one of eight bytes wraps. The caller has checked that they exist."""
    value = 0
    for offset in range(size):
        value = value << 8 | data[np.uint64(at + offset)]
    return value


@inlined
def little_endian(data: np.ndarray, at: int, size: int) -> int:
    value = 0
    for offset in range(size):
        value |= signed(data[np.uint64(at + offset)]) << 8 * offset
    return value


@inlined
def copy_endpoints(source: np.void, target: np.void) -> None:
    target["src_high"], target["src_low"] = source["src_high"], source["src_low"]
    target["dst_high"], target["dst_low"] = source["dst_high"], source["dst_low"]
    target["src_port"], target["dst_port"] = source["src_port"], source["dst_port"]
    target["protocol"] = source["protocol"]
