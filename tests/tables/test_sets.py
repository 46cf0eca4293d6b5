import csv
import json

import polars as pl
import pytest
from support.tables import kdd_row, read, write

from qwarden.errors import QwardenError
from qwarden.features.preparation import Preparation
from qwarden.pipeline.inputs import load_dataset, open_inputs
from qwarden.tables.options import ReadOptions
from qwarden.tables.sets import cic, litnet, unsw


@pytest.mark.parametrize(
    ("ending", "name", "family"),
    [
        (["neptune", 21], "nsl-kdd", "dos"),
        (["httptunnel"], "nsl-kdd", "u2r"),
        (["normal."], "kdd99", "benign"),
        ([21], "nsl-kdd", None),
        ([], "nsl-kdd", None),
    ],
)
def test_kdd_needs_no_header_and_no_label(tmp_path, ending, name, family):
    (table,) = open_inputs(write(tmp_path / "rows", kdd_row(*ending), kdd_row(*ending)))
    rows = pl.concat(table.batches())
    assert (table.format, rows.height, "difficulty" in rows) == (name, 2, False)
    assert rows.row(0, named=True).get("family") == family


@pytest.mark.parametrize(
    "spellings",
    [
        (" Total Fwd Packets", "Tot Fwd Pkts", "Total Fwd Packet", "tot_fwd_pkts"),
        ("Total Length of Bwd Packets", "TotLen Bwd Pkts", "Bwd Packets Length Total"),
        ("Init_Win_bytes_forward", "Init Fwd Win Byts", "FWD Init Win Bytes"),
        ("Fwd Avg Bytes/Bulk", "Fwd Byts/b Avg", "Fwd Bytes/Bulk Avg"),
        ("min_seg_size_forward", "Fwd Seg Size Min"),
    ],
)
def test_cic_columns_have_one_name(spellings):
    (name,) = set(map(cic.CICFLOWMETER.canonical, spellings))
    assert name in cic.CICFLOWMETER.numbers


def test_no_two_cic_columns_share_a_name():
    names = cic.CICFLOWMETER.numbers
    assert tuple(map(cic.CICFLOWMETER.canonical, names)) == names


@pytest.mark.parametrize(
    ("written", "label"),
    [
        ("Web Attack \ufffd XSS", "web attack - xss"),
        ("Brute Force -XSS", "web attack - xss"),
        ("DoS attacks-Hulk", "dos hulk"),
        ("DrDoS_LDAP", "ldap"),
        ("UDPLag", "udp-lag"),
        ("Botnet - Attempted", "benign"),
        ("No Label", None),
    ],
)
def test_cic_labels_have_one_spelling(written, label):
    assert cic.CICFLOWMETER.label_of(written) == label


def test_litnet_rule_outputs_are_never_read(tmp_path):
    cells = dict.fromkeys(litnet.LITNET.layouts[0], "1")
    cells |= {"ts_year": "2020", "te_year": "2020", "te_second": "9", "flag_syn": "S"}
    rows = read(write(tmp_path / "rows", ",".join(cells.values())))
    assert "smtp_dst" not in rows
    assert (rows["end"] - rows["start"]).dt.total_seconds().item() == 8


def test_unsw_large_files_leave_normal_blank(tmp_path):
    cells = dict.fromkeys(unsw.UNSW_NB15.layouts[1], "1")
    cells |= {"src_ip": "10.0.0.1", "state": "CON", "start": "1421927414", "dst_port": "0x000b"}
    row = ",".join(cells.values())
    rows = read(write(tmp_path / "rows", f"{row},,0", f"{row}, Backdoors ,1"))
    assert rows["label"].to_list() == ["benign", "backdoor"]


def test_a_forced_format_must_fit(tmp_path):
    with pytest.raises(QwardenError, match=r"not Zeek conn\.log"):
        read(write(tmp_path / "rows", kdd_row()), format="zeek")


def test_own_table_leaves_out_identity_and_second_labels():
    frame = pl.DataFrame(
        {"ID": [1, 2], "Client": ["10.0.0.1", "::1"], "Bytes Sent": [5, 9], "App": ["a", "b"]}
    ).with_columns(Label=pl.Series([0, 1]), Outcome=pl.Series(["fine", "Port Scan"]))
    data = load_dataset(frame, ReadOptions(label="outcome", benign="Fine"))
    assert (data.features, data.categorical) == (("app", "bytes_sent"), ("app",))
    assert set(data.left_out) >= {"id", "client"}
    assert data.classes() == ["benign", "port scan"]


@pytest.mark.parametrize(
    ("column", "labels"),
    [("y", ["red", "green", "red"]), ("y", [0, 1, 2]), ("is_normal", [0, 1, 1]), ("y", [-1, 0, 0])],
)
def test_benign_is_never_guessed(column, labels):
    with pytest.raises(QwardenError, match="--benign"):
        load_dataset(pl.DataFrame({"x": [1, 2, 3], column: labels}), ReadOptions(label=column))


def test_every_public_table_has_the_manifests_counts(data):
    with (data / "tables" / "MANIFEST.tsv").open() as manifest:
        entries = [row for row in csv.DictReader(manifest, delimiter="\t") if int(row["rows"])]
    for entry in entries:
        (table,) = open_inputs(data / "tables" / entry["file"])
        assert sum(map(len, table.batches())) == int(entry["rows"]), entry["file"]
        counts = [count for label, count in json.loads(entry["label_counts"]).items() if label]
        assert sorted(table.counts.labels.values()) == sorted(counts), entry["file"]


def test_one_copy_of_a_set_prepares_another(data):
    folder = data / "tables" / "cic-ddos2019"
    training = load_dataset(folder / "raw-heads" / "Portmap.csv.gz")
    assert not {"inbound", "fwd_header_length", "src_port"} & set(training.features)
    other = load_dataset(folder / "cleaned-parquet" / "Syn-testing.parquet")
    assert Preparation.fit(training).transform(other.frame).shape[0] == 907
