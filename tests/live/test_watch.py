import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from support.scenes import START_S, browsing, port_scan, syn_flood, written, zeek_lines

import qwarden
from qwarden.incidents.shift import Drift

PATIENCE_S = 60


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def watching(*arguments, within=()):
    command = [*within, sys.executable, "-m", "qwarden", "watch", "--json", *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        deadline = threading.Timer(5 * PATIENCE_S, process.kill)
        deadline.start()
        try:
            assert any(line.startswith(b"watching") for line in process.stderr)
            yield process
        finally:
            deadline.cancel()
            process.kill()


def test_a_piped_capture_gives_the_incidents_of_a_scan_however_it_stalls(tmp_path):
    capture = written(tmp_path / "day.pcap", browsing(), port_scan(), syn_flood())
    with watching("-", "--eve", tmp_path / "eve.json") as process:
        for part in np.array_split(np.frombuffer(capture.read_bytes(), np.uint8), 5):
            process.stdin.write(part.tobytes())
            process.stdin.flush()
            time.sleep(0.3)
        out, _ = process.communicate()
    watched = {
        (i["id"], i["kind"], i["src_ip"], i["dst_ip"]) for i in map(json.loads, out.splitlines())
    }
    assert watched == {(i.id, i.kind, i.src_ip, i.dst_ip) for i in qwarden.scan(capture).incidents}
    assert (process.returncode, len((tmp_path / "eve.json").read_text().splitlines())) == (0, 2)


def test_timers_run_on_a_silent_live_pipe_and_eve_is_reopened(tmp_path):
    eve = tmp_path / "eve.json"
    with watching("-", "--eve", eve) as process:
        eve.rename(tmp_path / "eve.json.1")
        process.send_signal(signal.SIGHUP)
        until(eve.exists)
        just_now = port_scan(at_s=time.time() - START_S - 1.5)
        process.stdin.write(written(tmp_path / "now.pcap", just_now).read_bytes())
        process.stdin.flush()
        until(lambda: eve.read_text().endswith("\n"))
        assert process.poll() is None
    assert json.loads(eve.read_text())["qwarden"]["kind"] == "port_scan"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_flushes_open_flows(tmp_path, number):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    def metrics():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(f"http://127.0.0.1:{port}/metrics").read().decode()

    with watching("-", "--metrics", port) as process:
        process.stdin.write(written(tmp_path / "old.pcap", port_scan()).read_bytes())
        process.stdin.flush()
        until(lambda: "qwarden_open_flows 300.0" in metrics())
        assert "qwarden_packets_total 600.0" in metrics()
        process.send_signal(number)
        assert json.loads(process.stdout.read())["flows"] == 300
        assert process.wait() == 0


def test_a_zeek_folder_is_followed_through_half_lines_and_rotation(tmp_path):
    first, second = (
        zeek_lines(qwarden.read_flows(written(tmp_path / "c.pcap", part)))
        for part in (port_scan(), syn_flood())
    )
    log, found, stop = tmp_path / "zeek" / "conn.log", [], threading.Event()
    log.parent.mkdir()
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(qwarden.watch, log.parent, on_incident=found.append, stop=stop)
        try:
            log.write_text("".join(first[:-1]) + first[-1][:20])
            until(lambda: found or result.done())
            with log.open("a") as file:
                file.write(first[-1][20:])
            log.rename(log.with_name("conn.old.log"))
            log.write_text(
                "".join([*second[:9], second[9].replace("\t80\t", "\thttp?\t"), *second[10:]])
            )
            until(lambda: found[1:] or result.done())
        finally:
            stop.set()
    assert (result.result().flows, result.result().skipped) == (2299, {"unreadable": 1})
    assert [incident.kind for incident in found] == ["port_scan", "syn_flood"]


def test_drift_names_the_features_that_moved():
    drift, rng = Drift(("steady", "rises", "falls")), np.random.default_rng(0)
    moved = []
    for mean in ([0, 0, 0], [0, 0.2, 0], [0, 3, -5], [0, 3, -5]):
        drift.observe(rng.normal(mean, 1, (Drift.WINDOW_ROWS, 3)), np.ones(Drift.WINDOW_ROWS, bool))
        moved.append(drift.take_moved())
    assert moved == [[], [], ["falls down", "rises up"], []]


@pytest.fixture
def hosts():
    """Two network namespaces of the test's own, joined by a veth pair and to nothing else."""
    names = [f"qwarden-{os.getpid()}-{side}" for side in "ab"]
    if (
        not shutil.which("ip")
        or subprocess.run(["ip", "netns", "add", names[0]], capture_output=True).returncode
    ):
        pytest.skip("needs the right to make network namespaces")
    try:
        steps = [
            f"netns add {names[1]}",
            f"-n {names[0]} link add wire type veth peer name wire netns {names[1]}",
        ]
        for number, name in enumerate(names, 1):
            steps += [
                f"-n {name} address add 192.0.2.{number}/30 dev wire",
                f"-n {name} link set wire up",
            ]
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        yield [("ip", "netns", "exec", name) for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


KNOCK = """
import socket, time
for port in range(1, 201):
    with socket.socket() as attempt:
        attempt.settimeout(0.2)
        attempt.connect_ex(("192.0.2.2", port))
    time.sleep(0.003)
"""


@pytest.mark.parametrize("tool", ["tcpdump", "dumpcap"])
def test_connections_to_closed_ports_are_reported_within_five_seconds(hosts, tool):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    with watching(
        "-i", "wire", "--filter", "tcp", "--capture-tool", tool, within=hosts[1]
    ) as process:
        subprocess.run([*hosts[0], sys.executable, "-Sc", KNOCK], check=True, timeout=PATIENCE_S)
        incident = json.loads(process.stdout.readline())
        waited_s = time.time() - np.datetime64(incident["start"][:-6], "us").astype(int) / 1e6
        process.terminate()
        assert b"400 packets, 0 dropped, 0 flows open, 200 finished" in process.stderr.read()
    assert (incident["kind"], incident["src_ip"], incident["dst_ip"]) == (
        "port_scan",
        "192.0.2.1",
        "192.0.2.2",
    )
    assert waited_s < 5


@pytest.mark.skipif(not shutil.which("tcpdump"), reason="needs tcpdump")
def test_it_says_when_capture_is_refused_or_dies(hosts):
    without_rights = [*hosts[1], "setpriv", "--bounding-set=-net_raw"]
    refused = subprocess.run(
        [*without_rights, sys.executable, "-m", "qwarden", "watch", "-i", "wire"],
        capture_output=True,
        text=True,
        timeout=5 * PATIENCE_S,
    )
    assert (refused.returncode, refused.stderr[:37]) == (1, "error: wire: no right to capture here")
    with watching("-i", "wire", within=hosts[1]) as process:
        (capturing,) = psutil.Process(process.pid).children()
        capturing.kill()
        assert b"error: wire: tcpdump died (status -9)" in process.stderr.read()
        assert process.wait() == 1


def test_it_learns_on_the_job_and_keeps_evidence_that_can_be_marked(cli, tmp_path):
    capture = tmp_path / qwarden.demo(tmp_path).inputs[0]
    eve, learnt = tmp_path / "alerts.json", tmp_path / "site.qw"
    with watching("-", "--eve", eve, "--learn", learnt) as process:
        out, err = process.communicate(capture.read_bytes())
    assert (process.returncode, b"adapted, and wrote" in err) == (0, True)
    kinds = {incident["kind"]: incident["id"] for incident in map(json.loads, out.splitlines())}
    assert {one.kind for one in qwarden.scan(capture, model=learnt).incidents} == set(kinds)

    (tmp_path / "marks.csv").write_text(f"incident,verdict\n{kinds['port_scan']},attack\n")
    marking = ("--feedback", tmp_path / "marks.csv", "-o", tmp_path / "marked.qw")
    assert cli("adapt", tmp_path / "alerts.evidence.jsonl", *marking).status == 0
