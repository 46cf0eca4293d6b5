"""A quicker way through large files of plain decimals, where parsing numbers is most of the work.

One pass checks each row's width, converts the numbers, and copies the few text cells into a much
smaller CSV for Polars. It gives up on a block at the first thing that is not plain.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from qwarden.jit import inlined, kernel

SKIP, TEXT = -1, -2  # a column's role, when it is not a place among the numbers
IRREGULAR = -1

_NEWLINE, _RETURN, _QUOTE, _POINT, _MINUS, _PLUS, _ZERO = b'\n\r".-+0'
_LOWER_CASE, _EXPONENT = 0x20, ord("e")
_MOST_DIGITS = 19  # that 64 bits hold
_POWERS = 10.0 ** np.arange(64)
_EACH_BYTE, _TOP_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
_INFINITIES, _NAN = (int.from_bytes(b"inf"), int.from_bytes(b"infinity")), int.from_bytes(b"nan")


@kernel
def split_rows(
    data: np.ndarray, separator: int, roles: np.ndarray, numbers: np.ndarray, text: np.ndarray
) -> int:
    """Fill `numbers` [columns, rows] and `text`. Gives the length of the text, or IRREGULAR.

    `data` must hold exactly `rows` newlines and end with one, which is what stops every loop
    here; `text` must be as long as `data`.
    """
    at, written, last = np.uint64(0), np.uint64(0), len(roles) - 1
    one = np.uint64(1)  # unsigned places spare each read a test for a negative index
    for row in range(numbers.shape[1]):
        is_empty = True
        for column in range(len(roles)):
            role, start = roles[column], at
            if role >= 0 and column < last and at + np.uint64(8) <= np.uint64(len(data)):
                length, numbers[role, row] = _short_number(_eight_bytes(data, at), separator)
                if length:
                    at, is_empty = at + length + one, False
                    continue
            is_quoted = data[at] == _QUOTE
            at += np.uint64(is_quoted)
            if role >= 0:
                at, numbers[role, row] = _number(data, at)
            else:
                at = _end_of_text(data, at, _QUOTE if is_quoted else separator)
            is_empty &= at == start + np.uint64(is_quoted)
            if is_quoted:
                if data[at] != _QUOTE:
                    return IRREGULAR
                at += one
            if role == TEXT:
                for place in range(start, at):
                    text[written] = data[place]
                    written += one
                text[written] = separator
                written += one
            at += np.uint64(column == last and data[at] == _RETURN)
            if data[at] != (_NEWLINE if column == last else separator):
                return IRREGULAR
            at += one
        if is_empty or not written:
            return IRREGULAR
        text[written - one] = _NEWLINE
    return int(np.int64(written))


@inlined
def _end_of_text(data: np.ndarray, at: np.uint64, stop: int) -> np.uint64:
    while data[at] != stop and data[at] != _NEWLINE and data[at] != _RETURN:
        at += np.uint64(1)
    return at


@inlined
def _eight_bytes(data: np.ndarray, at: np.uint64) -> np.uint64:
    word = np.uint64(0)
    for place in range(8):  # compiled to one read
        word |= np.uint64(data[at + np.uint64(place)]) << np.uint64(8 * place)
    return word


@inlined
def _short_number(word: np.uint64, separator: int) -> tuple[np.uint64, float]:
    """The length and value of a cell of up to seven digits and points; length 0 for any other.

    Most cells are such. All of their bytes are handled at once, with no branch to mispredict.
    """
    one, byte = np.uint64(1), np.uint64(8)
    length = _first(word, separator)
    if not 0 < length < 8:
        return np.uint64(0), np.nan
    point = min(_first(word, _POINT), length)
    count = length - np.uint64(point < length)
    before = (one << byte * point) - one
    digits = (word & before | word >> byte & ~before) ^ _EACH_BYTE * np.uint64(_ZERO)
    digits <<= np.uint64(64) - byte * count
    if count == 0 or (digits + _EACH_BYTE * np.uint64(0x80 - 10) | digits) & _TOP_BITS:
        return np.uint64(0), np.nan
    twos = digits * np.uint64(10 << 8 | 1) >> byte & np.uint64(0x00FF00FF00FF00FF)
    fours = twos * np.uint64(100 << 16 | 1) >> np.uint64(16) & np.uint64(0x0000FFFF0000FFFF)
    whole = np.int64(fours * np.uint64(10_000 << 32 | 1) >> np.uint64(32))
    return length, whole / _POWERS[count - point]


@inlined
def _first(word: np.uint64, letter: int) -> np.uint64:
    """The place of the first of these bytes that is the letter, or 8."""
    zeroed = word ^ _EACH_BYTE * np.uint64(letter)
    found = (zeroed - _EACH_BYTE) & ~zeroed & _TOP_BITS
    return np.uint64(trailing_zeros(found)) >> np.uint64(3)  # type: ignore[call-arg]


@inlined
def _number(data: np.ndarray, start: np.uint64) -> tuple[np.uint64, float]:
    """Where the number ends, and its value. What is no number ends where it starts, as NaN."""
    one = np.uint64(1)
    sign = -1.0 if data[start] == _MINUS else 1.0
    first = start + np.uint64(sign < 0)
    at, mantissa = _digits(data, first, np.uint64(0))
    digits, power = np.int64(at - first), np.int64(0)
    if data[at] == _POINT:
        point = at + one
        at, mantissa = _digits(data, point, mantissa)
        power = -np.int64(at - point)
        digits -= power
    if digits == 0:
        at, value = _word(data, first)
        return (at if at > first else start), sign * value
    if data[at] | _LOWER_CASE == _EXPONENT:
        is_negative = data[at + one] == _MINUS
        after_sign = at + one + np.uint64(is_negative or data[at + one] == _PLUS)
        at, exponent = _digits(data, after_sign, np.uint64(0))
        if not 0 < at - after_sign < 4:
            return start, np.nan
        power += -np.int64(exponent) if is_negative else np.int64(exponent)
    if abs(power) >= len(_POWERS) or (digits > _MOST_DIGITS and not _fits(data, first, digits)):
        return start, np.nan
    return at, sign * (mantissa * _POWERS[power] if power >= 0 else mantissa / _POWERS[-power])


@inlined
def _digits(data: np.ndarray, at: np.uint64, value: np.uint64) -> tuple[np.uint64, np.uint64]:
    while _ZERO <= data[at] <= _ZERO + 9:
        value = value * np.uint64(10) + np.uint64(data[at] - _ZERO)
        at += np.uint64(1)
    return at, value


@inlined
def _fits(data: np.ndarray, at: np.uint64, digits: np.int64) -> bool:
    """Leading zeros, as in 0.00012345678901234567, take no room in the mantissa."""
    while data[at] == _ZERO or data[at] == _POINT:
        digits -= data[at] == _ZERO
        at += np.uint64(1)
    return bool(digits <= _MOST_DIGITS)


@inlined
def _word(data: np.ndarray, start: np.uint64) -> tuple[np.uint64, float]:
    at, letters = start, 0
    while at - start < 8 and ord("a") <= data[at] | _LOWER_CASE <= ord("z"):
        letters = letters << 8 | data[at] | _LOWER_CASE
        at += np.uint64(1)
    if letters in _INFINITIES:
        return at, np.inf
    return (at if letters == _NAN else start), np.nan
