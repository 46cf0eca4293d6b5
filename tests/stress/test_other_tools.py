"""What the specifications of pcap and pcapng allow, and what Zeek, Suricata and tcpdump do."""

import json
import os
import struct
import threading

import polars as pl
import pytest
from support.damage import mistyped, seeded
from support.frames import EPOCH_S, block, interface, out, packet_block, pcap, section
from support.scenes import port_scan, written, zeek_lines
from support.tables import T0, ZEEK_FIELDS, conn, read, write, zeek

import qwarden
from qwarden.errors import DamagedInputError
from qwarden.live.interface import Interface
from qwarden.live.zeek import LiveLog
from qwarden.tables.values import protocol_number

PACKET = packet_block(out("S"), EPOCH_S * 10**6)
SECOND_VERSION = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 2, 0, -1))


@pytest.mark.parametrize(
    ("capture", "cause"),
    [
        (pcap([out("S")]).replace(b"\2\0\4\0", b"\3\0\0\0", 1), "pcap version 3"),
        (SECOND_VERSION + interface() + PACKET, "pcapng version 2"),
        (section() + interface()[:-4] + bytes(4) + PACKET, "wrong length"),
    ],
    ids=["pcap", "pcapng", "closing length"],
)
def test_a_header_that_the_specification_rules_out_is_not_guessed_at(flows_of, capture, cause):
    with pytest.raises(DamagedInputError, match=cause):
        flows_of(capture)


def test_nothing_after_the_end_of_the_options_counts(flows_of):
    in_nanoseconds = struct.pack("<HHB3x", 9, 1, 9)
    flows, _ = flows_of(section() + interface(options=bytes(4) + in_nanoseconds) + PACKET)
    assert flows["start"].dt.epoch("s")[0] == EPOCH_S


def as_json(row, **changes):
    fields = dict(zip(ZEEK_FIELDS.split(), row, strict=True)) | changes
    return json.dumps({name: value for name, value in fields.items() if value is not None})


def test_zeeks_json_has_three_kinds_of_time_and_leaves_out_what_is_unset(tmp_path):
    for ts in T0, T0 * 1000, "2023-11-14T22:13:20.000000Z":
        line = as_json(conn(0), ts=ts, duration=None, orig_bytes=None, resp_bytes=None)
        assert read(write(tmp_path / "conn.log", line))["end"].dt.epoch("s")[0] == T0


def test_zeeks_number_for_no_protocol(tmp_path):
    lines = (as_json(conn(0, proto="unknown_transport"), ip_proto=n) for n in (47, 65535))
    assert read(write(tmp_path / "conn.log", *lines))["protocol"].to_list() == [47, 255]


def test_suricata_names_protocols_as_iana_does():
    names = "IPv4", "IPv6-ICMP", "IPV6-ICMP", "OSPFIGP", "IPComp", "047"
    assert [protocol_number(name) for name in names] == [4, 58, 58, 89, 108, 47]


def followed(folder):
    (stop := threading.Event()).set()
    log = LiveLog(folder, stop)
    return pl.concat([pl.DataFrame(), *log.batches()], how="diagonal_relaxed"), log.skipped


def test_a_bad_line_in_dns_log_costs_no_connection(tmp_path, caplog):
    write(tmp_path / "conn.log", *zeek([conn(0)]))
    questions = [[T0, "C0", "10.0.0.1", 1, "a.test"], ["noon", "C1", "10.0.0.1", 1, "b.test"]]
    write(tmp_path / "dns.log", *zeek(questions, "ts uid id.orig_h trans_id query"))
    flows, skipped = followed(tmp_path)
    assert (len(flows), skipped, "dns.log: line 5" in caplog.text) == (1, {}, True)


def test_a_line_that_is_no_connection_is_skipped_by_a_watch(tmp_path):
    write(tmp_path / "conn.log", as_json(conn(0)), '{"note": "restarted", "pid": 7}')
    flows, skipped = followed(tmp_path)
    assert (len(flows), skipped) == (1, {"unreadable": 1})


def test_a_watch_outlives_any_damage_to_a_line(tmp_path):
    whole = [as_json(conn(0)).encode(), as_json(conn(1)).encode()]
    for rng in seeded(15):
        lines = whole[0], mistyped(rng, as_json(conn(0.5))), whole[1], b""
        (tmp_path / "conn.log").write_bytes(b"\n".join(lines))
        assert len(followed(tmp_path)[0]) >= 2


def test_what_tcpdump_says_in_passing_is_not_why_it_died(tmp_path, monkeypatch):
    said = (
        "tcpdump: data link type LINUX_SLL2",
        "tcpdump: listening on wire",
        "7 packets dropped by kernel",
        "1 packet dropped by interface",
        "tcpdump: pcap_loop: The interface disappeared",
    )
    write(tmp_path / "tcpdump", "#!/bin/sh", *(f"echo {line} >&2" for line in said)).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    capture = Interface("wire", tool="tcpdump")
    with pytest.raises(DamagedInputError, match=r"died \(tcpdump: pcap_loop"):
        capture.check_ending()
    assert capture.drops == 7


def test_alerts_to_a_pipe_leave_no_evidence_file_beside_it(tmp_path):
    flows = qwarden.read_flows(written(tmp_path / "c.pcap", port_scan()))
    (tmp_path / "conn.log").write_text("".join(zeek_lines(flows)))
    os.mkfifo(pipe := tmp_path / "alerts")
    (stop := threading.Event()).set()
    with pipe.open("r+b", buffering=0) as reader:
        qwarden.watch(tmp_path, eve=pipe, stop=stop)
        assert json.loads(reader.readline())["qwarden"]["kind"] == "port_scan"
    assert not list(tmp_path.glob("*evidence*"))
