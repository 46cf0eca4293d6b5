import gzip
import subprocess
import sys

import pytest
from support import frames
from support.tables import conn, kdd_row, write, zeek

from qwarden.errors import QwardenError
from qwarden.pipeline.inputs import load_dataset, open_inputs
from qwarden.tables.options import ReadOptions


def test_a_download_is_read_without_its_strays_and_copies(tmp_path, caplog):
    caplog.set_level("INFO")
    write(tmp_path / "KDDTrain+.txt", kdd_row("normal", 1), kdd_row("smurf", 1, size=5))
    write(tmp_path / "KDDTrain+_20Percent.txt", kdd_row("normal", 1))
    write(tmp_path / "README.txt", "Hello, reader", "Cite us, please")
    write(tmp_path / "files.csv", "file,rows", "a,1")
    (tmp_path / "logo.png").write_bytes(b"\x89PNG\0\0")
    assert len(load_dataset(tmp_path)) == 2
    assert all(name in caplog.text for name in ("20Percent", "README", "files.csv", "logo.png"))


def test_a_folder_with_nothing_readable_is_an_error(tmp_path):
    write(tmp_path / "notes.md", "a,b", "1,2")
    with pytest.raises(QwardenError, match="holds no capture"):
        open_inputs(tmp_path)


def test_captures_are_independent_unless_merged(tmp_path):
    for name, packet in (("a", (1, frames.back("SA"))), ("b", (0, frames.out("S")))):
        (tmp_path / name).write_bytes(frames.pcap([packet]))
    assert len(open_inputs(tmp_path)) == 2
    (merged,) = open_inputs(tmp_path, ReadOptions(merge=True))
    assert next(merged.batches()).select("src_ip", "duration_s").rows() == [(frames.CLIENT, 1)]


def test_different_extractors_are_not_mixed(tmp_path):
    paths = write(tmp_path / "a", kdd_row("normal")), write(tmp_path / "b", *zeek([conn(0)]))
    with pytest.raises(QwardenError, match="cannot be one data set"):
        load_dataset(paths)


def test_unlabelled_rows_are_left_out_aloud(tmp_path, caplog):
    assert len(load_dataset(write(tmp_path / "a", kdd_row("normal"), kdd_row("")))) == 1
    assert "1 rows have no label" in caplog.text


def test_sampling_while_reading(tmp_path):
    path = write(tmp_path / "a", *[kdd_row("normal")] * 98, *[kdd_row("smurf")] * 2)
    assert load_dataset(path, fraction=0.1).labels().to_list() == ["benign"] * 8 + ["dos"] * 2


def test_standard_input_may_be_compressed():
    code = "from qwarden.pipeline.inputs import load_dataset; print(len(load_dataset('-')))"
    packed = gzip.compress(f"{kdd_row('normal')}\n".encode() * 3000)
    done = subprocess.run([sys.executable, "-c", code], input=packed, capture_output=True)
    assert done.stdout.strip() == b"3000"
