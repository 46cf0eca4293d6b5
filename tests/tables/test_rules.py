import pytest
from support import frames
from support.tables import conn, read, write, zeek

from qwarden.errors import QwardenError
from qwarden.pipeline.inputs import load_dataset
from qwarden.tables.options import ReadOptions
from qwarden.tables.rules import LabelRules
from qwarden.tables.typed import read_typed


@pytest.fixture(scope="module")
def flows(tmp_path_factory):
    rows = [
        conn(0, src="10.0.0.1", dst="192.0.2.7", port=22),  # at 2023-11-14 22:13:20
        conn(60, src="192.0.2.7", dst="10.0.1.9", port=53, proto="udp"),
        conn(86_400, src="2001:db8::1", dst="2001:db8:1::2"),
    ]
    return read(write(tmp_path_factory.mktemp("log") / "conn.log", *zeek(rows)))


@pytest.mark.parametrize(
    ("columns", "cells", "matched"),
    [
        ("host", "192.0.2.7", [0, 1]),
        ("host,peer", "192.0.2.7,10.0.0.0/24", [0]),
        ("peer", "2001:db8:1::/48", [2]),
        ("host", "0.0.0.0/0", [0, 1]),
        ("host", "::/0", [2]),
        ("protocol", "UDP", [1]),
        ("protocol,port", "6,40000", [0, 2]),
        ("port", "1-60", [0, 1]),
        ("start", "2023-11-14 22:14", [1, 2]),
        ("start,end", "1700000000,2023-11-15T00:13:20+02:00", [0]),
        ("end", "14/11/2023", [0, 1]),
        ("file", "logs\\conn.log", [0, 1, 2]),
        ("file", "logs", [0, 1, 2]),
        ("file", "other.log", []),
    ],
)
def test_conditions(tmp_path, flows, columns, cells, matched):
    rules = LabelRules(write(tmp_path / "rules.csv", f"label,{columns}", f"Scan,{cells}"))
    labels = rules.label(flows, [tmp_path / "logs" / "conn.log"])["label"]
    assert (labels == "scan").arg_true().to_list() == matched


def test_first_match_wins(tmp_path, flows):
    lines = "label,port,source", "unlabelled,53,", "brute_force,22,lab", "Normal,,office"
    rows = LabelRules(write(tmp_path / "rules.csv", *lines)).label(flows, [])
    assert rows["label"].to_list() == ["brute_force", None, "benign"]
    assert rows["source"].to_list() == ["lab", None, "office"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["label,hots", "a,10.0.0.1"], "line 1: unknown column 'hots'"),
        (["label,host", "", "a,10.0.0"], "line 3: host: '10.0.0' is neither"),
        (["label,port", "a,70000"], "line 2: port"),
        (["label,port", "a,22,23"], "line 2: 3 cells"),
        (["label,port", ",22"], "line 2: the label is blank"),
        (["label,start", "a,01/02/2024 10:00"], "line 2: .* day first or month first"),
        (["label,start,end", "a,2024-02-02,2024-02-01"], "line 2: the end is before"),
        (["host", "10.0.0.1"], "no header row that names label"),
    ],
)
def test_mistakes_are_placed(tmp_path, lines, message):
    with pytest.raises(QwardenError, match=message):
        LabelRules(write(tmp_path / "rules.csv", *lines))


def test_typed_files_are_read_as_people_save_them(tmp_path):
    lines = "\ufeffMy rules;;", " Label ; HOST;Note", "# old", ";;", "a; 10.0.0.1 ;x"
    (tmp_path / "rules.csv").write_bytes("\r\n".join([*lines, "label;host;note", "b"]).encode())
    rows = read_typed(tmp_path / "rules.csv", ["label"], ["host"])
    assert [(r.line, r["label"], r["host"]) for r in rows] == [(5, "a", "10.0.0.1"), (7, "b", "")]


def test_a_folder_of_captures_with_its_rules(tmp_path, caplog):
    for name in ("a", "b", "c"):
        (tmp_path / f"{name}.pcap").write_bytes(frames.pcap([frames.out("S")]))
    rules = write(tmp_path / "labels.csv", "file,label,source", "a.pcap,scan,lab", "b.pcap,benign,")
    data = load_dataset(tmp_path, ReadOptions(labels=rules))
    assert data.frame.select("label", "source").rows() == [
        ("scan", "lab"),
        ("benign", str(tmp_path / "b.pcap")),
    ]
    assert "c.pcap" in caplog.text
    assert "src_ip" not in data.features
    with pytest.raises(QwardenError, match="--labels"):
        load_dataset(tmp_path)
