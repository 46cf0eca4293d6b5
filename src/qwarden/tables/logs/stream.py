"""A log, or a folder of rotated ones, as one stream of flows with host context."""

import logging
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from qwarden.errors import QwardenError
from qwarden.flows import schema as flows
from qwarden.tables.containers.rows import Counts
from qwarden.tables.dataset import ANNOTATIONS
from qwarden.tables.logs.common import HALVES, NOT_IP, QUERY
from qwarden.tables.logs.flow_file import FLOW_FILE
from qwarden.tables.logs.flow_table import as_flow_table, with_ip_bytes
from qwarden.tables.logs.lookups import Lookups
from qwarden.tables.logs.pairing import with_both_directions
from qwarden.tables.logs.reorder import HELD_ROWS, in_context
from qwarden.tables.schema import IDENTITY
from qwarden.tables.stored import StoredTable
from qwarden.tables.table import Table
from qwarden.threads import ahead

log = logging.getLogger(__name__)

STRIDE_ROWS = 2**16  # rows go on in these exact steps, so that no result depends on a file's blocks

_KEPT = (
    *(*flows.IDENTITY, *flows.CORE, *flows.OPTIONAL, *flows.CONTEXT),
    *("uid", "flow_id", flows.IS_REPEAT),
)


class FlowLog(Table):
    """Batches have a `file` column, which says which of the parts a row came from."""

    def __init__(self, parts: Sequence[StoredTable], dns_logs: Sequence[StoredTable] = ()) -> None:
        self.parts, self.dns_logs = (sorted(logs, key=_begins) for logs in (parts, dns_logs))
        first = self.parts[0]
        super().__init__(
            name=first.name + (f" and {len(parts) - 1:,} more" if parts[1:] else ""),
            schema=first.schema,
            inputs=[source for part in (*self.parts, *self.dns_logs) for source in part.inputs],
        )
        self.left_out = {name: IDENTITY for name in first.left_out if name in _KEPT}
        self._has_context = all(set(flows.CONTEXT) <= set(part.columns) for part in parts)

    def read(self, counts: Counts) -> Iterator[pl.DataFrame]:
        damage: list[QwardenError] = []
        batches = self._flows(counts, damage)
        for batch in batches if self._has_context else in_context(ahead(batches, 2), counts):
            yield self._without_working_columns(batch)
        if counts.late:
            log.warning(
                f"{self.name}: {counts.late:,} rows were more than {HELD_ROWS:,} rows out of time "
                "order, so their host context is approximate"
            )
        if damage:
            raise damage[0]

    def _flows(self, counts: Counts, damage: list[QwardenError]) -> Iterator[pl.DataFrame]:
        lookups = None
        if self.dns_logs and "uid" in self.parts[0].columns:
            lookups = Lookups("uid", _rows(self.dns_logs, counts, damage))
        elif QUERY in self.parts[0].columns:
            lookups = Lookups("flow_id")
        not_ip = 0
        for rows in strides(_rows(self.parts, counts, damage), STRIDE_ROWS):
            if lookups and QUERY in rows:
                lookups.add(rows.filter(pl.col(QUERY).is_not_null()))
                rows = rows.filter(pl.col(QUERY).is_null()).drop("dns_queries")
            if rows.is_empty():
                continue
            rows = with_ip_bytes(rows) if self.schema.counts_ethernet else rows
            rows = with_both_directions(rows) if self.schema.one_way else rows
            rows = as_flow_table(rows)
            not_ip += int(rows[NOT_IP].sum()) if NOT_IP in rows else 0
            yield lookups.join(rows) if lookups else rows
        if not_ip:
            log.info(f"{self.name}: {not_ip:,} rows are not IP (ARP or the like), and stand alone")

    def _without_working_columns(self, batch: pl.DataFrame) -> pl.DataFrame:
        if self.schema is FLOW_FILE:
            return batch.drop(HALVES)
        return batch.select(name for name in (*_KEPT, *ANNOTATIONS) if name in batch)


def _rows(
    parts: Iterable[StoredTable], counts: Counts, damage: list[QwardenError]
) -> Iterator[pl.DataFrame]:
    """Damage ends one part. It is raised at last, after all that could be read."""
    for part in parts:
        try:
            for batch in part.read(counts):
                yield batch.with_columns(file=pl.lit(part.name))
        except QwardenError as error:
            damage.append(error)


def strides(batches: Iterable[pl.DataFrame], size: int) -> Iterator[pl.DataFrame]:
    """The same rows, in batches of exactly `size` but for the last."""
    held: list[pl.DataFrame] = []
    rows = 0
    for batch in batches:
        held.append(batch)
        rows += batch.height
        while rows >= size:
            joined = pl.concat(held, how="diagonal_relaxed")
            held, rows = [joined[size:]], rows - size
            yield joined[:size].rechunk()
    if rows:
        yield pl.concat(held, how="diagonal_relaxed", rechunk=True)


def _begins(part: StoredTable) -> tuple[int, str]:
    """Rotated logs are put in order by their rows' times: their names sort in many ways."""
    return part.typical_start_ns(), part.name
