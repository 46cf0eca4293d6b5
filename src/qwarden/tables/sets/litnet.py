"""LITNET-2020: nfdump's columns with the times and flags taken apart, then the labelling rules."""

from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from qwarden.flows.schema import TIME
from qwarden.tables.logs import nfdump
from qwarden.tables.names import recode
from qwarden.tables.schema import IDENTITY, ROW_NUMBER, SECOND_LABEL, Schema, words

_PARTS = words("year month day hour min second")
_TIMES = tuple(f"{end}_{part}" for end in ("ts", "te") for part in _PARTS)
_FLAGS = tuple(f"flag_{name}" for name in words("urg ack psh rst syn fin"))
_ROUTING = words("in out sas das smk dmk")
_EXPORTER = words("""
    dtos dir nh nhb svln dvln ismc odmc idmc osmc mpls1 mpls2 mpls3 mpls4 mpls5 mpls6 mpls7 mpls8
    mpls9 mpls10 cl sl al ra eng exid tr
""")
_RULES = words("""
    icmp_dst_ip_b icmp_src_ip udp_dst_p tcp_f_s tcp_f_n_a tcp_f_n_f tcp_f_n_r tcp_f_n_p tcp_f_n_u
    tcp_dst_p tcp_src_dst_f_s tcp_src_tftp tcp_src_kerb tcp_src_rpc tcp_dst_p_src smtp_dst
    udp_p_r_range p_range_dst udp_src_p_0
""")
_COUNTERS = words("fwd stos fwd_packets fwd_bytes bwd_packets bwd_bytes")
_FLOW = (
    *("id", *_TIMES, *words("duration src_ip dst_ip src_port dst_port protocol"), *_FLAGS),
    *(*_COUNTERS, *_ROUTING, *_EXPORTER),
)


def _midnight(date: int) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(str(date), "%Y%m%d").replace(tzinfo=UTC)
    return None


def _join_times(frame: pl.DataFrame) -> pl.DataFrame:
    def joined(prefix: str) -> pl.Series:
        parts = (frame[f"{prefix}_{part}"].cast(pl.Int64, strict=False) for part in _PARTS)
        year, month, day, hour, minute, second = parts
        midnight = recode(year * 10_000 + month * 100 + day, _midnight, TIME)
        return midnight + (((hour * 60 + minute) * 60 + second) * 10**9).cast(pl.Duration("ns"))

    if all(name in frame for name in _TIMES):
        frame = frame.with_columns(start=joined("ts"), end=joined("te"))
    return frame.drop(_TIMES, strict=False)


LITNET = Schema(
    name="litnet2020",
    title="LITNET-2020",
    extractor="litnet",
    signature=("ts_year", "flag_syn", "fwd_packets"),
    layouts=(
        (*_FLOW, *_RULES, "attack_t", "attack_a"),
        (*_FLOW, *_RULES, "attack_t"),
        (*_FLOW, *_RULES),
        (*_FLOW, "attack_t", "attack_a"),
        _FLOW,
    ),
    shapes={"ts_year": r"2\W?0\d\d(\W0+)?", "flag_syn": r"[.S]"},
    spellings={**nfdump.SPELLINGS, "td": "duration"}
    | {f"flag{n}": name for n, name in enumerate(_FLAGS, 1)},
    numbers=(*_TIMES, "duration", *_COUNTERS, "dst_port"),
    categories=("protocol", *_FLAGS),
    identity=("src_ip", "dst_ip", "src_port"),
    label=("attack_t", "attack_a"),
    leaks=dict.fromkeys(_TIMES, IDENTITY),
    unread={
        "id": ROW_NUMBER,
        **dict.fromkeys(_ROUTING, "names the router's port or the network, as an address would"),
        **dict.fromkeys(_EXPORTER, "describes the exporter, not the flow"),
        **dict.fromkeys(_RULES, "the output of a labelling rule, which spells the label"),
        "attack_a": SECOND_LABEL,
    },
    convert=_join_times,
)
