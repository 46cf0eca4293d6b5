import random

import polars as pl
import pytest

from qwarden.incidents import grouping
from qwarden.incidents.grouping import Grouper
from qwarden.incidents.looks import with_roles


def looks(kind, count, at_s=0, every_s=0.01, **columns):
    """Flagged flows from one host to one service, unless a function of their number says else."""
    columns = {"src_ip": "10.0.0.1", "dst_ip": "10.0.0.2", "dst_port": 80, "protocol": 6} | columns
    columns = {"src_port": lambda n: 2000 + n % 60_000, "fwd_packets": 1, "score": 0.9} | columns
    rows = []
    for number in range(count):
        time_ns = round((at_s + number * every_s) * 1e9)
        row = {name: value(number) if callable(value) else value for name, value in columns.items()}
        row |= {"start": time_ns, "end": time_ns, "seen_ns": time_ns + 2 * 10**9, "rules": ""}
        rows.append({"kind": kind, "vote": kind, "flows": 1, "packets": 1, "bytes": 40} | row)
    return pl.DataFrame(rows).with_columns(pl.col("start", "end").cast(pl.Datetime("ns", "UTC")))


def grouped(*parts, batch=10**6):
    grouper, cases = Grouper(), []
    stream = with_roles(pl.concat(parts, how="diagonal").sort("seen_ns", maintain_order=True))
    for some in stream.iter_slices(batch):
        cases += grouper.add(some)
    return cases + grouper.finish()


def sizes(cases):
    return sorted((case.kind, case.flows) for case in cases)


def forged(number):
    return f"11.{number >> 16}.{number >> 8 & 255}.{number & 255}"


def test_a_flood_is_one_case_however_many_its_sources():
    (case,) = grouped(looks("syn_flood", 20_000, src_ip=forged), batch=3000)
    assert (case.flows, case.bytes, case.distinct("target")) == (20_000, 800_000, 1)
    assert case.distinct("attacker") == pytest.approx(20_000, rel=0.06)


def test_scanners_are_apart_unless_they_share_one_scan():
    alone = {"dst_ports": 50, "pair_ports": 50, "dst_fan_in": 2}
    scans = [looks("port_scan", 50, src_ip=forged(n), dst_port=int, **alone) for n in (1, 2)]
    assert sizes(grouped(*scans)) == [("port_scan", 50)] * 2
    shared = looks(
        "port_scan", 100, src_ip=forged, dst_port=int, dst_ports=100, pair_ports=1, dst_fan_in=100
    )
    (case,) = grouped(shared)
    assert (case.distinct("attacker"), case.distinct("target_port")) == (100, 100)


def test_a_stray_flow_raises_nothing_but_one_huge_flow_does():
    assert grouped(looks("port_scan", 2), looks("udp_flood", 1)) == []
    assert sizes(grouped(looks("icmp_flood", 1, packets=5000))) == [("icmp_flood", 1)]


def test_an_attack_under_two_names_is_one_case_with_the_commoner():
    cases = grouped(looks("port_scan", 30, dst_port=int), looks("syn_flood", 900, at_s=0.2))
    assert sizes(cases) == [("syn_flood", 930)]


def test_a_victims_replies_belong_to_the_attack():
    replies = looks("icmp_flood", 1, at_s=0.5, packets=900, src_ip="10.0.0.2", dst_ip="10.0.0.1")
    (case,) = grouped(looks("udp_flood", 900), replies)
    assert (case.kind, case.lead.attacker) == ("udp_flood", "10.0.0.1")


def test_what_follows_a_scan_is_an_incident_of_its_own():
    cases = grouped(
        looks("port_scan", 100, dst_port=int), looks("brute_force", 20, at_s=0.9, packets=25)
    )
    assert sizes(cases) == [("brute_force", 20), ("port_scan", 100)]


def test_the_victim_of_reflection_is_the_target_though_it_seems_to_call():
    (case,) = grouped(looks("reflection", 50, dst_ip=forged, fwd_packets=0))
    assert (case.lead.target, case.distinct("attacker")) == ("10.0.0.1", 50)


def test_a_long_quiet_ends_a_case():
    waves = [looks("syn_flood", 50, at_s=at_s) for at_s in (0, 800, 2000)]
    cases = grouped(*waves)
    assert sizes(cases) == [("syn_flood", 50), ("syn_flood", 100)]
    assert cases[0].id != cases[1].id


def test_open_cases_are_capped_and_none_is_lost(monkeypatch):
    monkeypatch.setattr(grouping, "MAX_OPEN", 5)
    grouper = Grouper()
    cases = grouper.add(with_roles(looks("dos", 12, every_s=1, src_ip=forged)))
    assert (len(cases), grouper.closed_early, len(grouper.finish())) == (7, 7, 5)


@pytest.mark.parametrize("batch", [7, 100])
def test_where_batches_end_changes_nothing(batch):
    rng = random.Random(0)
    varied = {name: lambda _: forged(rng.randrange(3)) for name in ("src_ip", "dst_ip")}
    varied["score"] = lambda _: rng.choice([0.6, 0.9, 1.0])
    kinds = ("port_scan", "syn_flood", "brute_force", "unknown")
    parts = [
        looks(kind, 120, rng.uniform(0, 9), rng.choice([0.02, 20]), **varied) for kind in kinds
    ]

    def facts(cases):
        cases = sorted(cases, key=lambda case: case.id)
        return [
            (c.id, c.kind, c.flows, c.score, c.lead, c.samples, c.distinct("target")) for c in cases
        ]

    assert len(whole := facts(grouped(*parts))) > 2
    assert facts(grouped(*parts, batch=batch)) == whole
