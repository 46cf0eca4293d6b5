"""The two steps that must remember recent packets: joining fragments, and dropping duplicates."""

from typing import NamedTuple

import numpy as np

from qwarden.capture.hashing import LINKS, Table, find, link, mix, new_table, unlink
from qwarden.capture.packets import (
    FIRST_FRAGMENT,
    IPV4_HIGH,
    LATER_FRAGMENT,
    PACKET,
    SECOND_NS,
    big_endian,
    copy_endpoints,
)
from qwarden.jit import Record, inlined, kernel, signed

_CAPACITY = 1 << 14
_FRAGMENT_PATIENCE_NS = 10 * SECOND_NS
_DUPLICATE_WINDOW_NS = SECOND_NS // 100
_COMPARED_BYTES = 48  # from the transport header on: its checksum stands for the rest

_ENTRY = np.dtype([*LINKS, ("is_waiting", "u4"), ("time_ns", "i8")], align=True)
_RING = np.dtype([("added", "i8"), ("removed", "i8"), ("waiting", "i8")])


class Recent(NamedTuple):
    """A ring of packets, oldest first, that can be searched by hash."""

    table: Table
    packets: np.ndarray
    ring: np.ndarray


def new_recent() -> Recent:
    return Recent(new_table(_ENTRY, _CAPACITY), np.zeros(_CAPACITY + 1, PACKET), np.zeros(1, _RING))


def waiting(recent: Recent) -> int:
    """How many fragments are held back."""
    return int(recent.ring["waiting"][0])


@inlined
def _remember(recent: Recent, key: np.uint64, time_ns: int) -> int:
    slot: int = 1 + recent.ring[0].added % _CAPACITY
    recent.ring[0].added += 1
    link(recent.table, slot, key)
    recent.table.slots[slot].time_ns = time_ns
    return slot


@inlined
def _expire_one(recent: Recent, now_ns: int, lifetime_ns: int) -> int:
    """Forget the oldest entry if its time is up or the ring is full. Gives its slot, or 0."""
    ring = recent.ring[0]
    slot: int = 1 + ring.removed % _CAPACITY
    is_stale = abs(now_ns - recent.table.slots[slot].time_ns) > lifetime_ns
    if ring.added == ring.removed or not (is_stale or ring.added - ring.removed == _CAPACITY):
        return 0
    ring.removed += 1
    unlink(recent.table, slot)
    return slot


@kernel
def join_fragments(recent: Recent, packets: np.ndarray, is_last: bool) -> int:
    """Give later fragments their first fragment's endpoints, so that they join its flow.

    One that comes before its first fragment waits for it; if that never comes, it has no ports.
    `packets` starts with an empty place for each that is waiting. Gives how many it then holds.
    """
    count, ring = 0, recent.ring[0]
    for index in range(ring.waiting, len(packets)):
        packet = packets[index]
        if packet.fragment or ring.waiting:
            count = _give_up(recent, packet.time_ns, _FRAGMENT_PATIENCE_NS, packets, count)
        if packet.fragment == LATER_FRAGMENT:
            first = find(recent.table, packet.datagram)
            if not first:
                _hold(recent, packet)
                continue
            _adopt(recent.packets[first], packet)
        if count < index:
            packets[count] = packet
        count += 1
        if packet.fragment == FIRST_FRAGMENT:
            first = _remember(recent, packet.datagram, packet.time_ns)
            recent.packets[first] = packet
            count = _release_all(recent, recent.packets[first], packets, count)
    return _give_up(recent, 0, -1, packets, count) if is_last else count


@inlined
def _hold(recent: Recent, later: Record) -> None:
    slot = _remember(recent, ~later.datagram, later.time_ns)
    recent.packets[slot] = later
    recent.packets[slot].end_at = 0  # its bytes go with this batch
    recent.table.slots[slot].is_waiting = True
    recent.ring[0].waiting += 1


@inlined
def _release(recent: Recent, slot: int, packets: np.ndarray, count: int) -> int:
    recent.table.slots[slot].is_waiting = False
    recent.ring[0].waiting -= 1
    packets[count] = recent.packets[slot]
    return count + 1


@inlined
def _give_up(recent: Recent, now_ns: int, patience_ns: int, packets: np.ndarray, count: int) -> int:
    slot = _expire_one(recent, now_ns, patience_ns)
    while slot:
        if recent.table.slots[slot].is_waiting:
            count = _release(recent, slot, packets, count)
        slot = _expire_one(recent, now_ns, patience_ns)
    return count


@inlined
def _release_all(recent: Recent, first: Record, packets: np.ndarray, count: int) -> int:
    slot = find(recent.table, ~first.datagram)
    while slot:
        unlink(recent.table, slot)
        _adopt(first, recent.packets[slot])
        count = _release(recent, slot, packets, count)
        slot = find(recent.table, ~first.datagram)
    return count


@inlined
def _adopt(first: Record, later: Record) -> None:
    is_tunnelled = (first.src_low, first.protocol) != (later.src_low, later.protocol)
    if is_tunnelled:  # the first fragment gave the whole length of the packet inside
        later.ip_bytes = later.payload_bytes = 0
    copy_endpoints(first, later)


@kernel
def drop_duplicates(
    recent: Recent, data: np.ndarray, packets: np.ndarray, secret: np.ndarray
) -> int:
    """Keep, at the front of `packets`, those that a mirror port had not just shown."""
    count = 0
    for index in range(len(packets)):
        packet = packets[index]
        while _expire_one(recent, packet.time_ns, _DUPLICATE_WINDOW_NS):
            pass
        key = _fingerprint(data, packet, secret)
        if not find(recent.table, key):
            _remember(recent, key, packet.time_ns)
            packets[count] = packet
            count += 1
    return count


@inlined
def _fingerprint(data: np.ndarray, packet: Record, secret: np.ndarray) -> np.uint64:
    """Covers what a switch or a router leaves alone: not the link header, tags or TTL."""
    key = mix(secret, mix(secret, packet.src_high, packet.src_low), packet.ip_bytes)
    key = mix(secret, key, mix(secret, packet.dst_high, packet.dst_low))
    if packet.src_high == IPV4_HIGH:  # identification and fragment offset
        key = mix(secret, key, big_endian(data, packet.network_at + signed(4), 4))
    start = signed(packet.transport_at)
    end = min(signed(packet.end_at), start + _COMPARED_BYTES)
    for at in range(start, end, 8):
        key = mix(secret, key, big_endian(data, at, min(8, end - at)))
    return key
