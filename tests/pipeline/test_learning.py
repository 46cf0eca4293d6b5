"""`train`, `evaluate` and `compare`, as users run them."""

import json

import numpy as np
import polars as pl
import pytest
from support.labelled import BRIEF, dataset, traffic
from support.scenes import DESK, SCANNER, SERVER, browsing, port_scan, written

import qwarden
from qwarden.detectors.fitting import fit
from qwarden.evaluation import comparison
from qwarden.pipeline.compare import compare
from qwarden.tables.dataset import Dataset
from qwarden.traffic.calls import Calls
from qwarden.traffic.dice import Dice, address

BRIEFLY = [f"--set={name}={value}" for name, value in BRIEF["warden"].items()]
UNTAUGHT = {"episodes": 0, "clusters": 4}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    traffic().write_csv("train.csv")
    traffic(1, benign=500, flood=100, scan=100, tunnel=100).write_csv("test.csv")


@pytest.mark.usefixtures("files")
def test_train_then_evaluate(cli):
    trained = cli("train", "train.csv", "-o", "model", *BRIEFLY)
    assert trained.status == 0
    assert "Trained the agent" in trained.err

    result = json.loads(cli("evaluate", "model", "test.csv", "--json").out)
    assert result["classes"]["flood"]["recall"] > 0.95
    assert result["unseen_recall"] > 0.95
    assert result["false_alarm_rate"] < 0.02
    assert "tunnel" in cli("evaluate", "model", "test.csv").out.split("not seen in training")[1]


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train train.csv -o train.csv", 1, "also an input"),
        ("train . -o train.csv", 1, "also an input"),
        ("tune . -o test.csv", 1, "also an input"),
        ("evaluate bundled . --report test.csv", 1, "also an input"),
        ("compare train.csv --split-by file", 1, "with --test"),
        ("train train.csv -o nowhere/model", 1, "folder does not exist"),
        ("train train.csv -o .", 1, "is a folder"),
        ("train train.csv -o model --method magic", 1, "choose from warden"),
        ("train train.csv -o model --false-alarms 1", 1, "such as 0.01"),
        ("train train.csv -o model --set episodes", 2, "KEY=VALUE"),
        ("evaluate train.csv test.csv", 1, "not a qwarden model"),
        ("evaluate missing test.csv", 1, "No such file"),
        ("compare train.csv --test test.csv --report test.csv", 1, "also an input"),
        ("compare train.csv --test test.csv --folds 3", 1, "not both"),
    ],
)
def test_mistakes_are_named(cli, arguments, status, message):
    outcome = cli(*arguments.split())
    assert outcome.status == status
    assert message in outcome.err


@pytest.mark.usefixtures("files")
def test_compare_stands_every_method_beside_xgboost_and_the_majority(cli):
    arguments = ["compare", "train.csv", "--method", "forest", "--set", "trees=3", "--folds", "3"]
    methods = {m["name"]: m for m in json.loads(cli(*arguments, "--json").out)["methods"]}
    assert list(methods) == ["forest", "xgboost", "majority"]
    assert len(methods["forest"]["runs"]) == 3
    assert methods["majority"]["accuracy"]["mean"] == pytest.approx(1500 / 1900, abs=1e-3)
    assert methods["majority"]["macro_f1_over_xgboost"]["high"] < -0.6
    assert "±" in cli(*arguments).out


@pytest.mark.usefixtures("files")
def test_a_model_among_the_inputs_may_be_replaced(cli):
    for _ in range(2):
        assert cli("train", ".", "-o", "model", "--method=forest", "--set=trees=2").status == 0


def test_a_method_that_names_no_class_is_compared_on_two_classes():
    result = compare(dataset(), dataset(1), methods=["unsupervised"], seeds=1, settings=UNTAUGHT)
    assert {tuple(run.classes) for (run,) in result.runs.values()} == {("benign", "attack")}


def test_a_method_that_names_no_class_is_tuned_and_validated_on_two_classes():
    search = {"search": "random", "trials": 1, "folds": 2, "over": {"mixture": [2]}}
    tuning = qwarden.tune(dataset(), method="unsupervised", settings=UNTAUGHT, **search)
    assert list(tuning.validation.recall) == ["benign", "attack"]


def test_the_bundled_detector_can_be_evaluated_by_name(cli, tmp_path):
    capture = written(tmp_path / "c.pcap", browsing(), port_scan())
    (tmp_path / "rules.csv").write_text(f"label,host\nport_scan,{SCANNER}\nbenign,{DESK}\n")
    out = cli("evaluate", "bundled", capture, "--labels", tmp_path / "rules.csv", "--json").out
    assert json.loads(out)["classes"]["port_scan"]["recall"] > 0.9


def test_a_model_trained_on_a_capture_keeps_its_ceiling_in_a_scan(tmp_path):
    """The visits last some seconds, so a scan meets each of them before it is over."""
    dice = Dice(0)
    calls = Calls(dice, dice.arrivals(1500, 5), dice.public(1500), address(SERVER), 443)
    visits = calls.sessions(3, think_s=1.5, ending="close")
    capture = written(tmp_path / "c.pcap", visits, port_scan())
    (tmp_path / "rules.csv").write_text(f"label,host\nport_scan,{SCANNER}\nbenign,{SERVER}\n")
    options = qwarden.ReadOptions(labels=tmp_path / "rules.csv")
    settings = BRIEF["warden"] | {"agent": False}
    model = qwarden.train(capture, false_alarms=0.01, settings=settings, options=options)
    assert qwarden.scan(capture, model=model).verdicts["benign"] > 0.98 * 1500


def test_augment_does_not_pass_off_simulations_as_the_users_captures(tmp_path):
    capture = written(tmp_path / "c.pcap", port_scan())
    (tmp_path / "rules.csv").write_text("label,host\nport_scan,192.0.2.1\n")
    with pytest.raises(qwarden.QwardenError, match="no rule labels a flow"):
        qwarden.augment(capture, labels=tmp_path / "rules.csv", simulated=2)


def test_methods_lists_each_methods_settings(cli):
    assert "adaboost" in cli("methods").out
    assert "0.085" in cli("methods", "dqn").out


@pytest.fixture
def fitted(monkeypatch):
    """The training data and the model of each fit that `compare` makes."""
    seen = []

    def watched(data, *arguments, **options):
        seen.append((data, fit(data, *arguments, **options)))
        return seen[-1][1]

    monkeypatch.setattr(comparison, "fit", watched)
    return seen


def test_changing_the_test_rows_changes_nothing_in_the_model(fitted):
    wild = traffic(2, benign=50, tunnel=900).with_columns(
        pl.col("ports") * 1e6, service=pl.lit("x")
    )
    for test in (dataset(1), Dataset.of(wild)):
        compare(dataset(), test, seeds=1, settings=BRIEF["warden"])
    assert len(fitted) == 4
    for (_, first), (_, second) in zip(fitted[:2], fitted[2:], strict=True):
        np.testing.assert_equal(first.detector.arrays, second.detector.arrays)
        np.testing.assert_equal(first.profile, second.profile)
        assert repr(first.preparation.state()) == repr(second.preparation.state())


def test_folds_of_flows_keep_each_source_whole(fitted):
    rows = traffic().with_columns(source=(pl.int_range(pl.len()) % 3).cast(pl.String))
    compare(Dataset.of(rows), methods=[], split_by="source")
    trained_on = sorted(sorted(set(data.frame["source"])) for data, _ in fitted)
    assert trained_on == [["0", "1"], ["0", "2"], ["1", "2"]]


def test_another_seed_gives_another_model():
    first, second = (fit(dataset(), settings=BRIEF["warden"], seed=seed) for seed in (0, 1))
    assert not np.array_equal(*(m.detector.arrays["agent.0.weight"] for m in (first, second)))
