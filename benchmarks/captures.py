"""The captures that the benchmarks read, built once from real traffic or from nothing."""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, SCRATCH
from qwarden.capture.decode import decode
from qwarden.capture.hashing import new_secret
from qwarden.capture.packets import IPV4_HIGH, PACKET, Skip
from qwarden.capture.reader import frames_of
from qwarden.files import Input, atomic_output

PCAP_HEADER = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 1)
_EPOCH_US = 1_700_000_000 * 10**6
_LONGEST_GAP_US = 100_000
_TILE_S = 60  # each capture starts somewhere in a tile, and is hurried to end within it
_ETHERNET = 1


def built(name: str, chunks: Iterator[bytes]) -> Path:
    path = SCRATCH / name
    if not path.exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        with atomic_output(path) as scratch, scratch.open("wb") as file:
            file.writelines(chunks)
    return path


def real_traffic(packets: int) -> Iterator[bytes]:
    """Every benign Ethernet capture at once, over and over, with new addresses and later times."""
    records, time_us, address_at = _one_tile()
    starts = np.cumsum([0, *map(len, records)])
    tile = np.frombuffer(b"".join(records), np.uint8)
    stamp_at = starts[:-1, None] + np.arange(8)
    yield PCAP_HEADER
    for number, first in enumerate(range(0, packets, len(records))):
        shifted = tile.copy()
        stamps = np.column_stack(np.divmod(time_us + number * _TILE_S * 10**6, 10**6))
        shifted[stamp_at] = stamps.astype("<u4").view(np.uint8)
        shifted[starts[:-1, None] + address_at] += np.uint8(number % 256)
        yield shifted[: starts[min(packets - first, len(records))]].tobytes()


def _one_tile() -> tuple[list[bytes], np.ndarray, np.ndarray]:
    """pcap records in order of time, their times, and where a byte of each address lies."""
    rng, rows = np.random.default_rng(0), []
    for path in sorted((DATA / "captures/benign").rglob("*.gz")):
        times_ns, found = [], []
        for data, frames in frames_of(Input(path)):
            frames = frames[frames["link_type"] == _ETHERNET]
            packets, skipped = np.empty(len(frames), PACKET), np.zeros(max(Skip) + 1, np.int64)
            packets = packets[: decode(data, frames, new_secret(), packets, skipped)[0]]
            frames = frames[np.searchsorted(frames["at"], packets["network_at"], "right") - 1]
            places = np.where(packets["src_high"][:, None] == IPV4_HIGH, [13, 17], [13, 29])
            places += 16 + (packets["network_at"] - frames["at"])[:, None]
            times_ns += frames["time_ns"].tolist()
            for (_, at, captured, on_wire, _), place in zip(frames.tolist(), places, strict=True):
                header = struct.pack("<8xII", captured, on_wire)
                found.append((header + data[at : at + captured].tobytes(), place))
        gaps_us = np.clip(np.diff(times_ns, prepend=times_ns[:1]) / 1000, 0, _LONGEST_GAP_US)
        start_s = rng.uniform(0, _TILE_S - 1)
        hurry = min(1, (_TILE_S - start_s) * 1e6 / (gaps_us.sum() + 1))
        times_us = _EPOCH_US + (start_s * 1e6 + np.cumsum(gaps_us) * hurry).astype(np.int64)
        rows += [(time, *record) for time, record in zip(times_us.tolist(), found, strict=True)]
    times, records, places = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
    return list(records), np.array(times), np.array(places)


def flood(flows: int) -> Iterator[bytes]:
    """One SYN from each of many forged sources, 100,000 a second."""
    frame = bytes(12) + bytes.fromhex("0800 4500 0028 0000 0000 4006 0000 00000000 c0000250")
    frame += bytes.fromhex("0000 0050 00000000 00000000 5002 0400 0000 0000")
    template = np.frombuffer(struct.pack("<8xII", len(frame), len(frame)) + frame, np.uint8)
    records, rng = np.tile(template, (flows, 1)), np.random.default_rng(0)
    stamps = np.column_stack(np.divmod(_EPOCH_US + 10 * np.arange(flows), 10**6))
    records[:, :8] = stamps.astype("<u4").view(np.uint8)
    records[:, 42:46] = rng.integers(1, 224, (flows, 4))
    records[:, 50:52] = rng.integers(4, 256, (flows, 2))
    yield PCAP_HEADER + records.tobytes()
