"""Cut and corrupted captures never crash, hang or read out of bounds."""

import logging
import os
import random
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from support.frames import back, ethernet, ip, out, pcap, pcapng, query, udp
from support.wrappings import WRAPPED, fragments

from qwarden.capture.decode import decode
from qwarden.capture.hashing import new_secret
from qwarden.capture.packets import FRAME, PACKET
from qwarden.errors import QwardenError
from qwarden.files import Input
from qwarden.flows.settings import FlowSettings
from qwarden.flows.stream import CaptureFlows

FRAMES = [frame for link_type, frame in WRAPPED.values() if link_type == 1]
FRAMES += [*fragments(4), *fragments(6)[::-1], out("S"), back("SA"), out("FA", 9), back("R")]
FRAMES += [ethernet(ip(udp(query("a" * 60 + ".example.test"), dst_port=53), 17))]


def assert_all_accounted_for(path, capture, dedupe=False):
    path.write_bytes(capture)
    flows, in_flows = CaptureFlows([Input(path)], FlowSettings(max_flows=5, dedupe=dedupe)), 0
    with suppress(QwardenError):
        for batch in flows.batches(["fwd_packets", "bwd_packets", "dns_name"]):
            in_flows += batch["fwd_packets"].sum() + batch["bwd_packets"].sum()
    assert flows.counts.packets == in_flows + sum(flows.counts.skipped.values())
    return flows.counts.packets


def corrupted(rng, data, changes):
    data = bytearray(data)
    for _ in range(changes):
        data[rng.randrange(len(data))] = rng.choice([0, 1, 4, 0x45, 0x80, 255, rng.randrange(256)])
    return bytes(data)


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level(logging.ERROR, "qwarden")


@pytest.mark.parametrize("encode", [pcap, pcapng])
def test_damaged_containers(tmp_path, encode):
    rng, whole = random.Random(1), encode(FRAMES)
    for turn in range(150):
        capture = corrupted(rng, whole[: rng.choice([90, 200, len(whole)])], turn % 8)
        assert_all_accounted_for(
            tmp_path / "damaged", capture[: rng.randrange(5, 2 * len(capture))]
        )


def test_every_frame_cut_at_every_length():
    """A read past a frame's end leaves the buffer only when it is alone in it."""
    rng, skipped, decoded = random.Random(2), np.zeros(8, np.int64), 0
    originals = [*WRAPPED.values(), *((1, frame) for frame in FRAMES)]
    for link_type, original in originals:
        for frame in (original, *(corrupted(rng, original, 3) for _ in range(20))):
            for length in range(len(frame) + 1):
                data, packets = np.array(bytearray(frame[:length]), np.uint8), np.zeros(1, PACKET)
                frames = np.array([(0, 0, length, len(frame), link_type)], FRAME)
                decoded += decode(data, frames, new_secret(), packets, skipped)[0]
                assert packets["end_at"][0] <= length
    assert decoded > 10_000
    assert skipped.sum() > 10_000


@pytest.mark.parametrize("dedupe", [False, True])
def test_damaged_packets(tmp_path, dedupe):
    rng = random.Random(3)
    frames = [corrupted(rng, rng.choice(FRAMES), rng.randrange(5)) for _ in range(40_000)]
    timed = [
        (rng.choice([0, 1, 30, 5000]) * rng.random(), frame[: rng.randrange(300)])
        for frame in frames
    ]
    assert assert_all_accounted_for(tmp_path / "damaged", pcap(timed), dedupe) == len(frames)


@pytest.mark.skipif("NUMBA_BOUNDSCHECK" in os.environ, reason="this is that run")
def test_all_of_these_again_with_bounds_checked():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(
        command,
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout[-3000:]
