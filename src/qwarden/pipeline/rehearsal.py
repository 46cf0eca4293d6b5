"""What a model knew, as rows to rehearse and to be examined on, since it keeps no training rows."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs
import polars as pl

from qwarden.detectors.contract import Floats
from qwarden.detectors.experience import Experience, as_judged
from qwarden.detectors.model import Model
from qwarden.errors import QwardenError
from qwarden.games.normality import counterfeits
from qwarden.jit import code_stamp
from qwarden.progress import progress
from qwarden.tables.dataset import BENIGN
from qwarden.tables.write import write_batches
from qwarden.traffic import scenes, teaching
from qwarden.traffic.dice import Dice

_SCENES = 600
_SEED = 1_000_003  # far from the seeds that people train with
_ROWS = 20_000
_SURE = 0.85


def simulated(model: Model) -> tuple[Experience, Experience]:
    """For a model of the flow table: two sets, with no scene in common."""
    rows, is_examined = _simulated_rows(), pl.col("scene") % 3 == 0
    return recalled(model, rows.remove(is_examined)), recalled(model, rows.filter(is_examined))


@cache
def _simulated_rows() -> pl.DataFrame:
    """They are the same at every site and slow to make, so they stay in the user's cache."""
    name = f"rehearsal-{code_stamp(Path(scenes.__file__).parent)}-{_SCENES}.parquet"
    kept = platformdirs.user_cache_path("qwarden") / name
    with suppress(OSError, pl.exceptions.PolarsError):
        return pl.read_parquet(kept, columns=[*teaching.COLUMNS, "label", "scene"])
    parts = []
    with progress("Simulating attacks to rehearse, this once", _SCENES) as report:
        for number in range(_SCENES):
            dice = Dice(_SEED, number)
            views = teaching.training_rows(dice, scenes.simulated_scene(dice))
            parts += [view.with_columns(scene=number) for view in views]
            report(number)
    rows = pl.concat(parts, rechunk=True)
    with suppress(OSError, QwardenError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_batches(kept, [rows])
    return rows


def recalled(model: Model, labelled: pl.DataFrame) -> Experience:
    """The rows that the model takes rightly for benign or hostile, under its own verdicts."""
    x, verdict, _ = as_judged(model, model.prepare(labelled))
    rows = Experience.of(x, verdict, labelled["family" if "family" in labelled else "label"])
    return rows.take((rows.verdict == BENIGN) == (rows.origin == BENIGN))


def surely_judged(model: Model, x: Floats) -> Experience:
    """With no label behind it, a verdict that only just passed the threshold proves nothing."""
    score = model.judge_matrix(x).score
    return as_judged(model, x[(score < 0.5) | (score >= _SURE)])


def halves(rows: Experience, rng: np.random.Generator) -> tuple[Experience, Experience]:
    rows = rows.fair_sample(2 * _ROWS, rng)
    return rows.take(slice(0, None, 2)), rows.take(slice(1, None, 2))


def imagined(model: Model, site: Floats, rng: np.random.Generator) -> Experience:
    """For a table that nothing simulates: the site's rows, crossed with each other and with the
    extremes of training, under the model's own verdicts (pseudo-rehearsal, Robins 1995)."""
    origins = model.preparation.origin_codes
    x = counterfeits(site, origins, _ROWS, rng)
    is_stretched = (rng.random(x.shape) < 0.1) & ~model.preparation.indicators
    x = np.where(is_stretched, rng.uniform(model.profile.lowest, model.profile.highest, x.shape), x)
    return surely_judged(model, x.astype(np.float32))
