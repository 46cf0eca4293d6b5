"""Suricata's EVE: its flow records, and the DNS questions that they asked."""

import polars as pl

from qwarden.flows.schema import EXTRACTOR
from qwarden.tables.logs import common
from qwarden.tables.logs.common import ADDRESSES, BWD_FLAGS, COUNTERS, ENDPOINTS, FWD_FLAGS, QUERY
from qwarden.tables.schema import Schema

_EVENT = pl.col("event_type")
_IS_QUESTION = (_EVENT == "dns") & pl.col("dns_type").is_in(["query", "request"])


def _convert(frame: pl.DataFrame) -> pl.DataFrame:
    listed_name = pl.col("dns_queries").str.extract(r'"rrname":\s*"([^"]*)"')  # since Suricata 8
    frame = frame.with_columns(
        pl.when(_IS_QUESTION).then(pl.coalesce(QUERY, listed_name, pl.lit(""))).alias(QUERY),
        pl.col(FWD_FLAGS, BWD_FLAGS).str.to_integer(base=16, dtype=pl.UInt8, strict=False),
        duration_s=(pl.col("end") - pl.col("start")).dt.total_nanoseconds() / 1e9,
    )
    return common.with_icmp_ports(frame, pl.col("icmp_type"), pl.col("icmp_code"))


EVE = Schema(
    name="eve",
    title="Suricata EVE",
    extractor=EXTRACTOR,
    signature=("event_type", "logged"),
    marks={"event_type": "^(flow|netflow|alert|dns|http|tls|stats|fileinfo|anomaly|engine)$"},
    spellings={
        "timestamp": "logged",
        "flow_id": "flow_id",
        "flow.start": "start",
        "flow.end": "end",
        "src_ip": "src_ip",
        "src_port": "src_port",
        "dest_ip": "dst_ip",
        "dest_port": "dst_port",
        "proto": "protocol",
        "icmp_type": "icmp_type",
        "icmp_code": "icmp_code",
        "flow.pkts_toserver": "fwd_packets",
        "flow.pkts_toclient": "bwd_packets",
        "flow.bytes_toserver": "fwd_bytes",
        "flow.bytes_toclient": "bwd_bytes",
        "tcp.tcp_flags_ts": FWD_FLAGS,
        "tcp.tcp_flags_tc": BWD_FLAGS,
        "dns.type": "dns_type",
        "dns.rrname": QUERY,
        "dns.queries": "dns_queries",
    },
    nested=True,
    required=("start", "end", *ENDPOINTS, *COUNTERS),
    numbers=(*COUNTERS, "icmp_type", "icmp_code"),
    categories=("protocol", "event_type", FWD_FLAGS, BWD_FLAGS, "dns_type", "dns_queries", QUERY),
    identity=("start", "end", *ENDPOINTS, "flow_id"),
    kinds=ADDRESSES,
    precision=pl.Float64,
    keep=(_EVENT == "flow") | _IS_QUESTION,
    convert=_convert,
    counts_ethernet=True,
)
