"""Packets and IP bytes of every conversation in the public captures, by tshark's account."""

import json
import os
import shutil
import subprocess
from collections import Counter
from ipaddress import ip_address

import polars as pl
import pytest
from support.frames import read_flows

from qwarden.capture.formats import is_capture
from qwarden.files import Input
from qwarden.flows.community_id import community_ids

needs_tshark = pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")

IP_FIELDS = {
    "ip": ("src", "dst", "len", "id", "frag_offset", "flags.mf"),
    "ipv6": ("src", "dst", "plen", "fraghdr.ident", "fraghdr.offset", "fraghdr.more"),
}
FIELDS = [f"{layer}.{name}" for layer, names in IP_FIELDS.items() for name in names]
FIELDS += ["tcp.srcport", "tcp.dstport", "udp.srcport", "udp.dstport"]
FIELDS += ["frame.protocols", "frame.encap_type", "frame.len"]
# Past any other layer an IP header is only quoted, as in an ICMP error.
CARRIERS = {"ip", "ipv6", "gre", "erspan", "vxlan", "geneve", "gtp", "udp", "eth", "ethertype"}
CARRIERS |= {"vlan", "ieee8021ad", "mpls", "ppp", "ah", "llc"}
STOPS_AT_A_BAD_OPTION = {"ipv6-mobility-dst-opts.pcap"}  # so tshark shows no ports; we read on
PREFERENCES = ("ip.defragment", "ipv6.defragment", "tcp.desegment_tcp_streams")


def tshark_frames(path):
    options = [word for name in PREFERENCES for word in ("-o", f"{name}:FALSE")]
    options += [word for field in FIELDS for word in ("-e", field)]
    command = ["tshark", "-n", "-r", path, "-T", "fields", *options]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    frames = [dict(zip(FIELDS, line.split("\t"), strict=True)) for line in lines]
    return [frame for frame in frames if frame["frame.encap_type"]]  # custom blocks have none


def ip_headers(frame):
    """From the outside in: (conversation, bytes, datagram, fragment offset, more fragments)."""
    layers = frame["frame.protocols"].split(":")
    layers = [layer for layer in layers if layer != "ah" and not layer.startswith("ipv6.")]

    def value(layer, name, place):
        return [*frame[f"{layer}.{name}"].split(","), "", ""][layers[:place].count(layer)]

    headers = []
    for place, layer in enumerate(layers):
        if headers and layer not in CARRIERS:
            break
        if layer in IP_FIELDS:
            src, dst, size, ident, offset, more = (value(layer, n, place) for n in IP_FIELDS[layer])
            inner = [*layers, ""][place + 1]
            has_ports = inner in ("tcp", "udp")
            ports = [value(inner, n, place) if has_ports else 0 for n in ("srcport", "dstport")]
            size = int(size) + (40 if layer == "ipv6" else 0)
            key = conversation_key((src, dst), ports)
            headers.append((key, size, (src, dst, ident), int(offset or 0), more in ("1", "True")))
    return headers


def tshark_conversations(frames):
    """A later fragment counts with the first of its datagram, and a tunnelled packet once."""
    packets = [headers for headers in map(ip_headers, frames) if headers]
    firsts = {
        datagram: (headers[-1][0], depth + 1 < len(headers))
        for headers in packets
        for depth, (_, _, datagram, offset, more) in enumerate(headers)
        if more and not offset
    }
    totals = Counter()
    for *_, (key, size, datagram, offset, _) in packets:
        key, is_tunnelled = firsts.get(datagram, (key, False)) if offset else (key, False)
        totals.update({(*key, "packets"): 1, (*key, "bytes"): 0 if is_tunnelled else size})
    return totals


def conversation_key(hosts, ports):
    ends = sorted(zip((ip_address(host).packed for host in hosts), map(str, ports), strict=True))
    return tuple(zip(*ends, strict=True))


def our_conversations(flows):
    totals = Counter()
    for flow in flows.iter_rows(named=True):
        ports = (flow["src_port"], flow["dst_port"]) if flow["protocol"] in (6, 17) else (0, 0)
        key = conversation_key((flow["src_ip"], flow["dst_ip"]), ports)
        totals[*key, "packets"] += flow["fwd_packets"] + flow["bwd_packets"]
        totals[*key, "bytes"] += flow["fwd_bytes"] + flow["bwd_bytes"]
    return totals


def by_hosts(totals):
    merged = Counter()
    for (hosts, _, unit), amount in totals.items():
        merged[hosts, unit] += amount
    return merged


def assert_agrees(path):
    frames = tshark_frames(path)
    flows, counts = read_flows(path)
    ours = our_conversations(flows)
    theirs = tshark_conversations(frames)
    if path.name in STOPS_AT_A_BAD_OPTION:
        ours, theirs = by_hosts(ours), by_hosts(theirs)
    assert ours == theirs, path
    in_flows = sum(amount for (*_, unit), amount in ours.items() if unit == "packets")
    assert counts.packets == in_flows + sum(counts.skipped.values()) == len(frames), path


def captures(folder):
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [path for path in paths if is_capture(Input(path).head(4))]


@needs_tshark
@pytest.mark.parametrize(
    "publisher",
    [
        "brimcap",
        "community-id",
        "ntop",
        "packetlife",
        "pcapng-test-generator",
        "pcapplusplus",
        "zeek",
    ],
)
def test_format_samples_agree(data, publisher):
    paths = captures(data / "captures/formats" / publisher)
    assert paths
    for path in paths:
        assert_agrees(path)


@needs_tshark
@pytest.mark.parametrize("folder", ["attack", "benign"])
def test_real_traffic_agrees(data, folder):
    """Every twelfth capture; QWARDEN_THOROUGH=1 takes them all, in about five minutes."""
    paths = captures(data / "captures" / folder)[:: 1 if "QWARDEN_THOROUGH" in os.environ else 12]
    assert paths
    for path in paths:
        assert_agrees(path)


@pytest.mark.parametrize("seed", [0, 1])
def test_community_ids_match_the_specification(data, seed):
    folder = data / "captures/formats/community-id"
    vectors = json.loads(
        (folder / ("baseline_seed1.json" if seed else "baseline_deflt.json")).read_text()
    )
    names = {"saddr": "src_ip", "daddr": "dst_ip", "sport": "src_port", "dport": "dst_port"}
    flows = pl.DataFrame(vectors).rename(names | {"proto": "protocol"})
    assert community_ids(flows, seed).to_list() == flows["communityid"].to_list()
    if seed == 0:
        from_packets, _ = read_flows(folder / "combined.pcap.gz")
        assert set(from_packets["community_id"]) == set(flows["communityid"])
