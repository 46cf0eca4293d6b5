"""Small tables and logs, in the layouts that their publishers use."""

import polars as pl

from qwarden.pipeline.inputs import open_inputs
from qwarden.tables.options import ReadOptions

T0 = 1_700_000_000
ZEEK_FIELDS = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration orig_bytes resp_bytes "
    "conn_state orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes"
)


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def read(source, **options):
    (table,) = open_inputs(source, ReadOptions(**options))
    return pl.concat(table.batches(), how="diagonal_relaxed")


def kdd_row(*ending, service="http", size=100):
    return ",".join(map(str, [0, "tcp", service, "SF", size, *["0.25"] * 36, *ending]))


def conn(second, uid="C1", src="10.0.0.1", dst="192.0.2.7", port=80, proto="tcp", state="SF"):
    return [T0 + second, uid, src, 40000, dst, port, proto, 1.5, 10, 20, state, 5, 310, 4, 260]


def zeek(rows, fields=ZEEK_FIELDS):
    table = [["#fields", *fields.split()], ["#types", *["string"] * len(fields.split())], *rows]
    return ["#separator \\x09", *("\t".join(map(str, row)) for row in table), "#close\t2024"]
