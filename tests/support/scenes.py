"""Small simulated captures whose incidents are known."""

import numpy as np

from qwarden.traffic.calls import Calls
from qwarden.traffic.dice import Dice, address
from qwarden.traffic.innocents import browser
from qwarden.traffic.pcap import write_pcap
from qwarden.traffic.traffic import merged

SCANNER, SERVER, DESK = "203.0.113.9", "10.0.0.80", "10.0.0.21"
START_S = 1_700_000_000


def port_scan(scanner=SCANNER, at_s=5.0, ports=300):
    times, tried = at_s + np.arange(ports) / 200, np.arange(1, ports + 1)
    return Calls(Dice(1), times, address(scanner), address(SERVER), tried, 50_000).probes(refused=1)


def syn_flood(at_s=40.0, sources=2000):
    dice = Dice(2)
    times = at_s + np.arange(sources) / 2000
    return Calls(dice, times, dice.public(sources), address(SERVER), 80).probes()


def browsing():
    return browser(Dice(3), address(DESK))


def written(path, *parts):
    write_pcap(path, merged(parts).delayed(START_S))
    return path


def zeek_lines(flows):
    """A flow table as the lines of Zeek's conn.log, header first."""
    names = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration orig_bytes resp_bytes "
    names += "conn_state orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes"
    lines = ["#separator \\x09", "#path\tconn", "\t".join(["#fields", *names.split()])]
    for number, flow in enumerate(flows.sort("end").iter_rows(named=True)):
        cells = [f"{flow['start'].timestamp():.6f}", f"C{number}"]
        cells += [flow[name] for name in ("src_ip", "src_port", "dst_ip", "dst_port")]
        cells += [{1: "icmp", 6: "tcp", 17: "udp"}[flow["protocol"]], f"{flow['duration_s']:.6f}"]
        cells += [flow[name] for name in ("fwd_payload_bytes", "bwd_payload_bytes", "state")]
        cells += [flow[name] for name in ("fwd_packets", "fwd_bytes", "bwd_packets", "bwd_bytes")]
        lines.append("\t".join(map(str, cells)))
    return [line + "\n" for line in lines]
