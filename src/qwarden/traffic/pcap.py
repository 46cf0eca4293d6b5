"""Simulated traffic as a pcap file: headers, and of the payloads only DNS queries."""

import struct

import numpy as np

from qwarden.capture.packets import ICMP, SECOND_NS, TCP, UDP
from qwarden.files import StrPath, atomic_output
from qwarden.traffic.traffic import Traffic

_FILE_HEADER = struct.pack("<IHH8xII", 0xA1B23C4D, 2, 4, 65535, 1)
_ETHERNET = bytes.fromhex("020000000002 020000000001 0800")
_NO_OPERATION = b"\1"


def write_pcap(path: StrPath, traffic: Traffic) -> None:
    """Write IPv4 traffic as Ethernet frames, each cut short where its known bytes end."""
    names = traffic.packets.dtype.names or ()
    with atomic_output(path) as scratch, scratch.open("wb") as file:
        file.write(_FILE_HEADER)
        for values in traffic.packets.tolist():
            packet = dict(zip(names, values, strict=True))
            frame = _frame(packet, traffic.data)
            on_wire = len(_ETHERNET) + packet["ip_bytes"]
            file.write(
                struct.pack("<4I", *divmod(packet["time_ns"], SECOND_NS), len(frame), on_wire)
            )
            file.write(frame)


def _frame(packet: dict[str, int], data: np.ndarray) -> bytes:
    network = (packet[name] for name in ("ip_bytes", "ttl", "protocol", "src_low", "dst_low"))
    payload = data[packet["transport_at"] + packet["header_bytes"] : packet["end_at"]]
    return (
        _ETHERNET
        + struct.pack(">BxH4xBB2xII", 0x45, *network)
        + _transport(packet)
        + payload.tobytes()
    )


def _transport(packet: dict[str, int]) -> bytes:
    ports, size = (packet["src_port"], packet["dst_port"]), packet["header_bytes"]
    if packet["protocol"] == TCP:
        fields = (packet["sequence"], size << 2, packet["tcp_flags"], packet["window"])
        return struct.pack(">HHI4xBBH4x", *ports, *fields).ljust(size, _NO_OPERATION)
    if packet["protocol"] == UDP:
        return struct.pack(">HHH2x", *ports, size + packet["payload_bytes"])
    is_echo = packet["protocol"] == ICMP and set(ports) == {0, 8}
    return struct.pack(">BB6x", ports[0], 0 if is_echo else ports[1])
