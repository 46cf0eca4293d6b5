import polars as pl

from qwarden.pipeline.unlabelled import Reservoir

ROWS = pl.DataFrame({"n": range(10_000)}).with_columns(is_rare=pl.col("n") % 1000 == 0)


def sample(batch_rows, **options):
    reservoir = Reservoir(200, **options)
    for batch in ROWS.iter_slices(batch_rows):
        reservoir.add(batch)
    return reservoir.rows()


def test_the_sample_is_even_in_order_and_the_same_whatever_the_batches():
    rows = sample(70)
    assert rows.equals(sample(10_000))
    assert (len(rows), rows["n"].is_sorted()) == (200, True)
    assert 4000 < rows["n"].mean() < 6000


def test_a_flood_does_not_crowd_out_a_trickle():
    assert sample(70, groups=[["is_rare"]])["is_rare"].sum() == 10
