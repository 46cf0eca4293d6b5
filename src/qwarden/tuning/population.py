"""Trials of `mlp` and `lstm`: a population of networks trains as one wide network.

The members' hidden units lie side by side, and each member has outputs of its own. A weight that
would join two members is zero and has a learning rate of zero, so each member learns just what it
would alone. The wide network comes in few sizes, so a new width needs no new compiling.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import jax
import numpy as np
import optax

from qwarden.detectors.catalog import method_named
from qwarden.detectors.neural import Mlp, Units
from qwarden.detectors.supervised import STEPS
from qwarden.rl.descent import Descent, Progress
from qwarden.rl.layers import Array, Dense, Network
from qwarden.tuning.bench import Bench, grouped_but_for
from qwarden.tuning.space import Candidate
from qwarden.tuning.trial import Outcome, Terms

_STAGE = "network"
_SEATS = 6  # members of a wide network, at most
_ROOM = 256  # its units; beyond this the weights outgrow the processor's cache
_GRAIN = 32  # its width is a multiple of this


class Seating:
    """Where each member's weights lie in the wide network."""

    def __init__(self, members: Sequence[Network], gates: int) -> None:
        inputs, classes = members[0][0].weight.shape[0], len(members[0][-1].bias)
        widths = [len(member[-1].weight) for member in members]
        wide, depth = -(-sum(widths) // _GRAIN) * _GRAIN, len(members[0]) - 1
        self._shapes = list(
            zip([inputs, *[wide] * depth], [*[gates * wide] * depth, _SEATS * classes], strict=True)
        )
        self._places = []  # by member and layer: the rows and the columns
        for seat, units in enumerate(np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])):
            sums = np.concatenate([gate * wide + units for gate in range(gates)])
            rows = [np.arange(inputs), *[units] * depth]
            columns = [*[sums] * depth, seat * classes + np.arange(classes)]
            self._places.append(list(zip(rows, columns, strict=True)))

    def joined(self, members: Sequence[Network]) -> Network:
        wide = [Dense(np.zeros(shape, "f"), np.zeros(shape[1], "f")) for shape in self._shapes]
        for member, places in zip(members, self._places, strict=True):
            for whole, part, (rows, columns) in zip(wide, member, places, strict=True):
                whole.weight[np.ix_(rows, columns)], whole.bias[columns] = part
        return tuple(wide)

    def member(self, wide: Network, seat: int) -> Network:
        return tuple(
            Dense(whole.weight[np.ix_(rows, columns)], whole.bias[columns])
            for whole, (rows, columns) in zip(wide, self._places[seat], strict=True)
        )


@dataclass(frozen=True)
class _JointLoss:
    """The sum of the members' cross-entropies."""

    units: Units

    def __call__(self, wide: Network, x: Array, labels: Array) -> Array:
        logits = self.units(wide, x).reshape(len(x), _SEATS, -1)
        truth = jax.nn.one_hot(labels, logits.shape[-1])[:, None]
        return optax.softmax_cross_entropy(logits, truth).mean(axis=0).sum()


@dataclass
class _Member:
    learning_rate: float
    progress: Progress
    best: Network  # the checkpoint with the highest grade
    grades: list[float] = field(default_factory=list)
    stopped: bool = False


class PopulationBench(Bench):
    @classmethod
    def jobs(cls, candidates: Sequence[Candidate]) -> list[list[Candidate]]:
        """First fit, from the widest down."""
        jobs = []
        for group in grouped_but_for(candidates, "width", "learning_rate"):
            widths = {candidate: candidate.settings().width for candidate in group}
            bins: list[list[Candidate]] = []
            for candidate in sorted(group, key=lambda one: -widths[one]):
                for seated in bins:
                    units = sum(widths[one] for one in (*seated, candidate))
                    if len(seated) < _SEATS and units <= _ROOM:
                        seated.append(candidate)
                        break
                else:
                    bins.append([candidate])
            jobs += bins
        return jobs

    def run(self, job: Sequence[Candidate], terms: Terms) -> Iterator[Outcome]:
        kind, shared = cast(type[Mlp], method_named(job[0].method)), job[0].settings()
        units, rows = Units(shared.activation, kind.gates), self.lesson.training
        descent, grade = (
            Descent(_JointLoss(units), 1.0, shared.optimizer),
            self.lesson.grader(units),
        )
        members = []
        for settings in (candidate.settings() for candidate in job):
            start = kind.untrained(self.lesson, settings)
            members.append(_Member(settings.learning_rate, _at_rest(descent, start), start))

        for turn in range(shared.rounds):
            if not (running := [member for member in members if not member.stopped]):
                break
            drawn = rows.draw(self.lesson.journal.rng(_STAGE, turn + 1), (STEPS, shared.batch))
            _advance(running, descent, kind.gates, rows.x[drawn], rows.y[drawn])
            for member in running:
                member.grades.append(grade(member.progress.params))
                if member.grades[-1] == max(member.grades):
                    member.best = member.progress.params
                member.stopped = terms.gives_up(_STAGE, member.grades, shared.rounds)

        for member in members:
            score = self.score(units(member.best, self.validation.x).argmax(axis=1))
            status = "stopped" if member.stopped else "complete"
            yield Outcome(score, cast(Any, status), {_STAGE: max(member.grades)})


def _at_rest(descent: Descent, network: Network) -> Progress:
    """`descent.start`, without compiling it for this network's shape. Optimizers start at zero."""
    shapes = jax.eval_shape(descent.start, network).optimizer
    return Progress(network, jax.tree.map(lambda one: np.zeros(one.shape, one.dtype), shapes))


def _advance(members: Sequence[_Member], descent: Descent, gates: int, *batches: Array) -> None:
    """One round for all. They are seated anew each time, so a stopped member frees its room."""
    seating = Seating([member.best for member in members], gates)
    paces = [
        jax.tree.map(lambda weights, m=member: np.full_like(weights, m.learning_rate), member.best)
        for member in members
    ]
    wide = _on_networks(lambda *parts: seating.joined(parts), *(m.progress for m in members))
    wide, _ = jax.device_get(descent.descend(wide, *batches, pace=seating.joined(paces)))
    for seat, member in enumerate(members):
        member.progress = _on_networks(lambda whole, seat=seat: seating.member(whole, seat), wide)


def _on_networks(function: Callable[..., Network], *states: Progress) -> Progress:
    """Map over the weights and the optimizer's moments. Its count of steps is the same for all."""

    def is_network(node: Any) -> bool:
        return type(node) is tuple and isinstance(node[0], Dense)

    mapped: Progress = jax.tree.map(
        lambda *parts: function(*parts) if is_network(parts[0]) else parts[0],
        *states,
        is_leaf=is_network,
    )
    return mapped
