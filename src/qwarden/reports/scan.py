"""The report of a scan."""

from collections import defaultdict
from pathlib import PurePath

from qwarden.files import StrPath
from qwarden.incidents.feedback import most_instructive
from qwarden.incidents.incident import Incident
from qwarden.incidents.overview import Overview, top_talkers
from qwarden.incidents.result import Scan
from qwarden.reports import wording
from qwarden.reports.page import write_page
from qwarden.reports.timeline import timeline

_MOST_INCIDENTS = 1000
_WORTH_MARKING = 3
_MOST_TIMELINES = 4


def write_scan_report(path: StrPath, scan: Scan, overviews: list[Overview]) -> None:
    """Inputs may lie years apart, so each has its own timeline: those with most to show."""
    by_input: dict[str, list[Incident]] = defaultdict(list)
    for incident in scan.incidents:
        by_input[incident.input].append(incident)
    timed = [overview for overview in overviews if len(overview.bins)]
    timed.sort(key=lambda one: (len(by_input[one.name]), one.bins["flows"].sum()), reverse=True)
    others = f" and {len(scan.inputs) - 1:,} more" if scan.inputs[1:] else ""
    write_page(
        path,
        "scan.html",
        subject=PurePath(scan.inputs[0]).name + others,
        scan=scan,
        incidents=scan.incidents[:_MOST_INCIDENTS],
        worth_marking=most_instructive(scan.incidents[:_MOST_INCIDENTS])[:_WORTH_MARKING],
        timelines=[timeline(one, by_input[one.name]) for one in timed[:_MOST_TIMELINES]],
        talkers=top_talkers(overviews),
        wording=wording,
    )
