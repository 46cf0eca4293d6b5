"""Reading labelled rows into memory if they fit, and else into a file with no name."""

import io
import logging
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import polars as pl

from qwarden.features.sampling import sample_batches
from qwarden.pipeline.inputs import Inputs, open_labelled
from qwarden.tables.assembly import assemble, check_benign
from qwarden.tables.dataset import Dataset
from qwarden.tables.options import ReadOptions

log = logging.getLogger(__name__)

_COPIES = 5  # training takes about so many times the size of the rows as they are read
_MOST_SAMPLED = 1_000_000
_PAGE_BYTES = 64 << 20


class Spool:
    """Frames on disk, to be read any number of times. However the process ends, the file goes."""

    def __init__(self, file: IO[bytes]) -> None:
        self.labels: Counter[str] = Counter()
        self.shapes: list[pl.DataFrame] = []
        self.size = 0  # in memory
        self._file = file
        self._pages: list[tuple[int, int]] = []

    def add(self, frames: list[pl.DataFrame]) -> None:
        page, start = pl.concat(frames, how="diagonal_relaxed"), self._file.seek(0, os.SEEK_END)
        page.write_ipc(packed := io.BytesIO(), compression="lz4")
        self._pages.append((start, self._file.write(packed.getbuffer())))
        self.labels.update(dict(page["label"].value_counts().iter_rows()))
        self.shapes += (frame.clear() for frame in frames)
        self.size += int(page.estimated_size())

    def frames(self) -> Iterator[pl.DataFrame]:
        for start, length in self._pages:
            self._file.seek(start)
            yield pl.read_ipc(self._file.read(length))


class Rows(NamedTuple):
    held: Dataset  # all of them, or with a spool, a sample that keeps rare attacks whole
    spool: Spool | None = None

    @property
    def total(self) -> int:
        return self.spool.labels.total() if self.spool else len(self.held)

    def batches(self) -> Iterator[Dataset]:
        return map(self.held.with_frame, self.spool.frames() if self.spool else [self.held.frame])


def half_the_memory() -> float:
    """In bytes: of the machine's, or of the container's if that has less."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = Path("/sys/fs/cgroup/memory.max")
    granted = limit.read_text().strip() if limit.exists() else ""
    return min(memory, int(granted) if granted.isdecimal() else memory) / 2


@contextmanager
def read_within(
    memory: float, inputs: Inputs, options: ReadOptions, seed: int, scratch: Path | None
) -> Iterator[Rows]:
    """The inputs are read once, so a pipe will do. `memory` is in bytes."""
    rows, room = open_labelled(inputs, options, open_flows=True), memory / _COPIES
    batches = rows.labelled()
    frames = _up_to(room, batches)
    if (more := next(batches, None)) is None:
        data = assemble(rows.streams, frames)
        frames.clear()
        check_benign(rows.streams, data, options)
        yield Rows(data)
        return

    with tempfile.TemporaryFile(dir=scratch) as file:
        spool = Spool(file)
        batches = chain((frames.pop(0) for _ in range(len(frames))), [more], batches)
        while page := _up_to(min(_PAGE_BYTES, room / 4), batches):
            spool.add(page)
        total = spool.labels.total()
        log.info(f"{total:,} rows are too many for memory, so XGBoost will train from batches")
        share = min(room / 2 / spool.size, _MOST_SAMPLED / total, 1)
        sampled = sample_batches(spool.frames(), spool.labels, share, seed)
        data = assemble(rows.streams, sampled, spool.shapes)
        check_benign(rows.streams, data, options)
        yield Rows(data, spool)


def _up_to(size: float, batches: Iterator[pl.DataFrame]) -> list[pl.DataFrame]:
    """The next batches, to the one that passes this many bytes."""
    taken = []
    for batch in batches:
        taken.append(batch)
        if (size := size - batch.estimated_size()) < 0:
            break
    return taken
