import math
import statistics

import polars as pl
import pytest
from support.frames import back, ethernet, ip, out, pcap, query, udp

from qwarden.flows.dns import name_entropy


def test_sizes_gaps_and_flags_of_each_direction(flows_of):
    frames = [
        (0.0, out("SEC", window=5840)),
        (0.1, back("SA", window=29200)),
        (0.3, out("PA", 100)),
        (0.7, back("PA", 500, window=7)),
        (1.0, out("PAU", 200)),
    ]
    flow = flows_of(frames)[0].row(0, named=True)
    expected = {
        "fwd_bytes": 420, "fwd_payload_bytes": 300, "fwd_header_bytes": 60, "fwd_data_packets": 2,
        "fwd_payload_min": 0, "fwd_payload_max": 200, "fwd_payload_mean": 100,
        "fwd_payload_std": 100,
        "fwd_span_s": 1, "fwd_gap_mean_s": 0.5, "fwd_gap_min_s": 0.3, "fwd_gap_max_s": 0.7,
        "bwd_gap_mean_s": 0.6, "bwd_gap_std_s": 0, "gap_mean_s": 0.25,
        "gap_std_s": statistics.stdev([0.1, 0.2, 0.4, 0.3]),
        "fwd_syn": 1, "fwd_psh": 2, "fwd_urg": 1, "fwd_ece": 1, "fwd_cwr": 1,
        "bwd_psh": 1, "bwd_ack": 2,
        "fwd_initial_window": 5840, "bwd_initial_window": 29200, "fwd_header_min": 20,
    }  # fmt: skip
    assert {name: flow[name] for name in expected} == pytest.approx(expected, rel=1e-6)


def test_active_and_idle_periods_include_the_last(flows_of):
    flow = flows_of([(t, out("PA", 1)) for t in (0, 2, 12, 13, 33, 36)])[0].row(0, named=True)
    assert [flow[f"active_{part}_s"] for part in ("mean", "std", "min", "max")] == [2, 1, 1, 3]
    assert [flow[f"idle_{part}_s"] for part in ("mean", "min", "max")] == [15, 10, 20]
    assert (flow["idle_periods"], flow["subflows"]) == (2, 5)


def test_a_bulk_is_four_data_packets_one_way(flows_of):
    frames = (
        [out("PA", 10)] * 3 + [back("PA", 100), back("PA", 100), out("A")] + [back("PA", 100)] * 3
    )
    flow = flows_of(frames)[0].row(0, named=True)
    assert [flow[f"bwd_bulk{part}"] for part in ("s", "_packets", "_bytes")] == [1, 5, 500]
    assert (flow["bwd_bulk_s"], flow["fwd_bulks"]) == (pytest.approx(0.005), 0)


def lookup(name):
    return ethernet(ip(udp(query(name), dst_port=53), 17))


def test_dns_names_measure_the_same_when_cut_and_in_a_log(flows_of):
    name = f"{'0123456789abcdef' * 3}.{'x' * 60}.tunnel.test"
    columns = ("dns_queries", "dns_name_length_mean", "dns_name_entropy_mean")
    whole, cut = (flows_of(pcap([lookup(name)], snap=snap))[0] for snap in (1500, 128))
    assert whole.select(columns).row(0) == cut.select(columns).row(0) == (1, len(name), 4)
    assert whole["dns_name"][0] == name[-48:]
    assert name_entropy(pl.Series([name.upper(), "aab", None])).to_list() == pytest.approx(
        [4, math.log2(3) - 2 / 3, 0]
    )


def test_a_dns_name_holds_only_printable_letters(flows_of):
    assert flows_of([lookup("a\x1b\n\0é.test")])[0]["dns_name"][0] == "a?????.test"
