"""`adapt`: a model, a site's traffic and an analyst's marks, to a model for that site."""

import logging
from collections import deque
from dataclasses import dataclass

import numpy as np
import polars as pl

from qwarden.detectors.adaptation import teach
from qwarden.detectors.experience import Experience, read_replay, replay_path, write_replay
from qwarden.detectors.model import Model
from qwarden.detectors.thresholds import default_ceiling
from qwarden.errors import QwardenError
from qwarden.evaluation.energy import Meter
from qwarden.files import StrPath, check_outputs
from qwarden.flows.schema import EXTRACTOR
from qwarden.incidents.allow import AllowList
from qwarden.incidents.evidence import Evidence, is_evidence, read_evidence
from qwarden.incidents.feedback import Mark, read_feedback
from qwarden.pipeline import syllabus
from qwarden.pipeline.bundled import load_model
from qwarden.pipeline.changes import Changes, summarise
from qwarden.pipeline.inputs import Inputs, load_dataset, several
from qwarden.pipeline.learning import protect
from qwarden.pipeline.reading import Reading
from qwarden.pipeline.survey import Survey
from qwarden.tables.options import ReadOptions
from qwarden.tables.rules import LabelRules

log = logging.getLogger(__name__)

_UNMARKED_EVIDENCE = 2000  # the latest incidents of an evidence file that have no mark


@dataclass(frozen=True)
class Adaptation:
    model: Model
    replay: Experience  # the site's own rows, for the next adaptation
    changes: Changes

    def save(self, path: StrPath) -> None:
        """The replay goes first: whenever this is cut short, the model at `path` still works."""
        write_replay(replay_path(path), self.replay, self.model)
        self.model.save(path)


class RefusedError(QwardenError):
    """The adapted model did worse on the retained attacks, so there is none."""

    def __init__(self, objection: str, changes: Changes) -> None:
        super().__init__(
            f"the update is refused: {objection}. Traffic that was taken for benign looks like "
            "these attacks; check the marks, and put harmless scanners on an allow-list instead"
        )
        self.changes = changes


def adapt(
    inputs: Inputs,
    output: StrPath | None = None,
    *,
    model: Model | StrPath | None = None,
    feedback: StrPath | None = None,
    clean: bool = False,
    false_alarms: float | None = None,
    retain: Inputs | None = None,
    replay: Experience | None = None,
    allow: StrPath | None = None,
    seed: int = 0,
    options: ReadOptions | None = None,
) -> Adaptation:
    """Fit a model to a site, and save it, with its replay file, if `output` is given.

    `inputs` are traffic, or evidence files from `watch`. `clean` declares the traffic benign.
    `retain` names labelled rows whose attacks must stay caught. Label rules in `options` mark flows
    that raised no incident. `replay` is an earlier result's, else the file beside `model`.
    Raises `RefusedError`, and writes nothing, if the model would get worse at known attacks.
    """
    options = options or ReadOptions()
    if false_alarms is not None and not 0 <= false_alarms < 1:
        raise QwardenError(f"the false-alarm rate is a share, such as 0.01, not {false_alarms:g}")
    path = None if isinstance(model, Model) else model
    outputs = [output, replay_path(output)] if output is not None else []
    protect(outputs, [retain], None, options.labels, *several(inputs), feedback, allow)
    check_outputs(outputs, [path, path and replay_path(path)])
    model = load_model(model)
    check_adaptable(model)
    replay = earlier_replay(model, path) if replay is None else replay
    marks = read_feedback(feedback, model.classes) if feedback is not None else {}
    rules = LabelRules(options.labels, options.benign) if options.labels is not None else None
    rng = np.random.default_rng(seed)
    with Meter() as meter:
        survey = Survey(model, AllowList(allow, model.verdicts[1:]), rules, seed)
        _read(inputs, survey, marks, outputs, options)
        verdicts = {incident: mark.verdict for incident, mark in marks.items()}
        site = syllabus.sort_out(survey, verdicts, clean=clean)
        site = syllabus.with_second_thoughts(site, replay, verdicts)
        _check_taught(site, replay, marks, survey)
        has_past, replay = replay.rows > 0, syllabus.remembered(replay, site, rng)
        budget = _default_budget(model) if false_alarms is None else false_alarms
        lessons = syllabus.syllabus(model, site, replay, _known(model, retain), budget, rng)
        outcome = teach(model, lessons, seed, afresh=has_past)
    changes = summarise(survey, site, outcome, budget, meter.energy)
    if outcome.objection:
        raise RefusedError(outcome.objection, changes)
    result = Adaptation(outcome.model, replay, changes)
    if output is not None:
        result.save(output)
    return result


def check_adaptable(model: Model) -> None:
    if model.detector.reads_packets:
        raise QwardenError(f"a {model.training.method} model cannot be adapted; train it anew")


def _default_budget(model: Model) -> float:
    own = None if model.extractor == EXTRACTOR else model.training.false_alarms
    return own or default_ceiling(model.extractor)


def earlier_replay(model: Model, path: StrPath | None) -> Experience:
    if not model.training.adaptations:
        return Experience.none(model)
    if path is not None and replay_path(path).exists():
        return read_replay(replay_path(path), model)
    where = replay_path(path) if path is not None else "its replay"
    log.warning(f"this model was adapted before, and without {where} it may forget what it learnt")
    return Experience.none(model)


def _known(model: Model, retain: Inputs | None) -> pl.DataFrame | None:
    if retain is None:
        return None
    data = load_dataset(retain)
    model.check_extractor(data.extractor, data.frame["file"][0])
    return data.frame


def _read(
    inputs: Inputs,
    survey: Survey,
    marks: dict[str, Mark],
    outputs: list[StrPath],
    options: ReadOptions,
) -> None:
    traffic = []
    for one in several(inputs):
        if isinstance(one, pl.DataFrame) or not is_evidence(one):
            traffic.append(one)
            continue
        survey.model.check_extractor(EXTRACTOR, str(one))
        unmarked: deque[Evidence] = deque(maxlen=_UNMARKED_EVIDENCE)
        for evidence in read_evidence(one):
            (survey.incidents if evidence.incident in marks else unmarked).append(evidence)
        survey.incidents += unmarked
    if traffic or not survey.incidents:
        reading = Reading(traffic, options)
        reading.protect(outputs)
        deque(reading.through("Reading", survey.read), maxlen=0)
        reading.conclude(None)


def _check_taught(
    site: syllabus.Site, replay: Experience, marks: dict[str, Mark], survey: Survey
) -> None:
    found = {*site.marked.origin.tolist(), *replay.origin.tolist()}
    for incident, mark in marks.items():
        if incident not in found:
            raise mark.row.error(
                f"the inputs raise no incident {incident!r}; give the inputs, the model and the "
                "options of the scan that showed it"
            )
    if survey.rules and survey.labelled().is_empty():
        raise QwardenError(f"no rule in {survey.rules.name} matches any flow")
    if not (site.marked.rows or site.usual.rows or marks):
        raise QwardenError(
            f"there is nothing to learn from: no marks, and among {survey.flows_read:,} flows too "
            "few that are clearly harmless; give more traffic, or --feedback"
        )
