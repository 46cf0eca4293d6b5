import pytest

from qwarden.errors import QwardenError
from qwarden.incidents.feedback import most_instructive, read_feedback
from qwarden.incidents.incident import Incident

CLASSES = ("benign", "port_scan", "dos hulk")


def marks(tmp_path, *lines):
    (tmp_path / "marks.csv").write_text("\n".join(["Incident,Verdict,kind", *lines]))
    found = read_feedback(tmp_path / "marks.csv", CLASSES)
    return {incident: mark.verdict for incident, mark in found.items()}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Benign", "benign"),
        ("false positive", "benign"),
        ("FALSE", "benign"),
        ("TRUE", "attack"),
        ("Port scan", "port_scan"),
        ("dos-hulk", "dos hulk"),
        ("Crypto mining", "crypto_mining"),
    ],
)
def test_verdicts_as_people_write_them(tmp_path, written, meant):
    assert marks(tmp_path, f" QW-1 ,{written},x", "qw-2,,x") == {"qw-1": meant}


@pytest.mark.parametrize(
    "written", ["bening", "atack", "portscan", "yes", "ok", "0", "?", "unknown", "not an attack"]
)
def test_a_slip_or_a_shrug_does_not_become_a_class_of_attack(tmp_path, written):
    with pytest.raises(QwardenError, match="line 2: verdict"):
        marks(tmp_path, f"qw-1,{written}")


def test_marks_that_disagree_are_refused(tmp_path):
    with pytest.raises(QwardenError, match="line 3: line 2 marks 'qw-1' as benign"):
        marks(tmp_path, "qw-1,benign", "qw-1,attack")


def test_a_sheet_with_no_verdict_is_refused(tmp_path):
    with pytest.raises(QwardenError, match="no incident has a verdict"):
        marks(tmp_path, "qw-1,")


def test_each_sort_has_its_turn_and_the_most_doubtful_lead():
    def incident(name, kind, score):
        return Incident(name, kind, None, None, None, None, 1, score, [])

    beacons = [incident(f"beacon {score}", "c2_beacon", score) for score in (0.9, 0.7, 0.8)]
    order = most_instructive(
        [incident("flood", "syn_flood", 0.99), *beacons, incident("scan", "port_scan", 0.6)]
    )
    assert [one.id for one in order] == ["beacon 0.7", "scan", "flood", "beacon 0.8", "beacon 0.9"]
