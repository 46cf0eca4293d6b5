"""Looks: the rows that grouping takes, one for each time that a flagged flow was judged."""

import polars as pl

from qwarden.flows.schema import IS_REPEAT, TIME

# What a batch of looks must have. `kind` is the flow's first hostile verdict, and `vote` this
# look's, or null; `flows`, `packets` and `bytes` are what the look adds to what was counted.
LOOK = pl.Schema(
    {
        "seen_ns": pl.Int64(),
        "kind": pl.String(),
        "vote": pl.String(),
        "score": pl.Float32(),
        "flows": pl.Int64(),
        "packets": pl.Int64(),
        "bytes": pl.Int64(),
    }
)
INPUTS = "#inputs"  # a struct, in the looks at a table other than the flow table
# What grouping reads of a flow, if the input has it.
_GROUPED_BY = pl.Schema(
    {
        **dict.fromkeys(["start", "end"], TIME),
        **dict.fromkeys(["src_ip", "dst_ip"], pl.String()),
        **dict.fromkeys(["src_port", "dst_port", "protocol"], pl.Int32()),
        **dict.fromkeys(["fwd_packets", "bwd_packets"], pl.Int64()),
        **dict.fromkeys(["dst_ports", "pair_ports", "dst_fan_in", "src_fan_out"], pl.Float32()),
    }
)
_ALSO_SHOWN = pl.Schema(
    {
        **dict.fromkeys(["fwd_bytes", "bwd_bytes"], pl.Int64()),
        **dict.fromkeys(["community_id", "uid", "state", "dns_name"], pl.String()),
    }
)


def with_amounts(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the `flows`, `packets` and `bytes` that each row stands for.

    A direction that is absent, or no number, counts as none.
    """

    def total(*names: str) -> pl.Expr:
        present = pl.selectors.by_name(*names, require_all=False)
        return pl.sum_horizontal(0, present.cast(pl.Int64, strict=False))

    flows = (total(IS_REPEAT) == 0).cast(pl.Int64)
    both_ways = {unit: total(f"fwd_{unit}", f"bwd_{unit}") * flows for unit in ("packets", "bytes")}
    return rows.with_columns(flows=flows, **both_ways)


def as_flows(rows: pl.DataFrame) -> pl.DataFrame:
    """A user's table may hold anything under a flow column's name. What does not fit is null."""
    types = {**_GROUPED_BY, **_ALSO_SHOWN}
    return rows.with_columns(
        pl.col(name).cast(kind, strict=False) for name, kind in types.items() if name in rows
    )


def with_roles(looks: pl.DataFrame) -> pl.DataFrame:
    """Add who attacks whom, and nulls for what the input lacks."""
    absent = (
        pl.lit(None, kind).alias(name) for name, kind in _GROUPED_BY.items() if name not in looks
    )
    # A reflected answer makes a flow that its victim seems to have opened.
    is_turned = (pl.col("kind") == "reflection") & (pl.col("fwd_packets") == 0)

    def end(usual: str, turned: str) -> pl.Expr:
        return pl.when(is_turned).then(turned).otherwise(usual)

    return looks.with_columns(absent).with_columns(
        attacker=end("src_ip", "dst_ip"),
        target=end("dst_ip", "src_ip"),
        attacker_port=end("src_port", "dst_port"),
        target_port=end("dst_port", "src_port"),
        total_packets=pl.sum_horizontal("fwd_packets", "bwd_packets").cast(pl.Int64),
    )


def as_read(looks: pl.DataFrame) -> pl.DataFrame:
    """With the model's inputs as they were: a user's table may have a `score` or a `host` too."""
    return looks.with_columns(looks[INPUTS].struct.unnest()) if INPUTS in looks else looks
