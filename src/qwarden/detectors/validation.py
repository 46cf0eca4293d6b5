"""Choosing the training rows that are held out, for checkpoints and thresholds."""

import numpy as np
from numpy.typing import NDArray

from qwarden.detectors.contract import BENIGN, Codes, Floats
from qwarden.features.splits import stratified_mask
from qwarden.flows.schema import EXTRACTOR
from qwarden.tables.dataset import Dataset

Mask = NDArray[np.bool_]

_MOST_HELD_OUT = 0.5  # of any class
_MARGIN = 1.2  # over the fewest benign rows that can vouch for a ceiling


def held_out(
    data: Dataset, y: Codes, weight: Floats, share: float, seed: int, ceiling: float | None = None
) -> Mask:
    """Whole sources where there are some to spare, since a site's rows resemble each other."""
    frame = data.frame
    if data.extractor == EXTRACTOR or (frame["source"] != frame["file"]).any():
        sources = frame["source"].rank("dense").fill_null(0).to_numpy()
        mask = _whole_sources(sources, y, weight, share, seed)
        if mask[y == BENIGN].sum() >= share / 4 * (y == BENIGN).sum():
            return mask
    mask = stratified_mask(data, share, seed)
    if ceiling and (needed := _MARGIN / ceiling / (y == BENIGN).sum()) > share:
        more = stratified_mask(data, min(needed, _MOST_HELD_OUT), seed)
        mask = np.where(y == BENIGN, more, mask)
    # Twins with different labels move together, and may have taken a whole class along.
    return mask & np.isin(y, y[~mask])


def _whole_sources(sources: Codes, y: Codes, weight: Floats, share: float, seed: int) -> Mask:
    """In random order, take each source that brings a class nearer its share, and spares all."""
    holdings = np.zeros((sources.max() + 1, y.max() + 1))
    np.add.at(holdings, (sources, y), weight)
    holdings /= holdings.sum(axis=0)
    taken, chosen = np.zeros(holdings.shape[1]), []
    for source in np.random.default_rng(seed).permutation(len(holdings)):
        wanted = ((taken < share) & (holdings[source] > 0)).any()
        if wanted and (taken + holdings[source] <= _MOST_HELD_OUT + 1e-6).all():
            taken += holdings[source]
            chosen.append(source)
    return np.isin(sources, chosen)
