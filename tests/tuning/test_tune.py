import itertools
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from support.browser import opened
from support.cluster import wait_until
from support.labelled import BRIEF, dataset, traffic

from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.pipeline.train import train
from qwarden.pipeline.tune import tune
from qwarden.tables.dataset import Dataset
from qwarden.tuning import tuner
from qwarden.tuning.objective import Objective
from qwarden.tuning.plan import Plan
from qwarden.tuning.search import Budget
from qwarden.tuning.searchers.catalog import SEARCHERS

SMALL = {"method": "xgboost", "over": {"rounds": (1, 6), "depth": (1, 3), "balance": None}}


def story(trials):
    return [(trial.number, trial.settings, trial.score, trial.status) for trial in trials]


@pytest.fixture(scope="module")
def noisy():
    frame = traffic(benign=500, flood=150, scan=60)
    return frame.with_columns(
        pl.col("ports") * np.random.default_rng(0).lognormal(0, 4, len(frame))
    )


@pytest.fixture
def table(noisy, tmp_path):
    noisy.write_csv(tmp_path / "flows.csv")
    return tmp_path / "flows.csv"


@pytest.fixture
def trained(monkeypatch):
    """The candidates that are really trained."""
    run, candidates = Objective.run, []

    def counting(self, job, terms):
        candidates.extend(job)
        return run(self, job, terms)

    monkeypatch.setattr(Objective, "run", counting)
    return candidates


@pytest.mark.parametrize("search", SEARCHERS)
def test_a_resumed_search_repeats_nothing_and_ends_like_an_unbroken_one(
    search, noisy, tmp_path, trained
):
    call = {"search": search, "folds": 0, **SMALL}
    whole = tune(Dataset.of(noisy), trials=14, **call)
    assert len(trained) == len(set(trained)) == 14
    tune(Dataset.of(noisy), tmp_path / "m", trials=6, **call)
    trained.clear()
    resumed = tune(Dataset.of(noisy), tmp_path / "m", trials=14, jobs=1, **call)
    assert story(resumed.trials) == story(whole.trials)
    assert len(trained) <= 9  # a job that the budget cut is run whole


@pytest.mark.parametrize("search", SEARCHERS)
def test_a_search_ends_when_the_space_is_used_up(search, noisy):
    over = {"rounds": (1, 2), "depth": [1, 2]}
    tuning = tune(Dataset.of(noisy), method="xgboost", search=search, over=over, folds=0)
    assert 3 <= len(tuning.trials) <= 4


def test_the_command_saves_the_model_that_train_makes_from_the_best(cli, table, tmp_path):
    words = "--method", "xgboost", "--search", "rl", "--over", "rounds=1..6", "--over", "depth"
    done = cli("tune", table, "-o", tmp_path / "m", *words, "--trials", 9, "--json")
    result = json.loads(done.out)
    assert result["score"] == max(trial["score"] for trial in result["trials"])
    assert len(result["trials"]) == 9
    assert len(result["validation"]["folds"]) == 5
    assert np.sum(result["validation"]["confusion"]) == result["rows"] == 710
    assert set(result["validation"]["recall"]) == {"benign", "flood", "scan"}
    again, saved = (
        train(table, method="xgboost", settings=result["best"]),
        Model.load(tmp_path / "m"),
    )
    assert saved.judge(traffic(1)).equals(again.judge(traffic(1)))
    assert "Recall" in cli("tune", table, "-o", tmp_path / "m", *words, "--trials", 9).out


def test_a_killed_command_resumes(cli, table, tmp_path):
    words = ["tune", table, "--method", "xgboost", "--search", "de", "--over", "depth", "--json"]
    words += ["--over", "balance", "--set", "rounds=20", "--trials", 30]
    record = tmp_path / "m.trials.jsonl"
    command = [sys.executable, "-m", "qwarden", *map(str, words), "-o", tmp_path / "m"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: record.exists() and record.read_text().count("\n") > 4)
        process.kill()
    assert not (tmp_path / "m").exists()
    resumed, whole = (cli(*words, "-o", tmp_path / name) for name in ("m", "other"))
    assert "Resuming" in resumed.err
    stories = [
        [(trial["settings"], trial["score"]) for trial in json.loads(done.out)["trials"]]
        for done in (resumed, whole)
    ]
    assert stories[0] == stories[1]


def test_a_record_torn_anywhere_loses_only_its_last_line(noisy, tmp_path, trained):
    call = {"search": "hill", "trials": 4, "record": tmp_path / "r", **SMALL}
    whole, text = tune(Dataset.of(noisy), **call), (tmp_path / "r").read_bytes()
    for cut, lost in [(1, 0), (2, 1), (100, 1), (len(text) - text.index(b"\n") - 9, 4)]:
        (tmp_path / "r").write_bytes(text[:-cut])
        trained.clear()
        assert story(tune(Dataset.of(noisy), **call).trials) == story(whole.trials)
        tune(Dataset.of(noisy), **call)
        assert len(trained) == lost


def test_other_data_starts_afresh_and_spares_the_earlier_search(noisy, tmp_path, trained):
    call = {"search": "random", "trials": 3, "record": tmp_path / "r", **SMALL}
    for frame, total in [(noisy, 3), (noisy.head(700), 6), (noisy, 6)]:
        tune(Dataset.of(frame), **call)
        assert len(trained) == total


@pytest.mark.parametrize(
    ("text", "cause"),
    [("my notes\n", "not a record"), ('{"format": "qwarden trials", "version": 9}\n', "version 9")],
)
def test_a_file_that_is_not_our_record_is_left_alone(text, cause, tmp_path):
    (tmp_path / "m.trials.jsonl").write_text(text)
    with pytest.raises(QwardenError, match=cause):
        tune(tmp_path / "never read.csv", tmp_path / "m", **SMALL)
    assert (tmp_path / "m.trials.jsonl").read_text() == text


def test_no_output_may_be_an_input(cli, table, tmp_path):
    for words in (["-o", table], ["-o", tmp_path / "m", "--record", table]):
        done = cli("tune", table, "--method", "xgboost", *words)
        assert (done.status, "also an input" in done.err) == (1, True)


def test_time_runs_out_in_mid_trial_and_stays_spent(noisy, tmp_path):
    plan = Plan(("xgboost",), "random", {"rounds": (1, 60), "depth": None}, start={"rounds": 1})

    def searched(seconds):
        budget = Budget(seconds, clock=itertools.count().__next__)  # a second for each glance
        return tuner.search_settings(Dataset.of(noisy), plan, budget, tmp_path / "r")

    assert len(searched(1).trials) == 1  # the start is tried whatever it takes
    first = searched(200)
    assert len(first.trials) > 2
    assert 200 < first.seconds < 230
    assert story(searched(200).trials) == story(first.trials)


def test_a_trial_that_fails_is_recorded_and_the_search_goes_on(noisy):
    fixed = {name: x for name, x in BRIEF["warden"].items() if name != "trees"} | {"agent": False}
    tuning = tune(Dataset.of(noisy), search="rl", over={"trees": [4, 0]}, settings=fixed, folds=0)
    assert [trial.status for trial in tuning.trials] == ["complete", "failed"]
    assert "nothing could name an attack" in tuning.trials[1].cause


def test_the_search_sees_a_sample_with_rare_attacks_whole_and_the_model_all_rows(monkeypatch):
    seen = []
    monkeypatch.setattr(tuner, "Objective", lambda *call: seen.append(call[0]) or Objective(*call))
    data = dataset(benign=9000, flood=985, scan=15)
    tuning = tune(data, search="rl", trials=2, folds=0, **SMALL)
    training, validation, _ = seen[0]
    labels = pl.concat([training.frame["label"], validation.frame["label"]])
    assert dict(labels.value_counts().rows()) == {"benign": 652, "flood": 333, "scan": 15}
    assert not np.isin(validation.row_keys(), training.row_keys()).any()
    assert tuning.rows == 10_000


def test_the_thesiss_preset_searches_gamma_and_epsilon(noisy):
    brief = BRIEF["dqn"] | {"episodes": 1, "steps": 64}
    tuning = tune(Dataset.of(noisy), preset="bayes-dqn", settings=brief, trials=2)
    assert [one.name for one in tuning.searched.space.dimensions] == ["gamma", "epsilon"]
    assert tuning.model.training.settings["gamma"] == tuning.best["gamma"]


def test_rows_that_outgrow_memory_are_all_trained_on(tmp_path, caplog):
    for seed in range(6):
        traffic(seed).write_parquet(tmp_path / f"{seed}.parquet")
    files, call = sorted(tmp_path.iterdir()), {"search": "rl", "trials": 3, "folds": 2, **SMALL}
    with caplog.at_level("INFO", "qwarden"):
        tuning = tune(files, tmp_path / "m", memory_gib=0.001, **call)
    assert "from batches" in caplog.text
    assert tuning.model.training.rows == {"benign": 9000, "flood": 1800, "scan": 600}
    assert np.sum(tuning.validation.confusion) == 11_400
    whole = train(files, method="xgboost", settings=tuning.best).judge(traffic(9))
    paged = Model.load(tmp_path / "m").judge(traffic(9))
    assert np.abs(whole["score"] - paged["score"]).mean() < 0.001
    assert {path.name for path in tmp_path.iterdir() if path not in files} == {
        "m",
        "m.trials.jsonl",
    }


def test_the_report_plots_every_trial_and_keeps_labels_as_text(noisy, tmp_path):
    hostile = "<img src=x onerror=alert(1)>"
    data = Dataset.of(noisy.with_columns(pl.col("label").replace("scan", hostile)))
    tune(data, search="rl", trials=7, folds=2, report=tmp_path / "r.html", **SMALL)
    with opened(tmp_path / "r.html") as page:
        assert page.locator("figure").count() == 2 + 3
        assert page.locator("figure").first.locator("circle").count() == 7
        assert hostile in page.inner_text("main")
