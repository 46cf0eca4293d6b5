from datetime import datetime, timedelta

import numpy as np
import polars as pl

from qwarden.games.normality import counterfeits, sightings, traits

ORIGINS = np.arange(6)


def test_a_flood_is_abnormal_though_it_is_the_largest_cluster():
    rng = np.random.default_rng(0)
    x = np.vstack([rng.normal(0, 1, (300, 6)), rng.normal(8, 0.01, (2700, 6))])
    normality = traits(x, ORIGINS, np.repeat([0, 1], [300, 2700]), None).normality
    assert np.mean(normality[:300] > 0.5) > 0.9
    assert normality[300:].max() < 0.01


def test_a_crowd_is_abnormal_though_each_of_its_flows_looks_ordinary():
    rng = np.random.default_rng(0)
    day = [datetime(2026, 1, 1) + timedelta(minutes=3 * n) for n in range(400)]
    flows = pl.DataFrame(
        {
            "start": day + day[:1] * 2000,
            "src_ip": [f"forged {n}" for n in range(2400)],
            "dst_ip": [f"site {n % 50}" for n in range(400)] + ["victim"] * 2000,
        }
    )
    found = traits(rng.normal(size=(2400, 6)), ORIGINS, np.zeros(2400, int), sightings(flows))
    assert found.size[0] < 401  # the 2,000 count as one occasion
    assert found.normality[:400].min() > 0.5 > found.normality[400:].max()


def test_a_table_without_times_or_hosts_has_no_sightings():
    assert sightings(pl.DataFrame({"start": [1], "src_ip": "a", "dst_ip": "b"})) is None
    assert sightings(pl.DataFrame({"start": [datetime(2026, 1, 1)]})) is None


def test_counterfeits_keep_one_hot_flags_together():
    x = np.array([[1, 0, 5], [0, 1, 7]])
    made = counterfeits(x, np.array([0, 0, 1]), 500, np.random.default_rng(0))
    assert set(map(tuple, made.tolist())) == {(1, 0, 5), (0, 1, 7), (1, 0, 7), (0, 1, 5)}
