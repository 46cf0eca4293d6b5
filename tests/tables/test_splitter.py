import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qwarden.tables.containers.splitter import IRREGULAR, SKIP, TEXT, split_rows


def split(lines):
    data = np.frombuffer(lines, np.uint8)
    numbers, text = np.empty((1, lines.count(b"\n")), np.float32), np.empty_like(data)
    length = split_rows(data, ord(","), np.array([SKIP, 0, TEXT]), numbers, text)
    return None if length == IRREGULAR else (numbers[0].tolist(), text[:length].tobytes())


def test_separates_numbers_from_text():
    lines = b'x,1.5,a\r\n"y,z","-2e2","b,c"\n,Infinity,\nx,0.000000000000000000000,d\n'
    assert split(lines) == ([1.5, -200, np.inf, 0], b'a\n"b,c"\n\nd\n')


@pytest.mark.parametrize(
    "line",
    [
        "x,1",
        "x,1,a,b",
        "x,1x,a",
        "x,-,a",
        "x,1e,a",
        "x,1e999,a",
        'x,1,"a',
        ",,",
        '"","",""',
        "",
        "x,info,a",
    ],
)
def test_gives_up_on_anything_else(line):
    assert split(b"x,1,a\n" + line.encode() + b"\n") is None


@given(st.text("0123456789.-/:, ", min_size=1, max_size=10), st.sampled_from(["", "padding"]))
def test_reads_a_number_as_python_does_or_gives_up(cell, after):
    found = split(f"x,{cell},{after}\n".encode())
    try:
        expected = None if " " in cell else [np.float32(float(cell))]
    except ValueError:
        expected = None
    assert (found and found[0]) == expected
