"""Sessions' header rows by dpkt or pyshark. Runs in the peers' environment; prints packets/s."""

import sys
import time
from collections import defaultdict

SIDE = 54


def with_dpkt(path):
    import dpkt

    with open(path, "rb") as file:  # noqa: PTH123
        for _, frame in dpkt.pcap.Reader(file):
            try:
                ip = dpkt.ethernet.Ethernet(frame).data
            except dpkt.UnpackError:
                continue
            if isinstance(ip, dpkt.ip.IP | dpkt.ip6.IP6):
                ports = getattr(ip.data, "sport", 0), getattr(ip.data, "dport", 0)
                yield getattr(ip, "p", 0), (ip.src, ports[0]), (ip.dst, ports[1]), frame


def with_pyshark(path):
    import pyshark

    with pyshark.FileCapture(path, keep_packets=False, use_json=True, include_raw=True) as capture:
        for packet in capture:
            ip, name = packet.ip if "ip" in packet else packet.ipv6, packet.transport_layer
            layer = packet[name] if name else None
            ports = getattr(layer, "srcport", 0), getattr(layer, "dstport", 0)
            yield name, (str(ip.src), ports[0]), (str(ip.dst), ports[1]), packet.get_raw_packet()


if __name__ == "__main__":
    read = {"dpkt": with_dpkt, "pyshark": with_pyshark}[sys.argv[1]]
    sessions, began = defaultdict(list), time.perf_counter()
    for protocol, sender, receiver, frame in read(sys.argv[2]):
        sessions[protocol, frozenset((sender, receiver))].append(frame[:SIDE].ljust(SIDE, b"\0"))
    packets = sum(len(b"".join(rows)) for rows in sessions.values()) // SIDE
    print(packets / (time.perf_counter() - began))
