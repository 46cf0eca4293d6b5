import json
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import labelled

from qwarden.detectors import adaptation
from qwarden.detectors.fitting import fit
from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.incidents.allow import AllowList
from qwarden.incidents.evidence import append_evidence, read_evidence
from qwarden.incidents.grouping import Grouper
from qwarden.incidents.looks import with_roles
from qwarden.pipeline import rehearsal
from qwarden.pipeline.adapt import RefusedError, adapt
from qwarden.pipeline.inputs import load_dataset, open_inputs
from qwarden.pipeline.judging import Judge, judge_stream
from qwarden.pipeline.scan import scan
from qwarden.pipeline.train import train
from qwarden.tables.dataset import Dataset
from qwarden.tables.options import ReadOptions
from qwarden.traffic import innocents
from qwarden.traffic.calls import Calls
from qwarden.traffic.dice import Dice, address
from qwarden.traffic.pcap import write_pcap
from qwarden.traffic.traffic import merged

SERVER, AGENT, INTRUDER, PRINTER = "10.0.0.80", "10.0.0.9", "203.0.113.66", "10.0.0.7"


def write_day(path, seed):
    """Desks at work, a port scan, and an inventory agent that calls home like a beacon."""
    dice = Dice(seed)
    server, agent, intruder, printer = map(address, (SERVER, AGENT, INTRUDER, PRINTER))
    ports = dice.permutation(300) + 1
    parts = [
        *(innocents.browser(dice, address(f"10.0.0.{desk}")) for desk in range(20, 26)),
        Calls(dice, 60 + dice.arrivals(300, 300), intruder, server, ports, 54321).probes(refused=1),
        Calls(dice, dice.beats(110, 5, 0.05), agent, address("198.51.100.23"), 443).sessions(
            2, 300, 600, spread=0.02, ending="close"
        ),
        Calls(dice, dice.arrivals(25, 0.05), printer, dice.public(25), 9999).datagrams(
            30, 1200, 20
        ),
    ]
    write_pcap(path, merged(parts).delayed(1_767_258_000 + 86_400 * seed))
    return path


def by_source(capture, model):
    return {one.src_ip: one for one in scan(capture, model=model).incidents}


def write_marks(path, marks):
    path.write_text("incident,verdict\n" + "".join(f"{i},{v}\n" for i, v in marks.items()))
    return path


@pytest.fixture(scope="module", autouse=True)
def _rehearse_scans_only():
    """All that the model here knows of beacons is the agent, so clearing it would be refused."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rehearsal, "_SCENES", 120)
        rows = rehearsal._simulated_rows.__wrapped__()
        scans = rows.filter(pl.col("label").is_in(["benign", "port_scan"]))
        patch.setattr(rehearsal, "_simulated_rows", lambda: scans)
        yield


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    folder = tmp_path_factory.mktemp("days")
    return [write_day(folder / f"{seed}.pcap", seed) for seed in range(2)]


@pytest.fixture(scope="module")
def model(days):
    """Trained where the agent's calls were a beacon's."""
    rules = days[0].with_name("rules.csv")
    rules.write_text(f"label,host\nc2_beacon,{AGENT}\nport_scan,{INTRUDER}\nbenign,\n")
    settings = {"unknown": False, "agent": False}
    capture = write_day(days[0].with_name("elsewhere.pcap"), 2)
    return train(load_dataset(capture, ReadOptions(labels=rules)), settings=settings)


@pytest.fixture(scope="module")
def incidents(days, model):
    found = by_source(days[0], model)
    assert set(found) == {AGENT, INTRUDER}
    return found


@pytest.fixture(scope="module")
def site(days, model, incidents, tmp_path_factory):
    """The model, told that the agent is harmless."""
    path = tmp_path_factory.mktemp("site") / "site.qw"
    marks = write_marks(path.with_name("marks.csv"), {incidents[AGENT].id: "benign"})
    adapt(days[0], path, model=model, feedback=marks)
    return path


def test_one_mark_ends_a_false_incident_and_spares_the_attack(days, model, site):
    assert set(by_source(days[1], model)) == {AGENT, INTRUDER}
    assert set(by_source(days[1], site)) == {INTRUDER}


def test_the_sites_rows_are_in_a_private_file_and_not_in_the_model(site):
    from safetensors.numpy import load_file

    replay = site.with_name("site.qw.replay")
    rows, content = load_file(replay)["x"], site.read_bytes()
    assert len(rows) > 100
    assert not any(row.tobytes() in content for row in rows)
    assert replay.stat().st_mode & 0o077 == 0


def test_scanning_with_it_imports_no_training_library(days, site):
    script = f"""
import sys, qwarden
qwarden.scan({str(days[1])!r}, model={str(site)!r})
print(*sorted({{"jax", "xgboost", "sklearn"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (done.returncode, done.stdout.strip()) == (0, b"")


def test_without_marks_it_learns_the_usual_and_accepts_no_incident(days, model):
    result = adapt(days[0], model=model)
    assert set(by_source(days[0], result.model)) == {AGENT, INTRUDER}
    assert (result.changes.usual_flows > 100, result.changes.unmarked) == (True, 2)
    assert (result.model.profile.median != model.profile.median).any()


def test_a_rule_teaches_a_missed_class_and_replay_keeps_the_earlier_mark(days, site, tmp_path):
    (tmp_path / "rules.csv").write_text(f"label,host\nexfiltration,{PRINTER}\n")
    options = ReadOptions(labels=tmp_path / "rules.csv")
    result = adapt(days[0], tmp_path / "next.qw", model=site, options=options)
    assert result.changes.new_classes == ["exfiltration"]
    found = by_source(days[1], tmp_path / "next.qw")
    assert {host: one.kind for host, one in found.items()} == {
        INTRUDER: "port_scan",
        PRINTER: "exfiltration",
    }


def test_a_changed_mark_is_taken_from_the_replay(days, incidents, site, tmp_path):
    marks = write_marks(tmp_path / "marks.csv", {incidents[AGENT].id: "c2_beacon"})
    result = adapt(days[1], model=site, feedback=marks)
    assert by_source(days[1], result.model)[AGENT].kind == "c2_beacon"


def test_evidence_stands_in_for_the_capture_even_after_a_crash(
    days, model, incidents, tmp_path, cli
):
    judge, grouper, evidence = Judge(model), Grouper(), tmp_path / "evidence.jsonl"
    for judged in judge_stream(open_inputs(days[0])[0], judge):
        if len(looks := judged.looks):
            grouper.add(with_roles(looks.with_columns(AllowList(None, ()).covering(looks))))
    cases = grouper.finish()
    append_evidence(evidence, cases[:1], judge.columns)
    evidence.write_bytes(evidence.read_bytes()[:200])
    append_evidence(evidence, cases, judge.columns)
    assert [one.incident for one in read_evidence(evidence)] == [case.id for case in cases]

    marks = write_marks(tmp_path / "marks.csv", {incidents[AGENT].id: "benign"})
    model.save(tmp_path / "first.qw")
    files = ["--model", tmp_path / "first.qw", "--feedback", marks, "-o", tmp_path / "m.qw"]
    done = cli("adapt", evidence, *files, "--json")
    assert json.loads(done.out)["marks"][0]["after"] == 1
    assert set(by_source(days[1], tmp_path / "m.qw")) == {INTRUDER}


def test_evidence_is_never_appended_to_another_kind_of_file(tmp_path):
    (tmp_path / "eve.json").write_text('{"timestamp": 1}\n')
    with pytest.raises(QwardenError, match="not an evidence file"):
        append_evidence(tmp_path / "eve.json", [], ())


def test_a_mark_on_no_incident_names_its_line(days, tmp_path, cli):
    marks = write_marks(tmp_path / "marks.csv", {"qw-000000000000": "benign"})
    done = cli("adapt", days[0], "--feedback", marks, "-o", tmp_path / "m.qw")
    assert done.status == 1
    assert "line 2: the inputs raise no incident" in done.err


def test_the_model_is_never_overwritten(days, site):
    with pytest.raises(QwardenError, match="also an input"):
        adapt(days[0], site, model=site)


@pytest.fixture(scope="module")
def table_model():
    return fit(labelled.dataset(), "xgboost", settings={"rounds": 10})


def test_an_update_that_loses_attacks_is_refused_and_writes_nothing(
    table_model, tmp_path, monkeypatch
):
    """Floods declared benign, with no rehearsal to speak for them."""
    monkeypatch.setattr(adaptation, "_CAUTIONS", [0])
    floods = labelled.traffic(1, benign=200, flood=2000).drop("label")
    with pytest.raises(RefusedError, match=r"recall on .* would fall") as refusal:
        adapt(floods, tmp_path / "m.qw", model=table_model, clean=True, retain=labelled.traffic())
    assert refusal.value.changes.retained["flood"].after < 0.5
    assert not list(tmp_path.iterdir())


def test_rehearsal_outweighs_a_mistaken_mark(table_model):
    floods = labelled.traffic(1, benign=200, flood=2000)
    result = adapt(floods.drop("label"), model=table_model, clean=True, retain=labelled.traffic())
    assert (result.model.judge(floods)["verdict"] == floods["label"]).mean() > 0.9
    assert "Not learnt" in " ".join(result.changes.sentences())


def test_a_flood_that_is_most_of_the_input_is_not_learnt_as_usual(table_model, tmp_path):
    rows = labelled.traffic(1, benign=500, flood=2000)
    result = adapt(rows.drop("label"), tmp_path / "m.qw", model=table_model)
    verdicts = Model.load(tmp_path / "m.qw").judge(rows)
    assert_frame_equal(verdicts, result.model.judge(rows), check_exact=True)
    assert (verdicts["verdict"] == rows["label"]).mean() > 0.99
    assert result.changes.usual_flows <= 500


def test_a_smaller_budget_cuts_stray_flags_and_keeps_the_attacks():
    """Wrong labels in training have left the model flagging benign rows here and there."""
    noisy = labelled.traffic(benign=1500, flood=300, scan=100).with_columns(
        label=pl.when(pl.int_range(pl.len()) % 8 == 0).then(pl.lit("scan")).otherwise("label")
    )
    model = fit(Dataset.of(noisy), "xgboost", settings={"rounds": 30, "depth": 8})
    site, later = (
        labelled.traffic(seed, benign=8000, flood=floods).filter(service="web")
        for seed, floods in [(1, 10), (2, 500)]
    )
    adapted = adapt(site.drop("label"), model=model, false_alarms=0.001).model
    is_benign = (later["label"] == "benign").to_numpy()
    before, after = (one.judgement(later).verdict != 0 for one in (model, adapted))
    assert after[is_benign].mean() < before[is_benign].mean() / 3
    assert after[~is_benign].mean() > 0.99
