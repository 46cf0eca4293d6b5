"""Link layers, tags and tunnels: each says which layer comes next, and where.

A layer is named by its EtherType. Every function measures before it reads: `end` is the end of
the captured bytes.
"""

import numpy as np

from qwarden.capture.packets import UDP, big_endian
from qwarden.jit import Record, inlined, signed

IPV4, IPV6, ETHERNET = 0x0800, 0x86DD, 0x6558
_VLAN_TAGS = (0x8100, 0x88A8, 0x9100, 0x9200)
_MPLS_LABELS = (0x8847, 0x8848)
_PPP, _PPPOE, _ERSPAN, _ERSPAN_3 = 0x880B, 0x8864, 0x88BE, 0x22EB
_FABRIC_PATH, _VN_TAG = 0x8903, 0x8926
_LONGEST_802_3 = 1500
# Outcomes, and a layer that has no EtherType.
ANY_IP, OTHER, CUT, UNKNOWN_LINK = range(0x10000, 0x10004)

_LINK_ETHERNET, _LINK_PPPOE, _LINK_HDLC, _LINK_SLL, _LINK_SLL2 = 1, 51, 104, 113, 276
_LINKS_PPP, _LINKS_LOOPBACK, _LINKS_RAW_IP = (9, 50), (0, 108), (12, 14, 101, 228, 229)

_IP_IN_IP, _GRE = (4, 41), 47
_VXLAN_PORTS, _GENEVE_PORT, _GTP_PORT = (4789, 8472), 6081, 2152


@inlined
def open_link(data: np.ndarray, at: int, end: int, link_type: int) -> tuple[int, int]:
    if link_type == _LINK_ETHERNET:
        return _typed(data, at, end, 12, 14)
    if link_type == _LINK_SLL:
        return _typed(data, at, end, 14, 16)
    if link_type == _LINK_SLL2:
        return _typed(data, at, end, 0, 20)
    if link_type == _LINK_HDLC:
        return _typed(data, at, end, 2, 4)
    if link_type in _LINKS_RAW_IP:
        return ANY_IP, at
    if link_type in _LINKS_LOOPBACK:  # its address family varies with the system that wrote it
        return ANY_IP, at + 4
    if link_type in _LINKS_PPP:
        return _ppp(data, at, end)
    if link_type == _LINK_PPPOE:
        return _PPPOE, at
    return UNKNOWN_LINK, at


@inlined
def is_tag(layer: int) -> bool:
    return layer in _VLAN_TAGS or layer in _MPLS_LABELS or layer in (_PPPOE, _FABRIC_PATH, _VN_TAG)


@inlined
def unwrap(data: np.ndarray, at: int, end: int, layer: int) -> tuple[int, int]:
    """Step over one header that lies below IP."""
    if layer == ETHERNET:
        return _typed(data, at, end, 12, 14)
    if layer in _VLAN_TAGS:
        return _typed(data, at, end, 2, 4)
    if layer in _MPLS_LABELS:
        return _mpls(data, at, end, layer)
    if layer == _FABRIC_PATH:
        return ETHERNET, at + 2
    if layer == _VN_TAG:
        return _typed(data, at, end, 4, 6)
    if layer == _PPPOE:
        return _ppp(data, at + 6, end)
    if layer == _PPP:
        return _ppp(data, at, end)
    if layer <= _LONGEST_802_3 and at + 8 <= end and big_endian(data, at, 6) == 0xAAAA03000000:
        return _typed(data, at, end, 6, 8)  # SNAP
    return OTHER, at


@inlined
def open_tunnel(data: np.ndarray, packet: Record) -> tuple[int, int]:
    """What an IP packet carries, if it is a tunnel."""
    at, end = signed(packet.transport_at + packet.header_bytes), signed(packet.end_at)
    if packet.protocol == UDP and at + 8 <= end:
        if packet.dst_port in _VXLAN_PORTS and data[at] & 0x08:
            return ETHERNET, at + 8
        if packet.dst_port == _GENEVE_PORT and data[at] >> 6 == 0:
            return _typed(data, at, end, 2, 8 + 4 * (big_endian(data, at, 1) & 0x3F))
        if _GTP_PORT in (packet.dst_port, packet.src_port):
            return _gtp(data, at, end)
    elif packet.protocol in _IP_IN_IP:
        return ANY_IP, at
    elif packet.protocol == _GRE and at + 4 <= end:
        return _gre(data, at, end)
    return OTHER, at


@inlined
def _typed(data: np.ndarray, at: int, end: int, type_at: int, size: int) -> tuple[int, int]:
    """A header of `size` bytes that holds the next layer's EtherType."""
    if at + size > end:
        return CUT, at
    return big_endian(data, at + type_at, 2), at + size


@inlined
def _mpls(data: np.ndarray, at: int, end: int, layer: int) -> tuple[int, int]:
    if at + 5 > end:
        return CUT, at
    if not data[at + 2] & 1:  # not the bottom of the stack
        return layer, at + 4
    version = big_endian(data, at + 4, 1) >> 4
    if version in (4, 6):
        return ANY_IP, at + 4
    has_control_word = at + 6 <= end and big_endian(data, at + 4, 2) == 0
    return ETHERNET, at + (8 if has_control_word else 4)


@inlined
def _ppp(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    if at + 2 <= end and big_endian(data, at, 2) == 0xFF03:  # address and control
        at += 2
    if at + 2 > end:
        return CUT, at
    size = 1 if data[at] & 1 else 2  # the protocol's number may be compressed
    protocol = big_endian(data, at, size)
    if protocol in (0x21, 0x57):
        return ANY_IP, at + size
    return _MPLS_LABELS[0] if protocol == 0x281 else OTHER, at + size


@inlined
def _gre(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    flags, layer = big_endian(data, at, 2), big_endian(data, at + 2, 2)
    if flags & 0x4000:  # source routing, long obsolete
        return OTHER, at
    checksum, key, sequence, ack = flags >> 15, flags >> 13 & 1, flags >> 12 & 1, flags >> 7 & 1
    at += 4 * (1 + checksum + key + sequence + ack)
    if layer == _ERSPAN:  # type I has neither a sequence number nor a header
        return ETHERNET, at + 8 * sequence
    if layer == _ERSPAN_3 and at + 12 <= end:
        return ETHERNET, at + (20 if data[at + 11] & 1 else 12)
    return layer, at


@inlined
def _gtp(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    flags = big_endian(data, at, 1)
    if flags >> 4 != 3 or data[at + 1] != 0xFF:  # only version 1's user data holds a packet
        return OTHER, at
    at += 12 if flags & 7 else 8
    # An extension starts with its length, and ends with the type of the next.
    while flags & 4 and at < end and data[at - 1] and data[at]:
        at += 4 * big_endian(data, at, 1)
    return ANY_IP, at
