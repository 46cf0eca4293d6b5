"""What qwarden knows of each kind of attack, beyond how to recognise it."""

import math
import zlib
from dataclasses import dataclass
from enum import Enum

HIGH, MEDIUM, LOW = 1, 2, 3
SEVERITY_NAMES = {HIGH: "high", MEDIUM: "medium", LOW: "low"}

_FIRST_SIGNATURE = 9_100_000


class Focus(Enum):
    """The host that all of an incident's flows have in common."""

    ATTACKER = "attacker"
    TARGET = "target"
    EITHER = "either"  # the attacker, unless many share the work


@dataclass(frozen=True)
class Kind:
    title: str
    category: str  # one of Suricata's classifications
    focus: Focus
    severity: int
    technique: str = ""  # MITRE ATT&CK
    tactic: str = ""
    # An incident is raised once this many flows, or this many packets, have been flagged.
    least_flows: int = 1
    least_packets: float = math.inf


def _flood(title: str, technique: str, least_flows: int = 20, least_packets: int = 300) -> Kind:
    category = "Attempted Denial of Service"
    return Kind(
        title, category, Focus.TARGET, MEDIUM, technique, "TA0040", least_flows, least_packets
    )


_SCAN, _TROJAN = "Detection of a Network Scan", "A Network Trojan was detected"
_PRIVACY = "Potential Corporate Privacy Violation"
_LOGIN, _SUSPICIOUS = "Attempted User Privilege Gain", "Potentially Bad Traffic"

KINDS = {
    "syn_flood": _flood("SYN flood", "T1499.001"),
    "udp_flood": _flood("UDP flood", "T1498.001"),
    "icmp_flood": _flood("ICMP flood", "T1498.001"),
    "http_flood": _flood("HTTP flood", "T1499.002", least_flows=10, least_packets=1000),
    "reflection": _flood("Reflection attack", "T1498.002", least_flows=10),
    "slow_http": _flood("Slow HTTP attack", "T1499.002", least_flows=4),
    "port_scan": Kind("Port scan", _SCAN, Focus.EITHER, LOW, "T1046", "TA0007", 8),
    "host_sweep": Kind("Host sweep", _SCAN, Focus.ATTACKER, LOW, "T1018", "TA0007", 8),
    "brute_force": Kind("Password guessing", _LOGIN, Focus.ATTACKER, MEDIUM, "T1110", "TA0006", 3),
    "c2_beacon": Kind("Beaconing", _TROJAN, Focus.ATTACKER, MEDIUM, "T1071", "TA0011", 5),
    "dns_tunnel": Kind(
        "DNS tunnel", _TROJAN, Focus.ATTACKER, MEDIUM, "T1071.004", "TA0011", 15, 100
    ),
    "hidden_sequence": Kind(
        "Check this asset now", _PRIVACY, Focus.TARGET, HIGH, "T1021", "TA0008"
    ),
    "unknown": Kind("Unfamiliar hostile traffic", _SUSPICIOUS, Focus.EITHER, LOW, least_flows=20),
}


def kind_named(name: str) -> Kind:
    """Any class of a user's own model is a kind too."""
    return KINDS.get(name) or Kind(name, _SUSPICIOUS, Focus.EITHER, MEDIUM)


def signature_id(name: str) -> int:
    """The same for a kind in every release, and outside the ranges of the public rule sets."""
    return _FIRST_SIGNATURE + zlib.crc32(name.encode()) % 100_000
