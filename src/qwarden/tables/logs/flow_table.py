"""From a log's converted rows to the flow table's columns, types and conventions."""

import numpy as np
import polars as pl

from qwarden.capture.decode import icmp_partner
from qwarden.flows import schema as flows
from qwarden.flows.columns import definitions
from qwarden.flows.community_id import community_ids
from qwarden.jit import kernel
from qwarden.tables.logs.common import BWD_FLAGS, COUNTERS, FLAG_BITS, FWD_FLAGS, IS_ICMP, TCP

_SIDES = {"fwd": FWD_FLAGS, "bwd": BWD_FLAGS}
_ETHERNET_BYTES, _IP_BYTES, _TCP_BYTES = 14, 20, 20
_LONGEST_S = 1e9


def with_ip_bytes(rows: pl.DataFrame) -> pl.DataFrame:
    """Take off the Ethernet headers, unless some flow is too small to have had them."""
    smallest = _ETHERNET_BYTES + _IP_BYTES + _TCP_BYTES
    is_small = (pl.col("protocol") == TCP) & (
        pl.col("fwd_bytes") < smallest * pl.col("fwd_packets")
    )
    header = pl.when(is_small.any().over("file")).then(0).otherwise(_ETHERNET_BYTES)
    packets, size = (
        {side: pl.col(f"{side}_{unit}") for side in _SIDES} for unit in ("packets", "bytes")
    )
    return rows.with_columns(
        pl.max_horizontal(size[side] - header * packets[side], _IP_BYTES * packets[side])
        for side in _SIDES
    )


def as_flow_table(rows: pl.DataFrame) -> pl.DataFrame:
    """Identity and core columns, with what the rows have of the optional and context ones."""
    rows = rows.with_columns(
        pl.col(*COUNTERS, "src_port", "dst_port").fill_null(0),
        pl.col("duration_s").fill_null(0).fill_nan(0).clip(0, _LONGEST_S),
    )
    if "end" not in rows:
        lasted = pl.duration(microseconds=(pl.col("duration_s") * 1e6).round(), time_unit="ns")
        rows = rows.with_columns(end=pl.col("start") + lasted)
    if FWD_FLAGS in rows:
        rows = rows.with_columns(state=_state(rows))
    elif "state" in rows:
        rows = rows.with_columns(pl.col("state").str.to_uppercase())
    rows = rows.with_columns(
        # Zeek counts payload by sequence numbers, which a stray reset can make enormous.
        pl.col(f"{side}_payload_bytes").fill_null(0).clip(0, pl.col(f"{side}_bytes"))
        for side in _SIDES
        if f"{side}_payload_bytes" in rows
    )
    types = {**flows.IDENTITY, **flows.CORE, **flows.OPTIONAL, **flows.CONTEXT}
    rows = rows.with_columns(
        _saturated(name, dtype).cast(dtype, strict=False)
        for name, dtype in types.items()
        if name in rows
    )
    if rows.select(IS_ICMP.any()).item():
        rows = rows.with_columns(dst_port=_icmp_destinations(rows))
    if "community_id" not in rows:
        rows = rows.with_columns(community_ids(rows))
    return rows.select(*(name for name in types if name in rows), pl.exclude(*types))


def _saturated(name: str, dtype: pl.DataType) -> pl.Expr:
    is_counter = name in COUNTERS and dtype == pl.UInt32
    return pl.col(name).clip(0, 2**32 - 1) if is_counter else pl.col(name)


def _state(rows: pl.DataFrame) -> pl.Series:
    seen = {
        f"{side}_{flag}": pl.col(flags).fill_null(0) & FLAG_BITS[flag[0]]
        for side, flags in _SIDES.items()
        for flag in ("syn", "fin", "rst")
    }
    return rows.with_columns(**seen).select(definitions()["state"]).to_series()


def _icmp_destinations(rows: pl.DataFrame) -> pl.Expr:
    partners = np.empty(rows.height, np.int64)
    protocols, types = (rows[name].to_numpy().astype(np.int64) for name in ("protocol", "src_port"))
    _find_partners(protocols, types, partners)
    partner = pl.lit(pl.Series(partners))
    return pl.when(IS_ICMP & (partner >= 0)).then(partner).otherwise("dst_port").cast(pl.UInt16)


@kernel
def _find_partners(protocols: np.ndarray, types: np.ndarray, partners: np.ndarray) -> None:
    for row in range(len(partners)):
        partners[row] = icmp_partner(protocols[row], types[row])
