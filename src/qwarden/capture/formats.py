"""The pcap and pcapng containers: where each frame lies in the bytes, and when it was captured."""

import struct
from typing import NamedTuple

import numpy as np

from qwarden.capture.packets import SECOND_NS, big_endian, little_endian
from qwarden.jit import Record, inlined, kernel, signed

MAX_PACKET_BYTES = 1 << 20
_MAX_BLOCK_BYTES = 16 << 20
_MAX_INTERFACES = 1 << 16
_LAST_SECOND = 2**32  # the year 2106; it keeps every sum of times within 64 bits

# By magic number: nanoseconds in a tick, and bytes in a record's header.
_PCAP_FLAVOURS = {0xA1B2C3D4: (1000, 16), 0xA1B23C4D: (1, 16), 0xA1B2CD34: (1000, 24)}
_PCAP_HEADER_BYTES = 24
_PCAP_VERSION, _PCAPNG_VERSION = 2, 1  # major ones: any other could not be read like these
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_BYTE_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
_END_OF_OPTIONS, _TIME_RESOLUTION, _TIME_OFFSET = 0, 9, 14

_INTERFACE_RECORD = np.dtype(
    [("link_type", "i8"), ("snap_bytes", "i8"), ("ticks_per_s", "u8"), ("offset_s", "i8")]
)

_FINE, _HEADER_BLOCK, _OVERSIZED, _BAD_LENGTH, _NO_INTERFACE = range(5)
_FAULTS = {
    _OVERSIZED: "a packet record is larger than the limit of 1 MiB",
    _BAD_LENGTH: "a block's length is wrong",
    _NO_INTERFACE: "a packet names an interface that the file does not describe",
}


class Indexed(NamedTuple):
    """How far indexing got. With no fault, the next record is incomplete or `frames` is full."""

    frames: int
    stopped_at: int
    fault: str | None = None


def is_capture(head: bytes) -> bool:
    """Whether a file that starts with these bytes is pcap or pcapng."""
    return container_for(head) is not None


def container_for(head: bytes) -> "Pcap | Pcapng | None":
    magics = {int.from_bytes(head[:4], order) for order in ("big", "little")}
    if _SECTION in magics:
        return Pcapng()
    return Pcap() if magics & _PCAP_FLAVOURS.keys() else None


class Pcap:
    def __init__(self) -> None:
        self._layout: tuple[bool, int, int, int] | None = None

    def index(self, data: np.ndarray, at: int, frames: np.ndarray) -> Indexed:
        if self._layout is None:
            if len(data) < _PCAP_HEADER_BYTES:
                return Indexed(0, at)
            big = data[0] == 0xA1
            magic, major, link_type = struct.unpack_from(f"{'<>'[int(big)]}IH14xI", data.data)
            if major != _PCAP_VERSION:
                return Indexed(0, at, f"pcap version {major} is not known")
            # The link type's upper bits describe the frame checksum.
            self._layout = (bool(big), link_type & 0xFFFF, *_PCAP_FLAVOURS[magic])
            at = _PCAP_HEADER_BYTES
        count, at, status = _index_pcap(data, at, frames, *self._layout)
        return Indexed(count, at, _FAULTS.get(status))


class Pcapng:
    """Packet blocks are indexed by a kernel, which stops at the few blocks that describe them."""

    def __init__(self) -> None:
        self._order = "<"
        self._interfaces = np.zeros(0, _INTERFACE_RECORD)
        self._time_ns = 0  # a simple packet block has no time, and takes the one before

    def index(self, data: np.ndarray, at: int, frames: np.ndarray) -> Indexed:
        total = 0
        while True:
            count, at, status, self._time_ns = _index_pcapng(
                data, at, frames[total:], self._order == ">", self._interfaces, self._time_ns
            )
            total += count
            if status != _HEADER_BLOCK:
                return Indexed(total, at, _FAULTS.get(status))
            try:
                length = self._read_header_block(data.data[at:])
            except (ValueError, struct.error) as fault:
                return Indexed(total, at, f"a header block is damaged ({fault})")
            if not length:
                return Indexed(total, at)
            at += length

    def _read_header_block(self, rest: memoryview) -> int:
        """Take in a section's or an interface's description; 0 if it is incomplete."""
        opens_section = int.from_bytes(rest[:4]) == _SECTION
        if opens_section:
            if bytes(rest[8:12]) not in _BYTE_ORDERS:
                raise ValueError("unknown byte order")
            self._order = _BYTE_ORDERS[bytes(rest[8:12])]
        length: int = struct.unpack_from(f"{self._order}I", rest, 4)[0]
        if not 20 <= length <= _MAX_BLOCK_BYTES or length % 4:
            raise ValueError("wrong length")
        if length > len(rest):
            return 0
        if rest[length - 4 : length] != rest[4:8]:
            raise ValueError("wrong length")
        if opens_section:
            if (major := struct.unpack_from(f"{self._order}H", rest, 12)[0]) != _PCAPNG_VERSION:
                raise ValueError(f"pcapng version {major} is not known")
            self._interfaces = np.zeros(0, _INTERFACE_RECORD)
        elif len(self._interfaces) == _MAX_INTERFACES:
            raise ValueError(f"more than {_MAX_INTERFACES:,} interfaces")
        else:
            self._interfaces = np.append(self._interfaces, self._interface(rest[8 : length - 4]))
        return length

    def _interface(self, body: memoryview) -> np.ndarray:
        link_type, snap_bytes = struct.unpack_from(f"{self._order}H2xI", body)
        ticks_per_s, offset_s, at = 1_000_000, 0, 8
        while at + 4 <= len(body):
            option, size = struct.unpack_from(f"{self._order}HH", body, at)
            if option == _END_OF_OPTIONS:
                break
            if option == _TIME_RESOLUTION:
                (power,) = struct.unpack_from("B", body, at + 4)
                ticks_per_s = (2 if power & 0x80 else 10) ** (power & 0x7F)
            elif option == _TIME_OFFSET:
                (offset_s,) = struct.unpack_from(f"{self._order}q", body, at + 4)
            at += 4 + size + -size % 4
        if ticks_per_s >= 2**64 or abs(offset_s) > _LAST_SECOND:
            raise ValueError("impossible clock")
        described = (link_type, snap_bytes or MAX_PACKET_BYTES, ticks_per_s, offset_s)
        return np.array([described], _INTERFACE_RECORD)


@inlined
def _number(data: np.ndarray, at: int, size: int, big: bool) -> int:
    return big_endian(data, at, size) if big else little_endian(data, at, size)


@kernel
def _index_pcap(
    data: np.ndarray,
    at: int,
    frames: np.ndarray,
    big: bool,
    link_type: int,
    tick_ns: int,
    header_bytes: int,
) -> tuple[int, int, int]:
    count = 0
    while count < len(frames) and at + header_bytes <= len(data):
        captured = _number(data, at + 8, 4, big)
        if captured > MAX_PACKET_BYTES:
            return count, at, _OVERSIZED
        if at + header_bytes + captured > len(data):
            break
        frame = frames[count]
        frame.time_ns = _number(data, at, 4, big) * SECOND_NS
        frame.time_ns += _number(data, at + 4, 4, big) * tick_ns
        frame.at, frame.captured = at + header_bytes, captured
        frame.on_wire, frame.link_type = _number(data, at + 12, 4, big), link_type
        at += header_bytes + captured
        count += 1
    return count, at, _FINE


@kernel
def _index_pcapng(
    data: np.ndarray, at: int, frames: np.ndarray, big: bool, interfaces: np.ndarray, time_ns: int
) -> tuple[int, int, int, int]:
    count, status = 0, _FINE
    while status == _FINE and count < len(frames) and at + 12 <= len(data):
        kind, length = _number(data, at, 4, big), _number(data, at + 4, 4, big)
        holds_packet = kind in (_PACKET, _OLD_PACKET, _SIMPLE_PACKET)
        if kind in (_SECTION, _INTERFACE):
            status = _HEADER_BLOCK
        elif length < 12 or length % 4 or length > _MAX_BLOCK_BYTES:
            status = _OVERSIZED if holds_packet and length > _MAX_BLOCK_BYTES else _BAD_LENGTH
        elif at + length > len(data):
            break
        elif _number(data, at + length - 4, 4, big) != length:
            status = _BAD_LENGTH
        elif holds_packet:
            frames[count].time_ns = time_ns
            status = _packet_block(data, at, kind, length, big, interfaces, frames[count])
            if status == _FINE:
                time_ns = frames[count].time_ns
                at, count = at + length, count + 1
        else:
            at += length
    return count, at, status, time_ns


@inlined
def _packet_block(
    data: np.ndarray,
    at: int,
    kind: int,
    length: int,
    big: bool,
    interfaces: np.ndarray,
    frame: Record,
) -> int:
    simple = kind == _SIMPLE_PACKET
    header_bytes = 12 if simple else 28
    if length < header_bytes + 4:
        return _BAD_LENGTH
    number = 0 if simple else _number(data, at + 8, 4 if kind == _PACKET else 2, big)
    if number >= len(interfaces):
        return _NO_INTERFACE
    interface = interfaces[number]
    frame.at, frame.link_type = at + header_bytes, interface.link_type
    frame.on_wire = _number(data, at + header_bytes - 4, 4, big)
    if simple:
        frame.captured = min(frame.on_wire, interface.snap_bytes, length - 16)
    else:
        frame.captured = _number(data, at + 20, 4, big)
        ticks = _number(data, at + 12, 4, big) << 32 | _number(data, at + 16, 4, big)
        frame.time_ns = _nanoseconds(np.uint64(ticks), interface)
    if frame.captured > MAX_PACKET_BYTES:
        return _OVERSIZED
    return _BAD_LENGTH if header_bytes + frame.captured + 4 > length else _FINE


@inlined
def _nanoseconds(ticks: np.uint64, interface: Record) -> int:
    seconds = signed(min(ticks // interface.ticks_per_s, np.uint64(2 * _LAST_SECOND)))
    fraction_ns = int(ticks % interface.ticks_per_s * (SECOND_NS / interface.ticks_per_s))
    return int(min(max(seconds + interface.offset_s, 0), _LAST_SECOND) * SECOND_NS + fraction_ns)
