"""Argus's bidirectional flows, as `ra` prints them and the CTU data sets publish them."""

import polars as pl

from qwarden.flows.schema import EXTRACTOR
from qwarden.tables import values
from qwarden.tables.dataset import BENIGN
from qwarden.tables.logs import common
from qwarden.tables.logs.common import BWD_FLAGS, ENDPOINTS, FWD_FLAGS, NOT_IP
from qwarden.tables.schema import Kind, Schema

_LINK_LEVEL = ("man", "arp", "rarp", "llc", "ipx/spx", "lldp", "loop", "decnet", "unas", "pppoe")
# Without `ra -Zb`, a TCP flow has a summary in place of its flags.
_SUMMARIES = {"req": "s_", "acc": "s_sa", "con": "sa_sa", "fin": "fsa_fsa", "clo": "fsa_fsa"}
_SUMMARIES |= {"est": "sa_sa", "rst": "s_ra", "int": "s_", "tim": "sa_sa"}


def _convert(frame: pl.DataFrame) -> pl.DataFrame:
    frame = common.with_absent(frame, pl.Float64, "fwd_packets")
    frame = common.with_absent(frame, pl.String, "state")
    is_mac = frame["src_ip"].str.contains(r"^(\w\w:){5}\w\w$")
    not_ip = frame["protocol"].str.to_lowercase().is_in(_LINK_LEVEL) | is_mac
    protocol = values.protocols(frame["protocol"].set(not_ip, str(values.OTHER_PROTOCOL)))
    has_no_address = not_ip & ~frame["src_ip"].str.contains(".", literal=True)

    total, bwd_bytes = pl.col("packets"), pl.col("bytes") - pl.col("fwd_bytes")
    # CTU-13 has no SrcPkts. Most exchanges alternate, so the two sides get half each.
    guess = (
        pl.when(bwd_bytes == 0).then(total).when(pl.col("fwd_bytes") > 0).then((total / 2).ceil())
    )
    fwd_packets = pl.coalesce("fwd_packets", guess, 0)
    flags = pl.col("state").str.to_lowercase().replace(_SUMMARIES).str.split_exact("_", 1)
    frame = frame.with_columns(
        *(values.addresses(frame[n].set(has_no_address, "0.0.0.0")) for n in ("src_ip", "dst_ip")),
        common.flags_from_letters(flags.struct[0]).alias(FWD_FLAGS),
        common.flags_from_letters(flags.struct[1]).alias(BWD_FLAGS),
        not_ip.alias(NOT_IP),
        protocol=protocol,
        fwd_packets=fwd_packets,
        bwd_packets=total - fwd_packets,
        bwd_bytes=bwd_bytes,
    )
    both = pl.col("src_port")  # the code, and then the type
    return common.with_icmp_ports(frame, both % 256, both // 256).drop("state")


ARGUS = Schema(
    name="argus",
    title="Argus binetflow",
    extractor=EXTRACTOR,
    signature=("src_ip", "dst_ip"),
    spelt_with=("SrcAddr", "TotPkts"),
    spellings={
        "StartTime": "start",
        "Dur": "duration_s",
        "Proto": "protocol",
        "TotPkts": "packets",
        "TotBytes": "bytes",
        "SrcPkts": "fwd_packets",
        "SrcBytes": "fwd_bytes",
    },
    required=("start", *ENDPOINTS, "protocol", "duration_s", "packets", "bytes", "fwd_bytes"),
    numbers=("duration_s", "packets", "bytes", "fwd_packets", "fwd_bytes"),
    categories=("protocol", "state"),
    identity=("start", *ENDPOINTS),
    kinds={"protocol": Kind.TEXT},
    precision=pl.Float64,
    convert=_convert,
    counts_ethernet=True,
    labels={
        ".*botnet.*": "botnet",
        ".*mal(ware|icious).*": "malware",
        ".*(background|normal|legitimate).*": BENIGN,
        "flow.*": None,  # it describes the flow, and does not judge it
    },
)
