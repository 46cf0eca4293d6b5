"""Seeded damage to files, of the kinds that disks, transfers, editors and scripts do."""

import copy
import os
import random
import re

import numpy as np

from qwarden.errors import QwardenError

EFFORT = int(os.environ.get("QWARDEN_FUZZ", 1))  # raise it for a longer hunt

_ODD_WORDS = [
    *("", " ", "-", "*", "#", '"', "'", "\0", "\r", "\t", "\n", ",", ";", "=", "[", "{}", "[[]]"),
    *("-1", "0", "65536", "1e999", "nan", "9" * 30, "9" * 5000, "x" * 5000, "[" * 2000, "null"),
    *("é", "²", "२३", "२३/०२/२०२४", "\ufeff", "\u202e", "\x1b[2J", "~nobody", "..", "true"),
    *("::", "::/0", "fe80::1%eth0", "::ffff:1.2.3.4", "1.2.3.4/33", "1-", "80-22", "0x"),
    *("0000-00-00", "9999-12-31", "2262-04-11", "1677-09-21", "31/02/2024", "24:00", "1e18"),
]
_ODD_VALUES = [None, True, -1, 0, 10**30, 1e300, "", "x", "\ud800", [], [[]], ["x"], {}, {"x": 1}]
_ODD_ARRAYS = [
    lambda x: x.ravel()[:0],
    lambda x: x.ravel()[:1].reshape(()),
    lambda x: x[None],
    lambda x: np.atleast_1d(x)[..., 1:],
    lambda x: np.atleast_1d(x)[1:],
    lambda x: x.astype(bool),
    lambda x: x.astype(np.float64),
    lambda x: -x.astype(np.int64),
    lambda x: np.zeros_like(x),
    lambda x: np.full(x.shape, 1e300),
]


def seeded(rounds):
    return map(random.Random, range(rounds * EFFORT))


def garbled(rng, data):
    """Cut short, or with a byte changed, or a stretch zeroed, lost or written twice."""
    at = rng.randrange(len(data))
    end = min(at + rng.choice([1, 4, 512]), len(data))
    flipped = bytes([data[at] ^ 1 << rng.randrange(8)])
    tails = b"", flipped + data[at + 1 :], bytes(end - at) + data[end:], data[end:]
    return data[:at] + rng.choice([*tails, data[at:end] + data[at:]])


def mistyped(rng, text):
    """The bytes of a text with a few odd words in place of its own; sometimes garbled too."""
    words = re.split(r"""([,\t\n"=]|(?<="):)""", text)
    places = [place for place, word in enumerate(words) if re.search(r"\w", word)]
    for place in rng.choices(places, k=rng.choice([1, 1, 2])):
        words[place] = rng.choice(_ODD_WORDS)
    data = "".join(words).encode(rng.choice(["utf-8"] * 12 + ["utf-8-sig", "utf-16"]))
    return garbled(rng, data) if rng.random() < 0.2 else data


def edited(rng, description, arrays):
    """An archive's contents, with one value or array changed or missing."""
    description, arrays = copy.deepcopy(description), dict(arrays)
    if rng.random() < 0.4:
        holder, key = arrays, rng.choice(sorted(arrays))
        holder[key] = rng.choice(_ODD_ARRAYS)(holder[key])
    else:
        inner = description
        while inner is description or (
            inner and type(inner) in (dict, list) and rng.random() < 0.7
        ):
            holder = inner
            key = rng.choice(list(holder) if type(holder) is dict else range(len(holder)))
            inner = holder[key]
        holder[key] = rng.choice(_ODD_VALUES)
    if rng.random() < 0.15:
        del holder[key]
    return description, arrays


def is_refused(path, use):
    """Whether `use` fails, which it may only do in one short line that names the file."""
    try:
        use()
    except QwardenError as error:
        message = str(error)
    else:
        return False
    assert (path.name in message, "\n" in message, len(message) < 1000) == (True, False, True), (
        message[:300]
    )
    return True
