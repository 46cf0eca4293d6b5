"""A file as people save it reads as the clean one does, or is refused with the cause."""

import gzip
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.tables import read, write

from qwarden.errors import DamagedInputError, QwardenError
from qwarden.files import zstd
from qwarden.pipeline.inputs import open_inputs
from qwarden.tables.containers import delimited, lines

HEADER = "timestamp,service,bytes,rate,label\n"
CLEAN = HEADER + (
    "2024-03-13 14:05:00,http,1200,0.5,normal\n"
    "2024-03-13 14:06:00,dns,64,1234.25,flood\n"
    "2024-03-14 09:00:00,http,,12.125,flood\n"
)
SAVED = {
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR alone": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "points for thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "commas for thousands": CLEAN.replace("1200", '"1,200"').replace("1234.25", '"1,234.25"'),
    "spaces for thousands": CLEAN.replace("1200", "1\u00a0200"),
    "upper case": CLEAN.replace(HEADER, HEADER.upper()).replace("flood", "FLOOD"),
    "padding": CLEAN.replace(",", " , "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN) + '"","","","",""\n',
    "empty rows": CLEAN.replace("normal\n", "normal\n\n,,,,\n") + "\n",
    "dashes for units": CLEAN.replace(HEADER, HEADER + ",,-,-,\n"),
    "totals": CLEAN + "Total,,1264,1246.875,\n",
    "totals above empty rows": CLEAN + '"TOTAL",,1264,1246.875,\n,,,,\n',
    "title": "Flows, exported today\n\n" + CLEAN,
    "padded title": "sep=,\nFlows,,,,\n" + CLEAN,
    "repeated header": CLEAN.replace("normal\n", "normal\n" + HEADER),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "no last newline": CLEAN.rstrip(),
    "scientific": CLEAN.replace("1200", "1.20E+03").replace(",,", ",N/A,"),
    "day first": re.sub(r"2024-03-(\d+)", r"\1/03/2024", CLEAN),
    "month first": re.sub(r"2024-03-(\d+)", r"3/\1/24", CLEAN).replace("14:05:00", "2:05 PM"),
    "month named": re.sub(r"2024-03-(\d+)", r"\1-Mar-2024", CLEAN),
    "time zone": CLEAN.replace(" 14:05:00", "T16:05:00+02:00"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_reads_as_the_clean_file(tmp_path, text):
    (tmp_path / "clean").write_text(CLEAN)
    (tmp_path / "saved").write_bytes(text.encode())
    clean = read(tmp_path / "clean")
    assert clean["rate"].to_list() == [0.5, 1234.25, 12.125]
    assert clean["start"].dt.hour().to_list() == [14, 14, 9]
    assert_frame_equal(read(tmp_path / "saved"), clean)


@pytest.mark.parametrize("pack", [gzip.compress, zstd.compress])
@pytest.mark.parametrize("container", ["csv", "ndjson", "parquet"])
def test_containers_agree(tmp_path, container, pack):
    frame, path = pl.read_csv(CLEAN.encode()), tmp_path / "rows"
    getattr(frame, f"write_{container}")(path)
    path.write_bytes(pack(path.read_bytes()))
    assert_frame_equal(read(path), read(frame))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("64", "6x4").replace(",,", ",7,"), "line 3: '6x4' in column 'bytes' is not"),
        (CLEAN.replace(",64", ""), "line 3: 4 fields, where the table has 5"),
        (CLEAN.replace(",64", ",6,4").replace(",,", ","), "line 3: 6 fields"),
        (CLEAN.replace("dns", '"dns'), "a quotation mark"),
        ("size;label\n1.234;a\n5;b\n", "line 2: '1.234' .* decimal or have a thousands separator"),
        ("7,2,3\n4,5,6\n", "has no header"),
        (HEADER, "no rows to read"),
        ("", "it is empty"),
        ('{"a": 1}\n{"a": \n{"a": 2}\n', "line 2: not a JSON object"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (b"\x0c\xa5\x01\x00", "nfdump -r FILE -o csv"),
        (b"PAR1 and no more", "cannot be read as a table"),
        ("a," * 10_000 + "b\n", "the limit is 10,000"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_refusal_names_the_cause(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(QwardenError, match=f"bad: .*{message}"):
        read(tmp_path / "bad")


def test_an_overlong_line_is_refused(tmp_path):
    path = write(tmp_path / "long", *[CLEAN] * 20, "x" * (lines.LONGEST_LINE + 1))
    with pytest.raises(QwardenError, match="line 101 is longer than the limit"):
        read(path)


def test_what_is_skipped_is_counted(tmp_path, caplog):
    (tmp_path / "cut").write_text("Title\n" + CLEAN + "\n" + CLEAN + "2024-03-14 09:00:00,ht")
    (table,) = open_inputs(tmp_path / "cut")
    assert sum(map(len, table.batches())) == 6
    reasons = ("line above the table", "empty row", "repeated header", "cut last row")
    assert table.skipped == dict.fromkeys(reasons, 1)
    assert "cut last row (1)" in caplog.text


@pytest.mark.parametrize("damage", ["1,2", "2024-03-14 09:00:00,http,oops,1,flood"])
def test_rows_before_damage_are_delivered(tmp_path, damage):
    (table,) = open_inputs(write(tmp_path / "damaged", CLEAN + damage))
    batches = table.batches()
    assert next(batches).height == 3
    with pytest.raises(DamagedInputError, match="line 5"):
        next(batches)


@pytest.mark.parametrize("quote_style", ["necessary", "always"])
def test_large_file_path_agrees_with_the_ordinary_one(tmp_path, monkeypatch, quote_style):
    random = np.random.default_rng(0)
    amounts = random.choice([-1, 1], 6000) * 10 ** random.uniform(-12, 12, 6000)
    cells = [*map(str, amounts), "Infinity", "-inf", "NaN", None, ".5", "1E+3", "7", "1" * 25]
    notes = ["a"] * len(cells)
    notes[3000], notes[4000] = "two\nlines", 'a "quoted", comma'
    frame = pl.DataFrame({"amount": cells, "note": notes, "label": "normal"})
    frame.write_csv(path := tmp_path / "rows.csv", quote_style=quote_style)
    ordinary = read(path).fill_nan(None)
    assert ordinary["note"].to_list() == notes

    monkeypatch.setattr(delimited, "_LARGE_BYTES", 0)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 4096)
    assert_frame_equal(read(path).fill_nan(None), ordinary, check_exact=True)
