"""Host context: what a flow's hosts have been doing lately, because one SYN alone looks innocent.

A flow is counted when it starts, and settled `SETTLE_NS` later: its outcome is added, and its
context is read. Counts fade exponentially, so a steady rate reads as the number of flows in one
window. Packets and logs go through the same two functions, `note_start` and `settle`.
"""

import math
from typing import NamedTuple

import numpy as np

from qwarden.capture.hashing import (
    LINKS,
    Table,
    bucket_of,
    find,
    link,
    mix,
    new_secret,
    new_table,
    prefetch,
    unlink,
)
from qwarden.capture.packets import IPV4_HIGH, SECOND_NS, TCP
from qwarden.flows import schema
from qwarden.flows.schema import LOCAL, MULTICAST, REMOTE
from qwarden.jit import Record, inlined

SETTLE_NS = 2 * SECOND_NS
WINDOW_S = 300.0
BURST_S = 3.0
MAX_TALLIES = 1 << 19

_MOST_CREDIT = 7
_BARE_PACKET_BYTES = 64  # IP and TCP headers with their usual options
_RHYTHM_FLOWS = 16  # how many gaps the rhythm remembers
_SAME_BEAT_S = 0.02  # flows that start this close together are one beat

CONTEXT_FIELDS = [
    *((name, "f4") for name in schema.CONTEXT_COUNTS),
    *((name, "u1") for name in (*schema.CONTEXT_PERCENTS, "reach")),
]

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
        ("last_network", "u4"),
    ],
    align=True,
)
_STATE = np.dtype([("hand", "i8"), ("forgotten", "i8")])


class Hosts(NamedTuple):
    tallies: Table
    secret: np.ndarray
    state: np.ndarray


def new_hosts(capacity: int = MAX_TALLIES) -> Hosts:
    return Hosts(new_table(_TALLY, capacity), new_secret(), np.zeros(1, _STATE))


@inlined
def _keys(hosts: Hosts, flow: Record) -> tuple[np.uint64, ...]:
    """Of the source, destination, pair, channel, sweep, service and source port, in that order."""
    secret = hosts.secret
    src, dst = mix(secret, flow.src_high, flow.src_low), mix(secret, flow.dst_high, flow.dst_low)
    port, src_port = flow.protocol << 16 | flow.dst_port, flow.protocol << 16 | flow.src_port
    pair = mix(secret, src, dst)
    keys = (
        mix(secret, src, 1 << 32),
        mix(secret, dst, 2 << 32),
        pair,
        mix(secret, pair, port),
        mix(secret, src, 3 << 32 | port),
        mix(secret, dst, 4 << 32 | port),
        mix(secret, dst, 5 << 32 | src_port),
    )
    # Seven cache misses that overlap cost little more than one.
    for key in keys:
        prefetch(hosts.tallies.slots, hosts.tallies.buckets[bucket_of(hosts.tallies, key)])
    return keys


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
        coming = tallies.slots[min(state.hand + 8, len(tallies.slots) - 1)]
        prefetch(tallies.buckets, np.int64(bucket_of(tallies, coming.hash)))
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
    fade = burst_fade = np.float32(0)
    if tally.flows:
        elapsed_s = np.float32(abs(now_ns - tally.last_ns) / SECOND_NS)
        fade = math.exp(elapsed_s * np.float32(-1 / WINDOW_S))
        burst_fade = math.exp(max(elapsed_s * np.float32(-1 / BURST_S), np.float32(-20)))
        tally.credit = min(tally.credit + 2, _MOST_CREDIT)
    tally.last_ns = now_ns
    tally.flows, tally.burst = tally.flows * fade + 1, tally.burst * burst_fade + 1
    tally.settled, tally.failed = tally.settled * fade, tally.failed * fade
    tally.hosts, tally.ports = tally.hosts * fade, tally.ports * fade
    tally.adjacent *= fade
    return float(1 - fade)


@inlined
def note_start(hosts: Hosts, flow: Record, now_ns: int) -> None:
    keys = _keys(hosts, flow)
    channel = _tally(hosts, keys[3], now_ns)
    _keep_rhythm(channel, now_ns)
    new_channel = _count(channel, now_ns)

    pair = _tally(hosts, keys[2], now_ns)
    new_pair = _count(pair, now_ns)
    pair.ports += new_channel

    service = _tally(hosts, keys[5], now_ns)
    new_service = _count(service, now_ns)
    service.hosts += new_channel

    sweep = _tally(hosts, keys[4], now_ns)
    _count(sweep, now_ns)
    network = np.uint32(flow.dst_low >> np.uint64(8))
    sweep.hosts += new_channel
    sweep.adjacent += new_channel * (network == sweep.last_network)
    sweep.last_network = network

    src = _tally(hosts, keys[0], now_ns)
    _count(src, now_ns)
    src.hosts += new_pair

    dst = _tally(hosts, keys[1], now_ns)
    _count(dst, now_ns)
    dst.hosts += new_pair
    dst.ports += new_service

    _count(_tally(hosts, keys[6], now_ns), now_ns)


@inlined
def _keep_rhythm(channel: Record, now_ns: int) -> None:
    """Running means of the gap between starts, and of how far a gap strays from it."""
    gap_s = abs(now_ns - channel.last_ns) / SECOND_NS
    if channel.flows and gap_s > _SAME_BEAT_S:
        channel.beats = min(channel.beats + 1, _RHYTHM_FLOWS)
        # Regularity has to be earned: the first gap counts as wholly unexpected. One long pause
        # counts for no more than that.
        stray_s = min(abs(gap_s - channel.gap_s), channel.gap_s) if channel.beats > 1 else gap_s
        channel.jitter_s += (stray_s - channel.jitter_s) / channel.beats
        channel.gap_s += (gap_s - channel.gap_s) / channel.beats


@inlined
def has_failed(protocol: int, fwd_packets: int, bwd_packets: int, total_bytes: int) -> bool:
    """Whether a flow led nowhere: unanswered, refused, or left half open.

    It rests on counts alone, which every log has. A TCP flow that carries data has not failed,
    even where only one direction is captured.
    """
    is_one_way = fwd_packets == 0 or bwd_packets == 0
    if protocol != TCP:
        return is_one_way
    is_bare = total_bytes <= _BARE_PACKET_BYTES * (fwd_packets + bwd_packets)
    return is_bare and (is_one_way or fwd_packets <= 3)


@inlined
def _percent(part: float, whole: float) -> int:
    return int(min(100 * part / whole + 0.5, 100)) if whole else 0


@inlined
def _add_outcome(hosts: Hosts, key: np.uint64, failed: bool, now_ns: int) -> Record:
    tally = _tally(hosts, key, now_ns)
    if not tally.flows:  # forgotten since the flow started
        _count(tally, now_ns)
    tally.settled += 1
    tally.failed += failed
    return tally


@inlined
def settle(hosts: Hosts, flow: Record, failed: bool, now_ns: int) -> None:
    """Add a flow's outcome, and fill in its `CONTEXT_FIELDS`."""
    keys = _keys(hosts, flow)
    src = _add_outcome(hosts, keys[0], failed, now_ns)
    flow.src_failed_pct = _percent(src.failed, src.settled)
    flow.src_flows, flow.src_burst, flow.src_fan_out = src.flows, src.burst, max(src.hosts, 1)

    dst = _add_outcome(hosts, keys[1], failed, now_ns)
    flow.dst_failed_pct = _percent(dst.failed, dst.settled)
    flow.dst_flows, flow.dst_burst = dst.flows, dst.burst
    flow.dst_fan_in, flow.dst_ports = max(dst.hosts, 1), max(dst.ports, 1)

    pair = _add_outcome(hosts, keys[2], failed, now_ns)
    flow.pair_failed_pct = _percent(pair.failed, pair.settled)
    flow.pair_flows, flow.pair_ports = pair.flows, max(pair.ports, 1)

    channel = _add_outcome(hosts, keys[3], failed, now_ns)
    flow.channel_failed_pct = _percent(channel.failed, channel.settled)
    flow.channel_flows, flow.channel_burst = channel.flows, channel.burst
    flow.channel_gap_s = channel.gap_s
    flow.channel_jitter_pct = _percent(channel.jitter_s, channel.gap_s) if channel.beats else 100

    sweep = _add_outcome(hosts, keys[4], failed, now_ns)
    flow.sweep_failed_pct = _percent(sweep.failed, sweep.settled)
    flow.sweep_hosts, flow.sweep_burst = max(sweep.hosts, 1), sweep.burst
    flow.sweep_adjacent_pct = _percent(sweep.adjacent, sweep.hosts)

    service = _add_outcome(hosts, keys[5], failed, now_ns)
    flow.service_failed_pct = _percent(service.failed, service.settled)
    flow.service_flows, flow.service_burst = service.flows, service.burst
    flow.service_clients = max(service.hosts, 1)

    flow.src_port_flows = _add_outcome(hosts, keys[6], failed, now_ns).flows
    flow.reach = _reach(flow)


@inlined
def _reach(flow: Record) -> int:
    src, dst = np.int64(flow.src_low), np.int64(flow.dst_low)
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
