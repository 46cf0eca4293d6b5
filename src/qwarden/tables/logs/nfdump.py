"""NetFlow and IPFIX records, as `nfdump -o csv` prints them."""

import polars as pl

from qwarden.flows.schema import EXTRACTOR
from qwarden.tables.logs import common
from qwarden.tables.logs.common import ADDRESSES, BWD_FLAGS, COUNTERS, ENDPOINTS, FWD_FLAGS
from qwarden.tables.schema import Schema

SPELLINGS = {
    "sa": "src_ip", "da": "dst_ip", "sp": "src_port", "dp": "dst_port", "pr": "protocol",
    "ipkt": "fwd_packets", "ibyt": "fwd_bytes", "opkt": "bwd_packets", "obyt": "bwd_bytes",
}  # fmt: skip
_NEWER_SPELLINGS = {
    "firstSeen": "start", "duration": "duration_s", "proto": "protocol", "flags": "flags",
    "packets": "fwd_packets", "bytes": "fwd_bytes",
}  # fmt: skip


def _convert(frame: pl.DataFrame) -> pl.DataFrame:
    frame = common.with_absent(frame, pl.Float64, "bwd_packets", "bwd_bytes")
    if "flags" in frame:
        flags = common.flags_from_letters(pl.col("flags"))
        answered = pl.when(pl.col("bwd_packets") > 0).then(flags)  # -B merges both sides' flags
        frame = frame.with_columns(flags.alias(FWD_FLAGS), answered.alias(BWD_FLAGS))
    both = pl.col("dst_port")  # the type, and then the code
    return common.with_icmp_ports(frame, both // 256, both % 256)


def _schema(spellings: dict[str, str], spelt_with: tuple[str, ...]) -> Schema:
    return Schema(
        name="nfdump",
        title="nfdump CSV",
        extractor=EXTRACTOR,
        signature=("start", "src_ip", "dst_ip"),
        spelt_with=spelt_with,
        spellings=spellings,
        required=(*ENDPOINTS, "protocol", "duration_s", "fwd_packets", "fwd_bytes"),
        numbers=("duration_s", *COUNTERS),
        categories=("protocol", "flags"),
        identity=("start", *ENDPOINTS),
        kinds=ADDRESSES,
        precision=pl.Float64,
        furniture=r"(?i)summary|flows,bytes,packets,.*|[\d.]+(,[\d.]+){5}|no matching flows",
        convert=_convert,
        one_way=True,
    )


NFDUMP = _schema(SPELLINGS | {"td": "duration_s", "flg": "flags"}, ("sa", "td", "ipkt"))
NEWER_NFDUMP = _schema(_NEWER_SPELLINGS, ("firstSeen", "srcAddr"))
