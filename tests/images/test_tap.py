import struct

import numpy as np
import polars as pl
import pytest
from support import frames
from support.frames import back, ethernet, ip, out, tcp, udp
from support.sessions import read_sessions, tapped

from qwarden.capture import reader
from qwarden.images.layout import RECORD
from qwarden.images.sessions import as_records

SECRET = b"\xee" * 40


@pytest.fixture
def capture(tmp_path):
    def write(packets, **format):
        (tmp_path / "capture").write_bytes(frames.pcap(packets, **format))
        return tmp_path / "capture"

    return write


def rows_of(path):
    (headers,) = read_sessions(path)["headers"]
    return [record[:54].tobytes() for record in as_records(headers)]


def test_a_row_is_a_tcp_frames_first_54_bytes_and_its_direction(capture):
    packets = [out("S"), back("SA"), out("PA", 100)]
    (headers,) = read_sessions(capture(packets))["headers"]
    assert headers == b"".join(p[:54] + bytes([n % 2]) for n, p in enumerate(packets))


def test_a_udp_row_is_padded_with_zeros_and_never_payload(capture):
    packet = ethernet(ip(udp(SECRET), 17))
    assert rows_of(capture([packet])) == [packet[:42] + bytes(12)]


def test_tags_and_ip_options_do_not_move_the_fields(capture):
    plain = out("S")
    tagged = plain[:12] + b"\x81\x00\x00\x07" + plain[12:]
    with_options = bytearray(plain[:34] + b"\x01" * 4 + plain[34:])
    with_options[14], with_options[17] = 0x46, 44
    untagged, without_options = rows_of(capture([tagged, bytes(with_options)]))
    assert untagged == plain
    assert without_options[34:] == plain[34:]


def test_a_link_with_no_addresses_leaves_them_blank(capture):
    assert rows_of(capture([out("S")[14:]], link_type=101)) == [bytes(12) + out("S")[12:]]


def test_ipv6_is_laid_out_like_ipv4(capture):
    packet = ethernet(ip(tcp("S"), 6, "2001:db8::a", "2001:db8::b", ttl=9), 0x86DD)
    network = struct.pack(">BxH4xBB2xII", 0x65, 60, 9, 6, 0xA, 0xB)
    assert rows_of(capture([packet])) == [packet[:14] + network + tcp("S")]


def test_a_header_cut_by_the_snap_length_takes_nothing_from_the_next_packet(capture):
    assert rows_of(capture([out("A")] * 2, snap=40)) == [out("A")[:40] + bytes(14)] * 2


def test_a_later_fragment_shows_no_payload_however_the_file_is_read(capture, monkeypatch):
    first = ethernet(ip(udp(bytes(16)), 17, ident=5, place=0x2000))
    path = capture([ethernet(ip(SECRET, 17, ident=5, place=3)), first])
    whole = rows_of(path)
    monkeypatch.setattr(reader, "CHUNK_BYTES", 50)
    assert rows_of(path) == whole
    assert len(whole) == 2
    assert b"\xee" not in b"".join(whole)


def test_a_session_keeps_its_first_16_images(capture):
    rows = rows_of(capture([out("A", sequence=n) for n in range(900)]))
    assert rows == [out("A", sequence=n) for n in range(16 * 54)]


def test_a_checkpoint_shows_only_the_packets_seen_by_then(capture):
    path = capture([(0, out("S")), (1, out("A")), (5, out("A")), (30, out("A"))])
    shown = pl.concat(one.frame() for one in tapped(path).shown(checkpoints=True))
    assert (shown["headers"].bin.size() // RECORD).to_list() == [2, 3, 4]


def test_a_flood_reuses_a_small_pool_and_costs_a_row_a_session(capture, monkeypatch):
    monkeypatch.setattr("qwarden.flows.stretches.BATCH_ROWS", 8)
    packets = [out("S", src_port=2000 + n) for n in range(500)]
    flood = tapped(capture(packets), max_flows=10)
    tap = flood.tap()
    flood.tap = lambda: tap
    headers = pl.concat(flood.batches()).sort("src_port")["headers"]
    assert headers.to_list() == [packet + b"\0" for packet in packets]
    assert tap._pool.state["cells"] <= 10 + 8


def test_a_full_pool_cuts_sessions_short_and_says_so(capture, caplog):
    packets = [out("A", src_port=2000 + n % 3, sequence=n) for n in range(12)]
    headers = read_sessions(capture(packets), spare_cells=4)["headers"]
    assert [as_records(one)[:, 41].tolist() for one in headers] == [[0, 3, 6], [1, 4], [2, 5]]
    assert caplog.text.count("only their first packets") == 1


def test_every_packet_of_a_real_capture_is_in_its_own_session(data):
    flows = read_sessions(next((data / "captures/attack/brute_force/sanders").glob("*.gz")))
    for flow in flows.iter_rows(named=True):
        records = as_records(flow["headers"])
        assert np.bincount(records[:, 54], minlength=2).tolist() == [
            flow["fwd_packets"],
            flow["bwd_packets"],
        ]
        assert (records[:, 16:18] @ [256, 1]).sum() == flow["fwd_bytes"] + flow["bwd_bytes"]
