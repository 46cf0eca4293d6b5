import math

import numpy as np
import polars as pl
import pytest
from support.frames import CLIENT, SERVER, ethernet, ip, tcp, udp

from qwarden.flows import addresses, context, hosts, schema


def syn(dst=SERVER, port=80, src=CLIENT, src_port=40000):
    return ethernet(ip(tcp("S", b"", src_port, port), 6, src, dst))


def values(flows, *names):
    return pytest.approx(flows.select(names).row(0), rel=0.01)


def test_the_first_probe_of_a_scan_sees_the_two_seconds_after_it(flows_of):
    flows, _ = flows_of([syn(port=port) for port in range(100)] + [(2.5, syn(port=999))])
    assert values(flows, "pair_ports", "dst_ports", "src_fan_out", "pair_failed_pct") == (
        100,
        100,
        1,
        100,
    )


def test_fan_out_and_fan_in(flows_of):
    sweep, _ = flows_of([syn(f"192.0.2.{host}") for host in range(50)])
    assert values(sweep, "sweep_hosts", "src_fan_out", "dst_fan_in", "sweep_adjacent_pct") == (
        50,
        50,
        1,
        98,
    )
    flood, _ = flows_of([syn(src=f"11.{host}.0.1") for host in range(50)])
    assert values(flood, "dst_fan_in", "service_clients", "src_port_flows", "src_flows") == (
        50,
        50,
        50,
        1,
    )


def test_counts_fade_and_a_host_seen_again_is_not_new(flows_of):
    flows, _ = flows_of([(0, syn()), (300, syn(src_port=40001))])
    assert values(flows[1], "src_flows", "src_burst", "src_fan_out") == (1 + 1 / math.e, 1, 1)


def test_answered_flows_have_not_failed(flows_of):
    asked = [ethernet(ip(udp(b"?", port), 17)) for port in range(2000, 2004)]
    answer = ethernet(ip(udp(b"!", 7000, 2000), 17, SERVER, CLIENT))
    assert flows_of([*asked, answer])[0]["src_failed_pct"].to_list() == [0, 50, 67, 75]


def test_a_timer_is_regular_and_a_person_is_not(flows_of):
    gaps = {"timer": np.full(40, 10.0), "person": np.random.default_rng(0).exponential(10, 40)}
    last = {
        who: flows_of([(t, syn(src_port=2000 + n)) for n, t in enumerate(gap.cumsum())])[0][-1]
        for who, gap in gaps.items()
    }
    assert values(last["timer"], "channel_gap_s", "channel_beats") == (10, 39)
    assert last["timer"]["channel_jitter_pct"][0] < 3
    assert last["person"]["channel_jitter_pct"][0] > 40


@pytest.mark.parametrize("batch_rows", [1, 7, 1000])
def test_a_log_gets_the_same_context_as_its_packets(flows_of, batch_rows):
    rng = np.random.default_rng(0)
    draws = zip(rng.exponential(0.4, 200).cumsum(), *rng.integers(1, 5, (3, 200)), strict=True)
    frames = [
        (t, syn(f"192.0.2.{a}", b, f"10.0.0.{c}", 2000 + n)) for n, (t, a, b, c) in enumerate(draws)
    ]
    flows, _ = flows_of(frames)
    logged = flows.select(*schema.IDENTITY, *schema.CORE).iter_slices(batch_rows)
    from_log = pl.concat(context.with_context(logged))
    assert from_log.equals(flows.select(from_log.columns))


def test_a_flood_that_fills_the_tallies_does_not_hide_a_quiet_scan():
    events = np.zeros(40_000, hosts.EVENT)
    events["src_low"], events["dst_low"] = np.arange(len(events)) + 100, 1
    events["src_low"][::200], events["dst_port"][::200] = 7, np.arange(200)
    events[-1] = events[-200]
    events["kind"][-1] = hosts.FAILED
    small, found = hosts.new_hosts(2000), np.zeros(1, hosts.CONTEXT)
    hosts.replay(small, events, found, found[:0])
    assert small.state["forgotten"][0] > 100_000
    assert found["pair_ports"][0] == 200


def test_addresses_come_back_as_they_went():
    texts = pl.Series(["0.0.0.0", "10.100.9.255", "2001:db8::1", "::ffff:1.2.3.4", "1.2.3.4", "::"])
    assert addresses.to_text(*addresses.from_text(texts)).to_list() == texts.to_list()
