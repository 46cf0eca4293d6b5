import numpy as np
import polars as pl
import pytest
from support.scenes import SCANNER, browsing, port_scan, written

import qwarden
from qwarden.traffic import teaching, vary
from qwarden.traffic.attacks import ATTACKS
from qwarden.traffic.dice import Dice, address
from qwarden.traffic.in_memory import InMemory
from qwarden.traffic.innocents import INNOCENTS
from qwarden.traffic.traffic import merged

HOST, OTHER = address("10.1.2.3"), address("198.51.100.4")


@pytest.mark.parametrize("kind", ATTACKS)
def test_every_attack_gives_rows_of_its_kind(kind):
    labels = set()
    for seed in range(4):
        attack = ATTACKS[kind](Dice(seed), HOST, OTHER).labelled(kind)
        labels.update(*(rows["label"] for rows in teaching.training_rows(Dice(seed), attack)))
    assert labels - {"benign"} == {kind}


def test_a_written_capture_holds_the_flows_that_were_simulated(tmp_path):
    traffic = merged([actor(Dice(7), HOST).where(slice(3000)) for actor in INNOCENTS])
    flows = qwarden.read_flows(written(tmp_path / "c.pcap", traffic)).drop("start", "end")
    assert flows.equals(pl.concat(InMemory("", traffic).batches()).drop("start", "end"))


def test_the_first_probes_of_a_slow_scan_are_not_taught_as_hostile():
    slow = vary.paced(port_scan(ports=30), 1000).labelled("port_scan")
    rows = next(teaching.training_rows(Dice(0), slow)).sort("start")
    assert rows["label"].rle().struct.field("value").to_list() == ["benign", "port_scan"]
    assert rows["dst_port"].n_unique() < 30


def test_one_direction_keeps_the_callers_or_the_replies():
    scan = port_scan().labelled("port_scan")
    callers, replies = (vary.one_direction(scan, replies=side) for side in (False, True))
    assert set(callers.packets["src_low"]) == set(replies.packets["dst_low"]) == {address(SCANNER)}
    assert np.all(callers.labels > 0)
    assert np.all(replies.labels < 0)


def test_augment_labels_by_the_rules_and_its_rows_train_a_model(tmp_path):
    written(tmp_path / "day.pcap", browsing(), port_scan())
    rules = f"label,host,source\nrecon,{SCANNER},lab\nbenign,,lab\n"
    (tmp_path / "rules.csv").write_text(rules)
    sizes = {"labels": tmp_path / "rules.csv", "variations": 2, "simulated": 6}
    rows = qwarden.augment(tmp_path / "day.pcap", tmp_path / "rows.parquet", **sizes)
    assert rows.equals(qwarden.augment(tmp_path / "day.pcap", **sizes))
    assert set(rows.filter(label="recon")["source"]) == {"lab"}
    assert rows["source"].str.starts_with("simulated").any()
    model = qwarden.train(tmp_path / "rows.parquet", method="xgboost")
    assert "recon" in {
        one.kind for one in qwarden.scan(tmp_path / "day.pcap", model=model).incidents
    }
