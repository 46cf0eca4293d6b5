import gzip
import struct
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from support.frames import (
    EPOCH_S,
    back,
    block,
    interface,
    out,
    packet_block,
    pcap,
    pcapng,
    read_flows,
    section,
)

from qwarden.errors import DamagedInputError
from qwarden.files import Input, zstd
from qwarden.flows.stream import CaptureFlows

TALK = [out("S"), back("SA"), out("A"), out("PA", 100), back("PA", 700)]


def sizes(flows):
    return flows.select("fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes").rows()


@pytest.mark.parametrize(
    "capture",
    [
        pcap(TALK, order=">"),
        pcap(TALK, nano=True),
        pcap(TALK, order=">", nano=True),
        pcap(TALK, snap=54),
        pcapng(TALK),
        gzip.compress(pcap(TALK)),
        gzip.compress(pcap(TALK)[:100]) + gzip.compress(pcap(TALK)[100:]),
        zstd.compress(pcapng(TALK)),
    ],
    ids=["big", "nano", "big-nano", "snapped", "pcapng", "gzip", "gzip-members", "zstd"],
)
def test_every_container_gives_the_same_flow(flows_of, capture):
    expected, _ = flows_of(TALK)
    assert sizes(expected) == [(3, 2, 220, 780)]
    assert flows_of(capture)[0].equals(expected)


def test_sections_differ_in_byte_order_link_type_and_clock(flows_of):
    in_1024ths = struct.pack(">HHB3x", 9, 1, 0x8A) + struct.pack(">HHq", 14, 8, EPOCH_S)
    capture = section() + interface(147) + interface() + packet_block(out("S"), EPOCH_S * 10**6, 1)
    capture += block(4, bytes(4))  # names, which are passed over
    capture += section(">") + interface(101, in_1024ths, ">")
    capture += packet_block(back("SA")[14:], 1536, 0, ">")
    flows, _ = flows_of(capture)
    assert sizes(flows) == [(1, 1, 40, 40)]
    assert flows["start"][0] == datetime.fromtimestamp(EPOCH_S, UTC)
    assert flows["duration_s"][0] == 1.5


def test_simple_and_obsolete_packet_blocks(flows_of):
    frame, ticks = out("A"), EPOCH_S * 10**6
    obsolete = struct.pack("<HH4I", 0, 7, ticks >> 32, ticks & 0xFFFFFFFF, 54, 54) + frame
    simple = struct.pack("<I", 54) + frame
    flows, _ = flows_of(section() + interface() + block(2, obsolete) + block(3, simple))
    assert sizes(flows) == [(2, 0, 80, 0)]
    assert flows["duration_s"][0] == 0


def test_rotated_files_are_one_stream(tmp_path):
    paths = [tmp_path / "a.pcap", tmp_path / "b.pcapng"]
    paths[0].write_bytes(pcap(TALK[:2]))
    paths[1].write_bytes(pcapng([(1, frame) for frame in TALK[2:]]))
    assert sizes(read_flows(*paths)[0]) == [(3, 2, 220, 780)]


def test_standard_input_may_be_compressed(tmp_path):
    command = [sys.executable, "-m", "qwarden", "flows", "-", "-o", tmp_path / "flows.csv"]
    done = subprocess.run(command, input=gzip.compress(pcapng(TALK)), capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"5 packets in 1 flow\n")


@pytest.mark.parametrize("encode", [pcap, pcapng])
def test_a_capture_cut_mid_packet_gives_what_it_holds(flows_of, caplog, encode):
    flows, _ = flows_of(encode(TALK)[:-30])
    assert sizes(flows) == [(3, 1, 220, 40)]
    assert "cut short after 4 whole packets" in caplog.text


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_a_cut_compressed_capture_gives_what_it_holds(flows_of, caplog, compress):
    frames = [out("A", sequence=number * 7919) for number in range(20_000)]
    whole = compress(pcap(frames))
    _, counts = flows_of(whole[: len(whole) * 9 // 10])
    assert 15_000 < counts.packets < 20_000
    assert "cut short" in caplog.text


@pytest.mark.parametrize("encode", [pcap, pcapng])
def test_the_limit_on_a_packet_record(tmp_path, encode):
    largest = out("A").ljust(1 << 20, b"\0")
    (tmp_path / "big").write_bytes(encode([largest, largest + b"\0", out("A")]))
    kept = []
    with pytest.raises(
        DamagedInputError, match=r"big: at byte 1,048,6\d\d, after 1 packets: .* 1 MiB"
    ):
        kept.extend(CaptureFlows([Input(tmp_path / "big")]).batches())
    assert [sizes(flows) for flows in kept] == [[(1, 0, 40, 0)]]


def test_a_packet_of_an_undescribed_interface_is_damage(flows_of):
    with pytest.raises(DamagedInputError, match="interface that the file does not describe"):
        flows_of(section() + interface() + packet_block(out("S"), 0, number=1))
