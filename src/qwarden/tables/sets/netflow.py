"""Sarhan et al.'s NetFlow v2 sets: NF-UNSW-NB15, NF-BoT-IoT, NF-ToN-IoT, NF-CSE-CIC-IDS2018."""

from qwarden.tables.schema import SECOND_LABEL, Schema, words

NETFLOW_V2 = Schema(
    name="netflow-v2",
    title="NetFlow v2",
    extractor="netflow-v2",
    signature=("in_bytes", "out_pkts", "flow_duration_milliseconds"),
    spellings={
        "IPV4_SRC_ADDR": "src_ip",
        "IPV4_DST_ADDR": "dst_ip",
        "L4_SRC_PORT": "src_port",
        "L4_DST_PORT": "dst_port",
        "FLOW_START_MILLISECONDS": "start",
        "FLOW_END_MILLISECONDS": "end",
        "Dataset": "source",
    },
    numbers=words("""
        l7_proto in_bytes in_pkts out_bytes out_pkts tcp_flags client_tcp_flags server_tcp_flags
        flow_duration_milliseconds duration_in duration_out min_ttl max_ttl longest_flow_pkt
        shortest_flow_pkt min_ip_pkt_len max_ip_pkt_len src_to_dst_second_bytes
        dst_to_src_second_bytes retransmitted_in_bytes retransmitted_in_pkts
        retransmitted_out_bytes retransmitted_out_pkts src_to_dst_avg_throughput
        dst_to_src_avg_throughput num_pkts_up_to_128_bytes num_pkts_128_to_256_bytes
        num_pkts_256_to_512_bytes num_pkts_512_to_1024_bytes num_pkts_1024_to_1514_bytes
        tcp_win_max_in tcp_win_max_out icmp_type icmp_ipv4_type dns_query_type dns_ttl_answer
        ftp_command_ret_code
    """),
    categories=("protocol",),
    identity=words("start end src_ip src_port dst_ip dst_port source"),
    label=("attack", "label"),
    leaks=dict.fromkeys(("min_ttl", "max_ttl"), "tells the attack generator's hosts"),
    unread={"label": SECOND_LABEL, "dns_query_id": "a random number"},
)
