"""Keeping the rows of open flows, and handing them out as the flow table's `headers` column.

A session is a chain of cells, one cache line for each packet, in a pool of fixed size.
"""

import logging
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from qwarden.capture.hashing import LINKS, Table, find, link, new_table, unlink
from qwarden.flows.stream import CaptureFlows
from qwarden.flows.stretches import BATCH_ROWS
from qwarden.flows.tracker import Rows
from qwarden.images.layout import HEADERS, MOST_IMAGES, RECORD, SIDE
from qwarden.images.rows import write_row
from qwarden.jit import Record, inlined, kernel

log = logging.getLogger(__name__)

SPARE_CELLS = 1 << 22  # 256 MiB, for packets after their session's first
_MOST_PACKETS = MOST_IMAGES * SIDE

_SESSION = np.dtype(
    [*LINKS, ("first", "u4"), ("last", "u4"), ("packets", "u2"), ("is_full", "?")], align=True
)
_CELL = np.dtype(
    {"names": ["next", "record"], "formats": ["u4", (np.uint8, RECORD)], "itemsize": 64}
)
_STATE = np.dtype(
    [(name, "i8") for name in ("free_session", "sessions", "free_cell", "cells", "spare", "cut")]
)


class Pool(NamedTuple):
    sessions: Table  # keyed by serial number, which no sender can choose
    cells: np.ndarray
    state: np.ndarray


def add_headers(capture: CaptureFlows, spare_cells: int = SPARE_CELLS) -> CaptureFlows:
    """Make this capture's flows come with a `headers` column."""
    capture.tap = partial(HeaderTap, capture.name, capture.settings.max_flows, spare_cells)
    return capture


class HeaderTap:
    """Every session keeps its first packet, and its next ones while there are cells to spare."""

    def __init__(self, name: str, max_flows: int, spare_cells: int) -> None:
        sessions = max_flows + BATCH_ROWS  # those that are open, and those that wait to be shown
        state = np.zeros(1, _STATE)
        state["spare"] = spare_cells
        cells = np.zeros(sessions + spare_cells + 1, _CELL)
        self._pool = Pool(new_table(_SESSION, sessions), cells, state)
        self._name, self._has_warned = name, False

    def see(self, data: np.ndarray, packets: np.ndarray) -> None:
        _keep(self._pool, data, packets)
        if self._pool.state["cut"] and not self._has_warned:
            self._has_warned = True
            log.warning(
                f"{self._name}: so many long sessions are open at once that the images of some "
                "hold only their first packets"
            )

    def columns(self, rows: Rows) -> pl.DataFrame:
        ends = np.zeros(len(rows.flows) + 1, np.int64)
        _measure(self._pool, rows.flows, ends)
        records = np.empty((ends[-1], RECORD), np.uint8)
        _hand_out(self._pool, rows.flows, rows.marks, ends, records)
        joined = records.tobytes()
        sessions = [joined[start:end] for start, end in pairwise((ends * RECORD).tolist())]
        return pl.Series(HEADERS, sessions, pl.Binary).to_frame()


@kernel
def _keep(pool: Pool, data: np.ndarray, packets: np.ndarray) -> None:
    state = pool.state[0]
    for index in range(len(packets)):
        packet = packets[index]
        session = pool.sessions.slots[find(pool.sessions, packet.flow) or _open(pool, packet.flow)]
        if session.is_full:
            continue
        if session.packets and not state.spare:
            session.is_full, state.cut = True, state.cut + 1
            continue
        record = pool.cells[_add_cell(pool, session)].record
        write_row(data, packet, record)
        record[SIDE] = packet.direction


@inlined
def _open(pool: Pool, serial: np.uint64) -> int:
    state, slots = pool.state[0], pool.sessions.slots
    slot: int = state.free_session
    if slot:
        state.free_session = slots[slot].first
        slots[slot] = slots[0]
    else:
        slot = state.sessions = state.sessions + 1
    link(pool.sessions, slot, serial)
    return slot


@inlined
def _add_cell(pool: Pool, session: Record) -> int:
    state = pool.state[0]
    cell: int = state.free_cell
    if cell:
        state.free_cell = pool.cells[cell].next
    else:
        cell = state.cells = state.cells + 1
    if session.packets:
        pool.cells[session.last].next = cell
        state.spare -= 1
    else:
        session.first = cell
    session.last = cell
    session.packets += 1
    session.is_full = session.packets == _MOST_PACKETS
    return cell


@kernel
def _measure(pool: Pool, flows: np.ndarray, ends: np.ndarray) -> None:
    """A flow shown at a checkpoint gets the packets that it had then, not those seen since."""
    for row in range(len(flows)):
        flow = flows[row]
        kept = pool.sessions.slots[find(pool.sessions, flow.serial)].packets
        had = flow.sides[0].packets + flow.sides[1].packets
        ends[row + 1] = ends[row] + min(np.int64(kept), np.int64(had))


@kernel
def _hand_out(
    pool: Pool, flows: np.ndarray, marks: np.ndarray, ends: np.ndarray, records: np.ndarray
) -> None:
    for row in range(len(flows)):
        slot = find(pool.sessions, flows[row].serial)
        cell = pool.sessions.slots[slot].first
        for packet in range(ends[row], ends[row + 1]):
            source, target = pool.cells[cell].record, records[packet]
            for at in range(RECORD):
                target[at] = source[at]
            cell = pool.cells[cell].next
        if marks[row].is_final:
            _release(pool, slot)


@inlined
def _release(pool: Pool, slot: int) -> None:
    state, session = pool.state[0], pool.sessions.slots[slot]
    unlink(pool.sessions, slot)
    pool.cells[session.last].next, state.free_cell = state.free_cell, session.first
    state.spare += np.int64(session.packets) - 1
    session.first, state.free_session = state.free_session, slot
