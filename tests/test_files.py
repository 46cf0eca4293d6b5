import gzip
import os
import threading

import pytest

from qwarden.cli.terminal import printable
from qwarden.errors import DamagedInputError, QwardenError
from qwarden.files import Input, atomic_output, check_outputs, zstd
from qwarden.threads import ahead

TEXT = b"".join(b"line %d\n" % number for number in range(50_000))


@pytest.mark.parametrize("encode", [bytes, gzip.compress, zstd.compress])
def test_a_pipe_can_be_looked_at_before_it_is_read(tmp_path, encode):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[encode(TEXT)]).start()
    source = Input(tmp_path / "pipe")
    assert (source.head(4), source.head(100_000)) == (TEXT[:4], TEXT[:100_000])
    with source.open() as stream:
        assert (stream.read(), source.cut_short) == (TEXT, False)


def test_damaged_compression_is_named(tmp_path):
    stored = bytearray(gzip.compress(TEXT))
    stored[-6] ^= 1
    (tmp_path / "a.gz").write_bytes(stored)
    with (
        pytest.raises(DamagedInputError, match=r"a\.gz: damaged"),
        Input(tmp_path / "a.gz").open() as stream,
    ):
        stream.read()


def write_then(path, action):
    with atomic_output(path) as scratch:
        scratch.write_text("new")
        action()


def test_an_output_is_whole_or_untouched_and_stays_private(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    path.chmod(0o600)
    with pytest.raises(ZeroDivisionError):
        write_then(path, lambda: 1 / 0)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    write_then(path, lambda: None)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [(["in"], "also an input"), (["a", "a"], "two outputs"), (["no/a"], "folder")],
)
def test_outputs_are_checked_before_any_work(tmp_path, outputs, cause):
    (tmp_path / "in").touch()
    with pytest.raises(QwardenError, match=cause):
        check_outputs([tmp_path / name for name in outputs], [tmp_path / "in"])


def test_a_stage_on_its_own_thread_keeps_order_and_errors():
    got = []
    with pytest.raises(ZeroDivisionError):
        got.extend(ahead(6 // number for number in (3, 2, 1, 0)))
    assert got == [2, 3, 6]


def test_text_cannot_steer_a_terminal():
    assert printable("é\x1b]0;x\x07\u202e\n") == "é\\x1b]0;x\\x07\\u202e\\n"
