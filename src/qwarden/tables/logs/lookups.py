"""The names that DNS flows asked for, which logs keep in records of their own."""

from collections.abc import Iterable

import polars as pl

from qwarden.flows import dns
from qwarden.flows import schema as flows
from qwarden.tables.logs.common import QUERY

MOST_WAITING = 1_000_000


class Lookups:
    """Questions wait here, in bounded memory, for the flow that asked them."""

    def __init__(self, flow_id: str, log: Iterable[pl.DataFrame] = ()) -> None:
        self._flow_id, self._log = flow_id, iter(log)
        self._waiting = pl.DataFrame(
            schema={flow_id: pl.String, "start": flows.TIME, QUERY: pl.String}
        )

    def add(self, questions: pl.DataFrame) -> None:
        asked = questions.select(self._waiting.columns).filter(pl.col(QUERY) != "")
        self._waiting = pl.concat([self._waiting, asked]).tail(2 * MOST_WAITING)

    def join(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows, with the flow table's DNS columns."""
        self._read_past(rows)
        name, length = pl.col(QUERY), pl.col(QUERY).str.len_bytes()
        is_claimed = pl.col(self._flow_id).is_in(rows[self._flow_id].implode())
        to_resolvers = rows.filter(pl.col("dst_port") == dns.PORT)
        asked = self._waiting.join(
            to_resolvers, on=self._flow_id, how="semi", maintain_order="left"
        )
        self._waiting = self._waiting.filter(~is_claimed)
        by_flow = (
            asked.with_columns(entropy=dns.name_entropy(asked[QUERY]))
            .group_by(self._flow_id)
            .agg(
                dns_queries=pl.len(),
                dns_name=name.get(length.arg_max()).str.tail(dns.NAME_LETTERS),
                dns_name_length_mean=length.mean().cast(pl.Float32),
                dns_name_entropy_mean=pl.col("entropy").mean(),
            )
        )
        rows = rows.join(by_flow, on=self._flow_id, how="left", maintain_order="left")
        return rows.with_columns(pl.col("^dns_(queries|.*_mean)$").fill_null(0))

    def _read_past(self, rows: pl.DataFrame) -> None:
        """Read the separate log, if there is one, until it is later than these flows."""
        typical_start, last_end = rows.select(pl.median("start"), pl.max("end")).row(0)
        if self._waiting.height >= MOST_WAITING:  # the flows of the older ones are not coming
            self._waiting = self._waiting.filter(pl.col("start") >= typical_start)
        while self._waiting.height < MOST_WAITING and (batch := next(self._log, None)) is not None:
            self.add(batch)
            if batch.select(pl.median("start") > last_end).item():
                return
