"""A raised case, written up as an incident."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from itertools import islice

import polars as pl

from qwarden.capture.packets import SECOND_NS, TCP, UDP
from qwarden.flows.columns import with_identity
from qwarden.flows.schema import IDENTITY
from qwarden.incidents.case import SAMPLES, Case
from qwarden.incidents.incident import Flow, HomeNet, Incident
from qwarden.incidents.kinds import HIGH, kind_named
from qwarden.incidents.looks import as_read
from qwarden.incidents.reasons import Explainer, Explanation

SAMPLE_COLUMNS = (
    *IDENTITY,
    *("uid", "fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes"),
    *("state", "dns_name", "row", "score"),
)
_EPOCH = datetime.fromtimestamp(0, UTC)


def describe(
    cases: Sequence[Case], explainer: Explainer, home: HomeNet, input_name: str
) -> list[Incident]:
    """All at once, because most of the cost is the same for one case as for a thousand."""
    if not cases:
        return []
    strongest = [case.samples[0] for case in cases]
    explanations = explainer.explain(as_read(pl.DataFrame(strongest, infer_schema_length=None)))
    directions = [home.direction(case.lead.attacker, case.lead.target) for case in cases]
    samples = _samples(cases, has_addresses=all(directions))
    return [
        _incident(*parts, input_name)
        for parts in zip(cases, explanations, directions, samples, strict=True)
    ]


def _samples(cases: Sequence[Case], *, has_addresses: bool) -> Iterator[list[Flow]]:
    """Each case's lead flow, at its latest, and then its most hostile ones."""
    chosen = []
    for case in cases:
        others = [flow for flow in case.samples if flow["flow"] != case.lead_flow["flow"]]
        lead = next((flow for flow in case.samples if flow not in others), case.lead_flow)
        chosen.append([lead, *others][:SAMPLES])
    columns = [name for name in SAMPLE_COLUMNS if name in chosen[0][0]]
    flows = pl.DataFrame(
        [flow for some in chosen for flow in some], columns, infer_schema_length=None
    )
    flows = with_identity(flows, ["community_id"]) if has_addresses else flows
    shown = flows.select(name for name in SAMPLE_COLUMNS if name in flows)
    rows = shown.with_columns(pl.col("score").round(4)).iter_rows(named=True)
    for some in chosen:
        own = list(islice(rows, len(some)))
        known = [name for name in shown.columns if any(flow[name] is not None for flow in own)]
        yield [{name: flow[name] for name in known} for flow in own]


def _incident(
    case: Case,
    explanation: Explanation,
    direction: str | None,
    samples: list[Flow],
    input_name: str,
) -> Incident:
    is_own_host = direction in ("outbound", "internal")  # so one of the user's hosts is hostile
    return Incident(
        id=case.id,
        kind=case.kind,
        src_ip=case.lead.attacker,
        dst_ip=case.lead.target,
        start=_time(case.start_ns),
        end=_time(case.end_ns),
        flows=case.flows,
        score=round(case.score, 4),
        reasons=explanation.reasons,
        severity=max(kind_named(case.kind).severity - is_own_host, HIGH),
        direction=direction,
        packets=case.packets,
        bytes=case.bytes,
        sources=case.distinct("attacker"),
        targets=case.distinct("target"),
        ports=case.distinct("target_port"),
        filter=_display_filter(case, case.lead_flow) if direction else None,
        input=input_name,
        samples=samples,
        picture=explanation.picture,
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
