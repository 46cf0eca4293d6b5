"""The demo's office, again and again, in every format that qwarden reads."""

import gzip
import struct
import subprocess
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import polars as pl

import qwarden
from benchmarks.harness import SCRATCH
from qwarden.files import zstd
from qwarden.traffic.office import office
from qwarden.traffic.pcap import write_pcap

_OFFICE_S = 600
_FILES = 100
_IPV6_LOCAL, _IPV6_PUBLIC = (bytes.fromhex(start) + bytes(8) for start in ("fd000000", "20010db8"))

Record = tuple[int, int, int, bytes]  # seconds, nanoseconds, length on the wire, frame


def written(folder: Path, offices: float) -> dict[str, Path]:
    """Each input by its title. They are kept for the next run."""
    folder.mkdir(parents=True, exist_ok=True)
    pcap = folder / "a.pcap"

    @cache
    def flows() -> pl.DataFrame:
        return qwarden.read_flows(pcap).sort("end")

    def pieces(path: Path) -> None:
        path.mkdir()
        each = int(offices * len(_office()[1])) // _FILES + 1
        subprocess.run(["editcap", "-c", str(each), pcap, path / "part.pcapng"], check=True)

    writers: dict[str, tuple[str, Callable[[Path], object]]] = {
        "pcap": ("a.pcap", lambda to: to.write_bytes(b"".join(_capture(offices)))),
        "pcap, IPv6": ("6.pcap", lambda to: to.write_bytes(b"".join(_capture(offices, ipv6=True)))),
        "pcapng": ("a.pcapng", lambda to: subprocess.run(["editcap", pcap, to], check=True)),
        "pcap, gzip": ("a.pcap.gz", lambda to: to.write_bytes(gzip.compress(pcap.read_bytes(), 3))),
        "pcap, zstd": ("a.pcap.zst", lambda to: to.write_bytes(zstd.compress(pcap.read_bytes()))),
        f"{_FILES} captures": ("pieces", pieces),
        "Zeek": ("conn.log", lambda to: to.write_text(_zeek_text(_zeek(flows())))),
        "Zeek JSON": ("conn.json", lambda to: _zeek(flows()).write_ndjson(to)),
        "EVE": ("eve.json", lambda to: _eve(flows()).write_ndjson(to)),
        "Argus": ("a.binetflow", lambda to: _argus(flows()).write_csv(to)),
        "nfdump CSV": ("nfdump.csv", lambda to: _nfdump(flows()).write_csv(to)),
        "flows, Parquet": ("flows.parquet", lambda to: qwarden.write_flows(pcap, to)),
        "flows, CSV": ("flows.csv", lambda to: qwarden.write_flows(pcap, to)),
        "flows, JSON Lines": ("flows.jsonl", lambda to: qwarden.write_flows(pcap, to)),
    }
    for name, write in writers.values():
        if not (folder / name).exists():
            write(folder / name)
    return {title: folder / name for title, (name, _) in writers.items()}


@cache
def _office() -> tuple[bytes, list[Record]]:
    write_pcap(SCRATCH / "office.pcap", office(seed=7))
    data, at, records = (SCRATCH / "office.pcap").read_bytes(), 24, []
    while at < len(data):
        seconds, nanoseconds, size, on_wire = struct.unpack_from("<4I", data, at)
        records.append((seconds, nanoseconds, on_wire, data[at + 16 : at + 16 + size]))
        at += 16 + size
    return data[:24], records


def _capture(offices: float, *, ipv6: bool = False) -> Iterator[bytes]:
    header, records = _office()
    records = [_as_ipv6(*record) for record in records] if ipv6 else records
    yield header
    for number in range(int(offices * len(records))):
        again, place = divmod(number, len(records))
        seconds, nanoseconds, on_wire, frame = records[place]
        seconds += again * _OFFICE_S
        yield struct.pack("<4I", seconds, nanoseconds, len(frame), on_wire) + frame


def _as_ipv6(seconds: int, nanoseconds: int, on_wire: int, frame: bytes) -> Record:
    length, ttl, protocol, src, dst = struct.unpack_from(">2xH4xBB2x4s4s", frame, 14)
    header = struct.pack(">HIHBB", 0x86DD, 6 << 28, length - 20, protocol, ttl)
    addresses = b"".join((_IPV6_LOCAL if ip[0] == 10 else _IPV6_PUBLIC) + ip for ip in (src, dst))
    return seconds, nanoseconds, on_wire + 20, frame[:12] + header + addresses + frame[34:]


_PROTOCOL = pl.col("protocol").replace_strict({1: "icmp", 6: "tcp", 17: "udp"})


def _renamed(names: str) -> list[pl.Expr]:
    """From words such as `theirs=ours`."""
    return [pl.col(ours).alias(theirs) for theirs, ours in (x.split("=") for x in names.split())]


def _zeek(flows: pl.DataFrame) -> pl.DataFrame:
    return flows.select(
        (pl.col("start").dt.epoch("us") / 1e6).alias("ts"),
        pl.format("C{}", pl.int_range(pl.len()).hash()).alias("uid"),
        *_renamed("id.orig_h=src_ip id.orig_p=src_port id.resp_h=dst_ip id.resp_p=dst_port"),
        _PROTOCOL.alias("proto"),
        *_renamed("duration=duration_s orig_bytes=fwd_payload_bytes resp_bytes=bwd_payload_bytes"),
        *_renamed("conn_state=state orig_pkts=fwd_packets orig_ip_bytes=fwd_bytes"),
        *_renamed("resp_pkts=bwd_packets resp_ip_bytes=bwd_bytes"),
    )


def _zeek_text(conn: pl.DataFrame) -> str:
    preamble = "#separator \\x09\n#unset_field\t-\n#path\tconn\n#fields\t"
    return preamble + conn.write_csv(separator="\t", float_precision=6)


def _eve(flows: pl.DataFrame) -> pl.DataFrame:
    times = pl.col("start", "end").dt.to_string("%Y-%m-%dT%H:%M:%S%.6f+0000")
    packets = _renamed("pkts_toserver=fwd_packets pkts_toclient=bwd_packets")
    sizes = _renamed("bytes_toserver=fwd_bytes bytes_toclient=bwd_bytes")
    return flows.with_columns(times).select(
        *_renamed("timestamp=end src_ip=src_ip src_port=src_port"),
        *_renamed("dest_ip=dst_ip dest_port=dst_port"),
        flow_id=pl.int_range(pl.len()),
        event_type=pl.lit("flow"),
        proto=_PROTOCOL.str.to_uppercase(),
        flow=pl.struct(*packets, *sizes, "start", "end"),
    )


def _argus(flows: pl.DataFrame) -> pl.DataFrame:
    return flows.select(
        pl.col("start").dt.to_string("%Y/%m/%d %H:%M:%S%.6f").alias("StartTime"),
        *_renamed("Dur=duration_s SrcAddr=src_ip Sport=src_port DstAddr=dst_ip Dport=dst_port"),
        Proto=_PROTOCOL,
        State=pl.when(pl.col("bwd_packets") > 0).then(pl.lit("CON")).otherwise(pl.lit("INT")),
        TotPkts=pl.col("fwd_packets") + pl.col("bwd_packets"),
        TotBytes=pl.col("fwd_bytes") + pl.col("bwd_bytes"),
        SrcBytes="fwd_bytes",
    )


def _nfdump(flows: pl.DataFrame) -> pl.DataFrame:
    """One record for each direction."""
    there = _renamed("sa=src_ip da=dst_ip sp=src_port dp=dst_port ipkt=fwd_packets ibyt=fwd_bytes")
    back = _renamed("sa=dst_ip da=src_ip sp=dst_port dp=src_port ipkt=bwd_packets ibyt=bwd_bytes")
    start = pl.col("start").dt.to_string("%Y-%m-%d %H:%M:%S%.3f")
    shared = {"ts": start, "td": pl.col("duration_s").round(3), "pr": _PROTOCOL.str.to_uppercase()}
    both = pl.concat(flows.select("end", *side, **shared) for side in (there, back))
    return both.filter(pl.col("ipkt") > 0).sort("end", maintain_order=True).drop("end")
