"""Zeek's conn.log and dns.log, as tab-separated text or JSON, with or without labels."""

import polars as pl

from qwarden.flows.schema import EXTRACTOR
from qwarden.tables.dataset import BENIGN
from qwarden.tables.logs.common import ADDRESSES, COUNTERS, ENDPOINTS, QUERY
from qwarden.tables.schema import Schema


def _convert(frame: pl.DataFrame) -> pl.DataFrame:
    if "ip_proto" in frame:  # `proto` names only TCP, UDP and ICMP; 65535 stands for none
        number = pl.when(pl.col("ip_proto").is_between(0, 255)).then("ip_proto")
        frame = frame.with_columns(protocol=pl.coalesce(number, "protocol"))
    is_icmpv6 = (pl.col("protocol") == 1) & pl.col("src_ip").str.contains(":", literal=True)
    frame = frame.with_columns(protocol=pl.when(is_icmpv6).then(58).otherwise("protocol"))
    if "label" in frame and "detailed_label" in frame:
        # Stratosphere's details begin with the direction: From_malicious-To_benign-Port_scan.
        detail = pl.col("detailed_label").str.replace(
            r"(?i)^(from|to)_[a-z]+(-(from|to)_[a-z]+)?-?", ""
        )
        is_detailed = (pl.col("label").str.to_lowercase() == "malicious") & (detail != "")
        frame = frame.with_columns(label=pl.when(is_detailed).then(detail).otherwise("label"))
    return frame.drop("ip_proto", "detailed_label", strict=False)


CONN = Schema(
    name="zeek",
    title="Zeek conn.log",
    extractor=EXTRACTOR,
    signature=("start", "src_ip", "dst_ip", "protocol", "state"),
    spelt_with=("id.orig_h", "conn_state"),
    spellings={
        "ts": "start",
        "id.orig_h": "src_ip",
        "id.orig_p": "src_port",
        "id.resp_h": "dst_ip",
        "id.resp_p": "dst_port",
        "proto": "protocol",
        "duration": "duration_s",
        "conn_state": "state",
        "orig_pkts": "fwd_packets",
        "resp_pkts": "bwd_packets",
        "orig_ip_bytes": "fwd_bytes",
        "resp_ip_bytes": "bwd_bytes",
        "orig_bytes": "fwd_payload_bytes",
        "resp_bytes": "bwd_payload_bytes",
    },
    required=(*ENDPOINTS, *COUNTERS, "duration_s"),
    numbers=("duration_s", *COUNTERS, "fwd_payload_bytes", "bwd_payload_bytes", "ip_proto"),
    categories=("protocol", "state", "detailed_label"),
    identity=("start", *ENDPOINTS, "uid"),
    kinds=ADDRESSES,
    precision=pl.Float64,
    epoch=True,
    convert=_convert,
    labels={"background": BENIGN, "partofahorizontalportscan": "horizontal port scan"},
    families={"c&c.*": "c&c", "okiru.*": "okiru"},
)

DNS = Schema(
    name="zeek-dns",
    title="Zeek dns.log",
    extractor=EXTRACTOR,
    signature=("start", "uid"),
    spelt_with=("id.orig_h", "trans_id"),
    spellings={"query": QUERY},
    identity=("start", "uid", QUERY),
    label=(),
    epoch=True,
)
