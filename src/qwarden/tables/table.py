"""A table: batches of rows with canonical names, types and labels, in the input's order."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import polars as pl

from qwarden.errors import DamagedInputError, QwardenError
from qwarden.files import Input
from qwarden.tables.containers.rows import Counts
from qwarden.tables.names import listed
from qwarden.tables.schema import Schema

log = logging.getLogger(__name__)


class Table(ABC):
    def __init__(self, name: str, schema: Schema, inputs: Sequence[Input]) -> None:
        self.name, self.schema, self.inputs = name, schema, inputs
        self.format, self.extractor = schema.name, schema.extractor
        self.left_out: dict[str, str] = {}  # column: why it is no feature
        self.counts = Counts()  # of the latest reading
        self._reported = False

    @property
    def skipped(self) -> dict[str, int]:
        """Lines that gave no row, by reason."""
        return dict(+self.counts.skipped)

    def batches(self) -> Iterator[pl.DataFrame]:
        """Read from the start. Damage is raised after all the rows that came before it."""
        self.counts = Counts()
        try:
            for batch in self.read(self.counts):
                if batch.height:
                    self.counts.rows += batch.height
                    yield batch
        except QwardenError as error:
            raise (DamagedInputError(str(error)) if self.counts.rows else error) from None
        self._report()

    @abstractmethod
    def read(self, counts: Counts) -> Iterator[pl.DataFrame]:
        """The batches, some perhaps empty. Adds all but the number of rows to `counts`."""

    def _report(self) -> None:
        skipped = listed(f"{reason} ({count:,})" for reason, count in self.skipped.items())
        if not self.counts.rows:
            why = f"skipped: {skipped}" if skipped else "give a file that has rows under its header"
            raise QwardenError(f"{self.name}: no rows to read; {why}")
        if self._reported:
            return
        self._reported = True
        if skipped:
            log.warning(f"{self.name}: skipped: {skipped}")
        for source in self.inputs:
            if source.cut_short:
                log.warning(f"{source.name}: the compressed data stops short of its end")
