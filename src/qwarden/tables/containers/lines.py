"""A text input as blocks of whole lines, so that memory does not grow with its length."""

import codecs
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qwarden.errors import QwardenError
from qwarden.files import Input

LONGEST_LINE = 16 * 2**20
BLOCK_BYTES = LONGEST_LINE  # no larger, or a line that is too long could lie inside one, unseen
SMALL_BLOCK = 2**17  # one with an odd line in it is read line by line
CUT_ROW = "cut last row"
_HEAD_BYTES = 2**18
_MOST_LINES_IN_A_CELL = 1_000


class Block(NamedTuple):
    """Whole lines. Only an input's last line can lack its newline, and it then comes alone."""

    data: bytes
    first_line: int
    lines: int

    def halves(self, quote: bytes | None) -> "tuple[Block, Block] | None":
        cut = _boundary(self.data[: len(self.data) // 2], quote)
        if not cut:
            return None
        first = _block(self.data[:cut], self.first_line)
        return first, _block(self.data[cut:], self.first_line + first.lines)


def count(data: bytes, byte: bytes) -> int:
    """Several times as fast as `bytes.count`, and it lets other threads run."""
    array, step = np.frombuffer(data, np.uint8), 2**18
    pieces = (array[start : start + step] for start in range(0, len(data), step))
    return sum(int(np.count_nonzero(piece == byte[0])) for piece in pieces)


def head_lines(source: Input) -> list[str]:
    """The first lines, whole."""
    size = _HEAD_BYTES
    head = source.head(size)
    if len(head) == size and max(head.count(b"\n"), head.count(b"\r")) < 20:
        head = source.head(size := LONGEST_LINE + 1)
    lines = _with_newlines(head, _ends_in_cr(head)).decode("utf-8-sig", "replace").split("\n")
    if len(head) == size and len(lines) == 1:
        raise _too_long(source, 1)
    return [line + "\n" for line in (lines[:-1] if len(head) == size else lines)]


def blocks(source: Input, quote: bytes | None = None, skip: int = 0) -> Iterator[Block]:
    """Everything after `skip` lines."""
    ends_in_cr, held, line = _ends_in_cr(source.head(_HEAD_BYTES)), b"", 1
    with source.open() as stream:
        if stream.peek(3).startswith(codecs.BOM_UTF8):
            stream.read(3)
        while more := _with_newlines(stream.read(BLOCK_BYTES), ends_in_cr):
            if len(held) + (more.find(b"\n") + 1 or len(more)) > LONGEST_LINE + 1:
                raise _too_long(source, line)
            # Nearly always, the block ends at its last newline, and is copied only once.
            cut = more.rfind(b"\n") + 1
            whole, held = (held + memoryview(more)[:cut], more[cut:]) if cut else (b"", held + more)
            while line <= skip and whole:
                whole, line = whole.partition(b"\n")[2], line + 1
            if cut := _boundary(whole, quote):
                block, held = _block(whole[:cut], line), whole[cut:] + held
                line += block.lines
                yield block
    if held and line > skip:
        yield _block(held, line)


def _block(data: bytes, first_line: int) -> Block:
    return Block(data, first_line, count(data, b"\n"))


def _boundary(data: bytes, quote: bytes | None) -> int:
    """The end of the last line that does not end inside quotes; 0 if no line ends."""
    last = cut = data.rfind(b"\n") + 1
    if quote is None or quote not in data:
        return last
    quotes = count(data, quote) - data.count(quote, cut)
    for _ in range(_MOST_LINES_IN_A_CELL):
        if quotes % 2 == 0:
            return cut or last
        earlier = data.rfind(b"\n", 0, cut - 1) + 1
        quotes, cut = quotes - data.count(quote, earlier, cut), earlier
    return last  # a stray quote, which opens nothing


def _ends_in_cr(head: bytes) -> bool:
    return b"\r" in head and b"\n" not in head


def _with_newlines(data: bytes, ends_in_cr: bool) -> bytes:
    return data.replace(b"\r", b"\n") if ends_in_cr else data


def _too_long(source: Input, line: int) -> QwardenError:
    return QwardenError(f"{source.name}: line {line:,} is longer than the limit of 16 MiB")
