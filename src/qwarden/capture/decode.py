"""Frames to packets: the innermost IP header, and the transport header after it."""

import numpy as np

from qwarden.capture.hashing import mix
from qwarden.capture.layers import (
    ANY_IP,
    CUT,
    IPV4,
    IPV6,
    OTHER,
    UNKNOWN_LINK,
    is_tag,
    open_link,
    open_tunnel,
    unwrap,
)
from qwarden.capture.packets import (
    FIRST_FRAGMENT,
    ICMP,
    ICMPV6,
    IPV4_HIGH,
    LATER_FRAGMENT,
    SCTP,
    TCP,
    UDP,
    WHOLE,
    Skip,
    big_endian,
)
from qwarden.jit import Record, inlined, kernel, signed

MAX_NESTING = 8

_DECODED = 0
_NOT_IP, _TRUNCATED, _MALFORMED = Skip.NOT_IP.value, Skip.TRUNCATED.value, Skip.MALFORMED.value
_FRAGMENT_HEADER, _AUTHENTICATION_HEADER = 44, 51
_IPV6_EXTENSIONS = (0, 43, _FRAGMENT_HEADER, _AUTHENTICATION_HEADER, 60)

# Requests and their replies, as the Community ID specification pairs them.
_ICMP_PAIRS = ((8, 0), (13, 14), (15, 16), (10, 9), (17, 18))
_ICMPV6_PAIRS = ((128, 129), (133, 134), (135, 136), (130, 131), (139, 140), (144, 145))


@inlined
def icmp_partner(protocol: int, icmp_type: int) -> int:
    """The type that answers this one or is answered by it, or -1."""
    if protocol == ICMP:
        return _partner(_ICMP_PAIRS, icmp_type)
    return _partner(_ICMPV6_PAIRS, icmp_type)


@inlined
def _partner(pairs: tuple[tuple[int, int], ...], icmp_type: int) -> int:
    for request, reply in pairs:
        if icmp_type in (request, reply):
            return request + reply - icmp_type
    return -1


@kernel
def decode(
    data: np.ndarray,
    frames: np.ndarray,
    secret: np.ndarray,
    packets: np.ndarray,
    skipped: np.ndarray,
) -> tuple[int, int]:
    """Fill `packets` and count the rest in `skipped`. Gives how many packets, and fragments."""
    count = fragments = 0
    for index in range(len(frames)):
        reason = _decode_frame(data, frames[index], secret, packets[count])
        if reason == _DECODED:
            fragments += packets[count].fragment != WHOLE
            count += 1
        else:
            skipped[reason] += 1
    return count, fragments


@inlined
def _decode_frame(data: np.ndarray, frame: Record, secret: np.ndarray, packet: Record) -> int:
    start = signed(frame.at)
    end, wire_end = start + frame.captured, start + max(frame.on_wire, frame.captured)
    packet.time_ns, packet.fragment = frame.time_ns, WHOLE
    layer, at = open_link(data, start, end, frame.link_type)
    if layer == UNKNOWN_LINK:
        return Skip.UNSUPPORTED_LINK.value
    # A tunnel that holds no IP packet stays in its own flow, so that nothing hides in one.
    in_tunnel, nesting = False, 0
    while layer not in (OTHER, CUT):
        if layer not in (IPV4, IPV6, ANY_IP):
            nesting += is_tag(layer)
            layer, at = unwrap(data, at, end, layer)
        else:
            reason = _check_ip(data, at, end, layer)
            if reason != _DECODED:
                return _DECODED if in_tunnel else reason
            _read_ip(data, at, end, wire_end, secret, packet)
            if packet.protocol == TCP or packet.fragment == LATER_FRAGMENT:
                return _DECODED
            end, wire_end = signed(packet.end_at), at + packet.ip_bytes
            layer, at = open_tunnel(data, packet)
            in_tunnel, nesting = True, nesting + (layer != OTHER)
        if nesting > MAX_NESTING:
            return Skip.TOO_NESTED.value
    return _DECODED if in_tunnel else _TRUNCATED if layer == CUT else _NOT_IP


@inlined
def _check_ip(data: np.ndarray, at: int, end: int, layer: int) -> int:
    if at >= end:
        return _TRUNCATED
    version, header_bytes = big_endian(data, at, 1) >> 4, 4 * (big_endian(data, at, 1) & 15)
    if version not in (4, 6):
        return _NOT_IP if layer == ANY_IP else _MALFORMED
    if at + (20 if version == 4 else 40) > end:
        return _TRUNCATED
    if version == 4 and (header_bytes < 20 or 0 < big_endian(data, at + 2, 2) < header_bytes):
        return _MALFORMED
    return _DECODED


@inlined
def _read_ip(
    data: np.ndarray, at: int, end: int, wire_end: int, secret: np.ndarray, packet: Record
) -> None:
    is_ipv4 = data[at] >> 4 == 4
    if is_ipv4:
        length, protocol, after = _read_ipv4(data, at, secret, packet)
    else:
        length, protocol, after = _read_ipv6(data, at, packet)
    if length == 0:  # segmentation offload
        length = wire_end - at
    end = min(end, at + length)  # leave out the link's padding

    while packet.fragment != LATER_FRAGMENT and (
        protocol == _AUTHENTICATION_HEADER or (not is_ipv4 and protocol in _IPV6_EXTENSIONS)
    ):
        if after + 8 > end:
            break
        size = 8 + big_endian(data, after + 1, 1) * (4 if protocol == _AUTHENTICATION_HEADER else 8)
        if protocol == _FRAGMENT_HEADER:
            place, size = big_endian(data, after + 2, 2), 8
            _note_fragment(packet, secret, big_endian(data, after + 4, 4), place >> 3, place & 1)
        protocol, after = big_endian(data, after, 1), after + size

    packet.protocol, packet.ip_bytes = protocol, length
    packet.network_at, packet.transport_at, packet.end_at = at, after, end
    _read_transport(data, after, end, at + length, packet)


@inlined
def _read_ipv4(
    data: np.ndarray, at: int, secret: np.ndarray, packet: Record
) -> tuple[int, int, int]:
    """Gives the packet's length, the next protocol, and where that starts."""
    packet.src_high, packet.src_low = IPV4_HIGH, big_endian(data, at + 12, 4)
    packet.dst_high, packet.dst_low = IPV4_HIGH, big_endian(data, at + 16, 4)
    packet.ttl = big_endian(data, at + 8, 1)
    protocol, place = big_endian(data, at + 9, 1), big_endian(data, at + 6, 2)
    identifier = protocol << 16 | big_endian(data, at + 4, 2)
    _note_fragment(packet, secret, identifier, place & 0x1FFF, place & 0x2000)
    return big_endian(data, at + 2, 2), protocol, at + 4 * (big_endian(data, at, 1) & 15)


@inlined
def _read_ipv6(data: np.ndarray, at: int, packet: Record) -> tuple[int, int, int]:
    packet.src_high, packet.src_low = big_endian(data, at + 8, 8), big_endian(data, at + 16, 8)
    packet.dst_high, packet.dst_low = big_endian(data, at + 24, 8), big_endian(data, at + 32, 8)
    packet.ttl = big_endian(data, at + 7, 1)
    payload_bytes, protocol = big_endian(data, at + 4, 2), big_endian(data, at + 6, 1)
    is_offloaded = payload_bytes == 0 and protocol in (0, TCP, UDP)
    return 0 if is_offloaded else 40 + payload_bytes, protocol, at + 40


@inlined
def _note_fragment(
    packet: Record, secret: np.ndarray, identifier: int, offset: int, more: int
) -> None:
    if offset or more:
        packet.fragment = LATER_FRAGMENT if offset else FIRST_FRAGMENT
        sender = mix(secret, packet.src_high, packet.src_low)
        receiver = mix(secret, packet.dst_high, packet.dst_low)
        packet.datagram = mix(secret, mix(secret, sender, receiver), identifier)


@inlined
def _read_transport(data: np.ndarray, at: int, end: int, wire_end: int, packet: Record) -> None:
    """A header that is cut short gives what it has: without its ports, a flow between hosts."""
    packet.src_port = packet.dst_port = packet.tcp_flags = packet.window = packet.sequence = 0
    protocol, header_bytes = packet.protocol, 0
    if packet.fragment == LATER_FRAGMENT:
        pass
    elif protocol in (TCP, UDP, SCTP) and at + 4 <= end:
        packet.src_port, packet.dst_port = big_endian(data, at, 2), big_endian(data, at + 2, 2)
        header_bytes = 20 if protocol == TCP else 12 if protocol == SCTP else 8
        if protocol == TCP and at + 14 <= end:
            packet.sequence = big_endian(data, at + 4, 4)
            header_bytes = max(header_bytes, 4 * (big_endian(data, at + 12, 1) >> 4))
            packet.tcp_flags = big_endian(data, at + 13, 1)
            packet.window = big_endian(data, at + 14, 2) if at + 16 <= end else 0
    elif protocol in (ICMP, ICMPV6) and at + 2 <= end:
        packet.src_port, header_bytes = big_endian(data, at, 1), 8
        partner = icmp_partner(protocol, big_endian(data, at, 1))
        packet.dst_port = partner if partner >= 0 else big_endian(data, at + 1, 1)
    packet.header_bytes = header_bytes
    packet.payload_bytes = max(wire_end - at - header_bytes, 0)
