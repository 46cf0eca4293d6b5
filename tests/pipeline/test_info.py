import json

import pytest
from support.tables import write


@pytest.fixture
def table(tmp_path):
    rows = [f"10.0.0.{n},{n % 25},{n % 2},7,{['Normal', 'scan'][n % 2]}" for n in range(200)]
    return write(
        tmp_path / "t.csv", "src_ip,size,tell,flat,label", *rows, "::1,0,0,7,scan", "::1,0,0,7,"
    )


def test_info_counts_and_finds_the_leak(cli, table):
    status, out, err = cli("info", table, "--json")
    (info,) = json.loads(out)["inputs"]
    assert (status, info["rows"], info["unlabelled"]) == (0, 202, 1)
    assert (info["duplicates"], info["conflicts"]) == (152, 1)
    assert info["classes"][0] == {
        "label": "benign",
        "family": "benign",
        "rows": 100,
        "spellings": {"Normal": 100},
    }
    assert (info["features"], set(info["left_out"])) == (["size", "tell"], {"src_ip", "flat"})
    assert [one["column"] for one in info["giveaways"]] == ["tell"]
    assert "tell" in err


def test_info_prints_labels_as_text(cli, tmp_path):
    status, out, _ = cli("info", write(tmp_path / "t.csv", "x,label", "1,\x1b[2J[red]", "2,normal"))
    assert (status, "\x1b" in out, "[red]" in out) == (0, False, True)


def test_info_needs_no_labels(cli, tmp_path):
    status, out, _ = cli("info", write(tmp_path / "t.csv", "x,y", "1,2", "2,3"), "--json")
    assert (status, json.loads(out)["inputs"][0]["unlabelled"]) == (0, 2)


def test_info_describes_a_model(cli, table, tmp_path):
    assert cli("train", table, "-o", tmp_path / "m", "--method", "forest").status == 0
    assert json.loads(cli("info", tmp_path / "m", "--json").out)["classes"] == ["benign", "scan"]
    assert "forest" in cli("info", tmp_path / "m").out
