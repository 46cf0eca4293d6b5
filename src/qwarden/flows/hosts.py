"""Host context: what a flow's hosts have been doing lately, because one SYN alone looks innocent.

A flow is counted when it starts, and settled `SETTLE_NS` later: its outcome is added, and its
context is read. Counts fade exponentially, so a steady rate reads as the number of flows in one
window. Packets and logs both make a list of these events, and hand it to `replay`.
"""

import math
from typing import NamedTuple

import numpy as np

from qwarden.capture.hashing import (
    LINKS,
    Table,
    find,
    link,
    mix,
    new_secret,
    new_table,
    prefetch,
    prefetch_bucket,
    prefetch_slot,
    unlink,
)
from qwarden.capture.packets import ENDPOINTS, IPV4_HIGH, SECOND_NS, TCP
from qwarden.flows import schema
from qwarden.flows.schema import LOCAL, MULTICAST, REMOTE
from qwarden.jit import Record, inlined, kernel, signed

SETTLE_NS = 2 * SECOND_NS
WINDOW_S = 300.0
BURST_S = 3.0
MAX_TALLIES = 1 << 19

_MOST_CREDIT = 7
_BARE_IPV4_BYTES, _BARE_IPV6_BYTES = 64, 84  # IP and TCP headers with their usual options
_RHYTHM_FLOWS = 16  # how many gaps the rhythm remembers
_SAME_BEAT_S = 0.02  # flows that start this close together are one beat

# A flow starts, is settled one way or the other, and has its context recalled for a row.
STARTED, SUCCEEDED, FAILED, RECALLED = range(4)
EVENT = np.dtype([*ENDPOINTS, ("kind", "u1"), ("slot", "u4"), ("time_ns", "i8")], align=True)
CONTEXT = np.dtype(
    [(name, "f4" if name in schema.CONTEXT_COUNTS else "u1") for name in schema.CONTEXT], align=True
)

# Whose tally it is. A channel is one client's use of one service; a sweep, its use of one port.
_SRC, _DST, _PAIR, _CHANNEL, _SWEEP, _SERVICE, _SRC_PORT = _TALLIED = range(7)
_EVENTS_AT_ONCE = 16

# What is remembered of a host, a pair of hosts or a service. One cache line.
_TALLY = np.dtype(
    [
        *LINKS,
        ("credit", "u2"),  # how often it was used, which spares it when room is needed
        ("beats", "u2"),
        ("last_ns", "i8"),
        ("flows", "f4"),
        ("burst", "f4"),
        ("settled", "f4"),
        ("failed", "f4"),
        ("hosts", "f4"),
        ("ports", "f4"),
        ("gap_s", "f4"),
        ("jitter_s", "f4"),
        ("adjacent", "f4"),
        ("last_target", "u4"),
    ],
    align=True,
)
_STATE = np.dtype([("hand", "i8"), ("forgotten", "i8")])


class Hosts(NamedTuple):
    tallies: Table
    secret: np.ndarray
    keys: np.ndarray  # of the events at hand
    state: np.ndarray


def tallies_for(flows: int) -> int:
    """The most that so many flows can need."""
    return min(flows * len(_TALLIED), MAX_TALLIES)


def new_hosts(capacity: int = MAX_TALLIES) -> Hosts:
    keys = np.zeros((_EVENTS_AT_ONCE, len(_TALLIED)), np.uint64)
    return Hosts(new_table(_TALLY, capacity), new_secret(), keys, np.zeros(1, _STATE))


@kernel
def replay(hosts: Hosts, events: np.ndarray, by_slot: np.ndarray, recalled: np.ndarray) -> None:
    """Apply events in order. Settling writes to `by_slot`; recalling appends to `recalled`."""
    rows = 0
    for first in range(0, len(events), _EVENTS_AT_ONCE):
        at_hand = events[first : first + _EVENTS_AT_ONCE]
        _fetch(hosts, at_hand, by_slot)
        for index in range(len(at_hand)):
            event = at_hand[index]
            if event.kind == STARTED:
                _start(hosts, hosts.keys[index], event)
            elif event.kind == RECALLED:
                recalled[rows] = by_slot[event.slot]
                rows += 1
            else:
                _settle(hosts, hosts.keys[index], event, by_slot[event.slot])


@inlined
def _fetch(hosts: Hosts, events: np.ndarray, by_slot: np.ndarray) -> None:
    """Work out the events' keys, and let all their cache misses overlap."""
    for index in range(len(events)):
        if events[index].kind != STARTED:
            prefetch(by_slot, events[index].slot)
        if events[index].kind != RECALLED:
            _write_keys(hosts.secret, events[index], hosts.keys[index])
            for key in hosts.keys[index]:
                prefetch_bucket(hosts.tallies, key)
    for index in range(len(events)):
        if events[index].kind != RECALLED:
            for key in hosts.keys[index]:
                prefetch_slot(hosts.tallies, key)


@inlined
def _write_keys(secret: np.ndarray, flow: Record, keys: np.ndarray) -> None:
    src, dst = mix(secret, flow.src_high, flow.src_low), mix(secret, flow.dst_high, flow.dst_low)
    port, src_port = flow.protocol << 16 | flow.dst_port, flow.protocol << 16 | flow.src_port
    keys[_SRC] = mix(secret, src, _SRC << 32)
    keys[_DST] = mix(secret, dst, _DST << 32)
    keys[_PAIR] = mix(secret, src, dst)
    keys[_CHANNEL] = mix(secret, keys[_PAIR], port)
    keys[_SWEEP] = mix(secret, src, _SWEEP << 32 | port)
    keys[_SERVICE] = mix(secret, dst, _SERVICE << 32 | port)
    keys[_SRC_PORT] = mix(secret, dst, _SRC_PORT << 32 | src_port)


@inlined
def _tally(hosts: Hosts, key: np.uint64, now_ns: int) -> Record:
    slot = find(hosts.tallies, key)
    if not slot:
        slot = _make_room(hosts, now_ns)
        hosts.tallies.slots[slot] = hosts.tallies.slots[0]
        link(hosts.tallies, slot, key)
    return hosts.tallies.slots[slot]


@inlined
def _make_room(hosts: Hosts, now_ns: int) -> int:
    """A clock sweep: a flood of one-off sources displaces its own kind, and not a quiet scanner."""
    state, tallies = hosts.state[0], hosts.tallies
    while True:
        state.hand = state.hand + 1 if state.hand + 1 < len(tallies.slots) else 1
        coming = tallies.slots[min(state.hand + 16, len(tallies.slots) - 1)]
        prefetch_bucket(tallies, coming.hash)
        tally = tallies.slots[state.hand]
        if tally.credit == 0:
            break
        tally.credit -= 1
    if tally.hash:
        unlink(tallies, state.hand)
        state.forgotten += abs(now_ns - tally.last_ns) < WINDOW_S * SECOND_NS
    return int(state.hand)


@inlined
def _count(tally: Record, now_ns: int) -> float:
    """Add one flow. Gives how new the tally is to its parents: 1 if unheard of, 0 if just seen."""
    fade = burst_fade = 0.0
    if tally.flows:
        elapsed_s = abs(now_ns - tally.last_ns) * 1e-9
        fade = math.exp(np.float32(elapsed_s * (-1 / WINDOW_S)))
        burst_fade = math.exp(np.float32(elapsed_s * (-1 / BURST_S)))
        tally.credit = min(tally.credit + 2, _MOST_CREDIT)
    tally.last_ns = now_ns
    tally.flows, tally.burst = tally.flows * fade + 1, tally.burst * burst_fade + 1
    tally.settled, tally.failed = tally.settled * fade, tally.failed * fade
    tally.hosts, tally.ports = tally.hosts * fade, tally.ports * fade
    tally.adjacent *= fade
    return float(1 - fade)


@inlined
def _start(hosts: Hosts, keys: np.ndarray, flow: Record) -> None:
    now_ns = flow.time_ns
    channel = _tally(hosts, keys[_CHANNEL], now_ns)
    _keep_rhythm(channel, now_ns)
    new_channel = _count(channel, now_ns)

    pair = _tally(hosts, keys[_PAIR], now_ns)
    new_pair = _count(pair, now_ns)
    pair.ports += new_channel

    service = _tally(hosts, keys[_SERVICE], now_ns)
    new_service = _count(service, now_ns)
    service.hosts += new_channel

    sweep = _tally(hosts, keys[_SWEEP], now_ns)
    _count(sweep, now_ns)
    target = np.uint32(flow.dst_low)
    sweep.hosts += new_channel
    sweep.adjacent += new_channel * (0 < target ^ sweep.last_target < 256)
    sweep.last_target = target

    src = _tally(hosts, keys[_SRC], now_ns)
    _count(src, now_ns)
    src.hosts += new_pair

    dst = _tally(hosts, keys[_DST], now_ns)
    _count(dst, now_ns)
    dst.hosts += new_pair
    dst.ports += new_service

    _count(_tally(hosts, keys[_SRC_PORT], now_ns), now_ns)


@inlined
def _keep_rhythm(channel: Record, now_ns: int) -> None:
    """Running means of the gap between starts, and of how far a gap strays from it."""
    gap_s = abs(now_ns - channel.last_ns) / SECOND_NS
    if channel.flows and gap_s > _SAME_BEAT_S:
        channel.beats = min(channel.beats + 1, 0xFFFF)
        remembered = min(channel.beats, _RHYTHM_FLOWS)
        # Regularity has to be earned: the first gap counts as wholly unexpected. One long pause
        # counts for no more than that.
        stray_s = min(abs(gap_s - channel.gap_s), channel.gap_s) if channel.beats > 1 else gap_s
        channel.jitter_s += (stray_s - channel.jitter_s) / remembered
        channel.gap_s += (gap_s - channel.gap_s) / remembered


@inlined
def outcome(flow: Record, fwd_packets: int, bwd_packets: int, total_bytes: int) -> int:
    """A flow has failed if it led nowhere: unanswered, refused, or left half open.

    That rests on counts alone, which every log has. A TCP flow that carries data has not failed,
    even where only one direction is captured.
    """
    has_failed = fwd_packets == 0 or bwd_packets == 0
    if flow.protocol == TCP:
        bare_bytes = _BARE_IPV4_BYTES if flow.src_high == IPV4_HIGH else _BARE_IPV6_BYTES
        is_bare = total_bytes <= bare_bytes * (fwd_packets + bwd_packets)
        has_failed = 0 < fwd_packets < 3 or (is_bare and (has_failed or fwd_packets == 3))
    return FAILED if has_failed else SUCCEEDED


@inlined
def _percent(part: float, whole: float) -> int:
    return int(min(100 * part / whole + 0.5, 100)) if whole else 0


@inlined
def _add_outcome(hosts: Hosts, key: np.uint64, flow: Record) -> Record:
    slot = find(hosts.tallies, key)
    tally = hosts.tallies.slots[slot]
    if slot:  # else it was forgotten since the flow started, and reads as empty
        tally.settled += 1
        tally.failed += flow.kind == FAILED
    return tally


@inlined
def _failed_percent(tally: Record, flow: Record) -> int:
    return _percent(tally.failed, tally.settled) if tally.settled else 100 * (flow.kind == FAILED)


@inlined
def _settle(hosts: Hosts, keys: np.ndarray, flow: Record, context: Record) -> None:
    """Every count includes the flow itself."""
    one = np.float32(1)
    src = _add_outcome(hosts, keys[_SRC], flow)
    context.src_flows, context.src_burst = max(src.flows, one), max(src.burst, one)
    context.src_fan_out, context.src_failed_pct = max(src.hosts, one), _failed_percent(src, flow)

    dst = _add_outcome(hosts, keys[_DST], flow)
    context.dst_flows, context.dst_burst = max(dst.flows, one), max(dst.burst, one)
    context.dst_fan_in, context.dst_ports = max(dst.hosts, one), max(dst.ports, one)
    context.dst_failed_pct = _failed_percent(dst, flow)

    pair = _add_outcome(hosts, keys[_PAIR], flow)
    context.pair_flows, context.pair_ports = max(pair.flows, one), max(pair.ports, one)
    context.pair_failed_pct = _failed_percent(pair, flow)

    channel = _add_outcome(hosts, keys[_CHANNEL], flow)
    context.channel_flows, context.channel_burst = max(channel.flows, one), max(channel.burst, one)
    context.channel_failed_pct, context.channel_gap_s = (
        _failed_percent(channel, flow),
        channel.gap_s,
    )
    context.channel_beats = channel.beats
    context.channel_jitter_pct = _percent(channel.jitter_s, channel.gap_s) if channel.beats else 100

    sweep = _add_outcome(hosts, keys[_SWEEP], flow)
    context.sweep_hosts, context.sweep_burst = max(sweep.hosts, one), max(sweep.burst, one)
    context.sweep_failed_pct = _failed_percent(sweep, flow)
    context.sweep_adjacent_pct = _percent(sweep.adjacent, sweep.hosts)

    service = _add_outcome(hosts, keys[_SERVICE], flow)
    context.service_flows, context.service_burst = max(service.flows, one), max(service.burst, one)
    context.service_clients = max(service.hosts, one)
    context.service_failed_pct = _failed_percent(service, flow)

    context.src_port_flows = max(_add_outcome(hosts, keys[_SRC_PORT], flow).flows, one)
    context.reach = _reach(flow)


@inlined
def _reach(flow: Record) -> int:
    src, dst = signed(flow.src_low), signed(flow.dst_low)
    if flow.dst_high != IPV4_HIGH:
        if flow.dst_high >> np.uint64(56) == 0xFF:
            return MULTICAST
        return LOCAL if (flow.src_high ^ flow.dst_high) >> np.uint64(16) == 0 else REMOTE
    is_near = src >> 16 == dst >> 16 or (_is_private(src) and _is_private(dst))
    if dst >> 28 == 14 or dst == 0xFFFFFFFF or (is_near and dst & 255 == 255):
        return MULTICAST
    return LOCAL if is_near else REMOTE


@inlined
def _is_private(address: int) -> bool:
    return address >> 24 == 10 or address >> 20 == 0xAC1 or address >> 16 == 0xC0A8
