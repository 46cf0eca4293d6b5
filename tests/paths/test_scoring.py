import json
from dataclasses import replace

import polars as pl
import pytest
from support.frames import ethernet, ip, pcap, tcp
from support.networks import edited, enterprise

from qwarden.errors import DamagedInputError, QwardenError
from qwarden.pipeline.paths import score_paths, train_policy

ADMIN, SERVER_2, SERVER_3 = (
    ("10.0.9.12", "10.0.9.24"),
    ("10.0.1.11", "10.0.2.22"),
    ("10.0.1.11", "10.0.2.23"),
)
ATTACK = [(0, ADMIN), (200, SERVER_2), (400, ADMIN)]


@pytest.fixture(scope="module")
def policy():
    return train_policy(updates=2_500, seed=50).policy


@pytest.fixture
def log(tmp_path):
    def write(sessions, port=3389, state="SF"):
        rows = (
            {
                "ts": 1_700_000_000 + at,
                "uid": f"C{at}",
                "id.orig_h": src,
                "id.orig_p": 50_000 + at,
                "id.resp_h": dst,
                "id.resp_p": port,
                "proto": "tcp",
                "duration": 60,
                "conn_state": state,
                "orig_pkts": 9,
                "resp_pkts": 8,
                "orig_ip_bytes": 900,
                "resp_ip_bytes": 800,
            }
            for at, (src, dst) in sessions
        )
        (file := tmp_path / "conn.log").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return file

    return write


def capture_of(sessions):
    frames = []
    for at, (src, dst) in sessions:
        for n, flags in enumerate(["S", "SA", "A", "FA", "FA", "A"]):
            ends = [(src, 50_000 + at), (dst, 3389)][:: -1 if n in (1, 4) else 1]
            segment = tcp(flags, b"", ends[0][1], ends[1][1])
            frames.append((at + n, ethernet(ip(segment, 6, ends[0][0], ends[1][0]))))
    return pcap(frames)


def test_the_papers_attack_in_a_zeek_log(policy, log):
    (incident,) = score_paths(log(ATTACK), policy=policy).incidents
    assert incident.reasons[0].startswith("Check security-information on Server-1 now")
    assert incident.reasons[1].endswith("Terminal-2 opens remote-desktop on Server-4.")
    assert incident.reasons[2].endswith("Terminal-1 opens remote-desktop on Server-2.")
    assert [flow["uid"] for flow in incident.samples[:2]] == ["C0", "C200"]
    assert incident.packets == 17 * incident.flows


def test_a_capture_gives_the_same_incident_as_its_log(policy, log, tmp_path, cli):
    policy.save(saved := tmp_path / "policy")
    (capture := tmp_path / "day.pcap").write_bytes(capture_of(ATTACK))
    eve = tmp_path / "eve.json"
    done = cli("paths", "score", "enterprise", capture, "--policy", saved, "--eve", eve, "--json")
    (incident,) = json.loads(done.out)["incidents"]
    assert incident["id"] == score_paths(log(ATTACK), policy=policy).incidents[0].id
    assert json.loads(eve.read_text())["qwarden"]["incident"] == incident["id"]


def test_what_came_before_damage_is_still_scored(policy, tmp_path):
    (capture := tmp_path / "day.pcap").write_bytes(capture_of(ATTACK) + b"\xff" * 64)
    with pytest.raises(DamagedInputError) as caught:
        score_paths(capture, policy=policy)
    assert len(caught.value.result.incidents) == 1


def test_other_users_do_not_hide_an_attack(policy, log):
    busy = sorted([*ATTACK, (100, ("10.0.1.11", "10.0.2.99")), (150, ADMIN), (160, SERVER_2[::-1])])
    assert len(score_paths(log(busy), policy=policy).incidents) == 1


@pytest.mark.parametrize(
    ("sessions", "how"),
    [
        ([(0, ADMIN), (200, ADMIN), (400, ADMIN)], {}),
        ([(0, SERVER_2), (200, SERVER_3), (400, ADMIN)], {}),
        ([(at * 10, pair) for at, pair in ATTACK], {}),
        (ATTACK, {"port": 443}),
        (ATTACK, {"state": "REJ"}),
    ],
)
def test_everyday_traffic_raises_nothing(policy, log, sessions, how):
    assert score_paths(log(sessions, **how), policy=policy).incidents == []


def test_more_patience_finds_a_slow_attack(policy, log):
    slow = log([(at * 10, pair) for at, pair in ATTACK])
    assert len(score_paths(slow, policy=policy, patience_s=3_600).incidents) == 1


def test_the_narrowest_range_names_the_device(policy, log):
    network = enterprise(('"10.0.1.11"', '"10.0.0.0/16"'))
    sessions = [(0, ADMIN), (200, ("10.0.77.1", "10.0.2.22")), (400, ADMIN)]
    assert len(score_paths(log(sessions), network, policy=policy).incidents) == 1


def test_it_is_the_policy_that_decides(policy, log):
    *hidden, last = policy.policy.network

    def biased(by):
        network = (*hidden, last._replace(bias=last.bias + by))
        return replace(policy, policy=policy.policy._replace(network=network))

    assert len(score_paths(log([(0, ADMIN)]), policy=biased(+100)).incidents) == 1
    with pytest.raises(QwardenError, match="checks on none of the paths"):
        score_paths(log(ATTACK), policy=biased(-100))


def test_traffic_of_another_network_is_no_clean_bill_of_health(policy, log):
    with pytest.raises(QwardenError, match="no flow is between two addresses"):
        score_paths(log([(0, ("192.0.2.1", "192.0.2.2"))]), policy=policy)


def test_what_scoring_lacks_is_named(policy, log, tmp_path):
    with pytest.raises(QwardenError, match="trained on other events than Campus"):
        score_paths(log(ATTACK), "campus", policy=policy)
    with pytest.raises(QwardenError, match="has no start, end, src_ip"):
        score_paths(pl.DataFrame({"size": [1, 2], "label": ["a", "b"]}), policy=policy)
    (file := tmp_path / "net.toml").write_text(edited(('addresses = ["10.0.9.24"]', "")))
    with pytest.raises(QwardenError, match="Server-4 needs `addresses`"):
        score_paths(log(ATTACK), file, policy=policy)


def test_with_no_input_it_scores_made_up_flows_and_says_so(policy, caplog):
    assert len(score_paths(policy=policy).incidents) == 1
    assert "made up" in caplog.text
