"""The flow table's columns. docs/flows.md says what each one means."""

import polars as pl

EXTRACTOR = "qwarden"

TIME = pl.Datetime("ns", "UTC")
# Zeek's names for the state of a connection.
STATES = (
    "S0",
    "S1",
    "SF",
    "REJ",
    "S2",
    "S3",
    "RSTO",
    "RSTR",
    "RSTOS0",
    "RSTRH",
    "SH",
    "SHR",
    "OTH",
)

IDENTITY = pl.Schema(
    {
        "start": TIME,
        "end": TIME,
        "src_ip": pl.String(),
        "src_port": pl.UInt16(),  # ICMP: the type
        "dst_ip": pl.String(),
        "dst_port": pl.UInt16(),  # ICMP: the type that answers it, or else the code
        "protocol": pl.UInt8(),
        "community_id": pl.String(),
    }
)

# Every source of flows has these. Bytes are IP bytes.
CORE = pl.Schema(
    {
        "duration_s": pl.Float64(),
        "fwd_packets": pl.UInt32(),
        "bwd_packets": pl.UInt32(),
        "fwd_bytes": pl.UInt64(),
        "bwd_bytes": pl.UInt64(),
    }
)

# Captures have these; a log has some, and the rest are absent or null.
OPTIONAL = pl.Schema(
    {
        "state": pl.Enum(STATES),
        "fwd_payload_bytes": pl.UInt64(),
        "bwd_payload_bytes": pl.UInt64(),
        "dns_queries": pl.UInt32(),
        "dns_name": pl.String(),
        "dns_name_length_mean": pl.Float32(),
        "dns_name_entropy_mean": pl.Float32(),
    }
)

# True for the second of two rows that a log gave to one flow, which must be counted once.
IS_REPEAT = "is_repeat"

CONTEXT_COUNTS = (
    "src_flows",
    "src_burst",
    "src_fan_out",
    "dst_flows",
    "dst_burst",
    "dst_fan_in",
    "dst_ports",
    "pair_flows",
    "pair_ports",
    "channel_flows",
    "channel_burst",
    "channel_beats",
    "channel_gap_s",
    "sweep_hosts",
    "sweep_burst",
    "service_flows",
    "service_burst",
    "service_clients",
    "src_port_flows",
)
CONTEXT_PERCENTS = (
    "src_failed_pct",
    "dst_failed_pct",
    "pair_failed_pct",
    "channel_failed_pct",
    "sweep_failed_pct",
    "service_failed_pct",
    "sweep_adjacent_pct",
    "channel_jitter_pct",
)
CONTEXT = pl.Schema(
    dict.fromkeys(CONTEXT_COUNTS, pl.Float32())
    | dict.fromkeys((*CONTEXT_PERCENTS, "reach"), pl.UInt8())
)
REMOTE, LOCAL, MULTICAST = range(3)  # the values of `reach`
