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
from qwarden.jit import Record, inlined, kernel

_CAPACITY = 1 << 14
_FRAGMENT_PATIENCE_NS = 10 * SECOND_NS
_DUPLICATE_WINDOW_NS = SECOND_NS // 100
_COMPARED_BYTES = 48  # from the transport header on: its checksum stands for the rest

_ENTRY = np.dtype([*LINKS, ("is_waiting", "u4"), ("time_ns", "i8")], align=True)
_RING = np.dtype([("added", "i8"), ("removed", "i8")])


class Recent(NamedTuple):
    """A ring of packets, oldest first, that can be searched by hash."""

    table: Table
    packets: np.ndarray
    ring: np.ndarray


def new_recent() -> Recent:
    return Recent(new_table(_ENTRY, _CAPACITY), np.zeros(_CAPACITY + 1, PACKET), np.zeros(1, _RING))


def held(recent: Recent) -> int:
    return int(recent.ring["added"][0] - recent.ring["removed"][0])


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
def join_fragments(recent: Recent, packets: np.ndarray, is_last: bool, joined: np.ndarray) -> int:
    """Give later fragments their first fragment's endpoints, so that they join its flow.

    One that comes before its first fragment waits for it; if that never comes, it has no ports.
    `joined` has room for `packets` and for all that are held.
    """
    count = 0
    for index in range(len(packets)):
        packet = packets[index]
        count = _give_up(recent, packet.time_ns, _FRAGMENT_PATIENCE_NS, joined, count)
        if packet.fragment == LATER_FRAGMENT:
            first = find(recent.table, packet.datagram)
            if not first:
                slot = _remember(recent, ~packet.datagram, packet.time_ns)
                recent.packets[slot] = packet
                recent.packets[slot].end_at = 0  # its bytes go with this batch
                recent.table.slots[slot].is_waiting = True
                continue
            _adopt(recent.packets[first], packet)
        joined[count] = packet
        count += 1
        if packet.fragment == FIRST_FRAGMENT:
            recent.packets[_remember(recent, packet.datagram, packet.time_ns)] = packet
            while slot := find(recent.table, ~packet.datagram):
                unlink(recent.table, slot)
                recent.table.slots[slot].is_waiting = False
                joined[count] = recent.packets[slot]
                _adopt(packet, joined[count])
                count += 1
    return _give_up(recent, 0, -1, joined, count) if is_last else count


@inlined
def _give_up(recent: Recent, now_ns: int, patience_ns: int, joined: np.ndarray, count: int) -> int:
    while slot := _expire_one(recent, now_ns, patience_ns):
        if recent.table.slots[slot].is_waiting:
            recent.table.slots[slot].is_waiting = False
            joined[count] = recent.packets[slot]
            count += 1
    return count


@inlined
def _adopt(first: Record, later: Record) -> None:
    is_tunnelled = (first.src_low, first.protocol) != (later.src_low, later.protocol)
    if is_tunnelled:
        later.ip_bytes = later.payload_bytes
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
        key = mix(secret, key, big_endian(data, packet.network_at + np.int64(4), 4))
    start = np.int64(packet.transport_at)
    end = min(np.int64(packet.end_at), start + _COMPARED_BYTES)
    for at in range(start, end, 8):
        key = mix(secret, key, big_endian(data, at, min(8, end - at)))
    return key
