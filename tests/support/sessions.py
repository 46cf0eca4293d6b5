"""Small captures of sessions whose class can be told from their headers."""

import numpy as np
import polars as pl
from support import frames

from qwarden.files import Input
from qwarden.flows.settings import FlowSettings
from qwarden.flows.stream import CaptureFlows
from qwarden.images.tap import SPARE_CELLS, add_headers

HOSTS = {"benign": "10.0.0.1", "scan": "10.0.0.2", "flood": "10.0.0.3", "ping": "10.0.0.4"}


def tapped(path, spare_cells=SPARE_CELLS, **settings):
    return add_headers(CaptureFlows([Input(path)], FlowSettings(**settings)), spare_cells)


def read_sessions(path, **settings):
    return pl.concat(tapped(path, **settings).batches()).sort("start", maintain_order=True)


def session(kind, port, rng):
    host, size = HOSTS[kind], int(rng.integers(20, 200))

    def sent(payload, protocol):
        return frames.ethernet(frames.ip(payload, protocol, host))

    def segment(flags, size=0):
        return sent(frames.tcp(flags, bytes(size), port), 6)

    def reply(flags, size=0):
        payload = frames.tcp(flags, bytes(size), 80, port)
        return frames.ethernet(frames.ip(payload, 6, frames.SERVER, host))

    if kind == "scan":
        return [segment("S"), reply("RA")]
    if kind == "flood":
        return [sent(frames.udp(bytes(1000 + size), port), 17)] * int(rng.integers(1, 4))
    if kind == "ping":
        echo = frames.ip(b"\x08" + bytes(7 + size), 1, host, f"192.0.{port >> 8}.{port & 255}")
        return [frames.ethernet(echo)]
    talk = [segment("PA", size), reply("PA", 3 * size)] * (30 if port % 50 == 0 else 2)
    return [segment("S"), reply("SA"), segment("A"), *talk]


def write_capture(path, kinds=("benign", "scan", "flood"), each=100, seed=0):
    """Also writes the label rules beside it, and gives their path."""
    rng = np.random.default_rng(seed)
    packets = [p for n in range(each) for kind in kinds for p in session(kind, 20000 + n, rng)]
    path.write_bytes(frames.pcap(packets))
    rules = path.with_name("rules.csv")
    rules.write_text("label,host\n" + "".join(f"{kind},{host}\n" for kind, host in HOSTS.items()))
    return rules
