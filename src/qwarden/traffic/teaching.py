"""Training rows from a scene: its flows as a scan or a log shows them, labelled by evidence."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from qwarden.capture.packets import ENDPOINT_COLUMNS, UDP, Batch
from qwarden.features import portable
from qwarden.flows import schema
from qwarden.flows.columns import to_frame
from qwarden.flows.context import with_context
from qwarden.flows.hosts import new_hosts
from qwarden.flows.settings import FlowSettings
from qwarden.flows.stretches import Context, stretches
from qwarden.flows.tracker import new_tracker
from qwarden.traffic.dice import Dice
from qwarden.traffic.traffic import KINDS, UNLABELLED, Traffic, conversation_keys

COLUMNS = tuple(
    dict.fromkeys(["start", "end", *ENDPOINT_COLUMNS, *portable.REQUIRED, *portable.OPTIONAL])
)

_NO_EVIDENCE = 0.7  # under this, a flow of an attack is taught as benign
_BARE_QUERY_BYTES = 46
_SMALL_TABLES = 1 << 16
_ROWS_OF_A_SORT = 24  # in one view of a scene, so that a flood weighs no more than a tunnel
_DNS_COLUMNS = ("dns_queries", "dns_name_length_mean", "dns_name_entropy_mean")
_PAYLOAD_COLUMNS = ("fwd_payload_bytes", "bwd_payload_bytes")


def _looks_at(scene: Traffic, classes: Sequence[str]) -> pl.DataFrame:
    """Every flow at every checkpoint, as a scan would see it, with its `label` or null."""
    tracker = new_tracker(FlowSettings(max_flows=_SMALL_TABLES), shows_open_flows=True)
    context = Context(_SMALL_TABLES, new_hosts(4 * _SMALL_TABLES))
    batches = map(context.add_to, stretches(tracker, [Batch(scene.data, scene.packets)]))
    looks = pl.concat(to_frame(rows, [*COLUMNS, "is_fresh", "is_final"]) for rows in batches)
    keys, first = np.unique(conversation_keys(scene.packets), return_index=True)
    codes = scene.labels[first][np.searchsorted(keys, conversation_keys(looks))]
    names = pl.Series("label", [*classes, None], pl.String)
    return looks.with_columns(names[np.where(codes == UNLABELLED, len(classes), codes)])


def training_rows(
    dice: Dice, scene: Traffic, classes: Sequence[str] = KINDS, most: int = _ROWS_OF_A_SORT
) -> Iterator[pl.DataFrame]:
    """A sample of the scene's flows as packets show them, and perhaps as some log would."""
    if not len(scene.packets):
        return
    looks = _looks_at(scene, classes)
    yield _sample(dice, looks.filter("is_fresh"), most)
    if dice.chance(0.5):
        as_log = dice.pick([_as_zeek, _as_zeek, _as_totals, _as_one_way])
        logged = as_log(dice, looks.filter("is_final"))
        in_order = logged.drop(*schema.CONTEXT).sort("start", maintain_order=True)
        yield _sample(dice, pl.concat(with_context([in_order])), most)


def _sample(dice: Dice, flows: pl.DataFrame, most: int) -> pl.DataFrame:
    """Of each sort of flow, `most` benign rows or twice as many hostile ones."""
    size = (pl.col("fwd_packets") + pl.col("bwd_packets")).log(6).cast(pl.Int8)
    sort = ("label", "protocol", pl.col("bwd_packets") == 0, size)
    usable = flows.with_columns(label=_taught_label()).drop_nulls("label")
    shuffled = usable[dice.permutation(len(usable))]
    quota = pl.when(pl.col("label") == "benign").then(most).otherwise(2 * most)
    kept = shuffled.filter(pl.int_range(pl.len()).over(*sort) < quota)
    # The one long flow in a scene has as much to teach as its many short ones.
    weight = (_ROWS_OF_A_SORT / pl.len().over(*sort)).clip(1) ** 0.7
    return kept.select(*COLUMNS, "label", weight=weight.cast(pl.Float32))


def _without(flows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return flows.with_columns(pl.lit(None, flows.schema[name]).alias(name) for name in columns)


def _turned(flows: pl.DataFrame) -> pl.DataFrame:
    pairs = [(f"src_{part}", f"dst_{part}") for part in ("high", "low", "port")]
    pairs += [(f"fwd_{part}", f"bwd_{part}") for part in ("packets", "bytes", "payload_bytes")]
    return flows.rename(dict(pairs) | {b: a for a, b in pairs}).select(flows.columns)


def _as_zeek(dice: Dice, flows: pl.DataFrame) -> pl.DataFrame:
    """Zeek takes a lone answer from a well-known port for the reply to a request that it missed."""
    is_answer = (pl.col("protocol") == UDP) & pl.col("src_port").is_in([53, 123, 161, 137, 500])
    is_answer &= (pl.col("dst_port") > 1024) & (pl.col("bwd_packets") == 0)
    flows = pl.concat([flows.remove(is_answer), _turned(flows.filter(is_answer))])
    return _without(flows, *portable.PACKET_ONLY, *dice.pick([(), _DNS_COLUMNS]))


def _as_totals(dice: Dice, flows: pl.DataFrame) -> pl.DataFrame:
    """Suricata, Argus and two-way NetFlow."""
    also = dice.pick([(), _DNS_COLUMNS, (*_DNS_COLUMNS, "state")])
    return _without(flows, *portable.PACKET_ONLY, *_PAYLOAD_COLUMNS, *also)


def _as_one_way(dice: Dice, flows: pl.DataFrame) -> pl.DataFrame:
    """NetFlow has a row for each direction. A victim's replies are no attack."""
    is_reply = (pl.col("bwd_packets") > 0) & pl.col("label").is_not_null()
    label = pl.when(is_reply).then(pl.lit("benign")).otherwise("label")
    both = pl.concat([flows, _turned(flows).with_columns(label=label)]).filter(
        pl.col("fwd_packets") > 0
    )
    both = both.with_columns(pl.col("bwd_packets", "bwd_bytes") * 0)
    return _without(both, *portable.OPTIONAL)


def _evidence() -> pl.Expr:
    """How far an attack has shown itself by this flow: at 1, a person would call it one."""
    col, sent = pl.col, pl.col("fwd_packets")
    either, both = pl.max_horizontal, pl.min_horizontal
    calls, beats = col("channel_flows"), col("channel_beats")
    is_login = col("dst_port").is_in(portable.LOGIN_PORTS)
    name_length = col("dns_name_length_mean").fill_null(col("fwd_bytes") / sent - _BARE_QUERY_BYTES)
    answer_bytes = col("bwd_bytes") / col("bwd_packets").clip(1)
    hosts_needed = (
        pl.when(col("sweep_adjacent_pct") > 65).then(10).when(is_login).then(15).otherwise(40)
    )
    signs = {
        "syn_flood": either(col("dst_flows") / 60, sent / 100),
        "udp_flood": either(col("dst_flows") / 100, sent / 500),
        "icmp_flood": either(col("dst_flows") / 100, sent / 300),
        "http_flood": either(
            both(col("channel_burst") / 30, calls / 80), both(calls / 17, sent / 25)
        ),
        "reflection": either(col("dst_fan_in") / 10, col("src_fan_out") / 100),
        "port_scan": either(col("pair_ports") / 10, col("dst_ports") / 40),
        "host_sweep": col("sweep_hosts") / hosts_needed,
        # On another port, guessing cannot be told from a busy client, so it is not taught at all.
        "brute_force": both(calls / 3.8, pl.when(is_login).then(1).otherwise(_NO_EVIDENCE)),
        "slow_http": calls / pl.when(col("duration_s") > 2).then(4.5).otherwise(40),
        # Harmless programs poll too, but seldom for so long.
        "c2_beacon": either(beats / 90, both(beats / 25, beats * col("channel_gap_s") / 1200)),
        "dns_tunnel": either(
            name_length / 95,
            both(sent / 15, name_length / 42),
            both(sent / 300, answer_bytes / 280),
        ),
    }
    return pl.coalesce(
        *(pl.when(col("label") == kind).then(sign) for kind, sign in signs.items()), 1
    )


def _taught_label() -> pl.Expr:
    """The first probe of a scan is an ordinary SYN. To call it hostile would teach false alarms, so
    it counts as benign; flows on the way from there to plain evidence are left out."""
    evidence = _evidence()
    return pl.when(evidence >= 1).then("label").when(evidence < _NO_EVIDENCE).then(pl.lit("benign"))
