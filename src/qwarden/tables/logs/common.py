"""What the logs' schemas share. Each converts its rows to these columns, and `stream` goes on."""

import polars as pl

from qwarden.tables.schema import Kind

ENDPOINTS = ("src_ip", "src_port", "dst_ip", "dst_port")
COUNTERS = ("fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes")
HALVES = ("src_high", "src_low", "dst_high", "dst_low")
ADDRESSES = {"src_ip": Kind.ADDRESS, "dst_ip": Kind.ADDRESS}

# Columns that a schema's `convert` may add. They are used up before the flow table is finished.
FWD_FLAGS, BWD_FLAGS = "fwd_tcp_flags", "bwd_tcp_flags"  # every flag seen, as in the TCP header
QUERY = "query"  # the row is not a flow, but a DNS question that one asked
NOT_IP = "not_ip"  # the row is ARP or the like

TCP = 6
FLAG_BITS = {"f": 0x01, "s": 0x02, "r": 0x04, "p": 0x08, "a": 0x10}
IS_ICMP = pl.col("protocol").is_in([1, 58])


def flags_from_letters(letters: pl.Expr) -> pl.Expr:
    """From text such as "FSPA" or "...A..S."."""
    lower = letters.str.to_lowercase()
    return pl.sum_horizontal(
        lower.str.contains(letter, literal=True).cast(pl.UInt8) * bit
        for letter, bit in FLAG_BITS.items()
    )


def with_icmp_ports(frame: pl.DataFrame, icmp_type: pl.Expr, code: pl.Expr) -> pl.DataFrame:
    return frame.with_columns(
        src_port=pl.when(IS_ICMP).then(icmp_type).otherwise("src_port"),
        dst_port=pl.when(IS_ICMP).then(code).otherwise("dst_port"),
    )


def with_absent(frame: pl.DataFrame, dtype: type[pl.DataType], *names: str) -> pl.DataFrame:
    """Add, as nulls, the optional columns that this log lacks."""
    return frame.with_columns(pl.lit(None, dtype).alias(n) for n in names if n not in frame)
