"""Labelled packets in memory, simulated or read from a capture."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from qwarden.capture.packets import PACKET, SECOND_NS

KINDS = (
    "benign",
    "syn_flood",
    "udp_flood",
    "icmp_flood",
    "http_flood",
    "reflection",
    "port_scan",
    "host_sweep",
    "brute_force",
    "slow_http",
    "c2_beacon",
    "dns_tunnel",
)
UNLABELLED = -1


class Traffic(NamedTuple):
    """Decoded packets in order of time, the bytes that they point into, and a label for each."""

    data: np.ndarray
    packets: np.ndarray
    labels: np.ndarray  # places in a list of classes, benign first

    def where(self, kept: np.ndarray) -> Self:
        return self._replace(packets=self.packets[kept], labels=self.labels[kept])

    def labelled(self, kind: str) -> Self:
        return self._replace(labels=np.full(len(self.packets), KINDS.index(kind), np.int16))

    def changed(self, **fields: Any) -> Self:
        packets = self.packets.copy()
        for name, values in fields.items():
            packets[name] = values
        return self._replace(packets=packets)

    def delayed(self, seconds: float) -> Self:
        return self.changed(time_ns=self.packets["time_ns"] + int(seconds * SECOND_NS))


def unlabelled(data: np.ndarray, packets: np.ndarray) -> Traffic:
    return Traffic(data, packets, np.full(len(packets), UNLABELLED, np.int16))


def merged(parts: Sequence[Traffic]) -> Traffic:
    """All the parts on one wire."""
    packets = np.concatenate([part.packets for part in parts], dtype=PACKET)
    starts = np.cumsum([0, *(len(part.data) for part in parts[:-1])], dtype=np.uint32)
    shift = np.repeat(starts, [len(part.packets) for part in parts])
    for place in ("network_at", "transport_at", "end_at"):
        packets[place] += shift
    data = np.concatenate([part.data for part in parts])
    whole = Traffic(data, packets, np.concatenate([part.labels for part in parts]))
    return whole.where(np.argsort(packets["time_ns"], kind="stable"))


def conversation_keys(records: Any) -> np.ndarray:
    """A number for each packet or flow that is the same throughout a conversation."""

    def end(side: str) -> np.ndarray:
        address, port = (
            np.asarray(records[f"{side}_{part}"], np.uint64) for part in ("low", "port")
        )
        word = (address * np.uint64(65537) + port) * np.uint64(0x9E3779B97F4A7C15)
        scrambled: np.ndarray = word ^ word >> np.uint64(29)
        return scrambled

    keys: np.ndarray = end("src") + end("dst") + np.asarray(records["protocol"], np.uint64)
    return keys
