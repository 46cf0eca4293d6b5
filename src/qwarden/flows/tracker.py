"""The table of open flows: which flow a packet belongs to, and when a flow is shown or finished.

All time is packet time. A flow waits in one line after another, each with a fixed delay, so every
line is in order of due time and a packet never has to move its flow. What comes out depends on the
packets alone: not on batch sizes, nor on the hash secret.
"""

from typing import NamedTuple

import numpy as np

from qwarden.capture.decode import icmp_partner
from qwarden.capture.hashing import (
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
from qwarden.capture.packets import (
    ACK,
    ICMP,
    ICMPV6,
    LATER_FRAGMENT,
    SECOND_NS,
    SYN,
    TCP,
    UDP,
    copy_endpoints,
)
from qwarden.flows import dns
from qwarden.flows.dns import note_query
from qwarden.flows.hosts import CONTEXT, EVENT, RECALLED, SETTLE_NS, STARTED, outcome
from qwarden.flows.record import FLOW, add_packet
from qwarden.flows.settings import FlowSettings
from qwarden.jit import Record, inlined, kernel, outlined, signed

# Checkpoints come at ages of 2, 10 and 40 seconds, and every 45 seconds from then on.
_DELAYS_NS = (SETTLE_NS, 8 * SECOND_NS, 30 * SECOND_NS, 45 * SECOND_NS)
_CLOCK_RESET_NS = 60 * SECOND_NS  # a step back this long starts afresh
_NEVER = 2**63 - 1
_LOOK_AHEAD = 16
_EVENTS = 1 << 17
_DNS_PORT = dns.PORT
_FINS, _SYNS, _RESETS = range(3)  # places in a side's counts of flags
_LOWEST_CLIENT_PORT = 1024

_STATE = np.dtype(
    [
        *((name, "i8") for name in ("idle_ns", "tcp_idle_ns", "active_ns", "shows_open_flows")),
        *((name, "i8") for name in ("clock_ns", "due_ns", "free", "used", "evicted", "resets")),
        *((name, "i8") for name in ("opened", "rows", "events")),
        ("first", "u4", (len(_DELAYS_NS),)),
        ("last", "u4", (len(_DELAYS_NS),)),
    ]
)
_MARK = np.dtype([("seen_ns", "i8"), ("slot", "u4"), ("is_final", "?")], align=True)


class Tracker(NamedTuple):
    flows: Table
    lookups: np.ndarray  # beside the flows, and touched only for DNS
    events: np.ndarray  # for host context, since they were last replayed
    secret: np.ndarray
    keys: np.ndarray  # of the next few packets
    scratch: np.ndarray
    state: np.ndarray


class Rows(NamedTuple):
    """Copies of flows, in the order in which they were shown or finished."""

    flows: np.ndarray
    lookups: np.ndarray
    marks: np.ndarray
    contexts: np.ndarray  # filled in by replaying the events


def new_tracker(settings: FlowSettings, *, shows_open_flows: bool) -> Tracker:
    state = np.zeros(1, _STATE)
    state["idle_ns"] = settings.idle_s * SECOND_NS
    state["tcp_idle_ns"] = settings.tcp_idle_s * SECOND_NS
    state["active_ns"] = settings.active_s * SECOND_NS
    state["shows_open_flows"] = shows_open_flows
    flows = new_table(FLOW, settings.max_flows)
    lookups = np.zeros(len(flows.slots), dns.LOOKUPS)
    keys = np.zeros(_LOOK_AHEAD, np.uint64)
    return Tracker(
        flows, lookups, np.empty(_EVENTS, EVENT), new_secret(), keys, dns.new_scratch(), state
    )


def new_rows(size: int) -> Rows:
    return Rows(*(np.empty(size, dtype) for dtype in (FLOW, dns.LOOKUPS, _MARK, CONTEXT)))


@kernel
def track(
    tracker: Tracker, data: np.ndarray, packets: np.ndarray, is_last: bool, rows: Rows
) -> tuple[int, bool]:
    """Take packets until `rows` is full. Gives how many, and whether all the work is done.

    After the last packets, every flow is finished.
    """
    state, flows = tracker.state[0], tracker.flows
    for index in range(min(_LOOK_AHEAD, len(packets))):
        tracker.keys[index] = _flow_key(tracker.secret, packets[index])
    for index in range(len(packets)):
        packet = packets[index]
        if packet.time_ns < state.clock_ns - _CLOCK_RESET_NS:
            if not _visit_until(tracker, _NEVER - 1, True, rows):
                return index, False
            state.clock_ns, state.resets = packet.time_ns, state.resets + 1
        state.clock_ns = max(state.clock_ns, packet.time_ns)
        if state.due_ns <= state.clock_ns and not _visit_until(
            tracker, state.clock_ns, False, rows
        ):
            return index, False

        key = _next_key(tracker, packets, index)
        slot = find(flows, key)
        if not (slot and _goes_on(state, flows.slots[slot], packet)):
            if _is_full(state, rows):
                return index, False
            if not state.free and state.used + 1 == len(flows.slots):
                _visit(tracker, _oldest_line(state), True, rows)
                state.evicted += 1
                slot = find(flows, key)
            slot = _open(tracker, packet, key, slot)
            _add_event(tracker, STARTED, slot, state.clock_ns)
        _add(tracker, slot, data, packet)
    return len(packets), _visit_until(
        tracker, _NEVER - 1 if is_last else state.clock_ns, is_last, rows
    )


@inlined
def _is_full(state: Record, rows: Rows) -> bool:
    """Whether there may be no room to finish one flow and open another."""
    return bool(state.rows == len(rows.flows) or state.events + 3 > _EVENTS)


@inlined
def _next_key(tracker: Tracker, packets: np.ndarray, index: int) -> np.uint64:
    """A packet's key. Meanwhile, the flows of the packets after it are fetched from memory."""
    keys = tracker.keys
    key: np.uint64 = keys[index % _LOOK_AHEAD]
    if index + _LOOK_AHEAD < len(packets):
        keys[index % _LOOK_AHEAD] = _flow_key(tracker.secret, packets[index + _LOOK_AHEAD])
        prefetch_bucket(tracker.flows, keys[index % _LOOK_AHEAD])
        prefetch_slot(tracker.flows, keys[(index + _LOOK_AHEAD // 2) % _LOOK_AHEAD])
    return key


@inlined
def _add_event(tracker: Tracker, kind: int, slot: int, time_ns: int) -> None:
    event = tracker.events[tracker.state[0].events]
    copy_endpoints(tracker.flows.slots[slot], event)
    event.kind, event.slot, event.time_ns = kind, slot, time_ns
    tracker.state[0].events += 1


@inlined
def _flow_key(secret: np.ndarray, packet: Record) -> np.uint64:
    """The same in both directions, but for ICMP messages that have no reply."""
    protocol = signed(packet.protocol) << 16
    src = mix(secret, mix(secret, packet.src_high, packet.src_low), protocol | packet.src_port)
    dst = mix(secret, mix(secret, packet.dst_high, packet.dst_low), protocol | packet.dst_port)
    is_icmp = packet.protocol in (ICMP, ICMPV6)
    if is_icmp and icmp_partner(packet.protocol, signed(packet.src_port)) < 0:
        return mix(secret, src, dst)
    return src + dst


@inlined
def _direction(flow: Record, packet: Record) -> int:
    """0 from the side that opened the flow, 1 from the other."""
    return int(
        (packet.src_low != flow.src_low)
        | (packet.src_port != flow.src_port)
        | (packet.src_high != flow.src_high)
    )


@inlined
def _has_ended(flow: Record) -> bool:
    fwd, bwd = flow.sides[0].flags, flow.sides[1].flags
    return bool(fwd[_RESETS] or bwd[_RESETS] or (fwd[_FINS] and bwd[_FINS]))


@inlined
def _is_idle(state: Record, flow: Record, now_ns: int) -> bool:
    silence_ns = now_ns - flow.end_ns
    if silence_ns <= min(state.idle_ns, state.tcp_idle_ns):
        return False
    has_data = flow.sides[0].data_packets or flow.sides[1].data_packets
    is_open = flow.protocol == TCP and has_data and not _has_ended(flow)
    return bool(silence_ns > (state.tcp_idle_ns if is_open else state.idle_ns))


@inlined
def _is_new_connection(flow: Record, packet: Record) -> bool:
    """Whether a SYN reuses the ports. A closed connection keeps its stragglers until one does."""
    if packet.tcp_flags & (SYN | ACK) != SYN:
        return False
    fwd, bwd = flow.sides[0], flow.sides[1]
    if _direction(flow, packet):  # both sides may open at once
        return _has_ended(flow) or not fwd.flags[_SYNS]
    if not fwd.flags[_SYNS]:  # the SYN-ACK may have been captured first
        return bool(fwd.packets or not bwd.flags[_SYNS])
    is_retry = packet.sequence == flow.initial_sequence
    return not is_retry or (_has_ended(flow) and bwd.flags[_SYNS] != 0)


@inlined
def _goes_on(state: Record, flow: Record, packet: Record) -> bool:
    is_too_old = packet.time_ns - flow.start_ns >= state.active_ns
    return not (
        is_too_old or _is_idle(state, flow, packet.time_ns) or _is_new_connection(flow, packet)
    )


@inlined
def _is_reply(packet: Record) -> bool:
    """Whether the first packet seen of a flow comes from the side that did not open it."""
    if packet.tcp_flags & SYN:
        return bool(packet.tcp_flags & ACK)
    return bool(packet.protocol == TCP and packet.src_port < _LOWEST_CLIENT_PORT <= packet.dst_port)


@inlined
def _open(tracker: Tracker, packet: Record, key: np.uint64, ended: int) -> int:
    """Open a flow, in place of the one in slot `ended` if that is not 0."""
    state, flows = tracker.state[0], tracker.flows
    is_reply = _is_reply(packet)
    if ended:
        before = flows.slots[ended]
        unlink(flows, ended)
        before.is_closed = True
        if not (packet.tcp_flags & SYN or _is_idle(state, before, packet.time_ns)):
            is_reply = _direction(before, packet) == 1  # a long flow keeps its direction

    slot: int = state.free
    if slot:
        state.free = flows.slots[slot].next_in_line
        prefetch(flows.slots, state.free)
        flows.slots[slot] = flows.slots[0]
    else:
        slot = state.used = state.used + 1
        prefetch(flows.slots, slot + 2)
    link(flows, slot, key)
    flow = flows.slots[slot]
    copy_endpoints(packet, flow)
    if is_reply:
        flow.src_high, flow.dst_high = flow.dst_high, flow.src_high
        flow.src_low, flow.dst_low = flow.dst_low, flow.src_low
        flow.src_port, flow.dst_port = flow.dst_port, flow.src_port
    flow.start_ns = flow.end_ns = packet.time_ns
    flow.serial, state.opened = state.opened, state.opened + 1
    _join_line(tracker, 0, slot, state.clock_ns)
    return slot


@inlined
def _add(tracker: Tracker, slot: int, data: np.ndarray, packet: Record) -> None:
    flow = tracker.flows.slots[slot]
    direction = _direction(flow, packet)
    packet.flow, packet.direction = flow.serial, direction
    add_packet(flow, direction, packet)
    if packet.tcp_flags & SYN and direction == 0:
        flow.initial_sequence = packet.sequence
    if (
        packet.dst_port == _DNS_PORT
        and packet.protocol == UDP
        and packet.fragment != LATER_FRAGMENT
    ):
        if not flow.has_lookups:
            flow.has_lookups = True
            tracker.lookups[slot] = tracker.lookups[0]
        note_query(data, packet, tracker.lookups[slot], tracker.scratch)


@inlined
def _join_line(tracker: Tracker, line: int, slot: int, now_ns: int) -> None:
    state, flow = tracker.state[0], tracker.flows.slots[slot]
    flow.due_ns, flow.next_in_line = now_ns + _DELAYS_NS[line], 0
    if state.first[line]:
        tracker.flows.slots[state.last[line]].next_in_line = slot
    else:
        state.first[line] = slot
    state.last[line] = slot
    state.due_ns = min(state.due_ns, flow.due_ns)


@inlined
def _next_due(tracker: Tracker) -> int:
    """The line whose first flow is due soonest, or -1. Notes when that is."""
    state, soonest = tracker.state[0], -1
    state.due_ns = _NEVER
    for line in range(len(_DELAYS_NS)):
        if state.first[line] and tracker.flows.slots[state.first[line]].due_ns < state.due_ns:
            soonest, state.due_ns = line, tracker.flows.slots[state.first[line]].due_ns
    return soonest


@inlined
def _oldest_line(state: Record) -> int:
    line = len(_DELAYS_NS) - 1
    while not state.first[line]:
        line -= 1
    return line


@inlined
def _visit_until(tracker: Tracker, time_ns: int, must_finish: bool, rows: Rows) -> bool:
    """Visit the flows that are due by then. False if `rows` fills up first."""
    state = tracker.state[0]
    line = _next_due(tracker)
    while state.due_ns <= time_ns:
        if _is_full(state, rows):
            return False
        _visit(tracker, line, must_finish, rows)
        line = _next_due(tracker)
    return True


@outlined
def _visit(tracker: Tracker, line: int, must_finish: bool, rows: Rows) -> None:
    """Take the first flow of a line to its checkpoint: show it, finish it, or let it wait on."""
    state, flows = tracker.state[0], tracker.flows
    slot = state.first[line]
    flow = flows.slots[slot]
    state.first[line] = flow.next_in_line
    prefetch(flows.slots, flows.slots[flow.next_in_line].next_in_line)
    prefetch_bucket(flows, flows.slots[flow.next_in_line].hash)
    now_ns = min(flow.due_ns, state.clock_ns)
    if line == 0:
        fwd, bwd = flow.sides[0], flow.sides[1]
        kind = outcome(flow, fwd.packets, bwd.packets, fwd.bytes + bwd.bytes)
        _add_event(tracker, kind, slot, now_ns)

    is_final = must_finish or flow.is_closed or _is_idle(state, flow, now_ns)
    if is_final or (flow.is_fresh and state.shows_open_flows):
        rows.flows[state.rows] = flow
        rows.lookups[state.rows] = tracker.lookups[slot if flow.has_lookups else np.uint32(0)]
        mark = rows.marks[state.rows]
        mark.seen_ns, mark.slot, mark.is_final = now_ns, slot, is_final
        _add_event(tracker, RECALLED, slot, now_ns)
        state.rows += 1
        flow.is_fresh = False
    if is_final:
        if not flow.is_closed:
            unlink(flows, slot)
        flow.next_in_line, state.free = state.free, slot
    else:
        _join_line(tracker, min(line + 1, len(_DELAYS_NS) - 1), slot, flow.due_ns)
