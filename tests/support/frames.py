"""Frames and capture files built byte by byte, with none of the product's code."""

import ipaddress
import struct

import polars as pl

from qwarden.files import Input
from qwarden.flows.settings import FlowSettings
from qwarden.flows.stream import CaptureFlows

CLIENT, SERVER = "10.0.0.1", "192.0.2.7"
EPOCH_S = 1_700_000_000


def ethernet(payload, ethertype=0x0800):
    return bytes(range(12)) + struct.pack(">H", ethertype) + payload


def ip(payload, protocol, src=CLIENT, dst=SERVER, *, length=None, ident=0, place=0, ttl=64):
    addresses = ipaddress.ip_address(src).packed + ipaddress.ip_address(dst).packed
    if ":" in src:
        length = len(payload) if length is None else length
        return struct.pack(">IHBB", 6 << 28, length, protocol, ttl) + addresses + payload
    length = 20 + len(payload) if length is None else length
    header = struct.pack(">BxHHHBB2x", 0x45, length, ident, place, ttl, protocol)
    return header + addresses + payload


def tcp(flags, payload=b"", src_port=40000, dst_port=80, sequence=1, window=1000):
    bits = sum(1 << "FSRPAUEC".index(flag) for flag in flags)
    return struct.pack(">HHI4xBBH4x", src_port, dst_port, sequence, 0x50, bits, window) + payload


def udp(payload=b"", src_port=40000, dst_port=7000):
    return struct.pack(">HHH2x", src_port, dst_port, 8 + len(payload)) + payload


def query(name):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return struct.pack(">HHH6x", 7, 0x0100, 1) + labels + b"\0\0\1\0\1"


def out(flags, size=0, **fields):
    """A TCP segment from the client."""
    return ethernet(ip(tcp(flags, bytes(size), **fields), 6))


def back(flags, size=0, **fields):
    return ethernet(ip(tcp(flags, bytes(size), 80, 40000, **fields), 6, SERVER, CLIENT))


def timed(frames):
    """(seconds, frame) pairs; bare frames come a millisecond apart."""
    return [f if isinstance(f, tuple) else (n / 1000, f) for n, f in enumerate(frames)]


def pcap(frames, link_type=1, *, order="<", nano=False, snap=1 << 21):
    unit = 10**9 if nano else 10**6
    magic = 0xA1B23C4D if nano else 0xA1B2C3D4
    parts = [struct.pack(f"{order}IHH8xII", magic, 2, 4, snap, link_type)]
    for seconds, frame in timed(frames):
        whole, ticks = divmod(round(seconds * unit), unit)
        header = (EPOCH_S + whole, ticks, len(frame[:snap]), len(frame))
        parts += [struct.pack(f"{order}IIII", *header), frame[:snap]]
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    length = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + length + body + length


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link_type=1, options=b"", order="<"):
    return block(1, struct.pack(f"{order}H2xI", link_type, 0) + options, order)


def packet_block(frame, ticks, number=0, order="<"):
    header = (number, ticks >> 32, ticks & 0xFFFFFFFF, len(frame), len(frame))
    return block(6, struct.pack(f"{order}5I", *header) + frame, order)


def pcapng(frames):
    blocks = (packet_block(frame, round((EPOCH_S + s) * 1e6)) for s, frame in timed(frames))
    return section() + interface() + b"".join(blocks)


def read_flows(*paths, **settings):
    """The flows of these files as one stream, in order of start, and the counts."""
    capture = CaptureFlows([Input(path) for path in paths], FlowSettings(**settings))
    batches = list(capture.batches())
    flows = pl.concat(batches).sort("start", maintain_order=True) if batches else pl.DataFrame()
    return flows, capture.counts
