import gzip
import random

import polars as pl
import pytest
from support.frames import CLIENT, SERVER, back, ethernet, ip, out, pcap, tcp, udp

from qwarden.capture import reader
from qwarden.files import Input
from qwarden.flows import stream
from qwarden.flows.hosts import CONTEXT
from qwarden.flows.record import FLOW

OPEN = [out("S"), back("SA"), out("A")]
CLOSE = [out("FA"), back("FA"), out("A")]


def packets(flows):
    return flows.select("fwd_packets", "bwd_packets").rows()


def datagram(port=40000):
    return ethernet(ip(udp(b"x", port), 17))


@pytest.mark.parametrize(
    ("frames", "state"),
    [
        ([out("S")], "S0"),
        ([out("S"), back("RA"), out("S"), back("RA")], "REJ"),
        (OPEN, "S1"),
        ([*OPEN, *CLOSE], "SF"),
        ([*OPEN, *CLOSE, (45, back("FA")), (45.1, out("R"))], "SF"),
        ([*OPEN, out("FA"), back("PA", 9)], "S2"),
        ([*OPEN, out("R"), back("A")], "RSTO"),
        ([*OPEN, back("R")], "RSTR"),
        ([out("S"), back("S"), out("SA"), back("SA")], "S1"),
        ([back("SA"), out("S"), out("A")], "S1"),
        ([out("PA", 5), back("A")], "OTH"),
    ],
)
def test_one_connection_is_one_row(flows_of, frames, state):
    flows, _ = flows_of(frames)
    assert flows.select("src_ip", "state").rows() == [(CLIENT, state)]
    assert sum(packets(flows)[0]) == len(frames)


@pytest.mark.parametrize("sequence", [1, 2])
def test_a_syn_after_the_close_starts_a_new_connection(flows_of, sequence):
    flows, _ = flows_of([*OPEN, *CLOSE, out("S", sequence=sequence), back("SA")])
    assert packets(flows) == [(4, 2), (1, 1)]


@pytest.mark.parametrize("first", [back("SA"), back("PA", 100)])
def test_the_source_is_the_client_even_if_the_server_is_heard_first(flows_of, first):
    flows, _ = flows_of([first])
    assert flows.select("src_ip", "dst_port", "fwd_packets", "bwd_packets").rows() == [
        (CLIENT, 80, 0, 1)
    ]
    assert flows.select(pl.selectors.float().is_finite().all()).row(0).count(False) == 0


def test_silence_ends_a_flow_but_an_open_connection_waits_longer(flows_of):
    assert packets(flows_of([(0, datagram()), (120, datagram()), (240.1, datagram())])[0]) == [
        (2, 0),
        (1, 0),
    ]
    talk = [*OPEN, out("PA", 5), (500, back("PA", 5)), (1200, out("PA", 5))]
    assert packets(flows_of(talk)[0]) == [(3, 2), (1, 0)]


def test_a_long_flow_goes_on_in_the_same_direction(flows_of):
    reply = ethernet(ip(udp(b"y", 7000, 40000), 17, SERVER, CLIENT))
    flows, _ = flows_of(
        [(0, datagram()), (9, datagram()), (10, reply), (11, datagram())], active_s=10
    )
    assert flows["src_ip"].to_list() == [CLIENT, CLIENT]
    assert packets(flows) == [(2, 0), (1, 1)]


def test_an_echo_has_its_reply_and_errors_go_one_way(flows_of):
    def icmp(kind, code, *hosts):
        return ethernet(ip(bytes([kind, code]) + bytes(6), 1, *hosts))

    there, home = (CLIENT, SERVER), (SERVER, CLIENT)
    flows, _ = flows_of(
        [icmp(8, 0, *there), icmp(0, 0, *home), icmp(3, 3, *there), icmp(3, 3, *home)]
    )
    assert packets(flows) == [(1, 1), (1, 0), (1, 0)]


def test_a_full_table_closes_the_oldest_flow_and_loses_nothing(flows_of):
    flows, counts = flows_of([datagram(port) for port in (1, 2, 3, 4, 4, 3, 1)], max_flows=3)
    assert flows.select("src_port", "fwd_packets").rows() == [
        (1, 1),
        (2, 1),
        (3, 2),
        (4, 2),
        (1, 1),
    ]
    assert counts.flows_closed_early == 2
    assert flows_of([datagram(port) for port in (1, 2, 3)], max_flows=3)[1].flows_closed_early == 0


def test_a_packet_out_of_order_makes_nothing_negative(flows_of):
    flow = flows_of([(5, datagram()), (3, datagram()), (6, datagram())])[0].row(0, named=True)
    assert (flow["duration_s"], flow["gap_min_s"], flow["fwd_packets"]) == (3, 0, 3)


def test_one_wild_timestamp_does_not_stop_the_clock(flows_of):
    frames = [
        (0, datagram(1)),
        (10**8, datagram(2)),
        (1, datagram(3)),
        (2, datagram(3)),
        (500, datagram(3)),
    ]
    flows, _ = flows_of(frames)
    assert flows.select("src_port", "fwd_packets").rows() == [(1, 1), (3, 2), (3, 1), (2, 1)]


def test_open_flows_are_shown_at_checkpoints_only_with_news(tmp_path):
    (tmp_path / "c").write_bytes(
        pcap([(t, datagram()) for t in (0, 1, 20, 50)] + [(400, out("S"))])
    )
    (shown,) = stream.CaptureFlows([Input(tmp_path / "c")]).shown(checkpoints=True)
    looks = shown.frame(["seen_ns", "start_ns", "fwd_packets", "is_final", "protocol"])
    ages = looks.filter(protocol=17).select(
        (pl.col("seen_ns") - pl.col("start_ns")) / 1e9, "fwd_packets", "is_final"
    )
    assert ages.rows() == [(2, 2, False), (40, 3, False), (85, 4, False), (175, 4, True)]


def test_an_open_flow_costs_about_512_bytes():
    assert FLOW.itemsize % 64 == 0
    assert FLOW.itemsize + CONTEXT.itemsize < 1.06 * 512


def random_traffic(rng):
    time_s, frames = 0, []
    for _ in range(3000):
        time_s += rng.choice([0, 0.001, 0.001, 0.3, -0.2, 9]) if rng.random() < 0.999 else -200
        hosts = [f"10.0.0.{rng.randrange(4)}" for _ in range(2)]
        ports = rng.sample([53, 80, 2000, 2001, 2002], 2)
        segment = tcp(
            rng.choice(["S", "SA", "PA", "PA", "FA", "R"]), bytes(rng.randrange(3)), *ports
        )
        payload, protocol = rng.choice([(segment, 6), (udp(bytes(16), *ports), 17)])
        place = rng.choice([0] * 8 + [0x2000, 3])
        frames.append(
            (time_s, ethernet(ip(payload, protocol, *hosts, ident=rng.randrange(3), place=place)))
        )
    return frames


@pytest.mark.parametrize("seed", range(6))
def test_any_split_into_batches_gives_the_same_flows(tmp_path, monkeypatch, seed):
    """Each reading has a new hash secret, too."""
    rng, path = random.Random(seed), tmp_path / "random.pcap"
    path.write_bytes(pcap(random_traffic(rng)))
    settings = stream.FlowSettings(
        idle_s=20, max_flows=rng.choice([12, 1000]), dedupe=seed % 2 == 0
    )

    def looks():
        shown = stream.CaptureFlows([Input(path)], settings).shown(checkpoints=True)
        return pl.concat(part.frame().hstack(part.frame(["seen_ns", "is_final"])) for part in shown)

    whole = looks()
    monkeypatch.setattr(reader, "CHUNK_BYTES", rng.choice([37, 500, 9000]))
    monkeypatch.setattr("qwarden.flows.stretches.BATCH_ROWS", rng.choice([61, 400]))
    assert len(whole) > 1000
    assert looks().equals(whole)


@pytest.mark.parametrize("stored", [bytes, gzip.compress])
def test_a_file_of_nothing_but_new_flows_has_room_for_them_all(stored, tmp_path):
    (tmp_path / "c").write_bytes(stored(pcap([(0, datagram(port)) for port in range(20_000)])))
    capture = stream.CaptureFlows([Input(tmp_path / "c")])
    assert sum(map(len, capture.batches())) == 20_000
    assert capture.counts.flows_closed_early == capture.counts.hosts_forgotten_early == 0
