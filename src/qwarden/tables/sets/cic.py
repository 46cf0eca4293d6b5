"""CICFlowMeter's tables: CIC-IDS2017 and its correction, CSE-CIC-IDS2018 and CIC-DDoS2019.

Each release, and each copy passed around, abbreviates and reorders the words of the same column
names. So a name is matched as a set of words, once its abbreviations are spelt out.
"""

import re
from dataclasses import replace

from qwarden.tables.dataset import BENIGN
from qwarden.tables.names import snake_case
from qwarden.tables.schema import ROW_NUMBER, SECOND_LABEL, Schema, words

_SAME_WORDS = {
    "forward": "fwd", "backward": "bwd", "packets": "packet", "pkts": "packet", "pkt": "packet",
    "byts": "bytes", "len": "length", "tot": "total", "totlen": "total length", "cnt": "count",
    "avg": "mean", "average": "mean", "var": "variance", "seg": "segment", "b": "bulk",
    "blk": "bulk", "cwe": "cwr", "source": "src", "destination": "dst", "of": "", "per": "",
}  # fmt: skip


def _word_set(name: str) -> str:
    """
    >>> _word_set(" Min Packet Length") == _word_set("pkt_len_min") == _word_set("PacketLengthMin")
    True
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    spelt = " ".join(_SAME_WORDS.get(word, word) for word in snake_case(spaced).split("_"))
    return " ".join(sorted(spelt.split()))


def _each(templates: str, parts: str) -> tuple[str, ...]:
    return tuple(name.format(part) for name in words(templates) for part in words(parts))


_HEADER_LENGTHS = ("fwd_header_length", "bwd_header_length", "fwd_segment_size_min")
_MEASURES = (
    *words("flow_duration flow_bytes_per_s flow_packets_per_s down_up_ratio packet_size_mean"),
    *_each("{}_packets {}_payload_bytes {}_packets_per_s {}_iat_total", "fwd bwd"),
    *_each("fwd_packet_length_{} bwd_packet_length_{} packet_length_{}", "min max mean std"),
    *_each("flow_iat_{} fwd_iat_{} bwd_iat_{} active_{} idle_{}", "min max mean std"),
    *_each("{}_psh_flags {}_urg_flags {}_rst_flags {}_segment_size_mean", "fwd bwd"),
    *_each("{}_flag_count", "fin syn rst psh ack urg cwr ece"),
    *_each("{}_bulk_bytes_mean {}_bulk_packets_mean {}_bulk_rate_mean", "fwd bwd"),
    *_each("subflow_{}_packets subflow_{}_bytes {}_init_win_bytes", "fwd bwd"),
    *words("packet_length_variance fwd_act_data_packets icmp_code icmp_type total_tcp_flow_time"),
    *_HEADER_LENGTHS,
)

_LABELS = {
    r".*attempted": BENIGN,  # no payload arrived; the correctors advise against a class for these
    r"bots?|botnet(ares)?": "bot",
    r"portscan(ning)?": "portscan",
    r"infilte?ration": "infiltration",
    r"ftp(patator|bruteforce)": "ftp-patator",
    r"ssh(patator|bruteforce)": "ssh-patator",
    r"bruteforce": "brute force",
    r"webattacks?": "web attack",
    r"webattack.?bruteforce|bruteforceweb": "web attack - brute force",
    r"webattack.?xss|bruteforcexss": "web attack - xss",
    r"(webattack.?)?sql(injection)?": "web attack - sql injection",
    r"udplag": "udp-lag",
    **{f"dos(attacks?)?{tool}": f"dos {tool}" for tool in ("hulk", "goldeneye", "slowloris")},
    r"dos(attacks?)?slowhttptest": "dos slowhttptest",
    r"ddos(attacks?)?hoic": "ddos hoic",
    **{f"ddos(attacks?)?loic{kind}": f"ddos loic-{kind}" for kind in ("http", "udp")},
    **{f"drdos{name}": name for name in words("dns ldap mssql netbios ntp snmp ssdp udp")},
}
_FAMILIES = {
    "dos.*": "dos",
    "ddos.*": "ddos",
    ".*-patator": "brute force",
    "web attack.*": "web attack",
    "infiltration.*portscan": "portscan",
    "infiltration.*": "infiltration",
}

CICFLOWMETER = Schema(
    name="cicflowmeter",
    title="CICFlowMeter",
    extractor="cicflowmeter",
    signature=("flow_duration", "flow_iat_mean", "fwd_packet_length_max"),
    normalise=_word_set,
    spellings={
        "Total Fwd Packets": "fwd_packets",
        "Total Bwd Packets": "bwd_packets",
        "Total Length of Fwd Packets": "fwd_payload_bytes",
        "Total Length of Bwd Packets": "bwd_payload_bytes",
        "TotLen Fwd Pkts": "fwd_payload_bytes",
        "Tot Len Fwd Pkts": "fwd_payload_bytes",
        "Attack Type": "attack_type",
    },
    numbers=_MEASURES,
    categories=("protocol",),
    identity=words("start src_ip src_port dst_ip dst_port"),
    label=("label", "attack_type", "class"),
    unread={
        "flow_id": "spells the addresses and ports",
        "id": ROW_NUMBER,
        "fwd_header_length_1": "repeats fwd_header_length",
        "inbound": "is 1 for nearly every attack row, so it leaks the label",
        "simillarhttp": "holds addresses of web pages",
        "attempted_category": SECOND_LABEL,
    },
    day_first=True,
    labels=_LABELS,
    families=_FAMILIES,
)

CIC_IDS2017 = replace(
    CICFLOWMETER,
    name="cic-ids2017",
    title="CIC-IDS2017",
    marks={"fwd_header_length_1": "", "label": "patator|web ?attack|portscan|^dos [gh]"}
    | {"attack_type": "normal traffic"},
)
CIC_IDS2017_CORRECTED = replace(
    CICFLOWMETER,
    name="cic-ids2017-corrected",
    title="CIC-IDS2017 or CSE-CIC-IDS2018, corrected",
    extractor="cicflowmeter-corrected",  # the same names hold other values
    marks={"fwd_rst_flags": "", "total_tcp_flow_time": "", "attempted_category": ""},
)
CSE_CIC_IDS2018 = replace(
    CICFLOWMETER,
    name="cse-cic-ids2018",
    title="CSE-CIC-IDS2018",
    marks={"label": "dos attacks?-|infilteration|-bruteforce|brute force -"},
)
CIC_DDOS2019 = replace(
    CICFLOWMETER,
    name="cic-ddos2019",
    title="CIC-DDoS2019",
    marks={
        "inbound": "",
        "label": "^(drdos_.*|ldap|mssql|netbios|portmap|syn|tftp|udp|udp-?lag|webddos)$",
    },
    leaks=dict.fromkeys(_HEADER_LENGTHS, "holds the victim's address in many rows"),
)
