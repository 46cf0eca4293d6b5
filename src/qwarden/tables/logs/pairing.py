"""NetFlow records one direction at a time. Left so, every flow would look unanswered."""

import polars as pl

from qwarden.flows.schema import IS_REPEAT
from qwarden.tables.logs.common import BWD_FLAGS, ENDPOINTS, FLAG_BITS, FWD_FLAGS, IS_ICMP

OPENER = "#opener"  # the position of the row that began this row's flow
_LONGEST_WAIT = "30s"


def with_both_directions(rows: pl.DataFrame) -> pl.DataFrame:
    """Give a request and its reply, which each keep their row, the whole flow's values."""
    rows = rows.with_row_index(OPENER).with_columns(pl.lit(False).alias(IS_REPEAT))
    flags = [FWD_FLAGS] if FWD_FLAGS in rows else []
    pairs = _pairs(rows.filter(pl.col("bwd_packets").fill_null(0) == 0))
    request, reply = rows[pairs["request"]], rows[pairs["reply"]]
    whole = request.with_columns(
        *(reply[name].alias(BWD_FLAGS) for name in flags),
        bwd_packets=reply["fwd_packets"],
        bwd_bytes=reply["fwd_bytes"],
        duration_s=pl.max_horizontal(
            "duration_s",
            (reply["start"] - request["start"]).dt.total_microseconds() / 1e6 + reply["duration_s"],
        ),
    )
    # A reply keeps what is said of its row alone.
    own = reply.select(name for name in ("label", "family", "file") if name in rows)
    places = pl.int_range(rows.height, eager=True)
    places.scatter(pairs["request"], pl.int_range(pairs.height, eager=True) + rows.height)
    places.scatter(
        pairs["reply"], pl.int_range(pairs.height, eager=True) + rows.height + pairs.height
    )
    again = whole.with_columns(*own, ~pl.col(IS_REPEAT))
    return pl.concat([rows, whole, again], how="vertical_relaxed")[places]


def _pairs(rows: pl.DataFrame) -> pl.DataFrame:
    """Match each record with the nearest in time that goes the other way, if that is mutual."""
    ports = [pl.when(~IS_ICMP).then(name).fill_null(0) for name in ("src_port", "dst_port")]
    acknowledges = pl.col(FWD_FLAGS) & FLAG_BITS["a"] if FWD_FLAGS in rows else pl.lit(0)
    # Times may be in whole seconds. Of two records that tie, the opener is the one that
    # acknowledges nothing, else the one with the higher port: a client's, or ICMP's echo request.
    turn = pl.struct("start", acknowledges.alias("ack"), -pl.col("src_port").cast(pl.Int32), OPENER)
    records = rows.select(OPENER, "start", "protocol", "src_ip", "dst_ip", *ports, turn=turn.rank())
    records = records.sort("start", maintain_order=True)
    flow = ["protocol", *ENDPOINTS]
    records = records.with_columns(repeat=pl.int_range(pl.len()).over("start", *flow))
    reverse = dict(zip(ENDPOINTS, (*ENDPOINTS[2:], *ENDPOINTS[:2]), strict=True))
    nearest = records.join_asof(
        records.rename(reverse),
        on="start",
        by=[*flow, "repeat"],
        strategy="nearest",
        tolerance=_LONGEST_WAIT,
        check_sortedness=False,
    ).select(
        request=OPENER, reply=f"{OPENER}_right", is_first=pl.col("turn") < pl.col("turn_right")
    )
    mutual = nearest.join(
        nearest, left_on=["request", "reply"], right_on=["reply", "request"], how="semi"
    )
    return mutual.filter("is_first")
