import json
import re

import numpy as np
import polars as pl
import pytest
from support.tables import write

import qwarden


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


def test_info_says_what_an_unsupervised_models_components_are_made_of(cli, tmp_path):
    twin, lone = np.random.default_rng(0).uniform(size=(2, 500))
    rows = pl.DataFrame({"sent": twin, "received": twin * 2, "lone": lone})
    settings = {"clean": True, "episodes": 0, "mixture": 1}
    qwarden.train(rows, tmp_path / "m", method="unsupervised", settings=settings)
    first, second = json.loads(cli("info", tmp_path / "m", "--json").out)["components"]
    assert first["share"] == pytest.approx(2 / 3, abs=0.05)
    assert first["columns"] == pytest.approx({"sent": 0.5, "received": 0.5, "lone": 0}, abs=0.05)
    assert next(iter(second["columns"])) == "lone"
    assert re.search(r"\n2 +3\d\.\d% +lone \d+%", cli("info", tmp_path / "m").out)


def test_info_describes_the_bundled_detector_by_name(cli):
    assert "dns_tunnel" in json.loads(cli("info", "bundled", "--json").out)["classes"]
