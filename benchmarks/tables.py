"""Reading and preparing a CIC-style CSV, beside pandas with scikit-learn; memory on LITNET's scale.

python -m benchmarks.tables [--cic-rows N] [--litnet-rows N]

The rows are generated, with the published files' columns and the widths of their cells.
LITNET-2020 has 35M rows: `--litnet-rows 35000000` reads them three times, which takes minutes.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import QWARDEN, SCRATCH, peer_python, print_table, run
from qwarden.files import zstd
from qwarden.tables.sets import cic, litnet

BLOCK_ROWS = 100_000  # generated once, and repeated

OURS = """
import sys
from qwarden.features.preparation import Preparation
from qwarden.pipeline.inputs import load_dataset

data = load_dataset(sys.argv[1])
x, y = Preparation.fit(data).transform(data.frame), data.codes("label")
print(x.shape)
"""

# The same work, written for speed: single precision, in place, and no column that ours skips.
PANDAS = """
import sys
import numpy as np
import pandas as pd
from sklearn.feature_selection import VarianceThreshold
from sklearn.preprocessing import LabelEncoder, OneHotEncoder, StandardScaler

header = pd.read_csv(sys.argv[1], nrows=0).columns.drop("flow_id")
others = ["src_ip", "src_port", "dst_ip", "dst_port", "protocol", "timestamp", "label"]
amounts = header.drop(others)
frame = pd.read_csv(
    sys.argv[1], usecols=header, dtype=dict.fromkeys(amounts, "float32"), parse_dates=["timestamp"]
)
x = frame[amounts].to_numpy(copy=True)
for column in x.T:
    if not (is_finite := np.isfinite(column)).all():
        finite = column[is_finite]
        fills = dict(nan=np.median(finite[::100]), neginf=finite.min(), posinf=finite.max())
        np.nan_to_num(column, copy=False, **fills)
x = VarianceThreshold().fit_transform(x)
x = StandardScaler(copy=False).fit_transform(np.copysign(np.log1p(np.abs(x)), x, out=x))
flags = OneHotEncoder(sparse_output=False, dtype="float32").fit_transform(frame[["protocol"]])
x, y = np.hstack([x, flags]), LabelEncoder().fit_transform(frame["label"].str.strip().str.lower())
print(x.shape)
"""

SAMPLE = """
import sys
from qwarden.pipeline.inputs import load_dataset

print(len(load_dataset(sys.argv[1], fraction=0.01)))
"""


def cic_block(random: np.random.Generator) -> pl.DataFrame:
    """Like a CIC-DDoS2019 row: many zeros, short counts, and rates with all their digits."""

    def amounts(name: str) -> np.ndarray:
        if "bulk" in name or "urg" in name:
            return np.zeros(BLOCK_ROWS, int)
        if "flag" in name:
            return random.integers(0, 2, BLOCK_ROWS)
        values = random.lognormal(5, 3, BLOCK_ROWS)
        if name.endswith("per_s"):
            return np.where(random.random(BLOCK_ROWS) < 0.03, np.inf, values)
        values *= random.random(BLOCK_ROWS) < (0.1 if name.startswith(("active", "idle")) else 0.6)
        return values if name.endswith(("std", "variance", "iat_mean")) else values.round()

    corrected_only = ("rst_flags", "icmp_code", "icmp_type", "flow_time")
    measures = [name for name in cic.CICFLOWMETER.numbers if not name.endswith(corrected_only)]
    ends = endpoints(random)
    microseconds = 1_543_660_000_000_000 + random.integers(0, 10**10, BLOCK_ROWS)
    return ends.select(
        pl.concat_str(pl.all(), separator="-").alias("flow_id"),
        pl.all(),
        protocol=random.choice([0, 6, 17], BLOCK_ROWS),
        timestamp=pl.Series(microseconds).cast(pl.Datetime).dt.to_string(),
        **{name: amounts(name) for name in measures},
        label=pl.Series(random.choice(["BENIGN", "DoS Hulk", "PortScan", "DDoS"], BLOCK_ROWS)),
    )


def litnet_block(random: np.random.Generator) -> pl.DataFrame:
    is_attack = random.random(BLOCK_ROWS) < 0.1
    attacks = random.choice(["udp_f", "http_f", "smtp_b"], BLOCK_ROWS, p=[0.9, 0.099, 0.001])
    packets = random.integers(1, 20, BLOCK_ROWS) * 5
    # As in the published files, an attack has one source and one victim.
    ends = endpoints(random).with_columns(
        pl.when(pl.Series(is_attack)).then(pl.lit(address)).otherwise(name).alias(name)
        for name, address in (("src_ip", "203.0.113.9"), ("dst_ip", "192.168.0.1"))
    )
    layout = litnet.LITNET.layouts[0]
    clock = {"year": 2020, "month": 1, "day": 6, "hour": 2, "min": 14, "second": 21}
    cells = {
        **dict.fromkeys(layout, "0"),
        **{name: "." for name in layout if name.startswith("flag_")},
        **{name: "0-0-0" for name in layout if name.startswith("mpls")},
        **dict.fromkeys(("ismc", "odmc", "idmc", "osmc"), "00:00:00:00:00:00"),
        **dict.fromkeys(layout[64:83], "blank"),
        **{f"{end}_{part}": value for end in ("ts", "te") for part, value in clock.items()},
        **ends.to_dict(),
        "id": np.arange(BLOCK_ROWS),
        "duration": random.exponential(2, BLOCK_ROWS).round(3),
        "protocol": np.where(is_attack, "UDP", "TCP"),
        "fwd_packets": packets,
        "fwd_bytes": packets * np.where(is_attack, 60, random.integers(40, 1500, BLOCK_ROWS)),
        "tr": "1970-01-01 03:00:00.000",
        "attack_t": np.where(is_attack, attacks, "none"),
        "attack_a": is_attack.astype(int),
    }
    return pl.DataFrame(cells)


def endpoints(random: np.random.Generator) -> pl.DataFrame:
    def addresses() -> list[str]:
        return [f"192.168.{a}.{b}" for a, b in random.integers(1, 255, (BLOCK_ROWS, 2))]

    src_port, dst_port = random.integers(0, 65536, (2, BLOCK_ROWS))
    return pl.DataFrame(
        {"src_ip": addresses(), "src_port": src_port, "dst_ip": addresses(), "dst_port": dst_port}
    )


def repeated(name: str, block: bytes, rows: int, header: bytes = b"") -> Path:
    path = SCRATCH / name
    with path.open("wb") as file:
        file.write(header)
        file.writelines([block] * (rows // BLOCK_ROWS))
    return path


def preparing(rows: int) -> None:
    header, block = cic_block(np.random.default_rng(0)).write_csv().encode().split(b"\n", 1)
    path = repeated("cic.csv", block, rows, header + b"\n")
    ours, peer = run(sys.executable, "-c", OURS, path), run(peer_python(), "-c", PANDAS, path)
    if ours.output != peer.output:
        sys.exit(f"the matrices differ in shape: {ours.output} and {peer.output}")
    title = f"Read and prepare {rows:,} CIC-style rows ({path.stat().st_size / 2**30:.1f} GiB)"
    path.unlink()
    print_table(
        [title, "Seconds", "Peak MiB", "Times as long"],
        [
            (
                name,
                f"{one.seconds:.1f}",
                f"{one.peak_mib:,.0f}",
                f"{one.seconds / ours.seconds:.1f}",
            )
            for name, one in (("qwarden", ours), ("pandas and scikit-learn", peer))
        ],
    )


def streaming(rows: int) -> None:
    text = litnet_block(np.random.default_rng(0)).write_csv(
        include_header=False, quote_style="always"
    )
    block = zstd.compress(text.encode())
    small, large = (
        repeated("small.csv.zst", block, BLOCK_ROWS),
        repeated("all.csv.zst", block, rows),
    )
    model, verdicts = SCRATCH / "litnet.qwarden", SCRATCH / "verdicts.parquet"
    run(QWARDEN, "train", small, "-o", model, "--method", "mlp")
    runs = {
        "Sample 1%": run(sys.executable, "-c", SAMPLE, large),
        "Scan, writing verdicts": run(
            QWARDEN, "scan", large, "--model", model, "--verdicts", verdicts
        ),
    }
    for path in (small, large, model, verdicts):
        path.unlink()
    print_table(
        [f"{rows:,} LITNET-style rows", "Seconds", "Peak MiB"],
        [(name, f"{one.seconds:.1f}", f"{one.peak_mib:,.0f}") for name, one in runs.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cic-rows", type=int, default=5_000_000)
    parser.add_argument("--litnet-rows", type=int, default=3_500_000)
    arguments = parser.parse_args()
    SCRATCH.mkdir(parents=True, exist_ok=True)
    if arguments.cic_rows:
        preparing(arguments.cic_rows)
    if arguments.litnet_rows:
        streaming(arguments.litnet_rows)


if __name__ == "__main__":
    main()
