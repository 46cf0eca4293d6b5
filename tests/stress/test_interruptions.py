"""Ctrl-C, SIGTERM and kill -9 in the long commands; output that cannot be written.

A signal is sent from inside, at a chosen call, so that no test depends on timing.
"""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.labelled import traffic
from support.scenes import browsing, port_scan, written

import qwarden
from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.files import append_lines
from qwarden.pipeline.adapt import earlier_replay

PATIENCE_S = 300
HARNESS = """
import gc, os, pkgutil, signal, sys, time
from qwarden.cli.app import main

signal.signal(signal.SIGINT, signal.default_int_handler)
number, turn, place = int(sys.argv.pop(1)), int(sys.argv.pop(1)), sys.argv.pop(1)
owner, _, name = place.rpartition(".")
owner, calls = pkgutil.resolve_name(owner), []
original = getattr(owner, name)

class Callback:
    def __del__(self):  # as in JAX's callbacks, Python drops what is raised here
        os.kill(os.getpid(), number)
        time.sleep(0.01)

def stuck(*arguments, **settings):
    calls.append(None)
    if len(calls) < turn:
        return original(*arguments, **settings)
    if len(calls) == turn:
        signal.siginterrupt(number, "polars" not in sys.modules)  # as importing it late leaves it
        time.sleep(0.1)
        Callback()
    for _ in range(10**5):
        time.sleep(0.01)

setattr(owner, name, stuck)
main()
"""
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


def stopped(folder, command, place, turn=1, number=signal.SIGINT):
    """Run a command until it makes this call, where it gets the signal and would work for ever."""
    arguments = [
        sys.executable,
        "-c",
        HARNESS,
        str(int(number)),
        str(turn),
        place,
        *command.split(),
    ]
    return subprocess.run(
        arguments, cwd=folder, capture_output=True, text=True, timeout=PATIENCE_S, check=False
    )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    written(tmp_path / "c.pcap", browsing(), port_scan())
    traffic().write_csv(tmp_path / "t.csv")
    for name in "out", "out.csv", "report.html":
        (tmp_path / name).write_text("earlier\n")
    return tmp_path


PLACES = {
    "--help": "importlib.import_module",
    "scan c.pcap --report report.html": "pathlib.Path.replace",
    "demo -o .": "pathlib.Path.replace",
    "train t.csv -o out --method xgboost": "os.fsync",
    "compare t.csv --method xgboost": "qwarden.detectors.boosting.grow",
    "adapt c.pcap -o out": "qwarden.pipeline.survey.Survey.read",
    "paths train -o out": "qwarden.paths.training._round",
    "paths compare": "qwarden.paths.training._round",
    "reproduce hidden-sequences": "qwarden.paths.training._round",
}


@pytest.mark.parametrize("command", PLACES)
def test_ctrl_c_ends_it_quietly_and_changes_no_file(folder, command):
    before = contents(folder)
    done = stopped(folder, command, PLACES[command])
    assert (done.returncode, "Traceback" in done.stderr) == (130, False)
    assert contents(folder) == before


def test_sigterm_leaves_no_scratch_file(folder):
    before = contents(folder)
    done = stopped(folder, "flows c.pcap -o out.csv", "pathlib.Path.replace", number=signal.SIGTERM)
    assert (done.returncode, contents(folder) == before) == (143, True)


def test_ctrl_c_waits_for_no_trial_and_the_search_resumes(folder, cli, monkeypatch):
    command = "tune t.csv -o out --method xgboost --search hill --over depth --set rounds=2"
    command += " --trials 2 --jobs 2"
    done = stopped(folder, command, "qwarden.tuning.objective.Objective.run", turn=2)
    assert (done.returncode, (folder / "out").read_text()) == (130, "earlier\n")
    monkeypatch.chdir(folder)
    done = cli(*command.split())
    assert (done.status, "Resuming from" in done.err) == (0, True)


def test_kill_9_at_any_step_of_learning_on_the_job_leaves_a_model_that_loads(tmp_path):
    """Whatever is on the disk when the process makes a call is what a kill then would leave."""
    script = """
import shutil, sys, threading, qwarden
from dataclasses import replace
from pathlib import Path
from unittest.mock import MagicMock
from qwarden.detectors.experience import Experience
from qwarden.pipeline import adapt, apprentice

def quick_lesson(flows, model, **_):
    model = replace(model, training=replace(model.training, adaptations=1))
    replay = Experience.of(model.prepare(flows), "benign", "usual")
    return adapt.Adaptation(model, replay, MagicMock())

apprentice.adapt = quick_lesson
live, steps, copying = Path("live").resolve(), [], threading.Lock()

def keep(event, arguments):
    if event in ("open", "os.rename", "os.remove", "os.chmod") and str(live) in str(arguments):
        if copying.acquire(blocking=False):
            steps.append(shutil.copytree(live, f"step{len(steps)}"))
            copying.release()

sys.addaudithook(keep)
qwarden.watch("-", learn=live / "site.qw")
"""
    (tmp_path / "live").mkdir()
    qwarden.load_model().save(tmp_path / "live" / "site.qw")
    with written(tmp_path / "c.pcap", browsing()).open() as capture:
        command = [sys.executable, "-c", script]
        subprocess.run(command, cwd=tmp_path, stdin=capture, check=True, timeout=PATIENCE_S)
    states = set()
    for path in tmp_path.glob("*/site.qw"):
        model = Model.load(path)
        has_replay = earlier_replay(model, path).rows > 0
        states.add((model.training.adaptations, has_replay, any(path.parent.glob(".*partial*"))))
    assert states == {(0, False, False), (0, False, True), (1, True, False)}


def test_a_line_that_a_crash_tore_does_not_swallow_the_next_alert(folder):
    (eve := folder / "eve.json").write_text('{"timestamp":"20')
    qwarden.scan(folder / "c.pcap", eve=eve)
    assert json.loads(eve.read_text().splitlines()[1])["event_type"] == "alert"


@needs_full_device
def test_a_disk_with_no_room_at_all_is_named():
    with pytest.raises(QwardenError, match="/dev/full: could not be written"):
        append_lines("/dev/full", ["alert"])


@needs_full_device
def test_standard_output_on_a_full_disk():
    command = [sys.executable, "-Em", "qwarden", "--version"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (
        1,
        "error: standard output: No space left on device\n",
    )


def test_a_closed_pipe_is_not_remarked_on():
    command = [sys.executable, "-Em", "qwarden", "paths", "example"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_folder_for_an_output_is_refused_before_any_work(folder):
    with pytest.raises(QwardenError, match="this is a folder"):
        qwarden.scan(folder / "c.pcap", eve=folder)
