"""Labelled captures to a broad training set: varied, mixed with simulated traffic, and sampled."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from qwarden.capture.reader import PacketReader
from qwarden.errors import QwardenError
from qwarden.files import StrPath
from qwarden.flows import schema
from qwarden.flows.columns import with_identity
from qwarden.flows.stream import CaptureFlows
from qwarden.pipeline.inputs import Inputs
from qwarden.pipeline.reading import Reading
from qwarden.progress import progress
from qwarden.tables.names import listed
from qwarden.tables.options import ReadOptions
from qwarden.tables.rules import LabelRules
from qwarden.tables.write import sink_for, write_batches
from qwarden.traffic import scenes, teaching
from qwarden.traffic.dice import Dice
from qwarden.traffic.traffic import (
    KINDS,
    UNLABELLED,
    Traffic,
    conversation_keys,
    merged,
    unlabelled,
)

log = logging.getLogger(__name__)

SIMULATED = "simulated"  # the start of the name of each simulated source

_SIMULATED_SOURCES = 20
_MOST_PACKETS = 5_000_000
_REAL_ROWS_OF_A_SORT = 150
_FLOWS_WORTH_VARYING = 25


class Recording(NamedTuple):
    """A real capture, in memory, with its labels."""

    name: str
    source: str
    traffic: Traffic
    classes: tuple[str, ...]  # what the numbers in `traffic.labels` stand for
    flows: pl.DataFrame  # those that have a label

    @property
    def is_attack(self) -> bool:
        return bool((self.traffic.labels > 0).any())


def augment(
    inputs: Inputs,
    output: StrPath | None = None,
    *,
    labels: StrPath,
    variations: int = 4,
    simulated: int = 3000,
    seed: int = 0,
) -> pl.DataFrame:
    """A flow table to train on: the captures, `variations` of each, and `simulated` scenes.

    Flows appear as a scan sees them, at each checkpoint, and also as logs would show them.
    """
    if min(variations, simulated, seed) < 0:
        raise QwardenError(
            "the numbers of variations and of scenes, and the seed, cannot be negative"
        )
    reading = Reading(inputs, ReadOptions())
    if output is not None:
        sink_for(output)
        reading.protect([output], labels)
    parts: list[pl.DataFrame] = []
    with progress("Making training rows", len(reading.streams) + simulated) as report:
        for number, recording in enumerate(recordings(reading, labels)):
            parts += _real_rows(Dice(seed, 0, number), recording, variations)
            report(number)
        if not any(map(len, parts)):
            raise QwardenError(f"{labels}: no rule labels a flow of the inputs")
        for number in range(simulated):
            dice, source = Dice(seed, 1, number), f"{SIMULATED}-{number % _SIMULATED_SOURCES}"
            rows = teaching.training_rows(dice, scenes.simulated_scene(dice))
            parts += [part.with_columns(source=pl.lit(source)) for part in rows]
            report(len(reading.streams) + number)
    table = with_identity(pl.concat(parts, rechunk=True), list(schema.IDENTITY))
    table = table.drop(pl.selectors.ends_with("_high", "_low"))
    if output is not None:
        write_batches(output, [table])
    return table


def recordings(reading: Reading, labels: StrPath) -> Iterator[Recording]:
    """The captures in which the rules label something."""
    rules, left_out = LabelRules(labels), []
    for capture in reading.streams:
        if not isinstance(capture, CaptureFlows) or capture.inputs[0].is_pipe:
            raise QwardenError(f"{capture.name}: only capture files can be varied")
        flows = _labelled_flows(capture, rules)
        if flows.is_empty():
            left_out.append(capture.name)
            continue
        traffic = merged([unlabelled(*batch) for batch in PacketReader(capture.inputs).batches()])
        classes = tuple(dict.fromkeys([*KINDS, *flows["label"].unique().sort()]))
        keys = conversation_keys(flows).tolist()
        code_of = dict(zip(keys, map(classes.index, flows["label"]), strict=True))
        packet_keys = pl.Series(conversation_keys(traffic.packets))
        codes = packet_keys.replace_strict(code_of, default=UNLABELLED)
        traffic = traffic._replace(labels=codes.to_numpy().astype(np.int16))
        yield Recording(capture.name, flows["source"][0] or capture.name, traffic, classes, flows)
    if left_out:
        log.warning(f"{rules.name} labels no flow of these, which are left out: {listed(left_out)}")


def _labelled_flows(capture: CaptureFlows, rules: LabelRules) -> pl.DataFrame:
    batches = []
    for batch in capture.batches([*schema.IDENTITY, *schema.CORE, "src_low", "dst_low"]):
        if capture.counts.packets > _MOST_PACKETS:
            raise QwardenError(f"{capture.name}: over {_MOST_PACKETS:,} packets; cut it into parts")
        batches.append(batch)
    if not batches:
        return pl.DataFrame()
    paths = [source.path for source in capture.inputs]
    return rules.label(pl.concat(batches), paths).drop_nulls("label")


def _real_rows(dice: Dice, recording: Recording, variations: int) -> Iterator[pl.DataFrame]:
    traffic = recording.traffic
    is_small = len(recording.flows) < _FLOWS_WORTH_VARYING and not recording.is_attack
    for turn in range(1 + (min(variations, 1) if is_small else variations)):
        scene = scenes.variation(dice, traffic) if turn else traffic
        for rows in teaching.training_rows(
            dice, scene, recording.classes, _REAL_ROWS_OF_A_SORT // (1 + turn)
        ):
            yield rows.with_columns(source=pl.lit(recording.source))
