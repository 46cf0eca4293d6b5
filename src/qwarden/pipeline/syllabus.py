"""Sorting a site's flows into what the agent is to learn from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from qwarden.detectors.adaptation import Syllabus, flagged, original
from qwarden.detectors.contract import Floats
from qwarden.detectors.experience import USUAL, Experience, as_judged
from qwarden.detectors.habits import habitual
from qwarden.detectors.model import UNKNOWN_NAME, Model
from qwarden.flows.schema import EXTRACTOR
from qwarden.games.normality import sightings
from qwarden.incidents.evidence import Evidence
from qwarden.metrics import Flags
from qwarden.pipeline import rehearsal
from qwarden.pipeline.survey import Survey
from qwarden.tables.dataset import ATTACK, BENIGN

UNMARKED = "incidents with no mark"  # as kinds of retained attack
MARKED_EARLIER = "attacks marked earlier"

_KEPT_MARKED, _KEPT_USUAL, _HELD, _COMPARED = 30_000, 20_000, 10_000, 5000
_FEWEST_FLOWS = 50  # fewer say nothing of what is usual
_ALIKE = 0.2  # root mean square of the differences between two prepared rows


@dataclass(frozen=True)
class Site:
    """What the inputs have to teach."""

    marked: Experience
    usual: Experience
    suspect: Experience  # may be attacks under way, so their verdicts are to stand


def sort_out(survey: Survey, marks: Mapping[str, str], *, clean: bool) -> Site:
    """With `clean`, all is benign that no mark calls an attack."""
    model = survey.model
    if clean:
        marks = dict.fromkeys((one.incident for one in survey.incidents), BENIGN) | dict(marks)
    marked = [one for one in survey.incidents if one.incident in marks]
    verdicts = [_resolved(marks[one.incident], one.kind) for one in marked]
    taught = _experience(model, marked, verdicts).joined(_labelled(model, survey.labelled()))

    flows = survey.flows([name for name, verdict in marks.items() if verdict == BENIGN])
    x, is_usual = _usual(model, flows, survey.seed, clean=clean)
    # An incident may go the way of a marked one of its kind, or turn out to be the site's habit.
    disputed = {one.kind for one, said in zip(marked, verdicts, strict=True) if said != one.kind}
    habits = set(flows["incident"].filter(is_usual)) if len(x) else set()
    standing = [
        one
        for one in survey.incidents
        if one.incident not in marks and one.kind not in disputed
        if not (one.kind == UNKNOWN_NAME and one.incident in habits)
    ]
    suspect = _experience(model, standing, [one.kind for one in standing])
    if len(x) and sightings(flows) is None:  # with no hosts, an incident is only a verdict's rows
        suspect = rehearsal.surely_judged(model, x[~is_usual])
        suspect = suspect.without([BENIGN, *disputed])
    return Site(taught, Experience.of(x[is_usual], BENIGN, USUAL), suspect)


def _resolved(verdict: str, kind: str) -> str:
    """A plain "attack" agrees with the incident's kind."""
    return kind if verdict == ATTACK else verdict


def _experience(model: Model, incidents: list[Evidence], verdicts: Iterable[str]) -> Experience:
    if not incidents:
        return Experience.none(model)
    x = model.prepare(pl.concat((one.flows for one in incidents), how="diagonal_relaxed"))
    names = [*verdicts], [one.incident for one in incidents]
    return Experience.of(x, *np.repeat(names, [len(one.flows) for one in incidents], axis=1))


def _labelled(model: Model, flows: pl.DataFrame) -> Experience:
    if flows.is_empty():
        return Experience.none(model)
    nameless = ATTACK if ATTACK in model.classes else UNKNOWN_NAME
    verdicts = flows["label"].replace(ATTACK, nameless)
    return Experience.of(model.prepare(flows), verdicts, "labelled " + flows["label"])


def _usual(model: Model, flows: pl.DataFrame, seed: int, *, clean: bool) -> tuple[Floats, Flags]:
    """The prepared rows, and which of them are the site's ordinary traffic."""
    if len(flows) < _FEWEST_FLOWS:
        return Experience.none(model).x, np.zeros(0, bool)
    x, accused = model.prepare(flows), flows["incident"].is_not_null().to_numpy()
    return x, ~accused if clean else habitual(model, flows, x, accused, seed)


def with_second_thoughts(site: Site, replay: Experience, marks: Mapping[str, str]) -> Site:
    """Add the incidents that only the replay holds, where their marks have changed since."""
    earlier = replay.without(np.unique(site.marked.origin).tolist())
    earlier = earlier.take(np.isin(earlier.origin, list(marks)))
    said = np.array([marks[name] for name in earlier.origin], str)
    hostile = np.where(earlier.verdict == BENIGN, UNKNOWN_NAME, earlier.verdict)
    revised = earlier._replace(verdict=np.where(said == ATTACK, hostile, said))
    changed = revised.take(revised.verdict != earlier.verdict)
    return replace(site, marked=site.marked.joined(changed))


def remembered(replay: Experience, site: Site, rng: np.random.Generator) -> Experience:
    """The replay after this visit. A new mark on an incident takes the place of the old one."""
    is_usual = replay.origin == USUAL
    remarked = [name for name in np.unique(site.marked.origin) if name.startswith("qw-")]
    marked = site.marked.joined(replay.take(~is_usual).without(remarked))
    usual = site.usual.joined(replay.take(is_usual)).sample(_KEPT_USUAL, rng)
    # An attack that went unnoticed may have passed for usual.
    usual = _unlike(usual, marked.x[marked.verdict != BENIGN])
    return marked.fair_sample(_KEPT_MARKED, rng).joined(usual)


def _unlike(rows: Experience, others: Floats) -> Experience:
    from sklearn.metrics import pairwise_distances_argmin_min

    if not (rows.rows and len(others)):
        return rows
    _, distance = pairwise_distances_argmin_min(rows.x, others[:: len(others) // _COMPARED + 1])
    return rows.take(distance > _ALIKE * others.shape[1] ** 0.5)


def syllabus(
    model: Model,
    site: Site,
    replay: Experience,
    known: pl.DataFrame | None,
    false_alarms: float,
    rng: np.random.Generator,
) -> Syllabus:
    """`replay` includes the site's flows; `known` are labelled rows whose attacks must be kept."""
    first, is_usual = original(model), replay.origin == USUAL
    marked = replay.take(~is_usual)
    if model.extractor == EXTRACTOR:
        rehearsed, retained = rehearsal.simulated(first)
    else:
        x = replay.joined(site.suspect).x
        rehearsed, retained = (rehearsal.imagined(first, x, rng) for _ in range(2))
    if known is not None:
        studied, examined = rehearsal.halves(rehearsal.recalled(first, known), rng)
        rehearsed, retained = rehearsed.joined(studied), retained.joined(examined)
    # A class that the analyst has taught is no longer to be called by the original's name for it.
    rehearsed = rehearsed.without(sorted(set(marked.verdict.tolist()) - set(first.verdicts)))

    suspect = _unlike(site.suspect.fair_sample(_HELD, rng), site.marked.x)
    earlier = marked.without(np.unique(site.marked.origin).tolist())
    retained = retained.joined(
        Experience.of(suspect.x, suspect.verdict, UNMARKED),
        Experience.of(earlier.x, earlier.verdict, MARKED_EARLIER),
    )
    held = suspect.take(flagged(first, suspect.x))
    held = Experience.of(held.x, as_judged(first, held.x).verdict, UNMARKED)
    return Syllabus(
        marked,
        replay.take(is_usual),
        rehearsed.joined(held),
        retained.take(retained.verdict != BENIGN),
        false_alarms,
    )
