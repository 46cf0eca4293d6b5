import json
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import frames
from support.tables import T0, ZEEK_FIELDS, conn, read, write, zeek

from qwarden.errors import DamagedInputError, QwardenError
from qwarden.flows import schema
from qwarden.flows.context import with_context
from qwarden.pipeline.inputs import open_inputs
from qwarden.tables.containers.rows import Counts
from qwarden.tables.logs.reorder import in_context
from qwarden.tables.logs.stream import strides
from qwarden.tables.write import write_batches

COUNTS = ("fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes", "state")
DNS_FIELDS = "ts uid id.orig_h trans_id query"


def json_lines(rows):
    return [json.dumps(dict(zip(ZEEK_FIELDS.split(), row, strict=True))) for row in rows]


def test_zeek_text_and_json_give_the_flow_table(tmp_path):
    rows = [conn(0.25), conn(1, "C2", "2001:DB8:0::1", "2001:db8::2", proto="icmp")]
    text = read(write(tmp_path / "text", *zeek(rows))).drop("file")
    assert_frame_equal(read(write(tmp_path / "json", *json_lines(rows))).drop("file"), text)
    assert dict(text.schema).items() >= {**schema.IDENTITY, **schema.CORE, **schema.CONTEXT}.items()
    assert text.select("uid", *COUNTS).row(0) == ("C1", 5, 4, 310, 260, "SF")
    assert text["end"].dt.epoch("ms")[0] == T0 * 1000 + 1750
    assert text.select("src_ip", "protocol").row(1) == ("2001:db8::1", 58)


def test_iot23_labels_follow_three_spaces(tmp_path):
    lines = zeek([conn(0), conn(1)], f"{ZEEK_FIELDS} label detailed-label")
    lines[1] = lines[1].replace("\tlabel\t", "   label   ")
    lines[3:5] = lines[3] + "   Benign   -", lines[4] + "   Malicious   C&C-HeartBeat"
    rows = read(write(tmp_path / "conn.log.labeled", *lines))
    assert rows.select("label", "family").rows() == [("benign",) * 2, ("c&c-heartbeat", "c&c")]


def test_a_zeek_folder_is_one_stream_with_dns_names(tmp_path, caplog):
    caplog.set_level("INFO")
    write(tmp_path / "a" / "conn.log", *zeek([conn(10, "C2", port=53, proto="udp")]))
    write(tmp_path / "b" / "conn.log", *zeek([conn(0, "C1")]))
    write(tmp_path / "b" / "conn.empty.log", *zeek([]))
    questions = [[T0 + 10, "C2", "10.0.0.1", 1, name] for name in ("aa", "abcd")]
    write(tmp_path / "a" / "dns.log", *zeek(questions, DNS_FIELDS))
    write(tmp_path / "a" / "http.log", *zeek([[T0, "C1", "GET"]], "ts uid method"))
    rows = read(tmp_path)
    assert rows["uid"].to_list() == ["C1", "C2"]
    assert rows["pair_flows"].round().to_list() == [1, 2]
    assert rows.select("^dns_.*$").rows() == [(0, None, 0, 0), (2, "abcd", 3, 1)]
    assert "passed over a/http.log" in caplog.text


@pytest.mark.parametrize("fields", [DNS_FIELDS, "ts uid id.orig_h method uri"])
def test_other_zeek_logs_point_to_conn_log(tmp_path, fields):
    with pytest.raises(QwardenError, match=r"its conn\.log"):
        read(write(tmp_path / "other.log", *zeek([[T0, "C1", "10.0.0.1", 1, "a"]], fields)))


def test_a_bad_address_is_placed_and_earlier_rows_survive(tmp_path):
    (log,) = open_inputs(write(tmp_path / "conn.log", *zeek([conn(0), conn(1, dst="10.0.0.256")])))
    batches = log.batches()
    assert next(batches).height == 1
    with pytest.raises(DamagedInputError, match=r"line 5: '10.0.0.256' .* not an IP address"):
        next(batches)


def test_eve_flows_lose_ethernet_and_gain_names(tmp_path):
    def flow(number, proto, port, **more):
        times = {
            "start": "2024-03-13T16:00:00.000000+0200",
            "end": "2024-03-13T16:00:02.500000+0200",
        }
        counts = {
            "pkts_toserver": 1,
            "pkts_toclient": 1,
            "bytes_toserver": 74,
            "bytes_toclient": 54,
        }
        ends = {"src_ip": "10.0.0.1", "src_port": 40000, "dest_ip": "10.0.0.2", "dest_port": port}
        return (
            {"event_type": "flow", "flow_id": number, "proto": proto, "flow": times | counts}
            | ends
            | more
        )

    events = [
        {"event_type": "stats", "stats": {"uptime": 1}},
        {"event_type": "dns", "flow_id": 2, "dns": {"type": "query", "rrname": "old.test"}},
        {
            "event_type": "dns",
            "flow_id": 3,
            "dns": {"type": "request", "queries": [{"rrname": "new.test"}]},
        },
        flow(1, "TCP", 22, tcp={"tcp_flags_ts": "02", "tcp_flags_tc": "14"}),
        flow(2, "UDP", 53),
        flow(3, "UDP", 53),
        flow(4, "ICMP", None, icmp_type=8, icmp_code=0),
    ]
    rows = read(write(tmp_path / "eve", *(json.dumps({"timestamp": "x"} | e) for e in events)))
    assert rows.select("duration_s", *COUNTS).row(0) == (2.5, 1, 1, 60, 40, "REJ")
    assert rows["start"].dt.hour()[0] == 14
    assert rows["dns_name"].to_list() == [None, "old.test", "new.test", None]
    assert rows.select("src_port", "dst_port").row(3) == (8, 0)


def test_argus_keeps_every_row(tmp_path):
    rows = read(
        write(
            tmp_path / "flows",
            "StartTime,Dur,Proto,SrcAddr,Sport,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes,Label",
            "2024/03/13 14:00:00.000000,0,man,0,0,0,0,STA,0,0,0,",
            "2024/03/13 14:00:01,1,tcp,10.0.0.1,999,10.0.0.2,22,S_RA,2,128,74,flow=From-Botnet",
            "2024/03/13 14:00:02,1,icmp,10.0.0.1,0x0d03,10.0.0.2,0x1,URF,1,70,70,flow=Normal",
        )
    )
    assert rows["label"].to_list() == [None, "botnet", "benign"]
    assert rows.select(COUNTS).row(1) == (1, 1, 60, 40, "REJ")
    assert rows.select("src_port", "dst_port").row(2) == (3, 13)


def test_nfdump_replies_join_their_requests(tmp_path):
    rows = read(
        write(
            tmp_path / "flows",
            "ts,td,sa,da,sp,dp,pr,flg,ipkt,ibyt,opkt,obyt",
            "2024-03-13 14:00:00,0.0,10.0.0.2,10.0.0.1,50000,999,TCP,...A.R..,1,40,0,0",
            "2024-03-13 14:00:00,0.0,10.0.0.1,10.0.0.2,999,50000,TCP,......S.,1,60,0,0",
            "2024-03-13 14:00:00,0.0,10.0.0.1,10.0.0.3,999,22,TCP,......S.,1,60,0,0",
            *("Summary", "flows,bytes,packets,avg_bps,avg_pps,avg_bpp", "3,160,3,0,0,53"),
        )
    )
    refused, unanswered = ("10.0.0.1", 1, 1, 60, 40, "REJ"), ("10.0.0.1", 1, 0, 60, 0, "S0")
    assert rows.select("src_ip", *COUNTS).rows() == [refused, refused, unanswered]
    assert rows["src_flows"].to_list() == [2, 2, 2]


@pytest.mark.parametrize("ending", [".csv", ".jsonl", ".parquet"])
def test_a_flow_file_reads_back_as_it_was(tmp_path, ending):
    question = frames.ethernet(frames.ip(frames.udp(frames.query("=a.test"), dst_port=53), 17))
    (tmp_path / "packets").write_bytes(frames.pcap([frames.out("S"), frames.back("RA"), question]))
    flows = read(tmp_path / "packets")
    write_batches(tmp_path / f"flows{ending}", [flows])
    again = read(tmp_path / f"flows{ending}")
    assert_frame_equal(again.select(flows.columns).cast(flows.schema), flows)


@pytest.fixture
def ordered(tmp_path):
    rows = [conn(second, f"C{second}", port=second % 7) for second in range(200)]
    return read(write(tmp_path / "conn.log", *zeek(rows))).drop(schema.CONTEXT)


def test_context_follows_starts_and_rows_keep_their_order(ordered):
    generator = random.Random(0)
    order = sorted(range(200), key=lambda row: row + generator.uniform(0, 20))
    counts = Counts()
    rows = pl.concat(in_context(strides([ordered[order]], 16), counts, held_rows=20))
    assert_frame_equal(rows, pl.concat(with_context([ordered]))[order])
    assert counts.late == 0


def test_a_late_row_is_counted_and_kept(ordered):
    counts, order = Counts(), [*range(1, 200), 0]
    rows = pl.concat(in_context(strides([ordered[order]], 16), counts, held_rows=20))
    assert (rows["uid"][-1], rows.height, counts.late) == ("C0", 200, 1)


def test_a_row_from_the_future_holds_nothing_up(ordered):
    future = ordered[:1].with_columns(pl.col("start").dt.offset_by("1y"))
    batches = strides([future, ordered[1:]], 16)
    assert next(in_context(batches, Counts(), held_rows=20))["uid"][0] == "C0"
    assert len(list(batches)) > 5  # most of the log has yet to be read


def test_every_public_log_gives_a_row_for_each_record(data):
    for path in (data / "captures" / "logs").glob("*/*"):
        if path.suffix != ".nfdump":
            records = [line for line in path.read_text().splitlines() if line.strip()[0] != "#"]
            has_header = path.suffix in (".csv", ".binetflow")
            not_flows = sum('"event_type":"dns"' in line for line in records)
            assert read(path).height == len(records) - has_header - not_flows, path.name
