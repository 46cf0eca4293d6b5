"""Learning from an analyst's marks: fewer false incidents, new classes, and no forgetting.

The bundled detector raises too few false incidents for a tenfold cut to show, so the models here
are what a user gets from `qwarden train` on the captures as they are.
"""

import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from qwarden.detectors.adaptation import Syllabus, flagged, teach
from qwarden.detectors.experience import Experience
from qwarden.detectors.fitting import fit
from qwarden.detectors.model import Model
from qwarden.incidents.allow import AllowList
from qwarden.incidents.feedback import most_instructive
from qwarden.pipeline.adapt import RefusedError, adapt
from qwarden.pipeline.inputs import load_dataset
from qwarden.pipeline.reading import Reading
from qwarden.pipeline.scan import scan
from qwarden.pipeline.survey import Survey
from qwarden.pipeline.syllabus import sort_out
from qwarden.studies.findings import Findings, locate
from qwarden.tables.dataset import BENIGN, Dataset
from qwarden.tables.options import ReadOptions
from qwarden.tables.rules import LabelRules
from qwarden.traffic.pcap import write_pcap
from qwarden.traffic.site import day_at

# Each site is held out with some sources of attacks. The design was shaped on the first.
SITES = {
    "iot-sentinel": ("pisa", "sanders", "doup123", "ggyggy666", "stratosphere", "stopddos"),
    "ntop": ("cic", "esnet", "ndsec1", "csirt-mu", "yellowfederica", "ddosdb-booter", "kihy"),
}
SIMULATED_SITES = 1, 2, 3  # the design was shaped on number 0
METHODS = ("warden", "xgboost")
TAUGHT = ("dns_tunnel", "reflection", "brute_force", "port_scan", "c2_beacon")  # in this order

_MARKS, _CAPTURES_MARKED = 20, 3
_FLOWS_OF_A_CAPTURE = 1500
_DAYS_MARKED, _DAYS_LATER = 2, 5


class Site(NamedTuple):
    name: str
    held_out: tuple[str, ...]  # the sources that its model is not trained on
    earlier: list[str]  # captures
    later: list[str]


def run(data: Path, quick: bool) -> list[Findings]:
    (labels, *_) = locate(data, "labels.csv", "nobody: it holds your label rules for the captures")
    flows = _labelled_flows(labels)
    rows = []
    for name in list(SITES)[:1] if quick else SITES:
        captures = _files(flows.frame.filter(label=BENIGN, source=name))
        site = Site(name, (name, *SITES[name]), captures[::2], captures[1::2])
        rows += [row for method in METHODS for row in _before_and_after(flows, site, method)]
    for number in () if quick else SIMULATED_SITES:
        with tempfile.TemporaryDirectory() as folder:
            rows += _before_and_after(flows, simulated_site(number, Path(folder)), "warden")
    header = ["Site", "Model", "Adapted", "Later false incidents", "Flows flagged", "Recall"]
    note = (
        "Every other capture of a held-out source, or a simulated site's first days, are scanned "
        "and marked, and the rest count as later. Recall is the mean over attack captures from "
        "sources held out too. One seed."
    )
    return [Findings("False incidents", header, rows, note), *_new_classes(flows, labels)]


def simulated_site(number: int, folder: Path) -> Site:
    """The models here have met no simulated traffic, so it is as new to them as any source."""
    days = [str(folder / f"day-{day}.pcap") for day in range(_DAYS_MARKED + _DAYS_LATER)]
    for day, path in enumerate(days):
        write_pcap(path, day_at(number, day))
    return Site(f"simulated {number}", SITES["ntop"], days[:_DAYS_MARKED], days[_DAYS_MARKED:])


def _labelled_flows(labels: Path) -> Dataset:
    folders = [labels.parent / "attack", labels.parent / "benign"]
    flows = load_dataset(folders, ReadOptions(labels=labels), open_flows=True)
    turn = pl.int_range(pl.len()).shuffle(0).over("file", "label")
    return flows.with_frame(flows.frame.filter(turn < _FLOWS_OF_A_CAPTURE))


def _files(flows: pl.DataFrame) -> list[str]:
    return flows["file"].unique().sort().to_list()


def _recall(model: Model, flows: pl.DataFrame, *, named: bool = False) -> float:
    """The mean over captures of the share flagged, or else named rightly."""
    verdict = model.judge(flows)["verdict"]
    hits = flows.select("file", hit=verdict == flows["label"] if named else verdict != BENIGN)
    return float(hits.group_by("file").mean()["hit"].to_numpy().mean())


def _before_and_after(flows: Dataset, site: Site, method: str) -> Iterator[list[str]]:
    is_held, is_benign = pl.col("source").is_in(site.held_out), pl.col("label") == BENIGN
    model = fit(flows.with_frame(flows.frame.remove(is_held)), method)
    attacks, (name, _, earlier, later) = flows.frame.filter(is_held, ~is_benign), site

    def row(how: str, model: Model) -> list[str]:
        found = scan(later, model=model)
        shares = found.flagged / found.flows, _recall(model, attacks)
        return [name, method, how, str(len(found.incidents)), *(f"{x:.2%}" for x in shares)]

    yield row("no", model)
    marked = most_instructive(scan(earlier, model=model).incidents)[:_MARKS]
    with tempfile.TemporaryDirectory() as folder:
        feedback = Path(folder, "feedback.csv")
        pl.DataFrame({"incident": [one.id for one in marked], "verdict": BENIGN}).write_csv(
            feedback
        )
        ways: dict[str, dict[str, Any]] = {"no marks": {}, "declared clean": {"clean": True}}
        ways |= {f"marks: {len(marked)}": {"feedback": feedback}} if marked else {}
        for how, options in ways.items():
            try:
                yield row(how, adapt(earlier, model=model, **options).model)
            except RefusedError:
                yield [name, method, how, "refused", "", ""]


def _new_classes(flows: Dataset, labels: Path) -> list[Findings]:
    """A model that knows none of TAUGHT learns them one at a time, with replay and without."""
    frame, label = flows.frame, pl.col("label")
    tested = [name for _, rows in frame.group_by("label") for name in _files(rows)[1::2]]
    earlier, later = (
        frame.remove(pl.col("file").is_in(tested)),
        frame.filter(pl.col("file").is_in(tested)),
    )
    first = fit(flows.with_frame(earlier.remove(label.is_in(TAUGHT))))
    known, benign = later.remove(label.is_in([BENIGN, *TAUGHT])), later.filter(label == BENIGN)
    of_first_lesson = later.filter(label == TAUGHT[0])

    def kept(model: Model) -> list[str]:
        shares = _recall(model, known), _recall(model, of_first_lesson)
        return [f"{x:.2%}" for x in (*shares, flagged(model, model.prepare(benign)).mean())]

    model, forgetful, replay = first, first, None
    learnt, remembered = [], [["None", *kept(first) * 2]]
    for kind in TAUGHT:
        captures = _spread(_files(earlier.filter(label == kind)), _CAPTURES_MARKED)
        result = adapt(captures, model=model, replay=replay, options=ReadOptions(labels=labels))
        attacks = later.filter(label == kind)
        shares = (
            _recall(model, attacks),
            _recall(result.model, attacks),
            _recall(result.model, attacks, named=True),
        )
        learnt.append(
            [kind, str(len(captures)), str(len(_files(attacks))), *(f"{x:.1%}" for x in shares)]
        )
        model, replay = result.model, result.replay
        forgetful = _without_replay(forgetful, captures, labels)
        remembered.append([kind, *kept(model), *kept(forgetful)])

    measures = ["Original classes caught", f"{TAUGHT[0]} caught", "Benign flagged"]
    return [
        Findings(
            "Teaching a class that the model never met",
            ["Class", "Captures marked", "Others scored", "Caught before", "After", "Named"],
            learnt,
            "A capture is marked by its label rules. Shares are means over captures. One seed.",
        ),
        Findings(
            "Five adaptations in a row",
            ["Class added", *measures, *(f"No replay: {name.lower()}" for name in measures)],
            remembered,
            "On captures that neither training nor any adaptation saw.",
        ),
    ]


def _spread(files: list[str], count: int) -> list[str]:
    return files[:: max(len(files) // count, 1)][:count]


def _without_replay(model: Model, captures: Sequence[str], labels: Path) -> Model:
    """The same agent, playing only this visit's flows, and examined on nothing."""
    survey = Survey(model, AllowList(None, ()), LabelRules(labels))
    deque(Reading(captures, None).through("Reading", survey.read), maxlen=0)
    site, nothing = sort_out(survey, {}, clean=False), Experience.none(model)
    return teach(model, Syllabus(site.marked, site.usual, nothing, nothing, 0.001)).model
