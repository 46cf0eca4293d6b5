"""A full disk, a closed pipe, Ctrl-C and kill -9: no traceback, and nothing written is lost."""

import json
import signal
import subprocess
import sys

import pytest
from support.scenes import port_scan, syn_flood, written

QWARDEN = [sys.executable, "-m", "qwarden"]
_LIMITED = "import resource as r, runpy; r.setrlimit(r.RLIMIT_FSIZE, (600, 600)); "
WITH_LITTLE_ROOM = [sys.executable, "-Bc", _LIMITED + "runpy.run_module('qwarden')"]
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    path = written(
        tmp_path_factory.mktemp("mishaps") / "c.pcap", port_scan(), syn_flood(sources=40_000)
    )
    # Compile now: under the limit on file sizes, the cache could not be written.
    subprocess.run([*QWARDEN, "scan", path, "--verdicts", path.with_suffix(".csv")], check=True)
    return path


@pytest.mark.parametrize(
    "command",
    [
        "flows -o out.parquet",
        "flows -o out.csv",
        "scan --verdicts out.jsonl",
        "scan --report out.html",
        "scan --eve out.json",
    ],
)
def test_a_full_disk(tmp_path, capture, command):
    output = tmp_path / command.split()[-1]
    output.write_text("earlier\n")
    done = subprocess.run(
        [*WITH_LITTLE_ROOM, *command.split(), capture],
        cwd=tmp_path,
        **PIPES,
        text=True,
    )
    assert (
        done.returncode,
        done.stderr.splitlines()[-1].startswith(f"error: {output.name}: "),
    ) == (1, True)
    assert (output.read_text(), list(tmp_path.iterdir())) == ("earlier\n", [output])


def test_a_closed_pipe(capture):
    with subprocess.Popen([*QWARDEN, "scan", capture, "--json"], **PIPES) as process:
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()


@pytest.mark.parametrize("command", ["flows - -o out.csv", "scan - --verdicts out.csv"])
def test_ctrl_c(tmp_path, capture, command):
    (tmp_path / "out.csv").write_text("earlier\n")
    with subprocess.Popen([*QWARDEN, *command.split()], cwd=tmp_path, **PIPES) as process:
        process.stdin.write(capture.read_bytes())  # more than a pipe holds, so it is reading by now
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read().count(b"Traceback"), process.wait()) == (0, 130)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier\n"]


def test_kill_9_leaves_whole_eve_lines(tmp_path):
    scans = [port_scan(f"203.0.{number}.9", at_s=1000 * number, ports=40) for number in range(40)]
    command = [*QWARDEN, "watch", "-", "--json", "--eve", tmp_path / "eve.json"]
    with (
        written(tmp_path / "c.pcap", *scans).open() as capture,
        subprocess.Popen(command, **PIPES | {"stdin": capture}) as process,
    ):
        process.stdout.readline()
        process.stdout.readline()
        process.kill()
    text = (tmp_path / "eve.json").read_text()
    assert text.endswith("\n")
    assert {json.loads(line)["event_type"] for line in text.splitlines()} == {"alert"}
