"""`flows` and `scan` as whole processes, against NFStream and nfpcapd, and their memory."""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import captures
from benchmarks.harness import DATA, QWARDEN, Run, peer_python, print_table, run

NFSTREAM = """
import sys, nfstream
streamer = nfstream.NFStreamer(sys.argv[1], statistical_analysis=True, n_dissections=0)
print(sum(1 for _ in streamer))
"""
READ = "import sys\nwith open(sys.argv[1], 'rb') as file:\n    while file.read(1 << 20): pass"
PIPE = """
import sys
from benchmarks.captures import real_traffic
sys.stdout.buffer.writelines(real_traffic(int(sys.argv[1])))
"""
REPEATS = 3


def ours(capture: Path, out: Path) -> dict[str, Run]:
    every_output = (
        "--verdicts",
        out / "v.parquet",
        "--eve",
        out / "eve",
        "--report",
        out / "r.html",
    )
    commands = {
        "flows to Parquet": ("flows", capture, "-o", out / "flows.parquet"),
        "scan": ("scan", capture),
        "scan, every output": ("scan", capture, *every_output),
    }
    return {name: run(QWARDEN, *words, repeats=REPEATS) for name, words in commands.items()}


def speed(inputs: dict[str, Path], out: Path) -> None:
    rows = []
    for title, capture in inputs.items():
        reading = run(sys.executable, "-c", READ, capture, repeats=REPEATS)
        nfstream = run(peer_python(), "-c", NFSTREAM, capture)
        nfpcapd = run("nfpcapd", "-r", capture, "-w", out, repeats=REPEATS)
        runs = {
            "NFStream": nfstream,
            "nfpcapd": nfpcapd,
            **ours(capture, out),
            "reading alone": reading,
        }
        for name, one in runs.items():
            ratios = (f"{peer.seconds / one.seconds:.2f}x" for peer in (nfstream, nfpcapd))
            rows.append([title, name, f"{one.seconds:.2f}", *ratios, f"{one.peak_mib:.0f}"])
    print_table(
        ["Input", "Program", "Seconds", "Against NFStream", "Against nfpcapd", "Peak MiB"], rows
    )


def start_up(small: Path) -> None:
    imports = run(sys.executable, "-c", "import numba, polars", repeats=7).seconds
    commands = {"scan of a small file": ("scan", small), "--help": ("--help",)}
    times = {name: run(QWARDEN, *words, repeats=7).seconds for name, words in commands.items()}
    rows = [
        [name, f"{s:.2f}", f"{s / imports:.2f}x"]
        for name, s in {"import numba, polars": imports, **times}.items()
    ]
    print_table(["Start-up", "Seconds", "Of the imports' time"], rows)


def memory(flood: Path, out: Path) -> None:
    """Long captures are piped as they are made; the peak is that of the largest process."""
    runs = {f"{name}, flood of 3M": one for name, one in ours(flood, out).items()}
    for command in ("scan", "watch"):
        for packets in (10**7, 10**8):
            pipeline = f'"$0" -c "$1" {packets} | command time -f %M -o "$3" "$2" {command} -'
            timed = run("sh", "-c", pipeline, sys.executable, PIPE, QWARDEN, out / "peak")
            peak_mib = int((out / "peak").read_text()) / 1024
            runs[f"{command}, {packets // 10**6}M piped packets"] = Run(timed.seconds, peak_mib, "")
    rows = [[name, f"{one.seconds:.1f}", f"{one.peak_mib:.0f}"] for name, one in runs.items()]
    print_table(["Memory", "Seconds", "Peak MiB"], rows)


def main() -> None:
    if not (shutil.which("nfpcapd") and shutil.which("time")):
        sys.exit("needs nfpcapd and GNU time: apt-get install nfdump time")
    real = captures.built("real-10M.pcap", captures.real_traffic(10**7))
    floods = [captures.built(f"flood-{n}M.pcap", captures.flood(n * 10**6)) for n in (1, 3)]
    small = DATA / "captures/benign/pcapplusplus/example.pcap.gz"
    with tempfile.TemporaryDirectory() as scratch:
        ours(DATA / "captures/attack/port_scan/sanders/synscan.pcapng.gz", Path(scratch))  # compile
        speed({"10M real packets": real, "flood of 1M flows": floods[0]}, Path(scratch))
        start_up(small)
        memory(floods[1], Path(scratch))


if __name__ == "__main__":
    main()
