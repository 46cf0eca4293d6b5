"""A flow's addresses, ports and protocol, from a frame into the records that kernels read."""

import numpy as np
import polars as pl

from qwarden.capture.packets import ENDPOINTS
from qwarden.flows.addresses import from_text

_ENDPOINTS = np.dtype(ENDPOINTS, align=True)


def endpoints_of(flows: pl.DataFrame, dtype: np.dtype = _ENDPOINTS) -> np.ndarray:
    """Records of `dtype` with the endpoints filled in. Halves in the frame spare parsing text."""
    records = np.zeros(len(flows), dtype)
    for side in ("src", "dst"):
        high, low = f"{side}_high", f"{side}_low"
        if high in flows.columns:
            records[high], records[low] = flows[high].to_numpy(), flows[low].to_numpy()
        else:
            records[high], records[low] = from_text(flows[f"{side}_ip"])
    for name in ("src_port", "dst_port", "protocol"):
        records[name] = flows[name].fill_null(0).to_numpy()
    return records
