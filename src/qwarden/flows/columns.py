"""The tracker's records as the columns of the flow table."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import polars as pl

from qwarden.capture.hashing import CACHE_LINE
from qwarden.capture.packets import ENDPOINT_COLUMNS, TCP, little_endian
from qwarden.flows import schema
from qwarden.flows.addresses import split_lines, to_text
from qwarden.flows.community_id import community_ids
from qwarden.flows.record import FLAG_NAMES
from qwarden.flows.tracker import Rows
from qwarden.jit import inlined, kernel

_RECORDS_AT_ONCE = 32
_SIDES = ("fwd", "bwd")
_TEXT_COLUMNS = ("src_ip", "dst_ip", "community_id", "dns_name")


def _share(total: pl.Expr, count: pl.Expr) -> pl.Expr:
    """A mean or a rate, which is 0 where there is nothing to divide by."""
    return pl.when(count > 0).then(total / count).otherwise(0).cast(pl.Float32)


def _deviation(total: pl.Expr, squares: pl.Expr, count: pl.Expr) -> pl.Expr:
    """The sample standard deviation, which is 0 for fewer than two values."""
    spread = squares - total.cast(pl.Float64) ** 2 / count
    return _share(spread.clip(0), count.cast(pl.Int64) - 1).sqrt()


def _seconds(first: str, last: str) -> pl.Expr:
    return ((pl.col(last) - pl.col(first)) * 1e-9).round(9)


def _gaps(prefix: str, span_s: pl.Expr, packets: pl.Expr) -> dict[str, pl.Expr]:
    gaps = packets.cast(pl.Int64) - 1
    return {
        f"{prefix}gap_mean_s": _share(span_s, gaps),
        f"{prefix}gap_std_s": _deviation(span_s, pl.col(f"{prefix}gap_squares"), gaps),
        **_kept(f"{prefix}gap_min_s", f"{prefix}gap_max_s"),
    }


def _kept(*names: str) -> dict[str, pl.Expr]:
    return {name: pl.col(name) for name in names}


def _side_statistics(side: str) -> dict[str, pl.Expr]:
    def field(name: str) -> pl.Expr:
        return pl.col(f"{side}_{name}")

    def kept(*names: str) -> dict[str, pl.Expr]:
        return _kept(*(f"{side}_{name}" for name in names))

    packets, payload = field("packets"), field("payload_bytes")
    span_s = _seconds(f"{side}_first_ns", f"{side}_last_ns")
    return {
        **kept("data_packets", "payload_min", "payload_max"),
        f"{side}_payload_mean": _share(payload, packets),
        f"{side}_payload_std": _deviation(payload, field("payload_squares"), packets),
        f"{side}_span_s": span_s.cast(pl.Float32),
        **_gaps(f"{side}_", span_s, packets),
        **kept(*FLAG_NAMES, "header_bytes", "header_min", "initial_window", "ttl"),
        **kept("bulks", "bulk_packets", "bulk_bytes", "bulk_s"),
    }


def _activity(duration_s: pl.Expr) -> dict[str, pl.Expr]:
    """Active periods lie between idle ones. The last is still open in the record, and counts."""
    idle_periods, idle_s = pl.col("idle_periods"), pl.col("idle_total_s")
    last_s = (duration_s - pl.col("active_since_s")).clip(0).cast(pl.Float32)
    active_s, squares = (duration_s - idle_s).clip(0), pl.col("active_squares") + last_s**2
    shortest_s = pl.min_horizontal("active_min_s", last_s)
    return {
        "subflows": pl.col("subflow_breaks") + 1,
        "active_mean_s": _share(active_s, idle_periods + 1),
        "active_std_s": _deviation(active_s, squares, idle_periods + 1),
        "active_min_s": pl.when(idle_periods > 0).then(shortest_s).otherwise(last_s),
        "active_max_s": pl.max_horizontal("active_max_s", last_s),
        "idle_periods": idle_periods,
        "idle_mean_s": _share(idle_s, idle_periods),
        "idle_std_s": _deviation(idle_s, pl.col("idle_squares"), idle_periods),
        **_kept("idle_min_s", "idle_max_s"),
    }


def _tcp_state(seen: dict[str, bool]) -> str:
    """Zeek's name for a connection in which these flags were seen."""
    if seen["fwd_syn"] and seen["bwd_syn"]:
        if seen["fwd_fin"] and seen["bwd_fin"]:
            return "SF"
        endings, otherwise = (
            {"fwd_rst": "RSTO", "bwd_rst": "RSTR", "fwd_fin": "S2", "bwd_fin": "S3"},
            "S1",
        )
    elif seen["fwd_syn"]:
        endings, otherwise = {"bwd_rst": "REJ", "fwd_rst": "RSTOS0", "fwd_fin": "SH"}, "S0"
    else:
        endings = {"bwd_rst": "RSTRH", "bwd_fin": "SHR"} if seen["bwd_syn"] else {}
        otherwise = "OTH"
    return next((state for flag, state in endings.items() if seen[flag]), otherwise)


def _state() -> pl.Expr:
    flags = [f"{side}_{flag}" for side in _SIDES for flag in ("syn", "fin", "rst")]
    states = [
        _tcp_state({flag: bool(code >> bit & 1) for bit, flag in enumerate(flags)})
        for code in range(1 << len(flags))
    ]
    tcp_code = pl.sum_horizontal(
        (pl.col(flag) > 0).cast(pl.UInt8) * (1 << bit) for bit, flag in enumerate(flags)
    )
    other_code = len(states) + (pl.col("bwd_packets") > 0).cast(pl.UInt8)
    code = pl.when(pl.col("protocol") == TCP).then(tcp_code).otherwise(other_code)
    return pl.lit(pl.Series([*states, "S0", "SF"], dtype=schema.OPTIONAL["state"])).gather(code)


@cache
def definitions() -> dict[str, pl.Expr]:
    """Every column of the flow table, in order, as an expression over the records' fields."""
    duration_s, queries = _seconds("start_ns", "end_ns"), pl.col("dns_queries")
    return {
        "start": pl.col("start_ns").cast(schema.TIME),
        "end": pl.col("end_ns").cast(schema.TIME),
        **_kept("src_ip", "src_port", "dst_ip", "dst_port", "protocol", "community_id"),
        "duration_s": duration_s,
        **_kept("fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes"),
        "state": _state(),
        **_kept("fwd_payload_bytes", "bwd_payload_bytes"),
        **_side_statistics("fwd"),
        **_side_statistics("bwd"),
        **_gaps("", duration_s, pl.col("fwd_packets") + pl.col("bwd_packets")),
        **_activity(duration_s),
        **_kept("is_fragmented", "dns_queries", "dns_name"),
        "dns_name_length_mean": _share(pl.col("dns_length_total"), queries),
        "dns_name_entropy_mean": _share(pl.col("dns_entropy_total"), queries),
        **_kept(*schema.CONTEXT),
    }


def to_frame(
    rows: Rows, columns: Sequence[str] | None = None, chosen: np.ndarray | None = None
) -> pl.DataFrame:
    """The flow table, or some of its columns and rows. A record's field counts as a column."""
    chosen = np.arange(len(rows.flows)) if chosen is None else chosen
    wanted, needed = _plan(tuple(columns or definitions()))
    fields = pl.DataFrame(dict(_gathered(rows, needed, chosen)))
    fields = with_identity(fields, needed)
    if "dns_name" in needed:
        fields = fields.with_columns(dns_name=_dns_names(rows.lookups, chosen))
    return fields.select_seq(**wanted)


@cache
def _plan(columns: tuple[str, ...]) -> tuple[dict[str, pl.Expr], set[str]]:
    """The columns' expressions, and the fields that those read."""
    wanted = {name: definitions().get(name, pl.col(name)) for name in columns}
    needed = {root for expression in wanted.values() for root in expression.meta.root_names()}
    if needed.intersection(_TEXT_COLUMNS):
        needed.update(ENDPOINT_COLUMNS)
    return wanted, needed


def with_identity(flows: pl.DataFrame, wanted: Sequence[str] | set[str]) -> pl.DataFrame:
    """Add those of the addresses' text and the Community ID that are wanted and missing."""
    missing = set(wanted).difference(flows.columns)
    for side in ("src", "dst"):
        if f"{side}_ip" in missing:
            text = to_text(flows[f"{side}_high"].to_numpy(), flows[f"{side}_low"].to_numpy())
            flows = flows.with_columns(text.alias(f"{side}_ip"))
    return flows.with_columns(community_ids(flows)) if "community_id" in missing else flows


def _gathered(rows: Rows, needed: set[str], chosen: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    groups = {"": (rows.flows, rows.marks, rows.contexts), "dns_": (rows.lookups,)}
    for prefix, parts in groups.items():
        for records in parts:
            wanted = [field for field in _layout(records.dtype, prefix) if field[0] in needed]
            places = np.array([(offset, kind.itemsize) for _, kind, offset in wanted], np.int64)
            columns = np.empty((len(wanted), 8 * len(chosen) + CACHE_LINE), np.uint8)
            if wanted:
                _transpose(
                    records.view(np.uint8).reshape(-1, records.itemsize), chosen, places, columns
                )
            for (name, kind, _), column in zip(wanted, columns, strict=True):
                yield name, column.view(kind)[: len(chosen)]


@cache
def _layout(record: np.dtype, prefix: str, start: int = 0) -> list[tuple[str, np.dtype, int]]:
    """The name, type and offset of each number in a record."""
    found = []
    for name, (kind, offset, *_) in (record.fields or {}).items():
        at, step = start + offset, kind.base.itemsize
        if name == "sides":
            for number, side in enumerate(_SIDES):
                found += _layout(kind.base, f"{side}_", at + number * step)
        elif name == "flags":
            found += [
                (prefix + flag, kind.base, at + n * step) for n, flag in enumerate(FLAG_NAMES)
            ]
        elif not kind.shape:
            found.append((prefix + name, kind, at))
    return found


@kernel
def _transpose(
    records: np.ndarray, chosen: np.ndarray, places: np.ndarray, columns: np.ndarray
) -> None:
    """Copy fields into columns, a few records at a time so that they stay in the cache."""
    for first in range(0, len(chosen), _RECORDS_AT_ONCE):
        at_hand = chosen[first : first + _RECORDS_AT_ONCE]
        for column in range(len(places)):
            offset, size = places[column, 0], places[column, 1]
            out = columns[column, first * size :]
            # A size that is a constant compiles to one load and one store.
            if size == 8:
                _copy_field(records, at_hand, offset, 8, out)
            elif size == 4:
                _copy_field(records, at_hand, offset, 4, out)
            elif size == 2:
                _copy_field(records, at_hand, offset, 2, out)
            else:
                _copy_field(records, at_hand, offset, 1, out)


@inlined
def _copy_field(
    records: np.ndarray, rows: np.ndarray, offset: int, size: int, out: np.ndarray
) -> None:
    for place in range(len(rows)):
        value = little_endian(records[np.uint64(rows[place])], offset, size)
        for byte in range(size):
            out[np.uint64(place * size + byte)] = value >> 8 * byte


def _dns_names(lookups: np.ndarray, chosen: np.ndarray) -> pl.Series:
    asked = np.flatnonzero(lookups["queries"][chosen])
    lines = np.pad(lookups["name"][chosen[asked]], ((0, 0), (0, 1)), constant_values=ord("\n"))
    names = pl.repeat(None, len(chosen), dtype=pl.String, eager=True)
    return names.scatter(asked, split_lines(lines[lines != 0])) if len(asked) else names
