"""DNS names, as ordinary programs and as tunnels make them. All end in a reserved domain."""

import string

from qwarden.traffic.dice import Dice

HEX = b"0123456789abcdef"
BASE32 = b"abcdefghijklmnopqrstuvwxyz234567"
BASE64 = (string.ascii_letters + string.digits + "-_").encode()
RAW = BASE64 + bytes(range(0xBC, 0xFE))

_WORDS = (
    b"www api cdn mail static img login shop news cloud edge video update play auth push sync "
    b"metrics assets media store search docs content service global prod eu-west-1 us-east-2"
).split()
_SYLLABLES = b"ka lo mi net ser tor ban gle zon fy ra ex pli quo ve du ch st in or".split()
_LABEL_LETTERS = 60


def domain(dice: Dice) -> bytes:
    return b"".join(dice.pick(_SYLLABLES) for _ in range(dice.integers(1, 6))) + b".test"


def ordinary_name(dice: Dice) -> bytes:
    luck = dice.random()
    if luck < 0.02:
        return (
            b".".join(bytes([digit]) for digit in dice.letters(HEX + b"0" * 20, 32)) + b".ip6.arpa"
        )
    if luck < 0.08:
        return b"%d.%d.%d.%d.in-addr.arpa" % tuple(dice.integers(256, size=4).tolist())
    labels = [dice.pick(_WORDS) for _ in range(dice.pick([0, 1, 1, 1, 2, 2, 3, 5]))]
    if luck < 0.2:  # a content network's or a cloud's own name for a host
        labels.insert(0, dice.letters(dice.pick([HEX, BASE32]), dice.count(6, 56)))
    return b".".join([*labels, domain(dice)])


def encoded_name(dice: Dice, alphabet: bytes, length: int, under: bytes) -> bytes:
    letters = dice.letters(alphabet, max(min(length, 240 - len(under)), 1))
    labels = (letters[at : at + _LABEL_LETTERS] for at in range(0, len(letters), _LABEL_LETTERS))
    return b".".join([*labels, under])
