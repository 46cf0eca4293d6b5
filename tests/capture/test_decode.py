import pytest
from support.frames import CLIENT, SERVER, ethernet, ip, out, pcap, tcp, udp
from support.wrappings import FRAME, INNER, SIX, WRAPPED, fragments, outer, tagged


def summary(flows):
    names = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol", "fwd_packets", "fwd_bytes")
    return flows.select(names).rows()


@pytest.mark.parametrize(("link_type", "frame"), WRAPPED.values(), ids=WRAPPED)
def test_every_wrapping_gives_the_inner_flow(flows_of, link_type, frame):
    flows, counts = flows_of(pcap([frame], link_type))
    assert summary(flows) == [(CLIENT, 40000, SERVER, 80, 6, 1, 50)]
    assert (flows["fwd_payload_bytes"][0], counts.skipped) == (10, {})


def test_each_skipped_packet_is_counted_by_reason(flows_of):
    bad_header = ethernet(b"\x43" + INNER[1:])
    _, counts = flows_of([ethernet(bytes(28), 0x0806), FRAME[:30], bad_header, tagged(9), FRAME])
    assert counts.packets == 5
    assert counts.skipped == {"not_ip": 1, "truncated": 1, "malformed": 1, "too_nested": 1}


def test_an_unsupported_link_type_is_named(flows_of, caplog):
    assert flows_of(pcap([FRAME], 127))[1].skipped == {"unsupported_link": 1}
    assert "127" in caplog.text


def test_nothing_hides_in_a_tunnel_that_holds_no_ip(flows_of):
    flows, _ = flows_of([outer(udp(b"\x08" + bytes(40), dst_port=4789), 17)])
    assert summary(flows) == [("198.51.100.1", 40000, "198.51.100.2", 4789, 17, 1, 69)]


def test_every_ip_protocol_makes_a_flow(flows_of):
    flows, _ = flows_of([ethernet(ip(bytes(30), protocol)) for protocol in (2, 50, 89, 253)])
    assert flows.select("protocol", "dst_port").rows() == [(2, 0), (50, 0), (89, 0), (253, 0)]


def test_ipv6_extension_headers_are_stepped_over(flows_of):
    headers = b"\x3c\0" + bytes(6) + b"\x11\1" + bytes(14)
    flows, _ = flows_of([ethernet(ip(headers + udp(b"hello"), 0, *SIX), 0x86DD)])
    assert summary(flows) == [(SIX[0], 40000, SIX[1], 7000, 17, 1, 77)]
    assert flows["fwd_payload_bytes"][0] == 5


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
@pytest.mark.parametrize(("version", "size"), [(4, 132), (6, 216)])
def test_fragments_join_their_flow_in_any_order(flows_of, version, size, order):
    flows, _ = flows_of([fragments(version)[place] for place in order])
    assert flows.select("dst_port", "fwd_packets", "fwd_bytes").rows() == [(7000, 3, size)]
    assert flows["is_fragmented"][0]


def test_fragments_without_a_first_make_a_flow_without_ports(flows_of):
    assert summary(flows_of(fragments(4)[1:])[0]) == [(CLIENT, 0, SERVER, 0, 17, 2, 80)]


def test_a_mirror_ports_copies_are_dropped_and_retransmissions_kept(flows_of):
    routed = ethernet(b"\0\5\x08\0" + ip(tcp("S"), 6, ttl=63), 0x8100)
    frames = [(0, out("S")), (0.0001, routed), (0.0002, out("A")), (1, out("S"))]
    flows, counts = flows_of(frames, dedupe=True)
    assert (flows["fwd_packets"].to_list(), counts.skipped) == ([3], {"duplicate": 1})
    assert flows_of(frames)[0]["fwd_packets"].to_list() == [4]
