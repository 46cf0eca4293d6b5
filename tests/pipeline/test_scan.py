import json
import re
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from support import frames, labelled
from support.scenes import (
    DESK,
    SCANNER,
    SERVER,
    browsing,
    port_scan,
    syn_flood,
    written,
    zeek_lines,
)

import qwarden
from qwarden.incidents import grouping


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return written(
        tmp_path_factory.mktemp("scan") / "day.pcap", browsing(), port_scan(), syn_flood()
    )


def kinds(result):
    return sorted(incident.kind for incident in result.incidents)


def test_json_has_the_counts_and_one_incident_an_attack(cli, capture):
    status, out, _ = cli("scan", capture, "--json")
    result = json.loads(out)
    flood, scan = result["incidents"]
    assert (status, result["skipped"]) == (0, {})
    assert result["flows"] == sum(result["verdicts"].values()) > 2300
    assert (scan["kind"], scan["src_ip"], scan["dst_ip"], scan["flows"]) == (
        "port_scan",
        SCANNER,
        SERVER,
        300,
    )
    assert (scan["start"], scan["direction"], scan["technique"]) == (
        "2023-11-14T22:13:25.000000+00:00",
        "inbound",
        "T1046",
    )
    assert any(
        re.match(r"(300|299) ports .*; usually \d+ or less", reason) for reason in scan["reasons"]
    )
    assert (flood["kind"], flood["dst_ip"], flood["sources"]) == ("syn_flood", SERVER, 2000)


def test_the_summary_can_be_read_at_a_glance(cli, capture):
    out = cli("scan", capture).out
    assert f"Port scan  {SCANNER} → {SERVER} (inbound)\n        300 flows, 300 ports" in out
    assert out.splitlines()[-1].startswith("2 incidents. ")


@pytest.mark.parametrize(
    ("name", "read"),
    [("v.csv", pl.read_csv), ("v.parquet", pl.read_parquet), ("v.jsonl", pl.read_ndjson)],
)
def test_each_flow_has_one_verdict(tmp_path, capture, name, read):
    result = qwarden.scan(capture, verdicts=tmp_path / name)
    verdicts = read(tmp_path / name)
    assert sorted(verdicts["community_id"]) == sorted(qwarden.read_flows(capture)["community_id"])
    assert dict(verdicts["verdict"].value_counts().iter_rows()) == result.verdicts
    assert ((verdicts["score"] >= 0.5) == (verdicts["verdict"] != "benign")).all()
    assert set(verdicts.filter(src_ip=DESK)["verdict"]) == {"benign"}


def test_batch_sizes_change_no_incident(capture, monkeypatch):
    whole = qwarden.scan(capture).to_json()
    monkeypatch.setattr("qwarden.flows.stretches.BATCH_ROWS", 211)
    assert qwarden.scan(capture).to_json() == whole


def test_a_long_flow_keeps_its_most_hostile_verdict(tmp_path):
    ping = frames.ethernet(frames.ip(b"\x08" + bytes(39), 1))
    burst_then_calm = [(n / 5000, ping) for n in range(5000)] + [
        (20 + n * 17, ping) for n in range(100)
    ]
    (tmp_path / "c").write_bytes(frames.pcap(burst_then_calm))
    (incident,) = qwarden.scan(tmp_path / "c", verdicts=tmp_path / "v.csv").incidents
    assert pl.read_csv(tmp_path / "v.csv")["verdict"].to_list() == ["icmp_flood"]
    assert (incident.flows, incident.packets) == (1, 5100)


def test_a_zeek_log_and_a_flow_file_give_the_same_incidents(tmp_path, capture):
    qwarden.write_flows(capture, tmp_path / "flows.parquet")
    (tmp_path / "conn.log").write_text("".join(zeek_lines(qwarden.read_flows(capture))))
    from_log = qwarden.scan(tmp_path / "conn.log")
    assert (
        kinds(from_log)
        == kinds(qwarden.scan(tmp_path / "flows.parquet"))
        == ["port_scan", "syn_flood"]
    )
    assert from_log.incidents[0].samples[0]["uid"].startswith("C")


def test_a_quiet_scan_is_found_while_a_flood_fills_the_table(tmp_path):
    slow = port_scan(ports=60)
    slow = slow.changed(time_ns=(slow.packets["time_ns"] - 5 * 10**9) * 50)
    path = written(tmp_path / "c.pcap", slow, syn_flood(at_s=0, sources=30_000))
    result = qwarden.scan(
        path, options=qwarden.ReadOptions(flows=qwarden.FlowSettings(max_flows=500))
    )
    assert result.flows_closed_early > 29_000
    assert kinds(result) == ["port_scan", "syn_flood"]


def test_eve_alerts_are_small_and_appended(tmp_path, capture):
    for _ in range(2):
        qwarden.scan(capture, eve=tmp_path / "eve.json")
    lines = (tmp_path / "eve.json").read_text().splitlines()
    alert = json.loads(lines[1])
    assert lines[:2] == lines[2:]
    assert max(map(len, lines)) < 1500
    assert alert["timestamp"] == "2023-11-14T22:13:25.000000+0000"
    assert (alert["src_ip"], alert["src_port"], alert["dest_ip"], alert["proto"]) == (
        SCANNER,
        50_000,
        SERVER,
        "TCP",
    )
    assert (alert["event_type"], alert["community_id"][:2], alert["flow_id"] < 2**53) == (
        "alert",
        "1:",
        True,
    )
    assert alert["alert"] == {
        "action": "allowed", "gid": 1, "signature_id": alert["alert"]["signature_id"], "rev": 1,
        "signature": "QWARDEN Port scan", "category": "Detection of a Network Scan", "severity": 3,
        "metadata": {"mitre_technique_id": ["T1046"], "mitre_tactic_id": ["TA0007"]},
    }  # fmt: skip


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_the_display_filter_finds_the_incidents_packets(capture):
    for incident in qwarden.scan(capture).incidents:
        shown = subprocess.run(
            ["tshark", "-nr", capture, "-Y", incident.filter], capture_output=True, check=True
        )
        assert len(shown.stdout.splitlines()) == incident.packets


def test_an_attacker_at_home_is_more_severe(capture):
    scan = next(
        one
        for one in qwarden.scan(capture, home_net=["203.0.113.0/24"]).incidents
        if one.kind == "port_scan"
    )
    assert (scan.direction, scan.severity) == ("outbound", 2)


@pytest.mark.parametrize(
    ("rules", "left"),
    [
        (f"# our scanner\n{SCANNER}\n", ["syn_flood"]),
        ("\ufeffCIDR;Kind;Note\r\n203.0.113.0/24;Port Scan;audit\r\n", ["syn_flood"]),
        ("host,kind\n203.0.113.0/24,brute_force\n", ["port_scan", "syn_flood"]),
        (f"host,port\n{SERVER},80\n", ["port_scan"]),
        ("kind\nport_scan\nsyn_flood\n", []),
    ],
)
def test_the_allow_list_hides_only_what_it_names_and_says_so(tmp_path, capture, rules, left):
    (tmp_path / "allow.csv").write_text(rules)
    result = qwarden.scan(capture, allow=tmp_path / "allow.csv")
    assert kinds(result) == left
    assert sorted(kind for rule in result.hidden for kind in rule.kinds) == sorted(
        {"port_scan", "syn_flood"} - set(left)
    )


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("host,kind\n10.0.0.1,prot_scan\n", "line 2: the model has no kind"),
        ("10.0.0.300\n", "line 1: host"),
        ("host,note\n,why not\n", "line 2: a rule with no"),
    ],
)
def test_a_mistake_in_the_allow_list_is_placed(cli, tmp_path, capture, rules, cause):
    (tmp_path / "allow.csv").write_text(rules)
    status, _, err = cli("scan", capture, "--allow", tmp_path / "allow.csv")
    assert (status, f"allow.csv: {cause}" in err) == (1, True)


def test_damage_is_an_error_that_keeps_what_came_before(cli, tmp_path, capture):
    (tmp_path / "bad.pcap").write_bytes(capture.read_bytes() + b"\xff" * 16)
    status, out, err = cli(
        "scan", tmp_path / "bad.pcap", "--json", "--verdicts", tmp_path / "v.csv"
    )
    assert (status, len(json.loads(out)["incidents"])) == (1, 2)
    assert re.fullmatch(r"error: .*bad.pcap: at byte [\d,]+, after [\d,]+ packets: .*1 MiB\n", err)
    assert len(pl.read_csv(tmp_path / "v.csv")) == json.loads(out)["flows"]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        frames.pcap([]),
        frames.pcap([frames.ethernet(bytes(28), 0x806)]),
        b"\x7fELF" + bytes(99),
    ],
)
def test_nothing_readable_is_never_a_clean_bill_of_health(cli, tmp_path, content):
    (tmp_path / "input").write_bytes(content)
    (tmp_path / "flows.csv").write_text("kept")
    status, out, err = cli("scan", tmp_path / "input")
    assert (status, "No incidents" in out, "error: " in err) == (1, False, True)
    assert cli("flows", tmp_path / "input", "-o", tmp_path / "flows.csv").status == 1
    assert (tmp_path / "flows.csv").read_text() == "kept"


def test_an_input_is_never_overwritten(cli, tmp_path, capture):
    (tmp_path / "link.html").symlink_to(capture)
    status, _, err = cli("scan", capture, "--report", tmp_path / "link.html")
    assert (status, "also an input" in err) == (1, True)


def test_captures_are_independent_unless_merged(tmp_path):
    halves = [port_scan().where(slice(*ends)) for ends in ((0, 300), (300, 600))]
    paths = [written(tmp_path / f"{number}.pcap", half) for number, half in enumerate(halves)]
    apart = qwarden.scan(tmp_path, verdicts=tmp_path / "v.csv")
    assert kinds(apart) == ["port_scan"] * 2
    assert set(pl.read_csv(tmp_path / "v.csv")["file"]) == set(map(str, paths))
    (whole,) = qwarden.scan(paths, options=qwarden.ReadOptions(merge=True)).incidents
    assert whole.flows == 300


def test_a_scan_imports_no_heavy_library(capture):
    heavy = "{'jax', 'xgboost', 'sklearn', 'scipy.linalg', 'jinja2'}"
    code = f"import qwarden, sys; qwarden.scan({str(capture)!r}); print({heavy} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "set()\n"
    )


def test_the_demo_finds_its_five_attacks_and_says_that_they_are_simulated(cli, tmp_path):
    status, out, _ = cli("demo", "-o", tmp_path)
    titles = re.findall(r"^(?:HIGH|MEDIUM|LOW) +(.+?)  ", out, re.MULTILINE)
    assert sorted(titles) == [
        "Beaconing",
        "DNS tunnel",
        "Password guessing",
        "Port scan",
        "SYN flood",
    ]
    assert (status, "simulated" in out, (tmp_path / "report.html").exists()) == (0, True, True)


def test_reasons_quote_a_users_own_column_though_it_is_called_packets():
    model = qwarden.train(labelled.dataset(), method="xgboost", settings=labelled.BRIEF["xgboost"])
    flood = labelled.traffic(1, flood=3).with_columns(packets=4321.0)
    (incident,) = qwarden.scan(flood, model=model).incidents
    assert (incident.kind, incident.flows, incident.src_ip) == ("flood", 3, None)
    assert incident.reasons[0].startswith("packets is 4,321; usually 1")


@pytest.mark.parametrize(
    "columns",
    [
        {"fwd_packets": "service"},
        {"fwd_bytes": pl.when(pl.col("packets") > 3000).then(float("inf")).otherwise(1)},
        {"protocol": "service", "src_port": pl.lit(4), "dst_port": "service"},
    ],
)
def test_a_users_column_may_hold_anything_under_a_flow_columns_name(cli, tmp_path, columns):
    rows = labelled.traffic().with_columns(src_ip=pl.lit(SCANNER), dst_ip=pl.lit(SERVER), **columns)
    tables = [tmp_path / "monday.csv", tmp_path / "tuesday.csv"]
    for table in tables:
        rows.write_csv(table)
    qwarden.train(rows, tmp_path / "m", method="xgboost", settings=labelled.BRIEF["xgboost"])
    outputs = ("--report", tmp_path / "r.html", "--verdicts", tmp_path / "v.csv", "--json")
    result = json.loads(cli("scan", *tables, "--model", tmp_path / "m", *outputs).out)
    assert sorted(one["kind"] for one in result["incidents"]) == ["flood", "flood", "scan", "scan"]
    assert len(pl.read_csv(tmp_path / "v.csv")) == 2 * len(rows)


def test_a_reason_gives_no_bound_for_what_never_varies():
    rows = labelled.traffic().select("label", shells=(pl.col("label") == "flood") * 3)
    model = qwarden.train(rows, method="xgboost", settings=labelled.BRIEF["xgboost"])
    (incident,) = qwarden.scan(rows, model=model).incidents
    assert incident.reasons == ["shells is 3; usually 0"]


def test_reasons_on_a_wide_table_take_bounded_work(monkeypatch):
    rng = np.random.default_rng(0)
    noise = pl.DataFrame(rng.normal(size=(60, 600)), [f"noise{n}" for n in range(600)])
    rows = labelled.traffic(benign=50, flood=10).hstack(noise)
    model = qwarden.train(rows, method="xgboost", settings=labelled.BRIEF["xgboost"])
    judged, judge = [], model.detector.judge
    monkeypatch.setattr(model.detector, "judge", lambda x: judged.append(len(x)) or judge(x))
    (incident,) = qwarden.scan(rows, model=model).incidents
    assert incident.reasons[0].startswith("packets is")
    assert max(judged) < 10_000


def test_one_home_net_need_not_be_in_a_list(capture):
    incidents = qwarden.scan(capture, home_net="203.0.113.0/24").incidents
    assert {one.direction for one in incidents} == {"outbound", "external"}


def test_a_full_table_of_incidents_is_warned_of(tmp_path, monkeypatch):
    monkeypatch.setattr(grouping, "MAX_OPEN", 1)
    result = qwarden.scan(written(tmp_path / "c.pcap", port_scan(), syn_flood()))
    assert "closed early" in result.warnings[-1]


def test_what_is_no_input_is_named(capture):
    with pytest.raises(TypeError, match=r"not a polars\.LazyFrame"):
        qwarden.scan(qwarden.read_flows(capture).lazy())


@pytest.mark.parametrize("through", [None, "flows.csv", "flows.parquet"])
def test_a_netflow_request_and_its_reply_count_as_one_flow(tmp_path, through):
    lines = ["ts,td,sa,da,sp,dp,pr,flg,ipkt,ibyt"]
    for port in range(1, 601):
        start = f"2024-03-13 14:00:{port / 100:06.3f},0.0"
        lines.append(f"{start},10.0.0.1,10.0.0.2,50000,{port},TCP,......S.,1,60")
        lines.append(f"{start},10.0.0.2,10.0.0.1,{port},50000,TCP,...A.R..,1,40")
    (log := tmp_path / "nfdump.csv").write_text("\n".join(lines) + "\n")
    if through:
        qwarden.write_flows(log, tmp_path / through)
    (incident,) = qwarden.scan(
        tmp_path / through if through else log, report=tmp_path / "r.html"
    ).incidents
    assert 500 < incident.flows <= 600
    assert incident.packets == 2 * incident.flows
