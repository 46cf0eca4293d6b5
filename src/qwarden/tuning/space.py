"""The points that a search moves among, and the detector that each stands for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qwarden.detectors.catalog import method_named
from qwarden.detectors.settings import Settings, Value
from qwarden.errors import QwardenError
from qwarden.tuning.ranges import Choices, Values, declared_values, read_values

Point = tuple[Value, ...]  # a value for each dimension

_FINE_STEPS = (1 / 2, 1 / 4, 1 / 8)


class Candidate(NamedTuple):
    """A method, and its settings that are searched or fixed, by name."""

    method: str
    changes: tuple[tuple[str, Value], ...]

    @classmethod
    def of(cls, method: str, changes: Mapping[str, Value]) -> Self:
        return cls(method, tuple(sorted(changes.items())))

    def settings(self) -> Any:
        return method_named(self.method).settings.of(dict(self.changes))


class Dimension(NamedTuple):
    method: str | None  # None for the choice of method itself
    name: str
    values: Values


@dataclass(frozen=True)
class Space:
    """With several methods, the first dimension picks one, and only its own dimensions count."""

    dimensions: tuple[Dimension, ...]
    fixed: Mapping[str, Mapping[str, Value]]  # by method
    start: Point  # the defaults, unless the search was told otherwise

    @classmethod
    def of(
        cls,
        methods: Sequence[str],
        over: Mapping[str, Any],
        fixed: Mapping[str, Any],
        start: Mapping[str, Any],
    ) -> Self:
        """A name applies to each method that has the setting, and `method.name` to that one.

        A method that nothing in `over` applies to is searched over its declared ranges.
        """
        choice = [Dimension(None, "method", Choices(tuple(methods)))] if methods[1:] else []
        dimensions, held = choice, {}
        first: list[Value] = [methods[0]] * len(choice)
        for method, ranges, pinned, initial in zip(
            methods, *(_shared_out(given, methods) for given in (over, fixed, start)), strict=True
        ):
            settings = method_named(method).settings
            searched = _searched(settings, ranges, pinned)
            if idle := sorted(initial.keys() - searched.keys()):
                raise QwardenError(f"{idle[0]} has a starting value but is not searched; use --set")
            defaults = settings.of(pinned | initial)
            held[method] = {name: getattr(defaults, name) for name in pinned}
            for name, values in searched.items():
                dimensions.append(Dimension(method, name, values))
                first.append(_within(values, getattr(defaults, name), ranges.get(name)))
        if not dimensions:
            raise QwardenError("every setting is fixed, so there is nothing to search; see --over")
        return cls(tuple(dimensions), held, tuple(first))

    def method(self, point: Point) -> str:
        return self.dimensions[0].method or str(point[0])

    def candidate(self, point: Point) -> Candidate:
        method, pairs = self.method(point), zip(self.dimensions, point, strict=True)
        searched = {one.name: value for one, value in pairs if one.method == method}
        return Candidate.of(method, {**self.fixed[method], **searched})

    def axes(self, point: Point) -> list[int]:
        """The dimensions that make a difference at this point."""
        owners = None, self.method(point)
        return [axis for axis, one in enumerate(self.dimensions) if one.method in owners]

    def at(self, positions: Iterable[float]) -> Point:
        """The point nearest to a place in the unit cube."""
        pairs = zip(self.dimensions, positions, strict=True)
        return tuple(one.values.value(float(position)) for one, position in pairs)

    def positions(self, point: Point) -> NDArray[np.float64]:
        pairs = zip(self.dimensions, point, strict=True)
        return np.array([one.values.position(value) for one, value in pairs])

    def random(self, rng: np.random.Generator) -> Point:
        return self.at(rng.random(len(self.dimensions)))

    def moved(self, point: Point, axis: int, steps: float) -> Point | None:
        value = self.dimensions[axis].values.moved(point[axis], steps)
        return None if value is None else (*point[:axis], value, *point[axis + 1 :])

    def rings(self, point: Point, moves: Sequence[tuple[int, int]]) -> Iterator[list[Point]]:
        """Where the moves (axis, sign) lead with a step of 1, 2, 3... and then with fractions."""

        def ring(step: float) -> list[Point]:
            return [near for axis, sign in moves if (near := self.moved(point, axis, sign * step))]

        for step in count(1):
            if not (points := ring(step)):
                break
            yield points
        yield from filter(None, map(ring, _FINE_STEPS))


def _shared_out(given: Mapping[str, Any], methods: Sequence[str]) -> list[dict[str, Any]]:
    """For each method, the entries that apply to it."""
    shares: dict[str, dict[str, Any]] = {method: {} for method in methods}
    for key, value in given.items():
        owner, _, name = key.strip().lower().rpartition(".")
        name = name.replace("-", "_")
        if owner and owner not in methods:
            raise QwardenError(f"{key}: {owner} is not among the methods being tuned")
        asked = [owner] if owner else methods
        having = [one for one in asked if name in method_named(one).settings.declared()]
        if not having:
            method_named(asked[0]).settings.of({name: value})  # raises, with a hint
        for method in having:
            shares[method][name] = value
    return list(shares.values())


def _searched(
    settings: type[Settings], ranges: Mapping[str, Any], fixed: Mapping[str, Any]
) -> dict[str, Values]:
    declared = settings.declared()
    if both := sorted(ranges.keys() & fixed.keys()):
        raise QwardenError(f"{both[0]} is both fixed and searched; choose one")
    if ranges:
        return {name: read_values(name, declared[name], given) for name, given in ranges.items()}
    usual = {name: declared_values(one) for name, one in declared.items() if name not in fixed}
    return {name: values for name, values in usual.items() if values is not None}


def _within(values: Values, value: Any, asked: Any) -> Any:
    """A default stands even outside the usual range, but a range that was asked for binds it."""
    if isinstance(values, Choices):
        return value if value in values.values else values.values[0]
    if asked and not values.low <= value <= values.high:
        return values.value(values.position(value))
    return value
