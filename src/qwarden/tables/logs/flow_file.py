"""The flow table itself, as `qwarden flows` writes it."""

import polars as pl

from qwarden.flows import schema as flows
from qwarden.tables.logs.common import ADDRESSES, COUNTERS, ENDPOINTS
from qwarden.tables.schema import Kind, Schema


def _convert(frame: pl.DataFrame) -> pl.DataFrame:
    if "dns_name" not in frame:
        return frame
    # The writer put an apostrophe before what a spreadsheet would have run.
    return frame.with_columns(pl.col("dns_name").str.replace(r"^'([=+\-@])", "$1"))


FLOW_FILE = Schema(
    name="flows",
    title="qwarden flows",
    extractor=flows.EXTRACTOR,
    signature=("start", *ENDPOINTS, "protocol", "duration_s", *COUNTERS),
    numbers=(
        *flows.CORE,
        *(name for name, dtype in flows.OPTIONAL.items() if dtype.is_numeric()),
        *flows.CONTEXT,
    ),
    further_numbers=r"(fwd|bwd|gap|active|idle)_\w+|subflows|is_fragmented",
    categories=("protocol", "state"),
    identity=(
        *("start", "end", *ENDPOINTS, "community_id", "uid", "dns_name"),
        *("source", "weight", flows.IS_REPEAT),
    ),
    kinds=ADDRESSES | dict.fromkeys(["weight", flows.IS_REPEAT], Kind.NUMBER),
    precision=pl.Float64,
    convert=_convert,
)
