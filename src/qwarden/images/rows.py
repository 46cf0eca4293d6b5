"""From a decoded packet to its row. No byte of payload ever enters one."""

from typing import Any

import numpy as np

from qwarden.capture.layers import IPV4, IPV6
from qwarden.capture.packets import (
    FIRST_FRAGMENT,
    IPV4_HIGH,
    LATER_FRAGMENT,
    big_endian,
)
from qwarden.images.layout import (
    DESTINATION,
    ETHERTYPE,
    FRAGMENT,
    LENGTH,
    NETWORK,
    PROTOCOL,
    SERVICE,
    SIDE,
    SOURCE,
    TRANSPORT,
    TTL,
    VERSION,
)
from qwarden.jit import Record, inlined

_VLAN_TAGS = (0x8100, 0x88A8)
_MORE_FRAGMENTS = 0x2000


@inlined
def write_row(data: np.ndarray, packet: Record, row: np.ndarray) -> None:
    """A plain IPv4 frame gives its own header bytes. Options are left out; the rest is zero."""
    for at in range(SIDE):
        row[at] = 0
    is_ipv4, network_at = packet.src_high == IPV4_HIGH, _signed(packet.network_at)
    _put(row, ETHERTYPE, 2, IPV4 if is_ipv4 else IPV6)
    # A later fragment may have waited for the first, and its bytes may be gone.
    if packet.fragment == LATER_FRAGMENT:
        _write_as_ipv4(packet, 4 if is_ipv4 else 6, row)
        return

    _write_link_addresses(data, network_at, row)
    if is_ipv4:
        _copy(data, network_at, TRANSPORT - NETWORK, row, NETWORK)
    else:
        _write_as_ipv4(packet, 6, row)
        row[SERVICE] = big_endian(data, network_at, 2) >> 4 & 0xFF
    transport_at = _signed(packet.transport_at)
    captured = _signed(packet.end_at) - transport_at
    size = min(_signed(packet.header_bytes), captured, SIDE - TRANSPORT)
    _copy(data, transport_at, size, row, TRANSPORT)


@inlined
def _write_link_addresses(data: np.ndarray, network_at: int, row: np.ndarray) -> None:
    """Where an EtherType announces the IP header: the addresses before it and its VLAN tags."""
    at = network_at - NETWORK
    if at < 0 or big_endian(data, at + ETHERTYPE, 2) != big_endian(row, ETHERTYPE, 2):
        return
    while at >= 4 and big_endian(data, at + ETHERTYPE - 4, 2) in _VLAN_TAGS:
        at -= 4
    _copy(data, at, ETHERTYPE, row, 0)


@inlined
def _write_as_ipv4(packet: Record, version: int, row: np.ndarray) -> None:
    """Each field where IPv4 has it. An IPv6 address gives its last four bytes."""
    row[VERSION] = version << 4 | 5
    _put(row, LENGTH, 2, min(_signed(packet.ip_bytes), 0xFFFF))
    if packet.fragment:
        _put(row, FRAGMENT, 2, _MORE_FRAGMENTS if packet.fragment == FIRST_FRAGMENT else 1)
    row[TTL], row[PROTOCOL] = packet.ttl, packet.protocol
    _put(row, SOURCE, 4, _signed(packet.src_low))
    _put(row, DESTINATION, 4, _signed(packet.dst_low))


@inlined
def _signed(field: Any) -> Any:
    """Records hold unsigned numbers, whose differences would wrap."""
    return np.int64(field)


@inlined
def _copy(data: np.ndarray, start: int, size: int, row: np.ndarray, at: int) -> None:
    for offset in range(size):
        row[np.uint64(at + offset)] = data[np.uint64(start + offset)]


@inlined
def _put(row: np.ndarray, at: int, size: int, value: int) -> None:
    for offset in range(size):
        row[at + offset] = value >> 8 * (size - 1 - offset) & 0xFF
