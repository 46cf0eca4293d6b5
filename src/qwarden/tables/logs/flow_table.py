"""From a log's converted rows to the flow table's columns, types and conventions."""

import logging
from functools import lru_cache

import numpy as np
import polars as pl

from qwarden.capture.decode import icmp_partner
from qwarden.capture.packets import IPV4_HIGH
from qwarden.flows import addresses
from qwarden.flows import schema as flows
from qwarden.flows.columns import definitions
from qwarden.flows.community_id import community_ids
from qwarden.jit import kernel
from qwarden.tables.logs.common import BWD_FLAGS, COUNTERS, FLAG_BITS, FWD_FLAGS, IS_ICMP, TCP
from qwarden.tables.names import key, recode

log = logging.getLogger(__name__)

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
    """Identity and core columns, with what the rows have of the optional and context ones.

    The addresses are added as `HALVES` too, so that nothing later has to parse them.
    """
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
        rows = rows.with_columns(recode(rows["state"], _known_state, pl.String))
    rows = rows.with_columns(
        # Zeek counts payload by sequence numbers, which a stray reset can make enormous.
        pl.col(f"{side}_payload_bytes").fill_null(0).clip(0, pl.col(f"{side}_bytes"))
        for side in _SIDES
        if f"{side}_payload_bytes" in rows
    )
    types = {**flows.IDENTITY, **flows.CORE, **flows.OPTIONAL, **flows.CONTEXT}
    types[flows.IS_REPEAT] = pl.Boolean()
    rows = rows.with_columns(
        _saturated(name, dtype).cast(dtype, strict=False)
        for name, dtype in types.items()
        if name in rows
    )
    if rows.select(IS_ICMP.any()).item():
        rows = rows.with_columns(dst_port=_icmp_destinations(rows))
    rows = rows.with_columns(*_halves(rows["src_ip"], "src"), *_halves(rows["dst_ip"], "dst"))
    if "community_id" not in rows:
        rows = rows.with_columns(community_ids(rows))
    return rows.select(*(name for name in types if name in rows), pl.exclude(*types))


def _halves(text: pl.Series, side: str) -> tuple[pl.Series, pl.Series]:
    """Addresses as kernels take them. They are known to be valid, and most are IPv4."""
    high, low = np.full(len(text), IPV4_HIGH, np.uint64), np.zeros(len(text), np.uint64)
    _read_dotted(np.frombuffer(text.str.join("\n").item().encode(), np.uint8), low)
    if len(ipv6 := text.str.contains(":", literal=True).arg_true()):
        high[ipv6], low[ipv6] = addresses.from_text(text[ipv6])
    return pl.Series(f"{side}_high", high), pl.Series(f"{side}_low", low)


@kernel
def _read_dotted(lines: np.ndarray, numbers: np.ndarray) -> None:
    row = number = octet = 0
    for letter in lines:
        if letter == ord("\n"):
            numbers[row] = number << 8 | octet
            row, number, octet = min(row + 1, len(numbers) - 1), 0, 0
        elif letter == ord("."):
            number, octet = number << 8 | octet, 0
        else:
            octet = octet * 10 + letter - ord("0")
    numbers[row] = number << 8 | octet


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


@lru_cache(maxsize=1024)  # so that each is reported once
def _known_state(cell: str) -> str | None:
    if (state := key(cell).upper()) in flows.STATES:
        return state
    if state:
        log.warning(f"connection state {cell[:60]!r} is not known, and is read as missing")
    return None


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
