"""A raised case, written up as an incident."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import polars as pl

from qwarden.capture.packets import SECOND_NS, TCP, UDP
from qwarden.flows.columns import with_identity
from qwarden.incidents.case import SAMPLES, Case
from qwarden.incidents.incident import Flow, HomeNet, Incident
from qwarden.incidents.kinds import HIGH, kind_named
from qwarden.incidents.reasons import Explainer

SAMPLE_COLUMNS = (
    *(
        "start",
        "end",
        "src_ip",
        "src_port",
        "dst_ip",
        "dst_port",
        "protocol",
        "community_id",
        "uid",
    ),
    *("fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes", "state", "dns_name", "row", "score"),
)
_EXPLAINED_SAMPLES = 3
_EPOCH = datetime.fromtimestamp(0, UTC)


def describe(case: Case, explainer: Explainer, home: HomeNet, input_name: str) -> Incident:
    lead, others = case.lead, [f for f in case.samples if f["flow"] != case.lead_flow["flow"]]
    latest_lead = next((f for f in case.samples if f not in others), case.lead_flow)
    samples = pl.DataFrame([latest_lead, *others][:SAMPLES], infer_schema_length=None)
    strongest = pl.DataFrame(case.samples[:_EXPLAINED_SAMPLES], infer_schema_length=None)
    direction = home.direction(lead.attacker, lead.target)
    if direction:
        samples = with_identity(samples, ["community_id"])
    shown = [name for name in SAMPLE_COLUMNS if name in samples and samples[name].count()]
    is_own_host = direction in ("outbound", "internal")  # so one of the user's hosts is hostile
    return Incident(
        id=case.id,
        kind=case.kind,
        src_ip=lead.attacker,
        dst_ip=lead.target,
        start=_time(case.start_ns),
        end=_time(case.end_ns),
        flows=case.flows,
        score=round(case.score, 4),
        reasons=explainer.reasons(strongest),
        severity=max(kind_named(case.kind).severity - is_own_host, HIGH),
        direction=direction,
        packets=case.packets,
        bytes=case.bytes,
        sources=case.distinct("attacker"),
        targets=case.distinct("target"),
        ports=case.distinct("target_port"),
        filter=_display_filter(case, case.lead_flow) if direction else None,
        input=input_name,
        samples=samples.select(shown).with_columns(pl.col("score").round(4)).to_dicts(),
    )


def _time(time_ns: int | None) -> datetime | None:
    return None if time_ns is None else _EPOCH + timedelta(microseconds=time_ns // 1000)


def _display_filter(case: Case, flow: Flow) -> str:
    """Whatever all of the case's flows share. Only parsed addresses and numbers go into it."""
    shared = [flow[role] for role in ("attacker", "target") if case.distinct(role) == 1]
    hosts = (ip_address(str(text).partition("%")[0]) for text in shared or [case.key.host])
    terms = [f"{'ip' if host.version == 4 else 'ipv6'}.addr == {host}" for host in hosts]

    layer = {TCP: "tcp", UDP: "udp"}.get(flow["protocol"])
    if layer and case.distinct("protocol") == 1:
        ports = (role for role in ("target_port", "attacker_port") if case.distinct(role) == 1)
        port = next((flow[role] for role in ports), None)
        terms.append(layer if port is None else f"{layer}.port == {int(port)}")
    if case.start_ns is not None and case.end_ns is not None:
        first_s, last_s = case.start_ns // SECOND_NS, case.end_ns // SECOND_NS + 1
        terms.append(f"frame.time_epoch >= {first_s} && frame.time_epoch <= {last_s}")
    return " && ".join(terms)
