"""What every benchmark shares: the peers' own environment, timing, and the table of results."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
SCRATCH = Path(os.environ.get("QWARDEN_SCRATCH", ROOT / "build" / "benchmarks"))
DATA = Path(os.environ.get("QWARDEN_DATA", ROOT.parent / "shared" / "data"))
QWARDEN = Path(sys.executable).with_name("qwarden")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float
    output: str


def peer_python() -> Path:
    """The interpreter that has the peers, which are installed apart from the product."""
    home, wanted = ROOT / ".peers", ROOT / "benchmarks" / "peers.txt"
    python, installed = home / "bin" / "python", home / "peers.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        venv.create(home, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", wanted], check=True)
        installed.write_text(wanted.read_text())
    return python


def run(*command: object, repeats: int = 1) -> Run:
    """Time a whole process: the median of the repeats, and the largest peak of memory."""
    runs = [_run_once([str(word) for word in command]) for _ in range(repeats)]
    seconds = statistics.median(one.seconds for one in runs)
    return Run(seconds, max(one.peak_mib for one in runs), runs[-1].output)


def _run_once(command: list[str]) -> Run:
    # GNU time, because a child's own peak starts from that of the process that forked it.
    with tempfile.NamedTemporaryFile("r") as peak_kib:
        began = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%M", "-o", peak_kib.name, *command], capture_output=True, text=True
        )
        seconds = time.perf_counter() - began
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
        return Run(seconds, int(peak_kib.read()) / 1024, done.stdout)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, as docs/benchmarks.md holds it."""
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
