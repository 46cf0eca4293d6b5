"""A first look at qwarden that needs no data."""

from pathlib import Path

from qwarden.files import StrPath
from qwarden.incidents.result import Scan
from qwarden.pipeline.scan import scan
from qwarden.traffic.office import office
from qwarden.traffic.pcap import write_pcap

CAPTURE, REPORT = "simulated-office.pcap", "report.html"


def demo(folder: StrPath = "qwarden-demo") -> Scan:
    """Simulate an office under attack into a capture in `folder`, scan it, and write the report."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    write_pcap(Path(folder, CAPTURE), office())
    return scan(Path(folder, CAPTURE), report=Path(folder, REPORT), home_net=["10.0.0.0/24"])
