"""The packets that drove a verdict (Yang 2021, section 4.5)."""

from typing import NamedTuple

import numpy as np

from qwarden.detectors.model import Model
from qwarden.images.sessions import as_records
from qwarden.images.showing import packet_words, picture

_COALITIONS = 128
_MOST_NAMED = 3
_LEAST_PART = 0.25  # of the strongest packet's effect


class Culprit(NamedTuple):
    packet: int  # its place in the session, from 0
    effect: float  # what it adds to the score
    words: str


def explain_session(model: Model, headers: bytes) -> tuple[list[str], str]:
    """The culprits in words, and the session's picture with them marked."""
    found, masked = culprits(model, headers), model.training.settings["masked"]
    marked = [one.packet for one in found]
    return [one.words for one in found], picture(headers, marked, masked=masked)


def culprits(model: Model, headers: bytes) -> list[Culprit]:
    """The packets that most raise a session's score, the strongest first.

    A packet's effect is its Banzhaf value: the mean score of random halves of the session that
    have it, less that of the halves that do not. Repeated packets thus share the blame, where
    removing them one at a time would acquit them all.
    """
    records = as_records(headers)
    halves = np.random.default_rng(0).random((_COALITIONS, len(records))) < 0.5
    halves = np.vstack([halves, ~halves])
    scores, has_packets = np.zeros(len(halves)), halves.any(axis=1)
    sessions = np.array([records[half].tobytes() for half in halves[has_packets]], object)
    scores[has_packets] = model.judge_matrix(sessions).score
    effects = scores @ np.where(halves, 1, -1) / _COALITIONS

    strongest = np.argsort(-effects, kind="stable")[:_MOST_NAMED].tolist()
    return [
        Culprit(
            packet,
            float(effects[packet]),
            f"packet {packet + 1} of {len(records)}: {packet_words(records[packet])}",
        )
        for packet in strongest
        if packet == strongest[0] or effects[packet] > _LEAST_PART * abs(effects.max())
    ]
