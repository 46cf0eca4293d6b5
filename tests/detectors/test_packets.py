import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.frames import out
from support.labelled import dataset
from support.sessions import HOSTS, write_capture

from qwarden.detectors.archive import read_archive, write_archive
from qwarden.detectors.fitting import fit
from qwarden.detectors.model import Model
from qwarden.detectors.packets.blame import culprits
from qwarden.detectors.packets.confidence import Confidence, Cues, Rehearsal
from qwarden.errors import QwardenError
from qwarden.pipeline.inputs import load_dataset
from qwarden.tables.options import ReadOptions

BRIEF = {"rounds": 2, "filters": 24, "hidden": 16, "batch": 32, "rehearsals": 0}


def sessions(folder, **contents):
    rules = write_capture(folder / "capture.pcap", **contents)
    return load_dataset(folder / "capture.pcap", ReadOptions(labels=rules, headers=True))


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    return sessions(tmp_path_factory.mktemp("training"))


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return sessions(tmp_path_factory.mktemp("fresh"), kinds=HOSTS, each=60, seed=1).frame


@pytest.fixture(scope="module")
def model(training):
    return fit(training, "packet-dqn", settings=BRIEF | {"rehearsals": 2})


def shares(model, frame, verdict=None):
    wanted = frame["label"] if verdict is None else verdict
    hits = frame.select("label", hit=model.judge(frame)["verdict"] == wanted)
    return dict(hits.group_by("label").mean().rows())


def test_names_known_classes_and_calls_a_new_one_unknown(model, fresh):
    named = shares(model, fresh)
    assert min(named[label] for label in model.classes) > 0.9
    assert shares(model, fresh, "unknown")["ping"] > 0.9


@pytest.mark.parametrize(
    ("method", "changes"), [("packet-pg", {"one_way": True}), ("packet-cnn", {"network": "2d"})]
)
def test_the_other_methods_learn(training, fresh, method, changes):
    named = shares(fit(training, method, settings=BRIEF | changes), fresh)
    assert min(named["benign"], named["scan"], named["flood"]) > 0.9


def test_a_session_is_judged_alone_and_alike_after_saving(model, fresh, tmp_path):
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    pieces = pl.concat(loaded.judge(part) for part in (fresh[:0], fresh[:1], fresh[1:]))
    assert_frame_equal(pieces, model.judge(fresh), check_exact=True)
    assert ((pieces["verdict"] != "benign") == (pieces["score"] >= 0.5)).all()
    assert ((pieces["verdict"] == "benign") == (pieces["nearest"] == "benign")).all()


@pytest.mark.parametrize("name", ["reader.convolutions.1.weight", "territories.1.offset"])
def test_a_model_of_the_wrong_shape_is_refused(model, tmp_path, name):
    model.save(tmp_path / "model")
    description, arrays = read_archive(tmp_path / "model", "model", 1)
    arrays[f"detector.{name}"] = arrays[f"detector.{name}"][1:]
    write_archive(tmp_path / "model", "model", 1, description, arrays)
    with pytest.raises(QwardenError, match="damaged"):
        Model.load(tmp_path / "model")


def test_a_table_is_refused():
    with pytest.raises(QwardenError, match="must be a capture"):
        fit(dataset(), "packet-dqn")


def test_the_odd_packet_gets_the_blame(model, fresh):
    benign, flood = (fresh.filter(label=name)["headers"][1] for name in ("benign", "flood"))
    first, *_ = culprits(model, benign[: 4 * 55] + flood[:55] + benign[4 * 55 :])
    assert first.words.startswith("packet 5 of 8: UDP")
    assert [one.packet for one in culprits(model, out("S") + b"\0")] == [0]


def test_the_threshold_parts_held_out_classes_from_known_ones():
    cues = Cues(np.array([-1.0, 1, 3, 5]), *np.zeros((3, 4)))
    is_held_out = np.array([True, True, False, False])
    confidence = Confidence.fit(
        [Rehearsal(cues, ~is_held_out, is_held_out, np.ones(4))], 0.9, learned=False
    )
    assert confidence.threshold == pytest.approx(1 / (1 + np.exp(-2)))


def test_the_commands_train_evaluate_compare_and_scan(cli, tmp_path):
    capture, model = tmp_path / "capture.pcap", tmp_path / "model"
    labels = "--labels", write_capture(capture)
    method = "--method", "packet-dqn", *(f"--set={name}={value}" for name, value in BRIEF.items())
    assert cli("train", capture, "-o", model, *labels, *method).status == 0
    assert json.loads(cli("evaluate", model, capture, *labels, "--json").out)["accuracy"] > 0.95

    compared = cli("compare", capture, "--test", capture, "--seeds", 1, *labels, *method, "--json")
    assert json.loads(compared.out)["methods"][0]["accuracy"]["mean"] > 0.95

    scanning = (
        "import sys; from qwarden.pipeline.scan import scan; "
        "result = scan(sys.argv[1], model=sys.argv[2], report=sys.argv[3]); "
        "print(result.verdicts['flood'], 'jax' in sys.modules, result.incidents[0].reasons[0])"
    )
    command = [sys.executable, "-c", scanning, capture, model, tmp_path / "report.html"]
    assert subprocess.check_output(command, text=True).startswith("100 False packet ")
    assert "data:image/png" in (tmp_path / "report.html").read_text()
