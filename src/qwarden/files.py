"""Opening inputs, whatever their compression, and writing whole files or whole lines."""

import io
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from isal import igzip_lib

from qwarden.errors import DamagedInputError, QwardenError

if sys.platform == "linux":
    import fcntl
if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

StrPath = str | os.PathLike[str]

STDIN = "-"
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_GZIP),
    b"\x28\xb5\x2f\xfd": zstd.ZstdDecompressor,
    b"\x50\x2a\x4d\x18": zstd.ZstdDecompressor,  # a skippable frame, which pzstd starts with
}
_DAMAGE: tuple[Any, ...] = (igzip_lib.IsalError, zstd.ZstdError)
_STORED_BYTES_AT_ONCE = 1 << 16


class Input:
    """A file or pipe, read as plain bytes. A file can be opened many times, a pipe once.

    A compressed stream that stops short reads as a plain one that does, and sets `cut_short`.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.name = "standard input" if str(path) == STDIN else str(path)
        self.is_pipe = str(path) == STDIN or not self.path.is_file()
        self.compressed = False  # known once the input has been read from
        self.cut_short = False
        self.position = 0  # bytes read as they are stored, for progress
        self._pipe: _Lookahead | None = None

    @property
    def size(self) -> int | None:
        """Bytes as they are stored; a pipe has no size."""
        return None if self.is_pipe else self.path.stat().st_size

    @property
    def is_plain_file(self) -> bool:
        """Whether `size` is the number of bytes that reading gives."""
        return not self.is_pipe and bool(self.head(1)) and not self.compressed

    def head(self, size: int) -> bytes:
        """The first bytes, which `open` still gives."""
        if not self.is_pipe:
            with self.open() as stream:
                return stream.read(size)
        self._pipe = self._pipe or self._decompressed()
        return self._pipe.peek(size)

    def open(self) -> io.BufferedReader:
        """The plain bytes. `read1` and `readinto1` return what a live pipe has so far."""
        return io.BufferedReader(self._pipe or self._decompressed())

    def _decompressed(self) -> "_Lookahead":
        from_stdin = str(self.path) == STDIN and self.is_pipe
        file = io.FileIO(0, closefd=False) if from_stdin else io.FileIO(self.path)
        self.position = 0
        if self.is_pipe and sys.platform == "linux":
            signal.siginterrupt(signal.SIGINT, True)  # Polars' handler would let a wait go on
            with suppress(OSError):  # a wider pipe means fewer, larger batches
                fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, 1 << 20)

        def read_stored(buffer: memoryview) -> int:
            count = file.readinto(buffer) or 0
            self.position += count
            return count

        stored = _Lookahead(read_stored, file)
        for magic, new_decompressor in _DECOMPRESSORS.items():
            if stored.peek(4).startswith(magic):
                self.compressed = True
                return _Lookahead(_Decompressing(self, stored, new_decompressor), file)
        return stored


class _Decompressing:
    """Unlike `igzip.open`, this gives every byte that came before a stream stops short."""

    def __init__(self, owner: Input, stored: io.RawIOBase, new: Callable[[], Any]) -> None:
        self._owner, self._stored, self._new, self._member = owner, stored, new, new()

    def __call__(self, buffer: memoryview) -> int:
        plain = b""
        while not plain:
            data = self._member.unused_data if self._member.eof else b""
            if not data and (self._member.eof or self._member.needs_input):
                data = self._stored.read(_STORED_BYTES_AT_ONCE)
                self._owner.cut_short = not (data or self._member.eof)
                if not data:
                    return 0
            if self._member.eof:
                if not data.strip(b"\0"):  # padding
                    return 0
                self._member = self._new()
            try:
                plain = self._member.decompress(data, len(buffer))
            except _DAMAGE as error:
                cause = f"damaged compressed data ({error})"
                raise DamagedInputError(f"{self._owner.name}: {cause}") from None
        buffer[: len(plain)] = plain
        return len(plain)


class _Lookahead(io.RawIOBase):
    """A stream whose start can be looked at before it is read, even from a pipe."""

    def __init__(self, read_into: Callable[[memoryview], int], file: io.FileIO) -> None:
        self._read_into, self._file, self._held = read_into, file, b""

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()

    def peek(self, size: int) -> bytes:
        while len(self._held) < size:
            more = bytearray(size - len(self._held))
            if not (count := self._read_into(memoryview(more))):
                break
            self._held += more[:count]
        return self._held[:size]

    def readinto(self, buffer: Any) -> int:
        if not self._held:
            return self._read_into(memoryview(buffer))
        count = min(len(buffer), len(self._held))
        memoryview(buffer)[:count], self._held = self._held[:count], self._held[count:]
        return count


@contextmanager
def atomic_output(path: StrPath, *, private: bool = False) -> Iterator[Path]:
    """Give a scratch path, which takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise QwardenError(f"{path}: its folder does not exist")
    if target.exists() and not target.is_file():
        raise QwardenError(f"{path}: not a regular file, so it cannot be replaced")
    scratch = target.with_name(f".{target.stem[:100]}.{os.getpid()}.partial{target.suffix}")
    rights = target.stat().st_mode & 0o777 | 0o600 if target.exists() else 0o666
    try:
        with _writing(path, scratch):
            scratch.touch(0o600 if private else rights)
            yield scratch
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def append_lines(path: StrPath, lines: Iterable[str]) -> None:
    """Each line is one write, and is taken back if the disk has room for only part of it."""
    with _writing(path, Path(path)), Path(path).open("ab", buffering=0) as file:
        mending = b"\n" if _ends_mid_line(Path(path)) else b""
        for line in lines:
            data, mending = mending + line.encode() + b"\n", b""
            if (written := file.write(data)) < len(data):
                file.truncate(os.fstat(file.fileno()).st_size - written)
                raise QwardenError(f"{path}: no room is left to write in")


def _ends_mid_line(path: Path) -> bool:
    if not (path.is_file() and path.stat().st_size):
        return False
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() != b"\n"


@contextmanager
def _writing(name: StrPath, file: Path) -> Iterator[None]:
    """The error of a failed write names no file, so give it one."""
    try:
        yield
    except OSError as error:
        if error.filename not in (None, str(file)) or isinstance(error, BrokenPipeError):
            raise
        raise QwardenError(f"{name}: could not be written ({error.strerror or error})") from None


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse, before any work, an output that is an input or a folder, or cannot be made."""
    read = [Path(path) for path in inputs if path is not None]
    written: set[Path] = set()
    for output in (Path(path) for path in outputs if path is not None):
        if not output.resolve().parent.is_dir():
            raise QwardenError(f"{output}: its folder does not exist")
        if output.is_dir():
            raise QwardenError(f"{output}: this is a folder; name the file to write")
        if output.exists() and any(path.exists() and output.samefile(path) for path in read):
            raise QwardenError(f"{output}: this is also an input; choose another name")
        if output.resolve() in written:
            raise QwardenError(f"{output}: named for two outputs; give each its own file")
        written.add(output.resolve())
