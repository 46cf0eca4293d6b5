import json
import subprocess
import sys
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qwarden.errors import QwardenError
from qwarden.features import digest
from qwarden.features.encoding import Bits, OneHot, Ordinal
from qwarden.features.preparation import Preparation
from qwarden.features.recipes import RECIPES, Recipe
from qwarden.features.scaling import Finite, Log, MinMax, Pca, Standard
from qwarden.features.selection import Drop, lone_accuracy
from qwarden.pipeline.inputs import load_dataset
from qwarden.tables.dataset import Dataset

INF = float("inf")


def fitted(steps, label="benign", **columns):
    data = Dataset.of(pl.DataFrame({**columns, "label": label}))
    return Preparation.fit(data, Recipe(tuple(steps)))


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    columns = {
        "size": random.lognormal(5, 2, 400),
        "rate": random.choice([1.0, 2.0, INF, np.nan], 400),
        "service": random.choice(["http", "dns"], 400),
        "dst_port": random.integers(0, 65536, 400),
        "label": random.choice(["benign", "flood"], 400),
    }
    return Dataset.of(pl.DataFrame(columns))


@pytest.mark.parametrize(
    ("step", "training", "scored", "expected"),
    [
        (Finite.fit, [1.0, 2.0, 9.0, INF], [INF, -INF, None, 20.0], [[9], [1], [2], [20]]),
        (Log.fit, [1.0], [np.e - 1, 1 - np.e, 0.0], [[1], [-1], [0]]),
        (MinMax.fit, [2, 6], [3, 0, 10], [[0.25], [0], [1]]),
        (partial(MinMax.fit, saturates=False), [2, 6], [10], [[2]]),
        (Standard.fit, [2, 6], [4, 8], [[0], [2]]),
        (partial(Standard.fit, reach=2), [0] * 99 + [1], [1], [[2]]),
        (OneHot.fit, ["a", "B"], ["b ", "new", None], [[0, 1], [0, 0], [0, 0]]),
        (Ordinal.fit, ["b", "a"], ["b", "new"], [[1], [-1]]),
        (partial(Bits.fit, names=["x"]), [5], [6, 99, -1], [[1, 1, 0], [1, 1, 1], [0, 0, 0]]),
    ],
)
def test_steps(step, training, scored, expected):
    assert_allclose(
        fitted([step], x=training).transform(pl.DataFrame({"x": scored})), expected, 1e-6
    )


def test_ports_are_sixteen_bits():
    preparation = fitted([Bits.fit_ports], dst_port=[22])
    assert preparation.transform(pl.DataFrame({"dst_port": [22]}))[0].tolist() == [
        int(bit) for bit in f"{22:016b}"
    ]
    assert set(preparation.origins) == {"dst_port"}


def test_dropped_columns_are_not_needed_for_scoring():
    steps = [Drop.fit_constant, Drop.fit_correlated]
    preparation = fitted(steps, a=[1, 2, 3], mirror=[6, 4, 2], flat=[7, 7, 7], b=[1, 0, 1])
    assert preparation.inputs == preparation.names == ("a", "b")


def test_a_leak_is_dropped_but_a_unique_column_is_no_leak():
    is_attack, noise = np.arange(400) % 2, np.random.default_rng(0).permutation(400)
    labels = np.where(is_attack, "flood", "benign")
    assert fitted([Drop.fit_leaking], labels, leak=is_attack, noise=noise).names == ("noise",)
    assert lone_accuracy(pl.Series(noise).cast(pl.String), is_attack) == 0


def test_pca_keeps_the_share_of_variance():
    columns = {"a": [3.0, -3, 0, 0], "b": [0.0, 0, 1, -1]}  # 90% and 10%
    assert len(fitted([partial(Pca.fit, variance=0.95)], **columns).names) == 2
    first = fitted([partial(Pca.fit, variance=0.85)], **columns)
    assert_allclose(first.transform(pl.DataFrame(columns)), [[3], [-3], [0], [0]])


def test_duration_takes_the_place_of_times():
    times = {
        "start": [datetime(2024, 1, 1)],
        "end": [datetime(2024, 1, 1, 0, 1)],
        "label": "benign",
    }
    data = Dataset(pl.DataFrame(times), features=())
    assert Preparation.fit(data, Recipe(())).transform(data.frame).tolist() == [[60]]


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_survives_saving_and_odd_input(rows, recipe):
    preparation = Preparation.fit(rows, recipe)
    description, arrays = preparation.state()
    restored = Preparation.restore(json.loads(json.dumps(description, allow_nan=False)), arrays)
    x = preparation.transform(rows.frame)
    assert_array_equal(restored.transform(rows.frame.drop("label")[:, ::-1]), x)
    assert_array_equal(preparation.transform(rows.frame[7]), x[7:8])
    odd = pl.DataFrame({"size": [None, 1e300], "rate": -INF, "service": "new", "dst_port": None})
    assert np.isfinite(preparation.transform(odd)).all()


def test_many_rows_are_prepared_like_few(rows):
    preparation = Preparation.fit(rows)
    many = preparation.transform(pl.concat([rows.frame] * 200))
    assert_array_equal(many, np.tile(preparation.transform(rows.frame), (200, 1)))
    assert preparation.transform(rows.frame[:0]).shape == (0, many.shape[1])


def test_a_missing_column_is_named(rows):
    with pytest.raises(QwardenError, match="needs: rate, service"):
        Preparation.fit(rows).transform(rows.frame.drop("rate", "service"))


def test_a_damaged_description_is_refused(rows):
    description, arrays = Preparation.fit(rows).state()
    description["steps"][0]["fills"].pop("size")
    with pytest.raises(QwardenError, match="damaged"):
        Preparation.restore(description, arrays)


def test_a_large_set_keeps_exact_ranges_and_categories(rows, monkeypatch):
    rows = rows.with_frame(rows.frame.with_columns(rows.frame["service"].scatter(123, "rare")))
    exact = Preparation.fit(rows, "chen")
    monkeypatch.setattr(digest, "RANDOM_ROWS", 10)
    assert Preparation.fit(rows, "chen").steps[1:] == exact.steps[1:]


def test_preparing_imports_no_heavy_library():
    code = "import sys, qwarden.features.preparation, qwarden.pipeline.inputs; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"jax", "numba", "scipy", "sklearn"} & set(loaded.stdout.split())


@pytest.mark.parametrize("recipe", ["yang", "chen"])
def test_nsl_kdd_has_122_inputs(data, recipe):
    training = load_dataset(data / "tables" / "nsl-kdd" / "KDDTrain+.txt.gz")
    preparation = Preparation.fit(training, recipe)
    assert (len(preparation.names), preparation.indicators.sum()) == (122, 84)
