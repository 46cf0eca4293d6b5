"""Models of format version 1 must open, and give these verdicts, in every release.

Never make the files in format1/ anew: they stand for what users have stored.
"""

from pathlib import Path

import polars as pl
import pytest

from qwarden.detectors.model import Model

STORED = Path(__file__).parent / "format1"


@pytest.mark.parametrize("name", ["table", "flows"])
def test_a_stored_model_gives_the_same_verdicts(name):
    rows = pl.read_csv(STORED / f"{name}.csv")
    judged = Model.load(STORED / f"{name}.qw").judge(rows.drop("verdict", "nearest", "score"))
    assert judged.select("verdict", "nearest").equals(rows.select("verdict", "nearest"))
    assert judged["score"].to_list() == pytest.approx(rows["score"].to_list(), abs=1e-3)
