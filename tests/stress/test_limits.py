"""Each stated limit from both sides, under generous caps on memory and time.

A packet record's limit is tried in tests/capture, and a quiet scan in a flood in tests/pipeline.
"""

import signal
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from support.frames import pcap
from support.networks import ENTERPRISE
from support.scenes import SCANNER, port_scan, syn_flood, written
from support.tables import read, write
from support.wrappings import INNER, outer, tagged

import qwarden
from qwarden.detectors import archive
from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.flows import hosts, stream
from qwarden.incidents import grouping
from qwarden.paths.description import MAX_BYTES, load_network
from qwarden.paths.search import SearchLimits, find_paths
from qwarden.pipeline.bundled import BUNDLED
from qwarden.tables.containers.lines import LONGEST_LINE

MOST_GROWTH, MOST_SECONDS = 1 << 30, 300


@pytest.fixture(autouse=True)
def capped():
    process, done = psutil.Process(), threading.Event()
    before = process.memory_info().rss

    def growth():
        peak = before
        while not done.wait(0.01):
            peak = max(peak, process.memory_info().rss)
        return peak - before

    earlier = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("it hangs"))
    signal.alarm(MOST_SECONDS)
    with ThreadPoolExecutor(1) as pool:
        grown = pool.submit(growth)
        yield
        done.set()
    signal.alarm(0)
    signal.signal(signal.SIGALRM, earlier)
    assert grown.result() < MOST_GROWTH


def test_a_capture_larger_than_the_cap_on_memory(tmp_path):
    packets, size = 1100, 1 << 20
    with (tmp_path / "long.pcap").open("wb") as file:
        file.write(pcap([]))
        for _ in range(packets):
            file.write(struct.pack("<4I", 0, 0, size, size) + tagged(1))
            file.seek(size - len(tagged(1)), 1)
        file.truncate()
    assert qwarden.scan(tmp_path / "long.pcap").packets == packets


@pytest.mark.parametrize("excess", [0, 1])
def test_open_flows(tmp_path, excess):
    capture = written(tmp_path / "c.pcap", port_scan(ports=100 + excess))
    options = qwarden.ReadOptions(flows=qwarden.FlowSettings(max_flows=100))
    result = qwarden.scan(capture, options=options)
    assert (result.flows_closed_early, sum(result.verdicts.values())) == (excess, 100 + excess)


@pytest.mark.parametrize("excess", [0, 1])
def test_tracked_hosts(tmp_path, monkeypatch, excess):
    tallies = 4 + 3 * 100  # the scanner, its target, the pair and its port; three for each probe
    monkeypatch.setattr(stream, "new_hosts", lambda *_: hosts.new_hosts(tallies - excess))
    result = qwarden.scan(written(tmp_path / "c.pcap", port_scan(ports=100)))
    assert (result.hosts_forgotten_early, result.incidents[0].kind) == (excess, "port_scan")


@pytest.mark.parametrize("excess", [0, 1])
def test_open_incidents(tmp_path, monkeypatch, excess):
    monkeypatch.setattr(grouping, "MAX_OPEN", 3)
    scans = [port_scan(f"203.0.{n}.9", at_s=200 * n) for n in range(3 + excess)]
    result = qwarden.scan(written(tmp_path / "c.pcap", *scans))
    assert (result.incidents_closed_early, len(result.incidents)) == (excess, 3 + excess)


def test_a_quiet_scan_is_found_while_a_flood_fills_every_table(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "new_hosts", lambda: hosts.new_hosts(20_000))
    slow = port_scan(ports=60)
    slow = slow.changed(time_ns=(slow.packets["time_ns"] - 5 * 10**9) * 50)
    capture = written(tmp_path / "c.pcap", slow, syn_flood(at_s=0, sources=30_000))
    options = qwarden.ReadOptions(flows=qwarden.FlowSettings(max_flows=500))
    result = qwarden.scan(capture, options=options)
    assert min(result.flows_closed_early, result.hosts_forgotten_early) > 29_000
    assert {one.kind: one.src_ip for one in result.incidents}["port_scan"] == SCANNER


@pytest.mark.parametrize("excess", [0, 1])
def test_nested_tags_and_tunnels(flows_of, excess):
    tunnelled = INNER
    for _ in range(8 + excess):
        tunnelled = outer(tunnelled, 4)[14:]
    _, counts = flows_of([tagged(8 + excess), outer(b"", 4)[:14] + tunnelled])
    assert (counts.flows, counts.skipped) == ((0, {"too_nested": 2}) if excess else (1, {}))


def test_table_columns(tmp_path):
    def table(width):
        names = (f"c{number}" for number in range(width))
        return write(tmp_path / "wide.csv", ",".join(names), ",".join(["1"] * width))

    assert read(table(10_000)).shape == (1, 10_000)
    with pytest.raises(QwardenError, match="10,001 columns, and the limit is 10,000"):
        read(table(10_001))


def test_the_length_of_a_line(tmp_path):
    def table(length):
        return write(tmp_path / "long.csv", "n,note", *["1,a"] * 30, "2,".ljust(length, "b"), "3,c")

    assert read(table(LONGEST_LINE)).height == 32
    with pytest.raises(QwardenError, match="line 32 is longer than the limit of 16 MiB"):
        read(table(LONGEST_LINE + 1))


def test_a_line_that_never_ends(tmp_path):
    with write(tmp_path / "endless.csv", "n,note", *["1,a"] * 200).open("ab") as file:
        file.truncate(100 << 30)
    with pytest.raises(QwardenError, match="longer than the limit of 16 MiB"):
        read(tmp_path / "endless.csv")


@pytest.mark.parametrize(("excess", "cause"), [(0, "not a qwarden model"), (1, "over the limit")])
def test_the_size_of_a_file_named_as_a_model(tmp_path, excess, cause):
    with (tmp_path / "m.qw").open("wb") as file:
        file.truncate((2 << 30) + excess)
    with pytest.raises(QwardenError, match=cause):
        Model.load(tmp_path / "m.qw")


def test_no_model_is_written_that_could_not_be_read(tmp_path, monkeypatch):
    (model := Model.load(BUNDLED)).save(path := tmp_path / "m.qw")
    monkeypatch.setattr(archive, "_LIMIT_BYTES", size := path.stat().st_size)
    model.save(path)
    np.testing.assert_equal(Model.load(path).detector.arrays, model.detector.arrays)
    monkeypatch.setattr(archive, "_LIMIT_BYTES", size - 1)
    with pytest.raises(QwardenError, match="would be over the limit"):
        model.save(path)


def test_described_devices(tmp_path):
    def network(devices):
        names = [f"Desk-{n}" for n in range(devices - len(load_network().devices))]
        desks = (f'[devices.{name}]\nkind = "terminal"\nroom = "{room}"' for name in names)
        links = ", ".join(f'{{ between = ["{name}", "Switch-1"] }}' for name in names)
        text = ENTERPRISE.replace("links = [", f"links = [{links},", 1)
        return load_network(write(tmp_path / "net.toml", text, *desks))

    room = load_network().open_rooms[0]
    found = find_paths(network(1000), SearchLimits(paths=50))
    assert (len(found.paths), "only the 50 shortest" in found.cut) == (50, True)
    with pytest.raises(QwardenError, match="1,001 devices, and the limit is 1,000"):
        network(1001)


def test_the_size_of_a_description(tmp_path):
    (path := tmp_path / "net.toml").write_bytes(ENTERPRISE.encode().ljust(MAX_BYTES, b"#"))
    assert load_network(path) == load_network()
    path.write_bytes(path.read_bytes() + b"#")
    with pytest.raises(QwardenError, match="2 MiB at most"):
        load_network(path)
