"""Captures to batches of packets."""

import io
import logging
from collections.abc import Iterator, Sequence

import numpy as np

from qwarden.capture.decode import decode
from qwarden.capture.formats import container_for
from qwarden.capture.hashing import new_secret
from qwarden.capture.packets import FRAME, PACKET, Batch, Skip
from qwarden.capture.recent import drop_duplicates, join_fragments, new_recent, waiting
from qwarden.errors import DamagedInputError, QwardenError
from qwarden.files import Input
from qwarden.threads import ahead

log = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 20
_BATCH_FRAMES = 1 << 14


class PacketReader:
    """Reads captures one after another, as one stream, and counts what it skips."""

    def __init__(self, inputs: Sequence[Input], *, dedupe: bool = False) -> None:
        self.inputs = inputs
        self.packets = 0
        self.link_types: set[int] = set()  # of the batches that held an unsupported one
        self._skipped = np.zeros(max(Skip) + 1, np.int64)
        self._secret = new_secret()
        self._fragments = new_recent()
        self._shown = new_recent() if dedupe else None

    @property
    def skipped(self) -> dict[str, int]:
        return {why.name.lower(): int(self._skipped[why]) for why in Skip if self._skipped[why]}

    def batches(self) -> Iterator[Batch]:
        """Every packet that can be read. The first damage is raised after them all."""
        damage = None
        for source in self.inputs:
            chunks = frames_of(source)
            try:
                for data, frames in ahead(chunks) if source.compressed else chunks:
                    yield Batch(data, self._decode(data, frames))
            except DamagedInputError as error:
                damage = damage or error
        if waiting(self._fragments):
            packets = np.empty(waiting(self._fragments), PACKET)
            join_fragments(self._fragments, packets, True)
            yield Batch(np.zeros(0, np.uint8), packets)
        if damage:
            raise damage

    def _decode(self, data: np.ndarray, frames: np.ndarray) -> np.ndarray:
        self.packets += len(frames)
        held = waiting(self._fragments)
        packets = np.empty(held + len(frames), PACKET)
        unsupported = self._skipped[Skip.UNSUPPORTED_LINK]
        count, fragments = decode(data, frames, self._secret, packets[held:], self._skipped)
        if self._skipped[Skip.UNSUPPORTED_LINK] > unsupported:
            self.link_types.update(np.unique(frames["link_type"]).tolist())
        if self._shown:
            kept = drop_duplicates(self._shown, data, packets[held:][:count], self._secret)
            self._skipped[Skip.DUPLICATE] += count - kept
            count = kept
        if fragments or held:
            count = join_fragments(self._fragments, packets[: held + count], False)
        return packets[:count]


def frames_of(source: Input) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunks of one capture's bytes, each with the frames that lie whole within it."""
    container = container_for(source.head(4))
    if container is None:
        raise QwardenError(f"{source.name}: not a pcap or pcapng capture")
    rest, position, seen = np.zeros(0, np.uint8), 0, 0
    with source.open() as stream:
        while len(data := _read_on(stream, rest)) > len(rest):
            at, count = 0, _BATCH_FRAMES
            while count == _BATCH_FRAMES:
                frames = np.empty(_BATCH_FRAMES, FRAME)
                count, at, fault = container.index(data, at, frames)
                seen += count
                if count:
                    yield data, frames[:count]
                if fault:
                    place = f"at byte {position + at:,}, after {seen:,} packets"
                    raise DamagedInputError(f"{source.name}: {place}: {fault}")
            rest, position = data[at:], position + at
    if len(rest) or source.cut_short:
        log.warning(f"{source.name}: the capture is cut short after {seen:,} whole packets")


def _read_on(stream: io.BufferedReader, rest: np.ndarray) -> np.ndarray:
    """The unused bytes, followed by as many more as are at hand."""
    data = np.empty(len(rest) + CHUNK_BYTES, np.uint8)
    data[: len(rest)] = rest
    return data[: len(rest) + stream.readinto1(data.data[len(rest) :])]
