"""What is kept of an open flow, and how a packet adds to it. Its size does not grow."""

import numpy as np

from qwarden.capture.hashing import LINKS
from qwarden.capture.packets import ENDPOINTS, SECOND_NS, WHOLE
from qwarden.jit import Record, inlined

# CICFlowMeter's definitions.
_SUBFLOW_GAP_S = 1.0
_IDLE_GAP_S = 5.0
_BULK_GAP_NS = SECOND_NS
_BULK_PACKETS = 4

FLAG_NAMES = ("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr")  # in the order of their bits
_GAPS = [("gap_squares", "f8"), ("gap_min_s", "f4"), ("gap_max_s", "f4")]

_SIDE = np.dtype(
    [
        ("first_ns", "i8"),
        ("last_ns", "i8"),
        ("bytes", "u8"),
        ("header_bytes", "u8"),
        ("payload_bytes", "u8"),
        ("payload_squares", "f8"),
        *_GAPS,
        ("packets", "u4"),
        ("data_packets", "u4"),
        ("payload_min", "u4"),
        ("payload_max", "u4"),
        ("flags", "u4", (len(FLAG_NAMES),)),
        ("bulk_bytes", "u8"),
        ("bulks", "u4"),
        ("bulk_packets", "u4"),
        ("bulk_s", "f4"),
        ("initial_window", "u2"),
        ("header_min", "u1"),
        ("ttl", "u1"),
    ],
    align=True,
)

FLOW = np.dtype(
    [
        *LINKS,
        ("next_in_line", "u4"),
        ("due_ns", "i8"),
        ("end_ns", "i8"),
        ("is_fresh", "?"),  # it has packets that no checkpoint has shown
        ("is_closed", "?"),  # it takes no more packets
        ("has_lookups", "?"),
        ("run_side", "u1"),
        ("initial_sequence", "u4"),
        *ENDPOINTS,
        ("is_fragmented", "?"),
        ("run_packets", "u1"),  # the run of data packets that may become a bulk transfer
        ("serial", "u8"),  # how many flows were opened before it
        ("start_ns", "i8"),
        *_GAPS,
        ("run_last_ns", "i8"),
        ("run_s", "f4"),
        ("run_bytes", "u4"),
        ("sides", _SIDE, (2,)),
        ("subflow_breaks", "u4"),
        ("idle_periods", "u4"),
        ("active_since_s", "f4"),
        *((f"active_{part}", "f4") for part in ("squares", "min_s", "max_s")),
        *((f"idle_{part}", "f4") for part in ("total_s", "squares", "min_s", "max_s")),
        ("padding", "u1", (8,)),  # to a whole number of cache lines
    ],
    align=True,
)


@inlined
def add_packet(flow: Record, direction: int, packet: Record) -> None:
    """A packet that comes out of order has a gap of zero, and may move the start back."""
    side, time_ns, payload = flow.sides[direction], packet.time_ns, packet.payload_bytes
    earlier = flow.sides[0].packets + flow.sides[1].packets
    if earlier:
        _add_pause(flow, _add_gap(flow, time_ns - flow.end_ns, earlier == 1))
    flow.start_ns, flow.end_ns = min(flow.start_ns, time_ns), max(flow.end_ns, time_ns)
    flow.is_fresh = True
    flow.is_fragmented |= packet.fragment != WHOLE

    if side.packets:
        _add_gap(side, time_ns - side.last_ns, side.packets == 1)
        side.first_ns, side.last_ns = min(side.first_ns, time_ns), max(side.last_ns, time_ns)
        side.payload_min = min(side.payload_min, payload)
        if packet.header_bytes:  # a later fragment has none
            side.header_min = min(side.header_min, packet.header_bytes)
    else:
        side.first_ns = side.last_ns = time_ns
        side.payload_min, side.header_min = payload, packet.header_bytes
        side.initial_window, side.ttl = packet.window, packet.ttl
    side.packets += 1
    side.bytes += packet.ip_bytes
    side.header_bytes += packet.header_bytes
    for bit in range(len(FLAG_NAMES)):
        side.flags[bit] += packet.tcp_flags >> bit & 1
    if payload:
        side.data_packets += 1
        side.payload_bytes += payload
        side.payload_squares += float(payload) ** 2
        side.payload_max = max(side.payload_max, payload)
        _add_to_run(flow, direction, time_ns, payload)


@inlined
def _add_gap(gaps: Record, gap_ns: int, is_first: bool) -> float:
    gap_s = max(gap_ns, 0) * 1e-9
    gaps.gap_squares += gap_s**2
    gaps.gap_min_s = gap_s if is_first else min(gaps.gap_min_s, gap_s)
    gaps.gap_max_s = max(gaps.gap_max_s, gap_s)
    return gap_s


@inlined
def _add_pause(flow: Record, gap_s: float) -> None:
    if gap_s <= _SUBFLOW_GAP_S:
        return
    flow.subflow_breaks += 1
    if gap_s <= _IDLE_GAP_S:
        return
    age_s = (flow.end_ns - flow.start_ns) * 1e-9
    active_s = max(age_s - flow.active_since_s, 0.0)
    flow.active_since_s = age_s + gap_s
    flow.active_min_s = min(flow.active_min_s, active_s) if flow.idle_periods else active_s
    flow.active_max_s = max(flow.active_max_s, active_s)
    flow.active_squares += active_s**2
    flow.idle_min_s = min(flow.idle_min_s, gap_s) if flow.idle_periods else gap_s
    flow.idle_max_s = max(flow.idle_max_s, gap_s)
    flow.idle_total_s += gap_s
    flow.idle_squares += gap_s**2
    flow.idle_periods += 1


@inlined
def _add_to_run(flow: Record, direction: int, time_ns: int, payload: int) -> None:
    """A bulk transfer is four or more data packets one way, with no long gap and no data back."""
    gap_ns = max(time_ns - flow.run_last_ns, 0)
    if not flow.run_packets or flow.run_side != direction or gap_ns > _BULK_GAP_NS:
        flow.run_side, flow.run_packets, flow.run_bytes, flow.run_s = direction, 0, 0, 0.0
        gap_ns = 0
    flow.run_last_ns = time_ns
    flow.run_packets = min(flow.run_packets + 1, _BULK_PACKETS + 1)
    flow.run_bytes += payload
    flow.run_s += gap_ns * 1e-9
    if flow.run_packets >= _BULK_PACKETS:  # book what the run has gathered since it was last booked
        side, is_new = flow.sides[direction], flow.run_packets == _BULK_PACKETS
        side.bulks += is_new
        side.bulk_packets += _BULK_PACKETS if is_new else 1
        side.bulk_bytes += flow.run_bytes
        side.bulk_s += flow.run_s
        flow.run_bytes, flow.run_s = 0, 0.0
