"""Features of the flow table that mean the same on every network, each with its plain words.

No address, TTL, window size or exact port is among them: those name the network, not the attack.
What a log lacks reads as 0, beside a flag that says so.
"""

from dataclasses import dataclass
from functools import cache

import polars as pl

from qwarden.capture.packets import ICMP, ICMPV6, TCP, UDP
from qwarden.flows import schema

REQUIRED = ("protocol", "src_port", "dst_port", *schema.CORE, *schema.CONTEXT)
PACKET_ONLY = ("fwd_data_packets", "bwd_data_packets", "gap_max_s", "is_fragmented")
OPTIONAL = (*(name for name in schema.OPTIONAL if name != "dns_name"), *PACKET_ONLY)

WEB_PORTS = (80, 443, 8000, 8008, 8080, 8443, 8888)
LOGIN_PORTS = (21, 22, 23, 110, 143, 445, 993, 995, 2222, 3389, 5900)
# Services that answer a small, forged request at length.
REFLECTOR_PORTS = (
    *(17, 19, 53, 69, 111, 123, 137, 161, 389, 500, 520, 1434, 1900, 3283, 3702),
    *(4500, 5353, 5683, 10001, 11211, 27015, 37810, 47808),
)
TRACEROUTE_PORTS = (33434, 33600)

# Past these, more is no stranger: a model need not guess how a bigger network behaves.
_MOST_FLOWS, _MOST_PACKETS, _MOST_BYTES = 4000, 20_000, 5_000_000
_SHORTEST_SPAN_S = 0.1


@dataclass(frozen=True)
class Feature:
    """`words` takes the value in its braces; without braces, it describes a flag that is set."""

    value: pl.Expr
    words: str = ""
    most: float | None = None
    scale: float = 1  # so that a logarithm can tell small values apart
    form: str = ",.0f"


def _count(column: str, words: str, most: float = _MOST_FLOWS) -> Feature:
    return Feature(pl.col(column), words, most)


def _percent(column: str, words: str) -> Feature:
    return Feature(pl.col(column) / 100, words, form=".0%")


def _seconds(column: str, words: str) -> Feature:
    return Feature(pl.col(column), words, most=600, scale=100, form=".3g")


def _each(amount: str, packets: str, words: str) -> Feature:
    return Feature(pl.col(amount) / pl.col(packets).clip(1), words, most=1500)


def _flow_features() -> dict[str, Feature]:
    protocol, src_port, dst_port = pl.col("protocol"), pl.col("src_port"), pl.col("dst_port")
    is_icmp, has_ports = protocol.is_in([ICMP, ICMPV6]), protocol.is_in([TCP, UDP])
    packets = pl.col("fwd_packets").cast(pl.Float32) + pl.col("bwd_packets")
    rate = packets / pl.col("duration_s").clip(_SHORTEST_SPAN_S)
    return {
        "is_tcp": Feature(protocol == TCP),
        "is_udp": Feature(protocol == UDP),
        "is_icmp": Feature(is_icmp),
        "is_ping": Feature(is_icmp & src_port.is_in([8, 13, 128])),
        "to_web": Feature(has_ports & dst_port.is_in(WEB_PORTS)),
        "to_login": Feature(
            has_ports & dst_port.is_in(LOGIN_PORTS), "the port is a login service's"
        ),
        "to_dns": Feature(has_ports & (dst_port == 53)),
        "to_low_port": Feature(has_ports & (dst_port < 1024)),
        "to_reflector": Feature(has_ports & dst_port.is_in(REFLECTOR_PORTS)),
        "to_traceroute": Feature(dst_port.is_between(*TRACEROUTE_PORTS)),
        "from_low_port": Feature(has_ports & (src_port < 1024), "from a server's port"),
        "from_reflector": Feature(
            has_ports & src_port.is_in(REFLECTOR_PORTS), "from the port of a service that amplifies"
        ),
        "is_local": Feature(pl.col("reach") == schema.LOCAL),
        "is_multicast": Feature(pl.col("reach") == schema.MULTICAST),
        "duration": _seconds("duration_s", "a flow lasts {} s"),
        "packet_rate": Feature(rate, "{} packets a second in one flow", _MOST_PACKETS),
        "fwd_packets": _count("fwd_packets", "{} packets sent in one flow", _MOST_PACKETS),
        "bwd_packets": _count("bwd_packets", "{} packets come back in one flow", _MOST_PACKETS),
        "fwd_bytes": _count("fwd_bytes", "{} bytes sent in one flow", _MOST_BYTES),
        "bwd_bytes": _count("bwd_bytes", "{} bytes come back in one flow", _MOST_BYTES),
        "fwd_size": _each("fwd_bytes", "fwd_packets", "{} bytes a packet sent"),
        "bwd_size": _each("bwd_bytes", "bwd_packets", "{} bytes a packet come back"),
    }


def _detail_features() -> dict[str, Feature]:
    """From the columns that only some sources have."""
    state, is_tcp = pl.col("state"), pl.col("protocol") == TCP
    return {
        "has_state": Feature(state.is_not_null()),
        "unanswered": Feature(is_tcp & state.is_in(["S0", "SH", "RSTOS0"]), "no SYN-ACK is seen"),
        "refused": Feature(is_tcp & (state == "REJ"), "the connection is refused"),
        "left_open": Feature(is_tcp & (state == "S1"), "the connection is left open"),
        "closed": Feature(is_tcp & state.is_in(["SF", "S2", "S3", "SH", "SHR"])),
        "was_reset": Feature(is_tcp & state.is_in(["RSTO", "RSTR", "RSTOS0", "RSTRH"])),
        "has_payload": Feature(pl.col("fwd_payload_bytes").is_not_null()),
        "fwd_payload": _each(
            "fwd_payload_bytes", "fwd_packets", "{} bytes of data in each packet sent"
        ),
        "bwd_payload": _each("bwd_payload_bytes", "bwd_packets", "{} bytes of data in each reply"),
        "dns_queries": _count("dns_queries", "{} DNS queries in one flow"),
        "dns_name_length": _count("dns_name_length_mean", "DNS names of {} letters"),
        "dns_name_entropy": Feature(
            pl.col("dns_name_entropy_mean"),
            "DNS names with {} bits of entropy a letter",
            form=".1f",
        ),
        "has_packets": Feature(pl.col("gap_max_s").is_not_null()),
        "fwd_data_packets": _count("fwd_data_packets", "{} packets of data sent in one flow"),
        "bwd_data_packets": _count("bwd_data_packets", "{} packets of data come back in one flow"),
        "longest_gap": _seconds("gap_max_s", "pauses of {} s within a flow"),
        "is_fragmented": Feature(pl.col("is_fragmented"), "the packets are fragments"),
    }


def _context_features() -> dict[str, Feature]:
    counts = {
        "src_flows": "{} flows from the source in 5 min",
        "src_burst": "{} flows from the source in 3 s",
        "src_fan_out": "{} hosts contacted by the source in 5 min",
        "dst_flows": "{} flows to the target in 5 min",
        "dst_burst": "{} flows to the target in 3 s",
        "dst_fan_in": "{} hosts contact the target in 5 min",
        "dst_ports": "{} ports contacted on the target in 5 min",
        "pair_flows": "{} flows between the two hosts in 5 min",
        "pair_ports": "{} ports tried on one host in 5 min",
        "channel_flows": "{} flows from one host to one service in 5 min",
        "channel_burst": "{} flows from one host to one service in 3 s",
        "channel_beats": "{} separate calls from one host to one service",
        "sweep_hosts": "{} hosts tried on one port in 5 min",
        "sweep_burst": "{} flows from the source to one port number in 3 s",
        "service_flows": "{} flows to one service in 5 min",
        "service_burst": "{} flows to one service in 3 s",
        "service_clients": "{} hosts call one service in 5 min",
        "src_port_flows": "{} flows reach the target from one port number in 5 min",
    }
    percents = {
        "src_failed_pct": "{} of the source's flows lead nowhere",
        "dst_failed_pct": "{} of flows to the target lead nowhere",
        "pair_failed_pct": "{} of flows between the two hosts lead nowhere",
        "channel_failed_pct": "{} of the source's flows to this service lead nowhere",
        "sweep_failed_pct": "{} of the source's flows to this port number lead nowhere",
        "service_failed_pct": "{} of flows to the service lead nowhere",
        "sweep_adjacent_pct": "{} of the hosts tried are neighbours of the one before",
        "channel_jitter_pct": "the time between calls varies by {}",
    }
    return {
        **{name: _count(name, words) for name, words in counts.items()},
        **{name.removesuffix("_pct"): _percent(name, words) for name, words in percents.items()},
        # Small enough to pass through a logarithm nearly straight, where one call more matters.
        "persistence": Feature(pl.col("channel_beats") / 400, most=0.35),
        "channel_gap": _seconds("channel_gap_s", "one host calls one service every {} s"),
    }


@cache
def definitions() -> dict[str, Feature]:
    return _flow_features() | _detail_features() | _context_features()


@cache
def _model_inputs() -> dict[str, pl.Expr]:
    return {
        name: feature.value.cast(pl.Float32).fill_null(0).clip(0, feature.most) * feature.scale
        for name, feature in definitions().items()
    }


def portable_features(flows: pl.DataFrame) -> pl.DataFrame:
    """What a model is given: a finite float for every feature."""
    return _completed(flows).select_seq(**_model_inputs())


def plain_values(flows: pl.DataFrame) -> pl.DataFrame:
    """The same features as a person would quote them: neither capped nor scaled."""
    values = {name: one.value.cast(pl.Float64) for name, one in definitions().items()}
    return _completed(flows).select(**values)


def _completed(flows: pl.DataFrame) -> pl.DataFrame:
    absent = (name for name in OPTIONAL if name not in flows)
    return flows.with_columns(
        pl.lit(None, schema.OPTIONAL.get(name, pl.Float32)).alias(name) for name in absent
    )
