"""The traffic around the incidents: how it came and went, and who talked most. Of bounded size."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from qwarden.capture.packets import SECOND_NS
from qwarden.flows.addresses import to_text
from qwarden.incidents.looks import with_amounts

_NARROWEST_BIN_NS = SECOND_NS // 1000
_MOST_BINS = 2048
_MOST_TALKERS = 2000
_AMOUNTS = ("flows", "flagged", "packets", "bytes")


@dataclass(frozen=True)
class Talker:
    host: str
    flows: int
    flagged: int
    packets: int
    bytes: int


class Overview:
    """Counts flows by when they start, and by the hosts at both of their ends."""

    COLUMNS = (
        *("start", "fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes"),
        *("src_high", "src_low", "dst_high", "dst_low"),
    )

    def __init__(self, name: str) -> None:
        self.name, self.bin_ns = name, _NARROWEST_BIN_NS
        self.bins = pl.DataFrame(schema=dict.fromkeys(("bin", "flows", "flagged"), pl.Int64))
        self._talkers: list[pl.DataFrame] = []

    def add(self, flows: pl.DataFrame, is_flagged: np.ndarray) -> None:
        if flows.is_empty():
            return
        flows = with_amounts(flows).with_columns(flagged=pl.col("flows") * is_flagged.astype(int))
        if "start" in flows:
            self._add_to_timeline(flows)
        parts = ("high", "low") if "src_high" in flows else ("ip",)
        if f"src_{parts[0]}" in flows and f"dst_{parts[0]}" in flows:
            self._add_talkers(flows, parts)

    def _add_to_timeline(self, flows: pl.DataFrame) -> None:
        place = pl.col("start").dt.epoch("ns") // self.bin_ns
        more = flows.select(place.alias("bin"), "flows", "flagged").drop_nulls()
        self.bins = pl.concat([self.bins, more]).group_by("bin").sum()
        while len(self.bins) > _MOST_BINS:
            self.bins = self.bins.group_by(pl.col("bin") // 10).sum()
            self.bin_ns *= 10

    def _add_talkers(self, flows: pl.DataFrame, parts: tuple[str, ...]) -> None:
        """Only the largest are carried from batch to batch, so small ones can be undercounted."""
        ends = [
            flows.select(*_AMOUNTS, **{part: f"{side}_{part}" for part in parts})
            for side in ("src", "dst")
        ]
        totals = pl.concat([*self._talkers, *ends]).group_by(parts).sum().select(*_AMOUNTS, *parts)
        self._talkers = [totals.top_k(_MOST_TALKERS, by=["bytes", "flows", *parts])]

    def talkers(self) -> pl.DataFrame:
        if not self._talkers:
            return pl.DataFrame(schema={"host": pl.String, **dict.fromkeys(_AMOUNTS, pl.Int64)})
        (hosts,) = self._talkers
        text = (
            hosts["ip"]
            if "ip" in hosts
            else to_text(hosts["high"].to_numpy(), hosts["low"].to_numpy())
        )
        return hosts.select(text.alias("host"), *_AMOUNTS).drop_nulls("host")


def top_talkers(overviews: list[Overview], count: int = 10) -> list[Talker]:
    hosts = pl.concat(overview.talkers() for overview in overviews).group_by("host").sum()
    largest = hosts.sort("bytes", "flows", "host", descending=True).head(count)
    return [Talker(**row) for row in largest.iter_rows(named=True)]
