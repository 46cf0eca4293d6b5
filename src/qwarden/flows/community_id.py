"""Community ID, version 1: the flow identifier that Zeek, Suricata and Wireshark share."""

import base64

import numpy as np
import polars as pl

from qwarden.capture.decode import icmp_partner
from qwarden.capture.packets import ICMP, ICMPV6, IPV4_HIGH, SCTP, TCP, UDP
from qwarden.flows.addresses import split_lines
from qwarden.flows.endpoints import endpoints_of
from qwarden.jit import Record, inlined, kernel, signed

# hashlib costs ten times as much a flow: here, SIMD lanes hash many flows at once.
_LANES = 64
_SHA1_START = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0)
_SHA1_ROUNDS = 80

Word = np.uint32


def community_ids(flows: pl.DataFrame, seed: int = 0) -> pl.Series:
    """The identifier of each row, from its addresses, ports and protocol."""
    endpoints = endpoints_of(flows)
    # With a sixth word of zeros, each digest encodes apart from its neighbours.
    digests = np.zeros((len(flows), 6), np.uint32)
    message = np.empty((_SHA1_ROUNDS, _LANES), np.uint32)
    _hash_flows(endpoints, seed, message, np.empty((_SHA1_ROUNDS + 5, _LANES), np.uint32), digests)
    encoded = np.frombuffer(base64.b64encode(digests.byteswap().data), "S32")
    lines = np.empty(len(flows), [("version", "S2"), ("digest", "S27"), ("end", "S2")])
    lines["version"], lines["digest"], lines["end"] = b"1:", encoded, b"=\n"
    return split_lines(lines.view(np.uint8)).alias("community_id")


@kernel
def _hash_flows(
    flows: np.ndarray, seed: int, message: np.ndarray, states: np.ndarray, digests: np.ndarray
) -> None:
    for first in range(0, len(flows), _LANES):
        lanes = min(_LANES, len(flows) - first)
        for word in range(16):
            for lane in range(_LANES):
                message[word, lane] = 0
        for lane in range(lanes):
            _write_message(flows[first + lane], seed, message, lane)
        _sha1(message, states)
        for lane in range(lanes):
            for word in range(5):
                value = states[_SHA1_ROUNDS + 4 - word, lane]
                value = _rotate(value, 30) if word >= 2 else value
                digests[first + lane, word] = value + _SHA1_START[word]


@inlined
def _write_message(flow: Record, seed: int, message: np.ndarray, lane: int) -> None:
    """The seed, the ordered endpoints and SHA-1's padding, which always fit one block."""
    is_icmp = flow.protocol in (ICMP, ICMPV6)
    partner = icmp_partner(flow.protocol, signed(flow.src_port)) if is_icmp else -1
    first = (flow.src_high, flow.src_low, signed(flow.src_port))
    second = (flow.dst_high, flow.dst_low, partner if partner >= 0 else signed(flow.dst_port))
    if second < first and not (is_icmp and partner < 0):
        first, second = second, first

    at = _append(message, lane, 0, seed, 1)
    for high, low, _ in (first, second):
        if high == IPV4_HIGH:
            at = _append(message, lane, at, low, 2)
        else:
            at = _append(message, lane, _append(message, lane, at, high, 4), low, 4)
    at = _append(message, lane, at, flow.protocol << 8, 1)
    if is_icmp or flow.protocol in (TCP, UDP, SCTP):
        at = _append(message, lane, at, first[2] << 16 | second[2], 2)
    _append(message, lane, at, 0x8000, 1)
    message[15, lane] = 16 * at


@inlined
def _append(message: np.ndarray, lane: int, at: int, value: int, size: int) -> int:
    """Write a big-endian value. `at` and `size` count in units of 16 bits."""
    for unit in range(size):
        half = signed(value) >> 16 * (size - 1 - unit) & 0xFFFF
        message[(at + unit) >> 1, lane] |= half if (at + unit) & 1 else half << 16
    return at + size


@inlined
def _rotate(word: Word, bits: int) -> np.uint32:
    return np.uint32(np.uint32(word << bits) | np.uint32(word >> (32 - bits)))


@inlined
def _sha1(message: np.ndarray, states: np.ndarray) -> None:
    """FIPS 180's rounds. Row t + 4 of `states` is its variable a; b to e are the rows before."""
    for word in range(5):
        start = np.uint32(_SHA1_START[word])
        for lane in range(_LANES):
            states[4 - word, lane] = _rotate(start, 2) if word >= 2 else start
    for t in range(16, _SHA1_ROUNDS):
        w3, w8, w14, w16, out = (
            message[t - 3],
            message[t - 8],
            message[t - 14],
            message[t - 16],
            message[t],
        )
        for lane in range(len(out)):
            out[lane] = _rotate(np.uint32(w3[lane] ^ w8[lane] ^ w14[lane] ^ w16[lane]), 1)
    for t in range(_SHA1_ROUNDS):
        a, b, c, d, e = states[t + 4], states[t + 3], states[t + 2], states[t + 1], states[t]
        words, out = message[t], states[t + 5]
        for lane in range(len(out)):
            mixed = _round_function(t, b[lane], _rotate(c[lane], 30), _rotate(d[lane], 30))
            out[lane] = _rotate(a[lane], 5) + mixed + _rotate(e[lane], 30) + words[lane]


@inlined
def _round_function(t: int, b: Word, c: Word, d: Word) -> np.uint32:
    if t < 20:
        return np.uint32((d ^ (b & (c ^ d))) + 0x5A827999)
    if 40 <= t < 60:
        return np.uint32(((b & c) | (d & (b | c))) + 0x8F1BBCDC)
    return np.uint32((b ^ c ^ d) + (0x6ED9EBA1 if t < 40 else 0xCA62C1D6))
