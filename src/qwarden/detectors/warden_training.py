"""Training `warden`'s parts, and setting its thresholds on rows that none of them has met."""

from collections.abc import Callable

import numpy as np

from qwarden.detectors.archive import Arrays, grouped
from qwarden.detectors.contract import BENIGN, Examples, Floats, Lesson
from qwarden.detectors.disguises import disguised, scrambled
from qwarden.detectors.novelty import Novelty, fit_mixture
from qwarden.detectors.rarity import fit_rarity
from qwarden.detectors.thresholds import held_out_benign, lowest_threshold
from qwarden.detectors.warden import Evidence, WardenSettings, suspicion
from qwarden.rl.layers import to_arrays

_MOST_DISGUISES = 120_000
_LOOKOUT_DISGUISES = 20_000
_MIXTURE_ROWS = 40_000
_REHEARSAL_ROWS = 10_000
_VARIED_TREES = {"colsample_bynode": 0.3, "subsample": 0.8, "min_child_weight": 0.1}
_UNBALANCING = 0.5  # how much of what weighing rare classes up adds to their logits is taken back
_PRIORS = 0, 3  # the power of a class's size, in naming an unknown row: when sure, and in doubt
_BENIGN_SORTS = 256
_AGENT_BESIDE_LOOKOUT = 0.5  # its weight as a witness: the two have met the same disguises
_SCRAMBLED_SHARE = 0.6  # of the benign rows' weight
_WORTH_OF_CEILING = 0.02  # spending all of it must catch this many more of the disguised attacks


def train_parts(lesson: Lesson, settings: WardenSettings) -> Arrays:
    rows, once = lesson.training.balanced(settings.balance), lesson.journal.once
    if settings.variety:
        rows = _with_variety(lesson, settings, rows)
    parts: dict[str, Arrays] = {}
    if settings.trees:
        parts["trees"] = once("trees", lambda: _known_trees(lesson, settings))
    if settings.unknown and settings.lookout:
        parts["lookout"] = once("lookout", lambda: _lookout(lesson, settings, rows))
    if settings.unknown and settings.novelty:
        parts["novelty"] = _mixture(lesson, settings.novelty)
    priors = np.outer(_PRIORS, np.log(np.bincount(rows.y)))
    arrays = grouped(**parts) | {"prior": priors - _offsets(lesson, settings)}
    if not settings.agent:
        return arrays

    from qwarden.detectors.agent import train_agent

    dealt = _with_disguises(lesson, settings, rows, min(_MOST_DISGUISES, 4 * len(rows.y)))
    return arrays | to_arrays(train_agent(lesson, settings, dealt), "agent")


def _known_trees(lesson: Lesson, settings: WardenSettings) -> Arrays:
    from qwarden.detectors.boosting import boosted_trees

    rows = lesson.training
    if lesson.spare_validation:  # thresholds need only its benign rows, and rare attacks are dear
        rows = rows.joined(lesson.validation.take(lesson.validation.y != BENIGN))
    rows = rows.balanced(settings.balance)
    growth = {"max_depth": settings.depth, "seed": lesson.journal.seed} | _VARIED_TREES
    return boosted_trees(rows, lesson.classes, settings.trees, _offsets(lesson, settings), **growth)


def _offsets(lesson: Lesson, settings: WardenSettings) -> np.ndarray:
    """Added to the trees' logits. Without them, a rare class has more false alarms than rows."""
    rows = lesson.training
    natural, weighed = (np.bincount(x.y, x.weight) for x in (rows, rows.balanced(settings.balance)))
    return bool(settings.trees) * _UNBALANCING * np.log(natural / weighed)


def _lookout(lesson: Lesson, settings: WardenSettings, rows: Examples) -> Arrays:
    from qwarden.detectors.boosting import lookout_trees

    rows = _with_disguises(lesson, settings, rows, _LOOKOUT_DISGUISES)
    if settings.disguises:
        rng = lesson.journal.rng("scrambling")
        odd = scrambled(rows, lesson.origins, min(_LOOKOUT_DISGUISES // 2, len(rows.y)), rng)
        weight = odd.weight * _SCRAMBLED_SHARE * rows.weight[rows.y == BENIGN].sum() / len(odd.y)
        rows = rows.joined(odd._replace(y=odd.y + 1, weight=weight))
    return lookout_trees(rows, settings.lookout, lesson.journal.seed)


def _mixture(lesson: Lesson, components: int) -> Arrays:
    def fitted() -> Arrays:
        rows, rng = lesson.training, lesson.journal.rng("novelty score")
        benign = rows.x[rows.draw(rng, _MIXTURE_ROWS, BENIGN)]
        return fit_mixture(benign, np.ptp(rows.x, axis=0), components, rng)

    return lesson.journal.once(f"mixture of {components}", fitted)


def _with_variety(lesson: Lesson, settings: WardenSettings, rows: Examples) -> Examples:
    """Benign rows come to weigh as much as the attacks, and their rare sorts gain the most.

    What is rare here may be common on another day, and false alarms come from there.
    """
    is_benign, weight = rows.y == BENIGN, rows.weight.copy()
    mixture = Novelty(_mixture(lesson, _BENIGN_SORTS), rows.x.shape[1])
    sorts, benign = mixture.place(rows.x[is_benign]).component, weight[is_benign]
    benign *= np.bincount(sorts, benign)[sorts] ** -settings.variety
    weight[is_benign] = benign * weight[~is_benign].sum() / benign.sum()
    return rows._replace(weight=weight / weight.mean())


def _with_disguises(
    lesson: Lesson, settings: WardenSettings, rows: Examples, count: int
) -> Examples:
    if not settings.disguises:
        return rows
    extra = disguised(rows, lesson.origins, count, lesson.journal.rng("disguises", count))
    return rows.mixed_with(extra, settings.disguises)


def calibrate(
    evidence_of: Callable[[Floats], Evidence], lesson: Lesson, settings: WardenSettings
) -> Arrays:
    """The witnesses' scales and the two thresholds, which share the ceiling."""
    ceiling = lesson.false_alarms or 0.0
    benign = held_out_benign(lesson.validation, ceiling)
    usual = evidence_of(benign.x)
    known_bar = max(0.0, lowest_threshold(usual.lead, benign.weight, ceiling))

    if not (settings.unknown and usual.witnesses):
        return {"thresholds": np.array([known_bar, 0], np.float32)}
    heard = usual.witnesses.keys() - {"distance" if settings.rare_is_novel else "novelty"}
    scales = {name: fit_rarity(usual.witnesses[name], benign.weight) for name in sorted(heard)}
    if "agent" in scales and "lookout" in scales:
        scales["agent"][1] *= _AGENT_BESIDE_LOOKOUT

    def suspicions(evidence: Evidence) -> Floats:
        return np.where(evidence.lead > known_bar, np.inf, suspicion(evidence.witnesses, scales))

    rows = lesson.validation if lesson.validation.y.any() else lesson.training
    rng = lesson.journal.rng("rehearsal")
    rehearsal = disguised(rows.balanced(settings.balance), lesson.origins, _REHEARSAL_ROWS, rng)
    suspicion_bar = _worthwhile_threshold(
        suspicions(usual), benign.weight, suspicions(evidence_of(rehearsal.x)), ceiling
    )
    unnamed = np.nan_to_num(suspicions(usual), posinf=0)
    suspicion_bar = max(
        suspicion_bar, lowest_threshold(unnamed, benign.weight, settings.unknown_alarms)
    )
    return grouped(rarity=scales) | {"thresholds": np.array([known_bar, suspicion_bar], np.float32)}


def _worthwhile_threshold(benign: Floats, weight: Floats, hostile: Floats, ceiling: float) -> float:
    """Spend only as much of the ceiling as pays for itself in attacks caught."""
    spent = np.linspace(0, 1, 21)
    bars = np.array([lowest_threshold(benign, weight, share * ceiling) for share in spent])
    bars = np.minimum(bars, benign[np.isfinite(benign)].max())
    caught = (hostile > bars[:, None]).mean(axis=1)
    by_chance = spent * ceiling
    return float(bars[np.argmax(caught - by_chance - _WORTH_OF_CEILING * spent)])
