"""Many conversations at once, turned into packets: TCP sessions, probes, datagrams and DNS."""

import struct
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from qwarden.capture.packets import (
    ACK,
    CWR,
    ECE,
    FIN,
    IPV4_HIGH,
    PACKET,
    PSH,
    RST,
    SECOND_NS,
    SYN,
    TCP,
    UDP,
)
from qwarden.traffic.dice import Dice
from qwarden.traffic.traffic import Traffic, merged, unlabelled

Amounts = Any  # one number for all, or an array with one each
Ending = Literal["close", "client reset", "server reset", "none"]

_USUAL_ENDINGS: tuple[Ending, ...] = ("close", "close", "close", "close", "client reset", "none")
ECHO = (0, 8)  # an echo request's place in the flow table: its destination and source "ports"
_SEGMENT_BYTES = 1448
_NO_DATA = np.zeros(0, np.uint8)


def _repeated(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each place as often as its count says, and which repeat each is.

    >>> [part.tolist() for part in _repeated(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


class Calls:
    """Who calls whom, and when. Each method plays all the calls out in one way."""

    def __init__(
        self,
        dice: Dice,
        start_s: np.ndarray,
        src: Amounts,
        dst: Amounts,
        dst_port: Amounts,
        src_port: Amounts = None,
    ) -> None:
        self.dice, self.start_s, self.all = dice, start_s, np.arange(len(start_s))
        src_port = dice.high_ports(len(start_s)) if src_port is None else src_port
        self.hosts = np.array([self._each(src), self._each(dst)])
        self.ports = np.array([self._each(src_port), self._each(dst_port)])
        self.rtt_s = dice.around(dice.scale(0.0003, 0.15), 0.3, len(start_s))
        self._sequences = dice.integers(1 << 32, size=len(start_s))
        self._tcp_header_bytes = dice.pick([20, 32])
        self._syn_header_bytes = dice.pick([20, 24, 32, 40, 40, 44])

    def sessions(
        self,
        rounds: Amounts = 1,
        request_bytes: Amounts = 400,
        response_bytes: Amounts = 3000,
        *,
        think_s: Amounts = 0.02,
        spread: float = 0.7,
        opening: tuple[Amounts, Amounts] | None = None,
        ending: Ending | None = None,
        linger_s: Amounts = 0.0,
    ) -> Traffic:
        """TCP connections of requests and responses. `opening` sizes the first round apart."""
        dice, rtt_s, rounds = self.dice, self.rtt_s, self._each(rounds).astype(int)
        call, turn = _repeated(rounds)
        sizes = [self._each(size)[call] for size in (request_bytes, response_bytes)]
        for side, size in enumerate(opening or ()):
            sizes[side] = np.where(turn == 0, self._each(size)[call], sizes[side])
        asked, answered = (dice.around(size, spread, len(call)).astype(int) for size in sizes)
        round_s = rtt_s + self._each(think_s)
        asked_s = rtt_s[call] * 1.01 + round_s[call] * (
            turn + dice.uniform(0, spread / 2, len(call))
        )
        answered_s = asked_s + rtt_s[call]
        ending = ending or _USUAL_ENDINGS[dice.integers(len(_USUAL_ENDINGS))]
        over_s = rtt_s * 2.5 + round_s * rounds + self._each(linger_s)
        return merged(
            [
                self._tcp(self.all, 0, 0, SYN),
                self._tcp(self.all, rtt_s, 1, SYN | ACK),
                self._tcp(self.all, rtt_s * 1.005, 0, ACK),
                *self._segments(call, asked_s, 0, asked),
                *self._segments(call, answered_s, 1, answered),
                *self._end(over_s, ending),
            ]
        )

    def probes(
        self,
        flags: int = SYN,
        *,
        refused: float = 0,
        accepted: float = 0,
        tries: int = 1,
        size: int = 0,
    ) -> Traffic:
        """Lone TCP packets. Shares of them are refused or accepted, and the rest sent again."""
        luck = self.dice.random(len(self.all))
        can_open = flags & ~(ECE | CWR) == SYN
        is_refused, is_accepted = luck < refused, luck > 1 - accepted * can_open
        call, turn = _repeated(np.where(is_refused | is_accepted, 1, tries))
        closed, opened = self.all[is_refused], self.all[is_accepted & ~is_refused]
        parts = [
            self._tcp(call, (2.0**turn - 1) * self.dice.scale(0.1, 3), 0, flags, size),
            self._tcp(closed, self.rtt_s[closed], 1, RST | ACK),
            self._tcp(opened, self.rtt_s[opened], 1, SYN | ACK),
        ]
        if self.dice.chance(0.5):
            parts.append(self._tcp(opened, self.rtt_s[opened] * 1.01, 0, RST))
        elif self.dice.chance(0.5):  # nobody completes the handshake, so the server tries again
            parts += [self._tcp(opened, wait_s, 1, SYN | ACK) for wait_s in (1, 3, 7)]
        return merged(parts)

    def stream(self, flags: int, count: Amounts, gap_s: Amounts, *, side: int = 0) -> Traffic:
        """The same bare TCP packet over and over, from the caller or from the other side."""
        call, turn = _repeated(self._each(count).astype(int))
        return merged([self._tcp(call, turn * self._each(gap_s)[call], side, flags)])

    def datagrams(
        self,
        count: Amounts = 1,
        request_bytes: Amounts = 60,
        response_bytes: Amounts = 100,
        *,
        gap_s: Amounts = 1.0,
        answered: float = 1.0,
        spread: float = 0.0,
        protocol: int = UDP,
    ) -> Traffic:
        """UDP or ICMP requests. A share of the calls get a response to each."""
        dice = self.dice
        call, turn = _repeated(self._each(count).astype(int))
        sent_s = (turn + dice.uniform(0, 0.3, len(call))) * self._each(gap_s)[call] * (turn > 0)
        asked, replied = (
            dice.around(self._each(size)[call], spread, len(call)).clip(0, 1472)
            for size in (request_bytes, response_bytes)
        )
        heard = (dice.random(len(self.all)) < answered)[call]
        replied_s = sent_s + self.rtt_s[call]
        return merged(
            [
                self._send(call, sent_s, 0, protocol, 8, asked),
                self._send(call[heard], replied_s[heard], 1, protocol, 8, replied[heard]),
            ]
        )

    def lookups(self, names: Sequence[bytes], response_bytes: Amounts = 80) -> Traffic:
        """One DNS query a call, and its answer. Calls that share a source port are one flow."""
        messages = [_query(name) for name in names]
        ends = np.cumsum([len(message) for message in messages])
        sizes = np.diff(ends, prepend=0) - 8
        queries = self._send(self.all, 0, 0, UDP, 8, sizes)
        queries = queries.changed(transport_at=ends - sizes - 8, end_at=ends)
        queries = queries._replace(data=np.frombuffer(b"".join(messages), np.uint8))
        answers = (sizes + self.dice.around(response_bytes, 0.5, len(sizes))).clip(0, 1472)
        return merged([queries, self._send(self.all, self.rtt_s, 1, UDP, 8, answers)])

    def _each(self, amounts: Amounts) -> np.ndarray:
        return np.broadcast_to(amounts, self.all.shape)

    def _segments(
        self, call: np.ndarray, at_s: np.ndarray, side: int, sizes: np.ndarray
    ) -> list[Traffic]:
        """Messages cut into segments, and the other side's acknowledgements."""
        message, place = _repeated(-(-sizes // _SEGMENT_BYTES))
        payload = np.minimum(sizes[message] - place * _SEGMENT_BYTES, _SEGMENT_BYTES)
        sent_s = at_s[message] + place * self.rtt_s[call[message]] / 20
        acked = self.dice.random(len(message)) < self.dice.uniform(0.2, 1)
        return [
            self._tcp(call[message], sent_s, side, PSH | ACK, payload),
            self._tcp(call[message][acked], sent_s[acked] + 0.0001, 1 - side, ACK),
        ]

    def _end(self, at_s: np.ndarray, ending: Ending) -> list[Traffic]:
        if ending == "close":
            first = self.dice.pick([0, 1])
            steps = [(first, FIN | ACK), (1 - first, FIN | ACK), (first, ACK)]
        else:
            steps = [] if ending == "none" else [(int(ending == "server reset"), RST | ACK)]
        return [
            self._tcp(self.all, at_s + step * self.rtt_s / 2, side, flags)
            for step, (side, flags) in enumerate(steps)
        ]

    def _tcp(
        self, call: np.ndarray, after_s: Amounts, side: int, flags: int, payload: Amounts = 0
    ) -> Traffic:
        header_bytes = self._syn_header_bytes if flags & SYN else self._tcp_header_bytes
        sent = self._send(call, after_s, side, TCP, 20 if flags & RST else header_bytes, payload)
        sent.packets["tcp_flags"], sent.packets["window"] = flags, 64240
        sent.packets["sequence"] = self._sequences[call]
        return sent

    def _send(
        self,
        call: np.ndarray,
        after_s: Amounts,
        side: int,
        protocol: int,
        header_bytes: int,
        payload: Amounts,
    ) -> Traffic:
        packets = np.zeros(len(call), PACKET)
        packets["time_ns"] = (self.start_s[call] + after_s) * SECOND_NS
        packets["src_high"] = packets["dst_high"] = IPV4_HIGH
        packets["src_low"], packets["dst_low"] = self.hosts[side, call], self.hosts[1 - side, call]
        packets["src_port"], packets["dst_port"] = (
            self.ports[side, call],
            self.ports[1 - side, call],
        )
        packets["protocol"], packets["ttl"] = protocol, 64
        packets["header_bytes"], packets["payload_bytes"] = header_bytes, payload
        packets["ip_bytes"] = packets["payload_bytes"] + 20 + header_bytes
        return unlabelled(_NO_DATA, packets)


def _query(name: bytes) -> bytes:
    """Room for a UDP header, then a DNS query for the name's address."""
    labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
    return struct.pack(">8xHHH6x", 1, 0x0100, 1) + labels + b"\0\0\1\0\1"
