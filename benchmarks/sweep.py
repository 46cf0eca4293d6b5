"""Every input, output and command, at three sizes: as a whole process, and as a call in Python.

python -m benchmarks.sweep [WORD...]     only the rows whose titles have one of the words
"""

import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import qwarden
from benchmarks import inputs
from benchmarks.harness import QWARDEN, SCRATCH, print_table, run

SIZES = {"small": 0.1, "usual": 2, "large": 20}  # in offices
RULES = "label,host\nintruder,203.0.113.66\nbeacon,198.51.100.23\nbenign,\n"


class Task(NamedTuple):
    command: str
    call: Callable[[], object] | None = None


def tasks(files: dict[str, Path], out: Path) -> dict[str, Task]:
    pcap, log, model, rules = files["pcap"], files["Zeek"], out / "model", out / "rules.csv"
    rules.write_text(RULES)
    labels = qwarden.ReadOptions(labels=rules)
    found = {
        f"scan: {title}": Task(f"scan {path}", partial(qwarden.scan, path))
        for title, path in files.items()
    }
    found["scan: standard input"] = Task(f"scan - < {pcap}")
    for option, name in (
        *(("verdicts", f"v.{ending}") for ending in ("parquet", "csv", "jsonl")),
        *(("eve", "eve.json"), ("report", "report.html")),
    ):
        call = partial(qwarden.scan, pcap, **{option: out / name})
        found[f"scan --{option} {name}"] = Task(f"scan {pcap} --{option} {out / name}", call)
    for title, source, ending in (
        *(("pcap", pcap, ending) for ending in ("parquet", "csv", "jsonl")),
        *((title, files[title], "parquet") for title in ("pcap, IPv6", "100 captures", "Zeek")),
    ):
        to = out / f"flows.{ending}"
        call = partial(qwarden.write_flows, source, to)
        found[f"flows: {title} to {ending}"] = Task(f"flows {source} -o {to}", call)
    return found | {
        "watch": Task(f"watch - < {pcap}"),
        "info": Task(f"info {pcap}", partial(qwarden.describe_inputs, pcap)),
        "train": Task(
            f"train {log} --labels {rules} -o {model}",
            partial(qwarden.train, log, model, options=labels),
        ),
        "evaluate": Task(
            f"evaluate {model} {log} --labels {rules}",
            partial(qwarden.evaluate, model, log, options=labels),
        ),
        "compare": Task(
            f"compare {log} --test {files['Zeek JSON']} --seeds 1 --labels {rules}",
            partial(qwarden.compare, log, test=files["Zeek JSON"], seeds=1, options=labels),
        ),
        "tune": Task(
            f"tune {log} --method xgboost --trials 5 --labels {rules} -o {out / 'tuned'}",
            partial(qwarden.tune, log, method="xgboost", trials=5, options=labels),
        ),
        "adapt": Task(
            f"adapt {pcap} -o {out / 'adapted'}", partial(qwarden.adapt, pcap, out / "a")
        ),
    }


def seconds(task: Task) -> str:
    whole = run("sh", "-c", f"{shlex.quote(str(QWARDEN))} {task.command}").seconds
    if task.call is None:
        return f"{whole:.2f}"
    began = time.perf_counter()
    task.call()
    return f"{whole:.2f} / {time.perf_counter() - began:.2f}"


def main() -> None:
    if not shutil.which("editcap"):
        sys.exit("needs editcap: apt-get install wireshark-common")
    words, columns = sys.argv[1:] or [""], {}
    for size, offices in {"to warm up": SIZES["small"], **SIZES}.items():
        files = inputs.written(SCRATCH / f"offices-{offices}", offices)
        with tempfile.TemporaryDirectory() as out:
            chosen = tasks(files, Path(out)).items()
            times = {name: seconds(task) for name, task in chosen if any(w in name for w in words)}
        if size in SIZES:
            totals = qwarden.scan(files["pcap"])
            columns[f"{size}: {totals.packets:,} packets, {totals.flows:,} flows"] = times
    rows = [[name, *(column[name] for column in columns.values())] for name in times]
    print_table(["Seconds: command / Python", *columns], rows)


if __name__ == "__main__":
    main()
