"""Rules, allow-lists, feedback and descriptions, however mistyped: they work, or get one line."""

import os
import threading

import pytest
from support.damage import is_refused, mistyped, seeded
from support.networks import ENTERPRISE
from support.scenes import SCANNER, port_scan, written

import qwarden
from qwarden.errors import QwardenError
from qwarden.incidents.allow import AllowList
from qwarden.incidents.feedback import read_feedback
from qwarden.paths.description import load_network
from qwarden.paths.search import find_paths
from qwarden.tables.rules import LabelRules

KINDS = ("port_scan", "syn_flood")
RULES = f"""label,file,host,peer,protocol,port,start,end
scan,c.pcap,{SCANNER},10.0.0.0/8,tcp,1-1024,2023-11-14 22:00:00,14/11/2023
benign,,,,,,,
"""


@pytest.fixture(scope="module")
def flows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flows")
    return qwarden.read_flows(written(folder / "c.pcap", port_scan(ports=20)))


def allowed(path, flows):
    return AllowList(path, KINDS).covering(flows)


FILES = {
    "rules": (RULES, lambda path, flows: LabelRules(path).label(flows, ["c.pcap"])),
    "allow": (f"host,peer,protocol,port,kind\n{SCANNER},10.0.0.0/8,tcp,80,port scan\n", allowed),
    "addresses": (f"{SCANNER} # ours\n10.0.0.0/8\n::1\n", allowed),
    "feedback": ("incident,verdict\nqw-1,benign\n", lambda path, _: read_feedback(path, KINDS)),
    "network": (ENTERPRISE, lambda path, _: find_paths(load_network(path))),
}


@pytest.mark.parametrize("name", FILES)
def test_any_mistake_is_harmless_or_named(tmp_path, flows, name):
    (text, use), path, refused = FILES[name], tmp_path / f"{name}.txt", set()
    for rng in seeded(100):
        path.write_bytes(mistyped(rng, text))
        refused.add(is_refused(path, lambda: use(path, flows)))
    assert refused == {True, False}


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("start", "२३/०२/२०२४", "is not a date"),
        ("file", "x" * 5000, "File name too long"),
        ("file", "loop", "symbolic links"),
        ("port", "9" * 100_000, "neither a port"),
    ],
    ids=["other digits", "long name", "loop", "long cell"],
)
def test_an_odd_cell_is_placed_in_a_short_line(tmp_path, column, cell, cause):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "rules.csv").write_text(f"label,{column}\nscan,{cell}\n")
    with pytest.raises(QwardenError, match=f"line 2: {column}: .*{cause}") as refusal:
        LabelRules(tmp_path / "rules.csv")
    assert len(str(refusal.value)) < 1000


def test_an_allow_list_may_come_through_a_pipe(tmp_path, flows):
    os.mkfifo(pipe := tmp_path / "allow")
    threading.Thread(target=pipe.write_text, args=[f"host\n{SCANNER}\n"], daemon=True).start()
    assert set(allowed(pipe, flows)) == {" 0"}


def test_a_huge_file_named_as_the_allow_list_is_not_read_whole(tmp_path, flows):
    with (tmp_path / "day.pcap").open("wb") as file:
        file.truncate(100 << 30)
    with pytest.raises(QwardenError, match="larger than the limit"):
        allowed(tmp_path / "day.pcap", flows)
