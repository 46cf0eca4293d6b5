"""Timestamps that jump or run backwards lose no incident, and invent none."""

import struct
import threading

import polars as pl
import pytest
from support.frames import out, pcap
from support.scenes import START_S, browsing, port_scan, written, zeek_lines
from support.tables import conn, read, write, zeek

import qwarden
from qwarden.flows import schema
from qwarden.live.zeek import LiveLog
from qwarden.tables.containers.rows import Counts
from qwarden.tables.logs.reorder import in_context

HEADER_BYTES, HEADER_LINES = 24, 3
TWO_SCANS = [("port_scan", 5), ("port_scan", 20_000)]


def story(path, **outputs):
    incidents = qwarden.scan(path, **outputs).incidents
    return sorted((one.kind, round(one.start.timestamp()) - START_S) for one in incidents)


@pytest.fixture
def halves(tmp_path):
    """Two captures, each with a scan, hours apart."""
    parts = [browsing(), port_scan()], [port_scan(at_s=20_000)]
    return [written(tmp_path / "c.pcap", *part).read_bytes() for part in parts]


def test_captures_joined_in_the_wrong_order(tmp_path, halves, caplog):
    (tmp_path / "joined").write_bytes(halves[1] + halves[0][HEADER_BYTES:])
    assert story(tmp_path / "joined") == TWO_SCANS
    assert "time stepped back" in caplog.text


@pytest.mark.parametrize("second", [0, 2**32 - 1])
def test_one_packet_from_1970_or_2106(tmp_path, halves, second):
    wild = struct.pack("<I", second) + pcap([out("A")])[HEADER_BYTES + 4 :]
    (tmp_path / "joined").write_bytes(halves[0] + wild + halves[1][HEADER_BYTES:])
    outputs = {"report": "r.html", "eve": "eve.json", "verdicts": "v.csv"}
    assert story(tmp_path / "joined", **{k: tmp_path / v for k, v in outputs.items()}) == TWO_SCANS


@pytest.mark.parametrize("jump_s", [-1.6e9, 1e5, 7e9])
def test_one_row_of_a_log_from_another_time(tmp_path, jump_s):
    capture = written(tmp_path / "c.pcap", browsing(), port_scan(), port_scan(at_s=20_000))
    lines = zeek_lines(qwarden.read_flows(capture))
    lines.insert(HEADER_LINES, "\t".join(map(str, conn(jump_s))) + "\n")
    (tmp_path / "conn.log").write_text("".join(lines))
    assert story(tmp_path / "conn.log", report=tmp_path / "r.html") == TWO_SCANS


def quiet_rows(first_s, count):
    return [conn(first_s + 10 * number, f"C{number}") for number in range(count)]


def test_long_logs_joined_in_the_wrong_order_do_not_look_like_a_flood(tmp_path):
    log = write(tmp_path / "conn.log", *zeek(quiet_rows(10**5, 1000) + quiet_rows(0, 1000)))
    rows, counts = read(log).drop(*schema.CONTEXT), Counts()
    flows = pl.concat(in_context(rows.iter_slices(300), counts, held_rows=400))
    assert flows["start"].equals(rows["start"])
    assert (flows["src_burst"].max() < 2, counts.late) == (True, 0)


def test_a_row_from_the_future_does_not_stop_a_live_logs_clock(tmp_path):
    log = write(tmp_path / "conn.log", *zeek([conn(10**8)]))
    batches = LiveLog(tmp_path, threading.Event()).batches()
    next(batches)
    with log.open("a") as file:
        file.writelines("\t".join(map(str, row)) + "\n" for row in quiet_rows(0, 50))
    assert next(batches)["src_burst"].max() < 2
    batches.close()
