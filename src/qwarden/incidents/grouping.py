"""Flagged flows to cases, as a stream. One scan or flood is one case, however many its flows.

Flows are grouped by kind and by the host that they have in common. Decisions fall between whole
seconds of packet time, so they do not depend on where a batch ends.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from qwarden.capture.packets import SECOND_NS
from qwarden.incidents.case import DISTINCT, SAMPLES, Case, Key, Lead, has_enough_evidence
from qwarden.incidents.incident import incident_id
from qwarden.incidents.kinds import KINDS, Focus

MAX_OPEN = 20_000
QUIET_S = 900  # ends a case

_SCANS = ("port_scan", "host_sweep")
_CONVERSATIONS = ("brute_force", "slow_http", "http_flood", "c2_beacon", "dns_tunnel")
_PROBE_PACKETS = 3
_CROWD = 4  # a source with less than this share of the work is one of many
_SCORE_STEPS = 2**20  # scores are summed as integers, so that the order cannot matter


def _is_on_target() -> pl.Expr:
    def kinds(focus: Focus) -> pl.Expr:
        return pl.col("kind").is_in([name for name, kind in KINDS.items() if kind.focus == focus])

    is_shared = pl.col("dst_fan_in") > _CROWD * pl.col("src_fan_out")
    is_shared_scan = (pl.col("dst_ports") > 2 * pl.col("pair_ports")) & (pl.col("dst_fan_in") > 2)
    is_shared = pl.when(pl.col("kind") == "port_scan").then(is_shared_scan).otherwise(is_shared)
    return kinds(Focus.TARGET) | (~kinds(Focus.ATTACKER) & is_shared.fill_null(False))


class Grouper:
    """`is_ripe` decides when a case is raised. A case that never ripens is dropped."""

    def __init__(self, is_ripe: Callable[[Case], bool] = has_enough_evidence) -> None:
        self.closed_early = 0
        self._is_ripe = is_ripe
        self._open: OrderedDict[Key, Case] = OrderedDict()  # the longest quiet first
        self._raised: dict[str | None, list[Case]] = {}  # by the host of their key
        self._grown: dict[Case, None] = {}  # in this second
        self._closed: list[Case] = []
        self._tick = self._looks = 0

    def add(self, looks: pl.DataFrame) -> list[Case]:
        """Take looks that have roles and `rules`. Gives the raised cases that have ended."""
        is_on_target = _is_on_target()
        looks = looks.with_columns(
            tick=pl.col("seen_ns") // SECOND_NS,
            is_on_target=is_on_target,
            host=pl.when(is_on_target).then("target").otherwise("attacker"),
            order=pl.int_range(self._looks, self._looks + len(looks)),
        )
        self._looks += len(looks)
        # Time may step back and pass through the same second again.
        by = (pl.col("tick").rle_id().alias("run"), "tick", *Key._fields, "vote")
        groups = looks.group_by(by, maintain_order=True).agg(*_totals())
        cases = [self._count(group) for group in groups.drop("members").iter_rows(named=True)]
        _add_details(looks, groups["members"], [case.whole for case in cases])
        return self._take_closed()

    def advance(self, clock_ns: int) -> list[Case]:
        """Let time pass with no new looks. Gives the raised cases that have ended."""
        self._move_to(max(clock_ns // SECOND_NS, self._tick))
        return self._take_closed()

    def finish(self) -> list[Case]:
        self._decide()
        while self._open:
            self._close_quietest()
        return self._take_closed()

    def raised(self) -> list[Case]:
        """The raised cases that are still open."""
        return [case for cases in self._raised.values() for case in cases]

    def _move_to(self, tick: int) -> None:
        if tick != self._tick:
            self._decide()
            self._tick = tick
            while self._open and abs(tick - next(iter(self._open.values())).tick) > QUIET_S:
                self._close_quietest()

    def _count(self, group: dict[str, Any]) -> Case:
        self._move_to(group["tick"])
        key = Key(group["kind"], group["is_on_target"], group["host"], _rules(group["rules"]))
        lead = Lead(*(group[f"lead_{name}"] for name in Lead._fields))
        if key not in self._open:
            if len(self._open) == MAX_OPEN:
                self._decide()
                self._close_quietest()
                self.closed_early += 1
            name = incident_id(*key[:3], *group["first"].values())
            self._open[key] = Case(key, name, lead, None, None, self._tick)
            self._open[key].votes[key.kind] = 0
        case = self._open[key].whole
        self._touch(self._open[key])
        self._touch(case)
        case.flows += group["flows"]
        case.packets += group["packets"]
        case.bytes += group["bytes"]
        case.cover(group["start_ns"], group["end_ns"])
        if group["vote"]:
            case.votes[group["vote"]] += group["looks"]
            case.score_total += group["score_steps"] / _SCORE_STEPS
            case.consider(lead)
        self._grown[case] = None
        return case

    def _touch(self, case: Case) -> None:
        case.tick = self._tick
        self._open.move_to_end(case.key)

    def _decide(self) -> None:
        """Raise the cases that are ripe, the largest first, or fold them into their twins."""
        waiting = [case for case in self._grown if case.raised_tick is None and case.votes.total()]
        for case in sorted(waiting, key=lambda case: -case.flows):
            hosts = {case.lead.attacker, case.lead.target}
            known = (one for host in sorted(hosts, key=str) for one in self._raised.get(host, ()))
            if twin := next((one for one in known if _is_same_attack(one, case)), None):
                twin.absorb(case)
                self._touch(twin)
            elif self._is_ripe(case):
                case.raised_tick = self._tick
                self._raised.setdefault(case.key.host, []).append(case)
        self._grown.clear()

    def _close_quietest(self) -> None:
        _, case = self._open.popitem(last=False)
        if case.raised_tick is not None:
            self._closed.append(case)
            self._raised[case.key.host].remove(case)
            if not self._raised[case.key.host]:
                del self._raised[case.key.host]
            for key in case.parts:
                if key in self._open and self._open[key].part_of is case:
                    del self._open[key]

    def _take_closed(self) -> list[Case]:
        closed, self._closed = self._closed, []
        return closed


def _rules(joined: str) -> tuple[int, ...]:
    return tuple(map(int, joined.split()))


def _totals() -> Iterator[pl.Expr]:
    """What a group of looks adds to its case."""
    # One integer that orders looks by score, and then by packets.
    score = (pl.col("score").cast(pl.Float64) * 2**24).cast(pl.Int64)
    strongest = score * 2**32 + pl.col("total_packets")
    leads = {"packets": "total_packets"}
    for name in Lead._fields:
        yield pl.col(leads.get(name, name)).get(strongest.arg_max()).alias(f"lead_{name}")
    yield pl.col("flows", "packets", "bytes").sum()
    yield pl.len().alias("looks")
    yield (pl.col("score") * _SCORE_STEPS).cast(pl.Int64).sum().alias("score_steps")
    yield pl.col("start").dt.epoch("ns").min().alias("start_ns")
    yield pl.col("end").dt.epoch("ns").max().alias("end_ns")
    first = (pl.col("start").dt.epoch("us"), "src_ip", "src_port", "dst_ip", "dst_port")
    yield pl.struct(first).first().alias("first")
    yield pl.col("order").alias("members")


def _add_details(looks: pl.DataFrame, members: pl.Series, cases: list[Case]) -> None:
    """Distinct counts and samples, once for each case that the batch adds to."""
    numbers = {case: number for number, case in enumerate(dict.fromkeys(cases))}
    first = looks["order"][0]
    owners = np.empty(len(looks), np.int64)
    owners[members.explode() - first] = np.repeat(
        [numbers[case] for case in cases], members.list.len()
    )
    strength = (pl.col("vote").is_not_null(), "score", "total_packets", "order")
    details = (
        looks.group_by(case=pl.lit(pl.Series(owners)))
        .agg(
            *(pl.col(name).hash().unique().bottom_k(most) for name, most in DISTINCT.items()),
            pl.col("order").top_k_by(strength, 2 * SAMPLES),
        )
        .sort("case")
    )

    wanted = {*details["order"].explode(), *(case.lead.order for case in numbers)}
    chosen = looks[[order - first for order in wanted if order >= first]]
    identity = pl.struct("start", "src_ip", "src_port", "dst_ip", "dst_port", "protocol").hash()
    identity = (identity // 2).cast(pl.Int64)  # the same for all the looks at one flow
    name = pl.when(pl.col("start").is_null()).then("order").otherwise(identity)
    flows = {flow["order"]: flow for flow in chosen.with_columns(flow=name).iter_rows(named=True)}
    for case, number in numbers.items():
        hashes = {name: details[name][number].to_numpy() for name in DISTINCT}
        samples = (flows[order] for order in details["order"][number])
        case.add_details(hashes, [flow for flow in samples if flow["vote"]])
        case.lead_flow = flows.get(case.lead.order, case.lead_flow)


def _is_same_attack(raised: Case, other: Case) -> bool:
    """Whether a case is only a raised one under another name: the same hosts, at the same time.

    An attack may also change its look as it goes on, so the same service makes up for the time.
    """
    ours, theirs = raised.lead, other.lead
    # The classes of a user's own model are never folded together: we do not know what they mean.
    if raised.key.rules != other.key.rules or not {raised.kind, other.kind} & KINDS.keys():
        return False
    is_conversation = other.kind in _CONVERSATIONS and other.packets > _PROBE_PACKETS * other.flows
    if raised.kind in _SCANS and is_conversation:  # what the scan was for
        return False
    same_attacker, same_target = ours.attacker == theirs.attacker, ours.target == theirs.target
    if not raised.overlaps(other):
        same_service = same_target and ours.target_port == theirs.target_port
        return (
            same_attacker and same_service and ours.target is not None and raised.kind not in _SCANS
        )
    if (ours.attacker, ours.target) == (theirs.target, theirs.attacker):  # the victim's replies
        return not is_conversation
    if raised.key.is_on_target:
        return same_target and (same_attacker or other.key.is_on_target)
    return same_attacker and (same_target or {raised.kind, other.kind} <= {*_SCANS, "unknown"})
